"""Record what condor_submit makes of trial_files.txt, beside what other releases have made of it.

    python -m tests.matchmaker.scheduler.submit.record_trials PATH/TO/condor_submit

Nothing is submitted, and no daemon is needed.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.matchmaker.scheduler.submit.record_submit import HERE, cases, dry_run, furnish, release_of

RECORD = HERE / "trial_files.jsonl"
COMPARED = re.compile(
    r"""(Requ|Want(?!IOProxy|Transfer|Graceful)|Docker(Image|Network)|ContainerImage$|Deferral|Cron|GPUs|CUDA).*
    |JobUniverse|Rank|M..Hosts|ScheddInterval|ShouldTransferFiles|FileSystemDomain|ConcurrencyLimits
    |JobPrio|JobDescription|Site|Lab""",
    re.VERBOSE,
)


def trials(file="trial_files.txt"):
    """Return each case's submit file and knobs."""
    knob = re.compile(r"^! (\w+) = (.*)\n", re.MULTILINE)
    return {name: (knob.sub("", text), dict(knob.findall(text))) for name, text in cases(file).items()}


def recorded():
    """Return by release and case the first job's attributes and the later jobs' differences, or None if refused."""
    answers = {}
    for row in map(json.loads, RECORD.read_text().splitlines() if RECORD.exists() else []):
        answers[row["htcondor"], row["case"]] = row["ads"]
    return answers


def answer(program, text, knobs, folder):
    try:
        ads = dry_run(program, text, folder, {f"_CONDOR_{name}": value for name, value in knobs.items()})
    except subprocess.CalledProcessError:
        return None
    return [{name: value for name, value in ad.items() if COMPARED.fullmatch(name)} for ad in ads]


def record(program):
    release = release_of(program)
    answers = {key: ads for key, ads in recorded().items() if key[0] != release}
    with tempfile.TemporaryDirectory() as scratch:
        furnish(Path(scratch))
        for name, (text, knobs) in trials().items():
            answers[release, name] = answer(program, text, knobs, Path(scratch))
    rows = ({"case": name, "htcondor": version, "ads": ads} for (version, name), ads in answers.items())
    RECORD.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    record(sys.argv[1])

"""Record what condor_submit makes of language.txt, for one dialect.

    python -m tests.matchmaker.scheduler.submit.record_language DIALECT PATH/TO/condor_submit

The answers are those of the nearest release that is packaged: 25.7.2 for 25.14, 24.12.4 for 25.0 and 24.0.10
for 24.0, all from conda-forge, and Debian's 23.9.6.
Nothing is submitted, and no daemon is needed.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.matchmaker.scheduler.submit.record_submit import HERE, dry_run, furnish, release_of

RECORD = HERE / "language.jsonl"
CASES = [line for line in (HERE / "language.txt").read_text().splitlines() if not line.startswith("#")]
COMPARED = ("JobDescription", "A")
ENVIRONMENT = {"KEY": "1"}


def submit_file(case):
    text = case.replace(" ;; ", "\n")
    ending = "" if re.search(r"^queue\b", text, re.MULTILINE) else "queue\n"
    return f"executable = job.sh\ndescription = [$(x)]\n{text}\n{ending}"


def recorded():
    """Return each case's answer in each dialect: the compared attributes of its jobs, or None for a refusal."""
    return {row.pop("case"): row for row in map(json.loads, RECORD.read_text().splitlines())}


def answer(program, case, folder):
    try:
        ads = dry_run(program, submit_file(case), folder, ENVIRONMENT)
    except subprocess.CalledProcessError:
        return None
    return [{name: value for name, value in (ads[0] | ad).items() if name in COMPARED} for ad in ads]


def record(dialect, program):
    earlier = recorded() if RECORD.exists() else {}
    with tempfile.TemporaryDirectory() as scratch, RECORD.open("w") as file:
        furnish(Path(scratch))
        for case in CASES:
            row = {"case": case, **earlier.get(case, {}), dialect: answer(program, case, Path(scratch))}
            print(json.dumps(row), file=file)
    print(f"Recorded {len(CASES)} cases from HTCondor {release_of(program)}")


if __name__ == "__main__":
    record(*sys.argv[1:])

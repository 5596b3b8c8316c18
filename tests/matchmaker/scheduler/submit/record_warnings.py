"""Record whether condor_submit accepts each of warning_files.txt in silence, warns of it or refuses it.

    python -m tests.matchmaker.scheduler.submit.record_warnings PATH/TO/condor_submit

Nothing is submitted, and no daemon is needed.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.matchmaker.scheduler.submit.record_submit import HERE, furnish, release_of
from tests.matchmaker.scheduler.submit.record_trials import trials

RECORD = HERE / "warning_files.json"
CASES = trials("warning_files.txt")


def furnish_with_bad_scripts(folder):
    furnish(folder)
    (folder / "dos.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (folder / "empty.sh").touch()


def answer(program, text, knobs, folder):
    (folder / "job.sub").write_text(text)
    (folder / "config").write_text("".join(f"{name} = {value}\n" for name, value in knobs.items()))
    done = subprocess.run(
        [program, "-dry-run", "-", "job.sub"],
        cwd=folder,
        env={"CONDOR_CONFIG": str(folder / "config")},
        capture_output=True,
        text=True,
        timeout=20,
    )
    return "refuses" if done.returncode else "warns" if "warning" in done.stderr.lower() else "silent"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        furnish_with_bad_scripts(Path(scratch))
        answers = {name: answer(sys.argv[1], *case, Path(scratch)) for name, case in CASES.items()}
    RECORD.write_text(json.dumps({"htcondor": release_of(sys.argv[1]), "answers": answers}, indent=1) + "\n")

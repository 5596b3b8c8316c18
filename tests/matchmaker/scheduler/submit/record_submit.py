"""Record what HTCondor makes of submit_files.txt: `python record_submit.py PATH/TO/condor_submit`.

conda-forge's `htcondor-utils` has a recent one. Nothing is submitted, and no daemon is needed.
"""

import getpass
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
KNOBS = {"ARCH": "X86_64", "OPSYS": "LINUX", "FILESYSTEM_DOMAIN": "example.org"}
# What neither matching, policy nor the start of a job reads here.
UNREAD = re.compile(
    r"""(Committed|Cumulative|Condor|Stream|JobSubmit).*|Transfer(In|Out|Err)|Owner|QDate|EnteredCurrentStatus
    |ExitStatus|NumCkpts|JobNotification|WantIOProxy|JobRequiresSandbox|TransferInputSizeMB|DiskUsage""",
    re.VERBOSE,
)


def cases(file="submit_files.txt"):
    parts = re.split(r"^=== (.*)\n", (HERE / file).read_text(), flags=re.MULTILINE)[1:]
    return {name: f"executable = job.sh\n{text}" for name, text in zip(parts[::2], parts[1::2], strict=True)}


def furnish(folder):
    """Make the files and folders that the cases name."""
    for name in ("job.sh", "b.dat", "a.dat", "sub.txt"):
        (folder / name).write_text("#!/bin/sh\n")
    (folder / "items.txt").write_text("one two three\nfour,five\nsix\n")
    for name in ("sub1", "sub2", "dir.dat"):
        (folder / name).mkdir()


def dry_run(program, text, folder, variables=None):
    """Return the first job's attributes, and then those in which each later job differs."""
    (folder / "job.sub").write_text(text)
    environment = {"CONDOR_CONFIG": "/dev/null", **(variables or {})}
    environment |= {f"_CONDOR_{name}": value for name, value in KNOBS.items()}
    subprocess.run(
        [program, "-dry-run", "ads", "job.sub"],
        cwd=folder,
        env=environment,
        check=True,
        capture_output=True,
        timeout=20,
    )
    ads = (
        (folder / "ads")
        .read_text(errors="replace")
        .replace(str(folder), "@DIR@")
        .replace(f'{getpass.getuser()}"', '@USER@"')
    )
    found = (
        dict(re.findall(r"^(\w+)=(.*(?:\n[^=\n]+$)*)", ad, re.MULTILINE)) for ad in ads.strip().split("\n\n")
    )
    return [{name: value for name, value in ad.items() if not UNREAD.fullmatch(name)} for ad in found]


def release_of(program):
    return subprocess.check_output([Path(program).with_name("condor_version")], text=True).split()[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        furnish(Path(scratch))
        recorded = {name: dry_run(sys.argv[1], text, Path(scratch)) for name, text in cases().items()}
    version = release_of(sys.argv[1])
    lines = [json.dumps({"case": name, "htcondor": version, "ads": ads}) for name, ads in recorded.items()]
    (HERE / "submit_files.jsonl").write_text("\n".join(lines) + "\n")

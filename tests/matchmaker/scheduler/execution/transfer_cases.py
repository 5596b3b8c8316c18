"""Running the submit files of `transfer_cases.txt` under our daemon or a real pool, and seeing what they leave."""

import re
import stat
import time
from pathlib import Path

# A case's own commands come after these, and so win.
_COMMANDS = """executable = {case}/job.sh
transfer_executable =
should_transfer_files = YES
arguments =
output = out
error = err
request_memory = 128
request_disk = 10240
case = {case}
"""
# `tree` lists the sandbox but for the starter's own files. `evict_once` asks to be vacated, in the job's first run.
_FUNCTIONS = """#!/bin/sh
PATH=/usr/bin:/bin
tree() {{ find . -mindepth 1 ! -name '.*' ! -name '_condor_*' ! -path './.*' | sort; }}
evict_once() {{ if mkdir {case}.evict 2>/dev/null; then sleep 600; fi; }}
"""
_FILES = {
    **{name: f"{name}\n" for name in "data.txt other.txt vanishes.txt for.LINUX ../up.txt".split()},
    **{name: f"{name}\n" for name in "in/one.txt in/sub/two.txt in/sub/other.txt".split()},
    **dict.fromkeys(("tool.sh", "plain.sh"), "#!/bin/sh\necho tool\n"),
    "big": "x" * 3_000_000,
}
ATTRIBUTES = "JobStatus", "ExitCode", "ExitSignal", "HoldReasonCode", "HoldReasonSubCode"

_TEXT = Path(__file__).with_suffix(".txt").read_text()
CASES = {
    name: case for name, *case in re.findall(r"^== (.*)\n((?s:.*?))^--\n((?s:.*?))(?=^== |\Z)", _TEXT, re.M)
}


def write_case(folder, name):
    """Make a case's folder, and return the text of its submit file."""
    commands, script = CASES[name]
    for path, text in (_FILES | {"job.sh": _FUNCTIONS.format(case=folder) + script}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    for program in ("job.sh", "tool.sh"):
        (folder / program).chmod(0o755)
    (folder / "link.txt").symlink_to("data.txt")
    (folder / "linked").symlink_to("in")
    commands = commands.replace("initialdir = ", f"initialdir = {folder}/")
    return f"{_COMMANDS.format(case=folder)}initialdir = {folder}\n{commands}queue\n"


def files_in(folder):
    """Return what each file holds with its owner's permissions, and where each link points."""

    def describe(path):
        if path.is_symlink():
            return f"-> {path.readlink()}"
        text = "/" if path.is_dir() else path.read_text().replace(str(folder), "CASE")
        return f"{stat.filemode(path.stat().st_mode)[1:4]} {text[:500]}"

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}


def run_cases(home, submit, start, vacate, has_ended, wait_for):
    """Submit all the cases, vacate those that ask for it, and return each one's folder and cluster."""
    cases = {}
    for number, name in enumerate(CASES):
        folder = home / "cases" / str(number)
        cases[name] = folder, submit(folder, write_case(folder, name))
        (folder / "vanishes.txt").unlink()
    start()
    to_vacate = dict(cases.values())

    def is_over():
        for folder in [folder for folder in to_vacate if Path(f"{folder}.evict").exists()]:
            vacate(to_vacate.pop(folder))
        time.sleep(0.5)  # each look at a real pool starts a process
        return has_ended()

    wait_for(is_over)
    return cases

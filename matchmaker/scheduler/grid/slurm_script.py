"""The batch script of a Slurm job, and the result that it leaves in Slurm's output file."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Final

from matchmaker.scheduler.execution import CommandLine
from matchmaker.scheduler.grid.backend import Outcome, Rejected
from matchmaker.scheduler.grid.commands import one_line
from matchmaker.scheduler.grid.launcher import PREPARE_JOB, START_JOB, encode_command
from matchmaker.scheduler.grid.slurm_output import OWN_ENDS, SIGNALLED
from matchmaker.scheduler.model import Exit

# The words are in the script, which only its owner can read, while anyone may list a job's arguments.
# The trap has the script outlive the job when Slurm ends both.
_SCRIPT: Final = """#!/bin/sh
set -- {words}
trap : TERM
echo "started $(date +%s) $SLURMD_NODENAME"
({prepare_job}echo prepared >&3
{start_job} 3>&-) 3>&1
status=$?
echo "ended $(date +%s) $status"
times
exit $status
"""
_STARTED: Final = re.compile(r"^started (\d+) (.*)\n", re.MULTILINE)
_ENDED: Final = re.compile(r"^ended (\d+) (\d+)\n.*\n(\d+)m([\d.]+)s (\d+)m([\d.]+)s$", re.MULTILINE)
_FROM_SLURM: Final = re.compile(r"^.*(slurmstepd|\berror: ).*\n", re.MULTILINE)
# What slurmstepd writes when it ends a job, with the state that Slurm gives it. The first that fits decides.
_MESSAGES: Final = {
    "DUE TO TIME LIMIT": "TIMEOUT",
    "DUE TO PREEMPTION": "PREEMPTED",
    "DUE TO NODE FAILURE": "NODE_FAIL",
    "oom.kill|[Ee]xceeded (job |step )?memory limit": "OUT_OF_MEMORY",
    r"\*\*\* JOB .* CANCELLED": "CANCELLED",
}
_MAX_RESULT_LENGTH: Final = 1 << 16


def script_for(command: CommandLine) -> str:
    return _SCRIPT.format(
        words=shlex.join(encode_command(command)), prepare_job=PREPARE_JOB, start_job=START_JOB
    )


def read_result(path: Path) -> Outcome | None:
    """Return how a job ended by its own account, or None if that does not say."""
    try:
        with path.open(errors="replace") as file:
            text = file.read(_MAX_RESULT_LENGTH)
    except FileNotFoundError:
        return None
    except OSError as error:  # this is no sign that the job has vanished
        raise Rejected(f"cannot read {path}: {error.strerror}") from None
    from_slurm = "".join(line[0] for line in _FROM_SLURM.finditer(text))
    state = next((state for words, state in _MESSAGES.items() if re.search(words, from_slurm)), None)
    text = _FROM_SLURM.sub("", text)
    started, ended = _STARTED.search(text), _ENDED.search(text)
    if started is None or ended is None:
        return Outcome(None, reason=OWN_ENDS[state]) if state else None
    where_and_when = started[2], float(started[1]), float(ended[1])
    if state:
        return Outcome(None, *where_and_when, OWN_ENDS[state])
    complaint, is_prepared, remark = text[started.end() : ended.start()].partition("prepared\n")
    if not is_prepared:
        return Outcome(None, *where_and_when, f"it could not start on {started[2]}: {one_line(complaint)}")
    status = int(ended[2])
    cpu_times = 60 * int(ended[3]) + float(ended[4]), 60 * int(ended[5]) + float(ended[6])
    # A shell gives 128 + N for signal N. It also remarks on it, as with "Killed", unless it is SIGINT or SIGPIPE.
    if status > SIGNALLED and remark.strip():
        return Outcome(Exit(None, status - SIGNALLED, *cpu_times), *where_and_when)
    return Outcome(Exit(status, None, *cpu_times), *where_and_when)

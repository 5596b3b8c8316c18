"""Parsers for what `squeue` and `sacct` print."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import Final, NamedTuple

from matchmaker.scheduler.grid.backend import Outcome, RemoteState, Sighting, Unreachable
from matchmaker.scheduler.grid.commands import one_line
from matchmaker.scheduler.model import Exit

# A job is known by its output file, since a site's plugin or the job itself may change its name.
QUEUE_FORMAT: Final = (
    "--Format=JobID:|,State:|,PriorityLong:|,exit_code:|,StartTime:|,EndTime:|,NodeList:|,StdOut:|,Reason:"
)
ACCOUNT_OPTIONS: Final = (
    "--allocations",
    "--noheader",
    "--parsable2",
    "--format=JobIDRaw,State,ExitCode,Start,End,NodeList,JobName",
)
_QUEUE_LINE: Final = re.compile(
    r"^(\d+)\|(\w+)\|(\d+)\|(\d+)" + r"\|([^|\n]*)" * 4 + r"\|(.*)$", re.MULTILINE
)
_ACCOUNT_LINE: Final = re.compile(
    r"^(\d+)\|(\w+)[^|\n]*\|(\d+):(\d+)" + r"\|([^|\n]*)" * 4 + "$", re.MULTILINE
)

SIGNALLED: Final = 128
OWN_ENDS: Final = {
    "OUT_OF_MEMORY": "it ran out of memory in Slurm; raise request_memory",
    "TIMEOUT": "it reached its time limit in Slurm; raise batch_runtime",
    "NODE_FAIL": "its node failed in Slurm",
    "BOOT_FAIL": "its node failed to boot in Slurm",
    "PREEMPTED": "it was preempted in Slurm",
    "DEADLINE": "it reached its deadline in Slurm",
    "CANCELLED": "it was cancelled in Slurm",
}
"""The states in which Slurm has ended a job, each with the reason for its hold."""
_FINAL_STATES: Final = frozenset({"COMPLETED", "FAILED", *OWN_ENDS})
# From squeue(1). Any other state, such as PENDING or CONFIGURING, is one of waiting.
_STATES: Final = {
    **dict.fromkeys(("RUNNING", "RESIZING", "SIGNALING"), RemoteState.RUNNING),
    **dict.fromkeys(("SUSPENDED", "STOPPED"), RemoteState.SUSPENDED),
    **dict.fromkeys(("COMPLETING", "STAGE_OUT"), RemoteState.ENDING),
    **dict.fromkeys(("SPECIAL_EXIT", "REQUEUE_HOLD", "RESV_DEL_HOLD"), RemoteState.FAILED),
}
_GAVE_UP: Final = re.compile("requeued held|JobHoldMaxRequeue")
_LAUNCH_FAILED: Final = "do the nodes share SLURM_RESULT_DIR with this host?"


class Ending(NamedTuple):
    """What Slurm says of a job that has ended. `code` is that of the batch script, if it ran and exited."""

    state: str
    code: int | None
    host: str
    started: float | None
    ended: float | None
    reason: str = ""

    def outcome(self, own: Outcome | None) -> Outcome | None:
        """Combine this with the result that the script has left. None if that is needed, and not here yet."""
        result = Outcome(None, self.host, self.started, self.ended)
        if own is not None and (
            self.state not in OWN_ENDS or (self.state == "CANCELLED" and "memory" in own.reason)
        ):
            return own  # with no cgroups, a job that uses too much memory is cancelled
        if self.state in OWN_ENDS:
            return replace(result, reason=OWN_ENDS[self.state])
        if self.code is None:
            hint = f"; {_LAUNCH_FAILED}" if self.reason == "JobLaunchFailure" else ""
            return replace(
                result, reason=f"it failed in Slurm ({self.reason or 'no reason was given'}){hint}"
            )
        return replace(result, exit=Exit(self.code)) if self.code <= SIGNALLED else None


def parse_queue(text: str) -> tuple[list[Sighting], dict[tuple[str, str], Ending]]:
    """Return the unfinished jobs in `squeue`'s output, and the finished ones by name and id."""
    if not re.search(r"^JOBID\|", text, re.MULTILINE):
        raise Unreachable(f"squeue's answer is no list of jobs: {one_line(text)}")
    jobs, endings = [], {}
    for remote_id, state, priority, status, start, end, host, output, reason in _QUEUE_LINE.findall(text):
        name = output.rpartition("/")[2]
        reason = "" if reason.strip() == "None" else reason.strip()
        if state in _FINAL_STATES:
            # For a job that never ran, `status` is an error number of Slurm's own.
            has_exited = host and int(status) < 1 << 16 and os.WIFEXITED(int(status))
            code = os.WEXITSTATUS(int(status)) if has_exited else None
            endings[name, remote_id] = Ending(state, code, host, _time(start), _time(end), reason)
            continue
        remote_state = _STATES.get(state, RemoteState.QUEUED)
        if state == "PENDING" and priority == "0":
            remote_state = RemoteState.FAILED if _GAVE_UP.search(reason) else RemoteState.HELD
        error = (reason or state) if remote_state is RemoteState.FAILED else ""
        jobs.append(Sighting(remote_id, name, remote_state, host, error, reason=reason))
    return jobs, endings


def parse_accounts(text: str) -> dict[tuple[str, str], Ending]:
    """Return the finished jobs in `sacct`'s output, by name and id."""
    return {
        (name, remote_id): Ending(
            state, int(code) if signal == "0" and _time(start) else None, host, _time(start), _time(end)
        )
        for remote_id, state, code, signal, start, end, host, name in _ACCOUNT_LINE.findall(text)
        if state in _FINAL_STATES
    }


def _time(field: str) -> float | None:
    return float(field) if field.isdecimal() else None

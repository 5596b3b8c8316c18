"""What a supervisor leaves behind: its result, or an unfinished transfer, or an error and stray processes."""

from __future__ import annotations

import os
import socket
from pathlib import Path
from typing import Any

from matchmaker.scheduler.execution import supervisor
from matchmaker.scheduler.execution.description import TASK_VARIABLE
from matchmaker.scheduler.execution.executor import Ending, MemoryUsage, Report, TaskResult
from matchmaker.scheduler.model import Exit

ERRORS = "errors"  # the supervisor's own standard error


def record_of(home: Path, name: str, default: object = None) -> Any:
    return supervisor.read_record(f"{home}/{name}", default)


def final_reports(task: str, stored: supervisor.Result) -> list[Report]:
    """Read a supervisor's result. A negative status is the signal that ended the process."""
    status = stored.get("status", 0)
    code, signal_number = (status, None) if status >= 0 else (None, -status)
    result = TaskResult(
        task,
        Ending(stored["ending"]),
        Exit(code, signal_number, stored["user_cpu"], stored["system_cpu"]),
        reason=stored.get("reason", ""),
        hold_code=stored.get("code", 0),
        hold_subcode=stored.get("subcode") or 0,
        time=stored["time"],
        has_started=stored.get("started", True),
        bytes_moved={
            "bytes_sent": stored.get("bytes_sent", 0),
            "bytes_received": stored.get("bytes_received", 0),
        },
    )
    return [MemoryUsage(task, stored["resident_kib"]), result]


def has_outputs_to_deliver(home: Path) -> bool:
    """Return whether the job has exited, and its outputs are still as it wrote them."""
    progress = record_of(home, supervisor.PROGRESS, {})
    return "exit" in progress and progress["unsynced_in"] in (None, supervisor.boot_id())


def last_error(home: Path) -> str:
    """Return the last line that a supervisor printed, which for a crash names the exception."""
    try:
        return (home / ERRORS).read_text(errors="replace").strip().rpartition("\n")[2]
    except FileNotFoundError:
        return ""


def other_host(home: Path) -> str | None:
    """Return the machine on which a task was started, if it is not this one. A pool's folder may be on NFS."""
    task = record_of(home, supervisor.TASK, {})
    is_here = task.get("host") in (None, socket.gethostname()) or task["boot"] == supervisor.boot_id()
    return None if is_here else str(task["host"])


def stray_processes(home: Path) -> list[int]:
    """Return the processes whose environment names the task, its first process, and the descendants of those."""
    mark = os.fsencode(f"{TASK_VARIABLE}={home}")
    found = [
        pid for pid in supervisor.all_processes() if mark in supervisor.proc_file(pid, "environ").split(b"\0")
    ]
    leader, start_time = record_of(home, supervisor.LEADER, (0, ""))
    fields = supervisor.status_fields(leader)
    # A later process may have the same id, but not the same start time.
    if fields and fields[supervisor.START_TIME].decode() == start_time and fields[supervisor.STATE] != b"Z":
        found.append(leader)
    return found + [child for pid in found for child in supervisor.descendants(pid)]

"""Runs the jobs' processes.

`executor.py` says what the scheduler asks of whatever runs its jobs. `processes.py` does it for real, with a
`supervisor/` for each task, which it hands a `description.py`. The simulator has an executor of its own.
"""

from matchmaker.scheduler.execution.executor import (
    Ending,
    JobUpdate,
    MemoryUsage,
    Signal,
    Task,
    TaskExecutor,
    TaskResult,
)
from matchmaker.scheduler.execution.launch import CommandLine, command_line
from matchmaker.scheduler.execution.lease import renewing_leases
from matchmaker.scheduler.execution.match_macros import expand_match_macros
from matchmaker.scheduler.execution.processes import ProcessExecutor
from matchmaker.scheduler.execution.supervisor import boot_id

__all__ = [
    "CommandLine",
    "Ending",
    "JobUpdate",
    "MemoryUsage",
    "ProcessExecutor",
    "Signal",
    "Task",
    "TaskExecutor",
    "TaskResult",
    "boot_id",
    "command_line",
    "expand_match_macros",
    "renewing_leases",
]

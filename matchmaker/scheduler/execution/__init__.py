"""Runs the jobs' processes.

`executor.py` says what the scheduler asks of whatever runs its jobs. `processes.py` does it for real, with a
`supervisor.py` for each task; the simulator has an executor of its own.
"""

from matchmaker.scheduler.execution.executor import (
    Ending,
    MemoryUsage,
    Signal,
    Task,
    TaskExecutor,
    TaskResult,
)
from matchmaker.scheduler.execution.launch import CommandLine, command_line
from matchmaker.scheduler.execution.processes import ProcessExecutor

__all__ = [
    "CommandLine",
    "Ending",
    "MemoryUsage",
    "ProcessExecutor",
    "Signal",
    "Task",
    "TaskExecutor",
    "TaskResult",
    "command_line",
]

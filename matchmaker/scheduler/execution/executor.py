"""What the core asks of whatever runs its jobs."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Protocol

from matchmaker.scheduler.model.job import Exit, Job


@dataclass(frozen=True, slots=True)
class Task:
    """One run of a job on one slot; a parallel run has a task for each node. No id is ever used twice.

    `elapsed` is how long an adopted task has already run.
    """

    id: str
    job: Job
    slot: str
    cpus: float = 1
    node: int = 0
    nodes: int = 1
    elapsed: float = 0.0


class Signal(enum.Enum):
    SOFT_KILL = "soft"
    HARD_KILL = "hard"
    SUSPEND = "suspend"
    RESUME = "resume"


class Ending(enum.Enum):
    EXITED = "exited"  # by itself
    KILLED = "killed"  # after it was told to stop, whatever its exit status
    LOST = "lost"  # nobody saw how
    JOB_FAULT = "job fault"  # it could not start, and would not on any slot
    SLOT_FAULT = "slot fault"  # it could not start, and nothing would on this slot


@dataclass(frozen=True, slots=True)
class TaskResult:
    """The end of a task: none of its processes is left. `code` and `subcode` are a job fault's hold codes."""

    task: str
    ending: Ending
    exit: Exit | None = None
    reason: str = ""
    code: int = 0
    subcode: int = 0
    time: float | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    """The most memory that a task has used so far."""

    task: str
    resident_kib: int


class Executor(Protocol):
    """The core calls `start`, `signal` and `forget` only once its reason for doing so is stored.

    Each task that is started or adopted yields a `TaskResult` in the end; a late or repeated one is harmless.
    """

    def start(self, task: Task) -> None: ...

    def adopt(self, task: Task) -> None:
        """Take up a task that an earlier scheduler started, or was about to."""

    def signal(self, task: str, signal: Signal) -> None: ...

    def collect(self) -> list[TaskResult | Usage]:
        """What has happened since the last call."""

    def forget(self, task: str) -> None:
        """The task's result is stored, and need not be kept."""

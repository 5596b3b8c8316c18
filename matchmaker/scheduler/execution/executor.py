"""What the scheduler asks of whatever runs its jobs, and what that reports back."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from matchmaker.scheduler.model import Ad, Entry, Exit, HoldCode, Job


@dataclass(slots=True)
class Task:
    """The part of a run that is on one slot: all of it, or one node of a parallel job. No id is ever used twice.

    `elapsed` is how long an adopted task has already run. `devices` has the ids that its slot holds, by resource.
    """

    id: str
    job: Job
    slot: Ad
    cpus: float = 1
    node: int = 0
    nodes: int = 1
    elapsed: float = 0.0
    devices: Mapping[str, Sequence[str]] = field(default_factory=dict)


class Signal(enum.Enum):
    """What a running task can be told. The values are the keys of the supervisor's `ORDERS`."""

    SOFT_KILL = "soft"
    HARD_KILL = "hard"
    SUSPEND = "suspend"
    RESUME = "resume"
    ABANDON = "abandon"  # the job was removed, so its outputs need not arrive


class Ending(enum.Enum):
    """How a task ended. The values are those that a supervisor writes to its `result.json`."""

    EXITED = "exited"  # by itself
    KILLED = "killed"  # after it was told to stop, whatever its exit status
    LOST = "lost"  # nobody saw how
    JOB_FAULT = "job fault"  # it could not start or its files could not be moved, and no slot would do better
    SLOT_FAULT = "slot fault"  # it could not start, and nothing would on this slot


@dataclass(slots=True)
class TaskResult:
    """The report that a task has ended, and that none of its processes is left.

    The hold codes are for a `JOB_FAULT`. `time` is when it ended, if that is known. `bytes_moved` has the
    `bytes_sent` and `bytes_received` of the job's event.
    """

    task: str
    ending: Ending
    exit: Exit | None = None
    reason: str = ""
    hold_code: int = HoldCode.FailedToCreateProcess
    hold_subcode: int = 0
    time: float | None = None
    has_started: bool = True
    bytes_moved: Mapping[str, int] | None = None


@dataclass(frozen=True, slots=True)
class MemoryUsage:
    """A report of the most memory that a task has used so far."""

    task: str
    resident_kib: int


@dataclass(frozen=True, slots=True)
class JobUpdate:
    """A report of attributes for a task's job, such as the number of its last checkpoint."""

    task: str
    attributes: Mapping[str, Entry]


Report: TypeAlias = TaskResult | MemoryUsage | JobUpdate


class TaskExecutor(Protocol):
    """Runs tasks. The scheduler starts, signals or forgets one only once its reason for doing so is stored.

    Each task that is started or adopted yields a `TaskResult` in the end; a late or repeated one is harmless.
    """

    def start(self, task: Task) -> None: ...

    def adopt(self, task: Task) -> None:
        """Take up a task that an earlier scheduler started, or was about to."""

    def signal(self, task: str, signal: Signal) -> None: ...

    def collect(self) -> Sequence[Report]:
        """Return the reports that have come in since the last call."""

    def forget(self, task: str) -> None:
        """Drop all that is kept of a task, whose result the scheduler has stored."""

"""A job, and the table of its statuses."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any, NamedTuple

from classad import InputError
from matchmaker.scheduler.model.ad import Ad
from matchmaker.scheduler.model.errors import Refused

VANILLA, GRID, PARALLEL = 5, 9, 11


class JobId(NamedTuple):
    cluster: int
    proc: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.proc}"

    @staticmethod
    def parse(text: str) -> JobId:
        cluster, _, proc = text.partition(".")
        if not all(part.isdecimal() and len(part) < 19 for part in (cluster, proc)):
            raise InputError(f"{text!r} is not a job id such as 12.0")
        return JobId(int(cluster), int(proc))


class Status(enum.IntEnum):
    """`JobStatus`."""

    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    SUSPENDED = 7


class Change(enum.Enum):
    """What can happen to a job. Each value completes the words "cannot be"."""

    START = "started"
    SUSPEND = "suspended"
    RESUME = "resumed"
    VACATE = "vacated"
    HOLD = "held"
    RELEASE = "released"
    REMOVE = "removed"
    FORCE_REMOVE = "removed by force"
    EXIT = "completed"
    EVICT = "requeued"

    __hash__ = object.__hash__


IDLE, RUNNING, REMOVED, COMPLETED, HELD, SUSPENDED = Status

_STATUSES = {status.value: status for status in Status}

# A status changes at once and its run ends later, so EXIT and EVICT also reach Idle, Held and Removed jobs.
TRANSITIONS: dict[Status, dict[Change, Status]] = {
    IDLE: {
        Change.START: RUNNING,
        Change.HOLD: HELD,
        Change.REMOVE: REMOVED,
        Change.EXIT: COMPLETED,
        Change.EVICT: IDLE,
    },
    RUNNING: {
        Change.SUSPEND: SUSPENDED,
        Change.VACATE: RUNNING,
        Change.HOLD: HELD,
        Change.REMOVE: REMOVED,
        Change.EXIT: COMPLETED,
        Change.EVICT: IDLE,
    },
    SUSPENDED: {
        Change.RESUME: RUNNING,
        Change.HOLD: HELD,
        Change.REMOVE: REMOVED,
        Change.EXIT: COMPLETED,
        Change.EVICT: IDLE,
    },
    HELD: {
        Change.HOLD: HELD,
        Change.RELEASE: IDLE,
        Change.REMOVE: REMOVED,
        Change.EXIT: HELD,
        Change.EVICT: HELD,
    },
    COMPLETED: {Change.REMOVE: REMOVED},
    REMOVED: {Change.FORCE_REMOVE: REMOVED, Change.EXIT: REMOVED, Change.EVICT: REMOVED},
}


class HoldCode(enum.IntEnum):
    """`HoldReasonCode`."""

    Unspecified = 0
    UserRequest = 1
    JobPolicy = 3
    JobPolicyUndefined = 5
    FailedToCreateProcess = 6
    UnableToOpenOutput = 7
    UnableToOpenInput = 8
    IwdError = 14
    SubmittedOnHold = 15
    StartdHeldJob = 21
    SystemPolicy = 26
    JobDurationExceeded = 46
    JobExecuteExceeded = 47


class Cause(enum.IntEnum):
    """Why a run ended before its job did: `VacateReasonCode`."""

    HELD = 1
    JOB_POLICY = 1000
    START_FAILED = 1002
    LOST = 1008
    SLOT_VACATED = 1010
    PREEMPT = 1011
    SHUTDOWN = 1013
    RANK = 1018
    PRIORITY = 1019
    VACATED = 1022
    REMOVED = 1023


@dataclass(frozen=True, slots=True)
class Exit:
    """How a job's process ended by itself: with a code, or by a signal."""

    code: int | None = None
    signal: int | None = None
    user_cpu: float = 0.0
    system_cpu: float = 0.0

    def details(self) -> dict[str, Any]:
        how = {"exit_code": self.code or 0} if self.signal is None else {"signal": self.signal}
        return {**how, "user_cpu": self.user_cpu, "system_cpu": self.system_cpu}


class Job(Ad):
    """A job's ad, over that of its cluster.

    `run` is the id of the run that has not ended yet, whatever the status says. `gone` is set once the
    job belongs to the history.
    """

    __slots__ = ("gone", "id", "run", "status", "universe")

    def __init__(self, job_id: JobId, ad: Ad, run: str | None = None, *, gone: bool = False) -> None:
        self.own, self.parent = ad.own, ad.parent
        self.id, self.run, self.gone = job_id, run, gone
        self.status = _STATUSES[self.integer("JobStatus", IDLE)]
        self.universe = self.integer("JobUniverse", VANILLA)

    def status_after(self, change: Change) -> Status:
        status = TRANSITIONS[self.status].get(change)
        if status is not None:
            return status
        name = self.status.name.lower()
        raise Refused(
            f"is already {name}" if name == change.value else f"is {name}, so cannot be {change.value}"
        )


class Event(NamedTuple):
    """Something that happened to a job. `kind` names an event of HTCondor's job log."""

    time: float
    kind: str
    job: Job
    details: dict[str, Any]

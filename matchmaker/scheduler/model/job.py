"""A job, the table of its statuses, and the records of what happens to it."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from classad import InputError
from matchmaker.machine import VacateCode
from matchmaker.scheduler.model.ad import Ad
from matchmaker.scheduler.model.errors import Refused

VANILLA, GRID, PARALLEL = 5, 9, 11  # values of JobUniverse

NODE_PLACEHOLDER = "#pArAlLeLnOdE#"
"""What HTCondor leaves in the ad of a parallel job where the submit file said `$(Node)`."""

ENVIRONMENT_ATTRIBUTES = ("environment", "env")
"""The attributes that hold a job's environment, in lower case. It may hold secrets."""

TRANSFORM_LINE_END = "\x1e"
"""What parts the lines of a transform, which condor_submit writes into one attribute."""

RESERVED_ATTRIBUTES = frozenset(
    """clusterid procid globaljobid owner user qdate jobstatus lastjobstatus jobstatusonrelease jobuniverse
    managed vacaterequested vacatereasoncode remotehosts
    gridresource gridjobid gridjobname gridjobstatus gridjobreason gridstage griderror
    griderrorcount gridresourceunavailabletime ec2accesskeyid ec2secretaccesskey ec2userdata""".split()
)
"""The attributes that only the queue may set, in lower case. A submit file and `set_attribute` may not."""


class JobId(NamedTuple):
    """A job's `ClusterId` and `ProcId`. It prints as `12.0`."""

    cluster: int
    proc: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.proc}"

    @staticmethod
    def parse(text: str) -> JobId:
        cluster, _, proc = text.partition(".")
        if not (cluster.isdecimal() and proc.isdecimal() and max(len(cluster), len(proc)) < 19):
            raise InputError(f"{text!r} is not a job id such as 12.0")
        return JobId(int(cluster), int(proc))


class Status(enum.IntEnum):
    """The values of `JobStatus`."""

    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    SUSPENDED = 7


class JobAction(enum.Enum):
    """What can happen to a job. Each value completes the words "cannot be" in a refusal."""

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

    __hash__ = object.__hash__  # Enum's own is written in Python, and is slow


IDLE, RUNNING, REMOVED, COMPLETED, HELD, SUSPENDED = Status

ACTIVE_STATUSES = (RUNNING, SUSPENDED)
FINAL_STATUSES = (COMPLETED, REMOVED)
_STATUS_BY_NUMBER = {status.value: status for status in Status}

# A status changes at once and its run ends later, so EXIT and EVICT also reach Idle, Held and Removed jobs.
TRANSITIONS: dict[Status, dict[JobAction, Status]] = {
    IDLE: {
        JobAction.START: RUNNING,
        JobAction.HOLD: HELD,
        JobAction.REMOVE: REMOVED,
        JobAction.EXIT: COMPLETED,
        JobAction.EVICT: IDLE,
    },
    RUNNING: {
        JobAction.SUSPEND: SUSPENDED,
        JobAction.VACATE: RUNNING,
        JobAction.HOLD: HELD,
        JobAction.REMOVE: REMOVED,
        JobAction.EXIT: COMPLETED,
        JobAction.EVICT: IDLE,
    },
    SUSPENDED: {
        JobAction.RESUME: RUNNING,
        JobAction.HOLD: HELD,
        JobAction.REMOVE: REMOVED,
        JobAction.EXIT: COMPLETED,
        JobAction.EVICT: IDLE,
    },
    HELD: {
        JobAction.HOLD: HELD,
        JobAction.RELEASE: IDLE,
        JobAction.REMOVE: REMOVED,
        JobAction.EXIT: HELD,
        JobAction.EVICT: HELD,
    },
    COMPLETED: {JobAction.REMOVE: REMOVED},
    REMOVED: {JobAction.FORCE_REMOVE: REMOVED, JobAction.EXIT: REMOVED, JobAction.EVICT: REMOVED},
}


class HoldCode(enum.IntEnum):
    """The values of `HoldReasonCode`, under the names that `NumHoldsByReason` gives them."""

    Unspecified = 0
    UserRequest = 1
    JobPolicy = 3
    JobPolicyUndefined = 5
    FailedToCreateProcess = 6
    UnableToOpenOutput = 7
    UnableToOpenInput = 8
    TransferOutputError = 12
    TransferInputError = 13
    IwdError = 14
    SubmittedOnHold = 15
    StartdHeldJob = 21
    SystemPolicy = 26
    MaxTransferInputSizeExceeded = 32
    MaxTransferOutputSizeExceeded = 33
    FailedToCheckpoint = 36
    JobDurationExceeded = 46
    JobExecuteExceeded = 47


class VacateReason(NamedTuple):
    """Why a run is being stopped. `details` are added to the job's EVICTED event.

    With a `hold_code` the job is then held, and `text` is its `HoldReason`.
    """

    code: VacateCode
    text: str
    details: Mapping[str, Any] = MappingProxyType({})
    hold_code: int | None = None
    hold_subcode: int = 0


@dataclass(frozen=True, slots=True)
class Exit:
    """How a job's process ended by itself: with a code, or by a signal."""

    code: int | None = None
    signal: int | None = None
    user_cpu: float = 0.0
    system_cpu: float = 0.0

    def details(self) -> dict[str, Any]:
        """Return what the job's TERMINATED event says of it."""
        how = {"exit_code": self.code or 0} if self.signal is None else {"signal": self.signal}
        return {**how, "user_cpu": self.user_cpu, "system_cpu": self.system_cpu}


class Job(Ad):
    """A job's ad, laid over that of its cluster.

    A run is one attempt to execute the job. `run` is the id of the one that has not ended yet, whatever the status
    says. `gone` is set once the job has left the queue for the history.
    """

    __slots__ = ("gone", "id", "run", "status", "universe")

    def __init__(self, job_id: JobId, ad: Ad, run: str | None = None, *, gone: bool = False) -> None:
        self.own, self.parent = ad.own, ad.parent
        self.id, self.run, self.gone = job_id, run, gone
        self.status = _STATUS_BY_NUMBER[self.integer("JobStatus", IDLE)]
        self.universe = self.integer("JobUniverse", VANILLA)

    @property
    def is_runnable(self) -> bool:
        """Whether the job may start: it is idle, and no earlier run of it is still ending."""
        return self.status is IDLE and self.run is None and not self.gone

    def status_after(self, action: JobAction) -> Status:
        """Return the status that `TRANSITIONS` gives for the action, or raise `Refused`."""
        status = TRANSITIONS[self.status].get(action)
        if status is not None:
            return status
        name = self.status.name.lower()
        raise Refused(
            f"is already {name}" if name == action.value else f"is {name}, so cannot be {action.value}"
        )


class Event(NamedTuple):
    """Something that happened to a job. `kind` names an event of HTCondor's job log."""

    time: float
    kind: str
    job: Job
    details: dict[str, Any]

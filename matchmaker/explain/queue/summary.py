"""The records that `why_queue` returns. `dataclasses.asdict` turns them into types that JSON can hold."""

from __future__ import annotations

from dataclasses import dataclass, field

from matchmaker.explain.explanation import Cause


@dataclass(frozen=True)
class ClusterCount:
    """Those of a cluster's idle jobs that have one cause."""

    cluster: str  # with its schedd, as in `ap1#12`, if there are several
    jobs: int
    example: str  # one of them
    because: str | None  # for the largest clusters that are `never` or `broken`, what stops the example


@dataclass(frozen=True)
class UserCount:
    """Those of an owner's idle jobs that have one cause."""

    user: str
    jobs: int
    clusters: list[ClusterCount]


@dataclass(frozen=True)
class ReasonCount:
    """Jobs that have one cause for the same reason."""

    reason: str
    jobs: int


@dataclass(frozen=True)
class CauseCount:
    """The idle jobs that have one cause. In each list the largest comes first."""

    cause: Cause | None  # None for jobs on which the negotiator has no say
    jobs: int
    reasons: list[ReasonCount]
    users: list[UserCount]


@dataclass(frozen=True)
class Change:
    """A change that has been tried, and how many jobs it frees."""

    change: str
    jobs: int
    effect: str


@dataclass(frozen=True)
class GroupStanding:
    """An accounting group before the cycle. Amounts are those of its own submitters, without its subgroups'."""

    group: str
    quota: float
    used: float
    demand: float  # of its running and idle jobs together
    surplus: float  # what it uses beyond its quota
    accepts_surplus: bool
    idle_jobs: int


@dataclass(frozen=True)
class IdleCapacity:
    """Cores or GPUs that are still unused after the next cycle, all for one reason."""

    kind: str
    resource: str  # `cores` or `GPUs`
    amount: float
    reason: str
    slots: list[str]  # with the most first


@dataclass
class QueueExplanation:
    """Why the idle jobs of a queue wait, and why the pool's free cores and GPUs are not used."""

    verdict: str  # one sentence
    htcondor: str  # the dialect
    idle_jobs: int
    running_jobs: int
    held_jobs: int
    cause: Cause | None = None  # if all the idle jobs have the same
    causes: list[CauseCount] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)  # the one that frees the most jobs first
    unit: str = "cores"  # of the groups' figures
    groups: list[GroupStanding] = field(default_factory=list)
    idle_capacity: list[IdleCapacity] = field(default_factory=list)  # empty if the queue is narrowed
    details: list[str] = field(default_factory=list)

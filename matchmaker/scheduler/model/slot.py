"""A slot, its claims, and the table of its states and activities."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from classad.ads import to_tree
from classad.model import Environment
from classad.syntax import parse
from matchmaker.machine import (
    PARTITIONABLE_ONLY,
    after_carving,
    after_return,
    child_lists,
    dynamic_slot_attributes,
    dynamic_slot_name,
    resource_names,
)
from matchmaker.scheduler.model.ad import Ad, Layer
from matchmaker.scheduler.model.errors import Refused
from matchmaker.scheduler.model.job import Cause, Job

# These follow the clock by themselves, so that no slot is visited merely to bring them up to date.
RUN_TIME = parse("time() - MY.JobRunOrigin")
RETIREMENT_LEFT = parse("MY.JobRetirementEnds > time() ? MY.JobRetirementEnds - time() : 0")
TICKING = ("TotalJobRunTime", "RetirementTimeRemaining")


class Phase(enum.Enum):
    """`State` and `Activity`."""

    OWNER = "Owner", "Idle"
    UNCLAIMED = "Unclaimed", "Idle"
    IDLE = "Claimed", "Idle"
    BUSY = "Claimed", "Busy"
    SUSPENDED = "Claimed", "Suspended"
    RETIRING = "Claimed", "Retiring"
    VACATING = "Preempting", "Vacating"
    KILLING = "Preempting", "Killing"

    __hash__ = object.__hash__


class Trigger(enum.Enum):
    OWNER_CAME = enum.auto()
    OWNER_LEFT = enum.auto()
    CLAIM = enum.auto()
    ACTIVATE = enum.auto()
    SUSPEND = enum.auto()
    CONTINUE = enum.auto()
    RETIRE = enum.auto()
    VACATE = enum.auto()
    KILL = enum.auto()
    TASK_ENDED = enum.auto()
    RELEASE = enum.auto()

    __hash__ = object.__hash__


_EVICTIONS = {Trigger.VACATE: Phase.VACATING, Trigger.KILL: Phase.KILLING, Trigger.TASK_ENDED: Phase.IDLE}

# A claim is released only from Claimed/Idle, so a slot is never offered while a process of its job lives.
TRANSITIONS: dict[Phase, dict[Trigger, Phase]] = {
    Phase.OWNER: {Trigger.OWNER_LEFT: Phase.UNCLAIMED, Trigger.CLAIM: Phase.IDLE},
    Phase.UNCLAIMED: {Trigger.OWNER_CAME: Phase.OWNER, Trigger.CLAIM: Phase.IDLE},
    Phase.IDLE: {Trigger.ACTIVATE: Phase.BUSY, Trigger.RELEASE: Phase.UNCLAIMED},
    Phase.BUSY: {Trigger.SUSPEND: Phase.SUSPENDED, Trigger.RETIRE: Phase.RETIRING, **_EVICTIONS},
    Phase.SUSPENDED: {Trigger.CONTINUE: Phase.BUSY, Trigger.RETIRE: Phase.RETIRING, **_EVICTIONS},
    Phase.RETIRING: {Trigger.SUSPEND: Phase.SUSPENDED, Trigger.CONTINUE: Phase.BUSY, **_EVICTIONS},
    Phase.VACATING: {Trigger.KILL: Phase.KILLING, Trigger.TASK_ENDED: Phase.IDLE},
    Phase.KILLING: {Trigger.TASK_ENDED: Phase.IDLE},
}
FREE = (Phase.OWNER, Phase.UNCLAIMED)
WORKING = (Phase.BUSY, Phase.SUSPENDED, Phase.RETIRING)
PREEMPTING = (Phase.VACATING, Phase.KILLING)


class Stop(NamedTuple):
    """Why a run is being stopped. With a `hold` code, the job is then held for `reason`."""

    cause: Cause
    reason: str
    details: dict[str, Any]
    hold: int = 0
    subcode: int = 0


@dataclass(slots=True, eq=False)
class Claim:
    """A submitter's right to a slot. `job` is the job that it was won for, until that starts.

    `closing` is set once the claim may run no further job, and `awaited` holds the dynamic slots that have
    to go before a claim on a partitionable slot can be carved.
    """

    id: str
    submitter: str
    since: float
    limits: str = ""
    rank: float = 0.0
    job: Job | None = None
    dedicated: bool = False
    slot: Slot | None = None
    weight: float = 0.0
    used: bool = False
    linger: float = 0.0
    closing: Stop | None = None
    awaited: list[Slot] = field(default_factory=list)


class Slot(Ad):
    """A slot's changing attributes over its fixed ones, which are those of the slot named `base`.

    A dynamic slot has the partitionable one that it was cut from as its `source`, and a `size`.
    """

    __slots__ = (
        *("base", "children", "claim", "fault", "job", "name", "partitionable", "pending", "phase"),
        *("size", "source", "suspended_at", "task", "vacate_limit", "waiting"),
    )

    def __init__(self, name: str, fixed: Layer | None, base: str, source: Slot | None = None) -> None:
        super().__init__(None, fixed)
        self.name, self.base, self.source = name, base, source
        self.partitionable = source is None and self.value("PartitionableSlot") is True
        self.phase = Phase.UNCLAIMED
        self.size: dict[str, float] = {}
        self.children: dict[str, Slot] = {}
        self.claim: Claim | None = None
        self.waiting: Claim | None = None
        self.pending: list[Claim] = []
        self.job: Job | None = None
        self.task: str | None = None
        self.suspended_at: float | None = None
        self.vacate_limit = 0.0
        self.fault = ""

    def move(self, trigger: Trigger, now: float) -> None:
        phase = TRANSITIONS[self.phase].get(trigger)
        if phase is None:
            raise Refused(f"{self.name} is {'/'.join(self.phase.value)}, which {trigger.name} cannot follow")
        self.enter(phase, now)

    def enter(self, phase: Phase, now: float) -> None:
        state, activity = phase.value
        if state != self.phase.value[0]:
            self.set(State=state, EnteredCurrentState=int(now))
        self.set(Activity=activity, EnteredCurrentActivity=int(now))
        self.phase = phase
        self.advertise()

    def advertise(self) -> None:
        if self.fault or self.phase in PREEMPTING:
            self.put("Requirements", False)
        else:
            self.own.pop("requirements", None)

    def set_fault(self, reason: str) -> None:
        """An empty reason mends the slot."""
        self.fault = reason
        if reason:
            self.set(SlotBrokenReason=reason)
        else:
            self.delete("SlotBrokenReason")
        self.advertise()

    def new_child(self, size: Mapping[str, float], name: str | None = None) -> Slot:
        """Return an unclaimed dynamic slot of this partitionable one. `attach` then takes its resources."""
        child = Slot(name or dynamic_slot_name(self.name, self.children), self.parent, self.base, self)
        child.size = dict(size)
        child.set(State="Unclaimed", Activity="Idle", **dynamic_slot_attributes(size, child.name))
        child.delete(*PARTITIONABLE_ONLY)
        return child

    def attach(self, child: Slot, environment: Environment) -> None:
        self.children[child.name] = child
        self.set(NumDynamicSlots=len(self.children), **after_carving(self, child.size, environment))

    def detach(self, child: Slot, environment: Environment) -> None:
        del self.children[child.name]
        self.set(NumDynamicSlots=len(self.children), **after_return(self, child.size, environment))

    def list_children(self, environment: Environment) -> None:
        for name, values in child_lists(resource_names(self), self.children.values(), environment).items():
            self.put(name, to_tree(values))

    def run_time(self, now: float) -> float:
        """Of the present job, less its suspensions."""
        return (now if self.suspended_at is None else self.suspended_at) - self.number("JobRunOrigin")

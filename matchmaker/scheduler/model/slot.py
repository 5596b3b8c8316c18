"""A slot, the claims on it, and its machine."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from classad.model import Environment, Expr, Literal
from classad.syntax import parse
from matchmaker.machine import (
    PARTITIONABLE_ONLY,
    Allocation,
    Changes,
    HypotheticalPslot,
    Overlay,
    SlotConfig,
    after_carving,
    after_return,
    dynamic_slot_names,
    name_attributes,
    origin_attributes,
    size_attributes,
)
from matchmaker.scheduler.model.ad import Ad, Layer
from matchmaker.scheduler.model.drain import Drain, DrainHistory
from matchmaker.scheduler.model.errors import Refused
from matchmaker.scheduler.model.evaluator import PolicyEvaluator
from matchmaker.scheduler.model.job import Job, JobId, VacateReason
from matchmaker.scheduler.model.slot_states import (
    PREEMPTING_STATES,
    TRANSITIONS,
    UNCLAIMED,
    SlotState,
    SlotTrigger,
)

# While a job runs, these two attributes are expressions of `time()`, so that no slot is visited merely to bring
# them up to date. `JobRunOrigin` is when the job would have started had it never been suspended.
CLOCK_ATTRIBUTES = ("TotalJobRunTime", "RetirementTimeRemaining")
RUN_TIME = parse("time() - MY.JobRunOrigin")
RETIREMENT_LEFT = parse("MY.JobRetirementEnds > time() ? MY.JobRetirementEnds - time() : 0")

_STATES = {each: ("State", each.state) for each in SlotState}
_ACTIVITIES = {each: ("Activity", each.activity) for each in SlotState}
_NOTHING = Allocation({})
_RANK_IF_UNSET = parse("0.0")


@dataclass(slots=True, eq=False)
class Claim:
    """A submitter's right to run jobs on a slot, from the match until the claim is released."""

    id: str
    submitter: str

    # The schedd sets these.
    limits: str = ""
    """The concurrency limits that the claim is charged to."""
    dedicated: bool = False
    """Whether it is the dedicated scheduler's."""
    job: Job | None = None
    """The job that it was matched for, until that starts."""
    won_by: JobId | None = None
    """The job for which the negotiator preempted, if the schedd then gave the match to one that is unlike it."""
    won_by_rank: bool = False
    """Whether that was because the slot ranks that job above its present one."""
    keep_idle: float = 0.0
    """The `KeepClaimIdle` of its last job."""
    schedd: int = 0
    """Which of the queue's member schedds holds it. It runs only that one's jobs."""

    # The startd sets these.
    slot: Slot | None = None
    """The slot that it has or waits for."""
    granted_at: float = 0.0
    rank: float = 0.0
    """The slot's `RANK` of its job."""
    first_rank: float = 0.0
    """That of the job that it was granted for. The schedd gives it to no job that ranks lower."""
    weight: float = 0.0
    """What the submitter is charged while holding it."""
    has_run_job: bool = False
    vacate_reason: VacateReason | None = None
    """Set once its job has to retire. It may then run no other."""


class Machine:
    """The slots of one startd, by name. Dynamic slots come and go here too."""

    __slots__ = ("drain", "drain_history", "name", "slots")

    def __init__(self, name: str) -> None:
        self.name = name
        self.slots: dict[str, Slot] = {}
        self.drain: Drain | None = None
        self.drain_history = DrainHistory()


class Slot(Ad):
    """A slot's ad and its state. The ad is the attributes that change, laid over a `SlotLayer`.

    A dynamic slot has the partitionable one that it was carved from as its `pslot`, and what it took from it as its
    `allocation`. Its layer is that slot's `dslot_layer`.

    `preempting_claim` takes over when `claim` ends. `max_vacate_time` is `MachineMaxVacateTime` as it was when
    the job started. `fault` says why the slot is broken, and is empty if it is not.
    """

    __slots__ = (
        "allocation",
        "children",
        "claim",
        "config",
        "dslot_layer",
        "fault",
        "job",
        "machine",
        "max_vacate_time",
        "name",
        "partitionable",
        "preempting_claim",
        "pslot",
        "state",
        "suspended_at",
        "task",
    )

    def __init__(
        self, layer: Layer | None, name: str, machine: Machine, config: SlotConfig, pslot: Slot | None = None
    ) -> None:
        super().__init__(None, layer)
        self.name = name
        self.machine = machine
        self.config = config
        self.state = UNCLAIMED
        self.fault = ""

        self.partitionable = pslot is None and self.value("PartitionableSlot") is True
        self.children: dict[str, Slot] = {}
        self.dslot_layer = layer
        self.pslot = pslot
        self.allocation = _NOTHING

        self.claim: Claim | None = None
        self.preempting_claim: Claim | None = None

        self.job: Job | None = None
        self.task: str | None = None
        self.suspended_at: float | None = None
        self.max_vacate_time = 0.0

    @property
    def root(self) -> Slot:
        """The slot itself, or for a dynamic slot its partitionable one, which also bears its faults."""
        return self.pslot or self

    @property
    def accepted_while_draining(self) -> bool:
        """Whether its last job started during a drain."""
        return self.value("AcceptedWhileDraining") is True

    def transition(self, trigger: SlotTrigger, now: float) -> None:
        """Enter the state that `TRANSITIONS` gives for the trigger, and advertise it."""
        old, new = self.state, TRANSITIONS[self.state].get(trigger)
        if new is None:
            raise Refused(f"{self.name} is {old.state}/{old.activity}, which {trigger.name} cannot follow")
        own, entered = self.own, int(now)
        if new.state != old.state:
            own["state"], own["enteredcurrentstate"] = _STATES[new], ("EnteredCurrentState", entered)
        own["activity"], own["enteredcurrentactivity"] = _ACTIVITIES[new], ("EnteredCurrentActivity", entered)
        self.state = new
        self.update_requirements()

    def set_fault(self, reason: str) -> None:
        """Mark the slot as broken, or as sound again if the reason is empty."""
        self.fault = reason
        if reason:
            self.set(SlotBrokenReason=reason)
        else:
            self.delete("SlotBrokenReason")
        self.update_requirements()

    def update_requirements(self) -> None:
        """Refuse all jobs, or some, while the slot is broken, is changing hands, or drains."""
        if self.fault or self.state in PREEMPTING_STATES:
            self.put("Requirements", False)
        elif (drain := self.machine.drain) is not None:
            self.put("Requirements", drain.requirements(self._configured("requirements")))
        else:
            self.own.pop("requirements", None)

    def _configured(self, key: str) -> Expr | None:
        return None if self.parent is None else self.parent.get(key)

    def carve(self, allocation: Allocation, evaluator: PolicyEvaluator, name: str | None = None) -> Slot:
        """Take resources from this partitionable slot, and return the unclaimed dynamic slot that has them."""
        name = name or next(dynamic_slot_names(self.name, self.children))
        child = Slot(self.dslot_layer, name, self.machine, self.config, pslot=self)
        child.allocation = allocation
        child.own |= _unclaimed_dslot(**allocation.amounts).own
        child.delete(*PARTITIONABLE_ONLY)
        child.update(name_attributes(name) | origin_attributes(self, allocation))
        self.children[name] = self.machine.slots[name] = child
        self._resize(after_carving(self, allocation, evaluator.environment), evaluator.clock.now)
        return child

    def take_back(self, child: Slot, evaluator: PolicyEvaluator) -> None:
        """Return a dynamic slot's resources to this partitionable slot."""
        del self.children[child.name], self.machine.slots[child.name]
        self._resize(after_return(self, child.allocation, evaluator.environment), evaluator.clock.now)

    def strip(self, child: Slot, evaluator: PolicyEvaluator) -> None:
        """Take back all the resources of a dynamic slot that still has a job. It stays until that has ended."""
        self.update(after_return(self, child.allocation, evaluator.environment))
        self.put("NumDynamicSlots", len(self.children))
        amounts, devices = child.allocation
        child.allocation = Allocation(dict.fromkeys(amounts, 0), dict.fromkeys(devices, ()))
        child.update(size_attributes(child.allocation.amounts) | origin_attributes(self, child.allocation))

    def _resize(self, changes: Changes, now: float) -> None:
        self.update(changes)
        self.put("NumDynamicSlotsTime", int(now))

    def as_if_empty(self, environment: Environment) -> HypotheticalPslot:
        """Return the ad that the slot would have with no job on it, no dynamic slot carved from it, and no drain."""
        usual = {key: self._configured(key) for key in ("requirements", "start")}
        return HypotheticalPslot(Overlay(self, usual), environment, without=self.children.values())

    def rank_of(self, job: Job, evaluator: PolicyEvaluator) -> float:
        """Return the slot's `RANK` of a job, which is 0 if it is no number."""
        return float(self.rank_if_any(job, evaluator) or 0)

    def rank_if_any(self, job: Job, evaluator: PolicyEvaluator) -> float | None:
        """Return the slot's `RANK` of a job, or None if it is no number."""
        if self.ranks_as_job_does:
            return evaluator.number(job.get("rank"), job, self)
        return evaluator.number(self.get("rank"), self, job)

    @property
    def ranks_as_job_does(self) -> bool:
        """Whether its startd has no `RANK`. It then advertises 0.0, but finds the job's when it looks for its own."""
        rank = self.get("rank")
        return type(rank) is Literal and not self.config.sets_rank and rank == _RANK_IF_UNSET

    def run_time(self, now: float) -> float:
        """Return how long the slot's job has run, less its suspensions."""
        return (now if self.suspended_at is None else self.suspended_at) - self.number("JobRunOrigin")

    def vacate_time(self, job: Job, evaluator: PolicyEvaluator, retirement_left: float = 0) -> float:
        """Return the seconds that the slot's job gets between the soft kill and the hard one.

        A job may ask for more than the slot's limit, but only out of what is left of its retirement time.
        """
        asked = evaluator.number(job.get("jobmaxvacatetime") or job.get("killsigtimeout"), job, self)
        if asked is None:
            return self.max_vacate_time
        return max(0, min(asked, max(self.max_vacate_time, retirement_left)))


@lru_cache(maxsize=1024, typed=True)
def _unclaimed_dslot(**amounts: float) -> Ad:
    """Return what new dynamic slots of one size have in common. They copy it, and so share its entries."""
    return Ad({"State": UNCLAIMED.state, "Activity": UNCLAIMED.activity, **size_attributes(amounts)})


def dedicated_scheduler_name(host: str) -> str:
    """Return the submitter that claims slots for a host's parallel jobs."""
    return f"DedicatedScheduler@{host}"


def slot_sort_key(slot: Ad) -> tuple[str, int, int]:
    """Order slots by machine and number, with each dynamic slot after its partitionable one."""
    return slot.text("Machine"), slot.integer("SlotID"), slot.integer("DSlotId")

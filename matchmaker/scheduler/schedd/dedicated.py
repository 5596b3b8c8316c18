"""The dedicated scheduler, which gives a parallel job all its slots together, or none."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from itertools import accumulate

from matchmaker.config import Policy
from matchmaker.machine import Carver, HypotheticalPslot, StartdConfigs, slot_accepts, symmetric_match
from matchmaker.scheduler.model import (
    WORKING_STATES,
    ActivateClaims,
    Claim,
    DaemonEvent,
    Job,
    JobId,
    ParallelJobsDue,
    PolicyEvaluator,
    RequestClaim,
    Slot,
    Timers,
)
from matchmaker.scheduler.schedd.claims import ClaimTable


class DedicatedScheduler:
    """Claims slots for parallel jobs without the negotiator, under the name `submitter`.

    It asks for slots only if they complete a job's set. Claims that go unused time out in the `ClaimTable`.
    """

    def __init__(
        self,
        submitter: str,
        pool_policy: Policy,
        startds: StartdConfigs,
        claims: ClaimTable,
        evaluator: PolicyEvaluator,
        timers: Timers[DaemonEvent],
    ) -> None:
        self._submitter = submitter
        self._pool_policy = pool_policy
        self._claims = claims
        self._evaluator = evaluator
        self._environment = evaluator.environment
        self._timers = timers
        self._carver = Carver(startds, evaluator.environment)
        self._fifo = pool_policy.config.boolean("DEDICATED_SCHEDULER_USE_FIFO")
        self.idle: dict[JobId, Job] = {}
        self._fits_empty_pool: set[JobId] = set()  # it takes a pass over all the slots to find out
        # While the first job in line lacks cores, no pass can start any until something changes.
        self._lacks_cores = False

    def list_job(self, job: Job, *, idle: bool) -> None:
        """Add a parallel job to those that want slots, or take it out."""
        self._fits_empty_pool.discard(job.id)
        self._lacks_cores = False
        if idle:
            self.idle[job.id] = job
            self.reschedule()
        else:
            self.idle.pop(job.id, None)

    def pool_changed(self) -> None:
        """Take note that machines have come or gone."""
        self._fits_empty_pool.clear()
        self.slots_changed()

    def slots_changed(self) -> None:
        self._lacks_cores = False

    def reschedule(self) -> None:
        """Ask for a pass over the idle jobs now, without waiting for a negotiation cycle."""
        if self.idle:
            self._timers.set(self, self._evaluator.clock.now, ParallelJobsDue())

    def schedule(
        self, slots: Collection[Slot], must_release: Callable[[Claim], bool], *, may_claim: bool
    ) -> Iterator[DaemonEvent]:
        """Make a pass over the idle jobs by priority. Start each that has all its slots, and claim more if allowed.

        Each event must be acted on before the next is asked for, since a job can have only what those before it
        left. `slots` is a live view of the pool, and `must_release` tells which idle claims can run no more jobs.
        """
        if self._lacks_cores:
            return
        reserved: set[Claim] = set()
        for place, job in enumerate(
            sorted(self.idle.values(), key=lambda job: (-job.integer("JobPrio"), job.id))
        ):
            nodes = max(1, job.integer("MaxHosts", 1))
            if (
                self._fifo
                and not self._has_cores(job, nodes, slots)
                and self._could_ever_fit(job, nodes, slots)
            ):
                self._lacks_cores = place == 0
                return
            claims = self._usable_claims(job, reserved, must_release)[:nodes]
            if len(claims) < nodes and may_claim:
                for slot in self._slots_to_claim(job, nodes - len(claims), slots):
                    claim = self._claims.add_dedicated(job, slot, self._submitter)
                    yield RequestClaim(claim, slot)
                    if claim.slot is not None:  # it was not refused
                        claims.append(claim)
            ready = [claim.slot for claim in claims if claim.slot and claim.slot.claim is claim]
            if len(ready) == nodes:
                yield ActivateClaims(job, ready)
            elif len(claims) == nodes:
                reserved.update(claims)
            elif self._fifo and self._could_ever_fit(job, nodes, slots):
                return  # it blocks the jobs behind it

    def _has_cores(self, job: Job, nodes: int, slots: Collection[Slot]) -> bool:
        """Return False if a count shows that the job cannot start. That spares matching it with every slot."""
        cores = job.entry("requestcpus")
        if not isinstance(cores, int) or cores < 1:
            return True
        room = sum(
            claim.slot is None or claim.slot.task is None or claim.slot.claim is not claim
            for claim in self._claims.dedicated
        )
        for slot in slots:
            if slot.claim is not None:  # it may be preempted, unless its rank is the same for every job
                room += not slot.claim.dedicated and not isinstance(slot.entry("rank"), int | float)
            elif slot.partitionable and "ConsumptionPolicy" in slot:
                return True
            else:  # each node needs its request to be free, though a startd may then grant it less
                room += max(0, slot.integer("Cpus") - cores + 1) if slot.partitionable else 1
            if room >= nodes:
                return True
        return False

    def _usable_claims(
        self, job: Job, reserved: set[Claim], must_release: Callable[[Claim], bool]
    ) -> list[Claim]:
        """Return the idle claims that the job could run on, and then its own that still wait for their slots."""
        idle, waiting = [], []
        for claim in self._claims.dedicated:
            slot = claim.slot
            if slot is None or claim in reserved:
                continue
            if slot.claim is not claim:
                if claim.job is job:
                    waiting.append(claim)
            elif slot.task is None and not must_release(claim):
                # A job that chose a machine is not asked again about the part that was carved for it.
                matches = slot_accepts if claim.job is job else symmetric_match
                if matches(slot, job, self._environment):
                    idle.append(claim)
        return idle + waiting

    def _slots_to_claim(self, job: Job, nodes: int, slots: Collection[Slot]) -> list[Slot]:
        """Return a slot for each node, free ones first and by the job's rank; or none, if there are too few.

        A partitionable slot is listed once for each node that is to be carved from it.
        """
        job_rank = job.get("rank")
        ranked = sorted(
            _dedicated(slots), key=lambda slot: -(self._evaluator.number(job_rank, job, slot) or 0)
        )
        chosen: list[Slot] = []
        for slot in ranked:
            if slot.claim is None and len(chosen) < nodes:
                chosen += [slot] * self._nodes_that_fit(
                    slot, HypotheticalPslot(slot, self._environment), job, nodes
                )
        if len(chosen) < nodes:
            chosen += [slot for slot in ranked if self._can_preempt_by_rank(slot, job)]
        return chosen[:nodes] if len(chosen) >= nodes else []

    def _can_preempt_by_rank(self, slot: Slot, job: Job) -> bool:
        """Return whether the slot runs an ordinary job, which it would give up because it ranks this one higher."""
        claim, policy = slot.claim, self._pool_policy
        if claim is None or claim.dedicated or slot.preempting_claim or slot.state not in WORKING_STATES:
            return False
        retirement_left = self._evaluator.number(slot.get("retirementtimeremaining"), slot)
        if not policy.preemption or (retirement_left and not policy.early_preemption):
            return False
        return slot.rank_of(job, self._evaluator) > claim.rank and symmetric_match(
            slot, job, self._environment
        )

    def _could_ever_fit(self, job: Job, nodes: int, slots: Collection[Slot]) -> bool:
        """Return whether the job would have enough slots if the pool were empty."""
        if job.id in self._fits_empty_pool:
            return True
        counts = (
            self._nodes_that_fit(slot, slot.as_if_empty(self._environment), job, nodes)
            for slot in _dedicated(slots)
            if slot.pslot is None
        )
        if fits := any(total >= nodes for total in accumulate(counts)):
            self._fits_empty_pool.add(job.id)
        return fits

    def _nodes_that_fit(self, slot: Slot, offer: HypotheticalPslot, job: Job, wanted: int) -> int:
        """Return how many of the wanted nodes fit on a slot. `offer` is a scratch ad of it, which is used up."""
        if not slot.partitionable:
            return int(symmetric_match(offer, job, self._environment))
        for fitted in range(wanted):
            matches = symmetric_match(offer, job, self._environment)
            if not matches or (allocation := self._carver.size_for(offer, job)) is None:
                return fitted
            offer.carve(allocation)
        return wanted


def _dedicated(slots: Collection[Slot]) -> list[Slot]:
    """Return the slots that take parallel jobs."""
    return [slot for slot in slots if slot.text("DedicatedScheduler") and not slot.fault]

"""Parallel jobs: all their slots together, or none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from matchmaker.machine import slot_accepts, symmetric_match
from matchmaker.scheduler.model.ad import Ad
from matchmaker.scheduler.model.job import Job, JobId
from matchmaker.scheduler.model.slot import WORKING, Claim, Slot

if TYPE_CHECKING:
    from matchmaker.scheduler.core import Scheduler


class Dedicated:
    """Slots are asked for only if they complete a job's set; those that go unused time out in `Schedd`."""

    def __init__(self, core: Scheduler) -> None:
        self._core = core
        self._fifo = core.config.boolean("DEDICATED_SCHEDULER_USE_FIFO", True)
        self.idle: dict[JobId, Job] = {}
        self.claims: dict[Claim, None] = {}

    def hurry(self) -> None:
        """Start what the claims in hand allow, without waiting for a cycle."""
        if self.idle:
            self._core.timers.set(self, self._core.clock.now, lambda: self.schedule(acquire=False))

    def schedule(self, *, acquire: bool) -> None:
        core = self._core
        reserved: set[Claim] = set()
        for job in sorted(self.idle.values(), key=lambda job: (-job.integer("JobPrio"), job.id)):
            need = max(1, job.integer("MaxHosts", 1))
            held = self._unallocated(job, reserved)[:need]
            if len(held) < need and acquire:
                held += self._acquire(job, need - len(held))
            slots = [claim.slot for claim in held if claim.slot and claim.slot.claim is claim]
            if len(slots) == need and not core.draining:
                core.runs.start(job, slots)
            elif len(held) == need:
                reserved.update(held)
            elif self._fifo and self._could_ever_fit(job, need):
                return

    def _unallocated(self, job: Job, reserved: set[Claim]) -> list[Claim]:
        """Idle claims first, and then those that wait for a slot's job to go."""
        idle, pending = [], []
        for claim in self.claims:
            slot = claim.slot
            if slot is None or claim in reserved:
                continue
            if slot.claim is not claim:
                pending += [claim] * (claim.job is job)
            elif slot.task is None and not self._core.startd.is_spent(slot, claim):
                test = slot_accepts if claim.job is job else symmetric_match
                idle += [claim] * test(slot, job, self._core.probe.environment)
        return idle + pending

    def _slots(self) -> list[Slot]:
        return [
            slot for slot in self._core.slots.values() if slot.text("DedicatedScheduler") and not slot.fault
        ]

    def _acquire(self, job: Job, need: int) -> list[Claim]:
        core, probe = self._core, self._core.probe
        slots = sorted(self._slots(), key=lambda slot: -(probe.number(job.get("rank"), job, slot) or 0))
        plan = [
            slot
            for slot in slots
            if slot.claim is None
            for _ in self._places(slot, Ad(None, slot), job, need)
        ]
        plan += [slot for slot in slots if self._would_yield(slot, job)]
        if len(plan) < need:
            return []
        claims = []
        for slot in plan[:need]:
            claim = core.schedd.new_claim(core.queue.dedicated_scheduler, job, slot, dedicated=True)
            self.claims[claim] = None
            if core.schedd.request(slot, claim, job):
                claims.append(claim)
        return claims

    def _would_yield(self, slot: Slot, job: Job) -> bool:
        """Whether the slot's `RANK` prefers the job to the ordinary one that it is running."""
        core, claim = self._core, slot.claim
        if claim is None or claim.dedicated or slot.waiting or slot.phase not in WORKING:
            return False
        retiring = core.probe.number(slot.get("retirementtimeremaining"), slot)
        if not core.policy.preemption or (retiring and not core.policy.early_preemption):
            return False
        return core.startd.policy.rank(slot, job) > claim.rank and symmetric_match(
            slot, job, core.probe.environment
        )

    def _places(self, slot: Slot, offer: Ad, job: Job, most: int) -> Iterator[None]:
        """Once for each node that fits into what the slot offers, which is used up."""
        for _ in range(most if slot.partitionable else 1):
            if not symmetric_match(offer, job, self._core.probe.environment):
                return
            if slot.partitionable:
                if (size := self._core.startd.carver.size_for(offer, job)) is None:
                    return
                for name, amount in size.items():
                    offer.add(name, -amount)
            yield

    def _could_ever_fit(self, job: Job, need: int) -> bool:
        places = 0
        for slot in self._slots():
            if slot.source is None:
                empty = Ad({"Requirements": slot.parent.get("requirements") if slot.parent else None}, slot)
                for child in slot.children.values():
                    for name, amount in child.size.items():
                        empty.add(name, amount)
                places += sum(1 for _ in self._places(slot, empty, job, need))
        return places >= need

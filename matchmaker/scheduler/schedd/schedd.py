"""The queue's side of a claim: which job it runs next, and when it is given up."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

from matchmaker.config import ScheddPolicy
from matchmaker.machine import ClaimReuse, concurrency_limits, slot_accepts
from matchmaker.scheduler.model.job import Job, JobId
from matchmaker.scheduler.model.slot import Claim, Slot
from matchmaker.scheduler.startd.startd import displacement

if TYPE_CHECKING:
    from matchmaker.scheduler.core import Scheduler


class Schedd:
    """A claim that runs nothing always has a timer. The timer is the claim's, not its slot's or its name's."""

    def __init__(self, core: Scheduler) -> None:
        self._core = core
        self._reuse = ClaimReuse(ScheddPolicy(core.config), {}, core.probe.environment)
        self.matched: dict[JobId, Claim] = {}
        self._offered: dict[Claim, None] = {}
        self.unused_timeout = core.config.number("UNUSED_CLAIM_TIMEOUT", 600) or math.inf
        self._request_timeout = core.config.number("REQUEST_CLAIM_TIMEOUT", 1800) or math.inf

    def new_claim(self, submitter: str, job: Job, slot: Slot, *, dedicated: bool = False) -> Claim:
        core = self._core
        claim_id = f"claim-{core.store.next_id('claim')}"
        return Claim(
            claim_id,
            submitter,
            core.clock.now,
            concurrency_limits(job, slot, core.probe.environment),
            job=job,
            dedicated=dedicated,
        )

    def claim(self, slot: Slot, job: Job, submitter: str, victims: list[Slot]) -> None:
        """Act on a match. `victims` are the dynamic slots that a partitionable one must first take back."""
        core, claim = self._core, self.new_claim(submitter, job, slot)
        self.matched[job.id] = claim
        if not victims:
            self._expire(claim, self._request_timeout)
            if not core.startd.request(slot, claim, job):
                self.detach(claim)  # the job is still listed, and a refusal is no cause for an early cycle
                return
        else:
            claim.slot, claim.awaited, claim.rank = slot, victims, core.startd.policy.rank(slot, job)
            slot.pending.append(claim)
            self._expire(claim, self._request_timeout)
            for victim in victims:
                core.startd.vacate(victim, displacement(claim, victim.number("CurrentRank")))
        core.list_job(job)

    def request(self, slot: Slot, claim: Claim, job: Job) -> bool:
        self._expire(claim, self.unused_timeout if claim.dedicated else self._request_timeout)
        if not (granted := self._core.startd.request(slot, claim, job)):
            self.forget(claim)
        return granted

    def slot_returned(self, source: Slot) -> None:
        for claim in list(source.pending):
            if claim.job and not any(source.children.get(slot.name) is slot for slot in claim.awaited):
                source.pending.remove(claim)
                claim.slot = None
                self.request(source, claim, claim.job)

    def _expire(self, claim: Claim, seconds: float) -> None:
        self._core.timers.set(claim, self._core.clock.now + seconds, partial(self.drop, claim))

    def offer(self, claim: Claim) -> None:
        """The claim is idle. It is looked at once the jobs' own changes have settled."""
        self._offered[claim] = None

    def use_next_offer(self) -> bool:
        if not self._offered:
            return False
        claim = next(iter(self._offered))
        del self._offered[claim]
        core, slot = self._core, claim.slot
        assert slot is not None
        if core.draining or core.startd.is_spent(slot, claim):
            core.startd.release(slot)
        elif claim.dedicated:
            if core.timers.when(claim) == math.inf:
                self._expire(claim, self.unused_timeout)
            core.matchmaking.dedicated.hurry()
        elif (job := self._next_job(slot, claim)) is not None:
            self._unmatch(claim)
            claim.linger = job.number("KeepClaimIdle")
            core.runs.start(job, [slot])
        elif claim.linger <= 0:
            core.startd.release(slot)
        elif claim not in core.lingering:
            core.lingering[claim] = None
            self._expire(claim, claim.linger)
        return True

    def _next_job(self, slot: Slot, claim: Claim) -> Job | None:
        core = self._core
        if (job := claim.job) is not None:
            self._unmatch(claim)
            if core.is_runnable(job) and slot_accepts(slot, job, core.probe.environment):
                return job
            core.list_job(job)
        for job in core.job_table.candidates(claim.submitter):
            if self._reuse.allows(slot, job, claim.limits):
                return job
        return None

    def _unmatch(self, claim: Claim) -> Job | None:
        job, claim.job = claim.job, None
        if job is not None and self.matched.get(job.id) is claim:
            del self.matched[job.id]
        return job

    def detach(self, claim: Claim) -> None:
        """The claim waits no longer: for its job, for a timer, or to be looked at."""
        self._unmatch(claim)
        self._core.timers.cancel(claim)
        self._core.lingering.pop(claim, None)
        self._offered.pop(claim, None)

    def drop(self, claim: Claim) -> None:
        """Give up a claim that is running nothing, whether it has its slot yet or not."""
        slot = claim.slot
        if slot is not None and slot.claim is claim:
            self._core.startd.release(slot)
            return
        self.forget(claim)
        if slot is not None and slot.waiting is claim:
            self._core.startd.withdraw(slot)
        elif slot is not None and claim in slot.pending:
            slot.pending.remove(claim)

    def forget(self, claim: Claim) -> None:
        job = claim.job
        self.detach(claim)
        claim.slot = None
        self._core.matchmaking.dedicated.claims.pop(claim, None)
        if job is not None:
            self._core.list_job(job)

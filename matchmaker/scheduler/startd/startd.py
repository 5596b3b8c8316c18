"""The slots' side of a claim: granting it, running its tasks under the policy, and ending it."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

from matchmaker.machine import Carver, slot_accepts
from matchmaker.scheduler.model.ad import Ad
from matchmaker.scheduler.model.clock import next_tick
from matchmaker.scheduler.model.job import Cause, Job
from matchmaker.scheduler.model.slot import (
    FREE,
    PREEMPTING,
    RETIREMENT_LEFT,
    RUN_TIME,
    WORKING,
    Claim,
    Phase,
    Slot,
    Stop,
    Trigger,
)
from matchmaker.scheduler.startd.slot_policy import SlotPolicy

if TYPE_CHECKING:
    from matchmaker.scheduler.core import Scheduler

OF_THE_CLAIM = ("RemoteUser", "RemoteOwner", "AccountingGroup", "ConcurrencyLimits", "PublicClaimId")
OF_THE_JOB = ("JobId", "GlobalJobId", "JobStart", "JobRunOrigin", "JobRetirementEnds", "TotalJobRunTime")
OF_THE_WAITING = tuple(
    "Preempting" + name for name in ("User", "Owner", "Rank", "JobId", "AccountingGroup", "ConcurrencyLimits")
)


class Startd:
    def __init__(self, core: Scheduler) -> None:
        self._core, self._clock, self._probe = core, core.clock, core.probe
        self.policy = SlotPolicy(core.config, core.probe)
        self.carver = Carver(core.config, core.probe.environment)

    def request(self, slot: Slot, claim: Claim, job: Job) -> bool:
        """Ask for a slot on behalf of a job. The claim is granted, or set to wait, or refused with False."""
        if slot.fault:
            return False
        if slot.partitionable:
            size = self.carver.size_for(slot, job)
            if size is None:
                return False
            source, slot = slot, slot.new_child(size)
            self.add(source, slot)
        elif not slot_accepts(slot, job, self._probe.environment):
            return False
        claim.rank = self.policy.rank(slot, job)
        if slot.claim is None:
            self.grant(slot, claim, job)
            return True
        if claim.rank < (slot.waiting or slot.claim).rank:
            return False
        if slot.waiting is not None:
            self._core.schedd.drop(slot.waiting)
        slot.waiting, claim.slot = claim, slot
        self._name_holder(slot, claim, job, "Preempting", "Preempting")
        slot.set(PreemptingRank=claim.rank, PreemptingJobId=str(job.id))
        self.review(slot)
        return True

    def add(self, source: Slot, slot: Slot) -> None:
        source.attach(slot, self._probe.environment)
        self._core.slots[slot.name] = slot
        self._core.touch(source)

    def grant(self, slot: Slot, claim: Claim, job: Job) -> None:
        slot.move(Trigger.CLAIM, self._clock.now)
        slot.claim, claim.slot, claim.since = claim, slot, self._clock.now
        self._name_holder(slot, claim, job, "Remote", "")
        slot.set(CurrentRank=claim.rank, PublicClaimId=claim.id)
        weight = self._probe.number(slot.get("slotweight") or self._core.policy.slot_weight, slot)
        claim.weight = weight if weight is not None and weight >= 0 and self._core.policy.weighs_slots else 1
        self._core.accountant.charge(claim.submitter, claim.weight)
        self._core.touch(slot)
        self._core.schedd.offer(claim)

    @staticmethod
    def _name_holder(slot: Slot, claim: Claim, job: Ad, who: str, prefix: str) -> None:
        grouped = bool(job.text("AccountingGroup")) and not claim.dedicated
        slot.put(who + "User", job.text("User") if grouped else claim.submitter)
        slot.put(who + "Owner", job.text("User", claim.submitter))
        slot.delete(prefix + "AccountingGroup", prefix + "ConcurrencyLimits")
        if grouped:
            slot.put(prefix + "AccountingGroup", claim.submitter)
        if claim.limits:
            slot.put(prefix + "ConcurrencyLimits", claim.limits)

    def withdraw(self, slot: Slot) -> None:
        """The waiting claim is no longer wanted."""
        slot.waiting = None
        slot.delete(*OF_THE_WAITING)
        self.review(slot)

    def activate(self, slot: Slot, job: Job, task: str, started: float) -> None:
        """The caller reviews the slot, once all the tasks of the run are in place."""
        assert slot.claim is not None
        slot.move(Trigger.ACTIVATE, self._clock.now)
        slot.job, slot.task, slot.claim.used = job, task, True
        slot.claim.rank = self.policy.rank(slot, job)
        slot.set(JobId=str(job.id), GlobalJobId=job.text("GlobalJobId"), CurrentRank=slot.claim.rank)
        slot.set(JobStart=int(started), JobRunOrigin=int(started), TotalJobRunTime=RUN_TIME)
        self.copy_job_attributes(slot, job)
        slot.vacate_limit = self.policy.vacate_limit(slot, job)

    def copy_job_attributes(self, slot: Slot, job: Job) -> None:
        for name in self.policy.job_attributes:
            if (entry := job.entry(name.lower())) is not None:
                slot.put(name, entry)

    def task_ended(self, slot: Slot, keeps_claim: bool) -> None:
        claim = slot.claim
        assert claim is not None
        closed = slot.phase in PREEMPTING or claim.closing is not None or not keeps_claim
        slot.move(Trigger.TASK_ENDED, self._clock.now)
        slot.job = slot.task = slot.suspended_at = None
        slot.delete(*OF_THE_JOB, *self.policy.job_attributes)
        slot.set(RetirementTimeRemaining=0)
        self._core.touch(slot)
        if closed:
            self.release(slot)
        else:
            self._core.schedd.offer(claim)

    def is_spent(self, slot: Slot, claim: Claim) -> bool:
        """Whether an idle claim has to end."""
        old = claim.used and 0 <= self.policy.work_life < self._clock.now - claim.since
        broken = bool((slot.source or slot).fault)
        return old or broken or slot.waiting is not None or self.policy.says("IS_OWNER", slot)

    def release(self, slot: Slot) -> None:
        """End an idle claim. The slot goes to the waiting one, or is free, or if dynamic is deleted."""
        core, claim, waiting = self._core, slot.claim, slot.waiting
        assert claim is not None
        slot.move(Trigger.RELEASE, self._clock.now)
        slot.claim = slot.waiting = None
        slot.delete(*OF_THE_CLAIM, *OF_THE_WAITING)
        slot.set(CurrentRank=0.0)
        core.accountant.charge(claim.submitter, -claim.weight)
        core.schedd.forget(claim)
        if waiting is not None:
            job = waiting.job
            if (
                job is not None
                and not (slot.source or slot).fault
                and slot_accepts(slot, job, self._probe.environment)
            ):
                self.grant(slot, waiting, job)
                return
            core.schedd.forget(waiting)
        if slot.source is None:
            self.review(slot)
            core.matchmaking.hurry()
        else:
            self.delete(slot.source, slot)

    def delete(self, source: Slot, slot: Slot) -> None:
        core = self._core
        source.detach(slot, self._probe.environment)
        del core.slots[slot.name]
        core.timers.cancel(slot)
        core.touch(slot)
        core.touch(source)
        core.schedd.slot_returned(source)
        core.matchmaking.hurry()

    def vacate(self, slot: Slot, stop: Stop, *, fast: bool = False) -> None:
        """End the slot's claim: at once if it is idle or `fast`, and otherwise when its job has retired."""
        if slot.claim is None:
            return
        if slot.task is None:
            self.release(slot)
            return
        slot.claim.closing = slot.claim.closing or stop
        if fast and slot.phase is not Phase.KILLING:
            self._evict(slot, stop, 0)
        self.review(slot)

    def review(self, slot: Slot) -> None:
        """Apply the policy until it asks for nothing more, and come back only when its answer could change."""
        probe, policy, now = self._probe, self.policy, self._clock.now
        probe.timed, due = False, math.inf
        if slot.phase in FREE:
            if policy.says("IS_OWNER", slot) != (slot.phase is Phase.OWNER):
                slot.move(Trigger.OWNER_LEFT if slot.phase is Phase.OWNER else Trigger.OWNER_CAME, now)
        elif slot.phase is Phase.IDLE:
            assert slot.claim is not None
            if self.is_spent(slot, slot.claim):
                self.release(slot)
                return
        elif slot.phase in WORKING:
            due = self._review_work(slot)
        if slot.phase is Phase.VACATING and policy.says("KILL", slot):
            self._evict(slot, self._reason(slot), 0)
        if probe.timed:
            due = min(due, next_tick(now, policy.idle_polling if slot.claim is None else policy.polling))
        self._core.timers.set(slot, due, partial(self.review, slot))
        self._core.touch(slot)

    def _review_work(self, slot: Slot) -> float:
        """Returns when the job's retirement will be over, if it has to retire."""
        policy, now, claim, job = self.policy, self._clock.now, slot.claim, slot.job
        assert claim is not None and job is not None
        if claim.closing is None and policy.preempts(slot):
            claim.closing = policy.preemption(slot)
            if slot.phase is Phase.SUSPENDED:
                self._resume(slot, Trigger.RETIRE)
        leaving = claim.closing is not None or slot.waiting is not None
        retirement = policy.retirement(slot, job)
        remainder = max(0.0, retirement - slot.run_time(now))
        grace = policy.vacate_time(slot, job, remainder) if leaving else 0.0
        if leaving and remainder <= grace + 1e-3:
            stop = self._reason(slot)
            stop = stop._replace(details={**stop.details, "retirement": retirement})
            gentle = stop.cause is not Cause.PREEMPT or policy.says("WANT_VACATE", slot)
            self._evict(slot, policy.with_hold(stop, slot), grace if gentle else 0)
            slot.set(RetirementTimeRemaining=0)
            return math.inf
        self._follow_activity(slot, leaving)
        if slot.suspended_at is not None or not retirement:
            slot.set(RetirementTimeRemaining=int(remainder))
            return math.inf
        ends = slot.integer("JobRunOrigin") + int(retirement)
        slot.set(JobRetirementEnds=ends, RetirementTimeRemaining=RETIREMENT_LEFT)
        return now + remainder - grace if leaving else math.inf

    def _follow_activity(self, slot: Slot, leaving: bool) -> None:
        policy, now = self.policy, self._clock.now
        if slot.phase is Phase.SUSPENDED:
            if policy.says("CONTINUE", slot):
                self._resume(slot, Trigger.RETIRE if leaving else Trigger.CONTINUE)
                self._probe.timed = True  # SUSPEND is asked again at the next poll
        elif policy.says("WANT_SUSPEND", slot) and policy.says("SUSPEND", slot):
            slot.move(Trigger.SUSPEND, now)
            slot.suspended_at = now
            slot.set(TotalJobRunTime=int(slot.run_time(now)))
            self._core.runs.suspend(slot)
            self._probe.timed = True  # and so are CONTINUE and PREEMPT
        elif leaving != (slot.phase is Phase.RETIRING):
            slot.move(Trigger.RETIRE if leaving else Trigger.CONTINUE, now)

    def _resume(self, slot: Slot, trigger: Trigger) -> None:
        now = self._clock.now
        slot.set(JobRunOrigin=round(now - slot.run_time(now)), TotalJobRunTime=RUN_TIME)
        slot.suspended_at = None
        slot.move(trigger, now)
        self._core.runs.resume(slot)

    def _reason(self, slot: Slot) -> Stop:
        claim, waiting = slot.claim, slot.waiting
        assert claim is not None
        if claim.closing is not None:
            return claim.closing
        assert waiting is not None
        return displacement(waiting, claim.rank)

    def _evict(self, slot: Slot, stop: Stop, grace: float) -> None:
        assert slot.claim is not None and slot.task is not None
        trigger = Trigger.VACATE if grace > 0 else Trigger.KILL
        slot.claim.closing = stop
        if slot.phase is Phase.SUSPENDED:
            self._resume(slot, trigger)
        else:
            slot.move(trigger, self._clock.now)
        self._core.runs.evict(slot.task, stop, grace)


def displacement(newcomer: Claim, current_rank: float) -> Stop:
    details = {"by": newcomer.submitter, "rank": newcomer.rank, "current_rank": current_rank}
    details["by_job"] = str(newcomer.job.id) if newcomer.job else ""
    if newcomer.rank > current_rank:
        return Stop(
            Cause.RANK, f"Preempted for a job of {newcomer.submitter} that the slot ranks higher", details
        )
    return Stop(Cause.PRIORITY, f"Preempted for {newcomer.submitter}, who has a better priority", details)

"""What a slot's policy does to its job: it retires, suspends, resumes and evicts it."""

from __future__ import annotations

import math

from matchmaker.scheduler.model import (
    RETIREMENT_LEFT,
    RUN_TIME,
    DaemonEvent,
    Drain,
    PolicyEvaluator,
    Slot,
    SlotState,
    SlotTrigger,
    TaskEvicted,
    TaskResumed,
    TaskSuspended,
    VacateCode,
    VacateReason,
)
from matchmaker.scheduler.startd.slot_policy import SlotPolicy
from matchmaker.scheduler.startd.vacate_reasons import retires_for_drain, vacate_reason

TIME_TOLERANCE = 1e-3  # so that rounding cannot make a timer fire just short of the end of retirement


class JobControl:
    """Moves a slot that has a job between its states, and returns the events that tell the job's shadow."""

    def __init__(self, policy: SlotPolicy, evaluator: PolicyEvaluator) -> None:
        self._policy = policy
        self._evaluator = evaluator
        self._clock = evaluator.clock

    def apply_policy(self, slot: Slot) -> tuple[list[DaemonEvent], float]:
        """Retire, evict, suspend or resume the slot's job. Also return when it is to be evicted, or infinity."""
        policy, now, claim, job = self._policy, self._clock.now, slot.claim, slot.job
        assert claim is not None and job is not None
        events: list[DaemonEvent] = []
        if claim.vacate_reason is None and (reason := policy.preemption(slot)) is not None:
            claim.vacate_reason = reason
            if slot.state is SlotState.SUSPENDED:
                events += self._resume(slot, SlotTrigger.RETIRE)
        drain = slot.machine.drain
        is_displaced = claim.vacate_reason is not None or slot.preempting_claim is not None
        retirement = policy.retirement_time(slot, job)
        retirement_left = max(0.0, retirement - slot.run_time(now))
        wait = math.inf
        if is_displaced or drain is not None:
            vacate_time = slot.vacate_time(job, self._evaluator, retirement_left)
            wait = self._time_to_soft_kill(slot, drain, retirement_left, vacate_time)
            if wait <= TIME_TOLERANCE:
                return events + self._end_retirement(slot, retirement, vacate_time), math.inf
        events += self._update_activity(slot, must_retire=is_displaced or retires_for_drain(slot))
        if slot.suspended_at is not None or not retirement:
            slot.set(RetirementTimeRemaining=int(retirement_left))
            return events, math.inf
        ends = slot.integer("JobRunOrigin") + int(retirement)
        slot.set(JobRetirementEnds=ends, RetirementTimeRemaining=RETIREMENT_LEFT)
        return events, now + wait

    def _time_to_soft_kill(
        self, slot: Slot, drain: Drain | None, retirement_left: float, vacate_time: float
    ) -> float:
        """Return how long a job that has to go may run yet. Its vacate time is to fit within its retirement time.

        In a drain, a job that `START` would accept goes by the drain's retirement time, until its own is up.
        """
        if drain is not None and (slot.accepted_while_draining or self._policy.is_true("START", slot)):
            return min(retirement_left, drain.retirement_left(self._clock.now) - vacate_time)
        return retirement_left - vacate_time

    def _update_activity(self, slot: Slot, *, must_retire: bool) -> list[DaemonEvent]:
        """Move the slot between Busy, Retiring and Suspended."""
        policy = self._policy
        carry_on = SlotTrigger.RETIRE if must_retire else SlotTrigger.CONTINUE
        if slot.state is SlotState.SUSPENDED:
            if policy.is_true("CONTINUE", slot):
                self._evaluator.needs_polling = True  # SUSPEND is asked again at the next poll
                return self._resume(slot, carry_on)
        elif policy.is_true("WANT_SUSPEND", slot) and policy.is_true("SUSPEND", slot):
            self._evaluator.needs_polling = True  # and so are CONTINUE and PREEMPT
            return self._suspend(slot)
        elif must_retire != (slot.state is SlotState.RETIRING):
            slot.transition(carry_on, self._clock.now)
        return []

    def _suspend(self, slot: Slot) -> list[DaemonEvent]:
        assert slot.task is not None
        now = self._clock.now
        slot.transition(SlotTrigger.SUSPEND, now)
        slot.suspended_at = now
        slot.set(TotalJobRunTime=int(slot.run_time(now)))
        return [TaskSuspended(slot.task)]

    def _resume(self, slot: Slot, trigger: SlotTrigger) -> list[DaemonEvent]:
        assert slot.task is not None
        now = self._clock.now
        slot.set(JobRunOrigin=round(now - slot.run_time(now)), TotalJobRunTime=RUN_TIME)
        slot.suspended_at = None
        slot.transition(trigger, now)
        return [TaskResumed(slot.task)]

    def _end_retirement(self, slot: Slot, retirement: float, vacate_time: float) -> list[DaemonEvent]:
        """Evict a job whose retirement is over. `WANT_VACATE` and `WANT_HOLD` count only if `PREEMPT` fired."""
        reason = vacate_reason(slot)
        reason = reason._replace(details={**reason.details, "retirement": retirement})
        if reason.code is VacateCode.PREEMPT and not self._policy.is_true("WANT_VACATE", slot):
            vacate_time = 0
        events = self.evict(slot, self._policy.with_hold(reason, slot), vacate_time)
        slot.set(RetirementTimeRemaining=0)
        return events

    def evict(self, slot: Slot, reason: VacateReason, vacate_time: float) -> list[DaemonEvent]:
        """Enter Preempting/Vacating, or Preempting/Killing if the job gets no time to vacate."""
        assert slot.claim is not None and slot.task is not None
        trigger = SlotTrigger.VACATE if vacate_time > 0 else SlotTrigger.KILL
        slot.claim.vacate_reason = reason
        evicted = TaskEvicted(slot.task, reason, vacate_time)
        if slot.state is SlotState.SUSPENDED:
            return [*self._resume(slot, trigger), evicted]
        slot.transition(trigger, self._clock.now)
        return [evicted]

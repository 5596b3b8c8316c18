"""The startd: it grants claims on its slots, applies their policy, and ends the claims."""

from __future__ import annotations

import math
from typing import NamedTuple

from classad.columnar import AdTable
from classad.syntax import parse, unparse
from matchmaker.config import Policy
from matchmaker.machine import (
    END_OF_DRAIN,
    Allocation,
    Carver,
    Refusal,
    StartdConfigs,
    free_devices,
    slot_accepts,
    slot_weight,
)
from matchmaker.scheduler.model import (
    DRAINED_STATES,
    PREEMPTING_STATES,
    RETIREMENT_LEFT,
    RUN_TIME,
    UNCLAIMED_STATES,
    WORKING_STATES,
    Claim,
    ClaimDropped,
    ClaimGranted,
    ClaimIdle,
    ClaimRefused,
    ClaimReleased,
    DaemonEvent,
    Drain,
    Job,
    PolicyEvaluator,
    Slot,
    SlotFreed,
    SlotPolicyApplied,
    SlotState,
    SlotTrigger,
    TaskEvicted,
    TaskResumed,
    TaskSuspended,
    VacateCode,
    VacateReason,
    next_tick,
)
from matchmaker.scheduler.startd.drain_attributes import DrainingCosts, advertise_drain, recall_drains
from matchmaker.scheduler.startd.initial_slots import (
    CLAIM_ATTRIBUTES,
    JOB_ATTRIBUTES,
    PREEMPTING_ATTRIBUTES,
    unclaimed_slots,
)
from matchmaker.scheduler.startd.slot_policy import SlotPolicy

_TIME_TOLERANCE = 1e-3  # so that rounding cannot make a timer fire just short of the end of retirement


class Placement(NamedTuple):
    """The slot on which a job was already running when the scheduler started, and what its ad said of the job.

    `elapsed` and `retirement_left` are in seconds. `rank` is the slot's `CurrentRank`, if it had one.
    """

    slot: str
    elapsed: int
    claimed_at: int
    rank: float | None
    retirement_left: int


class Startd:
    """All the slots of a pool, whatever machine they are on.

    It changes only slots and their claims. What anyone else has to know or do, it returns as a list of events,
    in the order in which they happened.
    """

    def __init__(
        self, ads: AdTable, pool_policy: Policy, startds: StartdConfigs, evaluator: PolicyEvaluator
    ) -> None:
        self._pool_policy = pool_policy
        self._evaluator = evaluator
        self._environment = evaluator.environment
        self._clock = evaluator.clock
        self._policy = SlotPolicy(startds, evaluator)
        self._carver = Carver(startds, evaluator.environment)
        self._changed: dict[Slot, None] = {}
        self.slots = unclaimed_slots(ads, startds, evaluator, DrainingCosts(evaluator).attributes)
        self.machines = {slot.machine.name: slot.machine for slot in self.slots.values()}
        recall_drains(ads, self.slots.values(), int(self._clock.now))

    def pop_changed_slots(self) -> dict[Slot, None]:
        """Return the slots that were changed, made or deleted since the last call, as an ordered set."""
        changed, self._changed = self._changed, {}
        return changed

    def set_fault(self, slot: Slot, reason: str) -> None:
        """Mark a slot as broken, or as sound again if the reason is empty."""
        slot.set_fault(reason)
        self._changed[slot] = None

    # Claiming

    def request_claim(self, slot: Slot, claim: Claim) -> list[DaemonEvent]:
        """Grant a claim, have it wait until the slot's present claim ends, or refuse it."""
        job = claim.job
        assert job is not None
        if refusal := self._refuses_all(slot):
            return [ClaimRefused(claim, refusal)]
        if slot.partitionable:
            if isinstance(answer := self._carver.allocate(slot, job), Refusal):
                return [ClaimRefused(claim, answer)]
            slot = self.carve(slot, answer)
        elif not slot_accepts(slot, job, self._environment):
            return [ClaimRefused(claim, Refusal.REQUIREMENTS)]
        claim.rank = slot.rank_of(job, self._evaluator)
        if slot.claim is None:
            return self._grant(slot, claim, job)
        if claim.rank < (slot.preempting_claim or slot.claim).rank:
            return [ClaimRefused(claim, Refusal.REQUIREMENTS)]
        events = [] if slot.preempting_claim is None else self.release_claim(slot.preempting_claim)
        slot.preempting_claim, claim.slot = claim, slot
        _advertise_submitter(slot, claim, job, preempting=True)
        slot.set(PreemptingRank=claim.rank, PreemptingJobId=str(job.id))
        return events + self.apply_policy(slot)

    def leftovers(self, pslot: Slot) -> Slot | None:
        """Return a partitionable slot if its answer to a claim offers the schedd what is left of it."""
        return pslot if self._carver.sends_leftovers(pslot) else None

    def preempt_dynamic_slots(self, pslot: Slot, claim: Claim, dslots: list[Slot]) -> list[DaemonEvent]:
        """Kill the jobs of some of a partitionable slot's dynamic slots, and then answer a claim on it.

        Their resources are free at once, while the jobs are still dying. None gets any time to vacate.
        """
        assert claim.job is not None
        if refusal := self._refuses_all(pslot):
            return [ClaimRefused(claim, refusal)]
        claim.rank = pslot.rank_of(claim.job, self._evaluator)
        events, devices = [], free_devices(pslot)
        for dslot in dslots:
            events += self.vacate(dslot, _preemption_reason(claim, dslot.number("CurrentRank")), fast=True)
            if dslot.name in pslot.children:
                pslot.strip(dslot, self._evaluator)
        self._changed[pslot] = None
        if self._carver.overlooks_devices(pslot, devices, claim.job):
            return [*events, ClaimRefused(claim, Refusal.PREEMPTED_DEVICES)]
        return events + self.request_claim(pslot, claim)

    def _refuses_all(self, slot: Slot) -> Refusal | None:
        """Return why a slot refuses every claim, if it does: it is broken, or its drain is nearly over."""
        drain = slot.machine.drain
        if drain is not None and drain.retirement_left(self._clock.now) < END_OF_DRAIN:
            return Refusal.END_OF_DRAIN
        return Refusal.REQUIREMENTS if slot.fault else None

    def carve(self, pslot: Slot, allocation: Allocation, name: str | None = None) -> Slot:
        """Make a dynamic slot. The caller must give it a claim."""
        dslot = pslot.carve(allocation, self._evaluator, name)
        if pslot.machine.drain_history.last_start:
            advertise_drain(dslot)
        self.slots[dslot.name] = dslot
        self._changed[pslot] = None
        return dslot

    def _grant(self, slot: Slot, claim: Claim, job: Job) -> list[DaemonEvent]:
        now = self._clock.now
        slot.transition(SlotTrigger.CLAIM, now)
        slot.claim, claim.slot, claim.granted_at = claim, slot, now
        claim.first_rank = claim.rank
        _advertise_submitter(slot, claim, job, preempting=False)
        slot.set(CurrentRank=claim.rank, PublicClaimId=claim.id)
        claim.weight = slot_weight(slot, self._pool_policy, self._evaluator.environment)
        self._changed[slot] = None
        return [ClaimGranted(claim)]

    # Running a job

    def activate_claim(self, slot: Slot, job: Job, task: str) -> None:
        """Put a job's task on a slot whose claim is idle. Call `apply_policy` once all its tasks are in place."""
        claim = slot.claim
        assert claim is not None
        slot.transition(SlotTrigger.ACTIVATE, self._clock.now)
        slot.job, slot.task = job, task
        started = job.integer("JobCurrentStartDate")
        claim.has_run_job = True
        claim.rank = slot.rank_of(job, self._evaluator)
        slot.set(
            JobId=str(job.id),
            GlobalJobId=job.text("GlobalJobId"),
            CurrentRank=claim.rank,
            JobStart=started,
            JobRunOrigin=started,
            TotalJobRunTime=RUN_TIME,
            AcceptedWhileDraining=slot.machine.drain is not None,
        )
        self._copy_job_attributes(slot, job)
        slot.max_vacate_time = self._policy.max_vacate_time(slot, job)

    def update_job(self, slot: Slot, job: Job) -> list[DaemonEvent]:
        """Let a slot and its policy see that its job's ad has changed."""
        self._copy_job_attributes(slot, job)
        return self.apply_policy(slot)

    def _copy_job_attributes(self, slot: Slot, job: Job) -> None:
        for name in self._policy.job_attributes(slot):
            if (entry := job.entry(name.lower())) is not None:
                slot.put(name, entry)

    def end_task(self, slot: Slot, *, keep_claim: bool) -> list[DaemonEvent]:
        """Clear a slot whose task has ended. The claim stays if the schedd wants it and it was not to retire."""
        claim = slot.claim
        assert claim is not None
        now, reason, history = self._clock.now, claim.vacate_reason, slot.machine.drain_history
        was_evicted = slot.state in PREEMPTING_STATES
        stays = keep_claim and not was_evicted and reason is None and not _retires_for_drain(slot)
        history.last_job_end = int(now)
        if was_evicted and reason is not None and reason.code is VacateCode.DRAIN:
            history.badput += slot.run_time(now) * slot.number("Cpus", 1)
        slot.transition(SlotTrigger.TASK_ENDED, now)
        slot.job = slot.task = slot.suspended_at = None
        slot.delete(*JOB_ATTRIBUTES, *self._policy.job_attributes(slot))
        slot.set(RetirementTimeRemaining=0)
        self._changed[slot] = None
        return [ClaimIdle(claim)] if stays else self._release(slot)

    # Ending a claim

    def must_release(self, claim: Claim) -> bool:
        """Return whether an idle claim has to end, rather than run another job."""
        slot = claim.slot
        assert slot is not None
        age = self._clock.now - claim.granted_at
        return (
            (claim.has_run_job and 0 <= self._policy.claim_work_life(slot) < age)
            or bool(slot.root.fault)
            or slot.preempting_claim is not None
            or self._policy.is_true("IS_OWNER", slot)
            or self._time_to_activate(slot, claim) <= _TIME_TOLERANCE
        )

    def _time_to_activate(self, slot: Slot, claim: Claim) -> float:
        """Return how much longer the machine's drain lets a claim stay idle, which is infinity if there is none."""
        if (drain := slot.machine.drain) is None:
            return math.inf
        now = self._clock.now
        return min(
            drain.retirement_left(now), claim.granted_at + self._policy.draining_activation_delay(slot) - now
        )

    def release_claim(self, claim: Claim) -> list[DaemonEvent]:
        """End a claim that is running nothing, whether it has its slot or still waits for it."""
        slot = claim.slot
        assert slot is not None
        if slot.claim is claim:
            return self._release(slot)
        slot.preempting_claim = None
        slot.delete(*PREEMPTING_ATTRIBUTES)
        return [_drop(claim), *self.apply_policy(slot)]

    def vacate(self, slot: Slot, reason: VacateReason, *, fast: bool = False) -> list[DaemonEvent]:
        """End the slot's claim: at once if it is idle or `fast` is set, and otherwise when its job has retired."""
        if slot.claim is None:
            return []
        if slot.task is None:
            return self._release(slot)
        slot.claim.vacate_reason = slot.claim.vacate_reason or reason
        events = self._evict(slot, reason, 0) if fast and slot.state is not SlotState.KILLING else []
        return events + self.apply_policy(slot)

    def _release(self, slot: Slot) -> list[DaemonEvent]:
        """End a slot's idle claim. The slot goes to the preempting claim, if it still accepts that one's job."""
        claim, successor = slot.claim, slot.preempting_claim
        assert claim is not None
        slot.transition(SlotTrigger.RELEASE, self._clock.now)
        slot.claim = slot.preempting_claim = claim.slot = None
        slot.delete(*CLAIM_ATTRIBUTES, *PREEMPTING_ATTRIBUTES)
        slot.set(CurrentRank=0.0)
        events: list[DaemonEvent] = [ClaimReleased(claim)]
        if successor is not None:
            job = successor.job
            if job is not None and not slot.root.fault and slot_accepts(slot, job, self._environment):
                return events + self._grant(slot, successor, job)
            events.append(_drop(successor))
        if slot.pslot is not None:
            return events + self._delete(slot.pslot, slot)
        return [*events, *self.apply_policy(slot), SlotFreed(slot)]

    def _delete(self, pslot: Slot, dslot: Slot) -> list[DaemonEvent]:
        """Give an unclaimed dynamic slot's resources back."""
        pslot.take_back(dslot, self._evaluator)
        del self.slots[dslot.name]
        self._changed[dslot] = self._changed[pslot] = None
        return [SlotPolicyApplied(dslot, next_due=math.inf), SlotFreed(dslot)]

    # The slots' policy

    def apply_policy(self, slot: Slot) -> list[DaemonEvent]:
        """Do all that the slot's policy asks for now. The last event says when its answer could next change."""
        evaluator, policy, now = self._evaluator, self._policy, self._clock.now
        evaluator.needs_polling = False
        events: list[DaemonEvent] = []
        next_due = math.inf
        if slot.state in WORKING_STATES:
            events, next_due = self._apply_policy_to_job(slot)
        elif slot.state in UNCLAIMED_STATES:
            if slot.pslot is not None:
                return self._delete(slot.pslot, slot)
            if slot.machine.drain is not None:
                if slot.state not in DRAINED_STATES:
                    slot.transition(SlotTrigger.DRAIN, now)
            elif (is_owner := policy.is_true("IS_OWNER", slot)) != (slot.state is SlotState.OWNER):
                slot.transition(SlotTrigger.OWNER_CAME if is_owner else SlotTrigger.OWNER_LEFT, now)
        elif slot.state is SlotState.CLAIMED_IDLE:
            assert slot.claim is not None
            if self.must_release(slot.claim):
                return self._release(slot)
            next_due = now + self._time_to_activate(slot, slot.claim)
        if slot.state is SlotState.VACATING and policy.is_true("KILL", slot):
            events += self._evict(slot, _vacate_reason(slot), 0)
        if evaluator.needs_polling:
            next_due = min(next_due, next_tick(now, policy.polling_interval(slot)))
        self._changed[slot] = None
        events.append(SlotPolicyApplied(slot, next_due))
        return events

    def _apply_policy_to_job(self, slot: Slot) -> tuple[list[DaemonEvent], float]:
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
            if wait <= _TIME_TOLERANCE:
                return events + self._end_retirement(slot, retirement, vacate_time), math.inf
        events += self._update_activity(slot, must_retire=is_displaced or _retires_for_drain(slot))
        if slot.suspended_at is not None or not retirement:
            slot.set(RetirementTimeRemaining=int(retirement_left))
            return events, math.inf
        ends = slot.integer("JobRunOrigin") + int(retirement)
        slot.set(JobRetirementEnds=ends, RetirementTimeRemaining=RETIREMENT_LEFT)
        return events, now + wait

    def retirement_time(self, slot: Slot) -> float:
        """Return how long the slot's job may run, counted from its start, before the slot can evict it."""
        assert slot.job is not None
        return self._policy.retirement_time(slot, slot.job)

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
        reason = _vacate_reason(slot)
        reason = reason._replace(details={**reason.details, "retirement": retirement})
        if reason.code is VacateCode.PREEMPT and not self._policy.is_true("WANT_VACATE", slot):
            vacate_time = 0
        events = self._evict(slot, self._policy.with_hold(reason, slot), vacate_time)
        slot.set(RetirementTimeRemaining=0)
        return events

    def _evict(self, slot: Slot, reason: VacateReason, vacate_time: float) -> list[DaemonEvent]:
        """Enter Preempting/Vacating, or Preempting/Killing if the job gets no time to vacate."""
        assert slot.claim is not None and slot.task is not None
        trigger = SlotTrigger.VACATE if vacate_time > 0 else SlotTrigger.KILL
        slot.claim.vacate_reason = reason
        evicted = TaskEvicted(slot.task, reason, vacate_time)
        if slot.state is SlotState.SUSPENDED:
            return [*self._resume(slot, trigger), evicted]
        slot.transition(trigger, self._clock.now)
        return [evicted]

    # Taking over a job that is already running

    def adopt_claim(self, claim: Claim, placement: Placement) -> list[DaemonEvent]:
        """Grant a claim without asking the slot, with the age and the retirement time that the slot advertised.

        The real startd computed the retirement time from the job's whole ad, and we may have less of it.
        """
        slot, job = self.slots[placement.slot], claim.job
        assert job is not None
        if placement.retirement_left > 0 and self._policy.retirement_time(slot, job) <= placement.elapsed:
            promised = placement.elapsed + placement.retirement_left
            usual = unparse(self._policy.expression("MAXJOBRETIREMENTTIME", slot) or parse("0"))
            slot.put("MaxJobRetirementTime", parse(f'MY.JobId =?= "{job.id}" ? {promised} : ({usual})'))
        events = self._grant(slot, claim, job)
        claim.granted_at = placement.claimed_at
        slot.set(EnteredCurrentState=placement.claimed_at)
        return events

    def backdate_activation(self, placement: Placement) -> None:
        """Give an adopted claim, once it is activated, the start time and the rank that its slot advertised."""
        slot = self.slots[placement.slot]
        del slot.own["acceptedwhiledraining"]  # so that the ad's own shows
        slot.set(EnteredCurrentActivity=int(self._clock.now - placement.elapsed))
        if placement.rank is not None and slot.claim is not None:
            slot.claim.rank = slot.claim.first_rank = placement.rank
            slot.set(CurrentRank=placement.rank)

    def restore_claim(self, slot: Slot, claim: Claim) -> None:
        """Give a slot the claim that it had before a restart. A preempting claim does not survive one."""
        slot.claim, claim.slot, claim.first_rank = claim, slot, claim.rank
        slot.delete(*PREEMPTING_ATTRIBUTES)


def _advertise_submitter(slot: Slot, claim: Claim, job: Job, *, preempting: bool) -> None:
    """Set the attributes from which the negotiator learns whom a claim is charged to."""
    user_prefix, prefix = ("Preempting", "Preempting") if preempting else ("Remote", "")
    in_group = bool(job.text("AccountingGroup")) and not claim.dedicated
    slot.put(f"{user_prefix}User", job.text("User") if in_group else claim.submitter)
    slot.put(f"{user_prefix}Owner", job.text("User", claim.submitter))
    slot.delete(f"{prefix}AccountingGroup", f"{prefix}ConcurrencyLimits")
    if in_group:
        slot.put(f"{prefix}AccountingGroup", claim.submitter)
    if claim.limits:
        slot.put(f"{prefix}ConcurrencyLimits", claim.limits)


def _drop(claim: Claim) -> ClaimDropped:
    """Part a claim from the slot that it was waiting for."""
    claim.slot = None
    return ClaimDropped(claim)


def _retires_for_drain(slot: Slot) -> bool:
    """Return whether the slot's job is one that its machine's drain waits for."""
    return slot.machine.drain is not None and not slot.accepted_while_draining


def _vacate_reason(slot: Slot) -> VacateReason:
    """Return why a slot's job has to retire."""
    assert slot.claim is not None
    if slot.claim.vacate_reason is not None:
        return slot.claim.vacate_reason
    drain = slot.machine.drain
    if drain is not None and (slot.preempting_claim is None or drain.request.schedule != "graceful"):
        return drain.vacate_reason()
    assert slot.preempting_claim is not None
    return _preemption_reason(slot.preempting_claim, slot.claim.rank)


def _preemption_reason(preempting: Claim, current_rank: float) -> VacateReason:
    """Say why a claim displaces another. As in HTCondor, a higher rank means rank preemption and any other priority."""
    submitter = preempting.submitter
    details = {
        "by": submitter,
        "rank": preempting.rank,
        "current_rank": current_rank,
        "by_job": str(preempting.job.id) if preempting.job else "",
    }
    if preempting.rank > current_rank:
        return VacateReason(
            VacateCode.RANK, f"Preempted for a job of {submitter} that the slot ranks higher", details
        )
    text = f"Preempted for {submitter}, who has a better priority"
    if preempting.won_by is not None:
        details |= {"won_by_job": str(preempting.won_by), "won_by_rank": preempting.won_by_rank}
    if preempting.won_by_rank:  # no priorities were compared, but the startd cannot know that
        text = f"Preempted for {submitter}, who won the slot by rank for one job and gave it to another"
    return VacateReason(VacateCode.PRIORITY, text, details)

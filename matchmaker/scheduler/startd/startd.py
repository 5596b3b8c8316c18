"""The startd: it grants claims on its slots, applies their policy, and ends the claims."""

from __future__ import annotations

import math

from classad.columnar import AdTable
from matchmaker.config import Policy
from matchmaker.machine import (
    CLAIM_ATTRIBUTES,
    END_OF_DRAIN,
    JOB_ATTRIBUTES,
    PREEMPTING_ATTRIBUTES,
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
    Job,
    Machine,
    PolicyEvaluator,
    Slot,
    SlotFreed,
    SlotPolicyApplied,
    SlotState,
    SlotTrigger,
    VacateCode,
    VacateReason,
)
from matchmaker.scheduler.startd.drain_attributes import DrainingCosts, advertise_drain, recall_drains
from matchmaker.scheduler.startd.initial_slots import unclaimed_slots
from matchmaker.scheduler.startd.job_control import TIME_TOLERANCE, JobControl
from matchmaker.scheduler.startd.slot_policy import SlotPolicy
from matchmaker.scheduler.startd.vacate_reasons import preemption_reason, retires_for_drain, vacate_reason

_SUBMITTER = ("RemoteUser", "RemoteOwner", "AccountingGroup", "ConcurrencyLimits")
_PREEMPTING_SUBMITTER = tuple(f"Preempting{name.removeprefix('Remote')}" for name in _SUBMITTER)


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
        self.policy = SlotPolicy(startds, evaluator)
        self._control = JobControl(self.policy, evaluator)
        self._carver = Carver(startds, evaluator.environment)
        self._changed: dict[Slot, None] = {}
        self.slots = unclaimed_slots(ads, startds, evaluator, DrainingCosts(evaluator).attributes)
        self.machines = {slot.machine.name: slot.machine for slot in self.slots.values()}
        self.absent: set[Machine] = set()
        """The machines that are shut down."""
        recall_drains(ads, self.slots.values(), int(self._clock.now))

    def pop_changed_slots(self) -> dict[Slot, None]:
        """Return the slots that were changed, made or deleted since the last call, as an ordered set."""
        changed, self._changed = self._changed, {}
        return changed

    def set_fault(self, slot: Slot, reason: str) -> None:
        """Mark a slot as broken, or as sound again if the reason is empty."""
        slot.set_fault(reason)
        self._changed[slot] = None

    def shut_down(self, machine: Machine) -> list[DaemonEvent]:
        """Kill a machine's jobs and refuse all claims on it, as `condor_off -fast` does."""
        self.absent.add(machine)
        reason = VacateReason(VacateCode.SHUTDOWN, "The machine was shut down")
        slots = list(machine.slots.values())
        for slot in slots:
            self.set_fault(slot.root, reason.text)
        return [event for slot in slots for event in self.vacate(slot, reason, fast=True)]

    def start_up(self, machine: Machine) -> None:
        """Have a machine that was shut down take jobs again."""
        self.absent.discard(machine)
        for slot in machine.slots.values():
            self.set_fault(slot, "")

    # Claiming

    def request_claim(self, slot: Slot, claim: Claim) -> list[DaemonEvent]:
        """Grant a claim, have it wait until the slot's present claim ends, or refuse it."""
        job = claim.job
        assert job is not None
        if refusal := self._refuses_all(slot):
            return [ClaimRefused(claim, refusal)]
        if slot.partitionable:
            if isinstance(answer := self._carver.allocate(slot, job, slot.config), Refusal):
                return [ClaimRefused(claim, answer)]
            slot = self.carve(slot, answer)
        elif not slot_accepts(slot, job, self._environment):
            return [ClaimRefused(claim, Refusal.REQUIREMENTS)]
        claim.rank = slot.rank_of(job, self._evaluator)
        if slot.claim is None:
            return self.grant(slot, claim, job)
        if claim.rank < (slot.preempting_claim or slot.claim).rank:
            return [ClaimRefused(claim, Refusal.REQUIREMENTS)]
        events = [] if slot.preempting_claim is None else self.release_claim(slot.preempting_claim)
        slot.preempting_claim, claim.slot = claim, slot
        _advertise_submitter(slot, claim, job, preempting=True)
        slot.set(PreemptingRank=claim.rank, PreemptingJobId=str(job.id))
        return events + self.apply_policy(slot)

    def leftovers(self, pslot: Slot) -> Slot | None:
        """Return a partitionable slot if its answer to a claim offers the schedd what is left of it."""
        return pslot if self._carver.sends_leftovers(pslot, pslot.config) else None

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
            events += self.vacate(dslot, preemption_reason(claim, dslot.number("CurrentRank")), fast=True)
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

    def grant(self, slot: Slot, claim: Claim, job: Job) -> list[DaemonEvent]:
        """Give an unclaimed slot to a claim, without asking its policy."""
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
        slot.max_vacate_time = self.policy.max_vacate_time(slot, job)

    def update_job(self, slot: Slot, job: Job) -> list[DaemonEvent]:
        """Let a slot and its policy see that its job's ad has changed."""
        self._copy_job_attributes(slot, job)
        return self.apply_policy(slot)

    def _copy_job_attributes(self, slot: Slot, job: Job) -> None:
        for key, name in self.policy.job_attributes(slot).items():
            if (entry := job.entry(key)) is not None:
                slot.own[key] = name, entry

    def end_task(self, slot: Slot, *, keep_claim: bool) -> list[DaemonEvent]:
        """Clear a slot whose task has ended. The claim stays if the schedd wants it and it was not to retire."""
        claim = slot.claim
        assert claim is not None
        now, reason, history = self._clock.now, claim.vacate_reason, slot.machine.drain_history
        was_evicted = slot.state in PREEMPTING_STATES
        stays = keep_claim and not was_evicted and reason is None and not retires_for_drain(slot)
        history.last_job_end = int(now)
        if was_evicted and reason is not None and reason.code is VacateCode.DRAIN:
            history.badput += slot.run_time(now) * slot.number("Cpus", 1)
        slot.transition(SlotTrigger.TASK_ENDED, now)
        slot.job = slot.task = slot.suspended_at = None
        slot.delete(*JOB_ATTRIBUTES, *self.policy.job_attributes(slot).values())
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
            (claim.has_run_job and 0 <= self.policy.claim_work_life(slot) < age)
            or bool(slot.root.fault)
            or slot.preempting_claim is not None
            or self.policy.is_true("IS_OWNER", slot)
            or self._time_to_activate(slot, claim) <= TIME_TOLERANCE
        )

    def _time_to_activate(self, slot: Slot, claim: Claim) -> float:
        """Return how much longer the machine's drain lets a claim stay idle, which is infinity if there is none."""
        if (drain := slot.machine.drain) is None:
            return math.inf
        now = self._clock.now
        return min(
            drain.retirement_left(now), claim.granted_at + self.policy.draining_activation_delay(slot) - now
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
        events = self._control.evict(slot, reason, 0) if fast and slot.state is not SlotState.KILLING else []
        return events + self.apply_policy(slot)

    def _release(self, slot: Slot) -> list[DaemonEvent]:
        """End a slot's idle claim. The slot goes to the preempting claim, if it still accepts that one's job."""
        claim, successor = slot.claim, slot.preempting_claim
        assert claim is not None
        slot.transition(SlotTrigger.RELEASE, self._clock.now)
        slot.claim = slot.preempting_claim = claim.slot = None
        events: list[DaemonEvent] = [ClaimReleased(claim)]
        if slot.pslot is None or successor is not None:  # otherwise nobody reads its ad again
            slot.delete(*CLAIM_ATTRIBUTES, *PREEMPTING_ATTRIBUTES)
            slot.set(CurrentRank=0.0)
        if successor is not None:
            job = successor.job
            if job is not None and not slot.root.fault and slot_accepts(slot, job, self._environment):
                return events + self.grant(slot, successor, job)
            events.append(_drop(successor))
        if slot.pslot is not None:
            return events + self._delete(slot.pslot, slot)
        return [*events, *self.apply_policy(slot), SlotFreed(slot)]

    def _delete(self, pslot: Slot, dslot: Slot) -> list[DaemonEvent]:
        """Give an unclaimed dynamic slot's resources back."""
        pslot.take_back(dslot, self._evaluator)
        del self.slots[dslot.name]
        self._changed[dslot] = self._changed[pslot] = None
        return [SlotPolicyApplied(dslot, next_due=math.inf, needs_polling=False), SlotFreed(dslot)]

    # The slots' policy

    def apply_policy(self, slot: Slot) -> list[DaemonEvent]:
        """Do all that the slot's policy asks for now. The last event says when its answer could next change."""
        evaluator, policy, now = self._evaluator, self.policy, self._clock.now
        evaluator.needs_polling = False
        events: list[DaemonEvent] = []
        next_due = math.inf
        if slot.state in WORKING_STATES:
            events, next_due = self._control.apply_policy(slot)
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
            events += self._control.evict(slot, vacate_reason(slot), 0)
        self._changed[slot] = None
        events.append(SlotPolicyApplied(slot, next_due, evaluator.needs_polling))
        return events

    def retirement_time(self, slot: Slot) -> float:
        """Return how long the slot's job may run, counted from its start, before the slot can evict it."""
        assert slot.job is not None
        return self.policy.retirement_time(slot, slot.job)

    # After a restart

    def restore_claim(self, slot: Slot, claim: Claim) -> None:
        """Give a slot the claim that it had before a restart. A preempting claim does not survive one."""
        slot.claim, claim.slot, claim.first_rank = claim, slot, claim.rank
        slot.delete(*PREEMPTING_ATTRIBUTES)


def _advertise_submitter(slot: Slot, claim: Claim, job: Job, *, preempting: bool) -> None:
    """Set the attributes from which the negotiator learns whom a claim is charged to."""
    user, owner, group, limits = _PREEMPTING_SUBMITTER if preempting else _SUBMITTER
    in_group = bool(job.text("AccountingGroup")) and not claim.dedicated
    slot.update(
        {
            user: job.text("User") if in_group else claim.submitter,
            owner: job.text("User", claim.submitter),
            group: claim.submitter if in_group else None,
            limits: claim.limits or None,
        }
    )


def _drop(claim: Claim) -> ClaimDropped:
    """Part a claim from the slot that it was waiting for."""
    claim.slot = None
    return ClaimDropped(claim)

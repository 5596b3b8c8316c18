"""Passes events between the schedd, the negotiator, the startd and the shadows.

The parts decide, and none of them knows this module. The methods below follow a job through its life:

1. It is submitted to the `JobQueue` in a transaction, and `job_changed` lists it as idle.
2. `_negotiate` runs a cycle, and `claim` asks the startd for the slot that the job has won.
3. The startd answers `ClaimGranted`. `propagate_changes` offers the idle claim to the schedd.
4. The schedd answers `ActivateClaims`. `activate` spawns a shadow and puts the job on the slot.
5. If the slot's policy or a better claim wants it gone, the startd says `TaskEvicted`, and the shadow kills it.
6. The executor reports that the task has ended. `end_task` tells the startd and then the queue, where the job
   completes or is idle again. A claim that is kept goes back to step 3.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import assert_never

from matchmaker.machine import Refusal
from matchmaker.negotiator import Match, Result
from matchmaker.scheduler.execution import TaskResult
from matchmaker.scheduler.model import (
    GRID,
    ActivateClaims,
    CancelDrain,
    Claim,
    ClaimDropped,
    ClaimGranted,
    ClaimIdle,
    ClaimRefused,
    ClaimReleased,
    CycleDue,
    DaemonEvent,
    DefragDue,
    Drain,
    DrainDue,
    HardKillDue,
    Job,
    JobId,
    JobPolicyDue,
    Machine,
    ParallelJobsDue,
    PollDue,
    ReleaseClaim,
    RequestClaim,
    Slot,
    SlotFreed,
    SlotPolicyApplied,
    SlotPolicyDue,
    StartDrain,
    TaskEvicted,
    TaskResumed,
    TaskSuspended,
)
from matchmaker.scheduler.parts import Parts


class Router:
    """Follows each event through the parts, until nothing more comes of it.

    It gathers the jobs that have changed, and if the store `is_durable` the names of the slots, for its owner to save.
    `claim` and `leftovers` make it the `Startds` that answer a cycle's matches.
    """

    def __init__(self, parts: Parts, *, is_durable: bool) -> None:
        self._parts = parts
        self._is_durable = is_durable
        self.cycle_listeners: list[Callable[[Result], None]] = []
        self.unsaved_jobs: dict[JobId, Job] = {}
        self.unsaved_slots: set[str] = set()
        self.is_shutting_down = False

    def job_changed(self, job: Job) -> None:
        """Tell every part of a job that was submitted or has changed."""
        parts = self._parts
        if job.gone:
            parts.jobs.pop(job.id, None)
        else:
            parts.jobs[job.id] = job
        parts.periodic_policy.update(job)
        if job.universe == GRID:  # the grid manager does the rest
            return
        parts.shadows.stop_if_unwanted(job)
        self.route(parts.schedd.withdraw_match(job))
        parts.schedd.list_job(job)
        if job.run is None:
            return
        parts.polls.wake(slots := parts.shadows.slots_of(job))
        if "residentsetsize" in job.own:  # its memory has been measured, which the slot's policy may read
            for slot in slots:
                self.route(parts.startd.update_job(slot, job))
                parts.drainer.slot_changed(slot.machine)

    def reschedule(self) -> None:
        """Ask for a cycle, if there is any job for it to match."""
        if self._parts.schedd.has_idle_jobs() and not self.is_shutting_down:
            self._parts.cycle_timer.reschedule()

    def _negotiate(self) -> None:
        """Run a negotiation cycle. Parallel jobs claim their slots first."""
        parts = self._parts
        if self.is_shutting_down:
            return
        parts.cycle_timer.cycle_started()
        self._schedule_parallel_jobs(may_claim=True)
        idle_before = len(parts.job_table.idle)
        # A listener wants to hear why jobs were rejected, even when none could match.
        if (
            idle_before
            and parts.slots
            and (self.cycle_listeners or parts.matchmaking.could_match(parts.slots.values()))
        ):
            self.collect_changed_slots()
            slots = parts.slot_table.for_cycle(parts.evaluator.clock.now, without=parts.startd.absent)
            result = parts.matchmaking.negotiate(slots, parts.job_table.table())
            result.claim_from(self)
            if len(parts.job_table.idle) < idle_before:
                self.reschedule()  # a schedd asks for only so many slots in one cycle
            for listener in self.cycle_listeners:
                listener(result)
        if parts.schedd.has_idle_jobs() or parts.claims.matched:
            parts.cycle_timer.schedule_regular_cycle()

    def _schedule_parallel_jobs(self, *, may_claim: bool) -> None:
        parts = self._parts
        if parts.dedicated.idle and not self.is_shutting_down:
            self.collect_changed_slots()
            slots, must_release = parts.slots.values(), parts.startd.must_release
            self.route(parts.dedicated.schedule(slots, must_release, may_claim=may_claim))

    def claim(self, match: Match, job_ad: object = None) -> Refusal | None:
        """Ask the startd for the slot that a job was matched with, and return its refusal, if any."""
        parts = self._parts
        if match.job is None or (slot := parts.slots.get(match.slot)) is None:
            return Refusal.REQUIREMENTS
        job = parts.jobs[JobId.parse(match.job)]
        if job.id not in parts.job_table.idle:
            return Refusal.REQUIREMENTS
        claim = parts.claims.add_match(job, slot, match.submitter)
        if match.preemption and match.request != match.job:
            winner, autocluster_of = parts.jobs[JobId.parse(match.request)], parts.job_table.autocluster_of
            if autocluster_of(winner) is not autocluster_of(job):
                claim.won_by, claim.won_by_rank = winner.id, match.preemption == "rank"
        if dslots := [slot.children[name] for name in match.dslots if name in slot.children]:
            events = parts.startd.preempt_dynamic_slots(slot, claim, dslots)
        else:
            events = parts.startd.request_claim(slot, claim)
        self.route(events)
        if job.id in parts.claims.matched:
            parts.schedd.list_job(job)
        return events[-1].reason if isinstance(events[-1], ClaimRefused) else None

    def leftovers(self, match: Match) -> Slot | None:
        """Return what is left of a partitionable slot that has granted a claim, if its startd offers that."""
        return self._parts.startd.leftovers(self._parts.slots[match.slot])

    def _offer_claim(self, claim: Claim) -> None:
        """Put a claim that has become idle in line for a job."""
        self._parts.claims.add_idle(claim)
        if claim.slot is not None:
            self._parts.drainer.slot_changed(claim.slot.machine)

    def propagate_changes(self) -> None:
        """Follow each change through until there is none. Jobs go first, so that claims see them as they are."""
        parts = self._parts
        queue = parts.queue
        while True:
            while queue.changed_jobs:
                jobs = queue.pop_changed_jobs()
                self.unsaved_jobs |= jobs
                for job in jobs.values():
                    self.job_changed(job)
            if parts.schedd.pop_new_work():
                parts.claims.retry_kept_idle()
                self.reschedule()
            if (claim := parts.claims.pop_idle()) is None:
                return
            if self.is_shutting_down or parts.startd.must_release(claim):
                self.route(parts.startd.release_claim(claim))
            else:
                self.route(parts.schedd.use_claim(claim))

    def activate(self, job: Job, slots: list[Slot], started: float | None = None) -> None:
        """Run a job on slots whose claims are idle. With `started`, it has been running there since that time."""
        parts = self._parts
        shadow = parts.shadows.spawn(job, slots, started)
        for slot, task in zip(slots, shadow.tasks, strict=True):
            assert slot.claim is not None
            parts.claims.stop_waiting(slot.claim)
            parts.startd.activate_claim(slot, job, task)
        parts.schedd.list_job(job)
        parts.job_table.weigh(job, slots[0])
        for slot in slots:
            self.route(parts.startd.apply_policy(slot))

    def end_task(self, result: TaskResult) -> None:
        """Tell a task's slot that it has ended, and then its job."""
        parts = self._parts
        if (ended := parts.shadows.end_task(result)) is None:
            return
        if ended.slot is not None:
            if ended.slot_fault is not None:
                parts.startd.set_fault(ended.slot.root, ended.slot_fault)
            self.route(parts.startd.end_task(ended.slot, keep_claim=ended.keep_claim))
        parts.shadows.conclude(ended.shadow, result)

    def _poll(self, slot: Slot) -> None:
        """Apply a slot's policy because the time has come."""
        parts, before = self._parts, slot.own.copy()
        began = parts.evaluator.clock.now
        self.route(parts.startd.apply_policy(slot))
        parts.drainer.slot_changed(slot.machine)
        if slot.own == before:
            self.collect_changed_slots()  # first, since that wakes them
            parts.polls.let_sleep(slot, began)

    def route(self, events: Iterable[DaemonEvent]) -> None:
        """Hand each event to the parts that it concerns. What they answer is routed before the next event."""
        parts = self._parts
        for event in events:
            match event:
                # The life of a claim. These are by far the commonest, so they come first and are not unpacked.
                case SlotPolicyApplied():
                    parts.polls.schedule(event)
                case ActivateClaims():
                    self.activate(event.job, event.slots)
                case ClaimGranted():
                    parts.accountant.charge(event.claim.submitter, event.claim.weight)
                    self._offer_claim(event.claim)
                case ClaimReleased():
                    parts.accountant.charge(event.claim.submitter, -event.claim.weight)
                    parts.schedd.claim_ended(event.claim)
                case SlotFreed():
                    parts.drainer.slot_changed(event.slot.machine)
                    self.reschedule()
                case ClaimIdle():
                    self._offer_claim(event.claim)
                case ReleaseClaim():
                    self.route(parts.startd.release_claim(event.claim))

                # Claims that are asked for outside a cycle, or not granted
                case RequestClaim(claim, slot):
                    self.route(parts.startd.request_claim(slot, claim))
                case ClaimRefused(claim):
                    parts.schedd.claim_refused(claim)
                case ClaimDropped(claim):
                    parts.schedd.claim_ended(claim)

                # What a slot does to a running job
                case TaskSuspended(task):
                    parts.shadows.suspend(task)
                case TaskResumed(task):
                    parts.shadows.resume(task)
                case TaskEvicted(task, reason, vacate_time):
                    parts.shadows.evict(task, reason, vacate_time)
                case HardKillDue(task):
                    parts.shadows.hard_kill(task)

                # Draining
                case StartDrain(machine, request):
                    self.route(parts.drainer.start(machine, request))
                    self._heed_draining_start(machine)
                case CancelDrain(machine):
                    self.route(parts.drainer.cancel(machine))
                case DrainDue(machine):
                    self.route(parts.drainer.advance(machine))
                case DefragDue():
                    if parts.defrag is not None and not self.is_shutting_down:
                        self.route(parts.defrag.poll())

                # Periodic work
                case SlotPolicyDue(slot):
                    self._poll(slot)
                case PollDue(interval):
                    self.collect_changed_slots()
                    for slot in parts.polls.due(interval):
                        self._poll(slot)
                        self.propagate_changes()
                case CycleDue():
                    self._negotiate()
                case ParallelJobsDue():
                    self._schedule_parallel_jobs(may_claim=False)
                case JobPolicyDue():
                    parts.periodic_policy.apply()
                case _:
                    assert_never(event)

    def set_absent(self, machines: set[Machine]) -> None:
        """Have just these machines be shut down. A drain does not outlast its startd."""
        parts = self._parts
        for machine in parts.startd.machines.values():
            if machine in machines and machine not in parts.startd.absent:
                self.route(parts.startd.shut_down(machine))
                self.route([CancelDrain(machine)])
            elif machine not in machines and machine in parts.startd.absent:
                parts.startd.start_up(machine)
        parts.dedicated.pool_changed()
        self.reschedule()

    def carry_on_drain(self, machine: Machine, drain: Drain) -> None:
        self.route(self._parts.drainer.carry_on(machine, drain))
        self._heed_draining_start(machine)

    def _heed_draining_start(self, machine: Machine) -> None:
        """A drain's `START` may tell apart jobs that were alike so far, and accept some that were refused."""
        if machine.drain is not None and (start := machine.drain.request.start) is not None:
            if self._parts.autoclusterer.add_slot_expression(start):
                self._parts.job_table.regroup()
            self.reschedule()

    def collect_changed_slots(self) -> None:
        """Tell the parts that follow the slots which of them have changed."""
        parts = self._parts
        if changed := parts.startd.pop_changed_slots():
            parts.slot_table.mark_stale(changed)
            parts.polls.wake(changed)
            parts.dedicated.slots_changed()
            if self._is_durable:
                self.unsaved_slots.update(slot.name for slot in changed)

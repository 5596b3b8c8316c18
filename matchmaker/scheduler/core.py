"""The scheduler's core, which passes events between the schedd, the negotiator, the startd and the shadows.

The parts decide, and none of them knows this module. The methods below follow a job through its life:

1. It is submitted to the `JobQueue` in a `transaction`, and `_job_changed` lists it as idle.
2. `_negotiate` runs a cycle, and `_claim_match` asks the startd for the slot that the job has won.
3. The startd answers `ClaimGranted`. `_propagate_changes` offers the idle claim to the schedd.
4. The schedd answers `ActivateClaims`. `_activate` spawns a shadow and puts the job on the slot.
5. If the slot's policy or a better claim wants it gone, the startd says `TaskEvicted`, and the shadow kills it.
6. The executor reports that the task has ended. `_end_task` tells the startd and then the queue, where the job
   completes or is idle again. A claim that is kept goes back to step 3.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, assert_never

from classad import InputError
from classad.columnar import AdTable, Engine
from matchmaker.config import Config, Policy, host_name
from matchmaker.machine import DrainRequest, StartdConfigs
from matchmaker.negotiator import Autoclusterer, Match, Result
from matchmaker.scheduler.defrag import Defrag, runs_defrag
from matchmaker.scheduler.execution import MemoryUsage, TaskExecutor, TaskResult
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
    Clock,
    CycleDue,
    DaemonEvent,
    DefragDue,
    Drain,
    DrainDue,
    Event,
    HardKillDue,
    Job,
    JobId,
    JobPolicyDue,
    Machine,
    ParallelJobsDue,
    PolicyEvaluator,
    ReleaseClaim,
    RequestClaim,
    Slot,
    SlotFreed,
    SlotPolicyApplied,
    SlotPolicyDue,
    StartDrain,
    Status,
    TaskEvicted,
    TaskResumed,
    TaskSuspended,
    Timers,
    VacateCode,
    VacateReason,
    dedicated_scheduler_name,
)
from matchmaker.scheduler.negotiation import CycleTimer, LiveAccount, LiveAccountant, Matchmaking, SlotTable
from matchmaker.scheduler.recovery import recover, recover_drains, save_shadows, save_slots
from matchmaker.scheduler.schedd import (
    ClaimTable,
    DedicatedScheduler,
    JobQueue,
    JobTable,
    MemberSchedd,
    MemberSchedds,
    PeriodicPolicy,
    Schedd,
    Shadows,
)
from matchmaker.scheduler.startd import Drainer, Placement, Startd
from matchmaker.scheduler.storage import DrainCommand, QueueStore, SlotAction, SlotCommand, pop_slot_commands


class Scheduler:
    """A whole pool, on the clock, the store and the executor that it is handed. For one thread.

    The same inputs give the same decisions. Call `step` when the executor has something to report, when another
    writer has changed the store, and at `next_wakeup`. After a `StorageError` other than `QueueLocked`, memory is
    ahead of the store: make a new scheduler.

    With a `cycle_delay`, a change is followed by a negotiation cycle, at most one in that many seconds. `host` and
    `domain` stand in for the config's `FULL_HOSTNAME` and `UID_DOMAIN` in the names of jobs and users. A machine
    whose startd is named in `startd_configs` is under that config. With `schedds`, the queue stands for those of
    another pool: each job is under the knobs of the one that its `HomeSchedd` names, or else of the first.

    `jobs` and `slots` are for reading. Each of the `listeners` is called with each event of a job once that is
    stored, and each of the `cycle_listeners` with each cycle's result.
    """

    def __init__(
        self,
        config: Config,
        slots: AdTable | Iterable[Mapping[str, Any]],
        *,
        clock: Clock,
        store: QueueStore,
        executor: TaskExecutor,
        seed: int | None = None,
        engine: Engine = "auto",
        cycle_delay: float | None = None,
        host: str | None = None,
        domain: str | None = None,
        startd_configs: Mapping[str, Config] | None = None,
        schedds: Sequence[MemberSchedd] = (),
    ) -> None:
        self.config = config
        self.clock = clock
        self.store = store
        self.executor = executor
        self.listeners: list[Callable[[Event], None]] = []
        self.cycle_listeners: list[Callable[[Result], None]] = []

        policy = Policy(config)
        self._timers = timers = Timers[DaemonEvent]()
        self._evaluator = evaluator = PolicyEvaluator(clock, seed)
        slot_ads = _with_slot_weight(slots if isinstance(slots, AdTable) else AdTable(slots), policy)
        startds = StartdConfigs(config, startd_configs)
        members = MemberSchedds(*schedds or [MemberSchedd.local(config, host or host_name(config))])
        self._autoclusterer = autoclusterer = Autoclusterer(
            slot_ads, config, startds, [(each.config, each.ad) for each in members]
        )

        self._startd = Startd(slot_ads, policy, startds, evaluator)
        self.slots: Mapping[str, Slot] = self._startd.slots
        self._drainer = Drainer(self._startd, startds, evaluator, timers)
        self._defrag = Defrag(config, self.slots, evaluator, timers, seed) if runs_defrag(config) else None

        self.jobs: dict[JobId, Job] = {}
        self._queue = queue = JobQueue(
            config, evaluator, store.next_id, host=host, domain=domain, schedds=members
        )
        self._periodic_policy = PeriodicPolicy(config, queue, evaluator, timers)
        self._job_table = JobTable(
            autoclusterer, members, with_weights=policy.has_groups or policy.submitter_constraint is not None
        )
        self._claims = claims = ClaimTable(config, members, evaluator, timers, store.next_id)
        self._dedicated = DedicatedScheduler(
            dedicated_scheduler_name(queue.host), policy, startds, claims, evaluator, timers
        )
        self._schedd = Schedd(members, self._job_table, claims, self._dedicated, evaluator, engine)
        self._shadows = Shadows(queue, executor, evaluator, timers)

        self._slot_table = SlotTable(
            self.slots, slot_ads, autoclusterer, with_child_lists=policy.pslot_preemption
        )
        self._accountant = LiveAccountant(policy, clock, store)
        self._matchmaking = Matchmaking(policy, members, startds, self._accountant, evaluator, engine)
        self._cycle_timer = CycleTimer(config, clock, timers, cycle_delay)

        self._unsaved_jobs: dict[JobId, Job] = {}
        self._unsaved_slots: set[str] = set()
        self._has_started = False
        self._is_shutting_down = False

    # Driving the scheduler

    @contextmanager
    def transaction(self) -> Iterator[JobQueue]:
        """Act on the queue. All that follows is stored with it, and only then is any process touched."""
        with self.store.transaction():
            is_first, self._has_started = not self._has_started, True
            changed_jobs = [self._merge_stored_job(job) for job in self.store.changed_jobs()]
            if is_first and self.store.durable:
                self._recover()
            for job in changed_jobs:
                self._job_changed(job)
            for command in pop_slot_commands(self.store):
                self._obey(command)
            yield self._queue
            if is_first:
                for slot in list(self.slots.values()):
                    self._route(self._startd.apply_policy(slot))
            self._propagate_changes()
            events = self._save()
        for event in events:
            for listener in self.listeners:
                listener(event)
        self._shadows.send_orders()

    def step(self) -> None:
        """Deal with what other writers have changed, what the executor reports, and the timers that are due."""
        with self.transaction():
            for report in self.executor.collect():
                if isinstance(report, MemoryUsage):
                    self._shadows.record_usage(report)
                else:
                    self._end_task(report)
            self._propagate_changes()
            now = self.clock.now
            while (event := self._timers.pop_due(now)) is not None:
                self._route((event,))
                self._propagate_changes()

    def next_wakeup(self) -> float:
        """Return when `step` next has something to do of its own accord, or infinity if never."""
        return self._timers.next() if self._has_started else self.clock.now

    def shut_down(self, *, fast: bool = False) -> None:
        """Evict every job, release every claim, and start nothing more."""
        with self.transaction():
            self._is_shutting_down = True
            reason = VacateReason(VacateCode.SHUTDOWN, "The pool was shut down")
            for shadow in self._shadows.by_run.values():
                self._shadows.stop(shadow, reason, fast=fast)
            for slot in list(self.slots.values()):
                if slot.claim is not None and slot.task is None:
                    self._route(self._startd.release_claim(slot.claim))

    def drain(self, machine: str, request: DrainRequest) -> None:
        """Have the startd of this name drain, unless it does already."""
        startd = self._machine(machine)
        with self.transaction():
            self._route([StartDrain(startd, request)])

    def cancel_drain(self, machine: str) -> None:
        """Have the startd of this name take jobs again."""
        startd = self._machine(machine)
        with self.transaction():
            self._route([CancelDrain(startd)])

    def _machine(self, name: str) -> Machine:
        if name not in self._startd.machines:
            raise InputError(f"{name} is not a machine of this pool")
        return self._startd.machines[name]

    @property
    def idle_job_ids(self) -> Collection[JobId]:
        """The jobs that wait for the negotiator to match them."""
        return self._job_table.idle.keys()

    def has_running_jobs(self) -> bool:
        """Return whether any job has a task on one of the slots, if only one that is being stopped."""
        return bool(self._shadows.by_run)

    def has_work(self) -> bool:
        """Return whether any job is running, waiting to, or held in a way that policy may yet undo."""
        if self.has_running_jobs() or self.idle_job_ids:
            return True
        return any(
            job.status in (Status.IDLE, Status.RUNNING)
            or job.text("Managed") == "External"
            or self._periodic_policy.may_release(job)
            for job in self.jobs.values()
        )

    # Starting from a pool that is already at work, as a simulation does

    def submitter_of(self, job: Job) -> str:
        """Return the name under which the job negotiates and is charged."""
        return self._job_table.autocluster_of(job).submitter

    def open_account(self, submitter: str, earlier: LiveAccount | None = None) -> LiveAccount:
        """Return a submitter's account, whose fields may be set. It carries on from `earlier`, if that is given."""
        if earlier is not None:
            self._accountant.accounts[submitter] = earlier
        return self._accountant.account(submitter)

    def adopt(self, job: Job, placement: Placement) -> None:
        """In the first transaction, put a job that was just submitted on the slot where it is already running."""
        slot = self.slots[placement.slot]
        claim = self._claims.new_claim(job, slot, self.submitter_of(job))
        self._route(self._startd.adopt_claim(claim, placement))
        self._activate(job, [slot], started=self.clock.now - placement.elapsed)
        self._startd.backdate_activation(placement)

    def adopt_drain(self, machine: str, request: DrainRequest) -> None:
        """In the first transaction, once its jobs are adopted, have a machine go on with a drain that it is in."""
        self._carry_on_drain(self._machine(machine), Drain(request))

    # The life of a job

    def _job_changed(self, job: Job) -> None:
        """Tell every part of a job that was submitted or has changed."""
        if job.gone:
            self.jobs.pop(job.id, None)
        else:
            self.jobs[job.id] = job
        self._periodic_policy.update(job)
        if job.universe == GRID:  # the grid manager does the rest
            return
        self._shadows.stop_if_unwanted(job)
        self._route(self._schedd.withdraw_match(job))
        self._schedd.list_job(job)
        if "residentsetsize" in job.own:  # its memory has been measured, which the slot's policy may read
            for slot in self._shadows.slots_of(job):
                self._route(self._startd.update_job(slot, job))
                self._drainer.slot_changed(slot.machine)

    def _reschedule(self) -> None:
        """Ask for a cycle, if there is any job for it to match."""
        if self._schedd.has_idle_jobs() and not self._is_shutting_down:
            self._cycle_timer.reschedule()

    def _negotiate(self) -> None:
        """Run a negotiation cycle. Parallel jobs claim their slots first."""
        if self._is_shutting_down:
            return
        self._cycle_timer.cycle_started()
        self._schedule_parallel_jobs(may_claim=True)
        idle_before = len(self.idle_job_ids)
        # A listener wants to hear why jobs were rejected, even when none could match.
        if (
            idle_before
            and self.slots
            and (self.cycle_listeners or self._matchmaking.could_match(self.slots.values()))
        ):
            self._collect_changed_slots()
            result = self._matchmaking.negotiate(self._slot_table.table(), self._job_table.table())
            for match in (*result.matches, *result.leftover_matches):
                self._claim_match(match)
            if len(self.idle_job_ids) < idle_before:
                self._reschedule()  # a schedd asks for only so many slots in one cycle
            for listener in self.cycle_listeners:
                listener(result)
        if self._schedd.has_idle_jobs() or self._claims.matched:
            self._cycle_timer.schedule_regular_cycle()

    def _schedule_parallel_jobs(self, *, may_claim: bool) -> None:
        if not self._is_shutting_down:
            slots, must_release = self.slots.values(), self._startd.must_release
            self._route(self._dedicated.schedule(slots, must_release, may_claim=may_claim))

    def _claim_match(self, match: Match) -> None:
        """Ask the startd for the slot that a job was matched with."""
        if match.job is None or (slot := self.slots.get(match.slot)) is None:
            return
        job = self.jobs[JobId.parse(match.job)]
        if job.id not in self._job_table.idle:
            return
        claim = self._claims.add_match(job, slot, match.submitter)
        if match.preemption and match.request != match.job:
            winner, autocluster_of = self.jobs[JobId.parse(match.request)], self._job_table.autocluster_of
            if autocluster_of(winner) is not autocluster_of(job):
                claim.won_by, claim.won_by_rank = winner.id, match.preemption == "rank"
        if dslots := [slot.children[name] for name in match.dslots if name in slot.children]:
            self._route(self._startd.preempt_dynamic_slots(slot, claim, dslots))
        else:
            self._route(self._startd.request_claim(slot, claim))
        if job.id in self._claims.matched:
            self._schedd.list_job(job)

    def _offer_claim(self, claim: Claim) -> None:
        """Put a claim that has become idle in line for a job."""
        self._claims.add_idle(claim)
        if claim.slot is not None:
            self._drainer.slot_changed(claim.slot.machine)

    def _propagate_changes(self) -> None:
        """Follow each change through until there is none. Jobs go first, so that claims see them as they are."""
        queue = self._queue
        while True:
            while queue.changed_jobs:
                jobs = queue.pop_changed_jobs()
                self._unsaved_jobs |= jobs
                for job in jobs.values():
                    self._job_changed(job)
            if self._schedd.pop_new_work():
                self._claims.retry_kept_idle()
                self._reschedule()
            if (claim := self._claims.pop_idle()) is None:
                return
            if self._is_shutting_down or self._startd.must_release(claim):
                self._route(self._startd.release_claim(claim))
            else:
                self._route(self._schedd.use_claim(claim))

    def _activate(self, job: Job, slots: list[Slot], started: float | None = None) -> None:
        """Run a job on slots whose claims are idle. With `started`, it has been running there since that time."""
        shadow = self._shadows.spawn(job, slots, started)
        for slot, task in zip(slots, shadow.tasks, strict=True):
            assert slot.claim is not None
            self._claims.stop_waiting(slot.claim)
            self._startd.activate_claim(slot, job, task)
        self._schedd.list_job(job)
        self._job_table.weigh(job, slots[0])
        for slot in slots:
            self._route(self._startd.apply_policy(slot))

    def _end_task(self, result: TaskResult) -> None:
        """Tell a task's slot that it has ended, and then its job."""
        if (ended := self._shadows.end_task(result)) is None:
            return
        if ended.slot is not None:
            if ended.slot_fault is not None:
                self._startd.set_fault(ended.slot.root, ended.slot_fault)
            self._route(self._startd.end_task(ended.slot, keep_claim=ended.keep_claim))
        self._shadows.conclude(ended.shadow, result.time)

    def _route(self, events: Iterable[DaemonEvent]) -> None:
        """Hand each event to the parts that it concerns. What they answer is routed before the next event."""
        for event in events:
            match event:
                # A slot's policy. These are by far the commonest, so they come first and are not unpacked.
                case SlotPolicyApplied():
                    self._timers.set(event.slot, event.next_due, SlotPolicyDue(event.slot))
                case SlotPolicyDue():
                    self._route(self._startd.apply_policy(event.slot))
                    self._drainer.slot_changed(event.slot.machine)

                # The life of a claim
                case RequestClaim(claim, slot):
                    self._route(self._startd.request_claim(slot, claim))
                case ClaimRefused(claim):
                    self._schedd.claim_refused(claim)
                case ClaimGranted(claim):
                    self._accountant.charge(claim.submitter, claim.weight)
                    self._offer_claim(claim)
                case ActivateClaims(job, slots):
                    self._activate(job, slots)
                case ClaimIdle(claim):
                    self._offer_claim(claim)
                case ReleaseClaim(claim):
                    self._route(self._startd.release_claim(claim))
                case ClaimReleased(claim):
                    self._accountant.charge(claim.submitter, -claim.weight)
                    self._schedd.claim_ended(claim)
                case ClaimDropped(claim):
                    self._schedd.claim_ended(claim)
                case SlotFreed(slot):
                    self._drainer.slot_changed(slot.machine)
                    self._reschedule()

                # What a slot does to a running job
                case TaskSuspended(task):
                    self._shadows.suspend(task)
                case TaskResumed(task):
                    self._shadows.resume(task)
                case TaskEvicted(task, reason, vacate_time):
                    self._shadows.evict(task, reason, vacate_time)
                case HardKillDue(task):
                    self._shadows.hard_kill(task)

                # Draining
                case StartDrain(machine, request):
                    self._route(self._drainer.start(machine, request))
                    self._heed_draining_start(machine)
                case CancelDrain(machine):
                    self._route(self._drainer.cancel(machine))
                case DrainDue(machine):
                    self._route(self._drainer.advance(machine))
                case DefragDue():
                    if self._defrag is not None and not self._is_shutting_down:
                        self._route(self._defrag.poll())

                # Periodic work
                case CycleDue():
                    self._negotiate()
                case ParallelJobsDue():
                    self._schedule_parallel_jobs(may_claim=False)
                case JobPolicyDue():
                    self._periodic_policy.apply()
                case _:
                    assert_never(event)

    def _carry_on_drain(self, machine: Machine, drain: Drain) -> None:
        self._route(self._drainer.carry_on(machine, drain))
        self._heed_draining_start(machine)

    def _heed_draining_start(self, machine: Machine) -> None:
        """A drain's `START` may tell apart jobs that were alike so far, and accept some that were refused."""
        if machine.drain is not None and (start := machine.drain.request.start) is not None:
            if self._autoclusterer.add_slot_expression(start):
                self._job_table.regroup()
            self._reschedule()

    # The store

    def _merge_stored_job(self, stored: Job) -> Job:
        """Copy a job that another writer has changed into the object that claims and shadows hold, and return it."""
        job = self.jobs.setdefault(stored.id, stored)
        job.own, job.status, job.run, job.gone = stored.own, stored.status, stored.run, stored.gone
        return job

    def _recover(self) -> None:
        """Carry on from what the last scheduler stored. Only the claims that were running a job survive."""
        self._accountant.load()
        self._accountant.clear_usage()
        for claim in recover(self.store, self.jobs, self._startd, self._shadows):
            self._accountant.charge(claim.submitter, claim.weight)
            self._claims.restore(claim)
        drains = recover_drains(self.store, self._startd.machines)
        for machine in self._startd.machines.values():
            if machine in drains:
                self._carry_on_drain(machine, drains[machine])
            else:
                self._drainer.show_history(machine)

    def _obey(self, command: SlotCommand | DrainCommand) -> None:
        """Carry out a user's command on a slot or a machine. A vacate applies only to the claim that the user saw."""
        if isinstance(command, DrainCommand):
            if (machine := self._startd.machines.get(command.machine)) is not None:
                self._route(
                    [StartDrain(machine, command.request) if command.request else CancelDrain(machine)]
                )
            return
        slot = self.slots.get(command.slot)
        if slot is not None and command.action is SlotAction.CLEAR_FAULT:
            self._startd.set_fault(slot, "")
        elif slot is not None and slot.claim is not None and slot.claim.id == command.claim:
            reason = VacateReason(VacateCode.SLOT_VACATED, "The slot was vacated by a command")
            self._route(self._startd.vacate(slot, reason, fast=command.fast))
        self._reschedule()

    def _collect_changed_slots(self) -> None:
        if changed := self._startd.pop_changed_slots():
            self._slot_table.mark_stale(changed)
            if self.store.durable:
                self._unsaved_slots.update(slot.name for slot in changed)

    def _save(self) -> list[Event]:
        """Write all that has changed to the store, and return the jobs' new events."""
        queue, store = self._queue, self.store
        events, shadows = queue.pop_events(), self._shadows.pop_changed()
        self._collect_changed_slots()
        store.save(queue.pop_new_clusters(), self._unsaved_jobs.values(), events)
        if store.durable:
            save_slots(store, {name: self.slots.get(name) for name in self._unsaved_slots}, self._evaluator)
            save_shadows(store, shadows)
            self._accountant.save()
        self._unsaved_jobs, self._unsaved_slots = {}, set()
        return events


def _with_slot_weight(ads: AdTable, policy: Policy) -> AdTable:
    """Give the slots a `SlotWeight` if none has one, which the negotiator would otherwise do in every cycle."""
    return ads if "SlotWeight" in ads else ads.with_columns({"SlotWeight": [policy.slot_weight] * len(ads)})

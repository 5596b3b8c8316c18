"""The scheduler as others see it: what drives it, and how each step is stored.

`parts.py` makes the schedd, the negotiator, the startd and the shadows. `router.py` follows a job through them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from classad import InputError
from classad.columnar import AdTable, Engine
from matchmaker.config import Config, host_name
from matchmaker.machine import DrainRequest, StartdConfigs
from matchmaker.scheduler.execution import MemoryUsage, TaskExecutor, TaskResult
from matchmaker.scheduler.model import (
    CancelDrain,
    Clock,
    Drain,
    Event,
    Job,
    JobId,
    Machine,
    PolicyEvaluator,
    StartDrain,
    Status,
    VacateCode,
    VacateReason,
)
from matchmaker.scheduler.negotiation import LiveAccount
from matchmaker.scheduler.parts import Parts
from matchmaker.scheduler.recovery import recover, recover_drains, save_shadows, save_slots
from matchmaker.scheduler.router import Router
from matchmaker.scheduler.schedd import (
    JobQueue,
    MemberSchedd,
    MemberSchedds,
)
from matchmaker.scheduler.startd import Placement, adopt_claim, backdate_activation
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

        self._parts = parts = Parts(
            config,
            slots if isinstance(slots, AdTable) else AdTable(slots),
            evaluator=PolicyEvaluator(clock, seed),
            store=store,
            executor=executor,
            seed=seed,
            engine=engine,
            cycle_delay=cycle_delay,
            host=host,
            domain=domain,
            startds=StartdConfigs(config, startd_configs),
            members=MemberSchedds(*schedds or [MemberSchedd.local(config, host or host_name(config))]),
        )
        self._router = Router(parts, is_durable=store.durable)
        self.jobs, self.slots = parts.jobs, parts.slots
        self.cycle_listeners = self._router.cycle_listeners
        self._has_started = False

    # Driving the scheduler

    @contextmanager
    def transaction(self) -> Iterator[JobQueue]:
        """Act on the queue. All that follows is stored with it, and only then is any process touched."""
        parts = self._parts
        with self.store.transaction():
            is_first, self._has_started = not self._has_started, True
            changed_jobs = [self._merge_stored_job(job) for job in self.store.changed_jobs()]
            if is_first and self.store.durable:
                self._recover()
            for job in changed_jobs:
                self._router.job_changed(job)
            for command in pop_slot_commands(self.store):
                self._obey(command)
            yield parts.queue
            if is_first:
                for slot in list(self.slots.values()):
                    self._router.route(parts.startd.apply_policy(slot))
            self._router.propagate_changes()
            events = self._save()
        for event in events:
            for listener in self.listeners:
                listener(event)
        parts.shadows.send_orders()

    def step(self) -> None:
        """Deal with what other writers have changed, what the executor reports, and the timers that are due."""
        with self.transaction():
            for report in self.executor.collect():
                if isinstance(report, TaskResult):
                    self._router.end_task(report)
                elif isinstance(report, MemoryUsage):
                    self._parts.shadows.record_usage(report)
                else:
                    self._parts.shadows.update_job(report)
            self._router.propagate_changes()
            now = self.clock.now
            while (event := self._parts.timers.pop_due(now)) is not None:
                self._router.route((event,))
                self._router.propagate_changes()

    def next_wakeup(self) -> float:
        """Return when `step` next has something to do of its own accord, or infinity if never."""
        return self._parts.timers.next() if self._has_started else self.clock.now

    def shut_down(self, *, fast: bool = False) -> None:
        """Evict every job, release every claim, and start nothing more."""
        parts = self._parts
        with self.transaction():
            self._router.is_shutting_down = True
            reason = VacateReason(VacateCode.SHUTDOWN, "The pool was shut down")
            for shadow in parts.shadows.by_run.values():
                parts.shadows.stop(shadow, reason, fast=fast)
            for slot in list(self.slots.values()):
                if slot.claim is not None and slot.task is None:
                    self._router.route(parts.startd.release_claim(slot.claim))

    def drain(self, machine: str, request: DrainRequest) -> None:
        """Have the startd of this name drain, unless it does already."""
        startd = self._machine(machine)
        with self.transaction():
            self._router.route([StartDrain(startd, request)])

    def cancel_drain(self, machine: str) -> None:
        """Have the startd of this name take jobs again."""
        startd = self._machine(machine)
        with self.transaction():
            self._router.route([CancelDrain(startd)])

    def _machine(self, name: str) -> Machine:
        if name not in self._parts.startd.machines:
            raise InputError(f"{name} is not a machine of this pool")
        return self._parts.startd.machines[name]

    @property
    def idle_job_ids(self) -> Collection[JobId]:
        """The jobs that wait for the negotiator to match them."""
        return self._parts.job_table.idle.keys()

    def has_running_jobs(self) -> bool:
        """Return whether any job has a task on one of the slots, if only one that is being stopped."""
        return bool(self._parts.shadows.by_run)

    def has_work(self) -> bool:
        """Return whether any job is running, waiting to, or held in a way that policy may yet undo."""
        if self.has_running_jobs() or self.idle_job_ids:
            return True
        return any(
            job.status in (Status.IDLE, Status.RUNNING)
            or job.text("Managed") == "External"
            or self._parts.periodic_policy.may_release(job)
            for job in self.jobs.values()
        )

    # Starting from a pool that is already at work, as a simulation does

    def submitter_of(self, job: Job) -> str:
        """Return the name under which the job negotiates and is charged."""
        return self._parts.job_table.autocluster_of(job).submitter

    def open_account(self, submitter: str, earlier: LiveAccount | None = None) -> LiveAccount:
        """Return a submitter's account, whose fields may be set. It carries on from `earlier`, if that is given."""
        if earlier is not None:
            self._parts.accountant.accounts[submitter] = earlier
        return self._parts.accountant.account(submitter)

    def adopt(self, job: Job, placement: Placement) -> None:
        """In the first transaction, put a job that was just submitted on the slot where it is already running."""
        parts = self._parts
        slot = self.slots[placement.slot]
        claim = parts.claims.new_claim(job, slot, self.submitter_of(job))
        self._router.route(adopt_claim(parts.startd, claim, placement))
        self._router.activate(job, [slot], started=self.clock.now - placement.elapsed)
        backdate_activation(slot, placement, self.clock.now)

    def adopt_drain(self, machine: str, request: DrainRequest) -> None:
        """In the first transaction, once its jobs are adopted, have a machine go on with a drain that it is in."""
        self._router.carry_on_drain(self._machine(machine), Drain(request))

    def delay_slot_updates(self, seconds: float, next_request: float) -> None:
        """Have the negotiator hear of the changes that follow only after so long, as it does through a collector.

        That takes a copy of the slots, which is spared unless a cycle is near. One may be requested at `next_request`.
        """
        parts, now = self._parts, self.clock.now
        if min(parts.cycle_timer.next_cycle, next_request) < now + seconds:
            self._router.collect_changed_slots()
            parts.slot_table.keep(now, now + seconds, without=parts.startd.absent)

    def request_cycle(self, least_gap: float) -> None:
        """Ask for a cycle as `condor_reschedule` does. It comes no sooner than `least_gap` seconds after the last."""
        self._parts.cycle_timer.request(least_gap)

    def set_absent(self, machines: Iterable[str]) -> None:
        """In a transaction, have just these startds be shut down. Their jobs are killed, and are idle again."""
        self._router.set_absent(set(map(self._machine, machines)))

    # The store

    def _merge_stored_job(self, stored: Job) -> Job:
        """Copy a job that another writer has changed into the object that claims and shadows hold, and return it."""
        job = self.jobs.setdefault(stored.id, stored)
        job.own, job.status, job.run, job.gone = stored.own, stored.status, stored.run, stored.gone
        return job

    def _recover(self) -> None:
        """Carry on from what the last scheduler stored. Only the claims that were running a job survive."""
        parts = self._parts
        parts.accountant.load()
        parts.accountant.clear_usage()
        for claim in recover(self.store, self.jobs, parts.startd, parts.shadows):
            parts.accountant.charge(claim.submitter, claim.weight)
            parts.claims.restore(claim)
        drains = recover_drains(self.store, parts.startd.machines)
        for machine in parts.startd.machines.values():
            if machine in drains:
                self._router.carry_on_drain(machine, drains[machine])
            else:
                parts.drainer.show_history(machine)

    def _obey(self, command: SlotCommand | DrainCommand) -> None:
        """Carry out a user's command on a slot or a machine. A vacate applies only to the claim that the user saw."""
        parts = self._parts
        if isinstance(command, DrainCommand):
            if (machine := parts.startd.machines.get(command.machine)) is not None:
                self._router.route(
                    [StartDrain(machine, command.request) if command.request else CancelDrain(machine)]
                )
            return
        slot = self.slots.get(command.slot)
        if slot is not None and command.action is SlotAction.CLEAR_FAULT:
            parts.startd.set_fault(slot, "")
        elif slot is not None and slot.claim is not None and slot.claim.id == command.claim:
            reason = VacateReason(VacateCode.SLOT_VACATED, "The slot was vacated by a command")
            self._router.route(parts.startd.vacate(slot, reason, fast=command.fast))
        self._router.reschedule()

    def _save(self) -> list[Event]:
        """Write all that has changed to the store, and return the jobs' new events."""
        parts = self._parts
        queue, store = parts.queue, self.store
        events, shadows = queue.pop_events(), parts.shadows.pop_changed()
        self._router.collect_changed_slots()
        store.save(queue.pop_new_clusters(), self._router.unsaved_jobs.values(), events)
        if store.durable:
            save_slots(
                store,
                {name: self.slots.get(name) for name in self._router.unsaved_slots},
                parts.evaluator,
            )
            save_shadows(store, shadows)
            parts.accountant.save()
        self._router.unsaved_jobs, self._router.unsaved_slots = {}, set()
        return events

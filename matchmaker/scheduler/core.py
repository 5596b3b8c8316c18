"""`Scheduler`: a pool's whole behaviour, with the clock, the storage and the executor handed in."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from classad import InputError
from classad.columnar import AdTable, Engine
from matchmaker.config import Config, Policy, ScheddPolicy
from matchmaker.machine import parent_slot_name, resource_names
from matchmaker.negotiator import Autoclusterer
from matchmaker.negotiator import Result as CycleResult
from matchmaker.scheduler import recovery
from matchmaker.scheduler.execution.executor import Executor, Usage
from matchmaker.scheduler.model.ad import RememberedLayer
from matchmaker.scheduler.model.clock import Clock, PolicyEvaluator, Timers, next_tick
from matchmaker.scheduler.model.job import GRID, PARALLEL, Cause, Event, Job, JobId, Status
from matchmaker.scheduler.model.slot import Claim, Slot, Stop
from matchmaker.scheduler.negotiation.accountant import Accountant
from matchmaker.scheduler.negotiation.matchmaking import Matchmaking
from matchmaker.scheduler.negotiation.slot_table import SlotTable
from matchmaker.scheduler.schedd.job_table import JobTable
from matchmaker.scheduler.schedd.queue import Queue
from matchmaker.scheduler.schedd.schedd import Schedd
from matchmaker.scheduler.schedd.shadows import Runs
from matchmaker.scheduler.startd.startd import OF_THE_CLAIM, OF_THE_JOB, OF_THE_WAITING, Startd
from matchmaker.scheduler.storage.store import Store

_FINISHED = (Status.COMPLETED, Status.REMOVED)


class Scheduler:
    """The same inputs give the same decisions. For one thread.

    Call `step` when the executor has news, when another writer has changed the store, and at `next_wakeup`.
    With a `cycle_delay`, a change is followed by a negotiation cycle, at most one in that many seconds.
    After a `StorageError` other than `Busy`, memory is ahead of the store: make a new scheduler.
    """

    def __init__(
        self,
        config: Config,
        slots: AdTable | Iterable[Mapping[str, Any]],
        *,
        clock: Clock,
        store: Store,
        executor: Executor,
        seed: int | None = None,
        engine: Engine = "auto",
        cycle_delay: float | None = None,
    ) -> None:
        self.config, self.clock, self.store, self.executor = config, clock, store, executor
        self.policy, self.probe, self.timers = Policy(config), PolicyEvaluator(clock, seed), Timers()
        self.queue = Queue(config, self.probe, store.next_id)
        self.accountant = Accountant(self.policy, clock, store)
        self.jobs: dict[JobId, Job] = {}
        self.slots: dict[str, Slot] = {}
        self.lingering: dict[Claim, None] = {}
        self.draining = False
        self.listeners: list[Callable[[Event], None]] = []
        self.cycle_listeners: list[Callable[[CycleResult], None]] = []
        self.startd, self.schedd, self.runs = Startd(self), Schedd(self), Runs(self)
        self.matchmaking = Matchmaking(self, engine, cycle_delay)
        interval = config.number("PERIODIC_EXPR_INTERVAL", 60)
        self._policy_interval = max(0.05, interval) if interval > 0 else None
        self._under_policy: dict[JobId, Job] = {}
        self._unsaved_jobs: dict[JobId, Job] = {}
        self._unsaved_slots: dict[str, None] = {}
        self._effects: list[Callable[[], None]] = []
        self._begun = self._more_work = False
        self._set_up(slots if isinstance(slots, AdTable) else AdTable(slots))

    def _set_up(self, ads: AdTable) -> None:
        """Every slot starts unclaimed; `adopt` puts a job that is already running on one."""
        if "SlotWeight" not in ads:  # or the negotiator would fill it in anew for every cycle
            ads = ads.with_columns({"SlotWeight": [self.policy.slot_weight] * len(ads)})
        for row in range(len(ads)):
            slot = Slot("", RememberedLayer(ads.row(row)), "")
            slot.name = slot.base = slot.text("Name")
            if not slot.name or self.slots.setdefault(slot.name, slot) is not slot:
                raise InputError(f"slot {row} has no Name of its own", *(ads.origin(row) or ()))
        autoclusterer = Autoclusterer(ads, self.config)
        self.slot_table = SlotTable(self.slots, ads, autoclusterer)
        self.job_table = JobTable(autoclusterer, ScheddPolicy(self.config))
        for slot in self.slots.values():
            slot.delete(*OF_THE_CLAIM, *OF_THE_JOB, *OF_THE_WAITING)
            if slot.text("State") != "Unclaimed" or "EnteredCurrentState" not in slot:
                slot.set(EnteredCurrentState=int(self.clock.now), EnteredCurrentActivity=int(self.clock.now))
            slot.set(State="Unclaimed", Activity="Idle", CurrentRank=0.0, RetirementTimeRemaining=0)
            source = self.slots.get(parent_slot_name(slot.name))
            if slot.value("DynamicSlot") is True and source is not None and source.partitionable:
                slot.source, source.children[slot.name] = source, slot
                slot.size = {name: slot.number(name) for name in resource_names(source)}

    def adopt(self, job: Job, slot: Slot, started: float, claimed: float | None = None) -> None:
        """In the first transaction: an idle job that was just submitted has in truth run here since `started`."""
        submitter = self.job_table.shape_of(job).submitter
        claim = self.schedd.new_claim(submitter, job, slot)
        self.startd.grant(slot, claim, job)
        claim.since = started if claimed is None else claimed
        slot.set(EnteredCurrentState=int(claim.since))
        self.runs.start(job, [slot], started)
        slot.set(EnteredCurrentActivity=int(started))

    def next_wakeup(self) -> float:
        """When `step` next has something to do of its own accord; infinity if never."""
        return self.timers.next() if self._begun else self.clock.now

    def step(self) -> None:
        with self.transaction():
            for report in self.executor.collect():
                if isinstance(report, Usage):
                    self.runs.measure(report)
                else:
                    self.runs.end_task(report)
            self._settle()
            now = self.clock.now
            while (call := self.timers.pop_due(now)) is not None:
                call()
                self._settle()

    @contextmanager
    def transaction(self) -> Iterator[Queue]:
        """Act on the queue. All that follows is stored with it, and only then is any process touched."""
        with self.store.transaction():
            news = [self._take(job) for job in self.store.news()]
            first, self._begun = not self._begun, True
            if first and self.store.durable:
                recovery.recover(self)
            for job in news:
                self._reconcile(job)
            self._obey_requests()
            yield self.queue
            if first:
                self._review_all()
            self._settle()
            events = self._save()
        effects, self._effects = self._effects, []
        for event in events:
            for listener in self.listeners:
                listener(event)
        for effect in effects:
            effect()

    def after_commit(self, effect: Callable[[], None]) -> None:
        self._effects.append(effect)

    def drain(self, *, fast: bool = False) -> None:
        """Evict every job and start no other."""
        with self.transaction():
            self.draining = True
            stop = Stop(Cause.SHUTDOWN, "The pool was shut down", {})
            for run in list(self.runs.by_id.values()):
                self.runs.stop(run, stop, fast=fast)
            for slot in list(self.slots.values()):
                if slot.claim is not None and slot.task is None:
                    self.startd.release(slot)

    def has_work(self) -> bool:
        """Whether any job is running, waiting to, or held in a way that its own policy may yet undo."""
        if self.runs.by_id or self.job_table.idle:
            return True
        return any(
            job.status in (Status.IDLE, Status.RUNNING)
            or job.text("Managed") == "External"
            or (job.id in self._under_policy and self.queue.policy.may_be_released(job))
            for job in self.jobs.values()
        )

    def _review_all(self) -> None:
        for slot in list(self.slots.values()):
            if slot.source is not None and slot.claim is None:
                self.startd.delete(slot.source, slot)
            else:
                self.startd.review(slot)

    def _take(self, job: Job) -> Job:
        """Claims and runs hold on to a job, so a changed one is copied into the object that they know."""
        known = self.jobs.setdefault(job.id, job)
        known.own, known.status, known.run, known.gone = job.own, job.status, job.run, job.gone
        return known

    def _obey_requests(self) -> None:
        for key, request in self.store.records("request").items():
            self.store.put("request", key, None)
            slot = self.slots.get(request.get("slot"))
            if slot is not None and request["action"] == "mend":
                slot.set_fault("")
                self.touch(slot)
            elif slot is not None and slot.claim is not None and slot.claim.id == request["claim"]:
                stop = Stop(Cause.SLOT_VACATED, "The slot was vacated by a command", {})
                self.startd.vacate(slot, stop, fast=request["fast"])
            self.matchmaking.hurry()

    def _settle(self) -> None:
        """Follow each change through, until there is none. Jobs go first, so that claims see them as they are."""
        queue = self.queue
        while True:
            while queue.changed:
                changed, queue.changed = queue.changed, {}
                self._unsaved_jobs |= changed
                for job in changed.values():
                    self._reconcile(job)
            if self._more_work:
                self._more_work = False
                for claim in self.lingering:
                    self.schedd.offer(claim)
                self.matchmaking.hurry()
            if not self.schedd.use_next_offer():
                return

    def _reconcile(self, job: Job) -> None:
        if job.gone:
            self.jobs.pop(job.id, None)
            self._under_policy.pop(job.id, None)
        else:
            self.jobs[job.id] = job
            if self.queue.policy.applies_to(job) or job.status in _FINISHED:
                self._watch(job)
        if job.universe == GRID:
            return
        self.runs.follow(job)
        if (claim := self.schedd.matched.get(job.id)) is not None and not self.is_runnable(job):
            self.schedd.drop(claim)
        self.list_job(job)
        if job.run is not None and (run := self.runs.by_id.get(job.run)) and "residentsetsize" in job.own:
            for slot in filter(None, run.tasks.values()):
                self.startd.copy_job_attributes(slot, job)
                self.startd.review(slot)

    @staticmethod
    def is_runnable(job: Job) -> bool:
        return job.status is Status.IDLE and job.run is None and not job.gone

    def list_job(self, job: Job) -> None:
        """Put the job where matchmaking will find it, or take it away."""
        universe, wants_slot = job.universe, self.is_runnable(job) and job.id not in self.schedd.matched
        if universe == PARALLEL:
            dedicated = self.matchmaking.dedicated
            if wants_slot:
                dedicated.idle[job.id] = job
                dedicated.hurry()
            else:
                dedicated.idle.pop(job.id, None)
        else:
            running = job.status in (Status.RUNNING, Status.SUSPENDED)
            self.job_table.list(job, Status.IDLE if wants_slot else Status.RUNNING if running else None)
        self._more_work |= wants_slot

    def _watch(self, job: Job) -> None:
        if self._policy_interval is None:
            return
        self._under_policy[job.id] = job
        if self.timers.when("job policy") == math.inf:
            self.timers.set(
                "job policy", next_tick(self.clock.now, self._policy_interval), self._apply_policy
            )

    def _apply_policy(self) -> None:
        """A job whose policy does not read the clock is left alone until it changes."""
        watched, self._under_policy = self._under_policy, {}
        for job in watched.values():
            self.probe.timed = False
            verdict = self.queue.policy.periodic(job)
            if verdict is not None:
                self.queue.apply(job, verdict)
            elif job.status in _FINISHED and self.queue.may_leave(job):
                self.queue.touch(job)
            if self.probe.timed:
                self._watch(job)

    def touch(self, slot: Slot) -> None:
        self.slot_table.touch(slot)
        if self.store.durable:
            self._unsaved_slots[slot.name] = None

    def _save(self) -> list[Event]:
        queue, store = self.queue, self.store
        events, queue.events = queue.events, []
        store.save(queue.clusters, self._unsaved_jobs.values(), events)
        if store.durable:
            for name in self._unsaved_slots:
                store.put(
                    "slot", name, recovery.slot_record(self.slots[name]) if name in self.slots else None
                )
            for run in self.runs.unsaved.values():
                store.put("run", run.id, recovery.run_record(run) if run.tasks else None)
            self.accountant.save()
        queue.clusters, self._unsaved_jobs, self._unsaved_slots, self.runs.unsaved = {}, {}, {}, {}
        return events

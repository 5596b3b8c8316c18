"""The shadows: each follows one run of a job, from its start until the job is told how it ended."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from classad.syntax import parse
from matchmaker.machine import assigned_ids
from matchmaker.scheduler.execution import (
    Ending,
    JobUpdate,
    MemoryUsage,
    Signal,
    Task,
    TaskExecutor,
    TaskResult,
)
from matchmaker.scheduler.model import (
    ACTIVE_STATUSES,
    Ad,
    DaemonEvent,
    Exit,
    HardKillDue,
    Job,
    PolicyEvaluator,
    Slot,
    Status,
    Timers,
    VacateCode,
    VacateReason,
)
from matchmaker.scheduler.schedd.queue import JobQueue

_MEMORY_USAGE = parse("(ResidentSetSize + 1023) / 1024")
_CODES_THAT_KEEP_THE_CLAIM = (VacateCode.HELD, VacateCode.REMOVED)
_LOST = "The job's processes were lost"


@dataclass(slots=True, eq=False)
class Shadow:
    """One run of a job. It has a task for each of the job's slots, and the first task has the run's own id."""

    run: str
    job: Job
    slot_name: str
    """The slot that the job's events name: its first, or the one that evicted it."""
    tasks: dict[str, Slot | None] = field(default_factory=dict)
    """The slot of each task that has not ended; None if that slot was gone after a restart."""
    suspended: set[str] = field(default_factory=set)
    kill_deadlines: dict[str, float] = field(default_factory=dict)
    """When each task that was told to stop will be killed."""
    vacate_reason: VacateReason | None = None
    """The first reason that was given for stopping the run."""
    exit: Exit | None = None
    """Set once the job has ended by itself."""


class EndedTask(NamedTuple):
    """What the end of a task means for its slot. `slot_fault` is None unless the slot is to blame."""

    shadow: Shadow
    slot: Slot | None
    keep_claim: bool
    slot_fault: str | None


class Shadows:
    """The shadows of all the runs that have not ended. Only they give orders to the executor.

    Orders are held back until `send_orders`, so that no process is touched before the reason for it is stored.
    A result is looked up by its task's id, so one from a run that is over finds nothing to change.
    """

    def __init__(
        self, queue: JobQueue, executor: TaskExecutor, evaluator: PolicyEvaluator, timers: Timers[DaemonEvent]
    ) -> None:
        self._queue = queue
        self._executor = executor
        self._evaluator = evaluator
        self._clock = evaluator.clock
        self._timers = timers
        self._orders: list[Callable[[], None]] = []
        self._changed: dict[Shadow, None] = {}
        self.by_run: dict[str, Shadow] = {}
        self.by_task: dict[str, Shadow] = {}

    def pop_changed(self) -> dict[Shadow, None]:
        """Return the shadows that have changed since the last call, as an ordered set."""
        changed, self._changed = self._changed, {}
        return changed

    def send_orders(self) -> None:
        orders, self._orders = self._orders, []
        for order in orders:
            order()

    # Starting

    def spawn(self, job: Job, slots: list[Slot], started: float | None = None) -> Shadow:
        """Begin a run of an idle job on these slots. With `started`, it has been running there since that time."""
        now = self._clock.now
        launch = self._executor.start if started is None else self._executor.adopt
        started = now if started is None else started
        cpus = [slot.number("Cpus", 1) for slot in slots]
        run = self._queue.start(job, slots[0].name, started=started, cpus=sum(cpus))
        if len(slots) > 1:
            job.set(RemoteHosts=",".join(slot.name for slot in slots))
        job.set(CpusProvisioned=cpus[0], MemoryProvisioned=slots[0].number("Memory"))
        devices = [assigned_ids(slot) for slot in slots]
        for resource, ids in devices[0].items():
            if ids:
                job.put(f"Assigned{resource}", ",".join(ids))
        shadow = self.by_run[run] = Shadow(run, job, slots[0].name)
        self._changed[shadow] = None
        for node, slot in enumerate(slots):
            task_id = f"{run}-{node}" if node else run
            shadow.tasks[task_id], self.by_task[task_id] = slot, shadow
            task = Task(
                task_id,
                job,
                slot,
                cpus[node],
                node,
                nodes=len(slots),
                elapsed=now - started,
                devices=devices[node],
            )
            self._orders.append(partial(launch, task))
        return shadow

    def reconnect(self, shadow: Shadow, kill_deadlines: dict[str, float]) -> None:
        """Take up a run that an earlier scheduler began. If any of its slots is gone, the run is killed."""
        job = shadow.job
        self.by_run[shadow.run] = shadow
        self._changed[shadow] = None
        elapsed = self._clock.now - job.integer("JobCurrentStartDate")
        for task, slot in shadow.tasks.items():
            self.by_task[task] = shadow
            if slot is not None and slot.suspended_at is not None:
                shadow.suspended.add(task)
            adopted = Task(task, job, slot or Ad(), elapsed=elapsed)
            self._orders.append(partial(self._executor.adopt, adopted))
            # The last scheduler may have died between storing a decision and sending its signal.
            stays_suspended = task in shadow.suspended and task not in kill_deadlines
            self._signal(task, Signal.SUSPEND if stays_suspended else Signal.RESUME)
        for task, deadline in kill_deadlines.items():
            self._kill_by(shadow, task, deadline)
        if None in shadow.tasks.values():
            reason = VacateReason(VacateCode.LOST, "The job's slot was gone after a restart")
            self.stop(shadow, reason, fast=True)
        self.stop_if_unwanted(job)

    # While the job runs

    def slots_of(self, job: Job) -> list[Slot]:
        """Return the slots on which the job has a task."""
        shadow = self.by_run.get(job.run or "")
        return [] if shadow is None else [slot for slot in shadow.tasks.values() if slot is not None]

    def record_usage(self, usage: MemoryUsage) -> None:
        shadow = self.by_task.get(usage.task)
        if shadow is None or shadow.job.gone:
            return
        job = shadow.job
        job.set(ResidentSetSize=usage.resident_kib, MemoryUsage=_MEMORY_USAGE)
        job.set(ImageSize=max(job.integer("ImageSize"), usage.resident_kib))
        self._queue.mark_changed(job)

    def update_job(self, update: JobUpdate) -> None:
        if (shadow := self.by_task.get(update.task)) is not None and not shadow.job.gone:
            shadow.job.update(update.attributes)
            self._queue.mark_changed(shadow.job)

    def suspend(self, task: str) -> None:
        """Suspend a task and its job, unless the task has already been told to stop."""
        shadow = self.by_task[task]
        shadow.suspended.add(task)
        if task not in shadow.kill_deadlines:
            self._signal(task, Signal.SUSPEND)
            if shadow.job.status is Status.RUNNING and not shadow.job.gone:
                self._queue.suspend(shadow.job)

    def resume(self, task: str) -> None:
        """Resume a task. Its job is Running again once none of its tasks is suspended."""
        shadow = self.by_task[task]
        shadow.suspended.discard(task)
        self._signal(task, Signal.RESUME)
        if shadow.job.status is Status.SUSPENDED and not shadow.suspended:
            self._queue.resume(shadow.job)

    # Stopping

    def stop_if_unwanted(self, job: Job) -> None:
        """Stop the job's run, if it has one and has been held, removed or told to vacate."""
        shadow = self.by_run.get(job.run or "")
        if shadow is None:
            return
        if job.status in ACTIVE_STATUSES and not job.gone:
            if (request := job.entry("vacaterequested")) is not None:
                code = VacateCode(job.integer("VacateReasonCode", VacateCode.VACATED))
                self.stop(shadow, VacateReason(code, job.text("VacateReason")), fast=request == "fast")
        elif job.status is Status.REMOVED:
            self.stop(shadow, VacateReason(VacateCode.REMOVED, "The job was removed"), fast=job.gone)
            for task in shadow.tasks:
                self._signal(task, Signal.ABANDON)
        else:  # it may have been released again since
            self.stop(shadow, VacateReason(VacateCode.HELD, "The job was held"), fast=job.gone)

    def stop(self, shadow: Shadow, reason: VacateReason | None, *, fast: bool = False) -> None:
        """Tell all of a run's tasks to stop. Each gets its vacate time to do so, unless `fast` is set."""
        shadow.vacate_reason = shadow.vacate_reason or reason
        for task, slot in shadow.tasks.items():
            vacate_time = 0 if fast or slot is None else slot.vacate_time(shadow.job, self._evaluator)
            self._kill_by(shadow, task, self._clock.now + vacate_time)

    def evict(self, task: str, reason: VacateReason, vacate_time: float) -> None:
        """Stop a task that its slot throws out. The other tasks of a parallel job go with it."""
        shadow, now = self.by_task[task], self._clock.now
        self._kill_by(shadow, task, now + vacate_time)
        if shadow.vacate_reason is not None:
            return
        shadow.vacate_reason = reason
        for other, slot in shadow.tasks.items():
            if slot is None:
                continue
            if other == task:
                shadow.slot_name = slot.name
            else:
                self._kill_by(shadow, other, now + slot.vacate_time(shadow.job, self._evaluator))

    def hard_kill(self, task: str) -> None:
        self._signal(task, Signal.HARD_KILL)

    def _kill_by(self, shadow: Shadow, task: str, deadline: float) -> None:
        """Send the soft kill now, and have the hard one sent at the deadline. A deadline only ever comes nearer."""
        earlier = shadow.kill_deadlines.get(task)
        if earlier is not None and earlier <= deadline:
            return
        shadow.kill_deadlines[task] = deadline
        self._changed[shadow] = None
        if earlier is None and deadline > self._clock.now:
            self._signal(task, Signal.SOFT_KILL)
        self._timers.set(task, deadline, HardKillDue(task))

    def _signal(self, task: str, signal: Signal) -> None:
        self._orders.append(partial(self._executor.signal, task, signal))

    # Ending

    def end_task(self, result: TaskResult) -> EndedTask | None:
        """Take a task out of its run; None if the run is over. Call `conclude` once the task's slot has been told."""
        task = result.task
        self._orders.append(partial(self._executor.forget, task))
        shadow = self.by_task.pop(task, None)
        if shadow is None:
            return None
        slot = shadow.tasks.pop(task)
        shadow.suspended.discard(task)
        shadow.kill_deadlines.pop(task, None)
        self._timers.cancel(task)
        self._changed[shadow] = None
        _record_result(shadow, result)
        reason = shadow.vacate_reason
        return EndedTask(
            shadow,
            slot,
            keep_claim=shadow.exit is not None or reason is None or reason.code in _CODES_THAT_KEEP_THE_CLAIM,
            slot_fault=result.reason if result.ending is Ending.SLOT_FAULT else None,
        )

    def conclude(self, shadow: Shadow, last: TaskResult) -> None:
        """End a run that has no task left. If it has some, stop them unless the job is to wait for them."""
        if not shadow.tasks:
            del self.by_run[shadow.run]
            self._tell_queue(shadow, last)
        elif shadow.vacate_reason or (shadow.exit and not _waits_for_all_nodes(shadow.job)):
            self.stop(shadow, None)

    def _tell_queue(self, shadow: Shadow, last: TaskResult) -> None:
        """Report how a run ended. What follows depends on the job's status now, not when the run was stopped."""
        job, queue, now = shadow.job, self._queue, self._clock.now
        ended = now if last.time is None else min(last.time, now)  # the clock may have been set back since
        details: dict[str, Any] = {"slot": shadow.slot_name, **(last.bytes_moved or {})}
        if shadow.exit is not None:
            queue.finish(job, shadow.run, shadow.exit, ended=ended, **details)
            return
        reason = shadow.vacate_reason or VacateReason(VacateCode.LOST, _LOST)
        details["ran"] = max(0, int(ended) - job.integer("JobCurrentStartDate"))
        reason = reason._replace(details=details | dict(reason.details))
        queue.evict(job, shadow.run, reason, ended=ended, has_started=last.has_started)


def _record_result(shadow: Shadow, result: TaskResult) -> None:
    """Note what a task's result says of the whole run: how the job exited, or why the run has failed."""
    if result.ending is Ending.EXITED:
        # The first node's exit is the job's, unless it may have come of another node's being stopped.
        if result.task == shadow.run and (shadow.vacate_reason is None or "RemoteHosts" not in shadow.job):
            shadow.exit = result.exit or Exit(0)
    elif result.ending is Ending.JOB_FAULT and not (shadow.vacate_reason and shadow.vacate_reason.hold_code):
        code = VacateCode.STARTER_ERROR if result.has_started else VacateCode.START_FAILED
        # One node's outputs are missing, so the first node's exit does not complete the job.
        shadow.exit = None
        shadow.vacate_reason = (shadow.vacate_reason or VacateReason(code, ""))._replace(
            text=result.reason,
            hold_code=result.hold_code,
            hold_subcode=result.hold_subcode,
        )
    elif shadow.vacate_reason is not None:
        return
    elif shadow.exit is None or result.ending is not Ending.KILLED:
        code = VacateCode.START_FAILED if result.ending is Ending.SLOT_FAULT else VacateCode.LOST
        shadow.vacate_reason = VacateReason(code, result.reason or _LOST)


def _waits_for_all_nodes(job: Job) -> bool:
    return job.text("ParallelShutdownPolicy").upper() == "WAIT_FOR_ALL"

"""Runs: starting their tasks, stopping them, and reading their results against the job as it is now."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from classad.syntax import parse
from matchmaker.scheduler.execution.executor import Ending, Signal, Task, TaskResult, Usage
from matchmaker.scheduler.model.job import Cause, Exit, Job, Status
from matchmaker.scheduler.model.slot import Slot, Stop

if TYPE_CHECKING:
    from matchmaker.scheduler.core import Scheduler

_ACTIVE = (Status.RUNNING, Status.SUSPENDED)
_MEMORY_USAGE = parse("(ResidentSetSize + 1023) / 1024")
_KEEP_CLAIM = (Cause.HELD, Cause.REMOVED)


@dataclass(slots=True, eq=False)
class Run:
    """`tasks` are those that have not ended, and `deadlines` when each that was told to stop is killed.

    `exit` is set once the job has ended by itself.
    """

    id: str
    job: Job
    where: str
    tasks: dict[str, Slot | None] = field(default_factory=dict)
    deadlines: dict[str, float] = field(default_factory=dict)
    stop: Stop | None = None
    exit: Exit | None = None


class Runs:
    """A result is looked up by its task's id, so one from a run that is over finds nothing to touch."""

    def __init__(self, core: Scheduler) -> None:
        self._core, self._queue = core, core.queue
        self.by_id: dict[str, Run] = {}
        self.by_task: dict[str, Run] = {}
        self.unsaved: dict[str, Run] = {}

    def start(self, job: Job, slots: list[Slot], started: float | None = None) -> None:
        """Run an idle job on claimed, idle slots. With `started`, it is running there already."""
        core, now = self._core, self._core.clock.now
        begun, cpus = now if started is None else started, [slot.number("Cpus", 1) for slot in slots]
        run_id = self._queue.start(job, slots[0].name, started=begun, cpus=sum(cpus))
        run = self.by_id[run_id] = self.unsaved[run_id] = Run(run_id, job, slots[0].name)
        if len(slots) > 1:
            job.set(RemoteHosts=",".join(slot.name for slot in slots))
        job.set(CpusProvisioned=cpus[0], MemoryProvisioned=slots[0].number("Memory"))
        launch = core.executor.start if started is None else core.executor.adopt
        for node, slot in enumerate(slots):
            task = Task(task_id(run_id, node), job, slot.name, cpus[node], node, len(slots), now - begun)
            run.tasks[task.id], self.by_task[task.id] = slot, run
            assert slot.claim is not None
            core.schedd.detach(slot.claim)
            core.startd.activate(slot, job, task.id, begun)
            core.after_commit(partial(launch, task))
        core.list_job(job)
        for slot in slots:
            core.startd.review(slot)

    def follow(self, job: Job) -> None:
        """Stop the job's run if the job, as it now stands, should not be running."""
        run = self.by_id.get(job.run or "")
        if run is None:
            return
        fast = job.gone
        if job.status in _ACTIVE and not job.gone:
            if (request := job.entry("vacaterequested")) is None:
                return
            fast = request == "fast"
            stop = Stop(Cause(job.integer("VacateReasonCode", Cause.VACATED)), job.text("VacateReason"), {})
        elif job.status is Status.REMOVED:
            stop = Stop(Cause.REMOVED, "The job was removed", {})
        else:
            stop = Stop(Cause.HELD, "The job was held", {})
        self.stop(run, stop, fast=fast)

    def stop(self, run: Run, stop: Stop | None, *, fast: bool = False) -> None:
        run.stop = run.stop or stop
        for task, slot in run.tasks.items():
            grace = 0 if fast or slot is None else self._core.startd.policy.vacate_time(slot, run.job)
            self.kill(run, task, self._core.clock.now + grace)

    def evict(self, task: str, stop: Stop, grace: float) -> None:
        """A slot throws its task out, and the rest of a parallel run goes with it."""
        run = self.by_task[task]
        self.kill(run, task, self._core.clock.now + grace)
        if run.stop is None:
            where = run.tasks[task]
            run.where = where.name if where else run.where
            run.stop = stop
            for other, slot in run.tasks.items():
                if other != task and slot is not None:
                    self.kill(
                        run, other, self._core.clock.now + self._core.startd.policy.vacate_time(slot, run.job)
                    )

    def kill(self, run: Run, task: str, deadline: float) -> None:
        """Softly now, and hard at the deadline. A deadline only ever comes nearer."""
        core, earlier = self._core, run.deadlines.get(task)
        if earlier is not None and earlier <= deadline:
            return
        run.deadlines[task], self.unsaved[run.id] = deadline, run
        if earlier is None and deadline > core.clock.now:
            self._signal(task, Signal.SOFT_KILL)
        core.timers.set(("kill", task), deadline, partial(self._signal, task, Signal.HARD_KILL))

    def _signal(self, task: str, signal: Signal) -> None:
        self._core.after_commit(partial(self._core.executor.signal, task, signal))

    def suspend(self, slot: Slot) -> None:
        run = self.by_task[slot.task or ""]
        if slot.task is not None and slot.task not in run.deadlines:
            self._signal(slot.task, Signal.SUSPEND)
            if run.job.status is Status.RUNNING and not run.job.gone:
                self._queue.suspend(run.job)

    def resume(self, slot: Slot) -> None:
        run = self.by_task[slot.task or ""]
        self._signal(slot.task or "", Signal.RESUME)
        paused = any(other and other.suspended_at is not None for other in run.tasks.values())
        if run.job.status is Status.SUSPENDED and not paused:
            self._queue.resume(run.job)

    def measure(self, usage: Usage) -> None:
        run = self.by_task.get(usage.task)
        if run is None or run.job.gone:
            return
        job = run.job
        job.set(ResidentSetSize=usage.resident_kib, MemoryUsage=_MEMORY_USAGE)
        job.set(ImageSize=max(job.integer("ImageSize"), usage.resident_kib))
        self._queue.touch(job)

    def end_task(self, result: TaskResult) -> None:
        core = self._core
        core.after_commit(partial(core.executor.forget, result.task))
        run = self.by_task.pop(result.task, None)
        if run is None:
            return
        slot, self.unsaved[run.id] = run.tasks.pop(result.task), run
        core.timers.cancel(("kill", result.task))
        run.deadlines.pop(result.task, None)
        self._note(run, result)
        if slot is not None:
            if result.ending is Ending.SLOT_FAULT:
                (slot.source or slot).set_fault(result.reason)
                core.touch(slot.source or slot)
            keeps = run.exit is not None or run.stop is None or run.stop.cause in _KEEP_CLAIM
            core.startd.task_ended(slot, keeps)
        if not run.tasks:
            self._end(run, result.time)
        elif run.stop or (run.exit and run.job.text("ParallelShutdownPolicy").upper() != "WAIT_FOR_ALL"):
            self.stop(run, None)

    def _note(self, run: Run, result: TaskResult) -> None:
        """The first node's exit is the job's."""
        if result.ending is Ending.EXITED:
            if result.task == run.id and (run.stop is None or "RemoteHosts" not in run.job):
                run.exit = result.exit or Exit(0)
        elif result.ending is Ending.JOB_FAULT:
            run.stop = run.stop or Stop(
                Cause.START_FAILED, result.reason, {}, result.code or 6, result.subcode
            )
        elif run.exit is None or result.ending is not Ending.KILLED:
            cause = Cause.START_FAILED if result.ending is Ending.SLOT_FAULT else Cause.LOST
            run.stop = run.stop or Stop(cause, result.reason or "The job's processes were lost", {})

    def _end(self, run: Run, ended: float | None) -> None:
        del self.by_id[run.id]
        job, queue = run.job, self._queue
        if run.exit is not None:
            queue.finish(job, run.id, run.exit, ended=ended, slot=run.where)
            return
        stop = run.stop or Stop(Cause.LOST, "The job's processes were lost", {})
        held = stop.hold and job.status in _ACTIVE and not job.gone
        if held:
            queue.hold(job, stop.reason, stop.hold, stop.subcode)
        ran = max(0, int(ended or self._core.clock.now) - job.integer("JobCurrentStartDate"))
        queue.evict(
            job, run.id, stop.cause, stop.reason, ended=ended, slot=run.where, ran=ran, **stop.details
        )


def task_id(run: str, node: int) -> str:
    return f"{run}-{node}" if node else run

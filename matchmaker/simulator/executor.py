"""An executor that runs no process: a job ends when it has had its run time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from matchmaker.scheduler import (
    Clock,
    Ending,
    Exit,
    JobId,
    MemoryUsage,
    Signal,
    Slot,
    Task,
    TaskResult,
    Timers,
)
from matchmaker.simulator.metrics import MetricsRecorder, SimulatedJob

_SUCCESS = Exit(0)


class VirtualExecutor:
    """The scheduler's `TaskExecutor` in a simulation.

    A job starts at once, and stops at once when it is signalled. The tasks of a parallel job act as one.
    """

    def __init__(
        self, clock: Clock, metrics: MetricsRecorder, live_jobs: Mapping[JobId, SimulatedJob]
    ) -> None:
        self._clock = clock
        self._metrics = metrics
        self._live_jobs = live_jobs
        self._completions = Timers[SimulatedJob]()
        self._job_of_task: dict[str, SimulatedJob] = {}
        self._tasks_of_job: dict[SimulatedJob, list[Task]] = {}
        self._results: list[TaskResult | MemoryUsage] = []

    def next_result_time(self) -> float:
        """Return when `collect` will next have a result, or infinity if no job is running."""
        return self._clock.now if self._results else self._completions.next()

    def start(self, task: Task) -> None:
        job = self._job_of_task[task.id] = self._live_jobs[task.job.id]
        tasks = self._tasks_of_job.setdefault(job, [])
        tasks.append(task)
        if len(tasks) == task.nodes:
            self._metrics.record_start(job, [cast("Slot", each.slot) for each in tasks], task.elapsed)
            self._schedule_completion(job)

    adopt = start

    def signal(self, task: str, signal: Signal) -> None:
        if (job := self._job_of_task.get(task)) is None:
            return
        if signal is Signal.SUSPEND:
            self._metrics.set_working(job, working=False)
            self._completions.cancel(job)
        elif signal is Signal.RESUME:
            if job.working_since is None:
                self._metrics.set_working(job, working=True)
                self._schedule_completion(job)
        else:
            self._stop(job, finished=False)

    def collect(self) -> list[TaskResult | MemoryUsage]:
        while (job := self._completions.pop_due(self._clock.now)) is not None:
            self._stop(job, finished=True)
        results, self._results = self._results, []
        return results

    def forget(self, task: str) -> None:
        """Do nothing, since nothing is kept of a task that has ended."""

    def _schedule_completion(self, job: SimulatedJob) -> None:
        self._completions.set(job, self._clock.now + job.work_left, job)

    def _stop(self, job: SimulatedJob, *, finished: bool) -> None:
        self._completions.cancel(job)
        self._metrics.record_stop(job, finished=finished)
        for task in self._tasks_of_job.pop(job):
            del self._job_of_task[task.id]
            self._results.append(
                TaskResult(task.id, Ending.EXITED, _SUCCESS)
                if finished
                else TaskResult(task.id, Ending.KILLED)
            )

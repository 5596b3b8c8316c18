"""An executor that runs no process: a job simply ends when it has had its run time."""

from __future__ import annotations

from functools import partial

from matchmaker.scheduler import Clock, Ending, Exit, JobId, Signal, Task, TaskResult, Timers, Usage
from matchmaker.simulator.metrics import Ledger, Life


class VirtualExecutor:
    """A job starts at once, and stops at once when it is told to. The tasks of a parallel run act as one."""

    def __init__(self, clock: Clock, ledger: Ledger, lives: dict[JobId, Life]) -> None:
        self._clock, self._ledger, self._lives = clock, ledger, lives
        self._endings = Timers()
        self._life_of: dict[str, Life] = {}
        self._tasks: dict[Life, list[Task]] = {}
        self._results: list[TaskResult | Usage] = []

    def next_news(self) -> float:
        return self._clock.now if self._results else self._endings.next()

    def start(self, task: Task) -> None:
        life = self._life_of[task.id] = self._lives[task.job.id]
        tasks = self._tasks.setdefault(life, [])
        tasks.append(task)
        if len(tasks) == task.nodes:
            self._ledger.began(life, sum(each.cpus for each in tasks), task.elapsed)
            self._await_end(life)

    adopt = start

    def _await_end(self, life: Life) -> None:
        self._endings.set(life, self._clock.now + life.work_left, partial(self._end, life, finished=True))

    def signal(self, task: str, signal: Signal) -> None:
        if (life := self._life_of.get(task)) is None:
            return
        if signal is Signal.SUSPEND:
            self._ledger.set_working(life, False)
            self._endings.cancel(life)
        elif signal is not Signal.RESUME:
            self._end(life, finished=False)
        elif life.working_since is None:
            self._ledger.set_working(life, True)
            self._await_end(life)

    def _end(self, life: Life, *, finished: bool) -> None:
        self._endings.cancel(life)
        self._ledger.ended(life, finished)
        for task in self._tasks.pop(life):
            del self._life_of[task.id]
            self._results.append(
                TaskResult(task.id, Ending.EXITED, Exit(0))
                if finished
                else TaskResult(task.id, Ending.KILLED)
            )

    def collect(self) -> list[TaskResult | Usage]:
        while (end := self._endings.pop_due(self._clock.now)) is not None:
            end()
        results, self._results = self._results, []
        return results

    def forget(self, task: str) -> None:
        """Nothing is kept of a task that has ended."""

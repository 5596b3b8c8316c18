"""The executor of real jobs. It starts a supervisor process for each task, and finds it again by the task's folder."""

from __future__ import annotations

import math
import select
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from matchmaker.config import Config
from matchmaker.scheduler.execution.description import Places
from matchmaker.scheduler.execution.executor import Report, Signal, Task
from matchmaker.scheduler.execution.lease import LEASE_FILE
from matchmaker.scheduler.execution.supervised_task import LOOK_SECONDS, SupervisedTask
from matchmaker.scheduler.execution.supervisor import remove_tree
from matchmaker.scheduler.model import JobId


class ProcessExecutor:
    """Runs each task under a supervisor, in a folder of its own within `folder`. It is a `TaskExecutor`.

    `poller` wakes when a supervisor has ended. Jobs' scratch folders go in the config's `EXECUTE`, if it has one,
    and what they keep between runs in `spool`.
    """

    def __init__(self, folder: Path, spool: Path, config: Config) -> None:
        folder.mkdir(0o700, exist_ok=True)
        self._folder, self._spool, self._config = folder.resolve(), spool.resolve(), config
        self.execute_folder = Path(execute).absolute() if (execute := config.explicit("EXECUTE")) else None
        self.poller = select.poll()
        self._tasks: dict[str, SupervisedTask] = {}
        self._reports: list[Report] = []
        self._looked_at = time.monotonic()

    def seconds_until_due(self) -> float:
        """Return when `collect` next has work to do that `poller` will not announce."""
        due = min((each.due for each in self._tasks.values()), default=math.inf)
        return 0 if self._reports else due - time.monotonic()

    def only_waits(self) -> bool:
        """Return whether all the tasks that are left wait for room on a disk, or for another host."""
        return all(each.waits_for for each in self._tasks.values())

    def start(self, task: Task) -> None:
        self._supervised(task).start(self._config)

    def adopt(self, task: Task) -> None:
        self._supervised(task).adopt()

    def _supervised(self, task: Task) -> SupervisedTask:
        if task.id not in self._tasks:
            places = Places(
                home=self._folder / task.id,
                scratch=self._scratch_folder(task.id),
                spool=self._spool / str(task.job.id) / str(task.node),
                lease=self._folder / LEASE_FILE,
            )
            self._tasks[task.id] = SupervisedTask(task, places, self.poller, self._reports.append)
        return self._tasks[task.id]

    def _scratch_folder(self, task: str) -> Path:
        if self.execute_folder is None:
            return self._folder / task / "scratch"
        return self.execute_folder / f"dir_{self._folder.stat().st_ino}_{task}"

    def signal(self, task: str, signal: Signal) -> None:
        if task in self._tasks:
            self._tasks[task].signal(signal)

    def collect(self) -> list[Report]:
        self.attend()
        reports = self._reports.copy()
        self._reports.clear()
        return reports

    def attend(self) -> None:
        """See to each task that needs it. The reports are kept for `collect`."""
        closed, now = dict(self.poller.poll(0)), time.monotonic()
        if is_time_to_look := now - self._looked_at >= LOOK_SECONDS:
            self._looked_at = now
        for each in self._tasks.values():
            try:
                if each.pipe in closed or each.due <= now:
                    each.disconnect()
                    each.go_on()
                elif is_time_to_look and each.pipe is not None:
                    each.read_progress()
            except OSError as error:
                each.wait_out(error)

    def forget(self, task: str) -> None:
        self._tasks.pop(task, None)
        for path in (self._scratch_folder(task), self._folder / task):
            remove_tree(str(path))

    def sweep_tasks(self, known: Container[str]) -> None:
        """Forget the tasks that an earlier daemon had finished with when it died."""
        for path in self._folder.iterdir():
            if path.name not in known and path.is_dir():
                self.forget(path.name)

    def sweep_spool(self, queue: Container[JobId]) -> None:
        """Delete what is kept for jobs that have left the queue."""
        running = {each.task.job.id for each in self._tasks.values()}
        with suppress(OSError):
            for path in self._spool.glob("[0-9]*.[0-9]*"):
                if (job := JobId.parse(path.name)) not in queue and job not in running:
                    remove_tree(str(path))

    def close(self) -> None:
        """Let go of the tasks. They run on, for the next daemon to adopt."""
        for each in self._tasks.values():
            each.disconnect()

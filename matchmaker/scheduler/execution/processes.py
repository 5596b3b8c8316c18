"""The executor of real jobs. It starts a supervisor process for each task, and finds it again by the task's folder."""

from __future__ import annotations

import logging
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from classad import InputError
from matchmaker.config import Config
from matchmaker.scheduler.execution import remains, supervisor
from matchmaker.scheduler.execution.description import Places, describe
from matchmaker.scheduler.execution.executor import (
    Ending,
    JobUpdate,
    MemoryUsage,
    Report,
    Signal,
    Task,
    TaskResult,
)
from matchmaker.scheduler.execution.lease import LEASE_FILE
from matchmaker.scheduler.execution.match_macros import CannotExpand
from matchmaker.scheduler.execution.remains import record_of
from matchmaker.scheduler.model import HoldCode, JobId

MAX_START_ATTEMPTS = 5
_FIRST_BACKOFF_SECONDS = 1.0  # it doubles with each failure
_LOOK_SECONDS = 2.0  # between two looks at the supervisors' records, or at a full disk
_STRAY_SECONDS = 0.01  # between two looks at processes that are being killed
_LEASE_MARGIN_SECONDS = 60  # for another host's supervisor to notice, and to kill its job
# The package is loaded by its own name, since `matchmaker` above it is slow to import.
_SUPERVISOR_COMMAND = (
    *(sys.executable, "-I", "-S", "-c"),
    "import sys; sys.path.append(sys.argv[1]); from supervisor.supervise import main; main()",
    str(Path(supervisor.__file__).parent.parent),
)
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Run:
    """A task from its start until it is forgotten. Times are on the monotonic clock."""

    task: Task
    places: Places
    record: dict[str, Any] | None = None
    """Its description, if this executor started it."""
    pipe: int | None = None
    """Open for as long as it has a supervisor."""
    child: subprocess.Popen[bytes] | None = None
    due: float = math.inf
    """When to see to it, while it has no supervisor and has not ended."""
    failures: int = 0
    unsent_orders: bytes = b""
    is_stopped: bool = False
    is_abandoned: bool = False
    adopted_at: float = 0.0
    peak_kib: int = 0
    checkpoint: int | None = None
    waits_for: str = ""
    last_reports: list[Report] | None = None
    """Set once it has ended."""


class ProcessExecutor:
    """Runs each task under a supervisor, in a folder of its own within `folder`. It is a `TaskExecutor`.

    A supervisor holds the reading end of its task's pipe from before it is born until it dies. So the pipe carries
    orders, proves that the supervisor lives, and wakes `poller` when it has ended. Jobs' scratch folders go in
    the config's `EXECUTE`, if it has one, and what they keep between runs in `spool`.
    """

    def __init__(self, folder: Path, spool: Path, config: Config) -> None:
        folder.mkdir(0o700, exist_ok=True)
        self._folder, self._spool, self._config = folder.resolve(), spool.resolve(), config
        self.execute_folder = Path(execute).absolute() if (execute := config.explicit("EXECUTE")) else None
        self.poller = select.poll()
        self._runs: dict[str, _Run] = {}
        self._reports: list[Report] = []
        self._looked_at = time.monotonic()

    def seconds_until_due(self) -> float:
        """Return when `collect` next has work to do that `poller` will not announce."""
        due = min((run.due for run in self._runs.values()), default=math.inf)
        return 0 if self._reports else due - time.monotonic()

    def only_waits(self) -> bool:
        """Return whether all the tasks that are left wait for room on a disk, or for another host."""
        return all(run.waits_for for run in self._runs.values())

    # Starting

    def start(self, task: Task) -> None:
        run = self._runs[task.id] = _Run(task, self._places(task))
        try:
            run.record, match_attributes = describe(task, run.places, self._config)
        except InputError as error:
            code = HoldCode.Unspecified if isinstance(error, CannotExpand) else HoldCode.FailedToCreateProcess
            self._report_end(
                run, [TaskResult(task.id, Ending.JOB_FAULT, None, str(error), code, has_started=False)]
            )
            return
        if match_attributes:
            self._reports.append(JobUpdate(task.id, match_attributes))
        self._launch(run)

    def _places(self, task: Task) -> Places:
        spool = self._spool / str(task.job.id) / str(task.node)
        return Places(self._folder / task.id, self._scratch_folder(task.id), spool, self._folder / LEASE_FILE)

    def _scratch_folder(self, task: str) -> Path:
        if self.execute_folder is None:
            return self._folder / task / "scratch"
        return self.execute_folder / f"dir_{self._folder.stat().st_ino}_{task}"

    def _launch(self, run: _Run) -> None:
        """Start a supervisor: the task's first, or one that finishes the transfer of its outputs."""
        try:
            if not remains.has_outputs_to_deliver(run.places.home):
                self._make_folders(run)
            self._start_supervisor(run)
        except OSError as error:
            self._disconnect(run)
            cause = f"{error.filename or run.places.home}: {error.strerror}"
            if error.errno in supervisor.DISK_ERRORS:
                self._note_wait(run, supervisor.full_disk(error, run.places.home))
                run.due = time.monotonic() + _LOOK_SECONDS
            elif error.errno not in supervisor.SHORTAGES and error.filename == str(run.places.scratch):
                self._end(run, Ending.SLOT_FAULT, f"Cannot prepare for a job: {cause}", has_started=False)
            else:
                self._back_off(run, cause)

    def _make_folders(self, run: _Run) -> None:
        home = run.places.home
        self._remove_folders(run.task.id)
        home.mkdir()
        run.places.scratch.mkdir(0o700)
        os.mkfifo(home / "orders", 0o600)
        supervisor.write_record(
            f"{home}/{supervisor.TASK}", run.record, durable=bool(run.record and run.record["sandbox"])
        )
        for name in (
            supervisor.LEADER,
            supervisor.PROGRESS,
            supervisor.RESULT,
        ):  # a full disk must not lose these
            supervisor.write_record(f"{home}/{name}", None)

    def _start_supervisor(self, run: _Run) -> None:
        home = run.places.home
        with (
            (home / "orders").open("r+b", buffering=0) as orders,
            (home / remains.ERRORS).open("wb") as errors,
        ):
            self._connect(run)
            run.child = subprocess.Popen(
                [*_SUPERVISOR_COMMAND, home, str(orders.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                pass_fds=[orders.fileno()],
                start_new_session=True,
            )

    def _back_off(self, run: _Run, cause: str) -> None:
        """Try a start again later, or after too many failures give the job the error."""
        run.failures += 1
        if run.failures >= MAX_START_ATTEMPTS:
            reason = f"The job's supervisor failed {run.failures} times: {cause}"
            self._end(
                run, Ending.JOB_FAULT, reason, has_started=remains.has_outputs_to_deliver(run.places.home)
            )
            return
        pause = _FIRST_BACKOFF_SECONDS * 2 ** (run.failures - 1)
        _log.warning(
            "Job %s has no supervisor, and is tried again in %g s: %s", run.task.job.id, pause, cause
        )
        run.due = time.monotonic() + pause

    def _connect(self, run: _Run) -> None:
        run.pipe = os.open(run.places.home / "orders", os.O_WRONLY | os.O_NONBLOCK)
        self.poller.register(run.pipe, select.POLLERR)
        run.due = math.inf
        self._send_orders(run)

    def _reconnect(self, run: _Run) -> bool:
        """Connect to a supervisor that an earlier daemon started, and return whether there is one."""
        try:
            self._connect(run)
        except OSError as error:
            if error.errno in supervisor.SHORTAGES:
                raise
            return False
        return True

    def _disconnect(self, run: _Run) -> None:
        if run.pipe is not None:
            self.poller.unregister(run.pipe)
            os.close(run.pipe)
            run.pipe = None

    def adopt(self, task: Task) -> None:
        run = self._runs.setdefault(task.id, _Run(task, self._places(task), adopted_at=time.monotonic()))
        if run.last_reports is not None:  # the last scheduler collected them, and could not store them
            self._reports += run.last_reports
        elif run.pipe is None and run.due == math.inf:
            run.due = 0

    # While the task runs

    def signal(self, task: str, signal: Signal) -> None:
        if (run := self._runs.get(task)) is None:
            return
        run.is_stopped |= signal in (Signal.SOFT_KILL, Signal.HARD_KILL)
        run.is_abandoned |= signal is Signal.ABANDON
        run.unsent_orders += supervisor.ORDERS[signal.value]
        self._send_orders(run)
        if run.is_stopped and run.due < math.inf:
            run.due = 0

    def _send_orders(self, run: _Run) -> None:
        if run.pipe is not None:
            with suppress(BrokenPipeError, BlockingIOError):
                os.write(run.pipe, run.unsent_orders)
            run.unsent_orders = b""

    def collect(self) -> list[Report]:
        self.attend()
        reports, self._reports = self._reports, []
        return reports

    def attend(self) -> None:
        """See to each task that needs it. The reports are kept for `collect`."""
        closed, now = dict(self.poller.poll(0)), time.monotonic()
        if is_time_to_look := now - self._looked_at >= _LOOK_SECONDS:
            self._looked_at = now
        for run in self._runs.values():
            try:
                if run.pipe in closed:
                    self._disconnect(run)
                    run.due = now
                if run.due <= now:
                    self._see_to(run)
                elif is_time_to_look and run.pipe is not None:
                    self._read_progress(run)
            except OSError as error:  # such as our being out of descriptors, which says nothing of the task
                self._note_wait(run, f"{error.filename or run.places.home}: {error.strerror}")
                run.due = now + _LOOK_SECONDS if run.pipe is None else math.inf

    def _read_progress(self, run: _Run) -> None:
        task, home = run.task.id, run.places.home
        if (kib := record_of(home, supervisor.USAGE) or 0) > run.peak_kib:
            run.peak_kib = kib
            self._reports.append(MemoryUsage(task, kib))
        progress = record_of(home, supervisor.PROGRESS) or {}
        self._note_wait(run, progress.get("waiting", ""))
        if (number := progress.get("checkpoint")) not in (None, run.checkpoint):
            run.checkpoint = number
            attributes = {"CheckpointNumber": number, "JobLastCheckpointTime": progress["checkpoint_time"]}
            self._reports.append(JobUpdate(task, attributes))

    def _note_wait(self, run: _Run, cause: str) -> None:
        if cause and cause != run.waits_for:
            _log.warning("Job %s waits: %s", run.task.job.id, cause)
        run.waits_for = cause

    # Ending

    def _see_to(self, run: _Run) -> None:
        """Go on with a task that has no supervisor: report its result, clean up after it, or start another."""
        home = run.places.home
        if run.child is not None:
            run.child.wait()
        elif self._reconnect(run):
            return
        if (stored := record_of(home, supervisor.RESULT)) is not None:
            self._read_progress(run)
            self._report_end(run, remains.final_reports(run.task.id, stored))
        elif (host := remains.other_host(home)) and time.monotonic() < self._end_of_lease(run):
            self._note_wait(run, f"it may still be running on {host}, until its lease is over")
            run.due = time.monotonic() + _LOOK_SECONDS
        elif strays := remains.stray_processes(home):
            supervisor.send_signal(strays, signal.SIGKILL)
            run.due = time.monotonic() + _STRAY_SECONDS
        else:
            self._replace_supervisor(run)

    def _end_of_lease(self, run: _Run) -> float:
        return run.adopted_at + (run.task.job.number("JobLeaseDuration") or math.inf) + _LEASE_MARGIN_SECONDS

    def _replace_supervisor(self, run: _Run) -> None:
        """Go on with a task that has no result and no process."""
        home, child = run.places.home, run.child
        has_outputs, has_started = (
            remains.has_outputs_to_deliver(home),
            bool(record_of(home, supervisor.LEADER)),
        )
        error = child and (remains.last_error(home) or f"it ended with status {child.returncode}")
        has_crashed = child is not None and child.returncode > 0
        run.child = None
        if has_outputs and not run.is_abandoned:
            if has_crashed:
                self._back_off(run, str(error))
            else:
                self._launch(run)
        elif run.is_stopped:
            self._end(run, Ending.KILLED, has_started=has_started)
        elif has_started and has_crashed:
            self._end(run, Ending.JOB_FAULT, f"The job's supervisor failed: {error}")
        elif has_started or run.record is None:
            self._end(
                run, Ending.LOST, "The job's supervisor died, or never started", has_started=has_started
            )
        elif error:
            self._back_off(run, error)
        else:
            self._launch(run)

    def _end(self, run: _Run, ending: Ending, reason: str = "", *, has_started: bool = True) -> None:
        self._report_end(run, [TaskResult(run.task.id, ending, reason=reason, has_started=has_started)])

    def _report_end(self, run: _Run, reports: list[Report]) -> None:
        supervisor.remove_tree(
            str(run.places.scratch)
        )  # now, since the queue may need its room to store this
        run.due, run.waits_for, run.last_reports = math.inf, "", reports
        self._reports += reports

    def forget(self, task: str) -> None:
        self._runs.pop(task, None)
        self._remove_folders(task)

    def _remove_folders(self, task: str) -> None:
        for path in (self._scratch_folder(task), self._folder / task):
            supervisor.remove_tree(str(path))

    def sweep_tasks(self, known: Container[str]) -> None:
        """Forget the tasks that an earlier daemon had finished with when it died."""
        for path in self._folder.iterdir():
            if path.name not in known and path.is_dir():
                self.forget(path.name)

    def sweep_spool(self, queue: Container[JobId]) -> None:
        """Delete what is kept for jobs that have left the queue."""
        running = {run.task.job.id for run in self._runs.values()}
        with suppress(OSError):
            for path in self._spool.glob("[0-9]*.[0-9]*"):
                if (job := JobId.parse(path.name)) not in queue and job not in running:
                    supervisor.remove_tree(str(path))

    def close(self) -> None:
        """Let go of the tasks. They run on, for the next daemon to adopt."""
        for run in self._runs.values():
            self._disconnect(run)

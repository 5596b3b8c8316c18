"""The daemon's side of one task: starting its supervisor, giving it orders, and going on when it has gone."""

from __future__ import annotations

import logging
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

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
from matchmaker.scheduler.execution.match_macros import CannotExpand
from matchmaker.scheduler.execution.remains import record_of
from matchmaker.scheduler.model import HoldCode

LOOK_SECONDS = 2.0  # between two looks at a supervisor's records, or at a full disk
_MAX_START_ATTEMPTS = 5
_FIRST_BACKOFF_SECONDS = 1.0  # it doubles with each failure
_CRASH_SECONDS = 30  # more, before a delivery that crashed is tried again
_STRAY_SECONDS = 0.01  # between two looks at processes that are being killed
_LEASE_MARGIN_SECONDS = 60  # for another host's supervisor to notice, and to kill its job
# The package is loaded by its own name, since `matchmaker` above it is slow to import.
_SUPERVISOR_COMMAND = (
    *(sys.executable, "-I", "-S", "-c"),
    "import sys; sys.path.append(sys.argv[1]); from supervisor.supervise import main; main()",
    str(Path(supervisor.__file__).parent.parent),
)
_log = logging.getLogger(__name__)


class SupervisedTask:
    """A task from its start or adoption until it is forgotten. It hands its reports to `report`.

    A supervisor holds the reading end of its task's pipe from before it is born until it dies. So the pipe carries
    orders, proves that the supervisor lives, and wakes `poller` when it has ended.
    """

    def __init__(
        self, task: Task, places: Places, poller: select.poll, report: Callable[[Report], None]
    ) -> None:
        self.task = task
        self.pipe: int | None = None
        self.due = math.inf
        """When to call `go_on`, on the monotonic clock. It is infinite while there is a supervisor, and at the end."""
        self.waits_for = ""
        self._places, self._home, self._poller, self._report = places, places.home, poller, report
        self._known_since = time.monotonic()
        self._description: supervisor.TaskRecord | None = None  # an adopted task has none
        self._child: subprocess.Popen[bytes] | None = None
        self._failures = 0
        self._unsent_orders = b""
        self._is_stopped = self._is_abandoned = False
        self._peak_kib = 0
        self._checkpoint = task.job.integer("CheckpointNumber", -1)
        self._last_reports: list[Report] = []

    # Starting

    def start(self, config: Config) -> None:
        try:
            self._description, match_attributes = describe(self.task, self._places, config)
        except InputError as error:
            code = HoldCode.Unspecified if isinstance(error, CannotExpand) else HoldCode.FailedToCreateProcess
            self._end(Ending.JOB_FAULT, str(error), code, has_started=False)
            return
        if match_attributes:
            self._report(JobUpdate(self.task.id, match_attributes))
        self._launch()

    def adopt(self) -> None:
        """Take the task up for a new scheduler. The last one may have collected its end and failed to store it."""
        for report in self._last_reports:
            self._report(report)
        if self.pipe is None and not self._last_reports:
            self.due = 0

    def _launch(self) -> None:
        """Start a supervisor: the task's first, or one that finishes the transfer of its outputs."""
        has_outputs = False
        try:
            if not (has_outputs := remains.has_outputs_to_deliver(self._home)):
                self._make_folders()
            self._start_supervisor()
        except OSError as error:
            self.disconnect()
            if error.errno in supervisor.DISK_ERRORS or has_outputs:
                self.wait_out(error)
            elif error.errno not in supervisor.SHORTAGES and error.filename == str(self._places.scratch):
                self._end(
                    Ending.SLOT_FAULT, f"Cannot prepare for a job: {self._cause(error)}", has_started=False
                )
            else:
                self._back_off(self._cause(error))

    def _make_folders(self) -> None:
        home, description = self._home, self._description
        assert description is not None
        for path in (self._places.scratch, home):
            supervisor.remove_tree(str(path))
        home.mkdir()
        self._places.scratch.mkdir(0o700)
        os.mkfifo(home / "orders", 0o600)
        supervisor.write_record(
            f"{home}/{supervisor.TASK}", description, durable=bool(description["sandbox"])
        )
        # These get their room now, so that a full disk cannot lose the job's exit.
        for name in (supervisor.LEADER, supervisor.PROGRESS, supervisor.RESULT):
            supervisor.write_record(f"{home}/{name}", None)

    def _start_supervisor(self) -> None:
        home = self._home
        with (
            (home / "orders").open("r+b", buffering=0) as orders,
            (home / remains.ERRORS).open("wb") as errors,
        ):
            self._connect()
            self._child = subprocess.Popen(
                [*_SUPERVISOR_COMMAND, home, str(orders.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                pass_fds=[orders.fileno()],
                start_new_session=True,
            )

    def _back_off(self, cause: str) -> None:
        """Try again later, or after too many failures give the job the error."""
        self._failures += 1
        if self._failures >= _MAX_START_ATTEMPTS:
            reason = f"The job's supervisor failed {self._failures} times: {cause}"
            self._end(Ending.JOB_FAULT, reason, has_started=False)
            return
        pause = _FIRST_BACKOFF_SECONDS * 2 ** (self._failures - 1)
        _log.warning(
            "Job %s has no supervisor, and is tried again in %g s: %s", self.task.job.id, pause, cause
        )
        self.due = time.monotonic() + pause

    # The pipe

    def _connect(self) -> None:
        self.pipe = os.open(self._home / "orders", os.O_WRONLY | os.O_NONBLOCK)
        self._poller.register(self.pipe, select.POLLERR)
        self.due, self.waits_for = math.inf, ""
        self._send_orders()

    def _reconnect(self) -> bool:
        """Connect to a supervisor that an earlier daemon started, and return whether there is one."""
        try:
            self._connect()
        except OSError as error:
            if error.errno in supervisor.SHORTAGES:
                raise
            return False
        return True

    def disconnect(self) -> None:
        if self.pipe is not None:
            self._poller.unregister(self.pipe)
            os.close(self.pipe)
            self.pipe = None

    def signal(self, order: Signal) -> None:
        self._is_stopped |= order in (Signal.SOFT_KILL, Signal.HARD_KILL)
        self._is_abandoned |= order is Signal.ABANDON
        self._unsent_orders += supervisor.ORDERS[order.value]
        self._send_orders()
        if self._is_stopped and self.due < math.inf:
            self.due = 0

    def _send_orders(self) -> None:
        if self.pipe is not None:
            with suppress(BrokenPipeError, BlockingIOError):
                os.write(self.pipe, self._unsent_orders)
            self._unsent_orders = b""

    # While it runs

    def read_progress(self) -> None:
        if (kib := record_of(self._home, supervisor.USAGE, 0)) > self._peak_kib:
            self._peak_kib = kib
            self._report(MemoryUsage(self.task.id, kib))
        progress: supervisor.Progress = record_of(self._home, supervisor.PROGRESS, {})
        self._note_wait(progress.get("waiting", ""))
        if "exit" in progress and "JobCurrentStartTransferOutputDate" not in self.task.job:
            self._report(
                JobUpdate(self.task.id, {"JobCurrentStartTransferOutputDate": int(progress["exit"]["time"])})
            )
        if (number := progress.get("checkpoint", -1)) > self._checkpoint:
            self._checkpoint = number
            attributes = {"CheckpointNumber": number, "JobLastCheckpointTime": progress["checkpoint_time"]}
            self._report(JobUpdate(self.task.id, attributes))

    def wait_out(self, error: OSError) -> None:
        """Try again after an error that says nothing of the task, such as the daemon's lack of descriptors."""
        self._wait(self._cause(error))

    def _wait(self, cause: str) -> None:
        self._note_wait(cause)
        if self.pipe is None:
            self.due = time.monotonic() + LOOK_SECONDS

    def _cause(self, error: OSError) -> str:
        if error.errno in supervisor.DISK_ERRORS:
            return supervisor.full_disk(error, self._home)
        return f"{error.filename or self._home}: {error.strerror}"

    def _note_wait(self, cause: str) -> None:
        if cause and not self.waits_for:
            _log.warning("Job %s waits: %s", self.task.job.id, cause)
        self.waits_for = cause

    # With no supervisor

    def go_on(self) -> None:
        """Report the task's result, or kill what is left of it, or start another supervisor."""
        if self._child is not None:
            self._child.wait()
        elif self._reconnect():
            return
        if (stored := record_of(self._home, supervisor.RESULT)) is not None:
            self.read_progress()
            self._report_end(remains.final_reports(self.task.id, stored))
        elif (host := remains.other_host(self._home)) and not self._is_lease_over():
            self._wait(f"it may still be running on {host}, until its lease is over")
        elif strays := remains.stray_processes(self._home):
            supervisor.send_signal(strays, signal.SIGKILL)
            self.due = time.monotonic() + _STRAY_SECONDS
        else:
            self._replace_supervisor()

    def _is_lease_over(self) -> bool:
        if self._is_abandoned:  # a job that was removed will not run twice
            return True
        lease = self.task.job.number("JobLeaseDuration") or math.inf
        return time.monotonic() - self._known_since > lease + _LEASE_MARGIN_SECONDS

    def _replace_supervisor(self) -> None:
        """Go on with a task that has no result and no process."""
        has_outputs = remains.has_outputs_to_deliver(self._home) and not self._is_abandoned
        has_started = bool(record_of(self._home, supervisor.LEADER))
        status = None if self._child is None else self._child.returncode
        error = remains.last_error(self._home) or f"it ended with status {status}"
        has_crashed, self._child = status is not None and status > 0, None
        if has_outputs and has_crashed:
            self._wait(f"its outputs could not be delivered: {error}")
            self.due += _CRASH_SECONDS
        elif has_outputs:
            self._launch()
        elif self._is_stopped:
            self._end(Ending.KILLED, has_started=has_started)
        elif has_started and has_crashed:
            self._end(Ending.JOB_FAULT, f"The job's supervisor failed: {error}")
        elif has_started or self._description is None:
            self._end(Ending.LOST, "The job's supervisor died, or never started", has_started=has_started)
        elif status is not None:
            self._back_off(error)
        else:  # the pause after a failed start is over
            self._launch()

    def _end(
        self,
        ending: Ending,
        reason: str = "",
        hold_code: int = HoldCode.FailedToCreateProcess,
        *,
        has_started: bool = True,
    ) -> None:
        self._report_end([TaskResult(self.task.id, ending, None, reason, hold_code, has_started=has_started)])

    def _report_end(self, reports: list[Report]) -> None:
        supervisor.remove_tree(str(self._places.scratch))  # the queue may need its room to store this
        self.due, self.waits_for, self._last_reports = math.inf, "", reports
        for report in reports:
            self._report(report)

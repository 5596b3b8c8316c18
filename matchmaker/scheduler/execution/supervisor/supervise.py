"""A supervisor's life: it prepares the task's scratch folder, runs the job, and sends its outputs home.

It outlives the daemon, and writes its result once none of the task's processes is left. As a subreaper it stays the
ancestor of all of them, even one that daemonises. If it is killed after the job's exit, the daemon starts another
in the same folder, which only finishes the transfer.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import sys
import time
from collections.abc import Callable

from . import family, task_folder
from .faults import DISK_ERRORS, JobFault, full_disk
from .orders import Lease, Orders
from .spawn import spawn

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import TypeVar

    from .sandbox import Sandbox
    from .shapes import Progress, Result, TaskRecord

    _T = TypeVar("_T")

_PR_SET_CHILD_SUBREAPER = 36
_CHECK_SECONDS = 2.0
_LONGEST_WAIT_FOR_ROOM = 16.0

# Besides the daemon's orders there are `end`, and `lease` once that is over.
_LOSSES = {
    "end": "The job's supervisor was told to end",
    "lease": "The job's lease expired while the daemon was away",
}
# The orders that stop each kind of work. An eviction that stopped a delivery would make a finished job run again.
_STOP_JOB = frozenset(("hard", *_LOSSES))
_STOP_SAVING = _STOP_JOB | {"abandon"}
_STOP_STARTING = _STOP_SAVING | {"soft"}
_STOP_DELIVERY = frozenset(("abandon", "end"))


class _Stopped(Exception):
    """An order has come that ends the work in hand."""


class Supervisor:
    """Runs the task that is described in `folder`. `pipe` is the descriptor of the pipe from the daemon."""

    def __init__(self, folder: str, pipe: int) -> None:
        self._folder = folder
        self._orders = Orders(pipe)
        self._task: TaskRecord = task_folder.read_record(f"{folder}/{task_folder.TASK}")
        self._progress: Progress = task_folder.read_record(f"{folder}/{task_folder.PROGRESS}", {})
        self._result: Result = {"ending": "killed", "started": False, "resident_kib": 0}
        self._lease = Lease(self._task["lease_file"], self._task["lease"])
        self._heard: set[str] = set()
        self._is_suspended = False
        self._checked_at = time.monotonic()

    def run(self) -> None:
        if "exit" in self._progress:
            self._result = self._progress["exit"]
        else:
            self._execute()
        if self._task["sandbox"] and self._result["ending"] == "exited" and not self._deliver_outputs():
            return
        self._given_room(lambda: self._write(task_folder.RESULT, self._result, durable=True), frozenset())
        task_folder.remove_tree(self._task["scratch"])

    # The stages

    def _execute(self) -> None:
        """Prepare the scratch folder and run the job, again after each checkpoint, until it ends or is stopped."""
        plan, result = self._task["sandbox"], self._result
        try:
            self._given_room(self._prepare, _STOP_STARTING)
            while self._run_once() == self._task["checkpoint_code"] and "soft" not in self._heard:
                if plan:
                    self._checkpoint()
            if "soft" not in self._heard:
                result["ending"] = "exited"
            elif plan and plan["saves_on_eviction"] and "abandon" not in self._heard:
                self._given_room(self._sandbox(_STOP_SAVING).save_outputs, _STOP_SAVING)
        except _Stopped:
            if loss := self._heard & _LOSSES.keys():
                result["ending"], result["reason"] = "lost", _LOSSES[min(loss)]
        except JobFault as fault:
            self._blame_job(fault)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        result["user_cpu"], result["system_cpu"], result["time"] = usage.ru_utime, usage.ru_stime, time.time()
        # A child's peak starts at ours, so it says something only if it is higher.
        if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            result["resident_kib"] = max(result["resident_kib"], usage.ru_maxrss)

    def _sandbox(self, stops: frozenset[str]) -> Sandbox:
        from .sandbox import Sandbox  # most jobs run in place, and start sooner without it

        assert self._task["sandbox"] is not None
        return Sandbox(self._folder, self._task["scratch"], self._task["sandbox"], lambda: self._heed(stops))

    def _prepare(self) -> None:
        scratch = self._task["scratch"]
        try:
            for name, text in self._task["ads"].items():
                with open(f"{scratch}/{name}", "w", encoding="utf-8", errors="surrogateescape") as file:
                    file.write(text)
            if self._task["sandbox"]:
                self._result["bytes_received"] = self._sandbox(_STOP_STARTING).fetch_inputs()
        except OSError:
            for name in os.listdir(scratch):  # so as not to keep the room from others while we wait for more
                task_folder.remove_tree(f"{scratch}/{name}")
            raise

    def _run_once(self) -> int:
        """Run the job until its first process ends, kill the others, and return its status."""
        self._heed(_STOP_STARTING)
        process = self._given_room(lambda: spawn(self._task), _STOP_STARTING)
        self._result["started"] = True
        try:
            with contextlib.suppress(OSError):
                start_time = family.status_fields(process.pid)[family.START_TIME].decode()
                self._write(task_folder.LEADER, [process.pid, start_time])
            if self._is_suspended:
                family.stop_descendants()
            status = self._result["status"] = process.returncode = self._watch(process.pid)
        finally:
            family.kill_descendants()
        return status

    def _watch(self, leader: int) -> int:
        while True:
            orders = self._orders.wait(_CHECK_SECONDS)
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == leader:  # it ended by itself, before we could obey these orders
                    self._orders.put_back(orders)
                    return os.waitstatus_to_exitcode(child[1])
            self._obey(orders, _STOP_JOB)

    def _checkpoint(self) -> None:
        self._given_room(self._sandbox(_STOP_SAVING).save_checkpoint, _STOP_SAVING)
        number = self._progress.get("checkpoint", self._task["last_checkpoint"]) + 1
        self._report({"checkpoint": number, "checkpoint_time": int(time.time())})

    def _deliver_outputs(self) -> bool:
        """Send a finished job's outputs home. Return False if that is left to another supervisor."""

        def deliver() -> int:
            return self._sandbox(_STOP_DELIVERY).deliver_outputs(
                self._result["status"], on_synced=lambda: self._report({"unsynced_in": None}, durable=True)
            )

        if "exit" not in self._progress:
            self._report({"exit": self._result, "unsynced_in": task_folder.boot_id()})
        try:
            self._result["bytes_sent"] = self._given_room(deliver, _STOP_DELIVERY)
        except JobFault as fault:
            self._blame_job(fault)
        except _Stopped:
            return "abandon" in self._heard
        return True

    def _blame_job(self, fault: JobFault) -> None:
        self._result["ending"], self._result["reason"] = "job fault", str(fault)
        self._result["code"], self._result["subcode"] = fault.hold_code, fault.subcode

    # What goes on meanwhile

    def _heed(self, stops: frozenset[str], seconds: float = 0) -> None:
        self._obey(self._orders.wait(seconds), stops)

    def _obey(self, orders: list[str], stops: frozenset[str]) -> None:
        """Pass orders on to the job's processes and look after them. Raise `_Stopped` once one of `stops` has come."""
        for order in orders:
            self._heard.add(order)
            if order == "soft":
                family.signal_descendants(self._task["kill_signal"])
            if order == "suspend":
                self._is_suspended = True
                family.stop_descendants()
            elif order in ("soft", "resume"):  # a stopped process cannot act on a kill
                self._is_suspended = False
                family.signal_descendants(signal.SIGCONT)
        if time.monotonic() - self._checked_at >= _CHECK_SECONDS:
            self._checked_at = time.monotonic()
            self._measure()
            if self._lease.is_over():
                self._heard.add("lease")
            if not os.path.exists(self._folder):  # the pool has been deleted
                self._heard.add("end")
        if self._heard & stops:
            raise _Stopped

    def _measure(self) -> None:
        """Tell the daemon of the task's memory whenever that is well above its last peak."""
        if (kib := family.resident_kib_of_descendants()) > self._result["resident_kib"] * 1.05:
            self._result["resident_kib"] = kib
            with contextlib.suppress(OSError):
                self._write(task_folder.USAGE, kib)

    def _given_room(self, work: Callable[[], _T], stops: frozenset[str]) -> _T:
        """Do some work. Whenever a disk is too full for it, tell the daemon, wait, and try again."""
        pause = 0.5
        while True:
            try:
                done = work()
            except OSError as error:
                if error.errno not in DISK_ERRORS:
                    raise
                self._report({"waiting": full_disk(error, self._task["scratch"])})
                self._heed(stops, pause)
                pause = min(pause * 2, _LONGEST_WAIT_FOR_ROOM)
            else:
                if self._progress.get("waiting"):
                    self._report({"waiting": ""})
                return done

    def _report(self, progress: Progress, *, durable: bool = False) -> None:
        self._progress.update(progress)
        with contextlib.suppress(OSError):  # a file system that copies on write needs room even for this
            self._write(task_folder.PROGRESS, self._progress, durable=durable)

    def _write(self, name: str, value: object, *, durable: bool = False) -> None:
        task_folder.write_record(f"{self._folder}/{name}", value, durable=durable)


def main() -> None:
    folder, pipe = sys.argv[-2], int(sys.argv[-1])
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    Supervisor(folder, pipe).run()

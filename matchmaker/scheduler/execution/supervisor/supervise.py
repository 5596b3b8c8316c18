"""A supervisor's life: it prepares the task's scratch folder, runs the job, and sends its outputs home.

It outlives the daemon, and writes its result once none of the task's processes is left. As a subreaper it stays the
ancestor of all of them, even one that daemonises. If it is killed after the job's exit, the daemon starts another
in the same folder, which only finishes the transfer.
"""

import contextlib
import ctypes
import os
import resource
import signal
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

from . import family
from .faults import DISK_ERRORS, JobFault, full_disk
from .orders import Lease, Orders
from .sandbox import Sandbox
from .spawn import spawn
from .task_folder import (
    LEADER,
    PROGRESS,
    RESULT,
    TASK,
    USAGE,
    boot_id,
    read_record,
    remove_tree,
    write_record,
)

_T = TypeVar("_T")
_PR_SET_CHILD_SUBREAPER = 36
_CHECK_SECONDS = 2.0
_LONGEST_WAIT_FOR_ROOM = 16.0

# Besides the daemon's orders there are `end`, and `lease` once that is over.
_LOSSES = {
    "end": "The job's supervisor was told to end",
    "lease": "The job's lease expired while the daemon was away",
}
_STOP_AT_ONCE = frozenset(("hard", *_LOSSES))
_STOP = _STOP_AT_ONCE | {"soft"}


class _Stopped(Exception):
    """An order has come that ends the work in hand."""


class Supervisor:
    """Runs the task that is described in `folder`. `pipe` is the descriptor of the pipe from the daemon."""

    def __init__(self, folder: str, pipe: int) -> None:
        self._folder = folder
        self._orders = Orders(pipe)
        self._task = task = read_record(f"{folder}/{TASK}")
        self._progress: dict[str, Any] = read_record(f"{folder}/{PROGRESS}") or {}
        self._lease = Lease(task["lease_file"], task["lease"])
        self._sandbox = task["sandbox"] and Sandbox(folder, task["scratch"], task["sandbox"], self._heed)
        self._heard: set[str] = set()
        self._stops_at = _STOP
        """The orders that end the work in hand."""
        self._is_suspended = False
        self._checked_at = time.monotonic()
        self._result: dict[str, Any] = {"ending": "killed", "started": False, "resident_kib": 0}

    def run(self) -> None:
        if "exit" in self._progress:
            self._result = self._progress["exit"]
        else:
            self._execute()
        if self._sandbox and self._result["ending"] == "exited" and not self._deliver_outputs():
            return
        self._stops_at = frozenset()
        self._given_room(lambda: self._write(RESULT, self._result, durable=True))
        remove_tree(self._task["scratch"])

    # The stages

    def _execute(self) -> None:
        """Prepare the scratch folder and run the job, again after each checkpoint, until it ends or is stopped."""
        try:
            self._given_room(self._prepare)
            while self._run_once() == self._task["checkpoint_code"] and "soft" not in self._heard:
                self._checkpoint()
            if "soft" not in self._heard:
                self._result["ending"] = "exited"
            elif self._sandbox and self._task["sandbox"]["saves_on_eviction"]:
                self._given_room(self._sandbox.save_outputs)
        except _Stopped:
            if loss := self._heard & _LOSSES.keys():
                self._result |= {"ending": "lost", "reason": _LOSSES[min(loss)]}
        except JobFault as fault:
            self._blame_job(fault)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._result |= {"user_cpu": usage.ru_utime, "system_cpu": usage.ru_stime, "time": time.time()}
        # A child's peak starts at ours, so it says something only if it is higher.
        if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            self._result["resident_kib"] = max(self._result["resident_kib"], usage.ru_maxrss)

    def _prepare(self) -> None:
        scratch = self._task["scratch"]
        try:
            for name, text in self._task["ads"].items():
                with open(f"{scratch}/{name}", "w", encoding="utf-8", errors="surrogateescape") as file:
                    file.write(text)
            if self._sandbox:
                self._result["bytes_received"] = self._sandbox.fetch_inputs()
        except OSError:
            for name in os.listdir(scratch):  # so as not to keep the room from others while we wait for more
                remove_tree(f"{scratch}/{name}")
            raise

    def _run_once(self) -> int:
        """Run the job until its first process ends, kill the others, and return its status."""
        self._stops_at = _STOP
        self._heed()
        process = self._given_room(lambda: spawn(self._task))
        self._stops_at = _STOP_AT_ONCE
        self._result["started"] = True
        try:
            with contextlib.suppress(OSError):
                start_time = family.status_fields(process.pid)[family.START_TIME].decode()
                self._write(LEADER, [process.pid, start_time])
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
            self._obey(orders)

    def _checkpoint(self) -> None:
        if self._sandbox:
            self._given_room(self._sandbox.save_checkpoint)
            number = self._progress.get("checkpoint", self._task["last_checkpoint"]) + 1
            self._report(checkpoint=number, checkpoint_time=int(time.time()))

    def _deliver_outputs(self) -> bool:
        """Send a finished job's outputs home. Return False if that is left to another supervisor.

        No eviction stops this, or the job would run again. Only its removal does.
        """
        self._stops_at = frozenset(("abandon", "end"))
        if "exit" not in self._progress:
            self._report(exit=self._result, unsynced_in=boot_id())
        try:
            self._result["bytes_sent"] = self._given_room(
                lambda: self._sandbox.deliver_outputs(
                    self._result["status"], on_synced=lambda: self._report(durable=True, unsynced_in=None)
                )
            )
        except JobFault as fault:
            self._blame_job(fault)
        except _Stopped:
            return "abandon" in self._heard
        return True

    def _blame_job(self, fault: JobFault) -> None:
        self._result |= {"ending": "job fault", "reason": str(fault)}
        self._result |= {"code": fault.hold_code, "subcode": fault.subcode}

    # What goes on meanwhile

    def _heed(self, seconds: float = 0) -> None:
        self._obey(self._orders.wait(seconds))

    def _obey(self, orders: list[str]) -> None:
        """Pass orders on to the job's processes, look after them, and raise `_Stopped` if the work is to end."""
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
        if self._heard & self._stops_at:
            raise _Stopped

    def _measure(self) -> None:
        """Tell the daemon of the task's memory whenever that is well above its last peak."""
        if (kib := family.resident_kib_of_descendants()) > self._result["resident_kib"] * 1.05:
            self._result["resident_kib"] = kib
            with contextlib.suppress(OSError):
                self._write(USAGE, kib)

    def _given_room(self, work: Callable[[], _T]) -> _T:
        """Do some work. Whenever a disk is too full for it, tell the daemon, wait, and try again."""
        pause = 0.5
        while True:
            try:
                done = work()
            except OSError as error:
                if error.errno not in DISK_ERRORS:
                    raise
                self._report(waiting=full_disk(error, self._task["scratch"]))
                self._heed(pause)
                pause = min(pause * 2, _LONGEST_WAIT_FOR_ROOM)
            else:
                if self._progress.get("waiting"):
                    self._report(waiting="")
                return done

    def _report(self, *, durable: bool = False, **progress: object) -> None:
        self._progress |= progress
        with contextlib.suppress(OSError):  # a file system that copies on write needs room even for this
            self._write(PROGRESS, self._progress, durable=durable)

    def _write(self, name: str, value: object, *, durable: bool = False) -> None:
        write_record(f"{self._folder}/{name}", value, durable=durable)


def main() -> None:
    folder, pipe = sys.argv[-2], int(sys.argv[-1])
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    Supervisor(folder, pipe).run()

"""The executor for real jobs: a supervisor process for each task, found again through the task's folder."""

from __future__ import annotations

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from classad import InputError
from matchmaker.scheduler.execution import supervisor
from matchmaker.scheduler.execution.executor import Ending, Signal, Task, TaskResult, Usage
from matchmaker.scheduler.model.job import Exit, HoldCode
from matchmaker.scheduler.submit import command_line

_MARK = "_MATCHMAKER_TASK"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_USAGE_SECONDS = 2.0


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


class ProcessExecutor:
    """A supervisor holds the reading end of its task's pipe from before it is born until it dies.

    So the pipe carries orders, proves that the supervisor lives, and wakes `poller` when it has ended.
    """

    def __init__(self, folder: Path, scratch: Path | None = None) -> None:
        folder.mkdir(0o700, exist_ok=True)
        self._folder, self._scratch, self._lease = folder.resolve(), scratch, folder.resolve() / "lease"
        self.poller = select.poll()
        self._pipes: dict[str, int] = {}
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._peaks: dict[str, int] = {}
        self._orphaned: set[str] = set()
        self._reports: list[TaskResult | Usage] = []
        self._measured = time.monotonic()

    @property
    def has_news(self) -> bool:
        return bool(self._reports or self._orphaned)

    def renew_leases(self) -> None:
        with suppress(OSError):
            self._lease.touch()

    def start(self, task: Task) -> None:
        home = self._folder / task.id
        try:
            description = self._describe(task, home)
            home.mkdir()
            self._scratch_of(task.id).mkdir(0o700)
            (home / "task.json").write_text(json.dumps(description), "ascii")
            os.mkfifo(home / "orders", 0o600)
            self.renew_leases()
            self._launch(task.id, home)
        except InputError as error:
            code = HoldCode.FailedToCreateProcess
            self._reports.append(
                TaskResult(task.id, Ending.JOB_FAULT, reason=f"Cannot run the job: {error}", code=code)
            )
        except OSError as error:
            reason = f"Cannot prepare for a job: {error.filename or home}: {error.strerror}"
            self._reports.append(TaskResult(task.id, Ending.SLOT_FAULT, reason=reason))

    def _launch(self, task: str, home: Path) -> None:
        orders = os.open(home / "orders", os.O_RDWR)
        try:
            self._connect(task)
            self._children[task] = subprocess.Popen(
                [sys.executable, "-I", "-S", supervisor.__file__, home, str(orders)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[orders],
                start_new_session=True,
            )
        except OSError:
            self._disconnect(task)
            raise
        finally:
            os.close(orders)

    def _scratch_of(self, task: str) -> Path:
        if self._scratch is None:
            return self._folder / task / "scratch"
        return self._scratch / f"dir_{self._folder.stat().st_ino}_{task}"

    def _describe(self, task: Task, home: Path) -> dict[str, Any]:
        line, scratch = command_line(task.job, node=task.node), str(self._scratch_of(task.id))
        usual = {"PATH": "/usr/local/bin:/usr/bin:/bin", "TMPDIR": scratch}
        usual |= dict.fromkeys(_THREAD_VARIABLES, str(max(1, int(task.cpus))))
        ours = {"_CONDOR_SCRATCH_DIR": scratch, "_CONDOR_SLOT": task.slot.partition("@")[0], _MARK: str(home)}
        ours |= {"_CONDOR_PROCNO": str(task.node), "_CONDOR_NPROCS": str(task.nodes)}
        return asdict(line) | {
            "env": usual | line.env | ours,
            "kill_signal": signal.Signals.__members__.get(task.job.text("KillSig"), signal.SIGTERM),
            "lease": task.job.number("JobLeaseDuration"),
            "lease_file": str(self._lease),
        }

    def _connect(self, task: str) -> None:
        self._pipes[task] = os.open(self._folder / task / "orders", os.O_WRONLY | os.O_NONBLOCK)
        self.poller.register(self._pipes[task], select.POLLERR)

    def _disconnect(self, task: str) -> None:
        if (pipe := self._pipes.pop(task, None)) is not None:
            self.poller.unregister(pipe)
            os.close(pipe)

    def adopt(self, task: Task) -> None:
        try:
            self._connect(task.id)
        except OSError:
            self._orphaned.add(task.id)

    def signal(self, task: str, signal: Signal) -> None:
        if task in self._pipes:
            with suppress(BrokenPipeError, BlockingIOError):
                os.write(self._pipes[task], supervisor.ORDERS[signal.value])

    def collect(self) -> list[TaskResult | Usage]:
        closed = dict(self.poller.poll(0))
        for task in [task for task, pipe in self._pipes.items() if pipe in closed]:
            self._disconnect(task)
            self._orphaned.add(task)
            if task in self._children:
                self._children.pop(task).wait()
        for task in sorted(self._orphaned):
            self._conclude(task)
        if time.monotonic() - self._measured >= _USAGE_SECONDS:
            self._measured = time.monotonic()
            for task in self._pipes:
                if (kib := _read(self._folder / task / "usage.json") or 0) > self._peaks.get(task, 0):
                    self._peaks[task] = kib
                    self._reports.append(Usage(task, kib))
        reports, self._reports = self._reports, []
        return reports

    def _conclude(self, task: str) -> None:
        """For a task with no supervisor. Without a result, it has ended only when no stray process is left."""
        home = self._folder / task
        if (stored := _read(home / "result.json")) is not None:
            status = stored.get("status", 0)
            code, number = (status, None) if status >= 0 else (None, -status)
            outcome = Exit(code, number, stored["user_cpu"], stored["system_cpu"])
            fault = stored.get("reason", ""), stored.get("code", 0), stored.get("subcode") or 0
            self._reports.append(Usage(task, stored["resident_kib"]))
            self._reports.append(
                TaskResult(task, Ending(stored["ending"]), outcome, *fault, time=stored["time"])
            )
        elif strays := _strays(home):
            supervisor.send(strays, signal.SIGKILL)
            return
        else:
            self._reports.append(
                TaskResult(task, Ending.LOST, reason="The job's supervisor died, or never started")
            )
        self._orphaned.remove(task)

    def forget(self, task: str) -> None:
        self._peaks.pop(task, None)
        for path in (self._scratch_of(task), self._folder / task):
            shutil.rmtree(path, ignore_errors=True)

    def sweep(self, known: set[str]) -> None:
        """Forget the tasks that an earlier daemon had finished with when it died."""
        for path in self._folder.iterdir():
            if path.name not in known and path.is_dir():
                self.forget(path.name)

    def close(self) -> None:
        """The tasks go on, for the next daemon."""
        for task in list(self._pipes):
            self._disconnect(task)


def _strays(home: Path) -> list[int]:
    """The processes that bear a task's mark, and the family of its first process if that still lives."""
    mark = os.fsencode(f"{_MARK}={home}")
    found = [
        pid for pid in supervisor.all_processes() if mark in supervisor.proc_file(pid, "environ").split(b"\0")
    ]
    leader, born = _read(home / "leader.json") or (0, "")
    if (fields := supervisor.status_fields(leader)) and fields[19].decode() == born and fields[0] != b"Z":
        found.append(leader)
    return found + [child for pid in found for child in supervisor.descendants(pid)]

"""The executor of real jobs. It starts a supervisor process for each task, and finds it again by the task's folder."""

from __future__ import annotations

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from classad import InputError
from matchmaker.scheduler.execution import supervisor
from matchmaker.scheduler.execution.executor import Ending, MemoryUsage, Signal, Task, TaskResult
from matchmaker.scheduler.execution.launch import command_line
from matchmaker.scheduler.model import Exit, HoldCode

_TASK_VARIABLE = "_MATCHMAKER_TASK"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_USAGE_SECONDS = 2.0
_NO_GPU = "10000"  # HTCondor's ordinal that no GPU has. With the variables unset, a job would see them all.


def _read_json(path: Path) -> Any:
    """Return what a supervisor has written, or None if the file is missing or incomplete."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def _device_variables(devices: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return the environment that tells a job which devices are its own, as under HTCondor's defaults."""
    variables = {f"_CONDOR_Assigned{name}": ",".join(ids) for name, ids in devices.items() if ids}
    if "GPUs" in devices:
        gpus = variables.setdefault("_CONDOR_AssignedGPUs", _NO_GPU)
        variables["CUDA_VISIBLE_DEVICES"] = gpus.replace("CUDA", "")
        variables["GPU_DEVICE_ORDINAL"] = gpus.replace("CUDA", "").replace("OCL", "")
    return variables


class ProcessExecutor:
    """Runs each task under a supervisor, in a folder of its own within `folder`. It is a `TaskExecutor`.

    A supervisor holds the reading end of its task's pipe from before it is born until it dies. So the pipe carries
    orders, proves that the supervisor lives, and wakes `poller` when it has ended. Jobs' scratch folders go in
    `scratch`, if that is given.
    """

    def __init__(self, folder: Path, scratch: Path | None = None) -> None:
        folder.mkdir(0o700, exist_ok=True)
        self._folder = folder.resolve()
        self._scratch = scratch
        self._lease = self._folder / "lease"
        self.poller = select.poll()
        self._pipes: dict[str, int] = {}
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._peak_kib: dict[str, int] = {}
        self._unsupervised: set[str] = set()
        self._reports: list[TaskResult | MemoryUsage] = []
        self._usage_read_at = time.monotonic()

    @property
    def has_reports(self) -> bool:
        """Whether `collect` has work to do that `poller` will not announce."""
        return bool(self._reports or self._unsupervised)

    def renew_leases(self) -> None:
        """Show the supervisors that the daemon is alive."""
        with suppress(OSError):
            self._lease.touch()

    def start(self, task: Task) -> None:
        home = self._folder / task.id
        try:
            description = self._task_description(task, home)
            home.mkdir()
            self._scratch_folder(task.id).mkdir(0o700)
            (home / "task.json").write_text(json.dumps(description), "ascii")
            os.mkfifo(home / "orders", 0o600)
            self.renew_leases()
            self._launch(task.id, home)
        except InputError as error:
            code = HoldCode.FailedToCreateProcess
            self._reports.append(
                TaskResult(task.id, Ending.JOB_FAULT, reason=f"Cannot run the job: {error}", hold_code=code)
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

    def _scratch_folder(self, task: str) -> Path:
        if self._scratch is None:
            return self._folder / task / "scratch"
        return self._scratch / f"dir_{self._folder.stat().st_ino}_{task}"

    def _task_description(self, task: Task, home: Path) -> dict[str, Any]:
        """Return the content of a supervisor's `task.json`."""
        line, scratch = command_line(task.job, node=task.node), str(self._scratch_folder(task.id))
        defaults = {"PATH": "/usr/local/bin:/usr/bin:/bin", "TMPDIR": scratch}
        defaults |= dict.fromkeys(_THREAD_VARIABLES, str(max(1, int(task.cpus))))
        overrides = {
            "_CONDOR_SCRATCH_DIR": scratch,
            "_CONDOR_SLOT": task.slot.partition("@")[0],
            _TASK_VARIABLE: str(home),
        }
        overrides |= {"_CONDOR_PROCNO": str(task.node), "_CONDOR_NPROCS": str(task.nodes)}
        return asdict(line) | {
            "env": defaults | line.env | overrides | _device_variables(task.devices),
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
            self._unsupervised.add(task.id)

    def signal(self, task: str, signal: Signal) -> None:
        if task in self._pipes:
            with suppress(BrokenPipeError, BlockingIOError):
                os.write(self._pipes[task], supervisor.ORDERS[signal.value])

    def collect(self) -> list[TaskResult | MemoryUsage]:
        closed = dict(self.poller.poll(0))
        for task in [task for task, pipe in self._pipes.items() if pipe in closed]:
            self._disconnect(task)
            self._unsupervised.add(task)
            if task in self._children:
                self._children.pop(task).wait()
        for task in sorted(self._unsupervised):
            self._report_end(task)
        if time.monotonic() - self._usage_read_at >= _USAGE_SECONDS:
            self._usage_read_at = time.monotonic()
            for task in self._pipes:
                if (kib := _read_json(self._folder / task / "usage.json") or 0) > self._peak_kib.get(task, 0):
                    self._peak_kib[task] = kib
                    self._reports.append(MemoryUsage(task, kib))
        reports, self._reports = self._reports, []
        return reports

    def _report_end(self, task: str) -> None:
        """Report the end of a task whose supervisor is gone. If it left no result, first kill all that is left."""
        home = self._folder / task
        if (stored := _read_json(home / "result.json")) is not None:
            self._reports += [MemoryUsage(task, stored["resident_kib"]), _result_from(task, stored)]
        elif strays := _stray_processes(home):
            supervisor.send_signal(strays, signal.SIGKILL)
            return
        else:
            self._reports.append(
                TaskResult(task, Ending.LOST, reason="The job's supervisor died, or never started")
            )
        self._unsupervised.remove(task)

    def forget(self, task: str) -> None:
        self._peak_kib.pop(task, None)
        for path in (self._scratch_folder(task), self._folder / task):
            shutil.rmtree(path, ignore_errors=True)

    def sweep(self, known: set[str]) -> None:
        """Forget the tasks that an earlier daemon had finished with when it died."""
        for path in self._folder.iterdir():
            if path.name not in known and path.is_dir():
                self.forget(path.name)

    def close(self) -> None:
        """Let go of the tasks. They run on, for the next daemon to adopt."""
        for task in list(self._pipes):
            self._disconnect(task)


def _result_from(task: str, stored: dict[str, Any]) -> TaskResult:
    """Read a supervisor's `result.json`. A negative status is the signal that ended the process."""
    status = stored.get("status", 0)
    code, signal_number = (status, None) if status >= 0 else (None, -status)
    return TaskResult(
        task,
        Ending(stored["ending"]),
        Exit(code, signal_number, stored["user_cpu"], stored["system_cpu"]),
        reason=stored.get("reason", ""),
        hold_code=stored.get("code", 0),
        hold_subcode=stored.get("subcode") or 0,
        time=stored["time"],
    )


def _stray_processes(home: Path) -> list[int]:
    """Return the processes whose environment names the task, its first process, and the descendants of those."""
    mark = os.fsencode(f"{_TASK_VARIABLE}={home}")
    found = [
        pid for pid in supervisor.all_processes() if mark in supervisor.proc_file(pid, "environ").split(b"\0")
    ]
    leader, start_time = _read_json(home / "leader.json") or (0, "")
    fields = supervisor.status_fields(leader)
    # A later process may have the same id, but not the same start time.
    if fields and fields[supervisor.START_TIME].decode() == start_time and fields[supervisor.STATE] != b"Z":
        found.append(leader)
    return found + [child for pid in found for child in supervisor.descendants(pid)]

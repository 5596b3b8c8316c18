"""The process that stands over one task, and outlives the daemon. It runs as a script, on the standard library.

It reads `task.json` in its folder, obeys one-letter orders from a pipe, and writes `result.json` once none
of the task's processes is left. As a subreaper it stays the ancestor of all of them, even one that daemonises.
"""

# Importing pathlib would slow the start of every job.
# ruff: noqa: PTH105, PTH110, PTH116, PTH123, PTH208

import contextlib
import ctypes
import json
import os
import resource
import select
import signal
import sys
import time
from typing import Any

ORDERS = {"soft": b"t", "hard": b"k", "suspend": b"s", "resume": b"c"}
_PR_SET_CHILD_SUBREAPER = 36
_LOOK_SECONDS = 2.0
_WRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND


def proc_file(pid: int | str, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def status_fields(pid: int) -> list[bytes]:
    """Those of /proc/PID/stat from the state on; none if the process is gone."""
    return proc_file(pid, "stat").rpartition(b")")[2].split()


def all_processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdecimal()]


def descendants(root: int) -> list[int]:
    found, children = [root], dict[int, list[int]]()
    listed = os.path.exists(f"/proc/self/task/{os.getpid()}/children")  # not every kernel has it
    for pid in [] if listed else all_processes():
        if fields := status_fields(pid):
            children.setdefault(int(fields[1]), []).append(pid)
    for pid in found:
        found += children.get(pid, [])
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task") if listed else []:
                found += map(int, proc_file(pid, f"task/{thread}/children").split())
    return found[1:]


def send(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


class CannotStart(Exception):
    """Its arguments are a reason, a hold code and an errno."""


def _open(path: str, flags: int, code: int) -> int:
    try:
        descriptor = os.open(path, flags | os.O_NONBLOCK, 0o666)  # a pipe with no other end must not stall us
    except OSError as error:
        raise CannotStart(f"Cannot open {path}: {error.strerror}", code, error.errno) from None
    os.set_blocking(descriptor, True)
    return descriptor


def spawn(task: dict[str, Any]) -> int:
    try:
        os.chdir(task["cwd"])
    except OSError as error:
        raise CannotStart(
            f"Cannot enter the directory {task['cwd']}: {error.strerror}", 14, error.errno
        ) from None
    streams = [
        _open(task["stdin"], os.O_RDONLY, 8),
        *(_open(task[name], _WRITE, 7) for name in ("stdout", "stderr")),
    ]
    actions = [(os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(streams)]
    usual = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
    program = task["argv"][0]
    try:
        return os.posix_spawn(
            program, task["argv"], task["env"], file_actions=actions, setsid=True, setsigdef=usual
        )
    except OSError as error:
        raise CannotStart(f"Cannot run {program}: {error.strerror}", 6, error.errno) from None
    finally:
        for descriptor in streams:
            os.close(descriptor)


class Supervisor:
    def __init__(self, folder: str, orders: int) -> None:
        self.folder, self.orders = folder, orders
        with open(f"{folder}/task.json", encoding="ascii") as file:
            self.task = json.load(file)
        self.result: dict[str, Any] = {"ending": "exited"}
        self.peak_kib = 0

    def write(self, name: str, value: object) -> None:
        with open(f"{self.folder}/draft", "w", encoding="ascii") as file:
            json.dump(value, file)
            if name == "result.json":
                file.flush()
                os.fsync(file.fileno())
        os.replace(f"{self.folder}/draft", f"{self.folder}/{name}")

    def run(self) -> None:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        alarm, bell = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(bell)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        try:
            self.watch(spawn(self.task), alarm)
        except CannotStart as fault:
            self.result = dict(
                zip(("reason", "code", "subcode"), fault.args, strict=True), ending="job fault"
            )
        except ValueError as error:
            self.result = {"ending": "job fault", "reason": f"Cannot run the job: {error}", "code": 6}
        finally:
            self.kill_the_rest()
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.result |= {"user_cpu": usage.ru_utime, "system_cpu": usage.ru_stime, "time": time.time()}
        # A child's peak starts at ours, so it says something only if it is higher.
        if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            self.peak_kib = max(self.peak_kib, usage.ru_maxrss)
        self.write("result.json", self.result | {"resident_kib": self.peak_kib})

    def watch(self, main: int, alarm: int) -> None:
        with contextlib.suppress(OSError):
            self.write("leader.json", [main, status_fields(main)[19].decode()])
        poller, looked = select.poll(), time.monotonic()
        for descriptor in (self.orders, alarm):
            poller.register(descriptor, select.POLLIN)
        while True:
            ready = dict(poller.poll(_LOOK_SECONDS * 1000))
            heard = os.read(alarm, 4096) if alarm in ready else b""
            if self.reap(main):
                return
            if set(heard) - {signal.SIGCHLD}:
                self.result = {"ending": "lost", "reason": "The job's supervisor was told to end"}
                return
            for order in os.read(self.orders, 4096) if self.orders in ready else b"":
                self.obey(bytes([order]))
            if time.monotonic() - looked >= _LOOK_SECONDS:
                looked = time.monotonic()
                self.measure()
                if self.lease_is_over():
                    self.result = {
                        "ending": "lost",
                        "reason": "The job's lease expired while the daemon was away",
                    }
                    return

    def reap(self, main: int) -> bool:
        """Whether the job's first process has ended."""
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == main:
                self.result["status"] = os.waitstatus_to_exitcode(ended[1])
                return True
        return False

    def obey(self, order: bytes) -> None:
        family = descendants(os.getpid())
        if order in (ORDERS["soft"], ORDERS["hard"]):
            self.result["ending"] = "killed"
            send(family, self.task["kill_signal"] if order == ORDERS["soft"] else signal.SIGKILL)
        if order != ORDERS["suspend"]:
            send(family, signal.SIGCONT)
            return
        stopped: set[int] = set()
        while running := set(descendants(os.getpid())) - stopped:  # one may fork just before it stops
            send(list(running), signal.SIGSTOP)
            stopped |= running

    def measure(self) -> None:
        pages = sum(int(fields[21]) for pid in descendants(os.getpid()) if (fields := status_fields(pid)))
        if (kib := pages * resource.getpagesize() // 1024) > self.peak_kib * 1.05:
            self.peak_kib = kib
            with contextlib.suppress(OSError):
                self.write("usage.json", kib)

    def lease_is_over(self) -> bool:
        try:
            return bool(0 < self.task["lease"] < time.time() - os.stat(self.task["lease_file"]).st_mtime)
        except FileNotFoundError:  # the pool has been deleted
            return True

    def kill_the_rest(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                send(descendants(os.getpid()), signal.SIGKILL)
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    time.sleep(0.005)


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[2]), False)
    Supervisor(sys.argv[1], int(sys.argv[2])).run()

"""The process that watches over one task, like HTCondor's starter. It runs as a script, on the standard library.

It outlives the daemon. It reads `task.json` in its folder, obeys one-letter orders from a pipe, and writes
`result.json` once none of the task's processes is left. As a subreaper it stays the ancestor of all of them, even
one that daemonises.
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
STATE, PARENT, START_TIME, RESIDENT_PAGES = 0, 1, 19, 21  # places in `status_fields`

# These repeat `HoldCode`, which a script cannot import.
_FAILED_TO_CREATE_PROCESS, _UNABLE_TO_OPEN_OUTPUT, _UNABLE_TO_OPEN_INPUT, _IWD_ERROR = 6, 7, 8, 14

_PR_SET_CHILD_SUBREAPER = 36
_CHECK_SECONDS = 2.0
_WRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND


def proc_file(pid: int | str, name: str) -> bytes:
    """Return a file of /proc/PID, or nothing if it cannot be read."""
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def status_fields(pid: int) -> list[bytes]:
    """Return the fields of /proc/PID/stat from the state on, or none if the process is gone."""
    return proc_file(pid, "stat").rpartition(b")")[2].split()


def all_processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdecimal()]


def descendants(root: int) -> list[int]:
    """Return the children of a process, their children, and so on."""
    found, children = [root], dict[int, list[int]]()
    has_children_files = os.path.exists(f"/proc/self/task/{os.getpid()}/children")  # not every kernel has it
    for pid in [] if has_children_files else all_processes():
        if fields := status_fields(pid):
            children.setdefault(int(fields[PARENT]), []).append(pid)
    for pid in found:
        found += children.get(pid, [])
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task") if has_children_files else []:
                found += map(int, proc_file(pid, f"task/{thread}/children").split())
    return found[1:]


def send_signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


class _SpawnError(Exception):
    """The job's process could not be started, through a fault of the job's own."""

    def __init__(self, attempt: str, hold_code: int, error: OSError) -> None:
        super().__init__(f"Cannot {attempt}: {error.strerror}")
        self.hold_code = hold_code
        self.errno = error.errno


def _open(path: str, flags: int, hold_code: int) -> int:
    try:
        descriptor = os.open(path, flags | os.O_NONBLOCK, 0o666)  # a pipe with no other end must not stall us
    except OSError as error:
        raise _SpawnError(f"open {path}", hold_code, error) from None
    os.set_blocking(descriptor, True)
    return descriptor


def spawn(task: dict[str, Any]) -> int:
    """Start the job's first process in a session of its own, and return its id."""
    try:
        os.chdir(task["cwd"])
    except OSError as error:
        raise _SpawnError(f"enter the directory {task['cwd']}", _IWD_ERROR, error) from None
    streams = [
        _open(task["stdin"], os.O_RDONLY, _UNABLE_TO_OPEN_INPUT),
        *(_open(task[name], _WRITE, _UNABLE_TO_OPEN_OUTPUT) for name in ("stdout", "stderr")),
    ]
    actions = [(os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(streams)]
    resettable = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
    program = task["argv"][0]
    try:
        return os.posix_spawn(
            program, task["argv"], task["env"], file_actions=actions, setsid=True, setsigdef=resettable
        )
    except OSError as error:
        raise _SpawnError(f"run {program}", _FAILED_TO_CREATE_PROCESS, error) from None
    finally:
        for descriptor in streams:
            os.close(descriptor)


class Supervisor:
    """Runs the task that is described in `folder`. `orders` is the descriptor of the pipe from the daemon."""

    def __init__(self, folder: str, orders: int) -> None:
        self.folder, self.orders = folder, orders
        with open(f"{folder}/task.json", encoding="ascii") as file:
            self.task = json.load(file)
        self.result: dict[str, Any] = {"ending": "exited"}
        self.peak_kib = 0

    def write(self, name: str, value: object) -> None:
        """Write a JSON file so that it appears whole."""
        with open(f"{self.folder}/draft", "w", encoding="ascii") as file:
            json.dump(value, file)
            if name == "result.json":
                file.flush()
                os.fsync(file.fileno())
        os.replace(f"{self.folder}/draft", f"{self.folder}/{name}")

    def run(self) -> None:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        signal_fd, signal_write_fd = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(signal_write_fd)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        try:
            self.watch(spawn(self.task), signal_fd)
        except _SpawnError as fault:
            self.result = {
                "ending": "job fault",
                "reason": str(fault),
                "code": fault.hold_code,
                "subcode": fault.errno,
            }
        except ValueError as error:
            self.result = {
                "ending": "job fault",
                "reason": f"Cannot run the job: {error}",
                "code": _FAILED_TO_CREATE_PROCESS,
            }
        finally:
            self.kill_the_rest()
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.result |= {"user_cpu": usage.ru_utime, "system_cpu": usage.ru_stime, "time": time.time()}
        # A child's peak starts at ours, so it says something only if it is higher.
        if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            self.peak_kib = max(self.peak_kib, usage.ru_maxrss)
        self.write("result.json", self.result | {"resident_kib": self.peak_kib})

    def watch(self, main: int, signal_fd: int) -> None:
        """Obey orders until the first process ends, the lease is over, or we are told to end."""
        with contextlib.suppress(OSError):
            self.write("leader.json", [main, status_fields(main)[START_TIME].decode()])
        poller, last_check = select.poll(), time.monotonic()
        for descriptor in (self.orders, signal_fd):
            poller.register(descriptor, select.POLLIN)
        while True:
            ready = dict(poller.poll(_CHECK_SECONDS * 1000))
            signals = os.read(signal_fd, 4096) if signal_fd in ready else b""
            if self.reap(main):
                return
            if set(signals) - {signal.SIGCHLD}:
                self.result = {"ending": "lost", "reason": "The job's supervisor was told to end"}
                return
            for order in os.read(self.orders, 4096) if self.orders in ready else b"":
                self.obey(bytes([order]))
            if time.monotonic() - last_check >= _CHECK_SECONDS:
                last_check = time.monotonic()
                self.measure()
                if self.lease_is_over():
                    self.result = {
                        "ending": "lost",
                        "reason": "The job's lease expired while the daemon was away",
                    }
                    return

    def reap(self, main: int) -> bool:
        """Collect the children that have ended, and return whether the job's first process is among them."""
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == main:
                self.result["status"] = os.waitstatus_to_exitcode(status)
                return True
            if not pid:
                return False

    def obey(self, order: bytes) -> None:
        """Signal all the task's processes. A kill also resumes them, so that they can act on it."""
        family = descendants(os.getpid())
        if order in (ORDERS["soft"], ORDERS["hard"]):
            self.result["ending"] = "killed"
            send_signal(family, self.task["kill_signal"] if order == ORDERS["soft"] else signal.SIGKILL)
        if order != ORDERS["suspend"]:
            send_signal(family, signal.SIGCONT)
            return
        stopped: set[int] = set()
        while running := set(descendants(os.getpid())) - stopped:  # one may fork just before it stops
            send_signal(list(running), signal.SIGSTOP)
            stopped |= running

    def measure(self) -> None:
        """Tell the daemon of the task's memory whenever that is well above its last peak."""
        pages = sum(
            int(fields[RESIDENT_PAGES]) for pid in descendants(os.getpid()) if (fields := status_fields(pid))
        )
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
                send_signal(descendants(os.getpid()), signal.SIGKILL)
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    time.sleep(0.005)


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[2]), False)
    Supervisor(sys.argv[1], int(sys.argv[2])).run()

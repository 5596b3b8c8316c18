"""Finding and signalling all the processes of a job, through /proc."""

import contextlib
import os
import resource
import signal
import time

STATE, PARENT, START_TIME, RESIDENT_PAGES = 0, 1, 19, 21  # places in `status_fields`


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
    if not has_children_files:
        for pid in all_processes():
            if fields := status_fields(pid):
                children.setdefault(int(fields[PARENT]), []).append(pid)
    for pid in found:
        found += _listed_children(pid) if has_children_files else children.get(pid, [])
    return found[1:]


def _listed_children(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [int(child) for thread in threads for child in proc_file(pid, f"task/{thread}/children").split()]


def send_signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def signal_descendants(number: int) -> None:
    send_signal(descendants(os.getpid()), number)


def stop_descendants() -> None:
    stopped: set[int] = set()
    while running := set(descendants(os.getpid())) - stopped:  # one may fork just before it stops
        send_signal(list(running), signal.SIGSTOP)
        stopped |= running


def kill_descendants() -> None:
    """Kill and collect them, until this process has no child left."""
    with contextlib.suppress(ChildProcessError):
        while True:
            signal_descendants(signal.SIGKILL)
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.005)


def resident_kib_of_descendants() -> int:
    statuses = filter(None, map(status_fields, descendants(os.getpid())))
    return sum(int(fields[RESIDENT_PAGES]) for fields in statuses) * resource.getpagesize() // 1024

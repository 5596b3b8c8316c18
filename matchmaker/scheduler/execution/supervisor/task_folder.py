"""The records in a task's folder, and the orders in its pipe: all that passes between daemon and supervisor."""

from __future__ import annotations

import json
import os
import stat
from contextlib import suppress
from functools import cache

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

ORDERS = {"soft": b"t", "hard": b"k", "suspend": b"s", "resume": b"c", "abandon": b"a"}

TASK = "task.json"  # what to run, from the daemon
LEADER = "leader.json"  # the id and start time of the job's first process
USAGE = "usage.json"  # the most memory that it has used
PROGRESS = "progress.json"  # what it waits for, its checkpoints, and its exit until the outputs arrive
RESULT = "result.json"  # how it ended

_RESERVED_BYTES = 4096
_LONG_PATH = 500  # a deeper folder is moved up, before its path is too long for the kernel


def write_record(path: str, value: object, *, durable: bool = False) -> None:
    """Write JSON over a file's old content. A short record that was written once needs no more room on the disk.

    One write cannot be cut short by a kill. After a power cut the file may hold no JSON, which reads as no record.
    """
    data = json.dumps(value).encode().ljust(_RESERVED_BYTES)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(data)
        file.truncate()
        if durable:
            os.fsync(file.fileno())


def read_record(path: str, default: object = None) -> Any:
    try:
        with open(path, "rb") as file:
            return json.load(file) or default
    except (FileNotFoundError, ValueError):
        return default


@cache
def boot_id() -> str:
    """Return what tells this run of the kernel from every other, on any machine."""
    with open("/proc/sys/kernel/random/boot_id", encoding="ascii") as file:
        return file.read().strip()


def remove_tree(root: str) -> None:
    """Delete what can be deleted of a folder, read-only parts included. Links and mounts are not followed."""
    paths, folders = [root], list[str]()
    for path in paths:
        with suppress(OSError):
            status = os.lstat(path)
            if not stat.S_ISDIR(status.st_mode):
                os.unlink(path)
            elif not os.path.ismount(path):
                os.chmod(path, 0o700)
                if len(path) - len(root) > _LONG_PATH:
                    os.rename(path, path := f"{root}/.deep{len(folders)}")
                folders.append(path)
                paths += [f"{path}/{name}" for name in os.listdir(path)]
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(folder)

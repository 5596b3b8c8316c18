"""A pool's folder, with the lock that admits one daemon and the pipe by which commands wake it."""

from __future__ import annotations

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from classad import InputError
from matchmaker.scheduler.model import Refused, StorageError
from matchmaker.scheduler.storage.failures import check_writable, reporting_no_room
from matchmaker.scheduler.storage.queue_file import create_queue_file

POOL_VARIABLE = "MATCHMAKER_POOL"


def write_to_pipe(path: Path, data: bytes) -> bool:
    """Write to a named pipe without waiting. Return whether any process has it open for reading."""
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with suppress(BlockingIOError, BrokenPipeError):
        os.write(pipe, data)
    os.close(pipe)
    return True


class PoolFolder:
    """The folder of a pool, which must be private to its user. A path of None is `$MATCHMAKER_POOL`.

    `queue` is the path of the SQLite file, and `runs` that of the folder that has a folder for each task.
    """

    def __init__(self, path: str | os.PathLike[str] | None, *, create: bool) -> None:
        path = path or os.environ.get(POOL_VARIABLE)
        if not path:
            raise InputError(f"name the pool's folder with --pool DIR, or in ${POOL_VARIABLE}")
        self.path = Path(path).absolute()
        self.queue = self.path / "queue.db"
        self.runs = self.path / "runs"
        self._wake_pipe = self.path / "wake"
        self._lock = self.path / "daemon.lock"
        if create:
            with reporting_no_room(self.path):
                self.path.mkdir(0o700, parents=True, exist_ok=True)
            if not any(self.path.iterdir()):
                self.path.chmod(0o700)
        elif not self.queue.exists():
            raise InputError(
                "there is no pool here; `matchmaker submit` or `matchmaker run` makes one", str(path)
            )
        status = self.path.stat()
        # Whoever can write to the queue can run programs as its user.
        if status.st_uid != os.geteuid() or stat.S_IMODE(status.st_mode) & 0o077:
            raise InputError("a pool's folder must be yours and closed to others (chmod 700)", str(path))
        if create:
            self.check_usable()
        if not self.queue.exists():
            self._make_daemon_files()  # now, since the disk may be full when the daemon starts
            create_queue_file(self.queue)

    def check_usable(self) -> None:
        """Raise a `StorageError` if a daemon could not use the folder, so that no job is accepted into it."""
        for path, is_right, kind in (
            (self.runs, Path.is_dir, "a folder"),
            (self._lock, Path.is_file, "a file"),
            (self._wake_pipe, Path.is_fifo, "a named pipe"),
        ):
            if os.path.lexists(path) and not is_right(path):
                raise StorageError(f"{path} should be {kind}; move it out of the way")
        check_writable(self.path, self._lock, self._wake_pipe, self.runs, *self.runs.glob("*"))

    def _make_daemon_files(self) -> None:
        with reporting_no_room(self.path):
            self.runs.mkdir(0o700, exist_ok=True)
            self._lock.touch(0o600)

    def wake_daemon(self) -> None:
        write_to_pipe(self._wake_pipe, b".")

    def has_daemon(self) -> bool:
        return write_to_pipe(self._wake_pipe, b"")

    @contextmanager
    def as_daemon(self) -> Iterator[int]:
        """Be the pool's one daemon. Yield a descriptor that becomes readable when the daemon is woken."""
        self._make_daemon_files()
        # Only now, since a folder with a pipe is harder to copy, and a pipe takes no block of the disk.
        with reporting_no_room(self.path), suppress(FileExistsError):
            os.mkfifo(self._wake_pipe, 0o600)
        with self._lock.open("r+b", buffering=0) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                process = lock.read(20).decode(errors="replace") or "unknown"
                raise Refused(f"{self.path}: the pool already has a daemon, process {process}") from None
            with suppress(OSError):  # the id is only for that message, and the disk may be full
                lock.truncate(0)
                lock.write(b"%d" % os.getpid())
            wake_fd = os.open(self._wake_pipe, os.O_RDWR | os.O_NONBLOCK)
            try:
                yield wake_fd
            finally:
                os.close(wake_fd)

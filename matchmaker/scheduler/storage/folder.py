"""A pool's folder: private to its user, with one daemon at most, which commands can wake."""

from __future__ import annotations

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from classad import InputError
from matchmaker.scheduler.model.errors import Refused
from matchmaker.scheduler.storage import sqlite_store

POOL_VARIABLE = "MATCHMAKER_POOL"


def write_to_pipe(path: Path, data: bytes) -> bool:
    """False if nobody is reading it."""
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with suppress(BlockingIOError, BrokenPipeError):
        os.write(pipe, data)
    os.close(pipe)
    return True


class Folder:
    def __init__(self, path: str | os.PathLike[str] | None, *, create: bool) -> None:
        path = path or os.environ.get(POOL_VARIABLE)
        if not path:
            raise InputError(f"name the pool's folder with --pool DIR, or in ${POOL_VARIABLE}")
        self.path = Path(path).absolute()
        self.queue, self.runs, self._bell = self.path / "queue.db", self.path / "runs", self.path / "wake"
        if create:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            if not any(self.path.iterdir()):
                self.path.chmod(0o700)
        elif not self.queue.exists():
            raise InputError(
                "there is no pool here; `matchmaker submit` or `matchmaker run` makes one", str(path)
            )
        facts = self.path.stat()
        # Whoever can write to the queue can run programs as its user.
        if facts.st_uid != os.geteuid() or stat.S_IMODE(facts.st_mode) & 0o077:
            raise InputError("a pool's folder must be yours and closed to others (chmod 700)", str(path))
        if not self.queue.exists():
            sqlite_store.create(self.queue)

    def wake_daemon(self) -> None:
        write_to_pipe(self._bell, b".")

    def has_daemon(self) -> bool:
        return write_to_pipe(self._bell, b"")

    @contextmanager
    def as_daemon(self) -> Iterator[int]:
        """Be the pool's one daemon. Yields a descriptor that becomes readable when the daemon is woken."""
        with (self.path / "daemon.lock").open("a+") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.seek(0)
                raise Refused(
                    f"{self.path}: the pool already has a daemon, process {lock.read(20)}"
                ) from None
            lock.truncate(0)
            lock.write(str(os.getpid()))
            lock.flush()
            with suppress(FileExistsError):
                os.mkfifo(self._bell, 0o600)
            bell = os.open(self._bell, os.O_RDWR | os.O_NONBLOCK)
            try:
                yield bell
            finally:
                os.close(bell)

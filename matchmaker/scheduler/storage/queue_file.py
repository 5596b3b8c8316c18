"""Making the queue's SQLite file, and opening it even when it is read-only or its disk is full."""

from __future__ import annotations

import os
import sqlite3
import subprocess
import tempfile
from contextlib import closing, suppress
from importlib.resources import files
from pathlib import Path
from typing import Final, NamedTuple

from matchmaker.scheduler.model import QueueLocked, StorageError
from matchmaker.scheduler.storage import reserve
from matchmaker.scheduler.storage.failures import (
    Damaged,
    check_writable,
    note_damage,
    reporting_no_room,
    translating_errors,
)

SCHEMA_VERSION: Final = 1
_APPLICATION_ID: Final = 1296125009
_SETTINGS: Final = (
    "cache_size = -65536",
    "cache_spill = OFF",  # a spill would shut readers out from then until the commit
    "temp_store = MEMORY",
    "secure_delete = ON",
    f"journal_size_limit = {reserve.JOURNAL_BYTES}",
)


def create_queue_file(path: Path) -> None:
    """Make an empty queue, unless another process does so first.

    The file appears whole. So one that is found empty has been damaged, and is not taken for a new queue.
    """
    with (
        reporting_no_room(path),
        tempfile.TemporaryDirectory(prefix=".new-", dir=path.parent) as scratch,
        translating_errors(path),
    ):
        draft = Path(scratch, path.name)
        draft.touch(0o600)
        with closing(sqlite3.connect(draft)) as database:
            database.executescript(
                f"PRAGMA synchronous = OFF; {(files(__package__) / 'schema.sql').read_text()}"
            )
        _sync(draft)
        with suppress(FileExistsError):
            os.link(draft, path)
        _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Opened(NamedTuple):
    """A connection. One that sees no later commits is `frozen_at` a `QueueFile.version`."""

    connection: sqlite3.Connection
    is_writable: bool
    frozen_at: object = None


class QueueFile:
    """Opens connections to the queue. `target` is the file itself, if `path` is a link."""

    def __init__(self, path: Path, *, sync: bool, lock_timeout: float) -> None:
        self.path = path
        self._sync, self._lock_timeout = sync, lock_timeout
        self.target = path.resolve()  # SQLite follows a link, and keeps its journal beside the target
        self.journal, self._wal = (Path(f"{self.target}-{suffix}") for suffix in ("journal", "wal"))

    def version(self) -> object:
        """Return a value that changes when the queue is written to."""
        stamps = []
        for path in (self.target, self.journal, self._wal):
            with suppress(OSError):
                if (status := path.stat()).st_size:  # even a reader may make an empty WAL
                    stamps.append((path, status.st_size, status.st_mtime_ns))
        return stamps

    def open(self) -> Opened:
        """Open the queue for writing, or failing that for reading."""
        while True:
            try:
                return self.open_for_writing()
            except (Damaged, QueueLocked):
                raise
            except StorageError:
                version = self.version()
            try:
                return self._open_for_reading(version)
            except StorageError:
                if self.version() == version:  # or else it was read in the middle of a commit
                    raise

    def open_for_writing(self) -> Opened:
        check_writable(self.target.parent, self.target, self.journal, self._wal)
        connection = self._connect(self.target, "mode=rw")
        # This also converts the WAL of release 0.1.0. While another process has that open, or the disk is full,
        # it fails at once and the queue stays as it is.
        with suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode = PERSIST").fetchall()
        return Opened(connection, is_writable=True)

    def _open_for_reading(self, version: object) -> Opened:
        """Open a queue that is read-only, or that SQLite has no room to open in the usual way."""
        logs = [path for path in (self.journal, self._wal) if path.exists()]
        if not logs:  # nobody is writing, and otherwise SQLite would want to make a WAL
            connection = self._connect(self.target, "mode=ro&immutable=1")
            return Opened(connection, is_writable=False, frozen_at=version)
        try:
            return Opened(self._connect(self.target, "mode=ro"), is_writable=False)
        except (Damaged, QueueLocked):
            raise
        except StorageError:
            return Opened(self._open_copy(logs), is_writable=False, frozen_at=version)

    def _open_copy(self, logs: list[Path]) -> sqlite3.Connection:
        """Open a private copy, since SQLite has to write in order to recover from a crash.

        Another process makes it. If this one closed the file, its other connections would lose their locks.
        """
        sources = self.target, *logs
        try:
            with tempfile.TemporaryDirectory() as scratch:
                for path in sources:
                    Path(scratch, path.name).touch()  # or the copy would be read-only too
                subprocess.run(["cp", *sources, scratch], check=True, capture_output=True, errors="replace")
                return self._connect(Path(scratch, self.target.name), "mode=rw")  # it stays open once deleted
        except (OSError, subprocess.CalledProcessError) as error:
            cause = error if isinstance(error, OSError) else error.stderr.strip()
            raise StorageError(f"{self.path}: cannot copy the queue in order to read it: {cause}") from error

    def _connect(self, file: Path, options: str) -> sqlite3.Connection:
        with translating_errors(self.path):
            connection = sqlite3.connect(
                f"{file.as_uri()}?{options}",
                timeout=self._lock_timeout,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            try:
                self._check_format(connection)
                for setting in (*_SETTINGS, f"synchronous = {'FULL' if self._sync else 'OFF'}"):
                    connection.execute(f"PRAGMA {setting}").fetchall()
            except BaseException:
                connection.close()
                raise
        return connection

    def _check_format(self, connection: sqlite3.Connection) -> None:
        if connection.execute("PRAGMA application_id").fetchall() != [(_APPLICATION_ID,)]:
            raise note_damage(self.path, "it is empty, or another program's file")
        [(version,)] = connection.execute("PRAGMA user_version")
        if version != SCHEMA_VERSION:
            raise StorageError(
                f"{self.path}: the queue has schema version {version}; upgrade matchmaker to read it"
            )

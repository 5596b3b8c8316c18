"""The queue's SQLite file: making it, opening it, and its transactions.

It has a rollback journal, because WAL needs memory that all its users share, which NFS cannot give. So a commit
waits for readers, and readers wait for a commit. Every read is therefore one statement, fetched whole.
"""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, Final

from matchmaker.scheduler.model import CommitBlocked, QueueLocked, StorageError
from matchmaker.scheduler.storage import reserve
from matchmaker.scheduler.storage.failures import (
    Damaged,
    check_writable,
    note_damage,
    reporting_no_room,
    translating_errors,
)
from matchmaker.scheduler.storage.seal import is_sealed, seal

SCHEMA_VERSION: Final = 1
_APPLICATION_ID: Final = 1296125009
LOCK_TIMEOUT_SECONDS: Final = 120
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


class Database:
    """A connection to the queue's file, for one thread at a time. A file that cannot be written can still be read."""

    def __init__(self, path: Path, *, sync: bool, lock_timeout: float) -> None:
        self.path = path
        self._sync, self._lock_timeout = sync, lock_timeout
        self._was_checked = False
        self._file = path.resolve()  # SQLite follows a link, and keeps its journal beside the target
        self._journal, self._wal = (Path(f"{self._file}-{suffix}") for suffix in ("journal", "wal"))
        try:
            self._connection, self._is_writable = self._open_for_writing(), True
        except (Damaged, QueueLocked):
            raise
        except StorageError:
            self._connection, self._is_writable = self._open_for_reading(), False

    def close(self) -> None:
        self._connection.close()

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

    def _open_for_writing(self) -> sqlite3.Connection:
        check_writable(self._file.parent, self._file, self._journal, self._wal)
        connection = self._connect(self._file, "mode=rw")
        # This also converts the WAL of release 0.1.0. While another process has that open, or the disk is full,
        # it fails at once and the queue stays as it is.
        with suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode = PERSIST").fetchall()
        return connection

    def _open_for_reading(self) -> sqlite3.Connection:
        """Open a queue that is read-only, or that SQLite has no room to open in the usual way."""
        logs = [path for path in (self._journal, self._wal) if path.exists()]
        if not logs:  # nobody is writing, and otherwise SQLite would want to make a WAL
            return self._connect(self._file, "mode=ro&immutable=1")
        try:
            return self._connect(self._file, "mode=ro")
        except (Damaged, QueueLocked):
            raise
        except StorageError:
            return self._open_copy(logs)

    def _open_copy(self, logs: Iterable[Path]) -> sqlite3.Connection:
        """Open a private copy, since SQLite has to write in order to recover from a crash."""
        try:
            with tempfile.TemporaryDirectory() as scratch:
                for path in (self._file, *logs):
                    shutil.copyfile(path, Path(scratch, path.name))
                return self._connect(Path(scratch, self._file.name), "mode=rw")  # it stays open once deleted
        except OSError as error:
            raise StorageError(f"{self.path}: cannot copy the queue in order to read it: {error}") from error

    def rows(self, statement: str, *parameters: object) -> list[Any]:
        with translating_errors(self.path):
            return self._connection.execute(statement, parameters).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with translating_errors(self.path):
            self._connection.executemany(statement, rows)

    @contextmanager
    def _begin(self, mode: str) -> Iterator[None]:
        """Run a block as an SQLite transaction, which is undone unless the block commits it."""
        with translating_errors(self.path):
            self._connection.execute(f"BEGIN {mode}")
            try:
                yield
            finally:
                self._was_checked = False
                self._connection.rollback()

    @contextmanager
    def read_lock(self) -> Iterator[None]:
        """Keep writers from committing during a block. It must be brief."""
        with self._begin("DEFERRED"):
            yield
            self._connection.commit()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run a block as the only writer. It may use up the reserve, which is refilled when there is room."""
        if not self._is_writable:  # there may be room by now
            connection = self._open_for_writing()
            self._connection.close()
            self._connection, self._is_writable = connection, True
        changes = self._connection.total_changes
        with self._begin("IMMEDIATE"):
            yield
            if self._connection.total_changes == changes:
                return  # even an empty commit would wait for readers
            needs_refill = reserve.lacks_free_pages(self._connection) or self._is_journal_short()
            self._commit()
        if needs_refill:
            with suppress(StorageError, OSError), self._begin("IMMEDIATE"):
                self.refill_reserve()
                self._commit()

    def _is_journal_short(self) -> bool:
        return self._journal.exists() and self._journal.stat().st_size < reserve.JOURNAL_BYTES

    def refill_reserve(self) -> None:
        """Have this transaction leave the reserve whole, and fail with `DiskFull` if there is no room for that."""
        with reporting_no_room(self.path), translating_errors(self.path):
            if self._is_journal_short():
                reserve.pad_journal(self._journal)
            if reserve.lacks_free_pages(self._connection):
                reserve.add_free_pages(self._connection)

    def check_unless_sealed(self, check_contents: Callable[[], None]) -> None:
        """In a transaction, check the whole file, unless only our own commits have changed it since the last check."""
        if is_sealed(self._file):
            return
        self.rows("PRAGMA shrink_memory")  # what is in the cache may no longer be in the file
        [(verdict,)] = self.rows("PRAGMA main.integrity_check(1)")
        if verdict != "ok":
            raise note_damage(self.path, verdict.splitlines()[-1])
        check_contents()
        self._was_checked = True

    def _commit(self) -> None:
        is_sound = self._was_checked or is_sealed(self._file)
        try:
            with translating_errors(self.path):
                self._connection.commit()
        except QueueLocked as error:
            raise CommitBlocked(
                f"{self.path}: another process has kept a read lock on the queue; nothing was changed"
            ) from error
        if is_sound:
            seal(self._file)

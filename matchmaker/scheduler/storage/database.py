"""A connection to the queue's SQLite file: its reads, its transactions and their locks.

It has a rollback journal, because WAL needs memory that all its users share, which NFS cannot give. So a commit
waits for readers, and readers wait for a commit. Every read is therefore one statement, fetched whole.
"""

from __future__ import annotations

import signal
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Final

from matchmaker.scheduler.model import CommitBlocked, QueueLocked, StorageError
from matchmaker.scheduler.storage import reserve
from matchmaker.scheduler.storage.failures import note_damage, reporting_no_room, translating_errors
from matchmaker.scheduler.storage.queue_file import Opened, QueueFile
from matchmaker.scheduler.storage.seal import is_sealed, seal

LOCK_TIMEOUT_SECONDS: Final = 120
# While a commit waits for one reader it shuts out all others, so it gives up long before they do.
_COMMIT_TIMEOUT_SECONDS: Final = 10


@contextmanager
def _deferring_ctrl_z() -> Iterator[None]:
    """Put off Ctrl-Z until a block is over, since a stopped process would keep its lock on the queue.

    To block the signal would not do: one of NumPy's threads would take it.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTSTP) is not signal.SIG_DFL:
        yield
        return
    caught: list[int] = []
    try:
        signal.signal(signal.SIGTSTP, lambda number, _: caught.append(number))
        yield
    finally:
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        if caught:
            signal.raise_signal(signal.SIGTSTP)


class Database:
    """A connection to the queue's file, for one thread at a time. A file that cannot be written can still be read."""

    def __init__(self, path: Path, *, sync: bool, lock_timeout: float) -> None:
        self.path = path
        self._file = QueueFile(path, sync=sync, lock_timeout=lock_timeout)
        self._lock_timeout = lock_timeout
        self._was_checked = self._must_stay_open = False
        with _deferring_ctrl_z():
            self._opened = self._file.open()

    @property
    def _connection(self) -> sqlite3.Connection:
        return self._opened.connection

    def close(self) -> None:
        self._connection.close()

    def _switch_to(self, opened: Opened) -> None:
        self._connection.close()
        self._opened = opened

    def _is_stale(self) -> bool:
        frozen_at = self._opened.frozen_at
        return frozen_at is not None and frozen_at != self._file.version()

    def _reopen_if_stale(self) -> None:
        if self._is_stale():
            if self._must_stay_open:
                raise QueueLocked(f"{self.path}: the queue changed while it was being read; try again")
            self._switch_to(self._file.open())

    @contextmanager
    def staying_open(self) -> Iterator[None]:
        """Keep one connection during a block, for the sake of its temporary tables."""
        self._reopen_if_stale()
        self._must_stay_open = True
        try:
            yield
        finally:
            self._must_stay_open = False

    def rows(self, statement: str, *parameters: object) -> list[Any]:
        if self._connection.in_transaction and self._opened.frozen_at is None:
            return self._fetch(statement, parameters)
        # A frozen connection takes no lock. If the file changes under it, neither its rows nor its errors count.
        with _deferring_ctrl_z():
            while True:
                self._reopen_if_stale()
                try:
                    rows = self._fetch(statement, parameters)
                    if not self._is_stale():
                        return rows
                except StorageError:
                    if not self._is_stale():
                        raise

    def _fetch(self, statement: str, parameters: Sequence[object]) -> list[Any]:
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
        """Within `staying_open`, keep writers from committing during a block. It must be brief."""
        with _deferring_ctrl_z(), self._begin("DEFERRED"):
            yield
            self._connection.commit()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run a block as the only writer. It may use up the reserve, which is refilled when there is room."""
        if not self._opened.is_writable:  # there may be room by now
            self._switch_to(self._file.open_for_writing())
        changes = self._connection.total_changes
        with _deferring_ctrl_z(), self._begin("IMMEDIATE"):
            yield
            if self._connection.total_changes == changes:
                return  # even an empty commit would wait for readers
            needs_refill = reserve.lacks_free_pages(self._connection) or self._is_journal_short()
            self._commit()
        if needs_refill:
            with suppress(StorageError, OSError), _deferring_ctrl_z(), self._begin("IMMEDIATE"):
                self.refill_reserve()
                self._commit()

    def _is_journal_short(self) -> bool:
        return self._file.journal.exists() and self._file.journal.stat().st_size < reserve.JOURNAL_BYTES

    def refill_reserve(self) -> None:
        """Have this transaction leave the reserve whole, and fail with `DiskFull` if there is no room for that."""
        with reporting_no_room(self.path), translating_errors(self.path):
            if self._is_journal_short():
                reserve.pad_journal(self._file.journal)
            if reserve.lacks_free_pages(self._connection):
                reserve.add_free_pages(self._connection)

    def check_unless_sealed(self, check_contents: Callable[[], None]) -> None:
        """In a transaction, check the whole file, unless only our own commits have changed it since the last check."""
        if is_sealed(self._file.target):
            return
        self.rows("PRAGMA shrink_memory")  # what is in the cache may no longer be in the file
        [(verdict,)] = self.rows("PRAGMA main.integrity_check(1)")
        if verdict != "ok":
            raise note_damage(self.path, verdict.splitlines()[-1])
        check_contents()
        self._was_checked = True

    def _commit(self) -> None:
        is_sound = self._was_checked or is_sealed(self._file.target)
        with self._locked_past_the_commit():
            try:
                with translating_errors(self.path):
                    self._connection.commit()
            except QueueLocked as error:
                raise CommitBlocked(
                    f"{self.path}: another process has kept a read lock on the queue; nothing was changed"
                ) from error
            if is_sound:
                seal(self._file.target)

    @contextmanager
    def _locked_past_the_commit(self) -> Iterator[None]:
        """Keep a commit's lock to the end of the block, so that the next writer finds the file sealed."""
        execute = self._connection.execute
        try:
            execute(f"PRAGMA busy_timeout = {min(self._lock_timeout, _COMMIT_TIMEOUT_SECONDS) * 1000:.0f}")
            execute("PRAGMA main.locking_mode = EXCLUSIVE")
            yield
        finally:
            execute(f"PRAGMA busy_timeout = {self._lock_timeout * 1000:.0f}")
            execute("PRAGMA main.locking_mode = NORMAL")
            with suppress(sqlite3.Error):  # the commit stands in any case
                execute("PRAGMA schema_version").fetchall()  # SQLite lets go only after a read

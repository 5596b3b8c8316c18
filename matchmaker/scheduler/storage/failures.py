"""Turns the errors of SQLite and of the file system into ours, with messages that a user can act on."""

from __future__ import annotations

import errno
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from matchmaker.scheduler.model import DiskFull, QueueLocked, StorageError
from matchmaker.scheduler.storage.seal import break_seal

NO_ROOM: Final = {errno.ENOSPC: "the disk is full", errno.EDQUOT: "the disk quota is used up"}
_NOT_DONE: Final = "the action was not carried out"
# SQLite gives these for a quota, and for a full disk that NFS reports late. Python does not pass on the errno.
_REFUSED_WRITES: Final = (
    sqlite3.SQLITE_IOERR_WRITE,
    sqlite3.SQLITE_IOERR_FSYNC,
    sqlite3.SQLITE_IOERR_TRUNCATE,
    sqlite3.SQLITE_IOERR_SHMSIZE,
)


class Damaged(StorageError):
    """The queue's file does not hold what was written to it."""


def note_damage(path: Path, cause: object) -> Damaged:
    """Return the error for a damaged queue, and see to it that the next submit checks the queue too."""
    break_seal(path)
    return Damaged(f"{path}: the queue is damaged ({cause}), and has been left as it is")


def check_writable(*paths: Path) -> None:
    """Raise a `StorageError` if any of these is there and cannot be both read and written."""
    for path in paths:
        needed = os.R_OK | os.W_OK | (os.X_OK if path.is_dir() else 0)
        if not os.access(path, needed, effective_ids=True) and path.exists():
            raise _read_only(path)


def _read_only(path: Path) -> StorageError:
    return StorageError(f"{path} is read-only, so the pool can be listed but not changed")


@contextmanager
def translating_errors(path: Path) -> Iterator[None]:
    """Raise a `StorageError` about this file for any error of SQLite's."""
    try:
        yield
    except sqlite3.ProgrammingError:
        raise
    except sqlite3.Error as error:
        raise _translate(path, error) from error


@contextmanager
def reporting_no_room(path: Path) -> Iterator[None]:
    """Raise `DiskFull` about this file if the system has no room for it."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise DiskFull(f"{path}: {NO_ROOM[error.errno]}; {_NOT_DONE}") from error


def _translate(path: Path, error: sqlite3.Error) -> StorageError:
    extended_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
    code = extended_code & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return QueueLocked(f"{path}: another process has kept the queue locked; nothing was changed")
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error).startswith("no such "):
        return note_damage(path, error)
    if extended_code in (sqlite3.SQLITE_READONLY_DBMOVED, sqlite3.SQLITE_IOERR_FSTAT):
        return StorageError(f"{path}: the queue was moved or deleted while it was open; {_NOT_DONE}")
    if code == sqlite3.SQLITE_READONLY:
        return _read_only(path)
    if code == sqlite3.SQLITE_FULL:
        return DiskFull(f"{path}: {NO_ROOM[errno.ENOSPC]}; {_NOT_DONE}")
    if extended_code in _REFUSED_WRITES:
        return DiskFull(f"{path}: the disk or the quota is full, or the disk is failing; {_NOT_DONE}")
    if code == sqlite3.SQLITE_CANTOPEN and (cause := _why_no_new_file(path.parent)):
        return DiskFull(f"{path}: {cause}; {_NOT_DONE}")
    return StorageError(f"{path}: {error}; {_NOT_DONE}")


def _why_no_new_file(folder: Path) -> str | None:
    """Say what is full, if the folder has no room for even an empty file."""
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return NO_ROOM.get(error.errno or 0)
    return None

"""Room that the queue holds in advance, so that a job which fills the disk can still be held or removed.

A transaction needs room in two places: in the journal, and in new pages of the queue's file. Both are kept inside
those files, where no job can take them. A spare file would not do, since a job could take what its deletion frees.
"""

from __future__ import annotations

import os
import sqlite3
from pathlib import Path
from typing import Final

JOURNAL_BYTES: Final = 384 * 1024
_LEAST_FREE_BYTES: Final = 192 * 1024
_REFILLED_BYTES: Final = 320 * 1024  # more than the least, so that most transactions need not refill


def pad_journal(journal: Path) -> None:
    """Bring the journal up to its size with zeros, which SQLite ignores. The caller has the write lock."""
    with open(journal, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(bytes(max(0, JOURNAL_BYTES - file.tell())))


def lacks_free_pages(connection: sqlite3.Connection) -> bool:
    [(count,)] = connection.execute("PRAGMA freelist_count")
    [(size,)] = connection.execute("PRAGMA page_size")
    return bool(count * size < _LEAST_FREE_BYTES)


def add_free_pages(connection: sqlite3.Connection) -> None:
    """In a transaction, grow the file by pages that are free. With `secure_delete` they are written, not holes."""
    connection.execute("INSERT INTO clusters VALUES (-1, zeroblob(?))", (_REFILLED_BYTES,))
    connection.execute("DELETE FROM clusters WHERE id = -1")

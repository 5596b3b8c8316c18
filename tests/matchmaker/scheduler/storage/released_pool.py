"""A pool folder that commit 4c75bee wrote. Never make it anew: it stands for the pools that users already have.

Its daemon was killed with SIGKILL, so most of the queue is still in the WAL. Jobs 1.0 and 1.1 have exited with 3,
2.0 and 3.0 are idle and will exit with 0 and 4, 2.1 is held, and 2.2 was removed.
"""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

QUEUE = "2.0 1\n2.1 5\n3.0 1\n"
HISTORY = "2.2 3\n1.1 4\n1.0 4\n"
CONFIG = "FULL_HOSTNAME = pool.example.org\nARCH = X86_64\n"


def unpack(parent, *, killed=True):
    """Make the folder `pool` in `parent`. Unless it is to be `killed`, it is as a clean stop leaves it."""
    with tarfile.open(Path(__file__).with_name("pool_4c75bee.tar.xz")) as archive:
        archive.extractall(parent, filter="tar")
    if not killed:
        with closing(sqlite3.connect(parent / "pool" / "queue.db")) as database:
            database.execute("PRAGMA wal_checkpoint")
    return parent / "pool"


def assert_is_listed(cli):
    """Assert that each command that only reads gives what the pool holds."""
    assert cli("q", "-af:j", "JobStatus") == QUEUE
    assert sorted(cli("history", "-af:j", "JobStatus").splitlines()) == sorted(HISTORY.splitlines())
    assert "slot1@pool.example.org" in cli("status")
    assert "root@pool.example.org" in cli("userprio", "-af", "Name")
    assert "Wait for the data" in cli("why", "2.1")

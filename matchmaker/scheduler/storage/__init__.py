"""Where a pool is kept: its folder, its SQLite queue, and the jobs' event logs.

Start with `store.py`, which says what the scheduler asks of a store. `schema.sql` is the format on disk.
`sqlite_store.py` has the queries, `database.py` the locks, and `log_writer.py` writes the logs.
"""

from matchmaker.scheduler.storage.changes import Changes
from matchmaker.scheduler.storage.database import LOCK_TIMEOUT_SECONDS
from matchmaker.scheduler.storage.folder import POOL_VARIABLE, PoolFolder
from matchmaker.scheduler.storage.job_filter import JobFilter, Target
from matchmaker.scheduler.storage.slot_commands import (
    DrainCommand,
    SlotAction,
    SlotCommand,
    add_slot_command,
    drain_request_from,
    drain_request_record,
    pop_slot_commands,
    waiting_slot_commands,
)
from matchmaker.scheduler.storage.sqlite_store import SqliteStore
from matchmaker.scheduler.storage.store import MemoryStore, QueueStore, RecordKind

__all__ = [
    "LOCK_TIMEOUT_SECONDS",
    "POOL_VARIABLE",
    "Changes",
    "DrainCommand",
    "JobFilter",
    "MemoryStore",
    "PoolFolder",
    "QueueStore",
    "RecordKind",
    "SlotAction",
    "SlotCommand",
    "SqliteStore",
    "Target",
    "add_slot_command",
    "drain_request_from",
    "drain_request_record",
    "pop_slot_commands",
    "waiting_slot_commands",
]

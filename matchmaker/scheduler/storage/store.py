"""What the scheduler asks of its store, and a store that keeps nothing on disk."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Final, Protocol

from matchmaker.scheduler.model import Ad, Event, Job


class RecordKind:
    """The kinds of record in a store. The values are part of the queue's format."""

    POOL: Final = "pool"
    """Under the key `config`, the knobs that the last daemon ran under. Under `id`, what marks its grid jobs."""
    FIXED_SLOT_AD: Final = "machine"
    """By name, the attributes that each slot of the config started with."""
    SLOT: Final = "slot"
    """By name, a slot's changing attributes, its state and its claim."""
    DRAIN: Final = "drain"
    """By machine, its drain if it is in one, and its totals over all of them."""
    RUN: Final = "run"
    """By id, each run that has not ended."""
    SLOT_COMMAND: Final = "request"
    """By serial number, the commands that wait for the daemon."""
    ACCOUNT: Final = "account"
    """By submitter, usage and priority."""
    ACCOUNT_SETTING: Final = "account-setting"
    """By submitter, what `userprio` has set."""
    SUBMISSION: Final = "submission"
    """By the key that came with it, what a submission added."""
    GRID: Final = "grid"
    """By grid resource, a mark that it may have jobs of this pool's: true, or the time at which the last one left."""
    USER_DATA: Final = "user-data"
    """By job, while it is in the queue, its `ec2_user_data`. That may hold secrets, so it is in no ad."""


class QueueStore(Protocol):
    """Holds jobs, their events, and records, which are JSON values under a `RecordKind` and a key.

    If `durable` is false, the scheduler does not write the records that only a restart would read.
    """

    durable: bool

    def transaction(self) -> AbstractContextManager[object]:
        """Return a block of which all the writes are kept, or none. There is one writer at a time."""

    def next_id(self, kind: str) -> int:
        """Return the next number of a counter, such as `cluster`. No number is given twice."""

    def changed_jobs(self) -> Iterable[Job]:
        """Return the jobs that other writers have changed since the last call; on the first, the whole queue."""

    def save(self, clusters: Mapping[int, Ad], jobs: Iterable[Job], events: Sequence[Event]) -> None:
        """Write new clusters' ads, changed jobs and new events. A job that is `gone` moves to the history."""

    def records(self, kind: str) -> dict[str, Any]:
        """Return all the records of a kind, by key."""

    def put(self, kind: str, key: str, value: Any) -> None:
        """Write a record, or delete it if the value is None."""


class MemoryStore:
    """The store of a scheduler that is its queue's only writer and is never restarted. It has no history."""

    durable = False

    def __init__(self) -> None:
        self._counters: Counter[str] = Counter()
        self._records: dict[str, dict[str, Any]] = defaultdict(dict)

    def transaction(self) -> AbstractContextManager[object]:
        return nullcontext()

    def next_id(self, kind: str) -> int:
        self._counters[kind] += 1
        return self._counters[kind]

    def changed_jobs(self) -> Iterable[Job]:
        return ()

    def save(self, clusters: Mapping[int, Ad], jobs: Iterable[Job], events: Sequence[Event]) -> None:
        """Do nothing, since the scheduler's own objects are the only copy."""

    def records(self, kind: str) -> dict[str, Any]:
        return dict(self._records[kind])

    def put(self, kind: str, key: str, value: Any) -> None:
        if value is None:
            self._records[kind].pop(key, None)
        else:
            self._records[kind][key] = value

"""What the core asks of its storage, and a storage that keeps nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from matchmaker.scheduler.model.ad import Ad
from matchmaker.scheduler.model.job import Event, Job


class Store(Protocol):
    """Jobs, events, and records: JSON values under a kind and a key.

    If `durable` is false, the core does not trouble to write the records that only a restart would read.
    """

    durable: bool

    def transaction(self) -> AbstractContextManager[object]:
        """All that is written inside is kept, or none of it. One writer at a time."""

    def next_id(self, kind: str) -> int:
        """A number that this kind has never had."""

    def news(self) -> Iterable[Job]:
        """The jobs that other writers have changed since the last call; the whole queue on the first."""

    def save(self, clusters: Mapping[int, Ad], jobs: Iterable[Job], events: Sequence[Event]) -> None: ...

    def records(self, kind: str) -> dict[str, Any]: ...

    def put(self, kind: str, key: str, value: Any) -> None:
        """A value of None deletes the record."""


class MemoryStore:
    """For a scheduler that is its queue's only writer and is never restarted. It has no history."""

    durable = False

    def __init__(self) -> None:
        self._ids: Counter[str] = Counter()
        self._records: dict[str, dict[str, Any]] = defaultdict(dict)

    def transaction(self) -> AbstractContextManager[object]:
        return nullcontext()

    def next_id(self, kind: str) -> int:
        self._ids[kind] += 1
        return self._ids[kind]

    def news(self) -> Iterable[Job]:
        return ()

    def save(self, clusters: Mapping[int, Ad], jobs: Iterable[Job], events: Sequence[Event]) -> None:
        """The scheduler's own objects are the only copy."""

    def records(self, kind: str) -> dict[str, Any]:
        return dict(self._records[kind])

    def put(self, kind: str, key: str, value: Any) -> None:
        if value is None:
            self._records[kind].pop(key, None)
        else:
            self._records[kind][key] = value

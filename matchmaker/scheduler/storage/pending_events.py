"""Finds the events that have yet to be written to the jobs' logs, in the order in which the logs must have them.

An event is pending while its row names a log.
"""

from __future__ import annotations

import enum
import json
import sys
from contextlib import suppress
from typing import Final, NamedTuple

from matchmaker.scheduler.storage.database import Database
from matchmaker.scheduler.storage.event_log import EventNumber, is_eviction

_PENDING: Final = "FROM events AS event WHERE log IS NOT NULL AND id >= ?"
_STARTS_AND_ENDS: Final = "FROM events WHERE kind IN ('EXECUTE', 'EVICTED', 'TERMINATED', 'ABORTED')"
_INTERRUPTS_A_RUN: Final = f"""CASE WHEN kind IN ('HELD', 'RELEASED') THEN (
    SELECT kind = 'EXECUTE' {_STARTS_AND_ENDS}
    AND cluster = event.cluster AND proc = event.proc AND id < event.id ORDER BY id DESC LIMIT 1) END"""


class PendingEvent(NamedTuple):
    """An event's row. `log` and `details` are JSON."""

    id: int
    log: str
    kind: str
    cluster: int
    proc: int
    time: float
    details: str
    interrupts_a_run: bool | None


class _Place(enum.IntEnum):
    """Where an event goes in a log, beside the event with some id."""

    BEFORE = enum.auto()
    AT = enum.auto()
    AFTER = enum.auto()


class _RunEnd(NamedTuple):
    """The event that ends a run."""

    id: int
    time: float
    is_eviction: bool


_NOT_YET: Final = _RunEnd(sys.maxsize, 0, is_eviction=False)


def has_pending_events(database: Database, first_id: int) -> bool:
    return bool(database.rows(f"SELECT 1 {_PENDING} LIMIT 1", first_id))


def pending_events(database: Database, first_id: int) -> tuple[list[PendingEvent], list[PendingEvent]]:
    """In a transaction, return the events to write in their order, and those that must wait for a run to end.

    A job is held at once and evicted later. Readers take an evicted job to be idle, so the hold and all that
    follows it go right after the eviction, and get its time. They go right before an end that is the job's last.
    """
    select = f"SELECT id, log, kind, cluster, proc, time, details, {_INTERRUPTS_A_RUN} {_PENDING} ORDER BY id"
    placed, delayed = [], []
    ends: dict[tuple[str, int, int], _RunEnd] = {}
    for event in map(PendingEvent._make, database.rows(select, first_id)):
        job = event.log, event.cluster, event.proc
        if event.interrupts_a_run and (found := _end_after(database, event)):
            ends[job] = found
        end = ends.get(job)
        if end is None or end.id <= event.id:
            placed.append((event.id, _Place.AT, event))
        elif end is _NOT_YET:
            delayed.append(event)
        else:
            place = _Place.AFTER if end.is_eviction else _Place.BEFORE
            placed.append((end.id, place, event._replace(time=end.time)))
    return [event for _, _, event in sorted(placed)], delayed


def _end_after(database: Database, event: PendingEvent) -> _RunEnd | None:
    """Return the end of the run that an event interrupts, or None if it has none and never will."""
    job = "cluster = ? AND proc = ?"
    select = f"SELECT id, time, kind, details {_STARTS_AND_ENDS} AND {job} AND id > ? ORDER BY id LIMIT 1"
    if found := database.rows(select, event.cluster, event.proc, event.id):
        [(number, when, kind, details)] = found
        with suppress(ValueError):
            return _RunEnd(number, when, is_eviction(EventNumber[kind], json.loads(details)))
    elif database.rows(f"SELECT 1 FROM jobs WHERE {job} AND run NOT NULL", event.cluster, event.proc):
        return _NOT_YET
    return None

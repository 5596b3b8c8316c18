"""Brings the jobs' log files up to date with the events in the queue.

An event is pending while its row names a log. It is written after its own commit and under the write lock, so that
a log is in order and has nothing that was undone.
"""

from __future__ import annotations

import errno
import json
import logging
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Final, NamedTuple

from cachetools import LRUCache

from matchmaker.scheduler.model import DiskFull, StorageError
from matchmaker.scheduler.storage.database import Database
from matchmaker.scheduler.storage.event_log import EventNumber, LogEntry, format_event, is_eviction
from matchmaker.scheduler.storage.failures import NO_ROOM
from matchmaker.scheduler.storage.log_file import LogFile

_SHORTAGES: Final = (*NO_ROOM, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_RETRY_SECONDS: Final = 1.0
_PAUSE_PER_RETRY: Final = 10  # times as long as the last one took, so that a long backlog slows nothing
_PENDING: Final = "FROM events AS event WHERE log IS NOT NULL AND id >= ?"
_STARTS_AND_ENDS: Final = "FROM events WHERE kind IN ('EXECUTE', 'EVICTED', 'TERMINATED', 'ABORTED')"
_INTERRUPTS_A_RUN: Final = f"""CASE WHEN kind IN ('HELD', 'RELEASED') THEN (
    SELECT kind = 'EXECUTE' {_STARTS_AND_ENDS}
    AND cluster = event.cluster AND proc = event.proc AND id < event.id ORDER BY id DESC LIMIT 1) END"""
_log = logging.getLogger(__name__)


class _Row(NamedTuple):
    """A pending event. `log` and `details` are JSON."""

    id: int
    log: str
    kind: str
    cluster: int
    proc: int
    time: float
    details: str
    interrupts_a_run: bool | None


class _RunEnd(NamedTuple):
    """The event that ends a run."""

    id: int
    time: float
    is_eviction: bool


_NOT_YET: Final = _RunEnd(sys.maxsize, 0, is_eviction=False)


class LogWriter:
    """Writes pending events. Those that find no room stay pending; any other fault of a log drops its events."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._first_id = 0  # any earlier event that is still pending waits for room
        self._full_logs: set[str] = set()
        self._is_queue_full = False
        self._retry_time = 0.0
        self._reported: LRUCache[str, bool] = LRUCache(4096)

    @property
    def waits_for_room(self) -> bool:
        return self._is_queue_full or bool(self._full_logs)

    def write_pending(self) -> None:
        """Write what can be written. This never fails, since the action that the events tell of stands."""
        started = time.monotonic()
        is_retry = not self.waits_for_room or started >= self._retry_time
        if self._is_queue_full and not is_retry:
            return
        if is_retry and self.waits_for_room:
            self._first_id = 0
        files: list[LogFile] = []
        try:
            self._full_logs = self._write_logs(set() if is_retry else self._full_logs, files)
            self._is_queue_full = False
        except StorageError as error:
            for file in files:  # their events are still pending, and would be written twice
                file.undo()
            if isinstance(error, DiskFull) and not self._is_queue_full:
                _log.warning("the job event logs wait until there is room for %s", self._database.path)
            self._is_queue_full = isinstance(error, DiskFull)
        if is_retry:
            now = time.monotonic()
            self._retry_time = now + max(_RETRY_SECONDS, (now - started) * _PAUSE_PER_RETRY)

    def _write_logs(self, skipped: set[str], files: list[LogFile]) -> set[str]:
        """Write to each log but the skipped, add its file to `files`, and return the logs that wait for room."""
        if not self._database.rows(f"SELECT 1 {_PENDING} LIMIT 1", self._first_id):
            return skipped
        full_logs, done, logs = set(skipped), [], defaultdict(list)
        with self._database.transaction():
            columns = f"id, log, kind, cluster, proc, time, details, {_INTERRUPTS_A_RUN}"
            first_id = self._first_id
            for row in map(
                _Row._make, self._database.rows(f"SELECT {columns} {_PENDING} ORDER BY id", first_id)
            ):
                first_id = row.id + 1
                logs[row.log].append(row)
            for log in logs.keys() - skipped:
                ready, delayed = self._in_log_order(logs[log])
                first_id = min([first_id, *(row.id for row in delayed)])
                count = self._write_log(log, ready, files) if ready else 0
                if count < len(ready):
                    full_logs.add(log)
                done += [(row.id,) for row in ready[:count]]
            self._database.execute_many("UPDATE events SET log = NULL WHERE id = ?", done)
        self._first_id = first_id
        return full_logs

    def _write_log(self, log: str, rows: list[_Row], files: list[LogFile]) -> int:
        """Append events to a log, and return how many of them are no longer pending."""
        try:
            files.append(file := LogFile(json.loads(log)))
            file.append(_formatted(rows))
        except (OSError, ValueError) as error:
            if isinstance(error, OSError) and error.errno in _SHORTAGES:
                if log not in self._full_logs:
                    _log.warning("the events for the job event log %s wait: %s", log, error.strerror)
                return file.count
            if not self._reported.get(log):
                _log.warning("cannot write the job event log %s: %s", log, error)
            self._reported[log] = True
        return len(rows)

    def _in_log_order(self, rows: list[_Row]) -> tuple[list[_Row], list[_Row]]:
        """Return a log's events in the order in which to write them, and those that must wait for a run to end.

        A job is held at once and evicted later. Readers take an evicted job to be idle, so the hold and all that
        follows it go right after the eviction, and get its time. They go right before an end that is the job's last.
        """
        placed, delayed = [], []
        ends: dict[tuple[int, int], _RunEnd] = {}
        for row in rows:
            job = row.cluster, row.proc
            if row.interrupts_a_run and (found := self._end_after(row)):
                ends[job] = found
            end = ends.get(job)
            if end is None or end.id <= row.id:
                placed.append((row.id, 0, row))
            elif end is _NOT_YET:
                delayed.append(row)
            else:
                placed.append((end.id, 1 if end.is_eviction else -1, row._replace(time=end.time)))
        return [row for _, _, row in sorted(placed)], delayed

    def _end_after(self, row: _Row) -> _RunEnd | None:
        """Return the end of the run that an event interrupts, or None if it has none and never will."""
        rows, job = self._database.rows, "cluster = ? AND proc = ?"
        select = f"SELECT id, time, kind, details {_STARTS_AND_ENDS} AND {job} AND id > ? ORDER BY id LIMIT 1"
        if found := rows(select, row.cluster, row.proc, row.id):
            [(number, when, kind, details)] = found
            with suppress(ValueError):
                return _RunEnd(number, when, is_eviction(EventNumber[kind], json.loads(details)))
        elif rows(f"SELECT 1 FROM jobs WHERE {job} AND run NOT NULL", row.cluster, row.proc):
            return _NOT_YET
        return None


def _formatted(rows: Iterable[_Row]) -> Iterator[str]:
    """Yield each event's text, which is empty if the log has no such kind of event."""
    for row in rows:
        kind = EventNumber.__members__.get(row.kind)
        if kind is None:
            yield ""
        else:
            yield format_event(LogEntry(kind, row.cluster, row.proc, row.time, json.loads(row.details)))

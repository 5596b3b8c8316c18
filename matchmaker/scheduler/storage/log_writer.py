"""Brings the jobs' log files up to date with the events in the queue.

An event is written after its own commit and under the write lock, so that a log is in order and has nothing that
was undone. The same transaction marks it as written.
"""

from __future__ import annotations

import errno
import json
import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Final

from cachetools import LRUCache

from matchmaker.scheduler.model import DiskFull, StorageError
from matchmaker.scheduler.storage import reserve
from matchmaker.scheduler.storage.database import Database
from matchmaker.scheduler.storage.event_log import EventNumber, LogEntry, format_event
from matchmaker.scheduler.storage.failures import NO_ROOM
from matchmaker.scheduler.storage.log_file import LogFile
from matchmaker.scheduler.storage.pending_events import PendingEvent, has_pending_events, pending_events

_SHORTAGES: Final = (*NO_ROOM, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_RETRY_SECONDS: Final = 1.0
_PAUSE_PER_RETRY: Final = 10  # times as long as the last one took, so that a long backlog slows nothing
_THE_QUEUE: Final = "the queue"  # no log is called this, since their names are JSON

# Marking an event copies its page to the journal. These sizes are estimates, so a batch takes only half the reserve.
_BATCH_BYTES: Final = reserve.JOURNAL_BYTES // 2
_ROW_BYTES: Final = 64  # besides the details and the log's name
_JUMP_BYTES: Final = 8192  # for the further pages of a row that does not follow the one before
_log = logging.getLogger(__name__)


class LogWriter:
    """Writes pending events. Those that find no room stay pending; any other fault of a log drops its events."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._first_id = 0  # any earlier event that is still pending waits for room
        self._full: dict[str, str] = {}
        """The warning for each log that lacks room, or for `_THE_QUEUE`. They are left alone until `_retry_time`."""
        self._retry_time = 0.0
        self._reported: LRUCache[str, bool] = LRUCache(4096)

    @property
    def waits_for_room(self) -> bool:
        return bool(self._full)

    def write_pending(self) -> None:
        """Write what can be written. This never fails, since the action that the events tell of stands."""
        started, was_full = time.monotonic(), dict(self._full)
        is_retry = self.waits_for_room and started >= self._retry_time
        if is_retry:
            self._first_id, self._full = 0, {}
        try:
            self._write_batches()
        except StorageError as error:
            self._full |= was_full  # not all of them were tried
            if isinstance(error, DiskFull):
                self._full[_THE_QUEUE] = (
                    f"the job event logs wait until there is room for {self._database.path}"
                )
        for file in sorted(self._full.keys() - was_full):
            _log.warning("%s", self._full[file])
        if is_retry or not was_full:
            now = time.monotonic()
            self._retry_time = now + max(_RETRY_SECONDS, (now - started) * _PAUSE_PER_RETRY)

    def _write_batches(self) -> None:
        if _THE_QUEUE in self._full or not has_pending_events(self._database, self._first_id):
            return
        with self._database.transaction():
            ready, delayed = pending_events(self._database, self._first_id)
        for batch in _batches(event for event in ready if event.log not in self._full):
            self._write_batch(batch)
        if delayed:
            self._first_id = delayed[0].id
        elif ready:
            self._first_id = max(event.id for event in ready) + 1

    def _write_batch(self, batch: list[PendingEvent]) -> None:
        """Write events and mark them, or if they cannot be marked take them out of the logs again."""
        files = []
        try:
            with self._database.transaction():
                for log, events in self._still_to_write(batch).items():
                    files.append(file := LogFile(_path_of(log)))
                    done = [(event.id,) for event in self._append(file, log, events)]
                    self._database.execute_many("UPDATE events SET log = NULL WHERE id = ?", done)
        except StorageError:
            for file in files:
                file.undo()
            raise

    def _still_to_write(self, batch: list[PendingEvent]) -> dict[str, list[PendingEvent]]:
        """Return each log's events, but for those that another process has written since they were found."""
        ids = ",".join(str(event.id) for event in batch)
        rows = self._database.rows(f"SELECT id FROM events WHERE log IS NOT NULL AND id IN ({ids})")
        pending = {number for (number,) in rows}
        logs = defaultdict(list)
        for event in batch:
            if event.id in pending and event.log not in self._full:
                logs[event.log].append(event)
        return logs

    def _append(self, file: LogFile, log: str, events: list[PendingEvent]) -> list[PendingEvent]:
        """Append events to a log, and return those that are no longer pending."""
        try:
            file.append(_formatted(events))
        except (OSError, ValueError) as error:
            if isinstance(error, OSError) and error.errno in _SHORTAGES:
                self._full[log] = f"the events for the job event log {log} wait: {error.strerror}"
                return events[: file.count]
            if not self._reported.get(log):
                _log.warning("cannot write the job event log %s: %s", log, error)
            self._reported[log] = True
        return events


def _path_of(log: str) -> str:
    """Decode a log's name. A damaged one gives a path that cannot be written."""
    try:
        return str(json.loads(log))
    except ValueError:
        return ""


def _batches(events: Iterable[PendingEvent]) -> Iterator[list[PendingEvent]]:
    """Divide events so that the queue's reserve is enough to mark each batch, even if the logs fill its disk."""
    batch: list[PendingEvent] = []
    size = 0
    for event in events:
        follows = batch and event.id == batch[-1].id + 1
        size += _ROW_BYTES + len(event.details) + len(event.log) + (0 if follows else _JUMP_BYTES)
        batch.append(event)
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _formatted(events: Iterable[PendingEvent]) -> Iterator[str]:
    """Yield each event's text, which is empty if the log has no such kind of event."""
    for event in events:
        kind = EventNumber.__members__.get(event.kind)
        if kind is None:
            yield ""
        else:
            yield format_event(
                LogEntry(kind, event.cluster, event.proc, event.time, json.loads(event.details))
            )

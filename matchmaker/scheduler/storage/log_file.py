"""Adds whole events to a job's log file, and never a part of one."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# A log that names a pipe with no reader must fail, not stall the queue.
_FLAGS = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK | os.O_NOCTTY


class LogFile:
    """One addition to a log. `count` is how many of its events are in the file, even after an error.

    No lock is taken, as in HTCondor by default. Each event is one appending write, so writers can share a log.
    """

    def __init__(self, path: str) -> None:
        self.count = 0
        self._path = path
        self._start = self._end = 0

    def append(self, events: Iterable[str]) -> None:
        descriptor = os.open(self._path, _FLAGS, 0o666)
        try:
            self._start = self._end = os.fstat(descriptor).st_size
            for event in events:
                self._write(descriptor, event.encode(errors="replace"))
                self.count += 1
        finally:
            try:
                os.close(descriptor)
            except OSError:  # NFS says only now that there was no room
                self.undo()
                raise

    def _write(self, descriptor: int, data: bytes) -> None:
        start = self._end
        try:
            while data:
                written = os.write(descriptor, data)
                self._end, data = self._end + written, data[written:]
        except OSError:
            self._cut(start)
            raise

    def undo(self) -> None:
        """Take out all that was added."""
        self._cut(self._start)
        self.count = 0

    def _cut(self, size: int) -> None:
        with suppress(OSError, ValueError):
            if (
                size < Path(self._path).stat().st_size <= self._end
            ):  # if it is longer, others have written too
                os.truncate(self._path, size)
        self._end = size

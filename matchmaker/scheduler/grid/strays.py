"""Finds and cancels the remote jobs that a pool created, and that none of its jobs owns."""

from __future__ import annotations

import hashlib
import logging
import os
import secrets
import socket
from collections.abc import Iterable
from typing import Any, Final

from matchmaker.scheduler.grid.backend import Backend, Rejected, RemoteState, Sighting
from matchmaker.scheduler.model import GRID_RESOURCES, Clock, Job
from matchmaker.scheduler.pool import Pool
from matchmaker.scheduler.storage import RecordKind

_POOL_ID: Final = "id"
_WATCH_SECONDS: Final = 300
_ON_ITS_WAY_OUT: Final = (RemoteState.ENDING, RemoteState.ENDED, RemoteState.UNLISTED)
_log = logging.getLogger(__name__)


class StrayWatch:
    """A call to create a job can outlive its daemon and succeed late, and `rm -forcex` leaves a job behind.

    So the watch `is_on` from the first creation until a survey, some minutes after the last job, has found no stray.
    That is stored, and a later daemon takes it up.
    """

    def __init__(self, pool: Pool, resource: str, backend: Backend[Any], clock: Clock) -> None:
        self._pool, self._resource, self._backend, self._clock = pool, resource, backend, clock
        mark = pool.store.record(RecordKind.GRID, resource)
        self.is_on = bool(mark)
        self._until: float | None = None  # None while there are jobs
        if type(mark) is float:
            self._until = clock.now + min(_WATCH_SECONDS, mark + _WATCH_SECONDS - pool.clock.now)

    def new_name(self, job: Job) -> str:
        """Return a name for a remote job, which tells it from the user's others, and watch for its like."""
        if not self.is_on:
            with self._pool.transaction():
                if self._pool.store.record(RecordKind.POOL, _POOL_ID) is None:
                    self._pool.store.put(RecordKind.POOL, _POOL_ID, secrets.token_hex(8))
            self._store(True)
        return f"{self._prefix()}{job.id}-{secrets.token_hex(4)}"

    def _prefix(self) -> str:
        """Tell this pool from a copy of it and from one in a like container, and these key files from others."""
        pool_id = self._pool.store.record(RecordKind.POOL, _POOL_ID) or ""
        account = "" if self._resource in GRID_RESOURCES else self._resource
        owner = os.fsencode(f"{socket.gethostname()}:{self._pool.folder.path.resolve()}{pool_id}{account}")
        return f"mm-{hashlib.sha256(owner).hexdigest()[:8]}-"

    def note_jobs(self, *, any_left: bool) -> None:
        """Stop or start the time that the watch has left. The mark then holds the time of the last job."""
        if any_left != (self._until is None):
            self._until = None if any_left else self._clock.now + _WATCH_SECONDS
            if self.is_on:
                self._store(any_left or float(self._pool.clock.now))

    def sweep(self, unowned: Iterable[Sighting]) -> None:
        """Cancel the pool's strays that have not run, since nobody launched them, and those that cost money."""
        prefix = self._prefix()
        strays = [each for each in unowned if each.name.startswith(prefix) and _is_to_be_cancelled(each)]
        for stray in strays:
            try:
                self._backend.cancel(stray.id)
                _log.info("%s: deleted the stray job %s", self._resource, stray.id)
            except Rejected as error:
                _log.warning("%s: cannot delete the stray job %s: %s", self._resource, stray.id, error)
        if self.is_on and not strays and self._until is not None and self._clock.now >= self._until:
            self._store(None)

    def _store(self, mark: bool | float | None) -> None:
        with self._pool.transaction():
            self._pool.store.put(RecordKind.GRID, self._resource, mark)
        self.is_on = mark is not None


def _is_to_be_cancelled(stray: Sighting) -> bool:
    return stray.state is RemoteState.HELD or (stray.is_billed and stray.state not in _ON_ITS_WAY_OUT)

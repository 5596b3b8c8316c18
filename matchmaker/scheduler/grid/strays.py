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
        # Two sets of key files may open one account, whose jobs must not look like each other's strays.
        account = "" if resource in GRID_RESOURCES else f":{resource}"
        owner = os.fsencode(f"{socket.gethostname()}:{pool.folder.path.resolve()}{account}")
        self._prefix = f"mm-{hashlib.sha256(owner).hexdigest()[:8]}-"
        self.is_on = bool(pool.store.record(RecordKind.GRID, resource))
        self.prolong()

    def new_name(self, job: Job) -> str:
        """Return a name for a remote job, which tells it from the user's others, and watch for its like."""
        if not self.is_on:
            self._store(is_on=True)
        return f"{self._prefix}{job.id}-{secrets.token_hex(4)}"

    def prolong(self) -> None:
        self._until = self._clock.now + _WATCH_SECONDS

    def sweep(self, unowned: Iterable[Sighting]) -> None:
        """Cancel the pool's strays that have not run, since nobody launched them, and those that cost money."""
        for stray in unowned:
            is_unwanted = stray.state is RemoteState.HELD or (
                stray.is_billed and stray.state not in _ON_ITS_WAY_OUT
            )
            if is_unwanted and stray.name.startswith(self._prefix):
                self.prolong()
                try:
                    self._backend.cancel(stray.id)
                    _log.info("%s: deleted the stray job %s", self._resource, stray.id)
                except Rejected as error:
                    _log.warning("%s: cannot delete the stray job %s: %s", self._resource, stray.id, error)
        if self.is_on and self._clock.now >= self._until:
            self._store(is_on=False)

    def _store(self, *, is_on: bool) -> None:
        with self._pool.transaction():
            self._pool.store.put(RecordKind.GRID, self._resource, is_on or None)
        self.is_on = is_on

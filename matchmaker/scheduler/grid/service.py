"""The threads in which the daemon runs its grid managers. Each has its own, so a remote that hangs delays no other."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from classad import InputError
from matchmaker.scheduler.grid import job_state
from matchmaker.scheduler.grid.manager import GridManager
from matchmaker.scheduler.grid.registry import backend_for, resource_of
from matchmaker.scheduler.model import GRID_RESOURCES, SteadyClock, StorageError
from matchmaker.scheduler.pool import Pool
from matchmaker.scheduler.storage import RecordKind

_STEP_SECONDS: Final = 0.25
_RETRY_SECONDS: Final = 5
_STOP_SECONDS: Final = 5
_MAX_ACCOUNTS: Final = 100
_log = logging.getLogger(__name__)


@contextmanager
def managing(folder: Path) -> Iterator[None]:
    """Run a manager for each resource that is in use, until the block ends. Only the pool's one daemon may do so."""
    managers = _Managers(Pool(folder))
    try:
        yield
    finally:
        managers.stop()


class _Managers:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._stopping = pool, threading.Event()
        self._threads: dict[str, threading.Thread] = {}
        self._serial: int | None = None
        self._main = _started(self._supervise)

    def stop(self) -> None:
        """A call that hangs is abandoned: the next daemon takes it up as after a crash."""
        self._stopping.set()
        deadline = time.monotonic() + _STOP_SECONDS
        self._main.join(_STOP_SECONDS)
        for thread in list(self._threads.values()):
            thread.join(max(0, deadline - time.monotonic()))

    def _supervise(self) -> None:
        with self._pool:
            while True:
                with self._surviving("grid"):
                    self._start_missing()
                if self._stopping.wait(_STEP_SECONDS):
                    return

    def _start_missing(self) -> None:
        store = self._pool.store
        alive = {resource: thread for resource, thread in self._threads.items() if thread.is_alive()}
        if (serial := store.serial()) == self._serial and len(alive) == len(self._threads):
            return
        with_jobs = dict.fromkeys(map(resource_of, filter(job_state.is_managed, store.grid_jobs())))
        only_watched = [resource for resource in store.records(RecordKind.GRID) if resource not in with_jobs]
        # Each kind has a limit of its own, so that accounts which are long gone keep no job waiting.
        for resources in with_jobs, only_watched:
            room = _MAX_ACCOUNTS - sum(resource in alive for resource in resources)
            for resource in resources:
                if resource and resource not in alive and (room > 0 or resource in GRID_RESOURCES):
                    alive[resource] = _started(self._manage, resource)
                    room -= 1
        self._threads, self._serial = alive, serial

    def _manage(self, resource: str) -> None:
        with self._surviving(resource), Pool(self._pool.folder.path) as pool:
            manager = GridManager(pool, resource, backend_for(resource, pool.config), SteadyClock())
            while not (manager.is_done or self._stopping.is_set()):
                with self._surviving(resource):
                    manager.step()
                self._stopping.wait(_STEP_SECONDS)
            manager.sweep_once_more()

    @contextmanager
    def _surviving(self, who: str) -> Iterator[None]:
        """Log any failure, and pause. If a thread died of it, its jobs would wait for ever."""
        try:
            yield
        except Exception as error:
            _log.error("%s: %s", who, error, exc_info=not isinstance(error, StorageError | InputError))
            self._stopping.wait(_RETRY_SECONDS)


def _started(target: Callable[..., None], *args: str) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name="grid", daemon=True)
    thread.start()
    return thread

"""The thread in which the daemon runs its grid managers."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matchmaker.scheduler.grid.manager import GridManager
from matchmaker.scheduler.grid.registry import BACKENDS
from matchmaker.scheduler.model import SteadyClock, StorageError
from matchmaker.scheduler.pool import Pool

_STEP_SECONDS = 0.25
_RETRY_SECONDS = 5
_log = logging.getLogger(__name__)


@contextmanager
def managing(folder: Path) -> Iterator[None]:
    """Run a manager for each back end until the block ends. Only the pool's one daemon may do so."""
    pool, stopping = Pool(folder), threading.Event()
    managers = [
        GridManager(pool, resource, make(pool.config), SteadyClock()) for resource, make in BACKENDS.items()
    ]
    thread = threading.Thread(target=_step_until, args=(stopping, pool, managers), name="grid", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(timeout=5)  # a call that hangs is abandoned: the next daemon takes it up as after a crash


def _step_until(stopping: threading.Event, pool: Pool, managers: list[GridManager]) -> None:
    """Step the managers in turn until told to stop, and then close the pool."""
    with pool:
        while not stopping.wait(_STEP_SECONDS):
            for manager in managers:
                try:
                    manager.step()
                except Exception as error:  # if this thread died, its jobs would wait for ever
                    is_unexpected = not isinstance(error, StorageError)
                    _log.error("%s: %s", manager.resource, error, exc_info=is_unexpected)
                    stopping.wait(_RETRY_SECONDS)

"""The thread in which the daemon drives the back ends."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matchmaker.scheduler.errors import StorageError
from matchmaker.scheduler.grid.manager import GridManager
from matchmaker.scheduler.grid.registry import BACKENDS
from matchmaker.scheduler.pool import Pool

_TICK = 0.25
_log = logging.getLogger(__name__)


@contextmanager
def managing(folder: Path) -> Iterator[None]:
    """Run the pool's grid jobs during the block. Only the pool's one daemon may do so."""
    pool, stopping = Pool(folder), threading.Event()
    managers = [GridManager(pool, resource, make(pool.config)) for resource, make in BACKENDS.items()]

    def run() -> None:
        with pool:
            while not stopping.wait(_TICK):
                for manager in managers:
                    try:
                        manager.step()
                    except Exception as error:  # the jobs of a thread that died would wait for ever
                        _log.error(
                            "%s: %s", manager.resource, error, exc_info=not isinstance(error, StorageError)
                        )
                        stopping.wait(5)

    thread = threading.Thread(target=run, name="grid", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(5)  # a call that hangs is abandoned: the next daemon takes it up as after a crash

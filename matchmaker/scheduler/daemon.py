"""The core on the wall clock, with the durable store and real processes."""

from __future__ import annotations

import logging
import os
import resource
import select
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from matchmaker.config import Config
from matchmaker.negotiator import Result
from matchmaker.scheduler.core import Scheduler
from matchmaker.scheduler.execution.processes import ProcessExecutor
from matchmaker.scheduler.model.errors import Busy
from matchmaker.scheduler.pool import Pool
from matchmaker.scheduler.schedd.queue import explicit
from matchmaker.scheduler.startd.slot_layout import local_config, slot_ads

# It also bounds the wait for a command that died between its commit and its wake-up call.
_LONGEST_SLEEP = 2.0
_log = logging.getLogger(__name__)


@dataclass
class Figures:
    """Totals since the daemon started, which any thread may read."""

    cycles: int = 0
    cycle_seconds: float = 0.0
    last_cycle_seconds: float = 0.0
    matches: int = 0

    def note(self, result: Result) -> None:
        self.cycles += 1
        self.last_cycle_seconds = result.stats.cycle_seconds
        self.cycle_seconds += self.last_cycle_seconds
        self.matches += len(result.matches) + len(result.leftover_matches)


class Daemon:
    """A pool's one daemon, from `with` to the end of the block. Leaving without `stop` leaves jobs running."""

    def __init__(self, folder: str | os.PathLike[str] | None = None, config: Config | None = None) -> None:
        self._folder, self.config = folder, config or local_config()
        self.figures = Figures()
        self._stops = 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.pool = pool = stack.enter_context(Pool(self._folder, create=True))
            self._bell = stack.enter_context(pool.folder.as_daemon())
            config, scratch = self.config, explicit(self.config, "EXECUTE")
            executor = ProcessExecutor(pool.folder.runs, Path(scratch).absolute() if scratch else None)
            self._executor = stack.enter_context(closing(executor))
            self._executor.poller.register(self._bell, select.POLLIN)
            slots = slot_ads(
                config, Path(scratch) if scratch and Path(scratch).is_dir() else pool.folder.path
            )
            _allow_open_files(sum(ad["Cpus"] for ad in slots if type(ad["Cpus"]) is int) + 256)
            delay = (
                config.number("NEGOTIATOR_CYCLE_DELAY", 0)
                if config.origin("NEGOTIATOR_CYCLE_DELAY")
                else 0.25
            )
            self.scheduler = Scheduler(
                config,
                slots,
                clock=pool.clock,
                store=pool.store,
                executor=executor,
                cycle_delay=max(0.01, delay),
            )
            self.scheduler.cycle_listeners.append(self.figures.note)
            with self.scheduler.transaction():
                executor.sweep({task for run in pool.store.records("run").values() for task in run["tasks"]})
            pool.config = config
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def stop(self) -> None:
        """Evict the running jobs and have `run` return; a second call kills them. Safe in a signal handler."""
        self._stops += 1
        self.pool.folder.wake_daemon()

    def run(self, *, until_empty: bool = False) -> None:
        scheduler, executor, obeyed = self.scheduler, self._executor, 0
        while True:
            executor.renew_leases()
            with suppress(BlockingIOError):
                os.read(self._bell, 1 << 16)
            try:
                if (stops := self._stops) > obeyed:
                    scheduler.drain(fast=stops > 1)
                    obeyed = stops
                scheduler.step()
            except Busy as error:
                _log.warning("%s", error)
                continue
            if not scheduler.runs.by_id and (obeyed or (until_empty and not scheduler.has_work())):
                if obeyed:
                    return
                scheduler.drain()  # so that no idle claim is left behind, and charged for
                return
            pause = min(
                scheduler.next_wakeup() - scheduler.clock.now, 0.01 if executor.has_news else _LONGEST_SLEEP
            )
            executor.poller.poll(max(0.0, pause) * 1000)


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))

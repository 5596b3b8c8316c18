"""The daemon of `matchmaker run`: the scheduler on the wall clock, with the durable store and real processes."""

from __future__ import annotations

import logging
import os
import resource
import select
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from classad._support import gc_infrequent, gc_paused
from matchmaker.config import Config, local_config
from matchmaker.negotiator import Result
from matchmaker.scheduler.core import Scheduler
from matchmaker.scheduler.execution import ProcessExecutor
from matchmaker.scheduler.model import QueueLocked
from matchmaker.scheduler.pool import Pool
from matchmaker.scheduler.recovery import stored_tasks
from matchmaker.scheduler.startd import slot_ads

# This also bounds the wait for a command that died between its commit and its wake-up call.
_MAX_SLEEP_SECONDS = 2.0
_MIN_PAUSE_SECONDS = 0.01  # between two cycles, and between two looks at a task that is being killed
_SPARE_DESCRIPTORS = 256  # besides the one that each task takes
_log = logging.getLogger(__name__)


@dataclass
class CycleTotals:
    """Totals over the negotiation cycles since the daemon started. Any thread may read them."""

    cycles: int = 0
    cycle_seconds: float = 0.0
    last_cycle_seconds: float = 0.0
    matches: int = 0

    def add(self, result: Result) -> None:
        self.cycles += 1
        self.last_cycle_seconds = result.stats.cycle_seconds
        self.cycle_seconds += self.last_cycle_seconds
        self.matches += len(result.matches) + len(result.leftover_matches)


class Daemon:
    """A pool's one daemon, from when it is made until it is closed. Use it in a `with` block.

    It takes up the runs that the last one left. To close it without `stop` leaves the jobs running, for the next.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None, config: Config | None = None) -> None:
        self.config = config = config or local_config()
        self.cycle_totals = CycleTotals()
        self._stop_requests = 0
        scratch = Path(execute).absolute() if (execute := config.explicit("EXECUTE")) else None
        with ExitStack() as stack:
            self.pool = pool = stack.enter_context(Pool(folder, create=True))
            self._wake_fd = stack.enter_context(pool.folder.as_daemon())
            self._executor = stack.enter_context(closing(ProcessExecutor(pool.folder.runs, scratch)))
            self._executor.poller.register(self._wake_fd, select.POLLIN)
            slots = slot_ads(config, scratch if scratch and scratch.is_dir() else pool.folder.path)
            _allow_open_files(sum(ad["Cpus"] for ad in slots if type(ad["Cpus"]) is int) + _SPARE_DESCRIPTORS)
            self.scheduler = Scheduler(
                config,
                slots,
                clock=pool.clock,
                store=pool.store,
                executor=self._executor,
                cycle_delay=max(_MIN_PAUSE_SECONDS, config.number("NEGOTIATOR_CYCLE_DELAY")),
            )
            self.scheduler.cycle_listeners.append(self.cycle_totals.add)
            with gc_paused(), self.scheduler.transaction():  # this reads the whole queue
                self._executor.sweep(stored_tasks(pool.store))
            pool.config = config
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stop(self) -> None:
        """Evict the running jobs and have `run` return; a second call kills them. Safe in a signal handler."""
        self._stop_requests += 1
        self.pool.folder.wake_daemon()

    @gc_infrequent()
    def run(self, *, until_empty: bool = False) -> None:
        """Run jobs until `stop` has taken effect, or with `until_empty` until there is no work left."""
        scheduler, stops_obeyed = self.scheduler, 0
        while True:
            self._executor.renew_leases()
            with suppress(BlockingIOError):
                os.read(self._wake_fd, 1 << 16)  # empty the pipe; the step answers every call in it
            try:
                if (stops := self._stop_requests) > stops_obeyed:
                    scheduler.shut_down(fast=stops > 1)
                    stops_obeyed = stops
                scheduler.step()
            except QueueLocked as error:
                _log.warning("%s", error)
                continue
            if stops_obeyed and not scheduler.has_running_jobs():
                return
            if until_empty and not scheduler.has_work():
                scheduler.shut_down()  # so that no idle claim is left behind, and charged for
                return
            self._sleep()

    def _sleep(self) -> None:
        """Wait until a timer is due, a task ends, or a command wakes the daemon."""
        longest = _MIN_PAUSE_SECONDS if self._executor.has_reports else _MAX_SLEEP_SECONDS
        seconds = min(self.scheduler.next_wakeup() - self.scheduler.clock.now, longest)
        self._executor.poller.poll(max(0.0, seconds) * 1000)


def _allow_open_files(count: int) -> None:
    """Raise the limit on open files to this many, or as near to it as is allowed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))

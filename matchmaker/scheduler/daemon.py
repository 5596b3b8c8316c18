"""The daemon of `matchmaker run`: the scheduler on the wall clock, with the durable store and real processes."""

from __future__ import annotations

import logging
import math
import os
import resource
import select
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Self, TypeVar

from classad._support import gc_infrequent, gc_paused
from matchmaker.config import Config, local_config
from matchmaker.negotiator import Result
from matchmaker.scheduler.clock_steps import follow_clock, remember_clock
from matchmaker.scheduler.core import Scheduler
from matchmaker.scheduler.execution import ProcessExecutor, renewing_leases
from matchmaker.scheduler.model import CommitBlocked, DiskFull, Event, QueueLocked, SteadyClock
from matchmaker.scheduler.pool import Pool
from matchmaker.scheduler.recovery import disk_in_use, stored_tasks
from matchmaker.scheduler.startd import measure_disk, slot_ads

# This also bounds the wait for a command that died between its commit and its wake-up call.
_MAX_SLEEP_SECONDS = 2.0
_MIN_PAUSE_SECONDS = 0.01  # between two cycles
_PAUSE_IN_TROUBLE_SECONDS = 0.25
_LOCK_SECONDS = 10.0  # while its commit waits for a reader, no other reader can begin
# By how much the free disk must have grown for a new scheduler, which costs more while jobs run.
_DISK_GROWTH, _DISK_GROWTH_WHEN_EMPTY = 1.1, 1.001
_T = TypeVar("_T")
_SWEEP_SECONDS = 10.0  # between two looks for checkpoints that no job needs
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
    When a commit fails, the clock is set or the disk has more room, it replaces its `scheduler`, which takes them up
    in the same way. `listeners` and `cycle_listeners` are those of every such scheduler.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None, config: Config | None = None) -> None:
        self.config = config = config or local_config()
        self.cycle_totals = CycleTotals()
        self.listeners: list[Callable[[Event], None]] = []
        self.cycle_listeners: list[Callable[[Result], None]] = [self.cycle_totals.add]
        self._stop_requests = 0
        self._trouble = ""
        """Why the queue cannot be written, while that lasts."""
        self._retry_at = self._swept_at = -math.inf
        with ExitStack() as stack:
            self.pool = pool = stack.enter_context(
                _once_unlocked(lambda: Pool(folder, create=True, lock_timeout=_LOCK_SECONDS))
            )
            self._wake_fd = stack.enter_context(pool.folder.as_daemon())
            self._executor = ProcessExecutor(pool.folder.runs, pool.folder.path / "spool", config)
            stack.callback(self._executor.close)
            stack.enter_context(renewing_leases(pool.folder.runs))
            self._executor.poller.register(self._wake_fd, select.POLLIN)
            self._executor.sweep_tasks(_once_unlocked(lambda: stored_tasks(pool.store)))
            self._disk_kib = _once_unlocked(lambda: disk_in_use(pool.store))
            with self._waiting_for_the_queue():
                self._start_scheduler()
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

    def _start_scheduler(self) -> None:
        """Make a scheduler from what is stored. It `_is_ready` once it has stored its first transaction."""
        store, self._clock = self.pool.store, SteadyClock()
        self._is_ready, self._stops_obeyed = False, 0
        self._disk_kib = max(self._disk_kib, self._measure_disk())
        slots = slot_ads(self.config, self._disk_kib)
        _allow_open_files(sum(ad["Cpus"] for ad in slots if type(ad["Cpus"]) is int) + _SPARE_DESCRIPTORS)
        self.scheduler = scheduler = Scheduler(
            self.config,
            slots,
            clock=self._clock,
            store=store,
            executor=self._executor,
            cycle_delay=max(_MIN_PAUSE_SECONDS, self.config.number("NEGOTIATOR_CYCLE_DELAY")),
        )
        scheduler.listeners, scheduler.cycle_listeners[:] = self.listeners, [self._tell_cycle_listeners]
        if step := follow_clock(store, self._clock.offset):
            _log.warning("The clock was set %s by %d s", "forward" if step > 0 else "back", abs(step))
        store.forget_changes()
        with gc_paused(), scheduler.transaction():  # this reads the whole queue
            remember_clock(store, self._clock.offset)
        self.pool.config = self.config
        self._is_ready = True

    def _tell_cycle_listeners(self, result: Result) -> None:
        for listener in self.cycle_listeners:
            listener(result)

    def _measure_disk(self) -> int:
        execute = self._executor.execute_folder
        return measure_disk(execute if execute and execute.is_dir() else self.pool.folder.path)

    def _is_outdated(self) -> bool:
        """Return whether the clock has been set, or idle jobs could have more disk than the slots advertise."""
        if self._clock.has_been_stepped():
            return True
        may_want_disk = bool(self.scheduler.idle_job_ids) and not self.config.explicit("DISK")
        growth = _DISK_GROWTH if self.scheduler.has_running_jobs() else _DISK_GROWTH_WHEN_EMPTY
        return may_want_disk and self._measure_disk() > self._disk_kib * growth

    @contextmanager
    def _waiting_for_the_queue(self) -> Iterator[None]:
        """If the block finds the queue locked or its disk full, say so once, and set when to try again."""
        began = time.thread_time()
        try:
            yield
        except (DiskFull, CommitBlocked, QueueLocked) as error:
            if str(error) != self._trouble:
                _log.warning("The pool waits, and its jobs run on: %s", error)
            self._trouble = str(error)
            self._is_ready &= isinstance(error, QueueLocked)  # after the others, memory is ahead of the store
            # A long queue is slow to read, and that should not take all of a core.
            self._retry_at = time.monotonic() + max(_MAX_SLEEP_SECONDS, 4 * (time.thread_time() - began))

    @gc_infrequent()
    def run(self, *, until_empty: bool = False) -> None:
        """Run jobs until `stop` has taken effect, or with `until_empty` until there is no work left."""
        while True:
            with suppress(BlockingIOError):
                os.read(self._wake_fd, 1 << 16)  # empty the pipe; the step answers every call in it
            is_stopping = self._stop_requests > 0
            if is_stopping or time.monotonic() >= self._retry_at:
                with self._waiting_for_the_queue():
                    if self._step(until_empty):
                        return
            if is_stopping and self._trouble:
                _log.warning("No eviction can be stored, so the jobs run on for the next daemon to take up")
                return
            self._sleep()

    def _step(self, until_empty: bool) -> bool:
        """Let the scheduler take a step, and return whether the daemon's work is done."""
        if not self._is_ready or self._is_outdated():
            self._start_scheduler()
        scheduler = self.scheduler
        if (stops := self._stop_requests) > self._stops_obeyed:
            scheduler.shut_down(fast=stops > 1)
            self._stops_obeyed = stops
        scheduler.step()
        if self._trouble:
            _log.warning("The pool goes on")
            self._trouble = ""
        if self._stops_obeyed:
            is_done = not scheduler.has_running_jobs() or self._executor.only_waits()
        else:
            is_done = until_empty and not scheduler.has_work() and not self.pool.store.has_unwritten_events()
            if is_done:
                scheduler.shut_down()  # so that no idle claim is left behind, and charged for
        if is_done or time.monotonic() - self._swept_at >= _SWEEP_SECONDS:
            self._executor.sweep_spool(scheduler.jobs)
            self._swept_at = time.monotonic()
        return is_done

    def _sleep(self) -> None:
        """Wait until a timer is due, a task ends, or a command wakes the daemon."""
        if self._trouble:
            self._executor.attend()  # a task that has ended may leave room
            time.sleep(_PAUSE_IN_TROUBLE_SECONDS)
        else:
            seconds = min(self.scheduler.next_wakeup() - self._clock.now, self._executor.seconds_until_due())
            self._executor.poller.poll(max(0.0, min(seconds, _MAX_SLEEP_SECONDS)) * 1000)


def _once_unlocked(read: Callable[[], _T]) -> _T:
    while True:
        try:
            return read()
        except QueueLocked as error:
            _log.warning("The pool waits: %s", error)


def _allow_open_files(count: int) -> None:
    """Raise the limit on open files to this many, or as near to it as is allowed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))

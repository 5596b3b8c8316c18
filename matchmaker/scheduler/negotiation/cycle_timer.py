"""Decides when the next negotiation cycle runs."""

from __future__ import annotations

import math

from matchmaker.config import Config
from matchmaker.scheduler.model import Clock, CycleDue, DaemonEvent, Timers, next_tick


class CycleTimer:
    """Sets the timer for a cycle on the next multiple of `NEGOTIATOR_INTERVAL` from the scheduler's start.

    With a `cycle_delay`, a change brings the cycle forward, to that many seconds after the last one.
    No timer is set unless someone asks, so a pool with no idle job runs no cycles.
    """

    def __init__(
        self, config: Config, clock: Clock, timers: Timers[DaemonEvent], cycle_delay: float | None
    ) -> None:
        self._clock = clock
        self._timers = timers
        self._cycle_delay = cycle_delay
        self._interval = config.number("NEGOTIATOR_INTERVAL")
        self._origin = clock.now
        self._last_cycle = -math.inf

    @property
    def next_cycle(self) -> float:
        return self._timers.when(self)

    def cycle_started(self) -> None:
        self._last_cycle = self._clock.now

    def reschedule(self) -> None:
        """Have a cycle run as soon as is allowed, because something has changed that could let a job start."""
        now = self._clock.now
        if self._cycle_delay is not None:
            self._run_by(max(now, self._last_cycle + self._cycle_delay))
        elif self.next_cycle == math.inf:
            if self._last_cycle < now == self._origin:  # the very first cycle does not wait
                self._run_by(now)
            else:
                self.schedule_regular_cycle()

    def request(self, least_gap: float) -> None:
        """Bring the next cycle forward as a real negotiator does, whose interval then counts from that one."""
        now = self._clock.now
        if self._last_cycle < now == self._origin:
            self._run_by(now)
            return
        regular = min(self.next_cycle, next_tick(now, self._interval, self._origin))
        # A real negotiator also ran the regular cycles that were left out here for want of jobs.
        if (when := max(now, max(self._last_cycle, regular - self._interval) + least_gap)) < regular:
            self._origin = when
            self._run_by(when)

    def schedule_regular_cycle(self) -> None:
        """Have a cycle run at the end of the present interval, unless one is due sooner."""
        self._run_by(next_tick(self._clock.now, self._interval, self._origin))

    def _run_by(self, when: float) -> None:
        if when < self.next_cycle:
            self._timers.set(self, when, CycleDue())

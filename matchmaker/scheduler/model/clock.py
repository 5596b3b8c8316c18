"""Time as the core sees it: a clock that is handed in, timers, and evaluation that notices the clock."""

from __future__ import annotations

import heapq
import itertools
import math
import time
from collections.abc import Callable, Hashable
from random import Random
from typing import Protocol

from classad.interpreter import evaluate
from classad.model import UNDEFINED, Attributes, Datum, Environment, Expr, Literal
from matchmaker.scheduler.model.ad import Entry, as_number


class Clock(Protocol):
    @property
    def now(self) -> float:
        """Seconds since the epoch."""


class WallClock:
    @property
    def now(self) -> float:
        return time.time()


class VirtualClock:
    """Stands still until `now` is set."""

    def __init__(self, now: float = 0.0) -> None:
        self.now = now


class Timers:
    """At most one pending call for each key. Calls that are due together run in the order they were set."""

    def __init__(self) -> None:
        self._pending: dict[Hashable, tuple[float, int, Callable[[], None]]] = {}
        self._heap: list[tuple[float, int, Hashable]] = []
        self._serials = itertools.count()

    def set(self, key: Hashable, when: float, call: Callable[[], None]) -> None:
        """Replace the key's timer; one set for infinity is cancelled."""
        if when == math.inf:
            self.cancel(key)
        elif when != self.when(key):
            serial = next(self._serials)
            self._pending[key] = when, serial, call
            heapq.heappush(self._heap, (when, serial, key))
            if len(self._heap) > 2 * len(self._pending) + 64:
                self._heap = sorted((at, order, name) for name, (at, order, _) in self._pending.items())

    def cancel(self, key: Hashable) -> None:
        self._pending.pop(key, None)

    def when(self, key: Hashable) -> float:
        timer = self._pending.get(key)
        return math.inf if timer is None else timer[0]

    def next(self) -> float:
        while self._heap:
            when, serial, key = self._heap[0]
            timer = self._pending.get(key)
            if timer is not None and timer[1] == serial:
                return when
            heapq.heappop(self._heap)
        return math.inf

    def pop_due(self, now: float) -> Callable[[], None] | None:
        if self.next() > now:
            return None
        return self._pending.pop(heapq.heappop(self._heap)[2])[2]


def next_tick(now: float, interval: float, origin: float = 0.0) -> float:
    """The first of origin, origin + interval, ... that is later than now."""
    tick = origin + (math.floor((now - origin) / interval) + 1) * interval
    return tick if tick > now else tick + interval


class _NotedRandom(Random):
    probe: PolicyEvaluator

    def random(self) -> float:
        self.probe.timed = True
        return super().random()

    def getrandbits(self, count: int, /) -> int:
        self.probe.timed = True
        return super().getrandbits(count)


class PolicyEvaluator:
    """Evaluates policy, and notes in `timed` whether it read the clock or drew a random number.

    An answer that did neither stands until an ad changes, so nobody needs to poll for it.
    """

    def __init__(self, clock: Clock, seed: int | None = None) -> None:
        self.clock, self.timed = clock, False
        random = _NotedRandom(seed)
        random.probe = self
        self.environment = Environment(now=self.now, random=random)

    def now(self) -> int:
        self.timed = True
        return int(self.clock.now)

    def value(self, entry: Entry | None, my: Attributes, target: Attributes | None = None) -> Datum:
        if entry is None:
            return UNDEFINED
        if type(entry) is Literal and entry.plain:
            return entry.value
        return evaluate(entry, my, target, self.environment) if isinstance(entry, Expr) else entry

    def number(self, entry: Entry | None, my: Attributes, target: Attributes | None = None) -> float | None:
        return as_number(self.value(entry, my, target))

    def holds(self, entry: Entry | None, my: Attributes, target: Attributes | None = None) -> bool:
        """True, or a number other than 0."""
        return bool(self.number(entry, my, target))

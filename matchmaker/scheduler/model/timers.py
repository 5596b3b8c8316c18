"""Timers that are set, replaced and cancelled by key, and the times of a periodic one."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Hashable
from typing import Generic, TypeVar

Payload = TypeVar("Payload")


class Timers(Generic[Payload]):
    """A set of timers, at most one for each key. A timer holds a payload, which `pop_due` returns.

    Timers that are due at the same time fire in the order in which they were set.
    """

    def __init__(self) -> None:
        self._pending: dict[Hashable, tuple[float, int, Payload]] = {}
        # A replaced or cancelled timer stays in the heap, and is known by its outdated serial number.
        self._heap: list[tuple[float, int, Hashable]] = []
        self._serials = itertools.count()

    def set(self, key: Hashable, when: float, payload: Payload) -> None:
        """Set the key's timer, unless it is already set for that time. A time of infinity cancels it."""
        if when == math.inf:
            self._pending.pop(key, None)
        elif (timer := self._pending.get(key)) is None or timer[0] != when:
            serial = next(self._serials)
            self._pending[key] = when, serial, payload
            heapq.heappush(self._heap, (when, serial, key))
            if len(self._heap) > 2 * len(self._pending) + 64:
                self._heap = sorted((at, order, name) for name, (at, order, _) in self._pending.items())

    def cancel(self, key: Hashable) -> None:
        self._pending.pop(key, None)

    def when(self, key: Hashable) -> float:
        """Return when the key's timer is due, or infinity if it has none."""
        timer = self._pending.get(key)
        return math.inf if timer is None else timer[0]

    def next(self) -> float:
        """Return when the first timer is due, or infinity if there is none."""
        while self._heap:
            when, serial, key = self._heap[0]
            timer = self._pending.get(key)
            if timer is not None and timer[1] == serial:
                return when
            heapq.heappop(self._heap)
        return math.inf

    def pop_due(self, now: float) -> Payload | None:
        """Remove the first timer and return its payload, if it is due."""
        if self.next() > now:
            return None
        _, _, key = heapq.heappop(self._heap)
        _, _, payload = self._pending.pop(key)
        return payload


def next_tick(now: float, interval: float, origin: float = 0.0) -> float:
    """Return the first of `origin`, `origin + interval`, ... that is later than `now`."""
    tick = origin + (math.floor((now - origin) / interval) + 1) * interval
    return tick if tick > now else tick + interval

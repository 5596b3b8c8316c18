"""The clocks that a scheduler can run on: the real one, and one that a simulation or a test sets."""

from __future__ import annotations

import time
from typing import Protocol

CLOCK_TOLERANCE_SECONDS = 2.0  # a smaller difference from the real time is not taken for a step


class Clock(Protocol):
    """The scheduler's only source of the time."""

    @property
    def now(self) -> float:
        """The seconds since the epoch."""


class WallClock:
    """The real time."""

    @property
    def now(self) -> float:
        return time.time()


class SteadyClock:
    """The real time as it was when this was made, plus the time since. It ignores a step of the machine's clock."""

    def __init__(self) -> None:
        self.offset = time.time() - time.monotonic()

    @property
    def now(self) -> float:
        return time.monotonic() + self.offset

    def has_been_stepped(self) -> bool:
        return abs(time.time() - self.now) > CLOCK_TOLERANCE_SECONDS


class VirtualClock:
    """A clock that stands still until `now` is set."""

    def __init__(self, now: float = 0.0) -> None:
        self.now = now

"""The clocks that a scheduler can run on: the real one, and one that a simulation or a test sets."""

from __future__ import annotations

import time
from typing import Protocol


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


class VirtualClock:
    """A clock that stands still until `now` is set."""

    def __init__(self, now: float = 0.0) -> None:
        self.now = now

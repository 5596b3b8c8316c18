"""When the negotiator of a simulated pool runs its cycles."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random
from typing import Final, NamedTuple, Self

from classad._support import format_duration
from matchmaker.config import Config

_LONGEST_UPDATE_DELAY: Final = 2

# No pool waits a day for a cycle: with such an interval, its schedds or its admin ask for them.
_ON_REQUEST_INTERVAL: Final = 86_400
_ON_REQUEST_DELAY: Final = 60
_CYCLE_DELAY: Final = 20  # HTCondor's default, which our own scheduler does not share


def update_delay(seed: int, second: int) -> int:
    """Return for how many whole seconds a cycle misses the changes that slots make in this one.

    A startd sends its changes a second after the first of them. So a cycle mostly misses those of its own second, and
    often those of the one before. Which it sees can decide who gets a machine, and no history tells. Seed 0 misses
    both, and other seeds draw the delay. It depends only on the seed and the second, so configs share it.
    """
    return Random(f"{seed} {second}").randint(0, _LONGEST_UPDATE_DELAY) if seed else _LONGEST_UPDATE_DELAY


class CyclePace(NamedTuple):
    """`interval` is NEGOTIATOR_INTERVAL. No cycle follows another by less than `least_gap`, whoever asks for it."""

    interval: float
    least_gap: float

    @classmethod
    def of(cls, config: Config) -> Self:
        delay = (
            config.number("NEGOTIATOR_CYCLE_DELAY")
            if config.explicit("NEGOTIATOR_CYCLE_DELAY")
            else _CYCLE_DELAY
        )
        return cls(config.number("NEGOTIATOR_INTERVAL"), max(delay, config.number("NEGOTIATOR_MIN_INTERVAL")))

    @property
    def delay_after_a_change(self) -> float | None:
        """The `Scheduler`'s `cycle_delay`. Only a pool that has no regular cycles needs one."""
        return _ON_REQUEST_DELAY if self.interval >= _ON_REQUEST_INTERVAL else None

    @property
    def seconds(self) -> float:
        """The time from one cycle to the next while jobs wait."""
        return self.delay_after_a_change or max(self.interval, self.least_gap)

    @property
    def is_held_back(self) -> bool:
        return self.interval < min(self.least_gap, _ON_REQUEST_INTERVAL)

    def for_scheduler(self, config: Config) -> Config:
        return config.with_values({"NEGOTIATOR_INTERVAL": self.least_gap}) if self.is_held_back else config

    def notes(self) -> Iterator[str]:
        if self.delay_after_a_change:
            yield (
                "NEGOTIATOR_INTERVAL is a day or more, so this pool's cycles are started on request, and we do not "
                "know when. Here one follows each arrival and each slot that is freed, at most once a minute."
            )
        elif self.is_held_back:
            yield (
                f"Cycles are {format_duration(int(self.least_gap))} apart: NEGOTIATOR_CYCLE_DELAY or "
                "NEGOTIATOR_MIN_INTERVAL is longer than NEGOTIATOR_INTERVAL."
            )

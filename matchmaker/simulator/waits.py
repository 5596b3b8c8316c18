"""Jobs' waits, in a form whose size does not grow with their number."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Final, Self

_BUCKETS_PER_DECADE: Final = 120
_UNDER_A_SECOND: Final = -1


@dataclass(slots=True)
class WaitHistogram:
    """Jobs' waits in seconds, in logarithmic buckets, so that the size does not grow with the count.

    The mean is exact, and percentiles are within 1%.
    """

    buckets: Counter[int] = field(default_factory=Counter)
    total: float = 0.0
    longest: float = 0.0

    def add(self, seconds: float) -> None:
        bucket = round(math.log10(seconds) * _BUCKETS_PER_DECADE) if seconds >= 1 else _UNDER_A_SECOND
        self.buckets[bucket] += 1
        self.total += seconds
        self.longest = max(self.longest, seconds)

    def __add__(self, other: WaitHistogram) -> WaitHistogram:
        return WaitHistogram(
            self.buckets + other.buckets, self.total + other.total, max(self.longest, other.longest)
        )

    @property
    def mean(self) -> float | None:
        return self.total / self.buckets.total() if self.buckets else None

    def cumulative(self) -> Iterator[tuple[float, float]]:
        """Yield the waits in rising order, each with the share of jobs that waited no longer."""
        seen, count = 0, self.buckets.total()
        for bucket in sorted(self.buckets):
            seen += self.buckets[bucket]
            wait = 0 if bucket == _UNDER_A_SECOND else round(10 ** (bucket / _BUCKETS_PER_DECADE), 1)
            yield self.longest if seen == count else wait, seen / count

    def percentile(self, percent: float) -> float | None:
        return next((wait for wait, share in self.cumulative() if share >= percent / 100), None)

    def as_dict(self) -> dict[str, float | None]:
        """Return the figures by their JSON names."""
        return {
            "wait_mean_seconds": self.mean,
            **{f"wait_p{percent}_seconds": self.percentile(percent) for percent in (50, 90, 99)},
            "wait_max_seconds": self.percentile(100),
        }

    def to_saved(self) -> list[Any]:
        return [list(self.buckets.items()), self.total, self.longest]

    @classmethod
    def from_saved(cls, saved: list[Any]) -> Self:
        buckets, total, longest = saved
        return cls(Counter(dict(buckets)), total, longest)


class WaitsBySize(dict[str, WaitHistogram]):
    """The waits of each size of job, under the name that `size_class` gives it."""

    def __missing__(self, size: str) -> WaitHistogram:
        return self.setdefault(size, WaitHistogram())

    def __add__(self, other: WaitsBySize) -> WaitsBySize:
        none = WaitHistogram()
        return WaitsBySize({size: self.get(size, none) + other.get(size, none) for size in {**self, **other}})

    def as_dict(self) -> dict[str, dict[str, float | None]]:
        return {size: _figures_of_a_size(self[size]) for size in sorted(self, key=size_order)}

    def to_saved(self) -> dict[str, Any]:
        return {size: waits.to_saved() for size, waits in self.items()}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        return cls({size: WaitHistogram.from_saved(waits) for size, waits in saved.items()})


def _figures_of_a_size(waits: WaitHistogram) -> dict[str, float | None]:
    return {"jobs": waits.buckets.total(), **waits.as_dict()}


SIZE_FIGURES: Final = tuple(_figures_of_a_size(WaitHistogram()))


@lru_cache(maxsize=1024)
def size_class(cores: float, gpus: float) -> str:
    """Name a job's size by its GPUs if it wants any, and else by its cores: `1 core`, `2 cores`, `3-4 cores`."""
    amount, unit = (gpus, "GPU") if gpus > 0 else (cores, "core")
    most = 1 << (math.ceil(amount) - 1).bit_length()
    return f"1 {unit}" if most == 1 else f"2 {unit}s" if most == 2 else f"{most // 2 + 1}-{most} {unit}s"


def size_order(size: str) -> tuple[bool, int]:
    """Sort sizes from small to large, those with GPUs last."""
    return "GPU" in size, int(re.split("[- ]", size)[0])

"""Estimates a mean over seeds with its 95% confidence interval, and tells whether a difference is noise."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

Significance: TypeAlias = Literal["higher", "lower", "noise", "same", "unknown"]


class Estimate(NamedTuple):
    """A mean over seeds, whose 95% interval is `mean` ± `margin`. One seed gives no margin."""

    mean: float
    margin: float | None

    @property
    def verdict(self) -> Significance:
        """What this estimate says if it is of a difference: `noise` means that its interval holds zero."""
        if self.margin is None:
            return "unknown"
        if abs(self.mean) < 1e-9 and self.margin < 1e-9:
            return "same"
        if abs(self.mean) <= self.margin:
            return "noise"
        return "higher" if self.mean > 0 else "lower"


def estimate(samples: Sequence[float | None]) -> Estimate | None:
    """Return the mean with Student's interval. A seed that lacks the figure, as when a user had no job, is left out."""
    values = [value for value in samples if value is not None]
    if len(values) < 2:
        return Estimate(values[0], None) if values else None
    error = statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(statistics.fmean(values), critical_t(len(values) - 1) * error)


def difference(before: Sequence[float | None], after: Sequence[float | None]) -> Estimate | None:
    """Estimate `after - before` seed by seed. Both saw the same jobs, so the luck of the workload cancels."""
    return estimate([b - a for a, b in zip(before, after, strict=True) if a is not None and b is not None])


@functools.cache
def critical_t(freedom: int) -> float:
    """Find by bisection the t that 95% of |T| lies below. One number is not worth a dependency on SciPy."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if _central_mass(middle, freedom) < 0.95 else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def _central_mass(angle: float, freedom: int) -> float:
    """Return P(|T| < sqrt(freedom) tan(angle)). For whole degrees of freedom it is a finite series in cos(angle)."""
    odd, series = freedom % 2, 0.0
    term = math.cos(angle) ** odd
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * series) * 2 / math.pi if odd else math.sin(angle) * series

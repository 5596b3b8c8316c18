"""Run times: how they are written, and how one is drawn for a job that may already have run a while."""

from __future__ import annotations

import bisect
import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from random import Random
from statistics import NormalDist
from typing import Final

from classad import InputError

LONGEST: Final = 10 * 366 * 86400
_UNITS: Final = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_NUMBER: Final = r"[0-9]+(?:\.[0-9]*)?|\.[0-9]+"
_FORMS: Final = "90m, exponential(MEAN), lognormal(MEDIAN, SIGMA) or uniform(LEAST, MOST)"


def parse_duration(text: str) -> float:
    """Seconds, from `45`, `90s`, `10m`, `1.5h` or `2d`."""
    found = re.fullmatch(rf"({_NUMBER}) *([a-z]*)", text.strip().lower())
    if not found or found[2] not in _UNITS:
        raise InputError(f"expected a duration such as 90s, 10m, 1.5h or 2d, not {text[:40]!r}")
    if not 0 < (seconds := float(found[1]) * _UNITS[found[2]]) <= LONGEST:
        raise InputError(f"a duration is more than zero and at most ten years, not {text[:40]!r}")
    return seconds


def duration_text(seconds: float) -> str:
    """To about three digits."""
    for unit, size, least in (("d", 86400, 3), ("h", 3600, 1), ("min", 60, 1)):
        if abs(seconds) >= least * size:
            return f"{round(seconds / size, 1):,g} {unit}"
    return f"{round(seconds, 1):g} s"


class Distribution(ABC):
    @abstractmethod
    def share_above(self, seconds: float) -> float:
        """The share of jobs that run longer than this."""

    @abstractmethod
    def exceeded_by(self, share: float) -> float:
        """The inverse of `share_above`."""

    def draw(self, random: Random, elapsed: float = 0) -> int:
        """A whole run time, given that it is longer than `elapsed`. Past the longest, the rest is drawn afresh."""
        luck, left = 1 - random.random(), self.share_above(elapsed) if elapsed else 1.0
        seconds = self.exceeded_by(luck * left) if left > 1e-12 else elapsed + self.exceeded_by(luck)
        return max(int(elapsed) + 1, round(min(seconds, elapsed + LONGEST)))


@dataclass(frozen=True)
class Uniform(Distribution):
    least: float
    most: float

    def share_above(self, seconds: float) -> float:
        if seconds < self.least:
            return 1.0
        return 0.0 if seconds >= self.most else (self.most - seconds) / (self.most - self.least)

    def exceeded_by(self, share: float) -> float:
        return self.most - share * (self.most - self.least)

    def __str__(self) -> str:
        least, most = duration_text(self.least), duration_text(self.most)
        return f"exactly {least}" if self.least == self.most else f"uniform from {least} to {most}"


@dataclass(frozen=True)
class Exponential(Distribution):
    mean: float

    def share_above(self, seconds: float) -> float:
        return math.exp(-seconds / self.mean)

    def exceeded_by(self, share: float) -> float:
        return -self.mean * math.log(share)

    def __str__(self) -> str:
        return f"exponential with mean {duration_text(self.mean)}"


@dataclass(frozen=True)
class LogNormal(Distribution):
    median: float
    sigma: float

    def share_above(self, seconds: float) -> float:
        return math.erfc(math.log(seconds / self.median) / (self.sigma * math.sqrt(2))) / 2

    def exceeded_by(self, share: float) -> float:
        return 0.0 if share >= 1 else self.median * math.exp(-self.sigma * NormalDist().inv_cdf(share))

    def __str__(self) -> str:
        return f"log-normal with median {duration_text(self.median)} and sigma {self.sigma:g}"


@dataclass(frozen=True)
class Observed(Distribution):
    """`times` are in rising order."""

    times: tuple[int, ...]

    def share_above(self, seconds: float) -> float:
        return 1 - bisect.bisect(self.times, seconds) / len(self.times)

    def exceeded_by(self, share: float) -> float:
        return self.times[-min(len(self.times), max(1, math.ceil(share * len(self.times))))]

    def __str__(self) -> str:
        return f"those of the trace, with median {duration_text(self.exceeded_by(0.5))}"


DEFAULT_RUN_TIME: Final[Distribution] = LogNormal(3600, 1)


def parse_distribution(text: str) -> Distribution:
    call = re.fullmatch(r"([a-z-]+) *\((.*)\)", text.strip().lower())
    if not call and not text.strip()[:1].isalpha():
        return Uniform(parse_duration(text), parse_duration(text))
    match (call[1], *map(str.strip, call[2].split(","))) if call else ():
        case ("exponential", mean):
            return Exponential(parse_duration(mean))
        case ("lognormal" | "log-normal", median, sigma):
            if not re.fullmatch(_NUMBER, sigma) or not 0 < float(sigma) <= 10:
                raise InputError(f"sigma is more than 0 and at most 10, not {sigma[:40]!r}")
            return LogNormal(parse_duration(median), float(sigma))
        case ("uniform", one, other):
            return Uniform(*sorted((parse_duration(one), parse_duration(other))))
    raise InputError(f"expected a run time such as {_FORMS}, not {text[:40]!r}")

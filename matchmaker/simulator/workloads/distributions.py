"""Distributions of run times: how a user writes one, and how a time is drawn from it."""

from __future__ import annotations

import bisect
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from statistics import NormalDist
from typing import Final, Self

from classad import InputError
from classad._support import MAX_DURATION, format_duration, parse_duration

_NUMBER: Final = r"[0-9]+(?:\.[0-9]*)?|\.[0-9]+"
_FORMS: Final = "90m, exponential(MEAN), lognormal(MEDIAN, SIGMA) or uniform(LEAST, MOST)"


class Distribution(ABC):
    """A distribution of run times in seconds, given by its survival function."""

    @abstractmethod
    def survival(self, seconds: float) -> float:
        """Return the share of jobs that run longer than this."""

    @abstractmethod
    def inverse_survival(self, share: float) -> float:
        """Return the run time that this share of jobs exceeds."""

    def draw(self, random: Random, elapsed: float = 0) -> int:
        """Draw a job's whole run time, given that it has already run for `elapsed` seconds.

        If it has outlasted the whole distribution, the time that it has left is drawn as for a new job.
        """
        quantile = 1 - random.random()
        still_running = self.survival(elapsed) if elapsed else 1.0
        if still_running > 1e-12:
            seconds = self.inverse_survival(quantile * still_running)
        else:
            seconds = elapsed + self.inverse_survival(quantile)
        return max(int(elapsed) + 1, round(min(seconds, elapsed + MAX_DURATION)))


@dataclass(frozen=True)
class Uniform(Distribution):
    """Any time from `least` to `most` is as likely as another. If the two are equal, the time is fixed."""

    least: float
    most: float

    def survival(self, seconds: float) -> float:
        if seconds < self.least:
            return 1.0
        return 0.0 if seconds >= self.most else (self.most - seconds) / (self.most - self.least)

    def inverse_survival(self, share: float) -> float:
        return self.most - share * (self.most - self.least)

    def __str__(self) -> str:
        least, most = format_duration(self.least), format_duration(self.most)
        return f"exactly {least}" if self.least == self.most else f"uniform from {least} to {most}"


@dataclass(frozen=True)
class Exponential(Distribution):
    """A job is as likely to end in the next second however long it has run."""

    mean: float

    def survival(self, seconds: float) -> float:
        return math.exp(-seconds / self.mean)

    def inverse_survival(self, share: float) -> float:
        return -self.mean * math.log(share)

    def __str__(self) -> str:
        return f"exponential with mean {format_duration(self.mean)}"


@dataclass(frozen=True)
class LogNormal(Distribution):
    """The logarithm of the run time is normal, with standard deviation `sigma`."""

    median: float
    sigma: float

    def survival(self, seconds: float) -> float:
        return math.erfc(math.log(seconds / self.median) / (self.sigma * math.sqrt(2))) / 2

    def inverse_survival(self, share: float) -> float:
        return 0.0 if share >= 1 else self.median * math.exp(-self.sigma * NormalDist().inv_cdf(share))

    def __str__(self) -> str:
        return f"log-normal with median {format_duration(self.median)} and sigma {self.sigma:g}"


@dataclass(frozen=True)
class ObservedRunTimes(Distribution):
    """The run times of a trace, each as likely as another. `times` are in rising order."""

    times: tuple[int, ...]

    @classmethod
    def of(cls, run_times: Iterable[int]) -> Self:
        return cls(tuple(sorted(run_times)))

    def survival(self, seconds: float) -> float:
        return 1 - bisect.bisect(self.times, seconds) / len(self.times)

    def inverse_survival(self, share: float) -> float:
        return self.times[-min(len(self.times), max(1, math.ceil(share * len(self.times))))]

    def __str__(self) -> str:
        return f"those of the trace, with median {format_duration(self.inverse_survival(0.5))}"


DEFAULT_RUN_TIME: Final[Distribution] = LogNormal(3600, 1)


def parse_distribution(text: str) -> Distribution:
    """Parse a fixed time such as `90m`, or a distribution such as `exponential(2h)`."""
    call = re.fullmatch(r"([a-z-]+) *\((.*)\)", text.strip().lower())
    if not call and not text.strip()[:1].isalpha():
        return Uniform(_run_time(text), _run_time(text))
    match (call[1], *map(str.strip, call[2].split(","))) if call else ():
        case ("exponential", mean):
            return Exponential(_run_time(mean))
        case ("lognormal" | "log-normal", median, sigma):
            if not re.fullmatch(_NUMBER, sigma) or not 0 < float(sigma) <= 10:
                raise InputError(f"sigma is more than 0 and at most 10, not {sigma[:40]!r}")
            return LogNormal(_run_time(median), float(sigma))
        case ("uniform", one, other):
            return Uniform(*sorted((_run_time(one), _run_time(other))))
    raise InputError(f"expected a run time such as {_FORMS}, not {text[:40]!r}")


def _run_time(text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise InputError(f"a run time is more than zero, not {text[:40]!r}")
    return seconds

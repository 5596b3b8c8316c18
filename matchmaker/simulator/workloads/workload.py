"""What every kind of workload comes down to: jobs that arrive in order, each with the work it needs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from classad import InputError
from classad.ads import ClassAd
from classad.syntax import parse
from matchmaker.simulator.workloads.distributions import DEFAULT_RUN_TIME, Distribution, Observed

MOST_HOURS: Final = 100_000
_REQUIREMENTS: Final = parse("TARGET.Cpus >= RequestCpus && TARGET.Memory >= RequestMemory")


class Arrival(NamedTuple):
    """`time` counts from the snapshot. `checkpoint` is the work between two checkpoints, or 0 for none."""

    time: int
    ad: ClassAd
    run_time: int
    checkpoint: int = 0


@dataclass(frozen=True, kw_only=True)
class Workload:
    """By itself, the workload in which nothing arrives and only the snapshot's jobs run.

    `run_time` and `checkpoint` are for the snapshot's jobs. `hours` is the length of a run unless one is
    asked for. `records` counts a trace's usable records, and `skipped` the others by reason. `digest` stands
    for the file's content.
    """

    run_time: Distribution = DEFAULT_RUN_TIME
    checkpoint: int = 0
    hours: float = 24
    priority_factors: Mapping[str, float] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ("No jobs arrive: only the snapshot's jobs run.",)
    skipped: Mapping[str, int] = field(default_factory=dict)
    records: int = 0
    digest: str = ""

    def arrivals(self, seed: int) -> Iterator[Arrival]:
        """In order of time, and perhaps without end."""
        return iter(())


def with_defaults(ad: ClassAd) -> ClassAd:
    """Fills in what matching needs and the workload did not say."""
    usual = {"JobUniverse": 5, "RequestCpus": 1, "RequestMemory": 128, "RequestDisk": 1, "Rank": 0.0}
    for name, value in (usual | {"JobPrio": 0, "Requirements": _REQUIREMENTS}).items():
        if name not in ad:
            ad[name] = value
    return ad


def hours_of_trace(times: list[int], run_times: list[int]) -> int:
    """Long enough for every job to finish if it hardly waits, in whole days."""
    end = max(map(sum, zip(times, run_times, strict=True)))
    return min(MOST_HOURS, 24 * math.ceil((end + 3600) / 86400))


def observed(run_times: list[int]) -> Observed:
    return Observed(tuple(sorted(run_times)))


def no_jobs(file: str, skipped: Mapping[str, int]) -> InputError:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
    return InputError("there is no job to replay" + (f" (skipped: {reasons})" if skipped else ""), file)

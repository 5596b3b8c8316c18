"""What every kind of workload has in common: jobs that arrive in order, each with the work that it needs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from classad import InputError
from classad._support import format_duration
from classad.ads import ClassAd
from classad.syntax import parse
from matchmaker.simulator.workloads.distributions import DEFAULT_RUN_TIME, Distribution
from matchmaker.snapshot import MachineChanges

MAX_HOURS: Final = 100_000
TAKES_NO_SLOT: Final = "member(JobUniverse, {7, 9, 12})"
"""Is true of a job in the scheduler, grid or local universe."""
_JOB_DEFAULTS: Final = {
    "JobUniverse": 5,
    "RequestCpus": 1,
    "RequestMemory": 128,
    "RequestDisk": 1,
    "Rank": 0.0,
    "JobPrio": 0,
    "Requirements": parse("TARGET.Cpus >= RequestCpus && TARGET.Memory >= RequestMemory"),
}


class Recorded(NamedTuple):
    """What a history says became of a job: the seconds that it spent idle, and how often it was evicted."""

    wait: int
    evictions: int


class Arrival(NamedTuple):
    """A job that is submitted `time` seconds after the snapshot, and needs `run_time` seconds of work.

    `checkpoint` is the work between two checkpoints, or 0 if the job takes none.
    """

    time: int
    ad: ClassAd
    run_time: int
    checkpoint: int = 0
    recorded: Recorded | None = None


@dataclass(frozen=True, kw_only=True)
class Workload:
    """The jobs of a simulation. In this base class none arrives, and only the snapshot's jobs run.

    `run_time` and `checkpoint` apply to the snapshot's jobs. `hours` is the default length of a run.
    `records` counts a trace's usable records, and `skipped` the others, by reason. `digest` is a hash of the
    file that the workload was read from. A trace may tell the time at which it `began`, and the `machines` that it
    ran on. If its jobs `may_spread`, one that is too wide for any machine runs on several.

    If it `has_real_timing`, each arrival asks for a cycle as `condor_submit` does, and a cycle sees the slots as they
    were a moment ago. That makes up to three times as many cycles, so only a history pays for it.
    """

    run_time: Distribution = DEFAULT_RUN_TIME
    checkpoint: int = 0
    hours: float = 24
    priority_factors: Mapping[str, float] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ("No jobs arrive: only the snapshot's jobs run.",)
    skipped: Mapping[str, int] = field(default_factory=dict)
    records: int = 0
    digest: str = ""
    began: int | None = None
    machines: MachineChanges = field(default_factory=MachineChanges)
    may_spread: bool = False
    has_real_timing: bool = False

    def arrivals(self, seed: int) -> Iterator[Arrival]:
        """Yield the jobs in order of time, perhaps without end."""
        return iter(())


def with_job_defaults(ad: ClassAd) -> ClassAd:
    """Add to `ad` the attributes that matching needs and the workload did not give, and return it."""
    for name, value in _JOB_DEFAULTS.items():
        if name not in ad:
            ad[name] = value
    return ad


def describe_checkpoints(interval: int) -> str:
    return f"a checkpoint every {format_duration(interval)}" if interval else "no checkpoints"


def hours_of_trace(starts: list[int], run_times: list[int]) -> int:
    """Return the hours, in whole days, that a trace needs for every job to finish if they start at these times."""
    end = max(time + run_time for time, run_time in zip(starts, run_times, strict=True))
    return min(MAX_HOURS, 24 * math.ceil((end + 3600) / 86400))


def no_jobs_error(file: str, skipped: Mapping[str, int]) -> InputError:
    """Return the error for a trace with no usable record, which says why its records were skipped."""
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
    return InputError("there is no job to replay" + (f" (skipped: {reasons})" if skipped else ""), file)

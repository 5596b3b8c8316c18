"""What it is to ask a machine to drain, and what a startd expects that to cost."""

from __future__ import annotations

from collections.abc import Collection
from typing import Final, Literal, NamedTuple, TypeAlias, get_args

from classad.model import Expr

DrainSchedule: TypeAlias = Literal["graceful", "quick", "fast"]
"""A graceful drain honours jobs' retirement and vacate times, a quick one the vacate time, and a fast one neither."""

DRAIN_SCHEDULES: Final[tuple[DrainSchedule, ...]] = get_args(DrainSchedule)

DRAINING_ESTIMATES: Final = (
    "ExpectedMachineGracefulDrainingBadput",
    "ExpectedMachineGracefulDrainingCompletion",
    "ExpectedMachineQuickDrainingBadput",
    "ExpectedMachineQuickDrainingCompletion",
)
END_OF_DRAIN: Final = 20
"""Seconds. A draining machine grants no claim once the jobs that it waits for have less retirement time left."""

_MAX_ESTIMATE: Final = 2**31 - 1


class DrainRequest(NamedTuple):
    """How a machine is to drain. `start` is its `START` for the meantime, which only a graceful drain has."""

    schedule: DrainSchedule = "graceful"
    reason: str = "by command"
    start: Expr | None = None
    resume_on_completion: bool = False


class RunningJob(NamedTuple):
    """What the cost of evicting a job depends on. The times are in seconds."""

    cpus: float
    run_time: float
    retirement_left: float
    vacate_time: float


def draining_estimates(jobs: Collection[RunningJob], now: float, empty_since: float) -> dict[str, int]:
    """Return the `DRAINING_ESTIMATES` of a machine with these jobs, were none of them to end by itself.

    Badput is in core-seconds. A machine that runs nothing was done at `empty_since`.
    """
    graceful = [max(job.retirement_left, job.vacate_time) for job in jobs]
    quick = [job.vacate_time for job in jobs]
    estimates = []
    for waits in (graceful, quick):
        estimates.append(sum(job.cpus * (job.run_time + wait) for job, wait in zip(jobs, waits, strict=True)))
        estimates.append(now + max(waits) if jobs else empty_since)
    return {
        name: int(min(estimate, _MAX_ESTIMATE))
        for name, estimate in zip(DRAINING_ESTIMATES, estimates, strict=True)
    }

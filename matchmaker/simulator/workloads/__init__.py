"""The jobs that arrive during a simulation.

`workload` defines what every kind has in common. `history` replays the output of `condor_history`, `swf` a
trace in the Standard Workload Format, and `synthetic` draws jobs from a description in TOML. `loading` tells
which kind a file holds.
"""

from matchmaker.simulator.workloads.distributions import parse_distribution
from matchmaker.simulator.workloads.loading import read_workload
from matchmaker.simulator.workloads.workload import (
    MAX_HOURS,
    TAKES_NO_SLOT,
    Arrival,
    Recorded,
    Workload,
    describe_checkpoints,
    with_job_defaults,
)

__all__ = [
    "MAX_HOURS",
    "TAKES_NO_SLOT",
    "Arrival",
    "Recorded",
    "Workload",
    "describe_checkpoints",
    "parse_distribution",
    "read_workload",
    "with_job_defaults",
]

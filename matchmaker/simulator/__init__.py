"""Simulates a pool under a policy, by running the real scheduler and negotiator on a virtual clock.

Start with `engine`, which makes one run. `initial_state` turns a snapshot into the first queue, `workloads`
supplies the jobs that arrive later, and `metrics` records what becomes of them, as an `Outcome`. `study`
compares several policies over many runs and finds the best, and `report` presents the results.
"""

from matchmaker.simulator.engine import GC_THRESHOLD, simulate
from matchmaker.simulator.figures import Figures
from matchmaker.simulator.outcome import Outcome
from matchmaker.simulator.study import (
    DEFAULT_POINTS,
    Comparison,
    Goal,
    RunError,
    Scope,
    compare,
    dask_cluster,
    local_processes,
    search,
)
from matchmaker.simulator.workloads import MAX_HOURS, Workload, parse_distribution, read_workload
from matchmaker.snapshot import MachineChanges, Variant, read_machines, swept

__all__ = [
    "DEFAULT_POINTS",
    "GC_THRESHOLD",
    "MAX_HOURS",
    "Comparison",
    "Figures",
    "Goal",
    "MachineChanges",
    "Outcome",
    "RunError",
    "Scope",
    "Variant",
    "Workload",
    "compare",
    "dask_cluster",
    "local_processes",
    "parse_distribution",
    "read_machines",
    "read_workload",
    "search",
    "simulate",
    "swept",
]

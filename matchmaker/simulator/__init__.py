"""A pool's future under a policy: the real scheduler and negotiator on a virtual clock."""

from matchmaker.simulator.engine import simulate
from matchmaker.simulator.outcome import Figures, Outcome
from matchmaker.simulator.study.comparison import Comparison, Scope, compare
from matchmaker.simulator.study.runners import RunError, dask_cluster, local_processes
from matchmaker.simulator.workloads import Workload, read_workload
from matchmaker.snapshot.variants import Variant, swept

__all__ = [
    "Comparison",
    "Figures",
    "Outcome",
    "RunError",
    "Scope",
    "Variant",
    "Workload",
    "compare",
    "dask_cluster",
    "local_processes",
    "read_workload",
    "simulate",
    "swept",
]

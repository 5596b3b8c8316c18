"""A pool's future under a policy: the real scheduler and negotiator on a virtual clock."""

from matchmaker.simulator.comparison import Comparison, Scope, compare
from matchmaker.simulator.engine import simulate
from matchmaker.simulator.outcome import Figures, Outcome
from matchmaker.simulator.runners import RunError, dask_cluster, local_processes
from matchmaker.simulator.variants import Variant, swept
from matchmaker.simulator.workloads import Workload, read_workload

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

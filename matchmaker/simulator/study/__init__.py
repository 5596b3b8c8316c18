"""Compares several policies, by simulating each on the same workload under the same seeds.

`driver` plans the runs, `runners` makes them, and `saved_runs` keeps them on disk so that an interrupted
study can go on. The result is a `Comparison`, whose figures have the confidence intervals of `intervals`.
"""

from matchmaker.simulator.study.comparison import POOL, Cell, Comparison, Scope
from matchmaker.simulator.study.driver import compare
from matchmaker.simulator.study.intervals import Estimate
from matchmaker.simulator.study.runners import RunError, dask_cluster, local_processes

__all__ = [
    "POOL",
    "Cell",
    "Comparison",
    "Estimate",
    "RunError",
    "Scope",
    "compare",
    "dask_cluster",
    "local_processes",
]

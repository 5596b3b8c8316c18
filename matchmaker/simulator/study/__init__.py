"""Compares several policies, by simulating each on the same workload under the same seeds.

`driver` plans the runs, `runners` makes them, and `saved_runs` keeps them on disk so that an interrupted
study can go on. The result is a `Comparison`, whose figures have the confidence intervals of `intervals`.
A `goal` scores each variant, and a `decision` names the best. `range_search` finds the variants to try in ranges of
values, with the `optimiser`.
"""

from matchmaker.simulator.study.comparison import POOL, Cell, Comparison, Scope, Search
from matchmaker.simulator.study.decision import Decision
from matchmaker.simulator.study.driver import compare
from matchmaker.simulator.study.goal import Goal, Score
from matchmaker.simulator.study.intervals import Estimate
from matchmaker.simulator.study.range_search import DEFAULT_POINTS, search
from matchmaker.simulator.study.runners import RunError, dask_cluster, local_processes

__all__ = [
    "DEFAULT_POINTS",
    "POOL",
    "Cell",
    "Comparison",
    "Decision",
    "Estimate",
    "Goal",
    "RunError",
    "Scope",
    "Score",
    "Search",
    "compare",
    "dask_cluster",
    "local_processes",
    "search",
]

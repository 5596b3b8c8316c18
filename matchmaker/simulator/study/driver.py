"""Runs every variant under every seed, and reuses the runs that were already saved."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Final

from classad import InputError
from classad._support import cache_folder
from matchmaker.config import Policy
from matchmaker.simulator.study.comparison import Comparison
from matchmaker.simulator.study.runners import Runner, RunSpec, Study, in_this_process
from matchmaker.simulator.study.saved_runs import (
    SavedRuns,
    code_digest,
    config_digest,
    digest,
    snapshot_digest,
)
from matchmaker.simulator.workloads import Workload
from matchmaker.snapshot import Snapshot, Variant

MAX_RUNS: Final = 10_000


def compare(
    snapshot: Snapshot,
    variants: Sequence[Variant],
    workload: Workload | None = None,
    *,
    hours: float | None = None,
    seeds: Sequence[int] = range(5),
    runner: Runner = in_this_process,
    keep: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Simulate every variant under every seed. The first variant is the baseline.

    Each run is saved as it finishes, so the same call goes on where an interrupted one stopped. The runs are
    kept in the folder `keep`, or else in the user's cache until the last of them is made. `progress` is
    called with the number of finished runs and their total.
    """
    if not 0 < len(variants) * len(seeds) <= MAX_RUNS or len(set(seeds)) < len(seeds):
        raise InputError(f"a comparison has from 1 to {MAX_RUNS:,} runs, and no seed twice")
    for variant in variants:  # a mistake in the last config should not wait for the runs of the others
        Policy(variant.applied_to(snapshot).snapshot.config)
    workload = workload or Workload()
    study = Study(snapshot, variants, workload, workload.hours if hours is None else hours)
    saved = SavedRuns(keep or cache_folder() / "runs")
    keys = _run_keys(study, seeds)
    done = {run: outcome for run, key in keys.items() if (outcome := saved.get(key))}
    reused = len(done)
    if progress:
        progress(reused, len(keys))
    if pending := [run for run in keys if run not in done]:
        with closing(runner(study, pending)) as finished:
            for run, outcome in finished:
                saved.put(keys[run], outcome)
                done[run] = outcome
                if progress:
                    progress(len(done), len(keys))
    if keep is None:
        for key in keys.values():
            saved.discard(key)
    outcomes = [[done[RunSpec(index, seed)] for seed in seeds] for index in range(len(variants))]
    return Comparison(variants, outcomes, reused)


def _run_keys(study: Study, seeds: Sequence[int]) -> dict[RunSpec, str]:
    """Return the key under which each run is saved: a digest of everything that decides its outcome."""
    workload = study.workload
    if workload.digest:
        jobs: object = (workload.digest, workload.run_time, workload.checkpoint, workload.assumptions)
    else:
        jobs = workload  # it was not read from a file, so its repr stands for it
    shared = digest(code_digest(), snapshot_digest(study.snapshot), jobs, float(study.hours))
    policies = [digest(config_digest(variant.config), variant.changed) for variant in study.variants]
    return {
        RunSpec(index, seed): digest(shared, policy, seed)
        for seed in seeds
        for index, policy in enumerate(policies)
    }

"""Runs every variant under every seed, and reuses the runs that were already saved."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from types import TracebackType
from typing import Final, Self

from classad import InputError
from classad._support import cache_folder
from matchmaker.config import Policy
from matchmaker.simulator.outcome import Outcome
from matchmaker.simulator.study.comparison import Comparison
from matchmaker.simulator.study.goal import Goal
from matchmaker.simulator.study.runners import Runner, RunSpec, Study, Workers, in_this_process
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
    goal: Goal | None = None,
    hours: float | None = None,
    seeds: Sequence[int] = range(5),
    runner: Runner = in_this_process,
    keep: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Simulate every variant under every seed. The first variant is the baseline, and a `goal` picks the best.

    Each run is saved as it finishes, so the same call goes on where an interrupted one stopped. The runs are
    kept in the folder `keep`, or else in the user's cache until the last of them is made. `progress` is
    called with the number of finished runs and their total.
    """
    check_configs(snapshot, variants)
    if goal:
        goal.check_names(variants)
    with Runs(snapshot, workload, hours, runner, keep, progress, expected=len(variants) * len(seeds)) as runs:
        comparison = Comparison(variants, runs.make(variants, seeds), runs.reused, goal)
        if decision := comparison.decision:  # while the runs are still saved, for a goal that is mended
            decision.goal.check_scores(decision.scores, [run for own in comparison.outcomes for run in own])
        return comparison


def check_configs(snapshot: Snapshot, variants: Sequence[Variant]) -> None:
    """Raise any mistake now. One in the last config should not wait for the runs of the others."""
    for variant in variants:
        Policy(variant.over_time(snapshot).snapshot.config)
        if not variant.has_machines(snapshot):
            raise InputError(f"{variant.name} leaves the pool with no machine")


class Runs:
    """Makes the runs of a study, in one batch or in several. They stay saved if its `with` block fails.

    `count` is the number of runs so far, of about `expected`, and `reused` that of those which were saved before.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        workload: Workload | None,
        hours: float | None,
        runner: Runner,
        keep: Path | None,
        progress: Callable[[int, int], None] | None,
        *,
        expected: int,
    ) -> None:
        workload = workload or Workload()
        self._study = Study(snapshot, (), workload, workload.hours if hours is None else hours)
        self._inputs = _inputs_digest(self._study)
        self._saved, self._is_kept = SavedRuns(keep or cache_folder() / "runs"), keep is not None
        self._keys: list[str] = []
        self._runner, self._stack = runner, ExitStack()
        self._workers: Workers | None = None
        self._progress, self._expected = progress, expected
        self.count = self.reused = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, error, traceback)
        if error is None and not self._is_kept:
            for key in self._keys:
                self._saved.discard(key)

    def make(self, variants: Sequence[Variant], seeds: Sequence[int]) -> list[list[Outcome]]:
        """Return the outcomes of each variant, by seed."""
        if not 0 < len(variants) * len(seeds) <= MAX_RUNS or len(set(seeds)) < len(seeds):
            raise InputError(f"a comparison has from 1 to {MAX_RUNS:,} runs, and no seed twice")
        policies = [
            digest(
                config_digest(each.config),
                each.changed,
                each.machines,
                each.point,
                each.pool_config and config_digest(each.pool_config),
            )
            for each in variants
        ]
        keys = {
            RunSpec(index, seed): digest(self._inputs, policy, seed)
            for seed in seeds
            for index, policy in enumerate(policies)
        }
        self._keys += keys.values()
        done = {run: outcome for run, key in keys.items() if (outcome := self._saved.get(key))}
        self.reused += len(done)
        self._finished(len(done))
        if pending := [run for run in keys if run not in done]:
            self._workers = self._workers or self._stack.enter_context(self._runner())
            with closing(self._workers(self._study._replace(variants=variants), pending)) as finished:
                for run, outcome in finished:
                    self._saved.put(keys[run], outcome)
                    done[run] = outcome
                    self._finished(1)
        return [[done[RunSpec(index, seed)] for seed in seeds] for index in range(len(variants))]

    def _finished(self, count: int) -> None:
        self.count += count
        if self._progress:
            self._progress(self.count, self._expected)


def _inputs_digest(study: Study) -> str:
    """Return a digest of everything that decides a run's outcome, but for its variant and its seed."""
    workload = study.workload
    if workload.digest:
        jobs: object = (workload.digest, workload.run_time, workload.checkpoint, workload.assumptions)
    else:
        jobs = workload  # it was not read from a file, so its repr stands for it
    return digest(code_digest(), snapshot_digest(study.snapshot), jobs, float(study.hours))

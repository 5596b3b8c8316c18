"""Several policies on the same workload and seeds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Final, NamedTuple

from classad import InputError
from classad._support import cache_folder
from matchmaker.config import Policy
from matchmaker.simulator.outcome import SCHEMA, Figures, Outcome
from matchmaker.simulator.study.intervals import Estimate, difference, estimate
from matchmaker.simulator.study.runners import Runner, Study, Task, in_this_process
from matchmaker.simulator.study.saved_runs import Store, code_digest, config_digest, digest, snapshot_digest
from matchmaker.simulator.workloads import Workload
from matchmaker.snapshot import Snapshot
from matchmaker.snapshot.variants import Variant

MOST_RUNS: Final = 10_000


class Scope(NamedTuple):
    """`kind` is `pool`, `users` or `groups`."""

    kind: str = "pool"
    name: str = ""


POOL: Final = Scope()


class Cell(NamedTuple):
    """A figure under one variant, and its change from the first variant."""

    value: Estimate | None
    change: Estimate | None

    def as_dict(self) -> dict[str, Any]:
        change = self.change and self.change._asdict() | {"verdict": self.change.verdict}
        return (self.value._asdict() if self.value else {"mean": None, "margin": None}) | {"change": change}


def _flat(figures: dict[str, Any]) -> dict[str, float | None]:
    numbers = {
        name: value for name, value in figures.items() if value is None or isinstance(value, int | float)
    }
    causes = {f"preemptions_{cause}": count for cause, count in figures["preemptions"].items()}
    constants = ("schema", "seed", "hours", "cores")
    return {name: value for name, value in numbers.items() if name not in constants} | causes


@dataclass(frozen=True)
class Comparison:
    """`outcomes[variant][seed]`. The first variant is the baseline. `reused` runs were found already made."""

    variants: Sequence[Variant]
    outcomes: Sequence[Sequence[Outcome]]
    reused: int = 0

    @property
    def seeds(self) -> list[int]:
        return [outcome.seed for outcome in self.outcomes[0]]

    @cached_property
    def _samples(self) -> list[list[dict[Scope, dict[str, float | None]]]]:
        def by_scope(whole: dict[str, Any]) -> dict[Scope, dict[str, float | None]]:
            parts = {
                Scope(kind, name): _flat(whole[kind][name])
                for kind in ("users", "groups")
                for name in whole[kind]
            }
            return {POOL: _flat(whole)} | parts

        return [[by_scope(outcome.as_dict()) for outcome in runs] for runs in self.outcomes]

    def scopes(self, kind: str) -> list[Scope]:
        return sorted(
            {scope for runs in self._samples for run in runs for scope in run if scope.kind == kind}
        )

    def figure_names(self, scope: Scope = POOL) -> list[str]:
        names = dict.fromkeys(name for runs in self._samples for run in runs for name in run[POOL])
        shared = _flat(Figures().as_dict(1))
        return [name for name in names if scope == POOL or name in shared or name.startswith("preemptions_")]

    def cells(self, figure: str, scope: Scope = POOL) -> list[Cell]:
        """One for each variant."""
        absent = None if figure.startswith("wait_") else 0
        samples = [[run.get(scope, {}).get(figure, absent) for run in runs] for runs in self._samples]
        return [
            Cell(estimate(own), difference(samples[0], own) if index else None)
            for index, own in enumerate(samples)
        ]

    def rows(self) -> Iterator[tuple[Scope, str, list[Cell]]]:
        for scopes in ([POOL], self.scopes("users"), self.scopes("groups")):
            names = self.figure_names(scopes[0]) if scopes else []
            yield from ((scope, name, self.cells(name, scope)) for scope in scopes for name in names)

    def unbeaten(self) -> list[bool]:
        """For each variant, whether no other has less badput and less waiting, by their means."""
        costs = [
            tuple(cell.value.mean if cell.value else 0.0 for cell in pair)
            for pair in zip(self.cells("badput_core_hours"), self.cells("wait_mean_seconds"), strict=True)
        ]
        return [not any(a <= x and b <= y and (a, b) != (x, y) for a, b in costs) for x, y in costs]

    @cached_property
    def assumptions(self) -> list[str]:
        """Of the first seed. One that holds for only some variants names them."""
        holders: dict[str, list[str]] = {}
        for variant, runs in zip(self.variants, self.outcomes, strict=True):
            for text in runs[0].assumptions:
                holders.setdefault(text, []).append(variant.name)
        return [
            text if len(names) == len(self.variants) else f"{'; '.join(names)}: {text}"
            for text, names in holders.items()
        ]

    def as_dict(self) -> dict[str, Any]:
        """What `compare --format json` prints."""
        configs: list[dict[str, Any]] = [
            {"name": variant.name, "unbeaten": unbeaten, "pool": {}, "users": {}, "groups": {}}
            for variant, unbeaten in zip(self.variants, self.unbeaten(), strict=True)
        ]
        for scope, figure, cells in self.rows():
            for config, cell in zip(configs, cells, strict=True):
                home = config["pool"] if scope == POOL else config[scope.kind].setdefault(scope.name, {})
                home[figure] = cell.as_dict()
        for config, runs in zip(configs, self.outcomes, strict=True):
            config["runs"] = [outcome.as_dict() for outcome in runs]
        first = self.outcomes[0][0]
        heading = {"schema": SCHEMA, "hours": first.hours, "seeds": self.seeds, "configs": configs}
        return heading | {"assumptions": self.assumptions, "skipped": first.skipped}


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
    """Every variant under every seed.

    Each run is saved as it finishes, so the same call goes on where an interrupted one stopped. The runs are
    kept in the folder `keep`, or else in the user's cache until the last of them is made.
    """
    if not 0 < len(variants) * len(seeds) <= MOST_RUNS or len(set(seeds)) < len(seeds):
        raise InputError(f"a comparison has from 1 to {MOST_RUNS:,} runs, and no seed twice")
    for variant in variants:  # a mistake in the last config should not wait for the runs of the others
        Policy(variant.applied_to(snapshot).snapshot.config)
    workload = workload or Workload()
    study = Study(snapshot, variants, workload, workload.hours if hours is None else hours)
    store, keys = Store(keep or cache_folder() / "runs"), _keys(study, seeds)
    done = {task: outcome for task, key in keys.items() if (outcome := store.get(key))}
    reused, report = len(done), progress or (lambda done, total: None)
    report(reused, len(keys))
    if left := [task for task in keys if task not in done]:
        with closing(runner(study, left)) as finished:
            for task, outcome in finished:
                store.put(keys[task], outcome)
                done[task] = outcome
                report(len(done), len(keys))
    if keep is None:
        for key in keys.values():
            store.discard(key)
    outcomes = [[done[Task(index, seed)] for seed in seeds] for index in range(len(variants))]
    return Comparison(variants, outcomes, reused)


def _keys(study: Study, seeds: Sequence[int]) -> dict[Task, str]:
    load = study.workload
    # A workload that was not read from a file has no digest, and its repr stands for it.
    jobs = (load.digest, load.run_time, load.checkpoint, load.assumptions) if load.digest else load
    shared = digest(code_digest(), snapshot_digest(study.snapshot), jobs, float(study.hours))
    own = [digest(config_digest(variant.config), variant.changed) for variant in study.variants]
    return {
        Task(index, seed): digest(shared, own[index], seed) for seed in seeds for index in range(len(own))
    }

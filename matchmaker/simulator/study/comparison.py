"""The figures of several policies side by side, as means over seeds and as changes from the baseline."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Final, NamedTuple, TypeAlias

from matchmaker.config import differing_knobs, is_modelled
from matchmaker.simulator.figures import Figures, Resources
from matchmaker.simulator.outcome import SCHEMA, Outcome
from matchmaker.simulator.study.decision import Decision
from matchmaker.simulator.study.goal import Goal
from matchmaker.simulator.study.intervals import Estimate, difference, estimate
from matchmaker.simulator.waits import SIZE_FIGURES, size_order
from matchmaker.snapshot import Range, Variant

_Numbers: TypeAlias = dict[str, float | None]
_SIDES_OF_A_BACK_TEST: Final = ("recorded", "replayed")


class Scope(NamedTuple):
    """Whose figures are meant. `kind` is `pool`, `users` or `groups`, and `name` is the user's or group's.

    With a `size`, such as `3-4 cores`, they are the waits of just those of its jobs.
    """

    kind: str = "pool"
    name: str = ""
    size: str = ""


POOL: Final = Scope()


class Cell(NamedTuple):
    """A figure under one variant, and its change from the first variant."""

    value: Estimate | None
    change: Estimate | None

    @property
    def mean(self) -> float:
        """The figure's mean, or 0 if no run has it."""
        return self.value.mean if self.value else 0.0

    @property
    def mean_change(self) -> float:
        """The mean change from the first variant, or 0 if there is none to measure."""
        return self.change.mean if self.change else 0.0

    def as_dict(self) -> dict[str, Any]:
        change = self.change and self.change._asdict() | {"verdict": self.change.verdict}
        return (self.value._asdict() if self.value else {"mean": None, "margin": None}) | {"change": change}


class Search(NamedTuple):
    """What led to a comparison's variants: the points that were `tried` under other seeds, and how they did."""

    ranges: Sequence[Range]
    tried: Sequence[Variant]
    found: Decision
    seeds: Sequence[int]
    runs: int

    def as_dict(self) -> dict[str, Any]:
        best = self.found.best
        return {
            "runs": self.runs,
            "seeds": self.seeds,
            "best": None if best is None else self.tried[best].name,
            "points": [
                {"name": each.name, "values": each.point, **self.found.score_as_dict(index)}
                for index, each in enumerate(self.tried)
            ],
        }


def _numeric_figures(figures: dict[str, Any]) -> _Numbers:
    """Pick the measured numbers out of a run's JSON form, with `preemptions_CAUSE` for each cause."""
    numbers = {
        name: value
        for name, value in figures.items()
        if (value is None or isinstance(value, int | float)) and name not in ("schema", "seed", "hours")
    }
    return numbers | {
        f"preemptions_{cause}": count for cause, count in figures.get("preemptions", {}).items()
    }


def _by_scope(whole: dict[str, Any]) -> dict[Scope, _Numbers]:
    """Flatten a run's JSON form. The figures of a back-test begin with `recorded_` and `replayed_`."""
    numbers: dict[Scope, _Numbers] = {}
    for scope, figures in _parts(whole):
        numbers[scope] = _numeric_figures(figures)
        numbers |= {scope._replace(size=size): waits for size, waits in figures["sizes"].items()}
    for side in filter(whole.__contains__, _SIDES_OF_A_BACK_TEST):
        for scope, figures in _parts(whole[side]):
            numbers[scope] |= {f"{side}_{name}": value for name, value in _numeric_figures(figures).items()}
    return numbers


def _parts(whole: dict[str, Any]) -> Iterator[tuple[Scope, dict[str, Any]]]:
    yield POOL, whole
    yield from (
        (Scope(kind, name), each) for kind in ("users", "groups") for name, each in whole[kind].items()
    )


def _dominates(costs: tuple[float, ...], others: tuple[float, ...]) -> bool:
    return costs != others and all(cost <= other for cost, other in zip(costs, others, strict=True))


@dataclass(frozen=True)
class Comparison:
    """The runs of several variants under the same seeds, as `outcomes[variant][seed]`.

    The first variant is the baseline. `reused` counts the runs that had been saved before.
    """

    variants: Sequence[Variant]
    outcomes: Sequence[Sequence[Outcome]]
    reused: int = 0
    goal: Goal | None = None
    search: Search | None = None

    @property
    def seeds(self) -> list[int]:
        return [outcome.seed for outcome in self.outcomes[0]]

    @property
    def seeds_agree(self) -> bool:
        """Whether there are several seeds and all gave the same runs, as they do on an SWF trace."""
        return len(self.seeds) > 1 and all(
            run.users == runs[0].users for runs in self.outcomes for run in runs
        )

    @property
    def replays_a_history(self) -> bool:
        """Whether the seeds vary only the timing of the jobs that arrive, and not the jobs."""
        return self.outcomes[0][0].replays_a_history

    @cached_property
    def decision(self) -> Decision | None:
        """How each variant does under the goal, if there is one."""
        if self.goal is None:
            return None
        return Decision(self.goal, list(map(self.goal.score, self.variants, self.outcomes)))

    @property
    def best(self) -> Variant | None:
        """The variant that best meets the goal, or None if none meets its bound."""
        return (
            None if self.decision is None or self.decision.best is None else self.variants[self.decision.best]
        )

    @cached_property
    def _samples(self) -> list[list[dict[Scope, _Numbers]]]:
        """Each run's figures, as `_samples[variant][seed][scope][figure]`."""
        return [[_by_scope(outcome.as_dict()) for outcome in runs] for runs in self.outcomes]

    @cached_property
    def _scopes(self) -> list[Scope]:
        scopes = {scope for runs in self._samples for run in runs for scope in run}
        return sorted(scopes, key=lambda scope: (*scope[:2], size_order(scope.size) if scope.size else ()))

    def scopes(self, kind: str, *, by_size: bool = False) -> list[Scope]:
        """Return the `users` or the `groups` that appear in any run, or the `pool`; or each size of their jobs."""
        return [scope for scope in self._scopes if scope.kind == kind and bool(scope.size) == by_size]

    def figure_names(self, scope: Scope = POOL) -> list[str]:
        """Return the JSON names of a scope's figures. Some, such as `utilisation`, are only the pool's."""
        if scope.size:
            return list(SIZE_FIGURES)
        names = dict.fromkeys(name for runs in self._samples for run in runs for name in run[POOL])
        shared = _numeric_figures(Figures().as_dict(Resources(1)))
        prefixes = ("preemptions_", *_SIDES_OF_A_BACK_TEST)
        return [name for name in names if scope == POOL or name in shared or name.startswith(prefixes)]

    def samples(self, figure: str, scope: Scope = POOL) -> list[list[float | None]]:
        """Return a figure's value in each run, by variant and seed."""
        # A user with no jobs used nothing, but has no wait.
        absent = None if figure.endswith("_seconds") else 0
        return [[run.get(scope, {}).get(figure, absent) for run in runs] for runs in self._samples]

    @cached_property
    def _cells(self) -> dict[tuple[str, Scope], list[Cell]]:
        return {}

    def cells(self, figure: str, scope: Scope = POOL) -> list[Cell]:
        """Return a figure's value and change under each variant."""
        if (figure, scope) not in self._cells:
            samples = self.samples(figure, scope)
            self._cells[figure, scope] = [
                Cell(estimate(own), difference(samples[0], own) if index else None)
                for index, own in enumerate(samples)
            ]
        return self._cells[figure, scope]

    def rows(self) -> Iterator[tuple[Scope, str, list[Cell]]]:
        """Yield every figure of the pool, of each user and of each group, and then by size, with its cells."""
        for by_size, kind in itertools.product((False, True), ("pool", "users", "groups")):
            scopes = self.scopes(kind, by_size=by_size)
            names = self.figure_names(scopes[0]) if scopes else []
            yield from ((scope, name, self.cells(name, scope)) for scope in scopes for name in names)

    def running_most_jobs(self) -> list[int]:
        """Return the variants that set aside the fewest jobs. The figures of the others look better than they are."""
        counts = [cell.mean for cell in self.cells("set_aside_jobs")]
        fewest = min(counts)
        return [variant for variant, count in enumerate(counts) if count == fewest]

    def unbeaten(self) -> list[bool]:
        """Say of each variant whether it is on the Pareto front of mean badput and mean wait, and drops no jobs."""
        badputs, waits = self.cells("badput_core_hours"), self.cells("wait_mean_seconds")
        costs = {each: (badputs[each].mean, waits[each].mean) for each in self.running_most_jobs()}
        return [
            each in costs and not any(_dominates(other, costs[each]) for other in costs.values())
            for each in range(len(self.variants))
        ]

    @cached_property
    def assumptions(self) -> list[str]:
        """What the first seed's runs assumed. An assumption that holds for only some variants names them."""
        holders: dict[str, list[str]] = {}
        for variant, runs in zip(self.variants, self.outcomes, strict=True):
            for text in runs[0].assumptions:
                holders.setdefault(text, []).append(variant.name)
        return [
            text if len(names) == len(self.variants) else f"{'; '.join(names)}: {text}"
            for text, names in holders.items()
        ]

    def unknown_effects(self, variant: int) -> list[str]:
        """Return the knobs in which a variant differs from the baseline, and whose effect the runs cannot show."""
        baseline, config = self.variants[0].config, self.variants[variant].config
        runs = self.outcomes[0][0], self.outcomes[variant][0]
        left_out = [name for run in runs for name in (*run.not_modelled, *run.lacking)]
        return [
            name
            for name in differing_knobs(baseline, config)
            if not is_modelled(name, config, "simulator")
            or any(fnmatchcase(name.rpartition(".")[2], each.rpartition(".")[2]) for each in left_out)
        ]

    def as_dict(self) -> dict[str, Any]:
        """Return what `compare --format json` prints."""
        configs: list[dict[str, Any]] = [
            {"name": variant.name, "unbeaten": unbeaten, "pool": {}, "users": {}, "groups": {}}
            for variant, unbeaten in zip(self.variants, self.unbeaten(), strict=True)
        ]
        for scope, figure, cells in self.rows():
            for config, cell in zip(configs, cells, strict=True):
                home = (
                    config["pool"] if scope.kind == "pool" else config[scope.kind].setdefault(scope.name, {})
                )
                if scope.size:
                    home = home.setdefault("sizes", {}).setdefault(scope.size, {})
                home[figure] = cell.as_dict()
        for index, (config, runs) in enumerate(zip(configs, self.outcomes, strict=True)):
            config["unknown_effects"] = self.unknown_effects(index)
            config |= self.decision.score_as_dict(index) if self.decision else {}
            config["runs"] = [outcome.as_dict() for outcome in runs]
        first = self.outcomes[0][0]
        heading = {"schema": SCHEMA, "hours": first.hours, "seeds": self.seeds, "configs": configs}
        return (
            heading | self._decision_as_dict() | {"assumptions": self.assumptions, "skipped": first.skipped}
        )

    def _decision_as_dict(self) -> dict[str, Any]:
        if (decision := self.decision) is None:
            return {"best": None}
        runner_up, lead = decision.runner_up, decision.lead
        return {
            "best": self.best and self.best.name,
            "minimize": decision.goal.minimize,
            "subject_to": decision.goal.subject_to or None,
            "runner_up": None if runner_up is None else self.variants[runner_up].name,
            "lead": lead and lead._asdict() | {"beyond_noise": lead.verdict == "higher"},
            "search": self.search and self.search.as_dict(),
        }

"""The figures of several policies side by side, as means over seeds and as changes from the baseline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Final, NamedTuple

from matchmaker.config import differing_knobs, is_modelled
from matchmaker.simulator.outcome import SCHEMA, Figures, Outcome
from matchmaker.simulator.study.intervals import Estimate, difference, estimate
from matchmaker.snapshot import Variant


class Scope(NamedTuple):
    """Whose figures are meant. `kind` is `pool`, `users` or `groups`, and `name` is the user's or group's."""

    kind: str = "pool"
    name: str = ""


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


def _numeric_figures(figures: dict[str, Any]) -> dict[str, float | None]:
    """Pick the measured numbers out of a run's JSON form, with `preemptions_CAUSE` for each cause."""
    numbers = {
        name: value for name, value in figures.items() if value is None or isinstance(value, int | float)
    }
    causes = {f"preemptions_{cause}": count for cause, count in figures["preemptions"].items()}
    constants = ("schema", "seed", "hours", "cores")
    return {name: value for name, value in numbers.items() if name not in constants} | causes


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

    @property
    def seeds(self) -> list[int]:
        return [outcome.seed for outcome in self.outcomes[0]]

    @cached_property
    def _samples(self) -> list[list[dict[Scope, dict[str, float | None]]]]:
        """Each run's figures, as `_samples[variant][seed][scope][figure]`."""

        def by_scope(whole: dict[str, Any]) -> dict[Scope, dict[str, float | None]]:
            parts = {
                Scope(kind, name): _numeric_figures(whole[kind][name])
                for kind in ("users", "groups")
                for name in whole[kind]
            }
            return {POOL: _numeric_figures(whole)} | parts

        return [[by_scope(outcome.as_dict()) for outcome in runs] for runs in self.outcomes]

    def scopes(self, kind: str) -> list[Scope]:
        """Return the `users` or the `groups` that appear in any run."""
        return sorted(
            {scope for runs in self._samples for run in runs for scope in run if scope.kind == kind}
        )

    def figure_names(self, scope: Scope = POOL) -> list[str]:
        """Return the JSON names of a scope's figures. Some, such as `utilisation`, are only the pool's."""
        names = dict.fromkeys(name for runs in self._samples for run in runs for name in run[POOL])
        shared = _numeric_figures(Figures().as_dict(1))
        return [name for name in names if scope == POOL or name in shared or name.startswith("preemptions_")]

    def cells(self, figure: str, scope: Scope = POOL) -> list[Cell]:
        """Return a figure's value and change under each variant."""
        absent = (
            None if figure.startswith("wait_") else 0
        )  # a user with no jobs used nothing, but has no wait
        samples = [[run.get(scope, {}).get(figure, absent) for run in runs] for runs in self._samples]
        return [
            Cell(estimate(own), difference(samples[0], own) if index else None)
            for index, own in enumerate(samples)
        ]

    def rows(self) -> Iterator[tuple[Scope, str, list[Cell]]]:
        """Yield every figure of the pool, of each user and of each group, with its cells."""
        for scopes in ([POOL], self.scopes("users"), self.scopes("groups")):
            names = self.figure_names(scopes[0]) if scopes else []
            yield from ((scope, name, self.cells(name, scope)) for scope in scopes for name in names)

    def unbeaten(self) -> list[bool]:
        """Say of each variant whether it is on the Pareto front of mean badput and mean wait."""
        badputs, waits = self.cells("badput_core_hours"), self.cells("wait_mean_seconds")
        costs = [(badput.mean, wait.mean) for badput, wait in zip(badputs, waits, strict=True)]
        return [not any(_dominates(other, cost) for other in costs) for cost in costs]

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
                home = config["pool"] if scope == POOL else config[scope.kind].setdefault(scope.name, {})
                home[figure] = cell.as_dict()
        for index, (config, runs) in enumerate(zip(configs, self.outcomes, strict=True)):
            config["unknown_effects"] = self.unknown_effects(index)
            config["runs"] = [outcome.as_dict() for outcome in runs]
        first = self.outcomes[0][0]
        heading = {"schema": SCHEMA, "hours": first.hours, "seeds": self.seeds, "configs": configs}
        return heading | {"assumptions": self.assumptions, "skipped": first.skipped}

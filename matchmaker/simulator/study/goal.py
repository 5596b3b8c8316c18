"""What makes one variant better than another: ClassAd expressions over the figures' JSON names."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Final, NamedTuple

from classad import InputError
from classad._support import did_you_mean
from classad.ads import ClassAd
from classad.interpreter import evaluate
from classad.model import (
    Binary,
    Datum,
    Expr,
    Literal,
    Ref,
    Select,
    Subscript,
    as_finite_number,
    conjuncts,
    names_in,
    walk,
    without_parens,
)
from classad.syntax import parse, unparse
from matchmaker.simulator.figures import EVICTION_CAUSES, Figures, Resources
from matchmaker.simulator.outcome import Outcome
from matchmaker.simulator.study.intervals import Estimate, estimate
from matchmaker.simulator.waits import SIZE_FIGURES
from matchmaker.snapshot import SIZE_LIMITS, Variant, abridged

_MINIMIZE: Final = "--minimize"
_SUBJECT_TO: Final = "--subject-to"
_LISTS_OF_NAMES: Final = ("users", "groups", "sizes")
_ONLY_OF_A_HISTORY: Final = ("recorded", "replayed")


class Limit(NamedTuple):
    """A clause of a bound that holds a figure against a number, such as `wait_max_seconds < 600`."""

    figure: Expr
    number: float


class Score(NamedTuple):
    """How a variant does. `samples` has the objective under each seed, or None where it is no number.

    The bound is tested on the means over the seeds, and `seeds_within` counts those that do not miss it by themselves.
    `limited` is the figure of the goal's first `Limit`.
    """

    samples: list[float | None]
    bound: bool | None
    seeds_within: int
    limited: Estimate | None
    set_aside_jobs: float

    @property
    def objective(self) -> Estimate | None:
        return estimate(self.samples)


class Goal:
    """A figure to `minimize`, among the variants that meet every condition of `subject_to`."""

    def __init__(self, minimize: str, subject_to: str | Sequence[str] = ()) -> None:
        conditions = [subject_to] if isinstance(subject_to, str) else list(subject_to)
        self.minimize = minimize.strip()
        self.subject_to = " && ".join(
            f"({each})" if len(conditions) > 1 else each.strip() for each in conditions
        )
        self.objective = _parsed(minimize, _MINIMIZE)
        for condition in conditions:
            _parsed(condition, _SUBJECT_TO)
        self._bound = parse(self.subject_to or "true")
        self._names = names_in(self.objective) | names_in(self._bound)
        selections = (node for _, tree in self._trees() for node in walk(tree) if isinstance(node, Select))
        self._counted = {
            each.base.name.lower()
            for each in selections
            if each.name.lower() == "count" and isinstance(each.base, Ref)
        }
        self.limit = next(_limits(self._bound), None)
        self.has_one_clause = len(list(conjuncts(self._bound))) == 1

    @property
    def counts_set_aside_jobs(self) -> bool:
        """Whether the goal itself says what it makes of jobs that are set aside."""
        return "set_aside_jobs" in self._names

    def _trees(self) -> Iterator[tuple[str, Expr]]:
        yield from ((_MINIMIZE, self.objective), (_SUBJECT_TO, self._bound))

    def check_names(self, variants: Iterable[Variant]) -> None:
        """Refuse a name that no run will have, before any is made."""
        blank = Outcome.blank()
        of_a_user = [*_with_every_cause(Figures().as_dict(Resources(1))), "jobs"]
        scoped = {"users": of_a_user, "groups": of_a_user, "sizes": list(SIZE_FIGURES)}
        known = [*_ONLY_OF_A_HISTORY, *EVICTION_CAUSES, *SIZE_LIMITS, "jobs"]
        for variant in variants:
            known += _named_figures(blank, variant)
        for option, tree in self._trees():
            for name, listed in _figure_names(tree):
                choices = scoped[listed] if listed else known
                if name.lower() not in map(str.lower, choices):
                    hint = did_you_mean(name, choices, 0.6) or "; `simulate --format json` shows them all"
                    raise InputError(
                        f"there is no figure {name}{f' of {listed}' if listed else ''}{hint}", option
                    )

    def score(self, variant: Variant, runs: Sequence[Outcome]) -> Score:
        figures = [self._read_figures(run, variant) for run in runs]
        ads = [ClassAd(each) for each in figures]
        bound = _value(self._bound, ClassAd(_mean(figures)))
        limit = self.limit
        return Score(
            samples=[_number(self.objective, ad) for ad in ads],
            bound=bound if isinstance(bound, bool) else None,
            seeds_within=sum(_value(self._bound, ad) is not False for ad in ads),
            limited=limit and estimate([_number(limit.figure, ad) for ad in ads]),
            set_aside_jobs=statistics.fmean(run.set_aside_jobs for run in runs),
        )

    def _read_figures(self, run: Outcome, variant: Variant) -> dict[str, Any]:
        figures = _named_figures(run, variant)
        read = {name: value for name, value in figures.items() if name.lower() in self._names}
        none_bought = {name: {"count": 0} for name in self._counted if name not in map(str.lower, figures)}
        return {name: _shielded(value, read) for name, value in read.items()} | none_bought

    def check_scores(self, scores: Sequence[Score], runs: Sequence[Outcome]) -> None:
        """Refuse a goal that no variant gives a value, as when it misspells a user."""
        if not any(score.objective for score in scores):
            raise _no_value(self.objective, "a number", runs, _MINIMIZE)
        if all(score.bound is None for score in scores):
            raise _no_value(self._bound, "true or false", runs, _SUBJECT_TO)


def _parsed(text: str, option: str) -> Expr:
    try:
        return parse(text)
    except InputError as error:
        raise InputError(error.cause, option, error.line, error.column) from None


def _value(tree: Expr, ad: ClassAd) -> Datum:
    return evaluate(tree, {name.lower(): each for name, each in ad.spelled_trees()})


def _number(tree: Expr, ad: ClassAd) -> float | None:
    value = _value(tree, ad)
    return None if isinstance(value, bool) else as_finite_number(value)


def _limits(bound: Expr) -> Iterator[Limit]:
    for clause in conjuncts(bound):
        if isinstance(clause, Binary) and clause.op in ("<", "<=", ">", ">="):
            for figure, other in (clause.children, clause.children[::-1]):
                if (
                    names_in(figure)
                    and not names_in(other)
                    and (number := _number(other, ClassAd())) is not None
                ):
                    yield Limit(without_parens(figure), number)


def _with_every_cause(figures: dict[str, Any]) -> dict[str, Any]:
    causes = dict.fromkeys(EVICTION_CAUSES, 0) | figures["preemptions"]
    return (
        figures | {"preemptions": causes} | {f"preemptions_{cause}": count for cause, count in causes.items()}
    )


def _shielded(value: Any, outer: Mapping[str, Any]) -> Any:
    """Make each outer name undefined in a nested ad that lacks it. A ClassAd would else give the pool's figure."""
    if not isinstance(value, dict):
        return value
    return dict.fromkeys(outer) | {name: _shielded(inner, outer) for name, inner in value.items()}


def _named_figures(run: Outcome, variant: Variant) -> dict[str, Any]:
    """Return all that a goal can read: the run's JSON, the sizes of the added machines, and the swept numbers."""
    figures = _with_every_cause(run.as_dict())
    for kind in "users", "groups":
        figures[kind] = {name: _with_every_cause(each) for name, each in figures[kind].items()}
    for group in variant.machines.added:
        figures.setdefault(group.name.partition(".")[0], {key: getattr(group, key) for key in SIZE_LIMITS})
    for knob, text in variant.point.items():
        with suppress(ValueError):
            if "." not in knob:
                figures.setdefault(knob, float(text))
    return figures


def _figure_names(tree: Expr) -> Iterator[tuple[str, str | None]]:
    """Yield the names in an expression, but for those of users, groups and sizes. Say of which kind each is asked."""
    for node in walk(tree):
        if isinstance(node, Ref):
            yield node.name, None
        elif isinstance(node, Select) and not _list_named(node.base):
            yield (
                node.name,
                _list_named(node.base.base) if isinstance(node.base, Select | Subscript) else None,
            )


def _list_named(tree: Expr) -> str | None:
    name = tree.name.lower() if isinstance(tree, Ref | Select) else None
    return name if name in _LISTS_OF_NAMES else None


def _mean(values: Sequence[Any]) -> Any:
    """Return the mean of numbers, or of like dicts of them. What a seed lacks is left out."""
    present = [value for value in values if value is not None]
    if present and isinstance(present[0], Mapping):
        keys = dict.fromkeys(key for each in present for key in each)
        return {key: _mean([each.get(key) for each in present]) for key in keys}
    if present and isinstance(present[0], int | float):
        return statistics.fmean(present)
    return present[0] if present else None


def _no_value(tree: Expr, kind: str, runs: Sequence[Outcome], option: str) -> InputError:
    known = {
        "users": {name for run in runs for name in run.users},
        "groups": {name for run in runs for name in run.group_of.values()},
        "sizes": {size for run in runs for size in run.pool.sizes},
    }
    for node in walk(tree):
        match node:
            case Select(base, name) | Subscript(base, Literal(str(name))) if listed := _list_named(base):
                if name.lower() not in map(str.lower, known[listed]):
                    names = abridged(sorted(known[listed])) or "none"
                    return InputError(f"no run has {name} among its {listed}, which are: {names}", option)
    return InputError(f"{unparse(tree)} is not {kind} under any config", option)

"""The reference evaluator over rows, watched, so that rows that agree in all it read share one answer."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any, Final, NamedTuple, TypeVar

import numpy as np

from classad._support import stack_headroom
from classad.columnar.protocol import CLOCK, ENVIRONMENT, EVERYTHING, Side
from classad.columnar.storage.grouping import Indices, group_rows
from classad.columnar.table import AdTable
from classad.errors import EvaluationError
from classad.interpreter import Evaluation
from classad.model import ERROR, Attributes, Datum, Environment, Expr, Place, Scope, scope_of

Result = TypeVar("Result")

_ALONE: Final = frozenset({EVERYTHING})


class RecordingAd:
    """An ad that notes which names are looked for in it."""

    __slots__ = ("_ad", "reads")

    def __init__(self, ad: Attributes, reads: set[str]) -> None:
        self._ad, self.reads = ad, reads

    def get(self, name: str, /) -> Expr | None:
        self.reads.add(name)
        return self._ad.get(name)

    def spelled_trees(self) -> Iterable[tuple[str, Expr]]:
        self.reads.add(EVERYTHING)
        record = Scope(self._ad).record()
        return zip(record.names, record.values, strict=True)


class Traced(NamedTuple):
    """`exact` is false if the value is random, met a cycle, or was given up: it holds only for a whole."""

    value: Datum
    exact: bool


def by_distinct_input(
    table: AdTable, rows: Indices, work: Callable[[int], tuple[Result, Set[str]]]
) -> Iterator[tuple[Indices, Result]]:
    """Call `work` on as few rows as will do. It gives a result, and the columns that decided it."""
    pending: list[tuple[Indices, Set[str]]] = [(rows, frozenset())] if len(rows) else []
    while pending:
        group, agreed = pending.pop()
        result, read = work(int(group[0]))
        fresh = [name for name in read - agreed if name in table] if len(group) > 1 else []
        if EVERYTHING in read:
            pending += [(group[at : at + 1], agreed) for at in range(1, len(group))]
            group = group[:1]
        elif fresh:
            classes, _ = group_rows([table.column(name).codes[group] for name in fresh], len(group))
            group, *others = np.split(
                group[np.argsort(classes, kind="stable")], np.bincount(classes).cumsum()[:-1]
            )
            known = agreed | read
            pending += [(other, known) for other in others]
        yield group, result


class Tracer:
    """`column_reads` also gets `CLOCK` and `ENVIRONMENT`, if they are read."""

    def __init__(self, table: AdTable, other: Attributes | None, environment: Environment) -> None:
        self.other_reads: set[str] = set()
        self.column_reads: set[str] = set()
        self.evaluations = 0
        self._table, self._other = table, None if other is None else RecordingAd(other, self.other_reads)
        self._environment = _watched(environment, self.column_reads)

    def row(self, expr: Expr, my: Side, row: int) -> tuple[Traced, Set[str]]:
        self.evaluations += 1
        ad, evaluation = RecordingAd(self._table.row(row), set()), Evaluation(self._environment)
        scope = scope_of(ad, self._other) if my is Side.ROWS else scope_of(self._other, ad)
        try:
            with stack_headroom():
                traced = Traced(evaluation.enter(expr, Place.inside(scope)), evaluation.repeatable)
            alone = evaluation.drew_by_chance
        except (
            EvaluationError
        ):  # shared even if it drew, or a runaway would spend its whole budget on each row
            traced, alone = Traced(ERROR, False), False
        self.column_reads |= ad.reads
        if alone:
            self.other_reads.add(EVERYTHING)
        return traced, _ALONE if alone else ad.reads

    def distinct(self, expr: Expr, my: Side, rows: Indices) -> Iterator[tuple[Indices, Traced]]:
        """A list or an ad in a result belongs to the first row of its group."""
        return by_distinct_input(self._table, rows, lambda row: self.row(expr, my, row))


def _watched(environment: Environment, reads: set[str]) -> Environment:
    def noting(function: Callable[..., Any], *names: str) -> Callable[..., Any]:
        def noted(*arguments: Any) -> Any:
            reads.update(names)
            return function(*arguments)

        return noted

    return dataclasses.replace(
        environment,
        now=noting(environment.time, CLOCK),
        functions={name: noting(body, ENVIRONMENT) for name, body in environment.functions.items()},
        user_maps={name: noting(body, ENVIRONMENT) for name, body in environment.user_maps.items()},
    )

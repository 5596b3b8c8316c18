"""Running the reference interpreter over a table's rows, and recording what it reads.

Rows that agree in every attribute that was read get the same answer, so only one of them is evaluated.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any, Final, NamedTuple, TypeVar

import numpy as np

from classad._support import stack_headroom
from classad.columnar.inputs import ALL_ATTRIBUTES, CLOCK, ENVIRONMENT, Side
from classad.columnar.storage import ColumnTable, Indices, group_rows
from classad.errors import EvaluationError
from classad.interpreter import Evaluation
from classad.model import (
    ERROR,
    RESERVED_NAMES,
    Attributes,
    Datum,
    Environment,
    EvalScope,
    Expr,
    Scope,
    scope_of,
)

Result = TypeVar("Result")

_WHOLE_ROW: Final = frozenset({ALL_ATTRIBUTES})
_SIDE_NAMES: Final = RESERVED_NAMES - {"my", "target", "self", "parent", "other", "ad", "currenttime"}


def names_a_side(names: Set[str]) -> bool:
    """Return whether one of these names, such as `LEFT`, means an ad by where the whole evaluation began.

    A fragment that is evaluated on its own does not know where that was.
    """
    return not _SIDE_NAMES.isdisjoint(names)


class RecordingAd:
    """An ad that adds to `reads` each name that is looked up in it."""

    __slots__ = ("_ad", "reads")

    def __init__(self, ad: Attributes, reads: set[str]) -> None:
        self._ad, self.reads = ad, reads

    def get(self, name: str, /) -> Expr | None:
        self.reads.add(name)
        return self._ad.get(name)

    def spelled_trees(self) -> Iterable[tuple[str, Expr]]:
        self.reads.add(ALL_ATTRIBUTES)
        record = Scope(self._ad).record()
        return zip(record.names, record.values, strict=True)


class RowResult(NamedTuple):
    """What the interpreter gave for one row.

    A value is not `exact` if it is random, met a cycle, or ran past a limit. It is then right for a whole
    expression, but may be wrong for a part of a larger one. A `volatile` value serves no other row.
    """

    value: Datum
    exact: bool
    volatile: bool


def interpret(
    expr: Expr, my: Side, row: Attributes, other: Attributes | None, environment: Environment
) -> RowResult:
    """Evaluate an expression for one row and the other ad."""
    evaluation = Evaluation(environment)
    scope = scope_of(row, other) if my is Side.ROWS else scope_of(other, row)
    try:
        with stack_headroom():
            value = evaluation.enter(expr, EvalScope.inside(scope))
    except EvaluationError:
        # Share this even if it called random(), or a runaway would spend its whole budget on every row.
        return RowResult(ERROR, exact=False, volatile=False)
    return RowResult(value, evaluation.repeatable, evaluation.called_volatile)


def for_each_distinct_input(
    table: ColumnTable, rows: Indices, work: Callable[[int], tuple[Result, Set[str]]]
) -> Iterator[tuple[Indices, Result]]:
    """Call `work` on as few of `rows` as will do, and yield each result with the rows that it serves.

    `work` returns its result for one row and the columns that it read. Those split the remaining rows.
    """
    # Each group of rows is paired with the columns in which its rows are known to agree.
    pending: list[tuple[Indices, Set[str]]] = [(rows, frozenset())] if len(rows) else []
    while pending:
        group, agreed = pending.pop()
        result, read = work(int(group[0]))
        unchecked = [name for name in read - agreed if name in table] if len(group) > 1 else []
        if ALL_ATTRIBUTES in read:
            pending += [(group[at : at + 1], agreed) for at in range(1, len(group))]
            group = group[:1]
        elif unchecked:
            parts, _ = group_rows([table.column(name).codes[group] for name in unchecked], len(group))
            group, *others = np.split(
                group[np.argsort(parts, kind="stable")], np.bincount(parts).cumsum()[:-1]
            )
            agreed = agreed | read
            pending += [(other, agreed) for other in others]
        yield group, result


class RowInterpreter:
    """Interprets expressions for the rows of a table against one other ad, and totals what they read.

    `column_reads` also gets `CLOCK` and `ENVIRONMENT`, if those are read.
    """

    def __init__(self, table: ColumnTable, other: Attributes | None, environment: Environment) -> None:
        self.other_reads: set[str] = set()
        self.column_reads: set[str] = set()
        self.evaluations = 0
        self._table, self._other = table, None if other is None else RecordingAd(other, self.other_reads)
        self._environment = _recording_environment(environment, self.column_reads)

    def evaluate_row(self, expr: Expr, my: Side, row: int) -> Datum:
        return self._evaluate(expr, my, row)[0].value

    def evaluate_rows(self, expr: Expr, my: Side, rows: Indices) -> Iterator[tuple[Indices, RowResult]]:
        """Yield groups of rows, each with its result. A list or an ad in that belongs to the group's first row."""
        return for_each_distinct_input(self._table, rows, lambda row: self._evaluate(expr, my, row))

    def _evaluate(self, expr: Expr, my: Side, row: int) -> tuple[RowResult, Set[str]]:
        self.evaluations += 1
        ad = RecordingAd(self._table.row(row), set())
        result = interpret(expr, my, ad, self._other, self._environment)
        self.column_reads |= ad.reads
        if result.volatile:
            self.other_reads.add(ALL_ATTRIBUTES)
        return result, _WHOLE_ROW if result.volatile else ad.reads


def _recording_environment(environment: Environment, reads: set[str]) -> Environment:
    def recording(function: Callable[..., Any], name: str) -> Callable[..., Any]:
        def record_and_call(*arguments: Any) -> Any:
            reads.add(name)
            return function(*arguments)

        return record_and_call

    return dataclasses.replace(
        environment,
        now=recording(environment.time, CLOCK),
        functions={name: recording(body, ENVIRONMENT) for name, body in environment.functions.items()},
        user_maps={name: recording(body, ENVIRONMENT) for name, body in environment.user_maps.items()},
    )

"""The table evaluator that walks the tree for each row: slow, plain, and in no need of Numba."""

from __future__ import annotations

from collections import Counter

import numpy as np

from classad.columnar.protocol import Numbers, Pairing, Rows, Side
from classad.columnar.results import Values
from classad.columnar.row_interpreter import Tracer
from classad.columnar.storage.row_sets import to_indices, to_rows
from classad.columnar.table import AdTable
from classad.model import (
    DEFAULT_ENVIRONMENT,
    NUMBERS,
    Attributes,
    Environment,
    Expr,
    is_true,
    single_precision,
)


def as_number(value: object, default: float, single: bool = False) -> float:
    if type(value) not in NUMBERS:
        return default
    assert isinstance(value, int | float)
    return single_precision(value) if single else float(value)


def best_by_sorting(rows: Rows, keys: tuple[Numbers, ...], count: int) -> list[int]:
    indices = to_indices(rows)
    order = np.lexsort([indices, *(-key[indices] for key in reversed(keys))])
    best: list[int] = indices[order[:count]].tolist()
    return best


class ReferenceEvaluator:
    """A `TableEvaluator` that remembers nothing."""

    def __init__(self, table: AdTable, environment: Environment = DEFAULT_ENVIRONMENT) -> None:
        self.table, self.environment = table, environment
        self.fallback_counts: Counter[Expr] = Counter()

    def against(self, other: Attributes | None = None) -> Pairing:
        return _Pairing(self, other)

    def update(self, table: AdTable, environment: Environment | None = None) -> None:
        self.table, self.environment = table, environment or self.environment

    def best(self, rows: Rows, keys: tuple[Numbers, ...], count: int) -> list[int]:
        return best_by_sorting(rows, keys, count)


class _Pairing:
    def __init__(self, evaluator: ReferenceEvaluator, other: Attributes | None) -> None:
        self._evaluator, self._other = evaluator, other
        self.reads: set[str] = set()

    def true_rows(self, expr: Expr, my: Side = Side.ROWS, *, strict: bool = False) -> Rows:
        values = self.values(expr, my).datums
        return to_rows(np.array([value is True if strict else is_true(value) for value in values], np.bool_))

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Numbers:
        return np.array([as_number(v, default, single) for v in self.values(expr, my).datums], np.float64)

    def values(self, expr: Expr, my: Side = Side.ROWS) -> Values:
        evaluator = self._evaluator
        tracer = Tracer(evaluator.table, self._other, evaluator.environment)
        values = [tracer.row(expr, my, row)[0].value for row in range(len(evaluator.table))]
        self.reads |= tracer.other_reads
        evaluator.fallback_counts[expr] += len(values)
        return Values(values)

"""The table evaluator that walks the tree for each row: slow, plain, and in no need of Numba."""

from __future__ import annotations

from collections.abc import Set

import numpy as np

from classad.columnar.protocol import Numbers, Pairing, Rows, Side
from classad.columnar.rows import to_indices, to_rows
from classad.columnar.table import AdTable
from classad.columnar.tracing import Tracer
from classad.environment import DEFAULT_ENVIRONMENT, Environment
from classad.syntax.tree import Expr
from classad.values import Attributes, Datum

_NUMBERS = (bool, int, float)


def is_true(value: Datum, *, strict: bool = False) -> bool:
    return value is True if strict else type(value) in _NUMBERS and value != 0


def rounded(numbers: Numbers) -> Numbers:
    """In single precision, as a C++ cast gives it."""
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32).astype(np.float64)


class ReferenceEvaluator:
    """A `TableEvaluator` that remembers nothing."""

    def __init__(self, table: AdTable, environment: Environment = DEFAULT_ENVIRONMENT) -> None:
        self.table, self.environment = table, environment
        self._column_reads: set[str] = set()

    def against(self, other: Attributes | None = None) -> Pairing:
        return _Pairing(self, other)

    def update(self, table: AdTable, environment: Environment | None = None) -> None:
        self.table, self.environment = table, environment or self.environment

    def column_reads(self) -> Set[str]:
        return self._column_reads

    def best(self, rows: Rows, keys: tuple[Numbers, ...], count: int) -> list[int]:
        indices = to_indices(rows)
        order = np.lexsort([indices, *(-key[indices] for key in reversed(keys))])
        return [int(row) for row in indices[order[:count]]]


class _Pairing:
    def __init__(self, evaluator: ReferenceEvaluator, other: Attributes | None) -> None:
        self._evaluator, self._other = evaluator, other
        self.reads: set[str] = set()

    def true_rows(self, expr: Expr, my: Side = Side.ROWS, *, strict: bool = False) -> Rows:
        return to_rows(np.array([is_true(value, strict=strict) for value in self.values(expr, my)], np.bool_))

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Numbers:
        values = self.values(expr, my)
        known = np.array([type(value) in _NUMBERS for value in values], np.bool_)
        numbers = np.array([value if type(value) in _NUMBERS else 0 for value in values], np.float64)
        return np.where(known, rounded(numbers) if single else numbers, default)

    def values(self, expr: Expr, my: Side = Side.ROWS) -> list[Datum]:
        evaluator = self._evaluator
        tracer = Tracer(evaluator.table.row, self._other, evaluator.environment)
        values = [tracer.evaluate(expr, my, row) for row in range(len(evaluator.table))]
        self.reads |= tracer.other_reads
        evaluator._column_reads |= tracer.column_reads
        return values

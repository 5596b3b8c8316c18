"""The table evaluator that interprets the tree for each row. It is slow and plain, and needs no Numba."""

from __future__ import annotations

from collections import Counter

import numpy as np

from classad.columnar.inputs import Side
from classad.columnar.protocol import Pairing
from classad.columnar.results import Values
from classad.columnar.row_interpreter import RowInterpreter
from classad.columnar.storage import ColumnTable, RowSet, best_by_sorting, to_row_set
from classad.columnar.tags import Numbers
from classad.model import DEFAULT_ENVIRONMENT, Attributes, Environment, Expr, as_number, is_true


class ReferenceEvaluator:
    """A `TableEvaluator` that caches nothing."""

    def __init__(self, table: ColumnTable, environment: Environment = DEFAULT_ENVIRONMENT) -> None:
        self.table, self.environment = table, environment
        self.fallback_counts: Counter[Expr] = Counter()

    def against(self, other: Attributes | None = None) -> Pairing:
        return _ReferencePairing(self, other)

    def update(self, table: ColumnTable, environment: Environment | None = None) -> None:
        self.table, self.environment = table, environment or self.environment

    def best(self, rows: RowSet, keys: tuple[Numbers, ...], count: int) -> list[int]:
        return best_by_sorting(rows, keys, count)


class _ReferencePairing:
    def __init__(self, evaluator: ReferenceEvaluator, other: Attributes | None) -> None:
        self._evaluator, self._other = evaluator, other
        self.reads: set[str] = set()

    def true_rows(self, expr: Expr, my: Side = Side.ROWS, *, strict: bool = False) -> RowSet:
        values = self.values(expr, my).datums
        return to_row_set(
            np.array([value is True if strict else is_true(value) for value in values], np.bool_)
        )

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Numbers:
        return np.array([as_number(v, default, single) for v in self.values(expr, my).datums], np.float64)

    def values(self, expr: Expr, my: Side = Side.ROWS) -> Values:
        evaluator = self._evaluator
        interpreter = RowInterpreter(evaluator.table, self._other, evaluator.environment)
        values = [interpreter.evaluate_row(expr, my, row) for row in range(len(evaluator.table))]
        self.reads |= interpreter.other_reads
        evaluator.fallback_counts[expr] += len(values)
        return Values(values)

"""Running the interpreter for the fragments of a plan that no kernel or function can evaluate."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from classad import thresholds
from classad.columnar.inputs import NO_OTHER_AD, ROW_COUNT
from classad.columnar.plan import SCOPED, BoundAttributes, Fragment, PlanCache, is_self_contained
from classad.columnar.row_interpreter import RowInterpreter, names_a_side
from classad.columnar.storage import ColumnTable, InternTable, RowSet, Vector, all_rows, to_row_set
from classad.model import Datum, Environment, Expr


@dataclass(frozen=True, slots=True, eq=False)
class Interpretation:
    """A fragment's values against one other ad, the rows where they cannot be trusted, and what they read."""

    vector: Vector
    inexact_rows: RowSet
    inputs: frozenset[str]


class InterpreterFallback:
    """Interprets fragments, and caches each result under the attributes of the other ad that it read.

    It adds to `counts` how often each fragment was evaluated.
    """

    def __init__(self, interned: InternTable, counts: Counter[Expr]) -> None:
        self._interned, self._counts = interned, counts
        self._caches: dict[Fragment, PlanCache[Interpretation]] = defaultdict(PlanCache)
        self._inputs: dict[Fragment, set[str]] = defaultdict(set)

    @property
    def inputs(self) -> set[str]:
        """All that the cached results have read of the table and the environment."""
        return {name for names in self._inputs.values() for name in names}

    def forget(self, changed: Set[str]) -> None:
        """Drop the results of each fragment that has read one of these inputs."""
        for fragment, inputs in list(self._inputs.items()):
            if ROW_COUNT in changed or not changed.isdisjoint(inputs):
                del self._caches[fragment], self._inputs[fragment]

    def interpret(
        self, fragment: Fragment, table: ColumnTable, other: BoundAttributes, environment: Environment
    ) -> Interpretation:
        """Return a fragment's values. Other ads that agree in all that it reads get the very same object."""
        cache = self._caches[fragment]
        result = cache.entries.get(cache.key(other))
        if result is None:
            interpreter = RowInterpreter(table, other.ad, environment)
            result = self._run(interpreter, fragment, len(table))
            if len(cache.entries) + 1 > thresholds.MAX_INTERPRETATIONS_PER_FRAGMENT:
                cache.entries.clear()
            cache.add(other, interpreter.other_reads | {NO_OTHER_AD}, result)
            self._inputs[fragment] |= result.inputs
        return result

    def _run(self, interpreter: RowInterpreter, fragment: Fragment, row_count: int) -> Interpretation:
        codes, inexact = np.zeros(row_count, np.int32), np.zeros(row_count, np.bool_)
        values: list[Datum] = []
        for rows, result in interpreter.evaluate_rows(fragment.tree, fragment.side, np.arange(row_count)):
            codes[rows], inexact[rows] = len(values), not result.exact
            values.append(result.value if is_self_contained(result.value) else SCOPED)
        self._counts[fragment.tree] += interpreter.evaluations
        is_oriented = names_a_side(interpreter.column_reads | interpreter.other_reads)
        return Interpretation(
            self._interned.vector(values, None if len(values) == 1 else codes),
            all_rows(row_count) if is_oriented else to_row_set(inexact),
            frozenset(interpreter.column_reads),
        )

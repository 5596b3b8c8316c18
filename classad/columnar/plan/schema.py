"""What a plan assumes of a table: whether each column is absent, a literal or an expression in some rows.

The literals themselves are no part of it, so a plan outlives most changes to the table.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

import numpy as np

from classad import thresholds
from classad._support import cached_property
from classad.columnar import tags
from classad.columnar.plan.shapes import ColumnVariant, is_constant, shape_of, variants_by_shape
from classad.columnar.storage import Column, ColumnTable
from classad.model import Expr


@dataclass(frozen=True, eq=False)
class ColumnSchema:
    """What the rows of one column may hold. A plan made for it serves any column that it `covers`."""

    name: str
    may_be_absent: bool = True
    has_literals: bool = False
    expressions: Mapping[Expr, int] = field(default_factory=dict)  # with the number of rows that hold each

    @classmethod
    def of(cls, name: str, column: Column) -> ColumnSchema:
        dictionary = column.dictionary
        if not dictionary.has_trees:
            present = int(np.count_nonzero(column.codes))
            return cls(name, may_be_absent=present < len(column), has_literals=present > 0)
        counts = np.bincount(column.codes, minlength=1)
        used = counts[1:].nonzero()[0] + 1
        expressions: Counter[Expr] = Counter()
        for code in used[dictionary.tags[used] == tags.TREE].tolist():
            tree = dictionary.tree(code)
            if tree is not None and not is_constant(tree):
                expressions[tree] += counts.item(code)
        absent = counts.item(0)
        return cls(name, absent > 0, len(column) > absent + expressions.total(), expressions)

    @property
    def exists(self) -> bool:
        """Whether any row may have the attribute."""
        return self.has_literals or bool(self.expressions)

    @cached_property
    def has_few_expressions(self) -> bool:
        """Whether each expression is planned on its own, rather than with the others of its shape or as a program."""
        count = len(self.expressions)
        if count > thresholds.MAX_EXPRESSIONS_PLANNED_SINGLY:
            return False
        return (
            count <= thresholds.MAX_SHAPES
            or sum(self.expressions.values()) // count >= thresholds.MIN_ROWS_PER_PLAN
            or len(set(map(shape_of, self.expressions))) <= thresholds.MAX_SHAPES
        )

    @cached_property
    def variants(self) -> list[ColumnVariant]:
        """The expressions, in groups that each get one plan."""
        if self.has_few_expressions:
            return [ColumnVariant(frozenset({tree}), tree) for tree in self.expressions]
        return variants_by_shape(self.name, self.expressions)

    def covers(self, column: Column) -> bool:
        """Return whether the column holds nothing that this schema does not allow for."""
        if self.has_literals and not column.dictionary.has_trees:
            return self.may_be_absent or np.count_nonzero(column.codes) == len(column)
        other = ColumnSchema.of(self.name, column)
        return (
            self.may_be_absent >= other.may_be_absent
            and self.has_literals >= other.has_literals
            and self.expressions.keys() >= other.expressions.keys()
        )

    def widened(self, other: ColumnSchema) -> ColumnSchema:
        """Return a schema for both, so that a column that goes to and fro does not need new plans each time."""
        kept = self.expressions if len(self.expressions) < thresholds.MAX_EXPRESSIONS_PLANNED_SINGLY else {}
        return ColumnSchema(
            self.name,
            may_be_absent=self.may_be_absent or other.may_be_absent,
            has_literals=self.has_literals or other.has_literals,
            expressions={**kept, **other.expressions},
        )


class TableSchema(dict[str, ColumnSchema]):
    """The schema of each column that has been asked for, by lower-case name."""

    def __init__(self, table: ColumnTable) -> None:
        self._table = table

    def __missing__(self, name: str) -> ColumnSchema:
        schema = self[name] = self._inspect(name)
        return schema

    def _inspect(self, name: str) -> ColumnSchema:
        return ColumnSchema.of(name, self._table.column(name)) if name in self._table else ColumnSchema(name)

    def advance(self, table: ColumnTable, changed: Set[str]) -> bool:
        """Move on to a table in which these columns have changed. Return whether existing plans still hold."""
        self._table, plans_hold = table, True
        for name in self.keys() & changed:
            if not self[name].covers(table.column(name)):
                self[name], plans_hold = self[name].widened(self._inspect(name)), False
        return plans_hold

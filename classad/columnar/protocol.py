"""What a client such as the negotiator asks of an evaluator over the rows of one table."""

from __future__ import annotations

from collections.abc import Mapping, Set
from typing import Protocol

from classad.columnar.inputs import Side
from classad.columnar.results import Values
from classad.columnar.storage import ColumnTable, RowSet
from classad.columnar.tags import Numbers
from classad.model import Attributes, Environment, Expr


class Pairing(Protocol):
    """Every row of a table paired with one other ad. It stays valid when its evaluator is updated."""

    @property
    def reads(self) -> Set[str]:
        """The lower-case names in the other ad on which the answers so far may depend."""

    def true_rows(self, expr: Expr, my: Side = Side.ROWS, *, strict: bool = False) -> RowSet:
        """Return the rows where `expr` is `true` or, unless `strict`, a number other than 0."""

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Numbers:
        """Return `expr` as a real for each row, with `default` where it is no number.

        `single` rounds to single precision. Equal work may return the very same array, so do not write to it.
        """

    def values(self, expr: Expr, my: Side = Side.ROWS) -> Values:
        """Return the value of `expr` for each row."""


class TableEvaluator(Protocol):
    """Evaluates expressions over the rows of a table, and may cache results until what they read changes."""

    @property
    def table(self) -> ColumnTable: ...

    @property
    def fallback_counts(self) -> Mapping[Expr, int]:
        """How often the reference interpreter has evaluated each expression."""

    def against(self, other: Attributes | None = None) -> Pairing:
        """Pair every row with `other`, which must not change while the pairing is used."""

    def update(self, table: ColumnTable, environment: Environment | None = None) -> None:
        """Move on to another version of the table or another clock, and keep what is still valid.

        Passing an environment also forgets whatever came from its `functions`.
        """

    def best(self, rows: RowSet, keys: tuple[Numbers, ...], count: int) -> list[int]:
        """Return the best `count` of `rows`, best first: larger keys win in order, and then the lower row."""

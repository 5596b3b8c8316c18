"""What a client such as the negotiator asks of an evaluator over the rows of one table."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Set
from typing import TYPE_CHECKING, Final, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.model import Attributes, Environment, Expr

if TYPE_CHECKING:
    from classad.columnar.results import Values
    from classad.columnar.table import AdTable

# A set of rows: bit i is row i. Python's integers AND 10,000 rows in less time than one NumPy call takes.
Rows: TypeAlias = int
Numbers: TypeAlias = NDArray[np.float64]

# What may be read besides attributes. No attribute is likely to have such a name.
CLOCK: Final = "<clock>"
ENVIRONMENT: Final = "<environment>"
EVERYTHING: Final = "<everything>"


class Side(enum.IntEnum):
    """Which ad is `MY`: each row of the table, or the one other ad. The opposite one is `TARGET`."""

    ROWS = 0
    OTHER = 1


class Pairing(Protocol):
    """Every row of a table against one other ad. It stays valid when its evaluator is updated."""

    @property
    def reads(self) -> Set[str]:
        """The lower-case names in the other ad on which the answers so far may depend."""

    def true_rows(self, expr: Expr, my: Side = Side.ROWS, *, strict: bool = False) -> Rows:
        """The rows where `expr` is `true` or, unless `strict`, a number other than 0."""

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Numbers:
        """`expr` as a number for each row, with `default` where it is none. Do not write to the array.

        `single` rounds to single precision. Equal work may return the very same array.
        """

    def values(self, expr: Expr, my: Side = Side.ROWS) -> Values:
        """The value of `expr` for each row."""


class TableEvaluator(Protocol):
    """Evaluates over the rows of a table, and may remember results until what they read changes."""

    @property
    def table(self) -> AdTable: ...

    @property
    def fallback_counts(self) -> Mapping[Expr, int]:
        """How often each expression has gone to the reference evaluator."""

    def against(self, other: Attributes | None = None) -> Pairing:
        """Pair every row with `other`, which must not change while the pairing is used."""

    def update(self, table: AdTable, environment: Environment | None = None) -> None:
        """Move on to another version of the table or another clock, and keep what is still valid.

        Passing an environment also forgets whatever came from its `functions`.
        """

    def best(self, rows: Rows, keys: tuple[Numbers, ...], count: int) -> list[int]:
        """The best `count` of `rows`, best first: larger keys win in order, and then the lower row."""


EvaluatorFactory: TypeAlias = Callable[["AdTable", Environment], TableEvaluator]

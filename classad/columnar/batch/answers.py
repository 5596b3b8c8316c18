"""What is asked of a batch of ads, and the two forms of its answers: sets of rows, and numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from classad.columnar.compiled_evaluator import CompiledPairing
from classad.columnar.execute import PairExecutor
from classad.columnar.inputs import Side
from classad.columnar.plan import Node
from classad.columnar.storage import Indices, RowSet, to_words, word_count
from classad.columnar.tags import Numbers
from classad.model import Expr


class Condition(NamedTuple):
    """The arguments of `Pairing.true_rows`."""

    expr: Expr
    my: Side = Side.ROWS
    strict: bool = False


class Answers(NamedTuple):
    """An answer for each of some ads. An answer covers all the table's rows, and ads may share one."""

    distinct: NDArray[Any]  # one answer to a line: the words of a set of rows, or a real for each row
    of_ad: Indices  # each ad's line


class BatchTooLarge(Exception):
    """The answers would take more memory than the batch was given."""


class Form(Protocol):
    """One form of answer, and how it is found for one ad or for many."""

    def of_ad(self, pairing: CompiledPairing, tree: Expr, side: Side) -> Any:
        """Return one ad's answer, or None if this part of an expression cannot be evaluated on its own."""

    def stacked(self, answers: Sequence[Any], row_count: int) -> NDArray[Any]:
        """Return the answers of `of_ad` as the lines of an array."""

    def of_parameters(self, executor: PairExecutor, node: Node) -> Answers:
        """Return a shape's answer for each set of parameters."""

    def size(self, row_count: int) -> int:
        """Return the bytes in one answer."""


class TrueRows(NamedTuple):
    """The `Form` of a conjunct: the set of rows in which it holds."""

    strict: bool

    def of_ad(self, pairing: CompiledPairing, tree: Expr, side: Side) -> RowSet | None:
        return pairing.planned_true_rows(tree, side, strict=self.strict)

    def stacked(self, answers: Sequence[RowSet | None], row_count: int) -> NDArray[Any]:
        return to_words([rows or 0 for rows in answers], row_count)

    def of_parameters(self, executor: PairExecutor, node: Node) -> Answers:
        return Answers(*executor.true_rows(node, strict=self.strict))

    def size(self, row_count: int) -> int:
        return 8 * word_count(row_count)


class Reals(NamedTuple):
    """The `Form` of a rank: a real for each row, as from `Pairing.numbers`."""

    default: float
    single: bool

    def of_ad(self, pairing: CompiledPairing, tree: Expr, side: Side) -> Numbers:
        return pairing.numbers(tree, side, default=self.default, single=self.single)

    def stacked(self, answers: Sequence[Numbers], row_count: int) -> NDArray[Any]:
        return np.array(answers)

    def of_parameters(self, executor: PairExecutor, node: Node) -> Answers:
        numbers = executor.numbers(node, self.default, single=self.single)
        return Answers(numbers, np.arange(len(numbers)))

    def size(self, row_count: int) -> int:
        return 8 * row_count

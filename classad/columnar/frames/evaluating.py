"""The values of a table's attributes, each in its own ad and with no other."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.columnar.frames.arrays import MAX_DEPTH
from classad.columnar.results import Values
from classad.columnar.storage import ColumnTable, group_rows
from classad.interpreter import evaluated_tree
from classad.model import Environment, Expr, Ref, holds_only_literals

Evaluate: TypeAlias = Callable[[Expr, NDArray[np.bool_]], Values]
"""Gives an expression's values in some rows of the table."""


class Constants(NamedTuple):
    """One attribute's values, as trees with nothing left to evaluate. Row i has `distinct[of_row[i]]`."""

    distinct: list[Expr | None]
    of_row: NDArray[np.intp]


def constants_of(table: ColumnTable, name: str, evaluate: Evaluate, environment: Environment) -> Constants:
    written, of_row = table.column(name).distinct_trees()
    is_done = [tree is None or holds_only_literals(tree) for tree in written]
    distinct = [tree if keep else None for tree, keep in zip(written, is_done, strict=True)]
    if not all(is_done):
        rows = ~np.array(is_done).take(of_row)
        values, places = evaluate(Ref(name), rows).distinct()
        of_row[rows] = len(distinct) + places
        distinct += [evaluated_tree(value, environment, MAX_DEPTH) for value in values]
    in_row_order, firsts = group_rows([of_row], len(of_row))  # so that the first row's spellings win
    return Constants([distinct[place] for place in of_row.take(firsts).tolist()], in_row_order)

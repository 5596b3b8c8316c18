"""The values of a table's attributes, each in its own ad and with no other, and where another could matter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.columnar.frames.arrays import MAX_DEPTH
from classad.columnar.results import Values
from classad.columnar.storage import ColumnTable, RowSet, all_rows, group_rows, to_mask
from classad.interpreter import AttrRefs, AttrRefsCache, evaluated_tree, has_computed_refs
from classad.model import Environment, Expr, ListExpr, Literal, Record, Ref, walk

Evaluate: TypeAlias = Callable[[Expr, NDArray[np.bool_]], Values]
"""Gives an expression's values in some rows of the table."""


class Constants(NamedTuple):
    """One attribute's values, as trees with nothing left to evaluate. Row i has `distinct[of_row[i]]`."""

    distinct: list[Expr | None]
    of_row: NDArray[np.intp]


def _is_constant(tree: Expr | None) -> bool:
    return (
        tree is None or type(tree) is Literal or {Literal, ListExpr, Record}.issuperset(map(type, walk(tree)))
    )


def constants_of(table: ColumnTable, name: str, evaluate: Evaluate, environment: Environment) -> Constants:
    column = table.column(name)
    codes, of_row = np.unique(column.codes, return_inverse=True)
    written = [column.dictionary.tree(code) for code in codes.tolist()]
    is_constant = list(map(_is_constant, written))
    distinct = [tree if keep else None for tree, keep in zip(written, is_constant, strict=True)]
    if not all(is_constant):
        rows = ~np.array(is_constant).take(of_row)
        values, places = evaluate(Ref(name), rows).distinct()
        of_row[rows] = len(distinct) + places
        distinct += [evaluated_tree(value, environment, MAX_DEPTH) for value in values]
    in_row_order, firsts = group_rows([of_row], len(of_row))  # so that the first row's spellings win
    return Constants([distinct[place] for place in of_row.take(firsts).tolist()], in_row_order)


def rows_needing_another_ad(table: ColumnTable, names: Iterable[str]) -> dict[str, NDArray[np.bool_]]:
    """Return, by lower-case name, the rows in which an attribute names something that its ad does not have.

    That is `TARGET`, a name that is absent, or another such attribute.
    """
    uses, pending, cache = (
        dict[str, dict[AttrRefs | None, RowSet]](),
        [name.lower() for name in names],
        AttrRefsCache(),
    )
    while pending:
        if (name := pending.pop()) not in uses:
            uses[name] = _rows_by_refs(table, name, cache)
            pending += (each for refs in uses[name] if refs for each in refs.own)
    everywhere = all_rows(len(table))
    absent = {name: everywhere ^ table.rows_with(name) for name in uses}
    needy, is_settled = dict.fromkeys(uses, 0), False
    while not is_settled:  # attributes may refer to one another in a circle
        is_settled = True
        for name, groups in reversed(uses.items()):
            before = needy[name]
            for refs, rows in groups.items():
                if refs is None or refs.target:
                    needy[name] |= rows
                for each in refs.own if refs else ():
                    needy[name] |= rows & (absent[each] | needy[each])
            is_settled &= needy[name] == before
    return {name: to_mask(rows, len(table)) for name, rows in needy.items() if rows}


def _rows_by_refs(table: ColumnTable, name: str, cache: AttrRefsCache) -> dict[AttrRefs | None, RowSet]:
    """Group a column's expressions by the names in them. None is for those that may read any name."""
    column, codes = table.column(name), defaultdict[AttrRefs | None, list[int]](list)
    for code, tree in column.expressions():
        if not _is_constant(tree):
            refs = cache[tree]
            codes[refs if refs.target or not has_computed_refs(tree) else None].append(code)
    return {refs: column.rows_holding(tuple(each)) for refs, each in codes.items()}

"""Following the references between a table's attributes, row by row, without evaluating anything."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from classad.columnar import AdTable, RowSet
from classad.interpreter import AttrRefs, AttrRefsCache
from classad.model import Expr


class TransitiveRefs(NamedTuple):
    """Everything that some attributes refer to, directly or through other attributes. Names are lower case."""

    rows: dict[str, RowSet]  # for each attribute of the table, the rows in which it is reached
    external: set[str]  # the names that some row leaves to the other ad


def follow_refs(table: AdTable, roots: Mapping[str, RowSet], refs: AttrRefsCache) -> TransitiveRefs:
    """Follow the references from `roots`, which gives the rows to start in for each attribute."""
    reached: dict[str, RowSet] = defaultdict(int)
    external: set[str] = set()
    rows_with: dict[str, RowSet] = {}
    with_expressions, pending = table.names_with_expressions(), dict(roots)
    while pending:
        name, rows = pending.popitem()
        if not (rows := rows & ~reached[name]):
            continue
        reached[name] |= rows
        if name not in with_expressions:
            continue
        column = table.column(name)
        for referred, ids in _referrers(table, column.expressions(rows), refs, external).items():
            if referred not in rows_with:
                rows_with[referred] = table.rows_with(referred)
            referring = rows & column.rows_holding(tuple(ids))
            if referring & ~rows_with[referred]:
                external.add(referred)
            pending[referred] = pending.get(referred, 0) | referring & rows_with[referred]
    return TransitiveRefs(reached, external)


def _referrers(
    table: AdTable, expressions: list[tuple[int, Expr]], refs: AttrRefsCache, external: set[str]
) -> dict[str, list[int]]:
    """Return the ids of the expressions that name each attribute of the table. Add other names to `external`."""
    clauses_of = refs.of_clauses([tree for _, tree in expressions])
    ids_by_clause: dict[AttrRefs, list[int]] = {}
    for clause in set[AttrRefs]().union(*clauses_of):
        external |= clause.target
        for name in clause.own:
            if name in table:
                ids_by_clause[clause] = []
            else:
                external.add(name)
    followed = frozenset(ids_by_clause)
    for (expression_id, _), clauses in zip(expressions, clauses_of, strict=True):
        for clause in clauses & followed:
            ids_by_clause[clause].append(expression_id)
    ids_by_name: dict[str, list[int]] = defaultdict(list)
    for clause, ids in ids_by_clause.items():
        for name in clause.own:
            if name in table:
                ids_by_name[name] += ids
    return ids_by_name

"""Following the references between a table's attributes, row by row, without evaluating anything."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from classad.columnar import AdTable, RowSet
from classad.interpreter import AttrRefs, AttrRefsCache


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
        ids_by_refs: dict[AttrRefs, list[int]] = defaultdict(list)
        for expression_id, tree in column.expressions(rows):
            ids_by_refs[refs[tree]].append(expression_id)
        ids_by_name: dict[str, list[int]] = defaultdict(list)
        for names, ids in ids_by_refs.items():
            external |= names.target
            for referred in names.own:
                ids_by_name[referred] += ids
        for referred, ids in ids_by_name.items():
            if referred not in table:
                external.add(referred)
                continue
            if referred not in rows_with:
                rows_with[referred] = table.rows_with(referred)
            referring = rows & column.rows_holding(tuple(ids))
            if referring & ~rows_with[referred]:
                external.add(referred)
            pending[referred] = pending.get(referred, 0) | referring & rows_with[referred]
    return TransitiveRefs(reached, external)

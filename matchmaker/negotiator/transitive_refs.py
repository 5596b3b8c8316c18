"""Which attributes the expressions of a table read, row by row, without evaluating any."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from classad.columnar import AdTable, Rows
from classad.interpreter import AttrRefs, AttrRefsCache
from classad.model import ListExpr


@dataclass(slots=True)
class Reach:
    """For each attribute, the rows in which it is read; and the names that some row does not settle."""

    rows: dict[str, Rows] = field(default_factory=lambda: defaultdict(int))
    outside: set[str] = field(default_factory=set)


def reach(table: AdTable, roots: Mapping[str, Rows], mentions: AttrRefsCache) -> Reach:
    """Follow the references from some attributes of some rows."""
    found, pending = Reach(), dict(roots)
    with_expressions = table.names_with_expressions()
    present: dict[str, Rows] = {}
    while pending:
        name, rows = pending.popitem()
        if not (rows := rows & ~found.rows[name]):
            continue
        found.rows[name] |= rows
        if name not in with_expressions:
            continue
        column = table.column(name)
        codes_by_names: dict[AttrRefs, list[int]] = defaultdict(list)
        for code, tree in column.expressions(rows):
            codes_by_names[mentions[tree]].append(code)
        readers: dict[str, list[int]] = defaultdict(list)
        for names, codes in codes_by_names.items():
            found.outside |= names.target
            for read in names.own:
                readers[read] += codes
        for read, codes in readers.items():
            if read not in table:
                found.outside.add(read)
                continue
            if read not in present:
                present[read] = table.rows_with(read)
            holders = rows & column.rows_holding(tuple(codes))
            if holders & ~present[read]:
                found.outside.add(read)
            pending[read] = pending.get(read, 0) | holders & present[read]
    return found


def scalar_expressions(table: AdTable) -> Iterable[str]:
    """The attributes that hold expressions other than lists."""
    for name in table.names_with_expressions():
        if not all(type(tree) is ListExpr for _, tree in table.column(name).expressions()):
            yield name

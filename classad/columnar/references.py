"""Following what attributes refer to, in all the rows of a table at once and without evaluating them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad.columnar.storage import Column, ColumnTable, FrameStore, RowSet, Store, all_rows, to_mask
from classad.interpreter import AttrRefsCache, has_computed_refs
from classad.model import holds_only_literals


class _Refs(NamedTuple):
    """The rows in which an attribute names each other one, names `TARGET`'s, and may read any at all."""

    own: dict[str, RowSet]
    target: RowSet
    computed: RowSet


def _refs_of(column: Column, cache: AttrRefsCache) -> _Refs:
    own, target, computed = defaultdict[str, list[int]](list), [], []
    for code, tree in column.expressions():
        if not holds_only_literals(tree):
            refs = cache[tree]
            for name in refs.own:
                own[name].append(code)
            if refs.target:
                target.append(code)
            if has_computed_refs(tree):
                computed.append(code)

    def rows(codes: list[int]) -> RowSet:
        return column.rows_holding(tuple(codes)) if codes else 0

    return _Refs({name: rows(own[name]) for name in sorted(own)}, rows(target), rows(computed))


def _reachable(table: ColumnTable, names: Iterable[str]) -> dict[str, _Refs]:
    """Return what these attributes refer to, and so on, by lower-case name and nearest first."""
    found, pending, cache = dict[str, _Refs](), [name.lower() for name in names], AttrRefsCache()
    for name in pending:
        if name not in found:
            found[name] = _refs_of(table.column(name), cache)
            pending += found[name].own
    return found


def rows_needing_another_ad(table: ColumnTable, names: Iterable[str]) -> dict[str, NDArray[np.bool_]]:
    """Return, by lower-case name, the rows in which an attribute names something that its ad does not have.

    That is `TARGET`, a name that is absent, or another such attribute.
    """
    refs, everywhere = _reachable(table, names), all_rows(len(table))
    absent = {name: everywhere ^ table.rows_with(name) for name in refs}
    needy, before = {name: each.target | each.computed for name, each in refs.items()}, None
    while needy != before:  # attributes may refer to one another in a circle
        before = needy.copy()
        for name in reversed(refs):
            for other, rows in refs[name].own.items():
                needy[name] |= rows & (absent[other] | needy[other])
    return {name: to_mask(rows, len(table)) for name, rows in needy.items() if rows}


def projected(store: Store, names: Sequence[str]) -> FrameStore:
    """Return the attributes that are named, and in each ad those that they refer to, as HTCondor's projections do.

    An ad in which they compute a name is kept whole. Nothing else of the store is kept.
    """
    table = ColumnTable.from_store(store)
    refs = _reachable(table, names)
    needed, before = dict.fromkeys(refs, 0) | {name.lower(): all_rows(len(table)) for name in names}, None
    while needed != before:
        before = needed.copy()
        for name, each in refs.items():
            for other, rows in each.own.items():
                needed[other] |= rows & needed[name]
    if whole := reduce(or_, (each.computed & needed[name] for name, each in refs.items()), 0):
        needed |= {name: needed.get(name, 0) | whole for name in store.names}
    columns = {
        store.names[name]: table.column(name).only_where(to_mask(rows, len(table)))
        for name, rows in needed.items()
        if name in table and (rows or not len(table))
    }
    return FrameStore(len(table), columns, columns.__getitem__, store.names_with_expressions & needed.keys())

"""Keeping only some attributes of the ads that were read, so that the memory of the rest is freed."""

from __future__ import annotations

from collections.abc import Iterable

from classad.columnar.storage import Column, FrameStore, Store
from classad.interpreter import AttrRefsCache


def projected(store: Store, names: Iterable[str]) -> FrameStore:
    """Return the attributes that are named, and those that they refer to, as a projection in HTCondor does."""
    columns, pending, cache = dict[str, Column](), [name.lower() for name in names], AttrRefsCache()
    for name in pending:
        if name in store.names and store.names[name] not in columns:
            column = columns[store.names[name]] = store.column(name)
            if name in store.names_with_expressions:
                pending += sorted({each for _, tree in column.expressions() for each in cache[tree].own})
    return FrameStore(len(store), columns, columns.__getitem__, store.names_with_expressions & {*pending})

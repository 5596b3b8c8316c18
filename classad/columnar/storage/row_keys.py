"""Rows of some columns as tuples of keys, which is how the negotiator holds its resource requests."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from classad import thresholds
from classad._support import cached_property
from classad.columnar.storage.column import Column
from classad.columnar.storage.grouping import Indices, run_bounds
from classad.columnar.storage.keys import KeyTuple


class RowKeys:
    """The chosen rows of some columns. Item `i` is row `rows[i]`, with a key for each of `names`.

    Columns with few values are decoded together at the first look-up, and only once for each run of neighbours that
    agree in them. One in which nearly every row differs is decoded row by row, since a caller may reach only a few.
    """

    def __init__(self, columns: Mapping[str, Column], rows: Indices) -> None:
        limit, self._rows = thresholds.MAX_EAGERLY_DECODED_VALUES, rows
        self._eager = {name: column for name, column in columns.items() if column.max_distinct <= limit}
        self._lazy = {name: column for name, column in columns.items() if name not in self._eager}
        self.names = [*self._eager, *self._lazy]

    @cached_property
    def _eager_keys(self) -> list[KeyTuple]:
        codes = [column.codes.take(self._rows) for column in self._eager.values()]
        bounds = run_bounds(codes, len(self._rows))
        keys = [
            map(column.dictionary.keys().__getitem__, each.take(bounds[:-1]).tolist())
            for column, each in zip(self._eager.values(), codes, strict=True)
        ]
        runs: list[KeyTuple] = list(zip(*keys, strict=True)) if keys else [()] * (len(bounds) - 1)
        return list(map(runs.__getitem__, np.arange(len(runs)).repeat(np.diff(bounds)).tolist()))

    def __getitem__(self, index: int) -> KeyTuple:
        row = self._eager_keys[index]
        for column in self._lazy.values():
            row += (column.dictionary.key(column.codes.item(self._rows.item(index))),)
        return row

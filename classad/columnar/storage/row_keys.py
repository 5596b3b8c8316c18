"""Rows of some columns as tuples of keys, which is how the negotiator holds its resource requests."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from classad import thresholds
from classad.columnar.storage.column import Column
from classad.columnar.storage.grouping import Indices, run_bounds
from classad.columnar.storage.keys import KeyTuple


class RowKeys:
    """The chosen rows of some columns. Item `i` is row `rows[i]`, with a key for each of `names`.

    Columns with few values are decoded at once, and only once for each run of neighbours that agree in them.
    A column in which nearly every row differs is decoded on demand, since a caller may reach only a few rows.
    """

    def __init__(self, columns: Mapping[str, Column], rows: Indices) -> None:
        limit = thresholds.MAX_EAGERLY_DECODED_VALUES
        eager = {name: column for name, column in columns.items() if column.max_distinct <= limit}
        lazy = {name: column for name, column in columns.items() if name not in eager}
        self.names = [*eager, *lazy]
        self._lazy = [(column.dictionary.key, column.codes.take(rows).data) for column in lazy.values()]
        codes = [column.codes.take(rows) for column in eager.values()]
        bounds = run_bounds(codes, len(rows))
        self._run_of = np.arange(len(bounds) - 1).repeat(bounds[1:] - bounds[:-1]).data
        keys = [
            map(column.dictionary.keys().__getitem__, each.take(bounds[:-1]).tolist())
            for column, each in zip(eager.values(), codes, strict=True)
        ]
        self._runs: list[KeyTuple] = list(zip(*keys, strict=True)) if keys else [()] * (len(bounds) - 1)

    def __getitem__(self, index: int) -> KeyTuple:
        row = self._runs[self._run_of[index]]
        for key, codes in self._lazy:
            row += (key(codes[index]),)
        return row

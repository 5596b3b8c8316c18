"""Picking the best few of a set of rows, as a negotiator picks the slots to offer to a job."""

from __future__ import annotations

import numpy as np

from classad import thresholds
from classad.columnar.kernels import MAX_SORT_KEYS, best_rows
from classad.columnar.storage import RowSet, best_by_sorting
from classad.columnar.tags import Numbers


class RowRanker:
    """Holds the buffers with which a kernel picks the best rows of a table of `row_count` rows."""

    def __init__(self, row_count: int) -> None:
        self._top = np.empty(thresholds.MAX_BEST_BY_INSERTION, np.int64)
        self._bytes = bytearray((row_count + 63) // 64 * 8)
        self._words = np.frombuffer(self._bytes, np.int64)

    def best(self, rows: RowSet, keys: tuple[Numbers, ...], count: int) -> list[int]:
        """Return the best `count` of `rows`, best first: larger keys win in order, and then the lower row."""
        fits = count <= thresholds.MAX_BEST_BY_INSERTION and 0 < count <= self._top.size
        if not fits or not 0 < len(keys) <= MAX_SORT_KEYS:
            return best_by_sorting(rows, keys, count)
        self._bytes[:] = rows.to_bytes(len(self._bytes), "little")
        padding = keys[-1:] * (MAX_SORT_KEYS - len(keys))
        found = best_rows(self._words, self._top, count, *keys, *padding)
        best: list[int] = self._top[:found].tolist()
        return best

"""Grouping and sorting rows by arrays of numbers.

Neighbouring rows are often equal, as the jobs of a cluster are, so the work is done once for each run of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad import thresholds
from classad.columnar.storage.row_sets import RowSet, to_indices
from classad.columnar.tags import Numbers

Indices: TypeAlias = NDArray[np.intp]


def run_bounds(columns: Sequence[NDArray[Any]], count: int) -> Indices:
    """Return the first row of each run of rows that are equal in every column, followed by `count`."""
    edges = np.zeros(count + 1, np.bool_)
    edges[0] = edges[count] = True
    inner = edges[1:count]
    for column in columns:
        inner |= column[1:] != column[:-1]
    return edges.nonzero()[0]


def group_rows(columns: Sequence[NDArray[Any]], count: int) -> tuple[Indices, Indices]:
    """Group the rows that are equal in every column. Return each row's group, and each group's first row.

    The columns hold numbers from 0 to 2**32. Groups are numbered in the order in which they first appear.
    """
    if not columns:
        return np.zeros(count, np.intp), np.zeros(min(count, 1), np.intp)
    if count <= thresholds.MAX_ROWS_GROUPED_DIRECTLY:
        return _group(columns, count)
    bounds = run_bounds(columns, count)
    if len(starts := bounds[:-1]) > count // 2:
        return _group(columns, count)
    groups, firsts = _group([column.take(starts) for column in columns], len(starts))
    return groups.repeat(bounds[1:] - starts), starts.take(firsts)


def _group(columns: Sequence[NDArray[Any]], count: int) -> tuple[Indices, Indices]:
    """Pack each row into one integer key below `size`, and look the keys up in an array of that size."""
    keys, size = np.zeros(count, np.int64), 1
    for codes in columns if count else ():
        width = codes.item(codes.argmax()) + 1
        if size * width >= 2**63:
            keys, size = np.unique(keys, return_inverse=True)[1], count
        if width > 1:
            keys *= width
            keys += codes
            size *= width
    if size - 16 * count > thresholds.MAX_SPARE_GROUP_KEYS:
        keys, size = np.unique(keys, return_inverse=True)[1], count
    rows, by_key = np.arange(count), np.empty(size, np.intp)
    by_key[keys[::-1]] = rows[::-1]  # backwards, so that the first row of each key is written last
    firsts = (by_key.take(keys) == rows).nonzero()[0]
    by_key[keys.take(firsts)] = rows[: len(firsts)]
    return by_key.take(keys), firsts


def sorted_rows(keys: Sequence[NDArray[Any]]) -> Indices:
    """Return the rows in sorted order, as `numpy.lexsort` does: it is stable, and the last key counts most."""
    bounds = run_bounds(keys, len(keys[0]))
    order = np.lexsort([key.take(bounds[:-1]) for key in keys])
    ends = bounds.take(order + 1)
    return joined_ranges(ends, ends - bounds.take(order))


def joined_ranges(ends: Indices, lengths: Indices) -> Indices:
    """Return the numbers of ranges that have these ends and lengths, one range after another."""
    offsets: Indices = (ends - lengths.cumsum()).repeat(lengths)
    return offsets + np.arange(len(offsets))


def best_by_sorting(rows: RowSet, keys: tuple[Numbers, ...], count: int) -> list[int]:
    """Return the best `count` of `rows`, best first: larger keys win in order, and then the lower row."""
    indices = to_indices(rows)
    order = np.lexsort([indices, *(-key[indices] for key in reversed(keys))])
    best: list[int] = indices[order[:count]].tolist()
    return best

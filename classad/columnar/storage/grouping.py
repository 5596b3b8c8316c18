"""Grouping and sorting rows. Neighbours often agree, as the jobs of a cluster do, so this works on their runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

Indices: TypeAlias = NDArray[np.intp]

_FEW_ROWS: Final = 2048


def run_bounds(columns: Sequence[NDArray[Any]], count: int) -> Indices:
    """Where each run of rows that agree in every column starts, and then `count`."""
    edges = np.zeros(count + 1, np.bool_)
    edges[0] = edges[count] = True
    inner = edges[1:count]
    for column in columns:
        inner |= column[1:] != column[:-1]
    return edges.nonzero()[0]


def group_rows(columns: Sequence[NDArray[Any]], count: int) -> tuple[Indices, Indices]:
    """Group rows that agree in arrays of numbers from 0 to 2**32: each row's class, each class's first row.

    Classes are numbered in the order in which they first appear.
    """
    if count <= _FEW_ROWS:
        return _classes(columns, count)
    bounds = run_bounds(columns, count)
    starts = bounds[:-1]
    classes, firsts = _classes([column.take(starts) for column in columns], len(starts))
    return classes.repeat(bounds[1:] - starts), starts.take(firsts)


def _classes(columns: Sequence[NDArray[Any]], count: int) -> tuple[Indices, Indices]:
    keys, size = np.zeros(count, np.int64), 1
    for codes in columns if count else ():
        width = codes.item(codes.argmax()) + 1
        if size * width >= 2**63:
            keys, size = np.unique(keys, return_inverse=True)[1], count
        if width > 1:
            keys, size = keys * width + codes, size * width
    if size > 16 * count + 2**16:
        keys, size = np.unique(keys, return_inverse=True)[1], count
    rows, by_key = np.arange(count), np.empty(size, np.intp)
    by_key[keys[::-1]] = rows[::-1]  # the last to be written stands
    firsts = (by_key.take(keys) == rows).nonzero()[0]
    by_key[keys.take(firsts)] = rows[: len(firsts)]
    return by_key.take(keys), firsts


def sorted_rows(keys: Sequence[NDArray[Any]]) -> Indices:
    """As `numpy.lexsort`: stable, and the last key counts most."""
    bounds = run_bounds(keys, len(keys[0]))
    order = np.lexsort([key.take(bounds[:-1]) for key in keys])
    starts, ends = bounds.take(order), bounds.take(order + 1)
    lengths = ends - starts
    rows: Indices = (ends - lengths.cumsum()).repeat(lengths) + np.arange(len(keys[0]))
    return rows

"""Sets of rows held as the bits of a Python integer, and their conversion to and from NumPy arrays."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

RowSet: TypeAlias = int
"""A set of rows: bit i is row i. Python intersects two sets of 10,000 rows in less time than one NumPy call takes."""


def all_rows(count: int) -> RowSet:
    return (1 << count) - 1


def to_row_set(mask: NDArray[np.bool_]) -> RowSet:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def to_mask(rows: RowSet, count: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(rows.to_bytes((count + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(np.bool_)


def to_indices(rows: RowSet) -> NDArray[np.intp]:
    return to_mask(rows, rows.bit_length()).nonzero()[0]

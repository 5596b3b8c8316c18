"""Sets of rows held as the bits of a Python integer, and their conversion to and from NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

RowSet: TypeAlias = int
"""A set of rows: bit i is row i. Python intersects two sets of 10,000 rows in less time than one NumPy call takes."""


Words: TypeAlias = NDArray[np.int64]
"""A set of rows as a kernel takes it, in words of 64 bits; or several sets, one to a line."""


def word_count(row_count: int) -> int:
    return (row_count + 63) // 64


def to_words(sets: Sequence[RowSet], count: int) -> Words:
    """Return sets of rows as the lines of an array. `count` is the number of rows in their table."""
    size = 8 * word_count(count)
    packed = bytearray().join([rows.to_bytes(size, "little") for rows in sets])
    return np.frombuffer(packed, np.int64).reshape(len(sets), -1)


def all_rows(count: int) -> RowSet:
    return (1 << count) - 1


def to_row_set(mask: NDArray[np.bool_]) -> RowSet:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def to_mask(rows: RowSet, count: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(rows.to_bytes((count + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(np.bool_)


def to_indices(rows: RowSet) -> NDArray[np.intp]:
    return to_mask(rows, rows.bit_length()).nonzero()[0]

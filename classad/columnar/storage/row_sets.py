"""Sets of rows as Python integers, to and from NumPy."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from classad.columnar.protocol import Rows


def all_rows(count: int) -> Rows:
    return (1 << count) - 1


def to_rows(mask: NDArray[np.bool_]) -> Rows:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def to_mask(rows: Rows, count: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(rows.to_bytes((count + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(np.bool_)


def to_indices(rows: Rows) -> NDArray[np.intp]:
    return to_mask(rows, rows.bit_length()).nonzero()[0]

"""The growing arrays in which kernels number distinct texts."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from classad.columnar.kernels import PADDING, Bytes, TextArrays, rehash
from classad.columnar.tags import Bits


def with_room(array: NDArray[Any], used: int, more: int) -> NDArray[Any]:
    """Return the array, or a larger copy, with room for `more` items. Pages that are never written cost nothing."""
    if used + more <= len(array):
        return array
    larger = np.zeros(4 * (used + more), array.dtype)
    larger[:used] = array[:used]
    return larger


class TextTable:
    """Holds texts, each under a number. `TextArrays` describes the arrays."""

    def __init__(self, expected_texts: int = 0, expected_bytes: int = 0) -> None:
        self.arena: Bytes = np.empty(expected_bytes, np.uint8)
        self.offsets: Bits = np.zeros(1 + expected_texts, np.int64)
        self._slots: Bits = np.zeros(1, np.int64)
        self._counts = np.zeros(2, np.int64)

    def __len__(self) -> int:
        return int(self._counts.item(0))

    def __getitem__(self, number: int) -> bytes:
        return self.arena[self.offsets.item(number) : self.offsets.item(number + 1) - 1].tobytes()

    @property
    def size(self) -> int:
        """The bytes of the arena that are in use."""
        return int(self.offsets.item(len(self)))

    def arrays(self, more_texts: int, more_bytes: int) -> TextArrays:
        """Return the table as a kernel takes it, with room for so much more."""
        count, slots = len(self), self._counts.item(1) + more_texts
        self.arena = with_room(self.arena, self.size, more_bytes + more_texts + PADDING)
        self.offsets = with_room(self.offsets, count + 1, more_texts)
        if 3 * slots >= 2 * len(self._slots):
            self._slots, old = np.zeros(2 << slots.bit_length(), np.int64), self._slots
            rehash(old, self._slots)
        return self.arena, self.offsets, self._slots, self._counts

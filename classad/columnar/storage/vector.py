"""The values of an expression for all the rows of a table, in the form that the kernels work on."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from classad.columnar.tags import Bits, Codes, Tags


class Vector:
    """Arrays of tags and bits, in one of three encodings.

    A constant vector has one value for all rows. A flat one has a value for each row. A dictionary-encoded
    one has `codes`, which give the index of each row's value. An operation on vectors that share their
    `codes` is done once for each distinct value.
    """

    __slots__ = ("bits", "codes", "flat", "indexes", "tags")

    def __init__(self, tags: Tags, bits: Bits, codes: Codes | None = None) -> None:
        self.tags, self.bits, self.codes = tags, bits, codes
        self.flat: Vector | None = None  # the flat encoding, once it has been needed
        self.indexes: dict[Hashable, Any] = {}  # what the string kernels have built over the values

    @classmethod
    def empty(cls, length: int, codes: Codes | None = None) -> Vector:
        """Return a vector whose tags and bits are still to be written."""
        return cls(np.empty(length, np.uint8), np.empty(length, np.int64), codes)

    def with_codes(self, codes: Codes | None) -> Vector:
        """Return the same distinct values, and their indexes, for other rows."""
        vector = Vector(self.tags, self.bits, codes)
        vector.indexes = self.indexes
        return vector

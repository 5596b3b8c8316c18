"""How a value lies in a column: a one-byte tag and 64 bits."""

from __future__ import annotations

import struct
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.model import values

Tags: TypeAlias = NDArray[np.uint8]
Bits: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = NDArray[np.int32]

# The numbers come in a row, so that one comparison tells a number.
UNDEFINED: Final = 0
ERROR: Final = 1
BOOLEAN: Final = 2
INTEGER: Final = 3
REAL: Final = 4  # the bits of the double
STRING: Final = 5  # the bits lead to a Python object, as they do for the next two
OBJECT: Final = 6  # a time, a list or an ad
TREE: Final = 7  # only in a table: an expression
ABSENT: Final = 8  # only in a table: the row has no such attribute

_DOUBLE, _INT64 = struct.Struct("d"), struct.Struct("q")


def encode(value: object) -> tuple[int, int] | None:
    """The tag and bits of a value that needs no Python object."""
    if type(value) is int:
        return INTEGER, value
    if type(value) is bool:
        return BOOLEAN, int(value)
    if type(value) is float:
        return REAL, _INT64.unpack(_DOUBLE.pack(value))[0]
    if type(value) is values.Value:
        return UNDEFINED if value is values.UNDEFINED else ERROR, 0
    return None


def decode(tag: int, bits: int) -> values.Scalar:
    """The inverse of `encode`."""
    if tag == INTEGER:
        return bits
    if tag == BOOLEAN:
        return bits != 0
    if tag == REAL:
        return float(_DOUBLE.unpack(_INT64.pack(bits))[0])
    return values.UNDEFINED if tag == UNDEFINED else values.ERROR

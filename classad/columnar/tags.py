"""The encoding that storage and the kernels share: a value is a one-byte tag for its type, and 64 bits."""

from __future__ import annotations

import struct
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.model import Scalar, Value

Tags: TypeAlias = NDArray[np.uint8]
Bits: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = NDArray[np.int32]  # for each row, an index into arrays of distinct values
Numbers: TypeAlias = NDArray[np.float64]

# BOOLEAN, INTEGER and REAL are consecutive, so that a test of range recognises a number.
UNDEFINED: Final = 0
ERROR: Final = 1
BOOLEAN: Final = 2
INTEGER: Final = 3
REAL: Final = 4  # the bits of the double
STRING: Final = 5  # the bits are the index of a Python object, as they are for the next two
OBJECT: Final = 6  # a time, a list or an ad
TREE: Final = 7  # only in a column: an unevaluated expression
ABSENT: Final = 8  # only in a column: the row has no such attribute

_DOUBLE, _INT64 = struct.Struct("d"), struct.Struct("q")
_UNDEFINED_VALUE, _ERROR_VALUE = Value.Undefined, Value.Error


def encode(value: object) -> tuple[int, int] | None:
    """Return the tag and bits of a value, or None if it does not fit in 64 bits."""
    if type(value) is int:
        return INTEGER, value
    if type(value) is bool:
        return BOOLEAN, int(value)
    if type(value) is float:
        return REAL, _INT64.unpack(_DOUBLE.pack(value))[0]
    if type(value) is Value:
        return UNDEFINED if value is _UNDEFINED_VALUE else ERROR, 0
    return None


def decode(tag: int, bits: int) -> Scalar:
    """Return the value that `encode` gave this tag and these bits for."""
    if tag == INTEGER:
        return bits
    if tag == BOOLEAN:
        return bits != 0
    if tag == REAL:
        return float(_DOUBLE.unpack(_INT64.pack(bits))[0])
    return _UNDEFINED_VALUE if tag == UNDEFINED else _ERROR_VALUE

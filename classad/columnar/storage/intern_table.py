"""Interning strings and other objects, so that the kernels can compare them as 64-bit integers."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable, Iterable
from typing import Final

import numpy as np

from classad import thresholds
from classad.columnar import tags
from classad.columnar.storage.vector import Vector
from classad.columnar.tags import Bits, Codes, Tags
from classad.model import Datum, RelTime, lower

_INDEX_MASK: Final = 0xFFFFFFFF


@functools.lru_cache(maxsize=1024)
def _constant(tag: int, bits: int) -> Vector:
    return Vector(np.array([tag], np.uint8), np.array([bits], np.int64))


class InternTable:
    """Converts values to and from tags and bits, and gives each distinct string or object bits of its own.

    The low half of a string's bits is its index in `objects`, which is all that `=?=` needs. The high half is
    shared by the strings that differ only in case, which is all that `==` needs.
    """

    def __init__(self) -> None:
        self.objects: list[Datum] = []
        self._bits: dict[Hashable, int] = {}
        self._folded: dict[str, int] = {}

    def string(self, text: str) -> int:
        """Return the bits of a string."""
        bits = self._bits.get(text)
        if bits is None:
            index = len(self.objects)
            bits = self._bits[text] = self._folded.setdefault(lower(text), index) << 32 | index
            self.objects.append(text)
        return bits

    def strings(self, texts: list[str]) -> Bits:
        """Return the bits of many strings, with no Python call for each."""
        new = list(dict.fromkeys(itertools.filterfalse(self._bits.__contains__, texts)))
        first, fold = len(self.objects), str.lower if "".join(new).isascii() else lower
        folded = map(self._folded.setdefault, map(fold, new), itertools.count(first))
        bits = np.fromiter(folded, np.int64, len(new)) << 32 | np.arange(first, first + len(new))
        self._bits.update(zip(new, bits.tolist(), strict=True))
        self.objects += new
        if len(new) == len(texts):
            return bits
        return np.fromiter(map(self._bits.__getitem__, texts), np.int64, len(texts))

    def encode(self, value: Datum) -> tuple[int, int]:
        if type(value) is str:
            return tags.STRING, self.string(value)
        if (plain := tags.encode(value)) is not None:
            return plain
        # Python holds RelTime(0.0) and RelTime(-0.0) equal.
        bits = self._bits.setdefault((repr(value),) if type(value) is RelTime else value, len(self.objects))
        if bits == len(self.objects):
            self.objects.append(value)
        return tags.OBJECT, bits

    def constant(self, value: Datum) -> Vector:
        return _constant(*self.encode(value))

    def decode(self, tag: int, bits: int) -> Datum:
        return self.objects[bits & _INDEX_MASK] if tag >= tags.STRING else tags.decode(tag, bits)

    def vector(self, values: Iterable[Datum], codes: Codes | None = None) -> Vector:
        encoded = np.array([self.encode(value) for value in values], np.int64).reshape(-1, 2)
        return Vector(encoded[:, 0].astype(np.uint8), encoded[:, 1].copy(), codes)

    def values(self, kinds: Tags, bits: Bits) -> list[Datum]:
        """Decode arrays of tags and bits."""
        if len(kinds) > thresholds.MAX_VALUES_DECODED_SINGLY and (tag := kinds.min()) == kinds.max():
            if tag == tags.STRING:
                return list(map(self.objects.__getitem__, (bits & _INDEX_MASK).tolist()))
            if tags.BOOLEAN <= tag <= tags.REAL:
                array = (
                    bits != 0 if tag == tags.BOOLEAN else bits.view(np.float64) if tag == tags.REAL else bits
                )
                numbers: list[Datum] = array.tolist()
                return numbers
        return list(map(self.decode, kinds.tolist(), bits.tolist()))

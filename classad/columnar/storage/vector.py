"""The values of an expression over all rows, in the form that the kernels work on."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable, Iterable
from typing import Any, Final

import numpy as np

from classad.columnar import tags
from classad.columnar.tags import Bits, Codes, Tags
from classad.model import Datum, RelTime, lower

ID_MASK: Final = 0xFFFFFFFF


class Vector:
    """Tags and bits: one of each for every row, one for all rows, or one for each of `codes`' values.

    Work on vectors that share their `codes` is done once for each distinct value, not for each row.
    """

    __slots__ = ("bits", "codes", "derived", "flat", "tags")

    def __init__(self, tags: Tags, bits: Bits, codes: Codes | None = None) -> None:
        self.tags, self.bits, self.codes = tags, bits, codes
        self.flat: Vector | None = None
        self.derived: dict[Hashable, Any] = {}  # indexes of the values, built on demand

    @classmethod
    def empty(cls, length: int, codes: Codes | None = None) -> Vector:
        return cls(np.empty(length, np.uint8), np.empty(length, np.int64), codes)

    def with_codes(self, codes: Codes) -> Vector:
        vector = Vector(self.tags, self.bits, codes)
        vector.derived = self.derived
        return vector


@functools.lru_cache(maxsize=1024)
def _constant(tag: int, bits: int) -> Vector:
    return Vector(np.array([tag], np.uint8), np.array([bits], np.int64))


class Heap:
    """Gives every string and object 64 bits, so that the kernels need not look at them.

    The low half of a string's bits tells it from every other string, and the high half from those that
    differ by more than case. That is all that `=?=` and `==` ask.
    """

    def __init__(self) -> None:
        self.objects: list[Datum] = []
        self._bits: dict[Hashable, int] = {}
        self._folded: dict[str, int] = {}

    def string(self, text: str) -> int:
        bits = self._bits.get(text)
        if bits is None:
            bits = self._bits[text] = self._folded.setdefault(lower(text), len(self.objects)) << 32 | len(
                self.objects
            )
            self.objects.append(text)
        return bits

    def strings(self, texts: list[str]) -> Bits:
        """As `string` for each, but with no Python call for each."""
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
        return self.objects[bits & ID_MASK] if tag >= tags.STRING else tags.decode(tag, bits)

    def vector(self, values: Iterable[Datum], codes: Codes | None = None) -> Vector:
        encoded = np.array([self.encode(value) for value in values], np.int64).reshape(-1, 2)
        return Vector(encoded[:, 0].astype(np.uint8), encoded[:, 1].copy(), codes)

    def values(self, kinds: Tags, bits: Bits) -> list[Datum]:
        only = int(kinds[0]) if len(kinds) > 8 and kinds.min() == kinds.max() else tags.ABSENT
        if only == tags.STRING:
            return list(map(self.objects.__getitem__, (bits & ID_MASK).tolist()))
        plain = _PLAIN.get(only)
        if plain is not None:
            numbers: list[Datum] = (bits != 0 if plain is np.bool_ else bits.view(plain)).tolist()
            return numbers
        return list(map(self.decode, kinds.tolist(), bits.tolist()))


_PLAIN: dict[int, type[np.generic]] = {tags.BOOLEAN: np.bool_, tags.INTEGER: np.int64, tags.REAL: np.float64}

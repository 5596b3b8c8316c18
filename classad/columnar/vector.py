"""The values of an expression over all rows, in the form that the kernels work on."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Final

import numpy as np

from classad.columnar import tags
from classad.columnar.tags import Bits, Codes, Tags
from classad.values import Datum, ListValue

ID_MASK: Final = 0xFFFFFFFF
_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class Vector:
    """Tags and bits: one of each for every row, one for all rows, or one for each of `codes`' values.

    Work on vectors that share their `codes` is done once for each distinct value, not for each row.
    `kinds` has bit t set if tag t may occur.
    """

    __slots__ = ("bits", "codes", "derived", "kinds", "tags")

    def __init__(self, tags: Tags, bits: Bits, codes: Codes | None, kinds: int) -> None:
        self.tags, self.bits, self.codes, self.kinds = tags, bits, codes, kinds
        self.derived: dict[Hashable, object] = {}  # indexes that are built on demand

    @classmethod
    def of(cls, kinds: Tags, bits: Bits, codes: Codes | None = None) -> Vector:
        present = np.flatnonzero(np.bincount(kinds)).tolist()
        return cls(kinds, bits, codes, sum(1 << tag for tag in present))

    @property
    def nbytes(self) -> int:
        return 9 * len(self.tags) + 400

    def flat(self) -> Vector:
        """Without codes."""
        if self.codes is None:
            return self
        flat = self.derived.get("flat")
        if not isinstance(flat, Vector):
            spread = (
                (self.tags, self.bits)
                if len(self.tags) == 1
                else (self.tags[self.codes], self.bits[self.codes])
            )
            flat = self.derived["flat"] = Vector(*spread, None, self.kinds)
        return flat

    def per_row(self, count: int) -> tuple[Tags, Bits]:
        flat = self.flat()
        return np.broadcast_to(flat.tags, count), np.broadcast_to(flat.bits, count)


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
            folded = text.lower() if text.isascii() else text.translate(_ASCII_LOWER)
            bits = self._folded.setdefault(folded, len(self._folded)) << 32 | len(self.objects)
            self._bits[text] = bits
            self.objects.append(text)
        return bits

    def encode(self, value: Datum) -> tuple[int, int]:
        if type(value) is str:
            return tags.STRING, self.string(value)
        if (plain := tags.encode(value)) is not None:
            return plain
        # By its printed form, since Python holds RelTime(0.0) and RelTime(-0.0) equal.
        key = value if isinstance(value, ListValue) or not hasattr(value, "seconds") else (repr(value),)
        bits = self._bits.setdefault(key, len(self.objects))
        if bits == len(self.objects):
            self.objects.append(value)
        return tags.OBJECT, bits

    def decode(self, tag: int, bits: int) -> Datum:
        return self.objects[bits & ID_MASK] if tag >= tags.STRING else tags.decode(tag, bits)

    def vector(self, values: Iterable[Datum], codes: Codes | None = None) -> Vector:
        encoded = np.array([self.encode(value) for value in values], np.int64).reshape(-1, 2)
        return Vector.of(encoded[:, 0].astype(np.uint8), encoded[:, 1].copy(), codes)

    def values(self, kinds: Tags, bits: Bits) -> list[Datum]:
        plain = _PLAIN.get(int(kinds[0])) if len(kinds) and kinds.min() == kinds.max() else None
        if plain is not None:
            numbers: list[Datum] = (bits != 0 if plain is np.bool_ else bits.view(plain)).tolist()
            return numbers
        return list(map(self.decode, kinds.tolist(), bits.tolist()))

    def rows(self, vector: Vector, count: int) -> list[Datum]:
        """One value for each row."""
        if vector.codes is None:
            return self.values(*vector.per_row(count))
        distinct: Sequence[Datum] = self.values(vector.tags, vector.bits)
        return [distinct[code] for code in vector.codes.tolist()]


_PLAIN: dict[int, type[np.generic]] = {tags.BOOLEAN: np.bool_, tags.INTEGER: np.int64, tags.REAL: np.float64}

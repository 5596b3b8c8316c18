"""One attribute of every row, as codes into its distinct values."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classad.columnar import tags
from classad.columnar.protocol import Rows
from classad.columnar.storage.keys import MISSING, Key, key_of
from classad.columnar.storage.row_sets import to_mask, to_rows
from classad.columnar.tags import Bits, Codes, Tags
from classad.model import Expr, Literal


class Dictionary:
    """The values of a column by code; code 0 is absence.

    It only grows, so every version of a column can share it. Two codes may hold one value, if a file
    spelled it in two ways.
    """

    def __init__(self, kinds: Tags, bits: Bits, objects: list[Any]) -> None:
        """The bits of a string or a tree are its index in `objects`."""
        self.tags: Tags = np.concatenate([np.array([tags.ABSENT], np.uint8), kinds])
        self.bits: Bits = np.concatenate([np.zeros(1, np.int64), bits])
        self.objects = objects
        self.has_trees = bool(objects) and tags.TREE in kinds.tobytes()
        self._index: dict[Key, int] | None = None
        self._repeats: bool | None = None
        self._trees: dict[int, Expr | None] = {0: None}
        self._lock = threading.Lock()

    @classmethod
    def empty(cls) -> Dictionary:
        return cls(np.empty(0, np.uint8), np.empty(0, np.int64), [])

    def __reduce__(self) -> tuple[Any, ...]:
        return Dictionary, (self.tags[1:], self.bits[1:], self.objects)

    def __len__(self) -> int:
        return len(self.tags)

    def tree(self, code: int) -> Expr | None:
        if code not in self._trees:
            tag, bits = self.tags.item(code), self.bits.item(code)
            held: Any = self.objects[bits] if tag >= tags.STRING else tags.decode(tag, bits)
            self._trees[code] = held if tag == tags.TREE else Literal(held)
        return self._trees[code]

    def key(self, code: int) -> Key:
        tag, bits = self.tags.item(code), self.bits.item(code)
        if tag >= tags.STRING:
            return self.objects[bits] if code else None
        return bits if tag == tags.INTEGER else (tag, bits)

    def keys(self) -> list[Key]:
        objects, pairs = self.objects, zip(self.tags[1:].tolist(), self.bits[1:].tolist(), strict=False)
        return [None] + [
            bits if tag == tags.INTEGER else objects[bits] if tag >= tags.STRING else (tag, bits)
            for tag, bits in pairs
        ]

    def _indexed(self) -> dict[Key, int]:
        if self._index is None:
            self._index = dict(zip(self.keys(), range(len(self)), strict=True))
        return self._index

    def codes_for(self, keys: Iterable[Key]) -> Codes:
        """The code of each key; those that are new are added."""
        wanted = list(keys)
        with self._lock:
            index = self._indexed()
            if new := [key for key in dict.fromkeys(wanted) if key not in index]:
                index.update(zip(new, range(len(self), len(self) + len(new)), strict=True))
                kinds, bits = zip(*map(self._store, new), strict=True)
                self.has_trees |= tags.TREE in kinds
                # Bits first: a reader in another thread takes the size from the tags.
                self.bits = np.concatenate([self.bits, np.array(bits, np.int64)])
                self.tags = np.concatenate([self.tags, np.array(kinds, np.uint8)])
            return np.fromiter(map(index.__getitem__, wanted), np.int32, len(wanted))

    def _store(self, key: Any) -> Any:
        if type(key) is int:
            return tags.INTEGER, key
        if type(key) is tuple:
            return key
        self.objects.append(key)
        return tags.STRING if type(key) is str else tags.TREE, len(self.objects) - 1

    def codes_of(self, other: Dictionary) -> Codes | None:
        """This one's code for each of the other's. None if it lacks one."""
        with self._lock:
            codes = list(map(self._indexed().get, other.keys()))
        return None if None in codes else np.array(codes, np.int32)

    def repeats(self) -> bool:
        """Whether two codes hold one value. Growing never changes that."""
        if self._repeats is None:
            with self._lock:
                plain = self.bits[self.tags < tags.STRING].tolist()
                distinct = 1 + len(set(self.objects)) + len(set(plain)) == len(self)
                self._repeats = not distinct and len(self._indexed()) < len(self)
        return self._repeats

    def same_as(self, other: Dictionary) -> bool:
        return self is other or (
            _equal(self.tags, other.tags) and _equal(self.bits, other.bits) and self.objects == other.objects
        )

    def subset(self, codes: NDArray[np.intp]) -> Dictionary:
        """A new dictionary whose codes from 1 up hold the values of `codes`."""
        kinds, bits = self.tags[codes], self.bits[codes]
        held = np.flatnonzero(kinds >= tags.STRING)
        objects = [self.objects[index] for index in bits[held].tolist()]
        bits[held] = np.arange(len(held))
        return Dictionary(kinds, bits, objects)


def _equal(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return one.tobytes() == other.tobytes()  # several times quicker than `array_equal` at these sizes


class Column:
    """It never changes, so what is asked of it in every cycle is kept."""

    __slots__ = ("_holders", "_in_use", "codes", "dictionary")

    def __init__(self, codes: Codes, dictionary: Dictionary) -> None:
        self.codes, self.dictionary = codes, dictionary
        self._in_use: tuple[Rows | None, list[tuple[int, Expr]]] | None = None
        self._holders: dict[tuple[int, ...], Rows] = {}

    @classmethod
    def absent(cls, count: int) -> Column:
        return cls(np.zeros(count, np.int32), Dictionary.empty())

    @classmethod
    def of(cls, values: Column | Sequence[object] | NDArray[Any]) -> Column:
        """From a list of values, trees and `MISSING`, or from an array, whose masked rows are missing."""
        if isinstance(values, Column):
            return values
        if isinstance(values, np.ndarray) and isinstance(values, np.ma.MaskedArray):
            column = cls.of(values.data)
            return cls(np.where(np.ma.getmaskarray(values), np.int32(0), column.codes), column.dictionary)
        if isinstance(values, np.ndarray):
            if values.ndim != 1:
                raise ValueError(f"a column has one dimension, not {values.ndim}")
            if values.dtype.kind in "bif" or (values.dtype.kind == "u" and values.max(initial=0) < 2**63):
                return cls._of_numbers(values)
            values = values.astype("datetime64[s]").tolist() if values.dtype.kind == "M" else values.tolist()
        dictionary = Dictionary.empty()
        return cls(dictionary.codes_for(map(key_of, values)), dictionary)

    @classmethod
    def constant(cls, value: object, count: int) -> Column:
        return cls(np.ones(count, np.int32), cls.of([value]).dictionary)

    @classmethod
    def of_amounts(cls, numbers: NDArray[np.float64]) -> Column:
        """Each number is an integer if it is whole, and otherwise a real."""
        whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 2**63)
        kinds = np.where(whole, np.uint8(tags.INTEGER), np.uint8(tags.REAL))
        bits = np.where(whole, np.where(whole, numbers, 0).astype(np.int64), numbers.view(np.int64))
        return cls(np.arange(1, len(numbers) + 1, dtype=np.int32), Dictionary(kinds, bits, []))

    @classmethod
    def of_integers(cls, integers: NDArray[np.int64]) -> Column:
        """Return `Column.of(integers)`, without sorting them if they lie close together, as job ids do."""
        if not len(integers):
            return cls._of_numbers(integers)
        low, high = int(integers.min()), int(integers.max())
        if high - low > 2 * len(integers):
            return cls._of_numbers(integers)
        span = np.arange(high - low + 1) + low
        codes = (integers - low).astype(np.int32) + np.int32(1)
        return cls(codes, Dictionary(np.full(len(span), tags.INTEGER, np.uint8), span, []))

    @classmethod
    def _of_numbers(cls, numbers: NDArray[Any]) -> Column:
        if numbers.dtype.kind == "b":
            return cls(
                numbers + np.int32(1), Dictionary(np.full(2, tags.BOOLEAN, np.uint8), np.arange(2), [])
            )
        tag = tags.REAL if numbers.dtype.kind == "f" else tags.INTEGER
        bits = numbers.astype(np.float64).view(np.int64) if tag == tags.REAL else numbers.astype(np.int64)
        distinct, codes = np.unique(bits, return_inverse=True)
        return cls(
            (codes + 1).astype(np.int32), Dictionary(np.full(len(distinct), tag, np.uint8), distinct, [])
        )

    def __len__(self) -> int:
        return len(self.codes)

    def tree(self, code: int) -> Expr | None:
        return self.dictionary.tree(int(code))

    @property
    def max_distinct(self) -> int:
        """An upper bound on the number of distinct values, absence included. It costs nothing to find."""
        return len(self.dictionary)

    def trees(self) -> list[Expr | None]:
        """Return each row's unevaluated value, or None where it is absent. Equal rows share one tree."""
        return list(map(self.dictionary.tree, self.codes.tolist()))

    def present(self) -> NDArray[np.bool_]:
        """Return which rows have the attribute."""
        return self.codes.astype(np.bool_)

    def is_integer(self) -> NDArray[np.bool_]:
        """Return which rows hold an integer literal."""
        return (self.dictionary.tags == tags.INTEGER).take(self.codes)  # type: ignore[no-any-return]

    def integers(self) -> NDArray[np.int64]:
        """Return each row's integer. The result means nothing in rows where `is_integer` is false."""
        return self.dictionary.bits.take(self.codes)

    def finite_numbers(self) -> NDArray[np.float64]:
        """Return each row's integer or real literal, with NaN where it has none or an infinite one."""
        kinds, bits = self.dictionary.tags, self.dictionary.bits
        integers = np.where(kinds == tags.INTEGER, bits, np.nan)
        numbers = np.where(kinds == tags.REAL, bits.view(np.float64), integers)
        numbers[np.isinf(numbers)] = np.nan
        return numbers.take(self.codes)

    def indexed_strings(self) -> tuple[list[str], NDArray[np.int64]]:
        """Return a list of strings and each row's index in it, which is -1 for a row with no string.

        This is for work that is done once for each distinct string. The list may have unused entries.
        """
        column = self.trimmed()
        dictionary = column.dictionary
        strings = [each if type(each) is str else "" for each in dictionary.objects]
        return strings, np.where(dictionary.tags == tags.STRING, dictionary.bits, -1).take(column.codes)

    def expressions(self, rows: Rows | None = None) -> list[tuple[int, Expr]]:
        """The codes in use, in all rows or some, that hold no plain literal; each with its tree."""
        dictionary, known = self.dictionary, self._in_use
        if not dictionary.has_trees:
            return []
        if rows is not None and rows.bit_count() == len(self):
            rows = None
        if known is None or known[0] != rows:
            counts = np.bincount(self.codes if rows is None else self.codes[to_mask(rows, len(self))])
            used = ((counts > 0) & (dictionary.tags[: len(counts)] == tags.TREE)).nonzero()[0]
            trees = map(dictionary.objects.__getitem__, dictionary.bits.take(used).tolist())
            known = self._in_use = rows, list(zip(used.tolist(), trees, strict=True))
        return known[1]

    def rows_holding(self, codes: tuple[int, ...]) -> Rows:
        if codes not in self._holders:
            chosen = np.zeros(len(self.dictionary), np.bool_)
            chosen.put(codes, True)
            self._holders[codes] = to_rows(
                self.codes == codes[0] if len(codes) == 1 else chosen.take(self.codes)
            )
        return self._holders[codes]

    def canonical_codes(self) -> Codes:
        return self.value_ids()

    def value_ids(self) -> Codes:
        """Return numbers that are equal in just the rows whose values are, and 0 where it is absent."""
        dictionary = self.dictionary
        return (
            dictionary.codes_for(dictionary.keys()).take(self.codes) if dictionary.repeats() else self.codes
        )

    def strings(self) -> list[str | None]:
        """Each row's string, or None if it holds anything else."""
        dictionary = self.dictionary
        places = np.where(dictionary.tags[self.codes] == tags.STRING, dictionary.bits[self.codes], -1)
        return list(map([*dictionary.objects, None].__getitem__, places.tolist()))

    def same_as(self, other: Column) -> bool:
        """Whether the two plainly agree. False may only mean that they number their values differently."""
        return self is other or (
            _equal(self.codes, other.codes) and self.dictionary.same_as(other.dictionary)
        )

    def in_codes_of(self, dictionary: Dictionary) -> Column:
        """The same values. Where they are strings that `dictionary` holds too, that is the result's."""
        if dictionary is self.dictionary or not dictionary.objects:
            return self
        codes = dictionary.codes_of(self.dictionary)
        return self if codes is None else Column(codes.take(self.codes), dictionary)

    def take(self, rows: NDArray[np.intp]) -> Column:
        return Column(self.codes.take(rows), self.dictionary)

    def take_or_absent(self, rows: NDArray[np.intp]) -> Column:
        """As `take`, but the row number -1 gives a row without the attribute."""
        return Column(np.append(self.codes, np.int32(0)).take(rows), self.dictionary)

    def only_where(self, mask: NDArray[np.bool_]) -> Column:
        """Return a column that lacks the attribute in the rows where `mask` is false."""
        return Column(self.codes * mask, self.dictionary)

    def overlaid(self, rows: NDArray[np.intp], other: Column) -> Column:
        """Return a column that has the other's values in `rows`, and this one's elsewhere."""
        return self.changed(rows.tolist(), [tree or MISSING for tree in other.take(rows).trees()])

    def changed(self, rows: Sequence[int], values: Sequence[object]) -> Column:
        column = self.trimmed()
        new = column.dictionary.codes_for(map(key_of, values))
        places = np.array(rows, np.intp)
        if _equal(column.codes[places], new):
            return column  # the same object, so that what was worked out from it stays valid
        codes = column.codes.copy()
        codes[places] = new
        return Column(codes, column.dictionary)

    def joined(self, other: Column) -> Column:
        column, other = self.trimmed(), other.trimmed()
        recoded = column.dictionary.codes_for(other.dictionary.keys())
        return Column(np.concatenate([column.codes, recoded[other.codes]]), column.dictionary)

    def trimmed(self) -> Column:
        """Without the values that no row holds, once they are most of the dictionary."""
        if len(self.dictionary) <= 2 * len(self) + 16:
            return self
        used = np.unique(self.codes[self.codes != 0]).astype(np.intp)
        codes = np.searchsorted(used, self.codes, side="right").astype(np.int32)
        return Column(codes, self.dictionary.subset(used))

"""One attribute of every row, as codes into its distinct values."""

from __future__ import annotations

import enum
import threading
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from classad.columnar import tags
from classad.columnar.protocol import Rows
from classad.columnar.rows import to_mask
from classad.columnar.tags import Bits, Codes, Tags
from classad.conversion import to_tree
from classad.syntax.tree import Expr, Literal


class Missing(enum.Enum):
    MISSING = "MISSING"


MISSING: Final = Missing.MISSING
"""Stands for no attribute at all, which is not the same as one whose value is `undefined`."""

_INT64 = range(-(2**63), 2**63)
_ABSENT: Final = (tags.ABSENT, 0)


def key_of(value: object) -> Hashable:
    """What identifies a value or a tree in a dictionary: (tag, bits), a string, or the tree."""
    if value is MISSING:
        return _ABSENT
    if type(value) is int and value in _INT64:
        return tags.INTEGER, value
    tree = value if isinstance(value, Expr) else to_tree(value)
    if type(tree) is not Literal:
        return tree
    return tree.value if type(tree.value) is str else tags.encode(tree.value) or tree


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
        self._index: dict[Hashable, int] | None = None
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

    def keys(self) -> list[Hashable]:
        return [
            self.objects[bits] if tag in (tags.STRING, tags.TREE) else (tag, bits)
            for tag, bits in zip(self.tags.tolist(), self.bits.tolist(), strict=False)
        ]

    def codes_for(self, keys: Iterable[Hashable]) -> Codes:
        """The code of each key; those that are new are added."""
        with self._lock:
            if self._index is None:
                self._index = {key: code for code, key in enumerate(self.keys())}
            codes = []
            added: list[tuple[int, int]] = []
            for key in list(keys):
                code = self._index.get(key)
                if code is None:
                    code = self._index[key] = len(self.tags) + len(added)
                    added.append(self._store(key))
                codes.append(code)
            if added:
                kinds, bits = zip(*added, strict=True)
                # Bits first: a reader in another thread takes the size from the tags.
                self.bits = np.concatenate([self.bits, np.array(bits, np.int64)])
                self.tags = np.concatenate([self.tags, np.array(kinds, np.uint8)])
        return np.array(codes, np.int32)

    def _store(self, key: Any) -> Any:
        if type(key) is tuple:
            return key
        self.objects.append(key)
        return tags.STRING if type(key) is str else tags.TREE, len(self.objects) - 1

    @property
    def has_trees(self) -> bool:
        return bool(self.objects) and bool((self.tags == tags.TREE).any())

    def canonical(self) -> Codes:
        """For each code, the one code that stands for all that hold the same value."""
        if self._index is None:
            plain = self.tags < tags.STRING
            distinct = 1 + len(set(self.objects)) + len(set(self.bits[: len(plain)][plain].tolist()))
        else:
            distinct = len(self._index)
        return np.arange(len(self), dtype=np.int32) if distinct == len(self) else self.codes_for(self.keys())

    def subset(self, codes: NDArray[np.intp]) -> Dictionary:
        """A new dictionary whose codes from 1 up hold the values of `codes`."""
        kinds, bits = self.tags[codes], self.bits[codes]
        held = np.flatnonzero(kinds >= tags.STRING)
        objects = [self.objects[index] for index in bits[held].tolist()]
        bits[held] = np.arange(len(held))
        return Dictionary(kinds, bits, objects)


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    codes: Codes
    dictionary: Dictionary

    @classmethod
    def absent(cls, count: int) -> Column:
        return cls(np.zeros(count, np.int32), Dictionary.empty())

    @classmethod
    def of(cls, values: Column | Sequence[object] | NDArray[Any]) -> Column:
        """From a list of values, trees and `MISSING`, or from an array, whose masked rows are missing."""
        if isinstance(values, Column):
            return values
        if isinstance(values, np.ma.MaskedArray):
            column = cls.of(values.data)
            return cls(np.where(np.ma.getmaskarray(values), np.int32(0), column.codes), column.dictionary)
        if isinstance(values, np.ndarray):
            if values.ndim != 1:
                raise ValueError(f"a column has one dimension, not {values.ndim}")
            if values.dtype.kind in "bif" or (values.dtype.kind == "u" and values.max(initial=0) < 2**63):
                return cls._of_numbers(values)
            values = values.astype("datetime64[s]").tolist() if values.dtype.kind == "M" else values.tolist()
        dictionary = Dictionary.empty()
        return cls(dictionary.codes_for(v if type(v) is str else key_of(v) for v in values), dictionary)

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
    def _of_numbers(cls, numbers: NDArray[Any]) -> Column:
        tag = {"b": tags.BOOLEAN, "f": tags.REAL}.get(numbers.dtype.kind, tags.INTEGER)
        bits = numbers.astype(np.float64).view(np.int64) if tag == tags.REAL else numbers.astype(np.int64)
        distinct, codes = np.unique(bits, return_inverse=True)
        return cls(
            (codes + 1).astype(np.int32), Dictionary(np.full(len(distinct), tag, np.uint8), distinct, [])
        )

    def __len__(self) -> int:
        return len(self.codes)

    def tree(self, code: int) -> Expr | None:
        return self.dictionary.tree(int(code))

    def expressions(self, rows: Rows | None = None) -> list[tuple[int, Expr]]:
        """The codes in use, in all rows or some, that hold no plain literal; each with its tree."""
        dictionary = self.dictionary
        used = np.flatnonzero(
            np.bincount(self.codes if rows is None else self.codes[to_mask(rows, len(self))])
        )
        used = used[dictionary.tags[used] == tags.TREE]
        return list(
            zip(
                used.tolist(),
                map(dictionary.objects.__getitem__, dictionary.bits[used].tolist()),
                strict=True,
            )
        )

    def strings(self) -> list[str | None]:
        """Each row's string, or None if it holds anything else."""
        dictionary = self.dictionary
        places = np.where(dictionary.tags[self.codes] == tags.STRING, dictionary.bits[self.codes], -1)
        return list(map([*dictionary.objects, None].__getitem__, places.tolist()))

    def same_as(self, other: Column) -> bool:
        """Whether the two plainly agree. False may only mean that they were not made from one another."""
        return self is other or (
            self.dictionary is other.dictionary and np.array_equal(self.codes, other.codes)
        )

    def take(self, rows: NDArray[np.intp]) -> Column:
        return Column(self.codes[rows], self.dictionary)

    def changed(self, rows: Sequence[int], values: Sequence[object]) -> Column:
        column = self.trimmed()
        new = column.dictionary.codes_for(map(key_of, values))
        if np.array_equal(column.codes[rows], new):
            return column  # the same object, so that what was worked out from it stays valid
        codes = column.codes.copy()
        codes[rows] = new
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

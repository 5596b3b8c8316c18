"""The distinct values of a column, each under a small number, its code."""

from __future__ import annotations

import bisect
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classad._support import DICTIONARY_LOCK
from classad.ads import checked_string
from classad.columnar import tags
from classad.columnar.storage.keys import Key
from classad.columnar.tags import Bits, Codes, Tags
from classad.model import Expr, Literal


class Dictionary:
    """The tag and bits of each code's value. Code 0 stands for an absent attribute.

    A dictionary only grows, so every version of a column can share it, in any thread. Two codes may hold
    one value, if a file spelled it in two ways, or the scanner took it for new.
    """

    def __init__(self, kinds: Tags, bits: Bits, objects: list[Any]) -> None:
        """Hold these values under the codes from 1 up. A string's or a tree's bits are its index in `objects`."""
        self.tags: Tags = np.concatenate([np.array([tags.ABSENT], np.uint8), kinds])
        self.bits: Bits = np.concatenate([np.zeros(1, np.int64), bits])
        self.objects = objects
        self.has_trees = bool(objects) and tags.TREE in kinds.tobytes()
        self._index: dict[Key, int] | None = None
        self._has_duplicates: bool | None = None
        self._sorted_strings: Codes = np.empty(0, np.int32)
        self._trees: dict[int, Expr | None] = {0: None}

    @classmethod
    def empty(cls) -> Dictionary:
        return cls(np.empty(0, np.uint8), np.empty(0, np.int64), [])

    @classmethod
    def of(cls, keys: Iterable[Key]) -> Dictionary:
        """Return a dictionary whose codes from 1 up hold these keys."""
        objects: list[Any] = []
        return cls(*encode_keys(keys, objects), objects)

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
        """Return the key of every code, in order."""
        objects, pairs = self.objects, zip(self.tags[1:].tolist(), self.bits[1:].tolist(), strict=False)
        return [None] + [
            bits if tag == tags.INTEGER else objects[bits] if tag >= tags.STRING else (tag, bits)
            for tag, bits in pairs
        ]

    def _codes_by_key(self) -> dict[Key, int]:
        if self._index is None:
            self._index = dict(zip(self.keys(), range(len(self)), strict=True))
        return self._index

    def codes_for(self, keys: Iterable[Key]) -> Codes:
        """Return the code of each key, adding those that are new."""
        wanted = list(keys)
        with DICTIONARY_LOCK:
            index = self._codes_by_key()
            if new := [key for key in dict.fromkeys(wanted) if key not in index]:
                kinds, bits = encode_keys(new, self.objects)  # first, as it may refuse a string
                index.update(zip(new, range(len(self), len(self) + len(new)), strict=True))
                self.has_trees |= tags.TREE in kinds.tobytes()
                # Bits first: a reader in another thread takes the size from the tags.
                self.bits = np.concatenate([self.bits, bits])
                self.tags = np.concatenate([self.tags, kinds])
            return np.fromiter(map(index.__getitem__, wanted), np.int32, len(wanted))

    def codes_of(self, other: Dictionary) -> Codes | None:
        """Return this dictionary's code for each of the other's codes, or None if it lacks one of their values."""
        with DICTIONARY_LOCK:
            codes = list(map(self._codes_by_key().get, other.keys()))
        return None if None in codes else np.array(codes, np.int32)

    def has_duplicates(self) -> bool:
        """Return whether two codes hold one value. Growing never changes the answer."""
        if self._has_duplicates is None:
            with DICTIONARY_LOCK:
                plain = self.bits[self.tags < tags.STRING].tolist()
                distinct = 1 + len(set(self.objects)) + len(set(plain)) == len(self)
                self._has_duplicates = not distinct and len(self._codes_by_key()) < len(self)
        return self._has_duplicates

    def sorted_strings(self) -> Codes:
        """Return the codes of the strings, in the strings' order. Those added since the last call are merged in."""
        with DICTIONARY_LOCK:
            known, objects, bits = self._sorted_strings, self.objects, self.bits
            new = (self.tags == tags.STRING).nonzero()[0][len(known) :]
            if len(new):
                texts = list(map(objects.__getitem__, bits.take(new).tolist()))
                order = sorted(range(len(new)), key=texts.__getitem__)
                places: Any = 0
                if len(known):
                    indices = bits.take(known).data
                    places = [bisect.bisect(indices, texts[each], key=objects.__getitem__) for each in order]
                self._sorted_strings = np.insert(known, places, new.take(order))
            return self._sorted_strings

    def same_as(self, other: Dictionary) -> bool:
        return self is other or (
            same_bytes(self.tags, other.tags)
            and same_bytes(self.bits, other.bits)
            and self.objects == other.objects
        )

    def subset(self, codes: NDArray[np.intp]) -> Dictionary:
        """Return a new dictionary whose codes from 1 up hold the values of `codes`."""
        kinds, bits = self.tags[codes], self.bits[codes]
        held = np.flatnonzero(kinds >= tags.STRING)
        objects = [self.objects[index] for index in bits[held].tolist()]
        bits[held] = np.arange(len(held))
        return Dictionary(kinds, bits, objects)


def encode_keys(keys: Iterable[Any], objects: list[Any]) -> tuple[Tags, Bits]:
    """Return the tags and bits of some keys. The strings and trees among them are added to `objects`."""
    kinds, bits = [], []
    for key in keys:
        if type(key) is int:
            kind, payload = tags.INTEGER, key
        elif type(key) is tuple:
            kind, payload = key
        else:
            kind, payload = tags.STRING if type(key) is str else tags.TREE, len(objects)
            objects.append(checked_string(key) if type(key) is str and not key.isascii() else key)
        kinds.append(kind)
        bits.append(payload)
    return np.array(kinds, np.uint8), np.array(bits, np.int64)


def same_bytes(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """Compare two arrays of one type. At our sizes this is several times quicker than `numpy.array_equal`."""
    return one.tobytes() == other.tobytes()

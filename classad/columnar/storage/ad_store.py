"""Ads in the form in which they were read, from which a table decodes rows and columns on demand.

An *entry* is one distinct `Name = value`. Each ad is a run of entry numbers, so a line that 10,000 slots
share is held, and decoded, once.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.columnar.storage.column import Column
from classad.columnar.storage.dictionary import Dictionary
from classad.columnar.storage.keys import MISSING, Key, key_of
from classad.columnar.tags import TREE, Codes
from classad.model import Expr

Offsets: TypeAlias = NDArray[np.int64]


class ByColumn(NamedTuple):
    """The row and the code of every attribute of every ad. Column i's are at `offsets[i]:offsets[i + 1]`."""

    rows: NDArray[Any]
    codes: NDArray[Any]
    offsets: Offsets


Transposer: TypeAlias = Callable[[Codes, Offsets, Offsets, Codes, Codes, int], ByColumn]


class EntryValues(Protocol):
    """The values of the entries, which may not be decoded yet."""

    def dictionary(self, entries: NDArray[np.intp]) -> Dictionary:
        """Return a dictionary whose codes from 1 up hold these entries' values."""

    def tree(self, entry: int) -> Expr: ...

    def expressions(self) -> NDArray[np.bool_]:
        """Return which entries are not known to be a literal or a list of literals."""


def _transpose(
    held: Codes, starts: Offsets, ends: Offsets, column_of: Codes, code_of: Codes, count: int
) -> ByColumn:
    """Sort the attributes of ads that lie end to end by column. The scanner has a kernel for the same job."""
    columns = column_of[held]
    order = np.argsort(columns, kind="stable")
    rows = np.repeat(np.arange(len(starts), dtype=np.int32), ends - starts)
    offsets = np.searchsorted(columns[order], np.arange(count + 1))
    return ByColumn(rows[order], code_of[held[order]], offsets)


class AdStore:
    """Holds ads as runs of entries, and decodes only the rows and columns that are asked for."""

    def __init__(
        self,
        held: Codes,
        bounds: tuple[Offsets, Offsets],
        entries: EntryValues,
        spelling_of: Codes,
        spellings: list[str],
        transposer: Transposer = _transpose,
    ) -> None:
        """With `starts, ends = bounds`, row i has the entries `held[starts[i]:ends[i]]`.

        An entry's name is `spellings[spelling_of[entry]]`. -1 marks one that is no attribute, such as a comment.
        """
        self._held, (self._starts, self._ends) = held, bounds
        self._entries, self._spelling_of, self._spellings = entries, spelling_of, spellings
        self._column_numbers: dict[str, int] = {}
        numbers = [
            self._column_numbers.setdefault(name.lower(), len(self._column_numbers)) for name in spellings
        ]
        self._column_of_spelling = np.array([*numbers, -1], np.int32)
        column_of = self._column_of_spelling[spelling_of]
        # An entry belongs to one column, and its code there is its place among that column's entries.
        self._entries_by_column = np.argsort(column_of, kind="stable").astype(np.int32)
        self._first_entries = np.bincount(column_of + 1, minlength=len(self._column_numbers) + 1).cumsum(
            dtype=np.int32
        )
        code_of = np.empty_like(column_of)
        code_of[self._entries_by_column] = np.arange(1, len(column_of) + 1, dtype=np.int32)
        code_of -= np.append(self._first_entries, np.int32(0))[column_of]
        self._transposed = transposer(held, *bounds, column_of, code_of, len(self._column_numbers))
        self._every_row = np.arange(len(self), dtype=self._transposed.rows.dtype).tobytes()
        self._columns: dict[str, Column] = {}
        self.names: dict[str, str] = {}
        for name in spellings:
            self.names.setdefault(name.lower(), name)

    def __len__(self) -> int:
        return len(self._starts)

    def row(self, row: int) -> Iterator[tuple[str, Expr]]:
        """Yield one ad's attributes, in the order and the spelling in which they were read."""
        held = self._held[self._starts[row] : self._ends[row]]
        for entry, spelling in zip(held.tolist(), self._spelling_of[held].tolist(), strict=True):
            if spelling >= 0:
                yield self._spellings[spelling], self._entries.tree(entry)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            rows, codes = self._rows_and_codes(name)
            if rows.tobytes() != self._every_row:
                codes, held = np.zeros(len(self), np.int32), codes
                codes[rows] = held  # if an ad repeats an attribute, the last value wins
            first, last = self._first_entries[self._column_numbers[name] : self._column_numbers[name] + 2]
            dictionary = self._entries.dictionary(self._entries_by_column[first:last].astype(np.intp))
            self._columns[name] = Column(codes.astype(np.int32, copy=False), dictionary)
        return self._columns[name]

    def present(self, name: str) -> NDArray[np.bool_]:
        rows = self._rows_and_codes(name)[0]
        if rows.tobytes() == self._every_row:
            return np.ones(len(self), np.bool_)
        mask = np.zeros(len(self), np.bool_)
        mask[rows] = True
        return mask

    @cached_property
    def names_with_expressions(self) -> set[str]:
        numbers = set(self._column_of_spelling[self._spelling_of[self._entries.expressions()]].tolist())
        return {name for name, number in self._column_numbers.items() if number in numbers}

    def _rows_and_codes(self, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        rows, codes, offsets = self._transposed
        start, end = offsets[self._column_numbers[name] : self._column_numbers[name] + 2]
        return rows[start:end], codes[start:end]


@dataclass(frozen=True, slots=True)
class _DecodedEntries:
    """The `EntryValues` of ads that were built in Python. Row i of `values` is entry i."""

    values: Column

    def dictionary(self, entries: NDArray[np.intp]) -> Dictionary:
        return self.values.dictionary.subset(self.values.codes[entries].astype(np.intp))

    def tree(self, entry: int) -> Expr:
        tree = self.values.dictionary.tree(self.values.codes.item(entry))
        assert tree is not None
        return tree

    def expressions(self) -> NDArray[np.bool_]:
        mask: NDArray[np.bool_] = self.values.dictionary.tags[self.values.codes] == TREE
        return mask


def store_of(ads: Iterable[Iterable[tuple[str, object]]]) -> AdStore:
    """Return a store of ads that are each given as pairs of a name and a value or a tree."""
    entries: dict[tuple[str, Key], int] = {}
    held, ends = array("i"), array("q", [0])
    for ad in ads:
        held.extend(
            entries.setdefault((name, key_of(value)), len(entries))
            for name, value in ad
            if value is not MISSING
        )
        ends.append(len(held))
    spellings: dict[str, int] = {}
    spelling_of = np.array([spellings.setdefault(name, len(spellings)) for name, _ in entries], np.int32)
    dictionary = Dictionary.empty()
    values = Column(dictionary.codes_for(key for _, key in entries), dictionary)
    offsets = np.array(ends, np.int64)
    bounds = offsets[:-1], offsets[1:]
    return AdStore(np.array(held, np.int32), bounds, _DecodedEntries(values), spelling_of, list(spellings))


@lru_cache(maxsize=16)
def empty_store(count: int) -> AdStore:
    """Return a store of `count` ads that have no attributes."""
    nothing, offsets = np.empty(0, np.int32), np.zeros(count, np.int64)
    return AdStore(nothing, (offsets, offsets), _DecodedEntries(Column.absent(0)), nothing, [])

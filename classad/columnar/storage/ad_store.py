"""Ads in the form in which they were read, from which a table decodes rows and columns on demand.

Each ad is a run of *cells*, which are its values, and a *layout*, which is their names. Most ads share their
layout with many others, so a column is found by looking its name up once in each layout.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Final, NamedTuple, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from classad import thresholds
from classad._support import cached_property
from classad.ads import checked_name
from classad.columnar.storage.column import Column
from classad.columnar.storage.dictionary import Dictionary
from classad.columnar.storage.keys import MISSING, Key, key_of, tree_of_key
from classad.columnar.tags import Codes
from classad.model import Expr

Offsets: TypeAlias = NDArray[np.int64]

_NOWHERE: Final = -(2**62)  # a place in a layout that is negative wherever its ad starts


class Cells(Protocol):
    """The values of all the attributes of some ads, which may not be decoded yet."""

    def column(self, starts: Offsets, layout_of: Offsets, places: Offsets) -> Column:
        """Return the column of the cells at `starts + places[layout_of]`. A negative place is an absent attribute.

        Its values are numbered in the order of their first rows, so that equal columns are as a rule encoded alike.
        """

    def keys(self, start: int, end: int) -> Iterable[Key]: ...


class Layouts(NamedTuple):
    """Runs of names. Layout i has the `spellings` that `numbers[offsets[i]:offsets[i + 1]]` index."""

    spellings: Sequence[str]
    numbers: Codes
    offsets: Offsets


class AdStore:
    """Holds ads as layouts and cells, and decodes only the rows and columns that are asked for."""

    def __init__(
        self, layouts: Layouts, layout_of: Offsets, cells: Cells, starts: Offsets, with_expressions: Set[str]
    ) -> None:
        """Row i has the layout `layout_of[i]`, and the cells from `starts[i]` on.

        `with_expressions` are the lower-case names that may hold more than literals, or lists or ads of those.
        """
        self._layouts, self._layout_of, self._cells, self._starts = layouts, layout_of, cells, starts
        self.names_with_expressions = with_expressions
        self.names: dict[str, str] = {}
        for name in layouts.spellings:
            self.names.setdefault(name.lower(), name)
        self._columns: dict[str, Column] = {}
        self._single_reads: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._starts)

    def row(self, row: int) -> Iterator[tuple[str, Expr]]:
        """Return one ad's attributes, in the order and the spelling in which they were read."""
        spellings, numbers, offsets = self._layouts
        layout, start = self._layout_of.item(row), self._starts.item(row)
        names = numbers[offsets.item(layout) : offsets.item(layout + 1)].tolist()
        trees = cast("Iterable[Expr]", map(tree_of_key, self._cells.keys(start, start + len(names))))
        return zip(map(spellings.__getitem__, names), trees, strict=True)

    def is_column_due(self, name: str) -> bool:
        """Count one read of one row's attribute, and return whether decoding its column now costs less."""
        reads = self._single_reads[name] = self._single_reads.get(name, 0) + 1
        return name in self._columns or len(self) // reads <= thresholds.MAX_ROWS_DECODED_PER_READ

    def key(self, row: int, name: str) -> Key:
        """Return one attribute of one ad, without decoding its column."""
        bounds, layouts, places = self._occurrences
        layout, (start, end) = self._layout_of.item(row), bounds[name]
        last = bisect_right(layouts, layout, start, end) - 1
        if last < start or layouts[last] != layout:
            return None
        place = self._starts.item(row) + places.item(last)
        (key,) = self._cells.keys(place, place + 1)
        return key

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._cells.column(self._starts, self._layout_of, self._places(name))
        return self._columns[name]

    def present(self, name: str) -> NDArray[np.bool_]:
        return (self._places(name) >= 0).take(self._layout_of)

    def _places(self, name: str) -> Offsets:
        """Return where a name is in each layout."""
        bounds, layouts, places = self._occurrences
        start, end = bounds[name]
        by_layout = np.full(len(self._layouts.offsets) - 1, _NOWHERE)
        # If an ad repeats an attribute, the last value wins.
        by_layout[layouts[start:end]] = places[start:end]
        return by_layout

    @cached_property
    def _occurrences(self) -> tuple[dict[str, tuple[int, int]], Codes, Codes]:
        """Each lower-case name's bounds in two arrays, which give the layouts that have it and its places there."""
        spellings, numbers, offsets = self._layouts
        index = {name: column for column, name in enumerate(self.names)}
        narrowest = np.min_scalar_type(len(index))  # NumPy sorts 16 bits or fewer in linear time
        columns = np.array([index[name.lower()] for name in spellings], narrowest).take(numbers)
        order = columns.argsort(kind="stable")
        layouts = np.arange(len(offsets) - 1, dtype=np.int32).repeat(np.diff(offsets)).take(order)
        ends = np.bincount(columns, minlength=len(index)).cumsum().tolist()
        bounds = dict(zip(index, zip([0, *ends], ends, strict=False), strict=True))
        return bounds, layouts, (order - offsets.take(layouts)).astype(np.int32)


@dataclass(frozen=True, slots=True)
class _DecodedCells:
    """The `Cells` of ads that were built in Python. Each indexes `distinct`, where 0 is an absent attribute."""

    distinct: list[Key]
    cells: Codes  # the last is a spare 0

    def column(self, starts: Offsets, layout_of: Offsets, places: Offsets) -> Column:
        cells = self.cells.take(np.maximum(starts + places.take(layout_of), -1))
        used = list(dict.fromkeys([0, *cells[cells != 0].tolist()]))
        codes = np.empty(len(self.distinct), np.int32)
        codes[used] = np.arange(len(used))
        return Column(codes.take(cells), Dictionary.of(map(self.distinct.__getitem__, used[1:])))

    def keys(self, start: int, end: int) -> Iterable[Key]:
        return map(self.distinct.__getitem__, self.cells[start:end].tolist())


def store_of(ads: Iterable[Iterable[tuple[str, object]]]) -> AdStore:
    """Return a store of ads that are each given as pairs of a name and a value or a tree.

    A value that cannot be converted raises only once it is read.
    """
    keys: dict[Key, int] = {None: 0}
    layouts: dict[tuple[str, ...], int] = {}
    cells, starts, layout_of, with_expressions = array("i"), array("q"), array("q"), set()
    for ad in ads:
        starts.append(len(cells))
        names = []
        for name, value in ad:
            if value is not MISSING:
                names.append(name)
                cells.append(keys.setdefault(key := key_of(value, name, defer=True), len(keys)))
                if isinstance(key, Expr):
                    with_expressions.add(name)
        layout_of.append(layouts.setdefault(tuple(names), len(layouts)))
    cells.append(0)
    spellings: dict[str, int] = {}
    numbers = [spellings.setdefault(name, len(spellings)) for layout in layouts for name in layout]
    offsets = np.array([0, *accumulate(map(len, layouts))], np.int64)
    return AdStore(
        Layouts(list(map(checked_name, spellings)), np.array(numbers, np.int32), offsets),
        np.array(layout_of, np.int64),
        _DecodedCells(list(keys), np.array(cells, np.int32)),
        np.array(starts, np.int64),
        {name.lower() for name in with_expressions},
    )


@lru_cache(maxsize=16)
def empty_store(count: int) -> AdStore:
    """Return a store of `count` ads that have no attributes."""
    zeros = np.zeros(count, np.int64)
    layouts = Layouts([], np.empty(0, np.int32), np.zeros(2, np.int64))
    return AdStore(layouts, zeros, _DecodedCells([None], np.zeros(1, np.int32)), zeros, frozenset())

"""What a column's programs take from the other ads, in the form that their kernel reads.

A *place* is twice the index of a value, plus 1 if each row has its own value from that index on.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np

from classad.columnar import tags
from classad.columnar.storage import Indices, Vector, joined_ranges

_UNDEFINED: Final = Vector(np.array([tags.UNDEFINED], np.uint8), np.zeros(1, np.int64))


class Argument(NamedTuple):
    """What one cell holds for some of the ads. It is `undefined` for an ad that no argument lists."""

    cell: int
    ads: Indices
    values: Vector
    places: Indices  # for each of `ads`

    @classmethod
    def of_literals(cls, cell: int, ads: Indices, literals: Vector) -> Argument:
        """Make the argument from a column of the ads."""
        assert literals.codes is not None
        return cls(cell, ads, literals, 2 * literals.codes.take(ads).astype(np.intp))

    @classmethod
    def of_vectors(
        cls, cell: int, ads: Indices, vectors: Sequence[Vector], vector_of_ad: Indices
    ) -> Argument:
        """Make the argument from vectors that each have one value, or one for each row."""
        values, places = _joined(vectors)
        return cls(cell, ads, values, places.take(vector_of_ad))


class PlacedArguments(NamedTuple):
    """The arguments of one run of the kernel."""

    values: Vector
    places: Indices  # by cell and ad

    @classmethod
    def of_one_ad(cls, cells: Sequence[int], vectors: Sequence[Vector], cell_count: int) -> PlacedArguments:
        (values, places), by_cell = _joined(vectors), np.zeros((cell_count, 1), np.intp)
        by_cell.put(cells, places)
        return cls(values, by_cell)


class BatchArguments:
    """The arguments of a batch, listed ad by ad. An ad has few of the thousands of attributes that may be read."""

    def __init__(self, arguments: Sequence[Argument], ad_count: int, cell_count: int) -> None:
        self._values, starts = _joined([argument.values for argument in arguments])
        counts, nothing = [len(argument.ads) for argument in arguments], np.empty(0, np.intp)
        cells = np.array([argument.cell for argument in arguments], np.intp).repeat(counts)
        ads = np.concatenate([nothing, *(argument.ads for argument in arguments)])
        places = np.concatenate([nothing, *(argument.places for argument in arguments)])
        places += (starts & ~1).repeat(counts)  # each argument's places already have their own lowest bit
        by_ad = ads.argsort()
        self._cells, self._places, self._cell_count = cells.take(by_ad), places.take(by_ad), cell_count
        self._bounds = ads.take(by_ad).searchsorted(np.arange(ad_count + 1))

    def of(self, ads: Indices) -> PlacedArguments:
        ends = self._bounds.take(ads + 1)
        counts = ends - self._bounds.take(ads)
        listed, places = joined_ranges(ends, counts), np.zeros((self._cell_count, len(ads)), np.intp)
        places[self._cells.take(listed), np.arange(len(ads)).repeat(counts)] = self._places.take(listed)
        return PlacedArguments(self._values, places)


def _joined(vectors: Sequence[Vector]) -> tuple[Vector, Indices]:
    """Return `undefined` followed by the values of these vectors, and the place of each vector."""
    pieces, lengths = [_UNDEFINED, *vectors], [len(vector.tags) for vector in vectors]
    starts = itertools.accumulate(lengths, initial=1)
    places = [2 * start + (length > 1) for start, length in zip(starts, lengths, strict=False)]
    values = Vector(
        np.concatenate([each.tags for each in pieces]), np.concatenate([each.bits for each in pieces])
    )
    return values, np.array(places, np.intp)

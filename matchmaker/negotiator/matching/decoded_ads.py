"""Rows of a table as ads that are quick to read, for work that looks at the same few attributes of many."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from operator import itemgetter

from classad.columnar import AdTable
from classad.model import Expr

_SHARE_OF_A_COLUMN = 64  # decoding one row's attribute costs about as much as this many in a column


class DecodedAds:
    """Makes ads of a table's rows. An attribute that is asked of many is decoded for all the `expected` rows."""

    def __init__(self, table: AdTable, expected: Iterable[int]) -> None:
        self.table = table
        self._index_of = {row: index for index, row in enumerate(dict.fromkeys(expected))}
        self._expected = table.take(list(self._index_of))
        self._times_asked = Counter[str]()
        self._absent: dict[str, None] = {}
        self._columns: dict[str, list[Expr | None]] = {}

    def ad(self, row: int) -> DecodedAd:
        ad = DecodedAd(self._absent)
        ad.source, ad.row = self, row
        if (index := self._index_of.get(row)) is not None:
            ad.update(zip(self._columns, map(itemgetter(index), self._columns.values()), strict=True))
        return ad

    def decode(self, row: int, name: str) -> Expr | None:
        self._times_asked[name] += 1
        if self._times_asked[name] == len(self._index_of) // _SHARE_OF_A_COLUMN + 1:
            if name in self.table:
                self._columns[name] = self._expected.column(name).trees()
            else:
                self._absent[name] = None
        return self.table.row(row).get(name)


class DecodedAd(dict[str, Expr | None]):
    """One row, which decodes each attribute only once."""

    __slots__ = ("row", "source")
    row: int
    source: DecodedAds

    def __missing__(self, name: str) -> Expr | None:
        tree = self[name] = self.source.decode(self.row, name)
        return tree

    get = dict.__getitem__  # type: ignore[assignment]

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]:
        return self.source.table.row(self.row).spelled_trees()

"""What a table asks of the ads beneath it, and the two stores that have them by column.

The third is `AdStore`, which has them ad by ad.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import partial
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from classad.columnar.storage.column import Column
from classad.columnar.storage.keys import Key
from classad.model import Expr


class Store(Protocol):
    """Ads that are decoded on demand. Each `name` is a lower-case one that `names` has."""

    @property
    def names(self) -> dict[str, str]:
        """The first spelling of each lower-case name."""

    @property
    def names_with_expressions(self) -> Set[str]:
        """The names that may hold more than literals, or lists or ads of those."""

    def __len__(self) -> int: ...
    def row(self, row: int) -> Iterator[tuple[str, Expr]]: ...
    def column(self, name: str) -> Column: ...
    def present(self, name: str) -> NDArray[np.bool_]: ...
    def key(self, row: int, name: str) -> Key: ...

    def is_column_due(self, name: str) -> bool:
        """Count one read of one row's attribute, and return whether decoding its column now costs less."""


class FrameStore:
    """Columns that `load` makes on first use, given their names as spelled. One with no name, an index, is left out."""

    def __init__(
        self, count: int, names: Iterable[str], load: Callable[[str], Column], with_expressions: Iterable[str]
    ) -> None:
        self._count, self._load = count, load
        self.names = {name.lower(): name for name in names if name}
        self.names_with_expressions = {name.lower() for name in with_expressions}
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        columns = {spelling: self.column(name) for name, spelling in self.names.items()}
        return FrameStore, (self._count, list(columns), columns.__getitem__, self.names_with_expressions)

    def row(self, row: int) -> Iterator[tuple[str, Expr]]:
        for name, spelling in self.names.items():
            column = self.column(name)
            if (tree := column.dictionary.tree(column.codes.item(row))) is not None:
                yield spelling, tree

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._load(self.names[name])
        return self._columns[name]

    def present(self, name: str) -> NDArray[np.bool_]:
        return self.column(name).present()

    def key(self, row: int, name: str) -> Key:
        column = self.column(name)
        return column.dictionary.key(column.codes.item(row))

    def is_column_due(self, name: str) -> bool:
        return True


class JoinedStore(FrameStore):
    """The ads of several stores, one after another."""

    def __init__(self, parts: Sequence[Store]) -> None:
        self._parts, self._starts = parts, list(accumulate(map(len, parts), initial=0))
        names: dict[str, str] = {}
        for part in parts:
            names |= {name: spelling for name, spelling in part.names.items() if name not in names}
        with_expressions = (name for part in parts for name in part.names_with_expressions)
        super().__init__(self._starts[-1], names.values(), partial(_joined_column, parts), with_expressions)

    def __reduce__(self) -> tuple[Any, ...]:
        return JoinedStore, (self._parts,)

    def row(self, row: int) -> Iterator[tuple[str, Expr]]:
        index = bisect_right(self._starts, row) - 1
        return self._parts[index].row(row - self._starts[index])


def _joined_column(parts: Sequence[Store], spelling: str) -> Column:
    name = spelling.lower()
    return Column.absent(0).joined(
        *(part.column(name) if name in part.names else Column.absent(len(part)) for part in parts)
    )

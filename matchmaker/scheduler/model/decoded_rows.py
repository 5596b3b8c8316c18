"""A table's rows as layers for ads, for a reader who wants much the same attributes of most rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Final

from classad.model import Expr

if TYPE_CHECKING:  # the queue's commands start without NumPy
    from classad.columnar import AdTable

# Reading one value costs about as much as decoding a column with this many rows.
_ROWS_FOR_EACH_READ: Final = 64


class DecodedRows:
    """Decodes a whole column once enough of it has been read. One that few rows have, or read, is never decoded."""

    def __init__(self, table: AdTable) -> None:
        self.table = table
        self.columns: dict[str, list[Expr | None]] = {}
        self._absent: list[Expr | None] = [None] * len(table)
        self._reads = Counter[str]()

    def row(self, row: int) -> DecodedRow:
        return DecodedRow(self, row)

    def read(self, row: int, key: str) -> Expr | None:
        """Return an attribute of a row whose column has not been decoded."""
        table = self.table
        self._reads[key] += 1
        if key not in table:
            self.columns[key] = self._absent
        elif self._reads[key] * _ROWS_FOR_EACH_READ > len(table):
            self.columns[key] = table.column(key).trees()
        return table.row(row).get(key)


class DecodedRow:
    """One row of `DecodedRows`, as a `Layer`."""

    __slots__ = ("_columns", "_row", "_rows")

    def __init__(self, rows: DecodedRows, row: int) -> None:
        self._rows, self._columns, self._row = rows, rows.columns, row

    def get(self, key: str, /) -> Expr | None:
        column = self._columns.get(key)
        return self._rows.read(self._row, key) if column is None else column[self._row]

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]:
        return self._rows.table.row(self._row).spelled_trees()

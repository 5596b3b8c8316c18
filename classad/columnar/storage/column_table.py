"""A table of ads held by column, with every operation that needs no evaluator and no file."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.ads import ClassAd, items_of
from classad.columnar.arguments import name_list
from classad.columnar.storage.ad_store import empty_store, store_of
from classad.columnar.storage.column import Column
from classad.columnar.storage.grouping import Indices, group_rows
from classad.columnar.storage.keys import Key, tree_of_key
from classad.columnar.storage.row_sets import RowSet, all_rows, to_row_set
from classad.columnar.storage.stores import Store
from classad.model import Expr

ColumnValues: TypeAlias = Column | Sequence[object] | NDArray[Any]
RowSelection: TypeAlias = Sequence[int] | NDArray[Any] | slice


class _HeldKeys(NamedTuple):
    """What each row has of many lower-case names. Row i's names and keys are `pairs[starts[i]:starts[i + 1]]`."""

    pairs: tuple[tuple[str, Key], ...]
    starts: list[int]


class ColumnTable:
    """An immutable table with a row for each ad and a column for each attribute; names ignore case.

    A column may hold different types, and expressions, in different rows, and may be absent from some.
    Every change returns a new table that shares what did not change: it is a store of the ads as they were
    read, a selection of its rows and names, and the columns that have been replaced since.
    """

    def __init__(self, ads: Iterable[Mapping[str, Any]] = ()) -> None:
        self._initialize(store_of(map(items_of, ads)))

    def _initialize(
        self, store: Store, file: str | None = None, lines: NDArray[np.int64] | None = None
    ) -> None:
        self._store = store
        self._count = len(store)
        self._rows: NDArray[np.intp] | None = None  # the store's rows that are this table's; None is all
        self._names = store.names  # from lower case to the first spelling
        self._stored: dict[str, Column] = {}  # the store's columns, cut to these rows
        self._changed: dict[str, Column] = {}  # the columns that replace or add to those
        self._file, self._lines = file, lines
        self._held: dict[frozenset[str], _HeldKeys] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Return what a copy or a pickle takes over."""
        return self.__dict__ | {"_held": {}}

    def _copy(self) -> Self:
        table = object.__new__(type(self))
        table.__dict__ = self.__getstate__()
        return table

    @classmethod
    def from_store(
        cls, store: Store, file: str | None = None, lines: NDArray[np.int64] | None = None
    ) -> Self:
        """Make a table of all a store's ads. `lines` has the line of `file` on which each begins."""
        table = cls.__new__(cls)
        table._initialize(store, file, lines)
        return table

    @classmethod
    def from_columns(cls, columns: Mapping[str, ColumnValues]) -> Self:
        """Make a table of lists or NumPy arrays of one length. A masked row or `MISSING` lacks the attribute."""
        count = next((len(columns[name]) for name in columns), 0)
        return cls.from_store(empty_store(count)).with_columns(columns)

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} ads, {len(self._names)} attributes>"

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.lower() in self._names

    def __iter__(self) -> Iterator[ClassAd]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, row: int) -> ClassAd:
        """Return a copy of one row."""
        return ClassAd.from_trees(self.row(range(len(self))[operator.index(row)]).spelled_trees())

    @property
    def names(self) -> list[str]:
        """The attributes, as they were first spelled."""
        return list(self._names.values())

    def row(self, row: int) -> TableRow:
        """Return a view of one row for the evaluators, which decodes only what they read."""
        return TableRow(self, row)

    def origin(self, row: int) -> tuple[str, int] | None:
        """Return the file that a row came from and the line on which it starts, if it came from one."""
        if self._file is None or self._lines is None or not self._lines[row]:
            return None
        return self._file, int(self._lines[row])

    def column(self, name: str) -> Column:
        """Return one unevaluated attribute of every row."""
        name = name.lower()
        if name not in self._names:
            return Column.absent(len(self))
        column = self._changed.get(name)
        if column is None and (column := self._stored.get(name)) is None:
            column = self._store.column(name)
            column = self._stored[name] = column if self._rows is None else column.take(self._rows)
        return column

    def present(self, name: str) -> NDArray[np.bool_]:
        """Return which rows have the attribute. This decodes no values."""
        name = name.lower()
        if name not in self._names or name in self._changed or name in self._stored:
            return self.column(name).present()
        present = self._store.present(name)
        return present if self._rows is None else present[self._rows]

    def rows_with(self, name: str) -> RowSet:
        """Return `present` as a set of rows."""
        name = name.lower()
        if name not in self._names:
            return 0
        if name not in self._changed and name not in self._stored:
            return to_row_set(self.present(name))
        return all_rows(len(self)) ^ self.column(name).rows_holding((0,))

    def _held_among(self, names: frozenset[str]) -> _HeldKeys:
        if names not in self._held:
            holders, pairs = [np.empty(0, np.intp)], list[tuple[str, Key]]()
            for name in sorted(names & self._names.keys()):
                column = self.column(name).trimmed()
                holders.append(column.codes.nonzero()[0])
                by_code = [(name, key) for key in column.dictionary.keys()]  # noqa: SIM118  (it is no dict)
                pairs += map(by_code.__getitem__, column.codes.take(holders[-1]).tolist())
            rows = np.concatenate(holders)
            order = rows.argsort(kind="stable")
            starts = rows.take(order).searchsorted(np.arange(len(self) + 1))
            self._held[names] = _HeldKeys(tuple(map(pairs.__getitem__, order.tolist())), starts.tolist())
        return self._held[names]

    def names_with_expressions(self) -> set[str]:
        """Return the lower-case names of the columns that hold expressions.

        It may include a few more, whose unusually spelled literals have not been parsed yet.
        """
        stored = self._store.names_with_expressions - self._changed.keys()
        changed = {name for name, column in self._changed.items() if column.dictionary.has_trees}
        return changed | (stored & self._names.keys())

    def differences(self, other: ColumnTable, names: Set[str]) -> list[str]:
        """Return those of the lower-case `names` whose columns may differ between two tables."""
        if len(self) != len(other):
            return list(names)
        if self._store is other._store and self._rows is other._rows and self._names is other._names:
            ours, theirs = self._changed, other._changed
            return [
                name
                for name in ours.keys() | theirs.keys()
                if name in names and ours.get(name) is not theirs.get(name)
            ]
        held = [name for name in names if name in self._names or name in other._names]
        # Decoding a column of which only a few rows were read would cost more than reading those again.
        decoded = other._stored.keys() | other._changed.keys()
        return [
            name for name in held if name not in decoded or not self.column(name).same_as(other.column(name))
        ]

    def group_by(self, names: Iterable[str]) -> tuple[Indices, Indices]:
        """Group the rows by these unevaluated attributes. Return each row's group, and each group's first row.

        Groups are numbered in the order in which they first appear.
        """
        columns = [self.column(name) for name in names if name in self]
        return group_rows([column.value_ids() for column in columns], len(self))

    def take(self, rows: RowSelection) -> Self:
        """Return the rows that a list of indices, a slice or a boolean array names."""
        indices = self._indices(rows)
        table = self._copy()
        table._count, table._stored = len(indices), {}
        table._changed = {name: column.take(indices) for name, column in self._changed.items()}
        table._rows = indices if self._rows is None else self._rows[indices]
        table._lines = None if self._lines is None else self._lines[indices]
        return table

    def drop(self, rows: RowSelection) -> Self:
        """Return the table without the rows that a list of indices, a slice or a boolean array names."""
        kept = np.ones(len(self), np.bool_)
        kept[self._indices(rows)] = False
        return self.take(kept)

    def _indices(self, rows: RowSelection) -> NDArray[np.intp]:
        if type(rows) not in (list, slice, np.ndarray) and isinstance(rows, np.ma.MaskedArray):
            rows = rows.filled(False) if rows.dtype == np.bool_ else rows.compressed()
        return np.arange(len(self))[list(rows) if isinstance(rows, Sequence) else rows]

    def select(self, names: Iterable[str]) -> Self:
        """Return the table with only these attributes."""
        wanted = [name.lower() for name in name_list(names)]
        table = self._copy()
        table._names = {name: self._names[name] for name in wanted if name in self._names}
        table._changed = {name: self._changed[name] for name in wanted if name in self._changed}
        return table

    def with_columns(self, columns: Mapping[str, ColumnValues]) -> Self:
        """Return the table with these attributes added or replaced in every row."""
        table = self._copy()
        if new := {name.lower(): name for name in columns if name not in self}:
            table._names = self._names | new
        table._changed = self._changed | {
            name.lower(): Column.of(values, name) for name, values in columns.items()
        }
        for name, values in columns.items():
            if len(values) != len(self):
                raise ValueError(f"{name} has {len(values)} values for {len(self)} rows")
        return table

    def with_changes(self, changes: Mapping[int, Mapping[str, object]]) -> Self:
        """Return the table with some attributes of some rows set, or removed by `MISSING`."""
        by_name: dict[str, dict[int, object]] = defaultdict(dict)
        spellings: dict[str, str] = {}
        for row, values in changes.items():
            for name, value in items_of(values):
                by_name[spellings.setdefault(name.lower(), name)][row] = value
        return self.with_columns(
            {
                name: self.column(name).changed(list(new), list(new.values()), name)
                for name, new in by_name.items()
            }
        )

    def append(self, ads: ColumnTable | Iterable[Mapping[str, Any]]) -> Self:
        """Return the table with more rows at the end."""
        more = ads if isinstance(ads, ColumnTable) else type(self)(ads)
        if not len(more):
            return self
        names = (self._names | more._names | self._names).values()
        table = self.from_store(empty_store(len(self) + len(more)))
        table = table.with_columns({name: self.column(name).joined(more.column(name)) for name in names})
        if self._lines is not None:
            table._file, table._lines = self._file, np.pad(self._lines, (0, len(more)))
        return table


class TableRow:
    """One row of a table, as an ad. `prefetched` has the keys of attributes that are likely to be read."""

    __slots__ = ("_row", "_table", "prefetched")

    def __init__(self, table: ColumnTable, row: int, prefetched: dict[str, Key] | None = None) -> None:
        self._table, self._row, self.prefetched = table, row, prefetched

    def get(self, name: str, /) -> Expr | None:
        if name not in self._table._names:
            return None
        if (column := self._column(name)) is None:
            return tree_of_key(self._table._store.key(self._stored_row, name))
        return column.dictionary.tree(column.codes.item(self._row))

    def key(self, name: str) -> Key:
        """Return an attribute's key, which costs less than the tree that `get` makes."""
        if name not in self._table._names:
            return None
        if (column := self._column(name)) is None:
            return self._table._store.key(self._stored_row, name)
        return column.dictionary.key(column.codes.item(self._row))

    def keys_among(self, names: frozenset[str]) -> tuple[tuple[str, Key], ...]:
        """Return the name and key of each of these attributes that the row has."""
        pairs, starts = self._table._held_among(names)
        return pairs[starts[self._row] : starts[self._row + 1]]

    def _column(self, name: str) -> Column | None:
        """Return an attribute's column, or None while so few rows have read it that it stays undecoded."""
        table = self._table
        if name in table._changed:
            return table._changed[name]
        if name in table._stored:
            return table._stored[name]
        return table.column(name) if table._store.is_column_due(name) else None

    @property
    def _stored_row(self) -> int:
        rows = self._table._rows
        return self._row if rows is None else rows.item(self._row)

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]:
        """Return every attribute, with its name as this row spelled it."""
        table = self._table
        stored = table._store.row(self._stored_row)
        found: dict[str, tuple[str, Expr]] = {}
        for name, written in stored:  # a repeated name keeps its first spelling, as in a ClassAd
            if (key := name.lower()) in table._names:
                found[key] = found[key][0] if key in found else name, written
        for key in table._changed:
            if (tree := self.get(key)) is None:
                found.pop(key, None)
            else:
                found[key] = table._names[key], tree
        return iter(found.values())

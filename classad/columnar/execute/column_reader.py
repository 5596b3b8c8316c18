"""Reading a table's columns as vectors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Set
from typing import NamedTuple

from classad.columnar import tags
from classad.columnar.plan import is_constant
from classad.columnar.storage import Column, ColumnTable, Dictionary, InternTable, Vector
from classad.model import UNDEFINED, Datum, Expr, constant_value


class HeldColumn(NamedTuple):
    """A column, and the size of its dictionary when it was taken: other tables and threads may add to that."""

    column: Column
    value_count: int


class ColumnReader:
    """Makes vectors of columns. All those of one column share its codes, so they combine value by value."""

    def __init__(self, table: ColumnTable, interned: InternTable) -> None:
        self._table, self._interned = table, interned
        self._held: dict[str, HeldColumn] = {}
        self._expressions: dict[str, tuple[tuple[Dictionary, int], dict[Expr, list[int]]]] = {}

    def advance(self, table: ColumnTable, changed: Set[str]) -> None:
        """Move on to a table in which these columns have changed."""
        self._table = table
        for name in self._held.keys() & changed:
            # Under the old dictionary, results that were computed for each distinct value still hold.
            dictionary = self._held[name].column.dictionary
            self._hold(name, table.column(name).trimmed().in_codes_of(dictionary))

    def _hold(self, name: str, column: Column) -> HeldColumn:
        column = column.trimmed()
        held = self._held[name] = HeldColumn(column, len(column.dictionary))
        return held

    def _column(self, name: str) -> Column:
        return (self._held.get(name) or self._hold(name, self._table.column(name))).column

    def sole_column(self, inputs: frozenset[str]) -> HeldColumn | None:
        """Return the column, if `inputs` is just one column."""
        if len(inputs) != 1:
            return None
        (name,) = inputs
        if name in self._held:
            return self._held[name]
        return self._hold(name, self._table.column(name)) if name in self._table else None

    def literals(self, name: str, *, empty_strings: bool = False) -> Vector:
        """Return a column's literals, with `undefined` in its other rows."""
        column = self._column(name)
        dictionary, objects = column.dictionary, column.dictionary.objects
        kinds = dictionary.tags.copy()
        bits = dictionary.bits[: len(kinds)].copy()
        if objects:
            strings = (kinds == tags.STRING).nonzero()[0]
            texts = [""] if empty_strings else list(map(objects.__getitem__, bits[strings].tolist()))
            bits[strings] = self._interned.strings(texts)
            for code in (kinds == tags.TREE).nonzero()[0].tolist():
                tree = objects[bits[code]]
                value = constant_value(tree) if is_constant(tree) else UNDEFINED
                kinds[code], bits[code] = self._interned.encode(value)
        kinds[0] = tags.UNDEFINED
        return Vector(kinds, bits, column.codes)

    def per_expression(self, name: str, values: Mapping[Expr, Datum]) -> Vector:
        """Return the value for each row's expression, and `false` in the rows that hold none of these."""
        column = self._column(name)
        vector = Vector.empty(len(column.dictionary), column.codes)
        vector.tags[:], vector.bits[:] = tags.BOOLEAN, 0
        if values:
            codes_of = self._codes_by_expression(name, column.dictionary, len(vector.tags))
            found = [(code, value) for tree, value in values.items() for code in codes_of.get(tree, ())]
            encoded, codes = self._interned.vector(value for _, value in found), [code for code, _ in found]
            vector.tags[codes], vector.bits[codes] = encoded.tags, encoded.bits
        return vector

    def _codes_by_expression(self, name: str, dictionary: Dictionary, count: int) -> dict[Expr, list[int]]:
        """Index the trees among the first `count` values of a column's dictionary."""
        source, known = self._expressions.get(name, (None, {}))
        if source != (dictionary, count):
            source, known = (dictionary, count), defaultdict(list)
            codes = (dictionary.tags[:count] == tags.TREE).nonzero()[0]
            for code, place in zip(codes.tolist(), dictionary.bits.take(codes).tolist(), strict=True):
                known[dictionary.objects[place]].append(code)
            self._expressions[name] = source, known
        return known

    def is_absent(self, name: str) -> Vector:
        vector = self.per_expression(name, {})
        vector.bits[0] = 1
        return vector

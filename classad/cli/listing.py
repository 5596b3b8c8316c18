"""Printing tables of ads as `condor_status` does. What must be sorted or measured first spills to disk."""

from __future__ import annotations

import re
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Final, TypeAlias

from classad.columnar import compile
from classad.formats import LAYOUTS, Format
from classad.model import (
    DEFAULT_ENVIRONMENT,
    NUMBERS,
    UNDEFINED,
    Datum,
    Environment,
    Expr,
    Literal,
    Ref,
    decode,
    encode,
    tree_of,
)
from classad.syntax import parse, show, unparse

if TYPE_CHECKING:
    from classad.columnar import AdTable

Cells: TypeAlias = tuple[str, ...]

_BY_MACHINE: Final = (Ref("Machine"), Ref("Name"))
_DIGITS: Final = re.compile(rb"[0-9]+")
_ALL_BITS, _SIGN = 2**64 - 1, 2**63


def sort_key(value: Datum) -> bytes:
    """Numbers come first, by value; then strings, in which `slot2` is before `slot10`; then the rest."""
    if type(value) in NUMBERS:
        bits = int.from_bytes(struct.pack(">d", value))
        return b"\1" + (bits ^ (_ALL_BITS if bits & _SIGN else _SIGN)).to_bytes(8)
    if not isinstance(value, str):
        return b"\3" + encode(show(value)) + b"\0"
    return (
        b"\2"
        + _DIGITS.sub(
            lambda m: b"0" + bytes([min(len(m[0].lstrip(b"0")) + 1, 255)]) + m[0].lstrip(b"0"), encode(value)
        )
        + b"\0"
    )


@dataclass
class Listing:
    """With no `order`, ads are sorted by `default_order`, as far as they have those attributes."""

    columns: list[tuple[str, Expr]] = field(default_factory=list)
    modifiers: str = ""
    format: Format | None = None
    attributes: list[str] | None = None
    limit: int | None = None
    order: list[Expr] = field(default_factory=list)
    counts: bool = False
    default_order: tuple[Expr, ...] = _BY_MACHINE
    environment: Environment = DEFAULT_ENVIRONMENT

    @property
    def is_chosen(self) -> bool:
        """Whether the user said how to print, so that a command's own table is not wanted."""
        return bool(self.columns or self.modifiers or self.format or self.attributes or self.counts)

    def write(self, tables: Iterable[AdTable], output: IO[bytes]) -> None:
        if "j" in self.modifiers:
            self.columns.insert(0, (" ID", parse('strcat(ClusterId, ".", ProcId)')))
        self._widths = [len(encode(heading)) for heading, _ in self.columns]
        tables = self._limited(tables)
        if self.counts:
            texts = self._counted(tables)
        elif self.columns and self.format is None:
            texts = self._lines(self._sorted(tables))
        else:
            texts = LAYOUTS[self.format or Format.LONG].framed(cells[0] for cells in self._sorted(tables))
        for text in texts:
            output.write(encode(text))

    def _limited(self, tables: Iterable[AdTable]) -> Iterator[AdTable]:
        room = self.limit
        for table in tables:
            yield table if room is None or len(table) <= room else table.take(slice(room))
            if room is not None and (room := room - len(table)) <= 0:
                return

    def _values(self, tree: Expr, table: AdTable) -> list[Datum]:
        return compile(tree).evaluate(table, environment=self.environment).datums

    def _column(self, number: int, table: AdTable) -> list[str]:
        tree, raw = self.columns[number][1], "r" in self.modifiers and self.columns[number][0] != " ID"
        values: list[Datum]
        if raw and isinstance(tree, Ref):
            column = table.column(tree.name)
            values = [
                unparse(column.tree(code) or Literal(UNDEFINED), old=True) for code in column.codes.tolist()
            ]
        else:
            values = [unparse(tree, old=True)] * len(table) if raw else self._values(tree, table)
        if "h" in self.modifiers:  # the tools measure only strings and numbers, and reals in new syntax
            measured = (v if isinstance(v, str) else show(v) for v in values if type(v) in (str, int, float))
            self._widths[number] = max(self._widths[number], *(len(encode(text)) for text in measured), 0)
        quoting = "V" in self.modifiers and not raw
        return [v if type(v) is str and not quoting else show(v, old=True) for v in values]

    def _rows(self, table: AdTable) -> Iterable[Cells]:
        if self.columns and (self.format is None or self.counts):
            return zip(*(self._column(number, table) for number in range(len(self.columns))), strict=True)
        text = LAYOUTS[self.format or Format.LONG].text
        if self.columns:
            rows = zip(*(map(tree_of, self._values(tree, table)) for _, tree in self.columns), strict=True)
            return (
                (text(zip((heading for heading, _ in self.columns), row, strict=True), False),)
                for row in rows
            )
        table = table if self.attributes is None else table.select(self.attributes)
        ads = (table.row(row).spelled_trees() for row in range(len(table)))
        return ((text(sorted(ad, key=lambda binding: binding[0].lower()), False),) for ad in ads)

    def _sorted(self, tables: Iterable[AdTable]) -> Iterator[Cells]:
        with closing(sqlite3.connect("")) as spill:
            spill.execute("CREATE TABLE ads (key BLOB, cells BLOB)")
            for table in tables:
                keys = zip(
                    *(map(sort_key, self._values(tree, table)) for tree in self.order or self.default_order),
                    strict=True,
                )
                rows = (encode("\0".join(cells)) for cells in self._rows(table))
                spill.executemany(
                    "INSERT INTO ads VALUES (?, ?)", ((b"".join(next(keys, ())), row) for row in rows)
                )
            for (cells,) in spill.execute("SELECT cells FROM ads ORDER BY key, rowid"):
                yield tuple(decode(cells).split("\0"))

    def _counted(self, tables: Iterable[AdTable]) -> Iterator[str]:
        if not self.columns:
            yield f"{sum(map(len, tables))}\n"
            return
        tally = Counter(cells for table in tables for cells in self._rows(table))
        ranked = sorted(tally.items(), key=lambda item: (-item[1], [sort_key(cell) for cell in item[0]]))
        self.columns.insert(0, ("Count", Literal(0)))
        self._widths.insert(0, max(len("Count"), len(str(tally.total()))))
        if self.format is None:
            yield from self._lines((str(count), *cells) for cells, count in ranked)
            return
        layout, names = LAYOUTS[self.format], [heading for heading, _ in self.columns]
        ads = (zip(names, (Literal(count), *map(Literal, cells)), strict=True) for cells, count in ranked)
        yield from layout.framed(layout.text(ad, False) for ad in ads)

    def _lines(self, rows: Iterable[Cells]) -> Iterator[str]:
        modifiers, headings = self.modifiers, tuple(heading for heading, _ in self.columns)
        comma = "," if "," in modifiers else "\n" if "n" in modifiers else ""
        gap = "\t" if "t" in modifiers else "" if "g" in modifiers and comma == "\n" else " "

        def line(cells: Iterable[str]) -> str:
            if "h" in modifiers:
                cells = tuple(cells)  # one that was not measured widens its column from its own line on
                self._widths = list(map(max, self._widths, (len(encode(cell)) for cell in cells)))
                cells = (
                    cell + " " * (width - len(encode(cell)))
                    for cell, width in zip(cells, self._widths, strict=True)
                )
            elif "l" in modifiers:
                cells = (f"{heading} = {cell}" for heading, cell in zip(headings, cells, strict=True))
            return "\n" * ("g" in modifiers) + (comma + gap).join(cells) + "\n"

        remaining = iter(rows)
        first = next(remaining, None)  # only now are the widths known
        if "h" in modifiers:
            yield line(headings)
        if first is not None:
            yield line(first)
            yield from map(line, remaining)

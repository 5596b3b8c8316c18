"""Printing tables of ads as `condor_status` does. Sorting spills to disk, so there may be any number."""

from __future__ import annotations

import re
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Final, TypeAlias

from classad.cli.terminal import escaping, printable
from classad.columnar import compile
from classad.formats import WRITERS, Format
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
"""What is printed for one ad: the text of each column, or the whole ad's text as the only cell."""

_BY_MACHINE: Final = (Ref("Machine"), Ref("Name"))
_JOB_ID_HEADING: Final = " ID"
_DIGITS: Final = re.compile(rb"[0-9]+")
_ALL_BITS, _SIGN_BIT = 2**64 - 1, 2**63


def sort_key(value: Datum) -> bytes:
    """Return bytes that sort as values should, also when the keys of several values are joined.

    Numbers come first, by value; then strings, in which `slot2` is before `slot10`; then the rest.
    """
    if type(value) in NUMBERS:
        # A double's bytes sort by value once its sign bit is flipped, or all its bits if it is negative.
        bits = int.from_bytes(struct.pack(">d", value))
        return b"\1" + (bits ^ (_ALL_BITS if bits & _SIGN_BIT else _SIGN_BIT)).to_bytes(8)
    if isinstance(value, str):
        return b"\2" + _DIGITS.sub(_digits_key, encode(value)) + b"\0"
    return b"\3" + encode(show(value)) + b"\0"


def _digits_key(match: re.Match[bytes]) -> bytes:
    """Put a number's length before its digits, so that a longer number sorts later."""
    digits = match[0].lstrip(b"0")
    return b"0" + bytes([min(len(digits) + 1, 255)]) + digits


@dataclass
class Listing:
    """How ads are to be printed, as the flags of a `condor_*` tool say it."""

    columns: list[tuple[str, Expr]] = field(default_factory=list)  # -af: each heading and its expression
    modifiers: str = ""  # the letters after -af:
    format: Format | None = None
    attributes: list[str] | None = None
    limit: int | None = None
    order: list[Expr] = field(default_factory=list)  # -sort, the most significant first
    counts: bool = False
    default_order: tuple[Expr, ...] = _BY_MACHINE  # used if `order` is empty
    environment: Environment = DEFAULT_ENVIRONMENT

    @property
    def is_chosen(self) -> bool:
        """Whether the user said how to print, so that a command's own table is not wanted."""
        return bool(self.columns or self.modifiers or self.format or self.attributes or self.counts)

    def write(self, tables: Iterable[AdTable], output: IO[bytes]) -> None:
        """Print the ads of all the tables as one listing. Control codes are escaped for a terminal, and only there."""
        stream = escaping(output)
        for text in _ListingPrinter(self, on_terminal=output.isatty()).texts(tables):
            stream.write(encode(text))


class _ListingPrinter:
    """One printing of a `Listing`. It adds the job id and count columns, and measures the columns' widths."""

    def __init__(self, listing: Listing, *, on_terminal: bool) -> None:
        self._listing, self._modifiers = listing, listing.modifiers
        self._writer = WRITERS[listing.format or Format.LONG]
        # The stream lets line breaks and tabs through, so those in a value are escaped here.
        self._escapes_cells = on_terminal and listing.format is None
        if on_terminal and listing.format in (None, Format.LONG):
            self._writer = self._writer._replace(text=_printable_long_text)
        self._columns = list(listing.columns)
        if "j" in listing.modifiers:
            self._columns.insert(0, (_JOB_ID_HEADING, parse('strcat(ClusterId, ".", ProcId)')))
        self._widths = [len(encode(heading)) for heading in self._headings]

    @property
    def _headings(self) -> list[str]:
        return [heading for heading, _ in self._columns]

    def texts(self, tables: Iterable[AdTable]) -> Iterator[str]:
        """Yield the output in pieces."""
        tables = _up_to_limit(tables, self._listing.limit)
        if self._listing.counts:
            return self._count_texts(tables)
        if self._columns and self._listing.format is None:
            return self._lines(self._sorted_rows(tables))
        return self._writer.framed(text for (text,) in self._sorted_rows(tables))

    def _values(self, tree: Expr, table: AdTable) -> list[Datum]:
        return compile(tree).evaluate(table, environment=self._listing.environment).datums

    def _column_cells(self, number: int, table: AdTable) -> list[str]:
        """Return one column's text for each ad, and widen the column to fit if it has a heading."""
        heading, tree = self._columns[number]
        unevaluated = "r" in self._modifiers and heading != _JOB_ID_HEADING
        values: Sequence[Datum] = _expression_texts(tree, table) if unevaluated else self._values(tree, table)
        quoting = "V" in self._modifiers and not unevaluated
        cells = [v if type(v) is str and not quoting else show(v, old=True) for v in values]
        if self._escapes_cells:
            values = [printable(v) if type(v) is str else v for v in values]
            cells = list(map(printable, cells))
        if "h" in self._modifiers:  # the tools measure only strings and numbers, and reals in new syntax
            measured = (v if isinstance(v, str) else show(v) for v in values if type(v) in (str, int, float))
            self._widths[number] = max([self._widths[number], *(len(encode(text)) for text in measured)])
        return cells

    def _rows(self, table: AdTable) -> Iterable[Cells]:
        """Return the cells of each ad of a table."""
        listing, ad_text = self._listing, self._writer.text
        if self._columns and (listing.format is None or listing.counts):
            return zip(*(self._column_cells(n, table) for n in range(len(self._columns))), strict=True)
        if self._columns:  # with a format, the columns are the attributes of an ad
            headings = self._headings
            rows = zip(*(map(tree_of, self._values(tree, table)) for _, tree in self._columns), strict=True)
            return ((ad_text(zip(headings, row, strict=True)),) for row in rows)
        table = table if listing.attributes is None else table.select(listing.attributes)
        ads = (table.row(row).spelled_trees() for row in range(len(table)))
        return ((ad_text(sorted(ad, key=lambda binding: binding[0].lower())),) for ad in ads)

    def _sorted_rows(self, tables: Iterable[AdTable]) -> Iterator[Cells]:
        """Yield the cells of every ad in order, through a temporary database that spills to disk."""
        order = self._listing.order or self._listing.default_order
        with closing(sqlite3.connect("")) as spill:
            spill.execute("CREATE TABLE ads (key BLOB, cells BLOB)")
            for table in tables:
                keys = zip(*(map(sort_key, self._values(tree, table)) for tree in order), strict=True)
                rows = (encode("\0".join(cells)) for cells in self._rows(table))
                keyed = ((b"".join(next(keys, ())), row) for row in rows)  # with no order there are no keys
                spill.executemany("INSERT INTO ads VALUES (?, ?)", keyed)
            for (cells,) in spill.execute("SELECT cells FROM ads ORDER BY key, rowid"):
                yield tuple(decode(cells).split("\0"))

    def _count_texts(self, tables: Iterable[AdTable]) -> Iterator[str]:
        """Yield the number of ads, or with columns each distinct row after its count, the commonest first."""
        if not self._columns:
            yield f"{sum(map(len, tables))}\n"
            return
        tally = Counter(cells for table in tables for cells in self._rows(table))
        ranked = sorted(tally, key=lambda cells: (-tally[cells], [sort_key(cell) for cell in cells]))
        self._columns.insert(0, ("Count", Literal(0)))
        self._widths.insert(0, max(len("Count"), len(str(tally.total()))))
        if self._listing.format is None:
            yield from self._lines((str(tally[cells]), *cells) for cells in ranked)
            return
        headings = self._headings
        ads = (zip(headings, (Literal(tally[cells]), *map(Literal, cells)), strict=True) for cells in ranked)
        yield from self._writer.framed(map(self._writer.text, ads))

    def _lines(self, rows: Iterable[Cells]) -> Iterator[str]:
        """Yield the lines of `-af`."""
        modifiers, headings = self._modifiers, self._headings
        separator, start = _separator(modifiers), "\n" if "g" in modifiers else ""

        def line(cells: Sequence[str]) -> str:
            if "h" in modifiers:
                cells = self._padded(cells)
            elif "l" in modifiers:
                cells = [f"{heading} = {cell}" for heading, cell in zip(headings, cells, strict=True)]
            return start + separator.join(cells) + "\n"

        remaining = iter(rows)
        first = next(remaining, None)  # sorting reads every ad, so only now are the widths known
        if "h" in modifiers:
            yield line(headings)
        if first is not None:
            yield line(first)
            yield from map(line, remaining)

    def _padded(self, cells: Sequence[str]) -> list[str]:
        """Pad cells to their columns. One that was not measured widens its column from its own line on."""
        sizes = [len(encode(cell)) for cell in cells]
        self._widths = list(map(max, self._widths, sizes))
        return [
            cell + " " * (width - size) for cell, size, width in zip(cells, sizes, self._widths, strict=True)
        ]


def _printable_long_text(bindings: Iterable[tuple[str, Expr]], exact: bool = False) -> str:
    lines = (WRITERS[Format.LONG].text([binding], exact) for binding in bindings)
    return "".join(printable(line.removesuffix("\n")) + "\n" for line in lines)


def _up_to_limit(tables: Iterable[AdTable], limit: int | None) -> Iterator[AdTable]:
    """Yield tables until they have held `limit` ads, and read none after that."""
    if limit is None:
        yield from tables
        return
    for table in tables:
        yield table if len(table) <= limit else table.take(slice(limit))
        limit -= len(table)
        if limit <= 0:
            return


def _expression_texts(tree: Expr, table: AdTable) -> list[str]:
    """Return what `-af:r` prints for each ad: a named attribute's expression, or else the tree itself."""
    if not isinstance(tree, Ref):
        return [unparse(tree, old=True)] * len(table)
    return [unparse(held or Literal(UNDEFINED), old=True) for held in table.column(tree.name).trees()]


def _separator(modifiers: str) -> str:
    """Return what stands between two cells of `-af`."""
    mark = "," if "," in modifiers else "\n" if "n" in modifiers else ""
    if "t" in modifiers:
        return mark + "\t"
    return mark if mark == "\n" and "g" in modifiers else mark + " "

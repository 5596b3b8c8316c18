"""The fast reader for large files of `-long`, JSON or new syntax.

Threads take turns to read a chunk, and each numbers the names and values of its chunks in tables of its own.
Kernels recognise the values that hold only literals. The parser checks the other distinct ones at once, so that
a bad file is refused as it is read.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Final, NamedTuple

import numpy as np

from classad import thresholds
from classad.columnar.io.chunks import Buffer, Chunk, ChunkReader
from classad.columnar.io.scanned_cells import ScannedCells
from classad.columnar.io.syntaxes import Syntax
from classad.columnar.io.text_table import TextTable, with_room
from classad.columnar.kernels import NEEDS_PARSER, PADDING, intern_ads, move_cells
from classad.columnar.storage import AdStore, Layouts, Offsets, group_rows
from classad.columnar.tags import Codes
from classad.errors import ParseError

_FOLLOWERS: Final = 1 << 13  # a power of two; names beyond it share their guesses


class _Rows(NamedTuple):
    """The ads of one chunk: the lines on which they begin, and their layouts and first cells in an interner."""

    offset: int
    interner: _Interner
    lines: Offsets
    layouts: Codes
    starts: Offsets


class _Interner:
    """The names, values, layouts and cells of the chunks that one thread has taken."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._names, self.values, self._layouts = TextTable(), TextTable(), TextTable()
        self._followers = np.zeros(_FOLLOWERS, np.int32)
        self.spellings: list[str] = []  # of each of the names
        self._cells: Codes = np.empty(0, np.int32)
        self._cell_count = 0

    @property
    def cells(self) -> Codes:
        return self._cells[: self._cell_count]

    def _more_cells(self, count: int) -> Codes:
        self._cells = with_room(self._cells, self._cell_count, count)
        self._cell_count += count
        return self._cells[self._cell_count - count : self._cell_count]

    def add(self, chunk: Chunk) -> _Rows:
        """Take in a chunk's ads. Raises `ParseError`, without a place, if a name or a value is not valid."""
        count, first_cell, first_value = len(chunk.spans), self._cell_count, len(self.values)
        names, layouts = np.empty(count + PADDING, np.int32), np.empty(len(chunk.ads), np.int32)
        tables = (
            self._names.arrays(count, chunk.size),
            self.values.arrays(count, chunk.size),
            self._layouts.arrays(len(layouts), names.nbytes),
        )
        arrays = self._followers, names, names.view(np.uint8), self._more_cells(count), layouts
        intern_ads(chunk.text, chunk.spans, chunk.ads, self._syntax.number, tables, *arrays)
        self.spellings += [
            self._syntax.name(self._names[n]) for n in range(len(self.spellings), len(self._names))
        ]
        for number in (
            (self.values.kinds[first_value : len(self.values)] == NEEDS_PARSER).nonzero()[0].tolist()
        ):
            self._syntax.value(self.values[first_value + number])
        ends, lines_above = chunk.ads.T.astype(np.int64)
        starts = first_cell + np.concatenate([[0], ends])[:-1]
        return _Rows(chunk.place.offset, self, chunk.place.line + lines_above, layouts, starts)

    def take_cells(self, other: _Interner) -> int:
        """Move another's values and cells to this one, and return where those cells now start."""
        first, count = self._cell_count, len(other.values)
        values, moved = self.values.arrays(count, other.values.size), self._more_cells(len(other.cells))
        move_cells(other.values.arrays(), other.cells, values, moved, np.empty(count + 1, np.int32))
        other.values, other._cells = TextTable(), np.empty(0, np.int32)
        return first

    def layout(self, number: int) -> Codes:
        """Return the names of a layout, as indices into `spellings`."""
        return np.frombuffer(self._layouts[number], np.int32)

    def names_with_expressions(self) -> set[str]:
        numbers = (self._names.kinds[: len(self._names)] == NEEDS_PARSER).nonzero()[0]
        return {self.spellings[number].lower() for number in numbers.tolist()}


class _Scan:
    """The reading of one stretch of a file, by several threads."""

    def __init__(self, reader: ChunkReader, max_bytes: int | None) -> None:
        self._reader, self._lock = reader, threading.Lock()
        self._last_offset = None if max_bytes is None else reader.place.offset + max(max_bytes, 1)
        self._is_stopped = False
        self.rows: list[_Rows] = []
        self.errors: dict[int, ParseError] = {}  # by the offset of their chunk

    def work(self, interner: _Interner, report: Callable[[int], None] | None = None) -> None:
        """Take chunks until there are no more, or until any thread has failed."""
        buffer = Buffer()
        try:
            while chunk := self._next_chunk(buffer):
                try:
                    self.rows.append(interner.add(chunk))
                except ParseError as error:
                    self._is_stopped = True
                    self.errors[chunk.place.offset] = self._reader.first_error(chunk) or error
                if report:
                    report(chunk.place.offset + chunk.size)
        finally:
            self._is_stopped = True

    def _next_chunk(self, buffer: Buffer) -> Chunk | None:
        with self._lock:
            is_full = self._last_offset is not None and self._reader.place.offset >= self._last_offset
            return None if self._is_stopped or is_full else self._reader.read(buffer)


def scan(
    reader: ChunkReader, max_bytes: int | None, report: Callable[[int], None]
) -> tuple[AdStore, Offsets]:
    """Read all the reader's chunks, or about `max_bytes`. Return the ads, and the line on which each begins.

    `report` is called, in this thread, with the offset reached.
    """
    stretch = _Scan(reader, max_bytes)
    ours, *others = (_Interner(reader.syntax) for _ in range(_thread_count()))
    with ThreadPoolExecutor(thread_name_prefix="classad-scanner") as pool:
        helpers = [pool.submit(stretch.work, interner) for interner in others]
        stretch.work(ours, report)
    if stretch.errors:
        raise stretch.errors[min(stretch.errors)]
    for helper in helpers:
        helper.result()
    report(reader.place.offset)
    return _merge(sorted(stretch.rows, key=lambda rows: rows.offset), ours, others, reader.syntax)


def _thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, thresholds.MAX_SCANNING_THREADS)


def _merge(
    chunks: list[_Rows], first: _Interner, others: list[_Interner], syntax: Syntax
) -> tuple[AdStore, Offsets]:
    """Make one store of the interners' chunks. It is the same whichever thread took which."""
    first_cells = {first: 0} | {other: first.take_cells(other) for other in others}
    arena, offsets, kinds, _, _ = first.values.arrays()
    count = len(first.values)
    cells = ScannedCells(first.cells, arena[: first.values.size], offsets[: count + 1], kinds[:count], syntax)
    starts = _joined([rows.starts + first_cells[rows.interner] for rows in chunks])
    with_expressions = {name for interner in first_cells for name in interner.names_with_expressions()}
    store = AdStore(*_merge_layouts(chunks, list(first_cells)), cells, starts, with_expressions)
    return store, _joined([rows.lines for rows in chunks])


def _merge_layouts(chunks: list[_Rows], interners: list[_Interner]) -> tuple[Layouts, Offsets]:
    """Return the layouts, with their names in the order of the file, and each ad's number among them."""
    index: dict[str, int] = {}
    renumbered = {
        interner: np.array([index.setdefault(name, len(index)) for name in interner.spellings], np.int32)
        for interner in interners
    }
    distinct: dict[bytes, int] = {}
    merged: dict[_Interner, dict[int, int]] = {interner: {} for interner in interners}
    layout_of: list[int] = []
    for rows in chunks:
        known, numbers = merged[rows.interner], rows.layouts.tolist()
        for number in dict.fromkeys(numbers):
            if number not in known:
                layout = renumbered[rows.interner].take(rows.interner.layout(number))
                known[number] = distinct.setdefault(layout.tobytes(), len(distinct))
        layout_of += map(known.__getitem__, numbers)
    names = np.frombuffer(b"".join(distinct), np.int32)
    offsets = np.cumsum([0, *map(len, distinct)]) // names.itemsize
    in_order, firsts = group_rows([names], len(names))
    spellings = list(map(list(index).__getitem__, names.take(firsts).tolist()))
    return Layouts(spellings, in_order.astype(np.int32), offsets), np.array(layout_of, np.int64)


def _joined(arrays: list[Offsets]) -> Offsets:
    return np.concatenate([np.empty(0, np.int64), *arrays])

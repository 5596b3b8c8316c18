"""The fast reader for large files of ads, in any format.

The work has two halves of about equal cost, each on a core of its own. A helper thread reads chunks, splits them
and numbers their names. The caller's thread follows it, and numbers their values. A pipe gets no helper, as an
interrupt or an error could not stop one that was waiting for the writer.

Kernels recognise the values that hold only literals. The parser checks the other distinct ones at once, so that
a bad file is refused as it is read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Final, NamedTuple

import numpy as np

from classad import thresholds
from classad.columnar.io.chunks import Buffer, Chunk, ChunkReader
from classad.columnar.io.read_ahead import read_ahead
from classad.columnar.io.scanned_cells import ScannedCells
from classad.columnar.io.syntaxes import Syntax
from classad.columnar.io.text_table import TextTable, with_room
from classad.columnar.kernels import NEEDS_PARSER, PADDING, intern_names, intern_values
from classad.columnar.storage import AdStore, Key, Layouts, Offsets, key_of_tree
from classad.columnar.tags import Codes, Tags

_CHUNKS_AHEAD: Final = 3
_FOLLOWERS: Final = 1 << 13  # a power of two; names beyond it share their guesses
_RECENT_VALUES: Final = 1 << 12  # a power of two
_BYTES_PER_CELL: Final = 16  # less than real files have


class _NamedChunk(NamedTuple):
    """A chunk, the number of each of its names and of each of its ads' layouts, and how many were known before."""

    chunk: Chunk
    names: Codes
    layouts: Codes
    known_names: int


class _Names:
    """The distinct names and layouts of the chunks so far."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax, self._names, self._layouts = syntax, TextTable(), TextTable()
        self._followers = np.zeros(_FOLLOWERS, np.int32)
        self.spellings: list[str] = []

    def add(self, chunk: Chunk) -> _NamedChunk:
        """Number a chunk's names. Raises `ParseError`, without a place, if one is not valid."""
        count = len(chunk.spans)
        numbers, layouts = np.empty(count + PADDING, np.int32), np.empty(len(chunk.ads), np.int32)
        known_names = self._names.arrays(count, chunk.size)
        known_layouts = self._layouts.arrays(len(layouts), numbers.nbytes)
        outputs = numbers, numbers.view(np.uint8), layouts
        intern_names(
            chunk.text, chunk.spans, chunk.ads, known_names, known_layouts, self._followers, *outputs
        )
        new = range(len(self.spellings), len(self._names))
        self.spellings += [self._syntax.name(self._names[number]) for number in new]
        return _NamedChunk(chunk, numbers[:count], layouts, new.start)

    def layouts(self) -> Layouts:
        runs = [self._layouts[number] for number in range(len(self._layouts))]
        numbers = np.frombuffer(b"".join(runs), np.int32)
        return Layouts(self.spellings, numbers, np.cumsum([0, *map(len, runs)]) // numbers.itemsize)


class _Values:
    """The distinct values of the chunks so far, and the cell of each of their attributes."""

    def __init__(self, syntax: Syntax, expected_bytes: int) -> None:
        # Room is made at once for as much as a real file may need, since growing would touch it all twice.
        cells = expected_bytes // _BYTES_PER_CELL
        self._syntax, self._values = syntax, TextTable(cells // 4, expected_bytes // 2)
        self._cells: Codes = np.empty(cells, np.int32)
        self._kinds: Tags = np.empty(0, np.uint8)
        self._recent = np.zeros(_RECENT_VALUES, np.int64)
        self._novelty = np.empty(0, np.uint8)
        self._parsed: dict[int, Key] = {}
        self._parsed_bytes = 0
        self.cell_count = 0
        self.kind_of_name: Tags = np.empty(0, np.uint8)  # the highest among its values

    def add(self, named: _NamedChunk) -> None:
        """Number a chunk's values. Raises `ParseError`, without a place, if one is not valid."""
        chunk, count, known = named.chunk, len(named.names), len(self._values)
        self._cells = with_room(self._cells, self.cell_count, count)
        self._kinds = with_room(self._kinds, known, count)
        self.kind_of_name = with_room(self.kind_of_name, named.known_names, count)
        self._novelty = with_room(self._novelty, named.known_names, count)
        table = self._values.arrays(count, chunk.size)
        outputs = self._novelty, self._kinds, self.kind_of_name, self._cells[self.cell_count :]
        intern_values(
            chunk.text, chunk.spans, named.names, self._syntax.number, table, self._recent, *outputs
        )
        self.cell_count += count
        for place in (self._kinds[known : len(self._values)] == NEEDS_PARSER).nonzero()[0].tolist():
            self._parse(known + place)

    def _parse(self, number: int) -> None:
        tree = self._syntax.value(text := self._values[number])
        self._parsed_bytes += len(text)
        if self._parsed_bytes <= thresholds.MAX_PARSED_BYTES_KEPT:
            self._parsed[~number] = key_of_tree(tree)

    def cells(self) -> ScannedCells:
        values, count = self._values, len(self._values)
        texts = values.arena[: values.size + PADDING], values.offsets[: count + 1], self._kinds[:count]
        return ScannedCells(self._cells[: self.cell_count], *texts, self._parsed, self._syntax)


def _reading(
    read: Callable[[Buffer], _NamedChunk | None], *, in_this_thread: bool
) -> AbstractContextManager[Iterator[_NamedChunk]]:
    if in_this_thread:
        return nullcontext(iter(partial(read, Buffer()), None))
    return read_ahead(read, [Buffer() for _ in range(_CHUNKS_AHEAD)])


def scan(
    reader: ChunkReader, max_bytes: int | None, report: Callable[[int], None]
) -> tuple[AdStore, Offsets]:
    """Read all the reader's chunks, or about `max_bytes`. Return the ads, and the line on which each begins.

    `report` is called, in this thread, with the offset reached.
    """
    names, values = _Names(reader.syntax), _Values(reader.syntax, min(reader.size, max_bytes or reader.size))
    first_offset = reader.place.offset

    def read(buffer: Buffer) -> _NamedChunk | None:
        is_full = max_bytes is not None and reader.place.offset - first_offset >= max(max_bytes, 1)
        if is_full or (chunk := reader.read(buffer)) is None:
            return None
        with reader.placing_errors(chunk):
            return names.add(chunk)

    rows = [np.empty((3, 0), np.int64)]  # for each ad: its layout, the end of its cells, and its line
    with _reading(read, in_this_thread=reader.may_stall) as chunks:
        for named in chunks:
            chunk, (ends, lines) = named.chunk, named.chunk.ads.T.astype(np.int64)
            rows.append(np.array([named.layouts, values.cell_count + ends, chunk.place.line + lines]))
            with reader.placing_errors(chunk):
                values.add(named)
            report(chunk.place.offset + chunk.size)
    layout_of, ends, lines = np.concatenate(rows, axis=1)
    starts = np.concatenate([[0], ends])[:-1]
    kinds = zip(names.spellings, values.kind_of_name, strict=False)
    with_expressions = {name.lower() for name, kind in kinds if kind == NEEDS_PARSER}
    return AdStore(names.layouts(), layout_of, values.cells(), starts, with_expressions), lines

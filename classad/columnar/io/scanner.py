"""The fast reader for large `-long` files.

Kernels number the file's distinct lines and recognise those that hold a plain literal. Only the remaining
distinct lines go to the parser.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from classad import thresholds
from classad.columnar import tags
from classad.columnar.kernels import (
    BLANK,
    NEEDS_PARSER,
    PADDING,
    Bytes,
    classify_lines,
    find_ads,
    gather_lines,
    number_lines,
    rehash,
    transpose_ads,
)
from classad.columnar.storage import (
    AdStore,
    ByColumn,
    Dictionary,
    Key,
    Offsets,
    key_of,
    key_of_tree,
    tree_of_key,
)
from classad.columnar.tags import Bits, Codes, Tags
from classad.errors import ParseError
from classad.formats import Line, read_line
from classad.model import Expr, decode
from classad.syntax import MAX_LENGTH


def _with_room(array: NDArray[Any], used: int, more: int) -> NDArray[Any]:
    """Return the array, or a larger copy, with room for `more` items. Pages that are never written cost nothing."""
    if used + more <= len(array):
        return array
    larger = np.empty(2 * (used + more), array.dtype)
    larger[:used] = array[:used]
    return larger


class _DistinctLines:
    """Numbers distinct lines, and keeps one copy of each: line i is `arena[offsets[i]:offsets[i + 1]]`."""

    def __init__(self) -> None:
        capacity = thresholds.INITIAL_DISTINCT_LINES
        self.count = self.lines_read = 0
        self.arena: Bytes = np.empty(0, np.uint8)
        self.offsets: Bits = np.zeros(capacity, np.int64)
        self._follower: Codes = np.zeros(capacity, np.int32)
        self._slots: Bits = np.zeros(2 * capacity, np.int64)
        self._numbers: Codes = np.empty(0, np.int32)

    @property
    def numbers(self) -> Codes:
        """The number of each line that has been added."""
        return self._numbers[: self.lines_read]

    def add(self, text: Bytes, end: int) -> None:
        """Number the lines of `text[:end]`, which ends in a newline and has padding after it."""
        self.arena = _with_room(self.arena, int(self.offsets[self.count]), end + PADDING)
        self._numbers, at = _with_room(self._numbers, self.lines_read, end), 0
        while at < end:
            if self.count + 1 >= len(self.offsets):
                self._grow()
            known = self._slots, self.arena, self.offsets, self._follower, self.count
            at, count, self.count = number_lines(text, at, end, self._numbers[self.lines_read :], *known)
            self.lines_read += count

    def _grow(self) -> None:
        self.offsets = np.pad(self.offsets, (0, 3 * len(self.offsets)))
        self._follower = np.pad(self._follower, (0, 3 * len(self._follower)))
        self._slots, old = np.zeros(2 * len(self.offsets), np.int64), self._slots
        rehash(old, self._slots)

    def line(self, number: int) -> bytes:
        return self.arena[self.offsets[number] : self.offsets[number + 1]].tobytes()


@dataclass(slots=True)
class _ScannedEntries:
    """The `EntryValues` of a scanned file, one for each distinct line.

    A value that is not in `bits` itself is still text: `lengths[entry]` bytes of `text`, from `bits[entry]`.
    """

    text: Bytes
    kinds: Tags
    bits: Bits
    lengths: Codes

    def source(self, entry: int) -> bytes:
        start = self.bits.item(entry)
        return self.text[start : start + self.lengths.item(entry)].tobytes()

    def key(self, entry: int) -> Key:
        kind = self.kinds.item(entry)
        if kind < tags.REAL:
            return self.bits.item(entry) if kind == tags.INTEGER else (kind, self.bits.item(entry))
        if kind < tags.TREE:
            return decode(self.source(entry)) if kind == tags.STRING else key_of(float(self.source(entry)))
        read = read_line(self.source(entry))
        assert not isinstance(read, Line)
        return key_of_tree(read[1])

    def tree(self, entry: int) -> Expr:
        tree = tree_of_key(self.key(entry))
        assert tree is not None
        return tree

    def expressions(self) -> NDArray[np.bool_]:
        mask: NDArray[np.bool_] = self.kinds == NEEDS_PARSER
        return mask

    def dictionary(self, entries: NDArray[np.intp]) -> Dictionary:
        kinds, bits = self.kinds[entries], self.bits[entries]

        def sources(places: NDArray[np.intp]) -> list[str]:
            starts, lengths = bits[places], self.lengths[entries[places]]
            text = np.empty(int(lengths.sum()) + len(places), np.uint8)
            gather_lines(self.text, starts, starts + lengths, text)
            return decode(text.tobytes()).split("\n")[:-1]

        reals, strings = np.flatnonzero(kinds == tags.REAL), np.flatnonzero(kinds == tags.STRING)
        if len(reals):
            bits[reals] = np.fromiter(map(float, sources(reals)), np.float64).view(np.int64)
        objects: list[Any] = sources(strings) if len(strings) else []
        bits[strings] = np.arange(len(strings))
        for place in np.flatnonzero(kinds >= tags.TREE).tolist():
            key = self.key(entries.item(place))
            if type(key) is int:
                kinds[place], bits[place] = tags.INTEGER, key
            elif isinstance(key, tuple):
                kinds[place], bits[place] = key
            else:
                kinds[place], bits[place] = tags.STRING if type(key) is str else tags.TREE, len(objects)
                objects.append(key)
        return Dictionary(kinds, bits, objects)


class Scanner:
    """Reads the ads of one stretch of a file, which begins after `lines_above` lines."""

    def __init__(self, file: str, lines_above: int = 0) -> None:
        self._file, self._above = file, lines_above
        self._lines = _DistinctLines()
        longest_read = max(thresholds.SCAN_CHUNK_BYTES, thresholds.MIN_SCANNED_BYTES)
        self._buffer = np.empty(longest_read + MAX_LENGTH + 2 * PADDING, np.uint8)
        self.bytes_read = 0

    @property
    def lines_read(self) -> int:
        return self._above + self._lines.lines_read

    def feed(self, stream: IO[bytes], start: bytes = b"") -> bool:
        """Scan `start`, or else a chunk of the stream, and the rest of its last line. Return False at the end."""
        buffer = self._buffer
        buffer[: len(start)] = np.frombuffer(start, np.uint8)
        end = len(start) or stream.readinto(buffer.data[: thresholds.SCAN_CHUNK_BYTES])  # type: ignore[attr-defined]
        if not end:
            return False
        if buffer[end - 1] != ord("\n"):
            rest = stream.readline(MAX_LENGTH + 1).removesuffix(b"\n")
            if len(rest) > MAX_LENGTH:
                line = self.lines_read + buffer[:end].tobytes().count(b"\n") + 1
                raise ParseError(f"the line is longer than {MAX_LENGTH:,} bytes", self._file, line, 1)
            buffer[end : end + len(rest) + 1] = np.frombuffer(rest + b"\n", np.uint8)
            end += len(rest) + 1
        self._lines.add(buffer, end)
        self.bytes_read += end
        return True

    def finish_ad(self, stream: IO[bytes]) -> None:
        """Read on to the end of the present ad."""
        while line := stream.readline(thresholds.SCAN_CHUNK_BYTES):
            self.feed(stream, line)
            if line.endswith(b"\n") and read_line(line, self._file, self.lines_read) is Line.SEPARATOR:
                return

    def store(self) -> tuple[AdStore, Offsets]:
        """Return the ads, and the line on which each begins. Nothing more can be fed after this."""
        held = self._lines.numbers
        entries, names = self._classify()
        spellings, spelling_of = self._spellings(names, entries, held)
        starts, stops = np.empty((2, len(held) // 2 + 1), np.int64)
        count = find_ads(held, entries.kinds, spelling_of, starts, stops)
        bounds = starts[:count].copy(), stops[:count].copy()
        return AdStore(held, bounds, entries, spelling_of, spellings, _transpose), bounds[0] + self._above + 1

    def _classify(self) -> tuple[_ScannedEntries, _DistinctLines]:
        """Split the distinct lines into their values and their names, and free the lines themselves."""
        arena, offsets, count = self._lines.arena, self._lines.offsets, self._lines.count
        self._lines = _DistinctLines()
        kinds, bits, lengths = np.empty(count, np.uint8), np.zeros(count, np.int64), np.zeros(count, np.int32)
        text, names = np.empty(int(offsets[count]) + PADDING, np.uint8), _DistinctLines()
        size, kept = classify_lines(
            arena, offsets, kinds, bits, lengths, text, thresholds.MAX_SCANNED_LINE_BYTES
        )
        names.add(text, size)
        return _ScannedEntries(arena[:kept].copy(), kinds, bits, lengths), names

    def _spellings(
        self, distinct: _DistinctLines, entries: _ScannedEntries, held: Codes
    ) -> tuple[list[str], Codes]:
        """Return the attributes' names in the file's order, and the index of each distinct line's name, or -1.

        This parses the lines that the kernel could not classify, and so raises the file's first syntax error.
        """
        numbers, kinds = distinct.numbers, entries.kinds
        spelled = [decode(distinct.line(number))[:-1] for number in range(distinct.count)]
        index = {name: number for number, name in enumerate(spelled)}
        for entry in np.flatnonzero(kinds == NEEDS_PARSER).tolist():
            try:
                read = read_line(entries.source(entry))
            except ParseError as error:
                line = self._above + int(np.argmax(held == entry)) + 1
                raise ParseError(error.cause, self._file, line, error.column) from None
            if not isinstance(read, Line):
                numbers[entry] = index.setdefault(read[0], len(index))
            elif read is Line.SEPARATOR:
                kinds[entry] = BLANK
        firsts = np.full(len(index), len(numbers), np.int32)
        np.minimum.at(firsts, numbers, np.arange(len(numbers), dtype=np.int32))
        spelled = list(index)
        order = [number for number in np.argsort(firsts).tolist() if spelled[number]]
        renumbered = np.full(len(index), -1, np.int32)
        renumbered[order] = np.arange(len(order))
        return [spelled[number] for number in order], renumbered[numbers]


def _transpose(
    held: Codes, starts: Offsets, ends: Offsets, column_of: Codes, code_of: Codes, count: int
) -> ByColumn:
    highest = max(len(starts), int(code_of.max(initial=0)))
    rows, codes = np.empty((2, len(held)), np.uint16 if highest <= thresholds.MAX_NARROW_INDEX else np.int32)
    offsets = np.zeros(count + 2, np.int64)
    transpose_ads(held, starts, ends, column_of, code_of, rows, codes, offsets)
    return ByColumn(rows, codes, offsets)

"""Reading a large `-long` file: kernels number its distinct lines, and only a few of those are parsed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from classad.columnar import tags
from classad.columnar.kernels import scanning
from classad.columnar.kernels.scanning import BLANK, PADDING, UNDECIDED, Bytes
from classad.columnar.storage.ad_store import Offsets, Store, Transposed
from classad.columnar.storage.column import Dictionary
from classad.columnar.storage.keys import Key, key_of, key_of_tree, tree_of_key
from classad.columnar.tags import Bits, Codes, Tags
from classad.errors import ParseError
from classad.formats import Line, read_line
from classad.model import Expr, decode
from classad.syntax import MAX_LENGTH

CHUNK = 1 << 21


def _with_room(array: NDArray[Any], used: int, more: int) -> NDArray[Any]:
    """Memory that is never written to costs nothing."""
    if used + more <= len(array):
        return array
    larger = np.empty(2 * (used + more), array.dtype)
    larger[:used] = array[:used]
    return larger


class DistinctLines:
    """Gives each distinct line a number, and keeps one copy of it."""

    def __init__(self) -> None:
        self.count = self.lines_read = 0
        self.arena: Bytes = np.empty(1 << 16, np.uint8)
        self.offsets: Bits = np.zeros(1 << 12, np.int64)
        self._follower: Codes = np.zeros(1 << 12, np.int32)
        self._slots: Bits = np.zeros(1 << 13, np.int64)
        self._numbers: Codes = np.empty(0, np.int32)

    @property
    def numbers(self) -> Codes:
        """Of all the lines so far."""
        return self._numbers[: self.lines_read]

    def add(self, text: Bytes, end: int) -> None:
        """Number the lines of `text[:end]`, which ends in a newline and has padding after it."""
        self.arena = _with_room(self.arena, int(self.offsets[self.count]), end + PADDING)
        self._numbers, at = _with_room(self._numbers, self.lines_read, end), 0
        while at < end:
            if self.count + 1 >= len(self.offsets):
                self._grow()
            known = self._slots, self.arena, self.offsets, self._follower, self.count
            at, count, self.count = scanning.number_lines(
                text, at, end, self._numbers[self.lines_read :], *known
            )
            self.lines_read += count

    def _grow(self) -> None:
        self.offsets = np.pad(self.offsets, (0, 3 * len(self.offsets)))
        self._follower = np.pad(self._follower, (0, 3 * len(self._follower)))
        self._slots, old = np.zeros(2 * len(self.offsets), np.int64), self._slots
        scanning.rehash(old, self._slots)

    def line(self, number: int) -> bytes:
        return self.arena[self.offsets[number] : self.offsets[number + 1]].tobytes()


@dataclass(slots=True)
class _ScannedEntries:
    text: Bytes
    kinds: Tags
    bits: Bits
    lengths: Codes

    def piece(self, entry: int) -> bytes:
        start = self.bits.item(entry)
        return self.text[start : start + self.lengths.item(entry)].tobytes()

    def key(self, entry: int) -> Key:
        kind = self.kinds.item(entry)
        if kind < tags.REAL:
            return self.bits.item(entry) if kind == tags.INTEGER else (kind, self.bits.item(entry))
        if kind < tags.TREE:
            return decode(self.piece(entry)) if kind == tags.STRING else key_of(float(self.piece(entry)))
        read = read_line(self.piece(entry))
        assert not isinstance(read, Line)
        return key_of_tree(read[1])

    def tree(self, entry: int) -> Expr:
        tree = tree_of_key(self.key(entry))
        assert tree is not None
        return tree

    def expressions(self) -> NDArray[np.bool_]:
        mask: NDArray[np.bool_] = self.kinds == UNDECIDED
        return mask

    def dictionary(self, entries: NDArray[np.intp]) -> Dictionary:
        kinds, bits = self.kinds[entries], self.bits[entries]

        def spellings(places: NDArray[np.intp]) -> list[str]:
            starts, lengths = bits[places], self.lengths[entries[places]]
            text = np.empty(int(lengths.sum()) + len(places), np.uint8)
            scanning.gather_lines(self.text, starts, starts + lengths, text)
            return decode(text.tobytes()).split("\n")[:-1]

        reals, strings = np.flatnonzero(kinds == tags.REAL), np.flatnonzero(kinds == tags.STRING)
        if len(reals):
            bits[reals] = np.fromiter(map(float, spellings(reals)), np.float64).view(np.int64)
        objects: list[Any] = spellings(strings) if len(strings) else []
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


class Scan:
    """The ads of one stretch of a file, which begins after `lines_above` lines."""

    def __init__(self, file: str, lines_above: int = 0) -> None:
        self._file, self._above = file, lines_above
        self._lines, self._buffer = DistinctLines(), np.empty(CHUNK + MAX_LENGTH + 2 * PADDING, np.uint8)
        self.size = 0

    @property
    def lines_read(self) -> int:
        return self._above + self._lines.lines_read

    def feed(self, stream: IO[bytes], start: bytes = b"") -> bool:
        """Take `start`, or else a chunk of the stream, and the rest of that line. False at the end."""
        buffer = self._buffer
        buffer[: len(start)] = np.frombuffer(start, np.uint8)
        end = len(start) or stream.readinto(buffer.data[:CHUNK])  # type: ignore[attr-defined]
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
        self.size += end
        return True

    def finish_ad(self, stream: IO[bytes]) -> None:
        """Read on to the end of the present ad."""
        while line := stream.readline(CHUNK):
            self.feed(stream, line)
            if line.endswith(b"\n") and read_line(line, self._file, self.lines_read) is Line.SEPARATOR:
                return

    def store(self) -> tuple[Store, Offsets]:
        """The ads, and the line on which each begins. Nothing more can be fed after this."""
        held, (entries, names) = self._lines.numbers, self._classified()
        spellings, spelling_of = self._spellings(names, entries, held)
        starts, stops = np.empty((2, len(held) // 2 + 1), np.int64)
        count = scanning.find_ads(held, entries.kinds, spelling_of, starts, stops)
        bounds = starts[:count].copy(), stops[:count].copy()
        return Store(held, bounds, entries, spelling_of, spellings, _transpose), bounds[0] + self._above + 1

    def _classified(self) -> tuple[_ScannedEntries, DistinctLines]:
        """The values and the names of the distinct lines, which are then let go."""
        arena, offsets, count = self._lines.arena, self._lines.offsets, self._lines.count
        self._lines = DistinctLines()
        kinds, bits, lengths = np.empty(count, np.uint8), np.zeros(count, np.int64), np.zeros(count, np.int32)
        text, names = np.empty(int(offsets[count]) + PADDING, np.uint8), DistinctLines()
        size, kept = scanning.classify(arena, offsets, kinds, bits, lengths, text)
        names.add(text, size)
        return _ScannedEntries(arena[:kept].copy(), kinds, bits, lengths), names

    def _spellings(
        self, distinct: DistinctLines, entries: _ScannedEntries, held: Codes
    ) -> tuple[list[str], Codes]:
        """The names in the order of the file, and each line's. This parses the lines left undecided."""
        numbers, kinds = distinct.numbers, entries.kinds
        spelled = [decode(distinct.line(number))[:-1] for number in range(distinct.count)]
        index = {name: number for number, name in enumerate(spelled)}
        for entry in np.flatnonzero(kinds == UNDECIDED).tolist():
            try:
                read = read_line(entries.piece(entry))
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
) -> Transposed:
    narrowest = np.uint16 if max(len(starts), code_of.max(initial=0)) < 2**16 else np.int32
    (rows, codes), offsets = np.empty((2, len(held)), narrowest), np.zeros(count + 2, np.int64)
    scanning.transpose(held, starts, ends, column_of, code_of, rows, codes, offsets)
    return rows, codes, offsets

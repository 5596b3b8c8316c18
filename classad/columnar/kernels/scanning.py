"""Kernels that number the distinct lines of a `-long` file, and recognise those that need no parser."""

from __future__ import annotations

from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.columnar.kernels.instructions import (
    load_word,
    multiply,
    shift_in_zeros,
    subtract,
    trailing_zeros,
)
from classad.columnar.kernels.jit import inline, kernel
from classad.columnar.tags import BOOLEAN, INTEGER, REAL, STRING, TREE, UNDEFINED, Bits, Codes, Tags

Bytes: TypeAlias = NDArray[np.uint8]

PADDING: Final = 16  # bytes that must follow the last line, since text is read eight at a time
# A line's kind is the tag of its value or one of these two. TREE marks a line that is known to be valid,
# and that is parsed only if it is read.
BLANK: Final = 9
NEEDS_PARSER: Final = 10

_ONES, _HIGH_BITS, _NEWLINES = 0x0101010101010101, 0x8080808080808080 - 2**64, 0x0A0A0A0A0A0A0A0A
_MIXER = 0x2545F4914F6CDD1D
_TAB, _NEWLINE, _RETURN, _SPACE, _QUOTE, _BACKSLASH = b'\t\n\r "\\'
_PLUS, _COMMA, _MINUS, _DOT, _ZERO, _NINE, _EQUALS, _UNDERSCORE, _OPEN, _CLOSE = b"+,-.09=_{}"
_A, _E, _Z = b"aez"
_TRUE, _FALSE, _UNDEFINE, _D = (
    int.from_bytes(word, "little") for word in (b"true", b"false", b"undefine", b"d")
)


@inline
def _word(text: Bytes, at: int) -> int:
    text[at + 7]  # costs nothing, but lets NUMBA_BOUNDSCHECK see the load
    return load_word(text, at)


@inline
def _low_bytes(word: int, count: int) -> int:
    return word & shift_in_zeros(-1, 64 - 8 * count)


@inline
def _copy(source: Bytes, start: int, end: int, target: Bytes, at: int) -> int:
    for i in range(end - start):
        target[np.uint64(at + i)] = source[np.uint64(start + i)]
    return at + end - start


@inline
def _length_and_hash(text: Bytes, start: int) -> tuple[int, int]:
    """Return the length of the line at `start`, with its newline, and a 31-bit hash of it."""
    at, mixed, newline = start, 0, 0
    while not newline:
        word = _word(text, at)
        others = word ^ _NEWLINES
        newline = subtract(others, _ONES) & ~others & _HIGH_BITS
        count = (trailing_zeros(newline) >> 3) + 1 if newline else 8
        product = multiply(mixed ^ _low_bytes(word, count), _MIXER)
        at, mixed = at + count, product ^ shift_in_zeros(product, 29)
    return at - start, shift_in_zeros(multiply(mixed, _MIXER), 33)


@inline
def _same(text: Bytes, start: int, arena: Bytes, held: int, length: int) -> bool:
    while length > 8:
        if _word(text, start) != _word(arena, held):
            return False
        start, held, length = start + 8, held + 8, length - 8
    return _low_bytes(_word(text, start) ^ _word(arena, held), length) == 0


@kernel("UniTuple(i8, 3)(u1[::1], i8, i8, i4[::1], i8[::1], u1[::1], i8[::1], i4[::1], i8)")
def number_lines(
    text: Bytes,
    at: int,
    end: int,
    numbers: Codes,
    slots: Bits,
    arena: Bytes,
    offsets: Bits,
    follower: Codes,
    known: int,
) -> tuple[int, int, int]:
    """Number the lines of `text[at:end]`, and copy the new ones into `arena`.

    `slots` is an open hash table of hash << 32 | number + 1. `follower` holds the line that last came after
    each line: most lines are that one again, and need no hashing. The work stops early if `offsets` is full.
    Returns where it stopped, how many lines it numbered, and how many distinct ones are known.
    """
    mask, count, number = len(slots) - 1, 0, 0
    while at < end and known + 1 < len(offsets):
        previous, number = number, int(follower[number]) + 0
        length = offsets[number + 1] - offsets[number]
        if not (0 < length <= end - at and _same(text, at, arena, offsets[number], length)):
            length, hashed = _length_and_hash(text, at)
            place = hashed & mask
            while True:
                slot = slots[place]
                number = (slot & 0xFFFFFFFF) - 1
                if slot == 0:
                    number, held = known, offsets[known]
                    _copy(text, at, at + length, arena, held)
                    follower[number] = follower[
                        follower[previous]
                    ]  # guess: what followed the line it replaces
                    known += 1
                    offsets[known], slots[place] = held + length, hashed << 32 | known
                    break
                if slot >> 32 == hashed and _same(text, at, arena, offsets[number], length):
                    break
                place = (place + 1) & mask
            follower[previous] = number
        numbers[count] = number
        at, count = at + length, count + 1
    return at, count, known


@kernel("void(i8[::1], i8[::1])")
def rehash(old: Bits, slots: Bits) -> None:
    mask = len(slots) - 1
    for slot in old:
        if slot:
            place = (slot >> 32) & mask
            while slots[place]:
                place = (place + 1) & mask
            slots[place] = slot


@inline
def _skip_spaces(text: Bytes, at: int) -> int:
    while text[at] == _SPACE or text[at] == _TAB:
        at += 1
    return at


@inline
def _skip_digits(text: Bytes, at: int) -> int:
    while _ZERO <= text[at] <= _NINE:
        at += 1
    return at


@inline
def _skip_name(text: Bytes, start: int) -> int:
    at = start
    while (
        _A <= (text[at] | 32) <= _Z or text[at] == _UNDERSCORE or (at > start and _ZERO <= text[at] <= _NINE)
    ):
        at += 1
    return at


@inline
def _number(text: Bytes, start: int) -> tuple[int, int, int]:
    first = start + 1 if text[start] == _MINUS else start
    at = _skip_digits(text, first)
    if not 0 < at - first <= 18 or (text[first] == _ZERO and at - first > 1):
        return NEEDS_PARSER, 0, at
    if text[at] != _DOT:
        value = 0
        for i in range(first, at):
            value = value * 10 + (text[i] - _ZERO)
        return INTEGER, -value if first > start else value, at
    end = _skip_digits(text, at + 1)
    if end == at + 1:
        return NEEDS_PARSER, 0, end
    if (text[end] | 32) == _E and (text[end + 1] == _PLUS or text[end + 1] == _MINUS):
        at, end = end + 2, _skip_digits(text, end + 2)
        if not 0 < end - at <= 2:
            return NEEDS_PARSER, 0, end
    return REAL, 0, end


@inline
def _string(text: Bytes, start: int) -> tuple[int, int, int]:
    """Scan a string. Of escapes it knows only an inner quote; the rest have rules that are the parser's."""
    at, kind = start + 1, STRING
    while text[at] != _QUOTE:
        if text[at] < _SPACE:
            return NEEDS_PARSER, 0, at
        if text[at] == _BACKSLASH:
            if text[at + 1] != _QUOTE:
                return NEEDS_PARSER, 0, at
            at, kind = at + 1, TREE
        at += 1
    return kind, 0, at + 1


@inline
def _literal(text: Bytes, at: int) -> tuple[int, int, int]:
    """Return the kind, the bits and the end of the literal at `at`."""
    word = _word(text, at)
    if text[at] == _QUOTE:
        return _string(text, at)
    if _low_bytes(word, 4) == _TRUE:
        return BOOLEAN, 1, at + 4
    if _low_bytes(word, 5) == _FALSE:
        return BOOLEAN, 0, at + 5
    if word == _UNDEFINE and text[at + 8] == _D:
        return UNDEFINED, 0, at + 9
    return _number(text, at)


@inline
def _flat_list(text: Bytes, at: int) -> tuple[int, int, int]:
    while True:
        kind, _, at = _literal(text, _skip_spaces(text, at + 1))
        at = _skip_spaces(text, at)
        if kind == NEEDS_PARSER or (text[at] != _COMMA and text[at] != _CLOSE):
            return NEEDS_PARSER, 0, at
        if text[at] == _CLOSE:
            return TREE, 0, at + 1


@inline
def _at_end_of_line(text: Bytes, at: int) -> bool:
    at = _skip_spaces(text, at)
    return bool(text[at] == _NEWLINE or (text[at] == _RETURN and text[at + 1] == _NEWLINE))


@kernel("UniTuple(i8, 2)(u1[::1], i8[::1], u1[::1], i8[::1], i4[::1], u1[::1], i8)")
def classify_lines(
    arena: Bytes, offsets: Bits, kinds: Tags, bits: Bits, lengths: Codes, names: Bytes, max_line: int
) -> tuple[int, int]:
    """Find each line's kind, and write its name as a line of `names`, which is empty if it needs the parser.

    The text that is still needed moves to the front of the arena, where it starts at `bits`: that of a real or
    a string, or the whole of a line for the parser. Returns the size of `names`, and that of this text.
    """
    written = kept = 0
    for line in range(len(kinds)):
        start, stop = offsets[line], offsets[line + 1]
        name_end = _skip_name(arena, start)
        at = _skip_spaces(arena, name_end)
        kinds[line] = BLANK if _at_end_of_line(arena, start) else NEEDS_PARSER
        if name_end > start and arena[at] == _EQUALS and stop - start <= max_line:
            at = _skip_spaces(arena, at + 1)
            kind, value, end = _flat_list(arena, at) if arena[at] == _OPEN else _literal(arena, at)
            if kind != NEEDS_PARSER and _at_end_of_line(arena, end):
                kinds[line], bits[line] = kind, value
                written = _copy(arena, start, name_end, names, written)
                if kind != TREE:
                    start, stop = at + (kind == STRING), end - (kind == STRING)
        names[written] = _NEWLINE
        written += 1
        if kinds[line] >= REAL:
            bits[line], lengths[line] = kept, stop - start
            kept = _copy(arena, start, stop, arena, kept)
    return written, kept


@kernel(
    *(f"void(i4[::1], i8[::1], i8[::1], i4[::1], i4[::1], {n}[::1], {n}[::1], i8[::1])" for n in ("u2", "i4"))
)
def transpose_ads(
    held: Codes,
    starts: Bits,
    ends: Bits,
    column_of: Codes,
    code_of: Codes,
    rows: NDArray[Any],
    codes: NDArray[Any],
    offsets: Bits,
) -> None:
    """Sort the ads' attributes by column, with a counting sort. `offsets` comes as zeros, two more than the columns."""
    for row in range(len(starts)):
        for at in range(starts[row], ends[row]):
            column = column_of[held[at]]
            if column >= 0:
                offsets[column + 2] += 1
    for column in range(2, len(offsets)):
        offsets[column] += offsets[column - 1]
    for row in range(len(starts)):
        for at in range(starts[row], ends[row]):
            column = column_of[held[at]]
            if column >= 0:
                place = offsets[column + 1]
                rows[place], codes[place], offsets[column + 1] = row, code_of[held[at]], place + 1


@kernel("i8(i4[::1], u1[::1], i4[::1], i8[::1], i8[::1])")
def find_ads(held: Codes, kinds: Tags, spelling_of: Codes, starts: Bits, ends: Bits) -> int:
    """Write the bounds of each ad, from its first attribute to the next blank line. Return how many there are."""
    count, inside = 0, False
    for at in range(len(held)):
        if inside and kinds[held[at]] == BLANK:
            ends[count - 1], inside = at, False
        elif not inside and spelling_of[held[at]] >= 0:
            starts[count], ends[count] = at, len(held)
            count, inside = count + 1, True
    return count


@kernel("void(u1[::1], i8[::1], i8[::1], u1[::1])")
def gather_lines(arena: Bytes, starts: Bits, ends: Bits, text: Bytes) -> None:
    """Copy pieces of the arena into `text`, each with a newline after it."""
    written = 0
    for piece in range(len(starts)):
        written = _copy(arena, starts[piece], ends[piece], text, written)
        text[written] = _NEWLINE
        written += 1

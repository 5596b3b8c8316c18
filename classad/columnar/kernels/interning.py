"""The kernels that turn the names and values of a file into numbers, and those numbers into columns.

A *cell* is the value of one attribute of one ad, in 32 bits. A small integer is its own cell. Any other value
is `~n`, where n numbers its text. A text that comes again has, as a rule, the same number.
"""

from __future__ import annotations

from typing import Final, TypeAlias

import numpy as np

from classad.columnar.kernels.instructions import select
from classad.columnar.kernels.jit import inline, kernel
from classad.columnar.kernels.literals import NEEDS_PARSER, bits_of, kind_of_value, small_integer
from classad.columnar.kernels.text import (
    NEWLINE,
    XML_SYNTAX,
    AdRows,
    Bytes,
    Spans,
    copy_text,
    hash_of_integer,
    hash_of_text,
    same_text,
)
from classad.columnar.kernels.xml_literals import kind_of_xml
from classad.columnar.tags import INTEGER, REAL, STRING, Bits, Codes, Tags

TextArrays: TypeAlias = tuple[Bytes, Bits, Bits, Bits]
"""A table of texts: `arena`, `offsets`, `slots`, and the counts of texts and of slots in use.

Text n starts at `arena[offsets[n]]`, and has a NUL after it. `slots` is an open hash table of hash << 32 | n + 1.
"""
_TEXTS: Final = "Tuple((u1[::1], i8[::1], i8[::1], i8[::1]))"
_LOW_HALF: Final = 0xFFFFFFFF
_ABSENT: Final = -(2**31)  # no value has this cell
_SAMPLED_HASHES: Final = 2**31 // 32
_NOVEL: Final = 32  # which takes about a thousand distinct values


@inline
def _is_text(texts: TextArrays, number: int, text: Bytes, start: int, end: int) -> bool:
    arena, offsets, _, _ = texts
    held = offsets[number]
    return bool(
        offsets[number + 1] - held - 1 == end - start and same_text(text, start, arena, held, end - start)
    )


@inline
def _append(texts: TextArrays, text: Bytes, start: int, end: int) -> int:
    arena, offsets, _, counts = texts
    number = int(counts[0])
    stop = copy_text(text, start, end, arena, offsets[number])
    arena[stop], offsets[number + 1], counts[0] = 0, stop + 1, number + 1
    return number


@inline
def _intern(texts: TextArrays, text: Bytes, start: int, end: int, hashed: int) -> int:
    """Return the number of `text[start:end]`, which has this hash, in a table that has room for it."""
    _, _, slots, counts = texts
    mask = len(slots) - 1
    place = hashed & mask
    while slots[place]:
        number = int(slots[place] & _LOW_HALF) - 1
        if slots[place] >> 32 == hashed and _is_text(texts, number, text, start, end):
            return number
        place = (place + 1) & mask
    number = _append(texts, text, start, end)
    slots[place], counts[1] = hashed << 32 | number + 1, counts[1] + 1
    return number


@kernel(f"void(u1[::1], i4[:, ::1], i4[:, ::1], {_TEXTS}, {_TEXTS}, i4[::1], i4[::1], u1[::1], i4[::1])")
def intern_names(
    text: Bytes,
    spans: Spans,
    ads: AdRows,
    names: TextArrays,
    layouts: TextArrays,
    followers: Codes,
    numbers: Codes,
    bytes_of_numbers: Bytes,
    layout_numbers: Codes,
) -> None:
    """Write the number of each span's name, and that of each ad's layout, which is its run of those numbers.

    `followers` has the name that last came after each name: most are that one again, and need no hashing.
    """
    name, mask = 0, len(followers) - 1
    for row in range(len(spans)):
        previous, name = name & mask, int(followers[name & mask])
        start, end = spans[row, 0], spans[row, 1]
        if not _is_text(names, name, text, start, end):
            name = followers[previous] = _intern(names, text, start, end, hash_of_text(text, start, end))
        numbers[row] = name
    end = 0
    for ad in range(len(ads)):
        start, end = end, numbers.itemsize * ads[ad, 0]
        hashed = hash_of_text(bytes_of_numbers, start, end)
        layout_numbers[ad] = _intern(layouts, bytes_of_numbers, start, end, hashed)


@kernel(f"void(u1[::1], i4[:, ::1], i4[::1], i8, {_TEXTS}, i8[::1], u1[::1], u1[::1], u1[::1], i4[::1])")
def intern_values(
    text: Bytes,
    spans: Spans,
    names: Codes,
    syntax: int,
    values: TextArrays,
    recent: Bits,
    novelty: Bytes,
    kinds: Tags,
    kind_of_name: Tags,
    cells: Codes,
) -> None:
    """Write the cell of each span, the kind of each new value, and the highest kind that each name has had.

    Many attributes are measurements or ids, whose values never come again. They would swell the hash table beyond
    the processor's cache. So while a name's `novelty` is high, most of its values are looked up only in `recent`,
    which forgets. A sample, chosen by hash, still goes to the table, and shows when they begin to repeat.
    """
    arena, offsets, _, counts = values
    for row in range(len(spans)):
        start, end, name = spans[row, 2], spans[row, 3], names[row]
        cell = small_integer(text, start, end)
        if cell < 0:
            hashed, known = hash_of_text(text, start, end), counts[0]
            is_sample = hashed < _SAMPLED_HASHES
            if novelty[name] >= _NOVEL and not is_sample and kind_of_name[name] != NEEDS_PARSER:
                place = hashed & (len(recent) - 1)
                number = int(recent[place] & _LOW_HALF)
                if recent[place] >> 32 != hashed or not _is_text(values, number, text, start, end):
                    number = _append(values, text, start, end)
                    recent[place] = hashed << 32 | number
            else:
                number = _intern(values, text, start, end, hashed)
                if is_sample:
                    step = 1 if number == known else -1
                    novelty[name] = min(max(novelty[name] + step, 0), 2 * _NOVEL)
            if number == known:
                start, end = offsets[number], offsets[number + 1] - 1
                is_xml = syntax == XML_SYNTAX
                kinds[number] = (
                    kind_of_xml(arena, start, end) if is_xml else kind_of_value(arena, start, end, syntax)
                )
            kind_of_name[name] = max(kind_of_name[name], kinds[number])
            cell = ~number
        cells[row] = cell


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
def _gather_cells(cells: Codes, starts: Bits, layout_of: Bits, places: Bits, gathered: Codes) -> None:
    """The cells lie far apart. With no branch in this loop, the processor waits for many of them at once."""
    for row in range(len(starts)):
        place = places[np.uint64(layout_of[row])]
        cell = cells[np.uint64(select(place < 0, 0, starts[row] + place))]
        gathered[row] = select(place < 0, _ABSENT, cell)


@inline
def _number_cells(codes: Codes, slots: Codes, distinct: Codes) -> int:
    """Replace cells by their codes, and return the highest, or -1 if `distinct` has no room for them."""
    mask, count, code, previous = len(slots) - 1, 0, 0, _ABSENT
    for row in range(len(codes)):
        cell = codes[row]
        if cell == _ABSENT:
            code = 0
        elif cell != previous:
            place = np.uint64(hash_of_integer(cell) & mask)
            while slots[place] and distinct[np.uint64(slots[place] - 1)] != cell:
                place = np.uint64((np.int64(place) + 1) & mask)
            if not slots[place]:
                if count == len(distinct):
                    return -1
                distinct[count], slots[place], count = cell, count + 1, count + 1
            code = slots[place]
        codes[row], previous = code, cell
    return count


@kernel(
    "UniTuple(i8, 2)(i4[::1], u1[::1], i8[::1], u1[::1], i8[::1], i8[::1], i8[::1],"
    " i4[::1], i4[::1], i4[::1], u1[::1], i8[::1])"
)
def encode_column(
    cells: Codes,
    arena: Bytes,
    offsets: Bits,
    kinds: Tags,
    starts: Bits,
    layout_of: Bits,
    places: Bits,
    slots: Codes,
    codes: Codes,
    distinct: Codes,
    tags: Tags,
    bits: Bits,
) -> tuple[int, int]:
    """Write the codes of the cells that the ads have at their layouts' `places`, and a dictionary for them.

    The dictionary is the `distinct` cells with their kinds and, if they are not text, their bits. `slots` comes
    as zeros. Returns the dictionary's size, or -1 if it does not fit, and the most bytes that its texts take.
    """
    _gather_cells(cells, starts, layout_of, places, codes)
    count, size = _number_cells(codes, slots, distinct), 0
    for code in range(count):
        number = ~distinct[code]
        if number < 0:
            tags[code], bits[code] = INTEGER, distinct[code]
        else:
            start, end = offsets[number], offsets[number + 1] - 1
            tags[code] = kinds[number]
            bits[code] = bits_of(arena, start, end, kinds[number]) if kinds[number] < REAL else 0
            size += end - start + 1
    return count, size


@kernel("i8(i4[::1], u1[::1], i8[::1], i8, u1[::1])")
def gather_texts(cells: Codes, arena: Bytes, offsets: Bits, kind: int, lines: Bytes) -> int:
    """Write the texts of cells of one kind as lines, without a string's quotes. Return their size."""
    written, quotes = 0, int(kind == STRING)
    for cell in cells:
        written = copy_text(arena, offsets[~cell] + quotes, offsets[~cell + 1] - 1 - quotes, lines, written)
        lines[written] = NEWLINE
        written += 1
    return written

"""Searching, comparing and hashing bytes, many at a time. The kernels that read files are built of these.

A subscript that stands alone, before an unchecked load, costs nothing but lets NUMBA_BOUNDSCHECK see that load.
"""

from __future__ import annotations

from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.columnar.kernels.instructions import (
    bytes_between,
    copy_block,
    count_ones,
    different_bytes,
    equal_bytes,
    folded_product,
    load_word,
    shift_in_zeros,
    subtract,
    trailing_zeros,
)
from classad.columnar.kernels.jit import inline

Bytes: TypeAlias = NDArray[np.uint8]
Spans: TypeAlias = NDArray[np.int32]
"""A row for each attribute: the start and the end of its name, and those of its value."""
AdRows: TypeAlias = NDArray[np.int32]
"""A row for each ad: where its spans end, and how many lines of the text are above it."""

BLOCK: Final = 64
PADDING: Final = 2 * BLOCK  # bytes that must follow a text, since it is read a block at a time
OLD_SYNTAX: Final = 0
NEW_SYNTAX: Final = 1
JSON_SYNTAX: Final = 2
XML_SYNTAX: Final = 3

TAB, NEWLINE, RETURN, SPACE, QUOTE, APOSTROPHE, BACKSLASH = b"\t\n\r \"'\\"
COMMA, SEMICOLON, COLON, EQUALS, SLASH, STAR = b",;:=/*"
OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET = b"{}[]"

_HASH, _MINUS, _DOT, _ZERO, _NINE, _A, _Z, _UNDERSCORE = b"#-.09az_"
_BYTE_ORDER_MARK = int.from_bytes("\ufeff".encode(), "little")
_MIXER, _OTHER_MIXER = 0x2545F4914F6CDD1D, 0x1E3779B97F4A7C15


@inline
def word_at(text: Bytes, at: int) -> int:
    text[at + 7]
    return load_word(text, at)


@inline
def low_bytes(word: int, count: int) -> int:
    """Keep the first `count` bytes of a word: none if that is negative, and all if it is above eight."""
    half = 4 * min(max(count, 0), 8)  # one shift by 64 would be undefined
    return word & subtract(1 << half << half, 1)


@inline
def find_either(text: Bytes, at: int, end: int, one: int, other: int) -> int:
    """Return where the first of two bytes is, from `at` on, or `end` if neither is before that."""
    while at < end:
        text[at + BLOCK - 1]
        found = equal_bytes(text, at, one) | equal_bytes(text, at, other)
        if found:
            return min(at + trailing_zeros(found), end)
        at += BLOCK
    return end


@inline
def end_of_line(text: Bytes, at: int, end: int) -> int:
    return find_either(text, at, end, NEWLINE, NEWLINE)


@inline
def same_text(one: Bytes, at: int, other: Bytes, other_at: int, length: int) -> bool:
    while True:
        one[at + BLOCK - 1], other[other_at + BLOCK - 1]
        alike = trailing_zeros(different_bytes(one, at, other, other_at))
        if alike < BLOCK or length <= BLOCK:
            return alike >= length
        at, other_at, length = at + BLOCK, other_at + BLOCK, length - BLOCK


@inline
def hash_of_integer(number: int) -> int:
    return shift_in_zeros(folded_product(number, _MIXER), 1)


@inline
def hash_of_text(text: Bytes, at: int, end: int) -> int:
    """Return a hash of 31 bits."""
    mixed = end - at
    while end - at > 16:
        mixed = folded_product(word_at(text, at) ^ _MIXER, word_at(text, at + 8) ^ mixed ^ _OTHER_MIXER)
        at += 16
    first, second = low_bytes(word_at(text, at), end - at), low_bytes(word_at(text, at + 8), end - at - 8)
    return hash_of_integer(folded_product(first ^ _MIXER, second ^ mixed ^ _OTHER_MIXER)) & 0x7FFFFFFF


@inline
def copy_text(source: Bytes, start: int, end: int, target: Bytes, at: int) -> int:
    """Copy a piece of `source` to `target[at:]`, and return where it ends there. Up to a block more is overwritten."""
    for done in range(0, end - start, BLOCK):
        source[start + done + BLOCK - 1], target[at + done + BLOCK - 1]
        copy_block(source, start + done, target, at + done)
    return at + end - start


@inline
def is_space(byte: int) -> bool:
    return byte == SPACE or TAB <= byte <= RETURN


@inline
def is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


@inline
def is_letter(byte: int) -> bool:
    """Return whether a name may begin with this byte."""
    return _A <= (byte | 32) <= _Z or byte == _UNDERSCORE


@inline
def skip_byte_order_mark(text: Bytes, at: int) -> int:
    return at + 3 if low_bytes(word_at(text, at), 3) == _BYTE_ORDER_MARK else at


@inline
def begins_banner(text: Bytes, at: int) -> bool:
    """Return whether `***` or `--` is here, as in the lines that HTCondor's tools print between ads."""
    return bool(text[at] == text[at + 1] and (text[at] == _MINUS or text[at] == text[at + 2] == STAR))


@inline
def begins_comment(text: Bytes, at: int) -> bool:
    return bool(text[at] == _HASH or text[at] == text[at + 1] == SLASH)


@inline
def write_span(spans: Spans, row: int, name: int, name_end: int, value: int, value_end: int) -> None:
    spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3] = name, name_end, value, value_end


@inline
def count_lines(text: Bytes, at: int, end: int) -> int:
    count = 0
    while at < end:
        text[at + BLOCK - 1]
        count += count_ones(equal_bytes(text, at, NEWLINE) << max(at + BLOCK - end, 0))
        at += BLOCK
    return count


@inline
def word_bytes(text: Bytes, at: int, dots: bool) -> int:
    """Return a bit for each letter, digit, underscore and, if they are wanted, dot of a block."""
    text[at + BLOCK - 1]
    letters = bytes_between(text, at, _A, _Z) | bytes_between(text, at, _A - 32, _Z - 32)
    others = bytes_between(text, at, _ZERO, _NINE) | equal_bytes(text, at, _UNDERSCORE)
    return letters | others | (equal_bytes(text, at, _DOT) if dots else 0)


@inline
def skip_word(text: Bytes, at: int, dots: bool) -> int:
    """Skip up to a block of `word_bytes`."""
    return at + trailing_zeros(~word_bytes(text, at, dots))


@inline
def skip_digits(text: Bytes, at: int) -> int:
    """Skip up to a block of digits."""
    text[at + BLOCK - 1]
    return at + trailing_zeros(~bytes_between(text, at, _ZERO, _NINE))


@inline
def skip_plain_characters(text: Bytes, at: int) -> int:
    """Return where the next quote, backslash or control code is. There must be one."""
    while True:
        text[at + BLOCK - 1]
        found = (
            equal_bytes(text, at, QUOTE)
            | equal_bytes(text, at, BACKSLASH)
            | bytes_between(text, at, 0, SPACE - 1)
        )
        if found:
            return at + trailing_zeros(found)
        at += BLOCK

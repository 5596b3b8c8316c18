"""Recognising the values that need no parser: literals, and lists and ads that hold nothing else.

What is recognised here is certainly valid. The rest is left to the parser, which knows all the rules.
"""

from __future__ import annotations

from typing import Final

from classad.columnar.kernels.instructions import multiply, shift_in_zeros
from classad.columnar.kernels.jit import inline
from classad.columnar.kernels.text import (
    BACKSLASH,
    CLOSE_BRACE,
    CLOSE_BRACKET,
    COLON,
    COMMA,
    EQUALS,
    JSON_SYNTAX,
    NEWLINE,
    OLD_SYNTAX,
    OPEN_BRACE,
    OPEN_BRACKET,
    QUOTE,
    RETURN,
    SEMICOLON,
    SPACE,
    TAB,
    Bytes,
    is_digit,
    is_letter,
    low_bytes,
    skip_digits,
    skip_plain_characters,
    skip_word,
    word_at,
)
from classad.columnar.tags import BOOLEAN, INTEGER, REAL, STRING, TREE, UNDEFINED

# A value's kind is its tag, or this. TREE marks one that is valid, and that is parsed only if it is read.
NEEDS_PARSER: Final = 9


def word_of(text: str) -> int:
    return int.from_bytes(text[:8].encode(), "little")


_PLUS, _MINUS, _DOT, _ZERO, _D, _E, _T = b"+-.0det"
_TRUE, _FALSE, _NULL, _UNDEFINE, _JSON_MARK = map(
    word_of, ("true", "false", "null", "undefined", r'"\/Expr(')
)
_RESERVED_WORDS = tuple(map(word_of, "true false undefined error is isnt parent".split()))  # their starts
_PLAIN_ESCAPES = tuple(b'"\\/bfnrt')  # in both JSON and new syntax
_LOWER_CASE, _ZEROS, _ABOVE_NINE = (int.from_bytes(bytes([byte] * 8), "little") for byte in (32, _ZERO, 118))
_HIGH_BITS = 0x8080808080808080 - 2**64
_MAX_SMALL_INTEGER = 2**31 - 1
MAX_NESTING = 32


@inline
def ad_punctuation(syntax: int) -> tuple[int, int, int, int]:
    """Return the bytes that open and close an ad, that follow a name, and that follow a value."""
    if syntax == JSON_SYNTAX:
        return OPEN_BRACE, CLOSE_BRACE, COLON, COMMA
    return OPEN_BRACKET, CLOSE_BRACKET, EQUALS, SEMICOLON


@inline
def list_brackets(syntax: int) -> tuple[int, int]:
    return (OPEN_BRACKET, CLOSE_BRACKET) if syntax == JSON_SYNTAX else (OPEN_BRACE, CLOSE_BRACE)


@inline
def small_integer(text: Bytes, start: int, end: int) -> int:
    """Return the value of a text that is an integer from 0 to 2**31 - 1, or else -1."""
    length = end - start
    if length > 10 or (text[start] == _ZERO and length > 1):
        return -1
    # The first eight digits are checked and added up all at once.
    digits = (word_at(text, start) ^ _ZEROS) << (64 - 8 * min(length, 8))
    if ((digits & ~_HIGH_BITS) + _ABOVE_NINE | digits) & _HIGH_BITS:
        return -1
    pairs = shift_in_zeros(multiply(digits, 10 << 8 | 1), 8) & 0x00FF00FF00FF00FF
    fours = shift_in_zeros(multiply(pairs, 100 << 16 | 1), 16) & 0x0000FFFF0000FFFF
    value = shift_in_zeros(multiply(fours, 10_000 << 32 | 1), 32)
    for at in range(start + 8, end):
        if not is_digit(text[at]):
            return -1
        value = value * 10 + (text[at] - _ZERO)
    return value if value <= _MAX_SMALL_INTEGER else -1


@inline
def bits_of(text: Bytes, start: int, end: int, kind: int) -> int:
    """Return the bits of a value whose kind is UNDEFINED, BOOLEAN or INTEGER."""
    if kind != INTEGER:
        return int(text[start] == _T)
    is_negative, value = text[start] == _MINUS, 0
    for at in range(start + is_negative, end):
        value = value * 10 + (text[at] - _ZERO)
    return -value if is_negative else value


@inline
def skip_spaces(text: Bytes, at: int) -> int:
    while text[at] in (SPACE, TAB, NEWLINE, RETURN):
        at += 1
    return at


@inline
def scan_number(text: Bytes, start: int) -> tuple[int, int]:
    first = start + 1 if text[start] == _MINUS else start
    at = skip_digits(text, first)
    if not 0 < at - first <= 18 or (text[first] == _ZERO and at - first > 1):
        return NEEDS_PARSER, at
    if text[at] != _DOT:
        return INTEGER, at
    end = skip_digits(text, at + 1)
    if end == at + 1:
        return NEEDS_PARSER, end
    if (text[end] | 32) == _E and text[end + 1] in (_PLUS, _MINUS):
        at, end = end + 2, skip_digits(text, end + 2)
        if not 0 < end - at <= 2:
            return NEEDS_PARSER, end
    return REAL, end


@inline
def _string(text: Bytes, start: int, syntax: int) -> tuple[int, int]:
    """Scan a string. It is a STRING if its value is just the text between its quotes."""
    at, kind = skip_plain_characters(text, start + 1), STRING
    if syntax == JSON_SYNTAX and word_at(text, start) == _JSON_MARK:
        return NEEDS_PARSER, at
    while text[at] != QUOTE:
        if text[at] < SPACE:
            return NEEDS_PARSER, at
        if text[at] == BACKSLASH and (syntax != OLD_SYNTAX or text[at + 1] == QUOTE):
            if text[at + 1] not in _PLAIN_ESCAPES:
                return NEEDS_PARSER, at
            at, kind = at + 1, TREE
        at = skip_plain_characters(text, at + 1)
    return kind, at + 1


@inline
def _literal(text: Bytes, at: int, syntax: int) -> tuple[int, int]:
    """Return the kind and the end of the literal at `at`."""
    word = word_at(text, at)
    if text[at] == QUOTE:
        return _string(text, at, syntax)
    if low_bytes(word, 4) == _TRUE:
        return BOOLEAN, at + 4
    if low_bytes(word, 5) == _FALSE:
        return BOOLEAN, at + 5
    if syntax == JSON_SYNTAX and low_bytes(word, 4) == _NULL:
        return UNDEFINED, at + 4
    if syntax != JSON_SYNTAX and word == _UNDEFINE and text[at + 8] == _D:
        return UNDEFINED, at + 9
    return scan_number(text, at)


@inline
def _skip_name(text: Bytes, start: int, syntax: int) -> int:
    """Skip the name of a nested ad's attribute, if it is a plain one, and the sign after it. Or else return 0."""
    is_quoted = syntax == JSON_SYNTAX
    first = start + is_quoted
    at = skip_word(text, first, False)
    if not is_letter(text[first]) or (is_quoted and not text[start] == text[at] == QUOTE):
        return 0
    if not is_quoted and low_bytes(word_at(text, first) | _LOWER_CASE, at - first) in _RESERVED_WORDS:
        return 0
    at = skip_spaces(text, at + is_quoted)
    return skip_spaces(text, at + 1) if text[at] == ad_punctuation(syntax)[2] else 0


@inline
def kind_of_value(text: Bytes, at: int, end: int, syntax: int) -> int:
    """Return the kind of `text[at:end]`, which has a NUL after it."""
    ad_opener, ad_closer, _, ad_separator = ad_punctuation(syntax)
    list_opener, list_closer = list_brackets(syntax)
    depth = are_ads = 0  # a bit for each open bracket, with the innermost lowest
    while at or not depth:
        if text[at] in (ad_opener, list_opener) and depth < MAX_NESTING:
            depth, are_ads = depth + 1, are_ads << 1 | (text[at] == ad_opener)
            kind, at = TREE, skip_spaces(text, at + 1)
            is_value_due = text[at] != (ad_closer if are_ads & 1 else list_closer)
        else:
            kind, at = _literal(text, at, syntax)
            is_value_due = False
        while not is_value_due:
            if kind == NEEDS_PARSER or not depth:
                return kind if at == end else NEEDS_PARSER
            at = skip_spaces(text, at)
            if text[at] == (ad_closer if are_ads & 1 else list_closer):
                kind, at, depth, are_ads = TREE, at + 1, depth - 1, are_ads >> 1
            elif text[at] == (ad_separator if are_ads & 1 else COMMA):
                at, is_value_due = skip_spaces(text, at + 1), True
            else:
                return NEEDS_PARSER
        if are_ads & 1:
            at = _skip_name(text, at, syntax)
    return NEEDS_PARSER

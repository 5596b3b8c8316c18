"""Recognising the values of XML that need no parser, as `literals` does for the other formats.

The commonest are cut down to their content as they are found: `12`, `1.5`, `t`, `f`, and `>text<`, whose brackets
stand where other formats have quotes. Any other value is a whole element, and so begins with `<`.
"""

from __future__ import annotations

from classad.columnar.kernels.jit import inline
from classad.columnar.kernels.literals import MAX_NESTING, NEEDS_PARSER, scan_number, skip_spaces, word_of
from classad.columnar.kernels.text import BACKSLASH, SPACE, Bytes, is_digit, is_letter, low_bytes, word_at
from classad.columnar.tags import BOOLEAN, INTEGER, STRING, TREE, UNDEFINED

LESS, GREATER, _AMPERSAND, _DELETE, _T, _F = b"<>&\x7ftf"


def _tag(text: str) -> tuple[int, int]:
    """Return up to eight bytes as a word, and how many they are."""
    return word_of(text), len(text)


AD, END_AD, ATTRIBUTE, END_NAME, END_ATTRIBUTE = map(_tag, ("<c>", "</c>", '<a n="', '">', "</a>"))
_LIST, _END_LIST, _STRING, _END_STRING = map(_tag, ("<l>", "</l>", "<s>", "</s>"))
_INTEGER, _END_INTEGER, _REAL, _END_REAL = map(_tag, ("<i>", "</i>", "<r>", "</r>"))
_BOOLEAN, _END_BOOLEAN, _UNDEFINED = map(_tag, ('<b v="', '"/>', "<un/>"))
_ENTITIES = tuple(map(_tag, ("&amp;", "&lt;", "&gt;", "&quot;", "&apos;")))
_PLAIN_ESCAPES = tuple(b'"\\bfnrt')


@inline
def past(text: Bytes, at: int, tag: tuple[int, int]) -> int:
    """Return the end of a tag that stands at `at`, or else 0."""
    return at + tag[1] if low_bytes(word_at(text, at), tag[1]) == tag[0] else 0


@inline
def _scan_string(text: Bytes, at: int) -> tuple[int, int]:
    """Scan to the next tag. The string is a STRING if its value is just its text."""
    kind = STRING
    while text[at] != LESS:
        if text[at] == _AMPERSAND:
            end = 0
            for entity in _ENTITIES:
                end |= past(text, at, entity)
            if not end:
                return NEEDS_PARSER, at
            kind, at = TREE, end
        elif text[at] == BACKSLASH and text[at + 1] in _PLAIN_ESCAPES:
            kind, at = TREE, at + 2
        elif SPACE <= text[at] < _DELETE and text[at] != GREATER and text[at] != BACKSLASH:
            at += 1
        else:
            return NEEDS_PARSER, at
    return kind, at


@inline
def scan_scalar(text: Bytes, at: int) -> tuple[int, int, int, int]:
    """Return the kind of the element at `at`, its end, and the span that it is cut down to."""
    start = past(text, at, _INTEGER) | past(text, at, _REAL)
    if start:
        kind, stop = scan_number(text, start)
        is_integer = past(text, at, _INTEGER) > 0
        end = past(text, stop, _END_INTEGER if is_integer else _END_REAL)
        return kind if end and is_integer == (kind == INTEGER) else NEEDS_PARSER, end, start, stop
    start = past(text, at, _STRING)
    if start:
        kind, stop = _scan_string(text, start)
        end = past(text, stop, _END_STRING)
        if kind == STRING and end:
            return STRING, end, start - 1, stop + 1
        return kind if end else NEEDS_PARSER, end, at, end
    start = past(text, at, _BOOLEAN)
    if start and text[start] in (_T, _F):
        end = past(text, start + 1, _END_BOOLEAN)
        return BOOLEAN if end else NEEDS_PARSER, end, start, start + 1
    end = past(text, at, _UNDEFINED)
    return UNDEFINED if end else NEEDS_PARSER, end, at, end


@inline
def _skip_name(text: Bytes, at: int) -> int:
    """Skip the tag that opens an attribute, if its name is a plain one. Or else return 0."""
    at = first = past(text, at, ATTRIBUTE)
    while first and (is_letter(text[at]) or is_digit(text[at])):
        at += 1
    return past(text, at, END_NAME) if at > first else 0


@inline
def kind_of_xml(text: Bytes, at: int, end: int) -> int:
    """Return the kind of `text[at:end]`, which has a NUL after it."""
    if text[at] != LESS:
        return STRING if text[at] == GREATER else BOOLEAN if is_letter(text[at]) else scan_number(text, at)[0]
    depth = are_ads = 0  # a bit for each open element, with the innermost lowest
    while True:
        inside = past(text, at, AD) | past(text, at, _LIST)
        if inside and depth < MAX_NESTING:
            kind, at, depth, are_ads = TREE, inside, depth + 1, are_ads << 1 | bool(past(text, at, AD))
        else:
            kind, at, _, _ = scan_scalar(text, at)
        while True:
            if not inside:  # a value has just ended
                if kind == NEEDS_PARSER or not depth:
                    return kind if at == end else NEEDS_PARSER
                if are_ads & 1:
                    at = past(text, at, END_ATTRIBUTE)
                if not at:
                    return NEEDS_PARSER
            at = skip_spaces(text, at)
            closed = past(text, at, END_AD if are_ads & 1 else _END_LIST)
            if not closed:
                break
            kind, at, inside, depth, are_ads = TREE, closed, 0, depth - 1, are_ads >> 1
        if are_ads & 1:
            at = _skip_name(text, at)
        if not at:
            return NEEDS_PARSER

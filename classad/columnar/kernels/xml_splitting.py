"""The kernel that finds the ads, names and values in XML that is laid out as HTCondor's tools do it."""

from __future__ import annotations

from classad.columnar.kernels.jit import inline, kernel
from classad.columnar.kernels.literals import NEEDS_PARSER, skip_spaces
from classad.columnar.kernels.text import (
    NEWLINE,
    QUOTE,
    RETURN,
    SLASH,
    AdRows,
    Bytes,
    Spans,
    count_lines,
    find_either,
    is_letter,
    write_span,
)
from classad.columnar.kernels.xml_literals import (
    AD,
    ATTRIBUTE,
    END_AD,
    END_ATTRIBUTE,
    END_NAME,
    LESS,
    past,
    scan_scalar,
)

_A = ord("a")

# The functions that skip something return a place beyond `end` if it is unfinished or malformed.


@inline
def _skip_value(text: Bytes, at: int, end: int) -> int:
    """Return where the attribute that `at` is in has its closing tag."""
    depth = 0
    while at < end:
        step = (past(text, at, ATTRIBUTE) > 0) - (past(text, at, END_ATTRIBUTE) > 0)
        if depth + step < 0:
            return at
        name = at + 1 + (text[at + 1] == SLASH)
        if not step and (not is_letter(text[name]) or (text[name] == _A and not is_letter(text[name + 1]))):
            break  # a comment, which may hide tags, or an attribute's tag in another spelling
        depth, at = depth + step, find_either(text, at + 1, end, LESS, LESS)
    return end + 1


@inline
def _split_ad(text: Bytes, at: int, end: int, spans: Spans, row: int) -> tuple[int, int]:
    """Write the spans of the ad whose attributes begin at `at`, from `row` on. Return its end, and the next row."""
    while at < end:
        at = skip_spaces(text, at)
        if past(text, at, END_AD):
            return past(text, at, END_AD), row
        name = past(text, at, ATTRIBUTE)
        name_end = find_either(text, name, end, QUOTE, QUOTE)
        value = past(text, name_end, END_NAME)
        if not name or name == name_end or not 0 < value < end or text[value] != LESS:
            break
        kind, at, start, stop = scan_scalar(text, value)
        if kind == NEEDS_PARSER or not past(text, at, END_ATTRIBUTE):
            start, at = value, _skip_value(text, value, end)
            stop = at
        if at >= end or start == stop:
            break
        write_span(spans, row, name, name_end, start, stop)
        at, row = past(text, at, END_ATTRIBUTE), row + 1
    return end + 1, row


@inline
def _has_bare_return(text: Bytes, at: int, end: int) -> bool:
    """XML counts one as the end of a line."""
    at = find_either(text, at, end, RETURN, RETURN)
    while at < end and text[at + 1] == NEWLINE:
        at = find_either(text, at + 1, end, RETURN, RETURN)
    return at < end


@kernel("UniTuple(i8, 3)(u1[::1], i8, i4[:, ::1], i4[:, ::1])")
def split_xml(text: Bytes, end: int, spans: Spans, ads: AdRows) -> tuple[int, int, int]:
    """Split the ads of `text[:end]`, up to anything that is no whole ad.

    Returns the number of ads, and the bytes and the lines that they take up.
    """
    text[end] = 0  # ends any scan
    ad_count = span_count = lines = done = 0
    while past(text, skip_spaces(text, done), AD):
        start = skip_spaces(text, done)
        at, span_count = _split_ad(text, past(text, start, AD), end, spans, span_count)
        if at > end or _has_bare_return(text, done, at):
            break
        ads[ad_count, 0], ads[ad_count, 1] = span_count, lines + count_lines(text, done, start)
        ad_count, lines, done = ad_count + 1, lines + count_lines(text, done, at), at
    return ad_count, done, lines

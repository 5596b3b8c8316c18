"""The kernel that finds the ads, names and values in the text of a `-long` file."""

from __future__ import annotations

from classad.columnar.kernels.jit import inline, kernel
from classad.columnar.kernels.text import (
    APOSTROPHE,
    BACKSLASH,
    EQUALS,
    NEWLINE,
    RETURN,
    SLASH,
    SPACE,
    STAR,
    AdRows,
    Bytes,
    Spans,
    begins_banner,
    begins_comment,
    find_either,
    is_letter,
    is_space,
    skip_byte_order_mark,
    write_span,
)


@inline
def _skip_spaces(text: Bytes, at: int, end: int) -> int:
    while at < end and is_space(text[at]):
        at += 1
    return at


@inline
def _skip_quoted_name(text: Bytes, at: int, end: int) -> int:
    at += 1
    while at < end and text[at] != APOSTROPHE:
        at += 2 if text[at] == BACKSLASH and text[at + 1] == APOSTROPHE else 1
    return at


@inline
def _split_line(text: Bytes, start: int, at: int, end: int, spans: Spans, row: int) -> bool:
    """Write the span of a line whose `=` is the first from `at` on. Return whether it has a name and a value."""
    equals = find_either(text, at, end, EQUALS, EQUALS)
    value = equals + 1 + (text[equals + 1] == SPACE)
    if text[value] <= SPACE or text[end - 1] <= SPACE:
        value = _skip_spaces(text, value, end)
        while end > value and is_space(text[end - 1]):
            end -= 1
    write_span(spans, row, start, equals, value, end)
    return start < equals and value < end


@kernel("UniTuple(i8, 3)(u1[::1], i8, i4[:, ::1], i4[:, ::1])")
def split_long(text: Bytes, end: int, spans: Spans, ads: AdRows) -> tuple[int, int, int]:
    """Split the ads of `text[:end]`, up to one that is unfinished or that has a line of a rarer form.

    Returns the number of ads, and the bytes and the lines that they take up.
    """
    ad_count = span_count = lines = at = bytes_done = lines_done = 0
    is_in_ad = False
    while at < end:
        start, stop = at, find_either(text, at, end, NEWLINE, RETURN)
        stop += text[stop] == RETURN
        if stop >= end or text[stop] != NEWLINE:
            break
        at, lines = stop + 1, lines + 1
        content = start
        if not is_letter(text[start]):
            content = _skip_spaces(text, skip_byte_order_mark(text, start), stop)
            if text[content] == NEWLINE or begins_banner(text, content):
                ads[ad_count, 0] = span_count
                ad_count, is_in_ad, bytes_done, lines_done = ad_count + is_in_ad, False, at, lines
                continue
            if begins_comment(text, content):
                continue
            if text[content] == SLASH and text[content + 1] == STAR:
                break
            if text[content] == APOSTROPHE:
                content = _skip_quoted_name(text, content, stop)
        if not _split_line(text, start, content, stop, spans, span_count):
            break
        if not is_in_ad:
            ads[ad_count, 1], is_in_ad = lines - 1, True
        span_count += 1
    return ad_count, bytes_done, lines_done

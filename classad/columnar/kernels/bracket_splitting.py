"""The kernel that finds the ads, names and values in JSON or new syntax."""

from __future__ import annotations

from classad.columnar.kernels.instructions import equal_bytes, shift_in_zeros, trailing_zeros
from classad.columnar.kernels.jit import inline, kernel
from classad.columnar.kernels.literals import ad_punctuation, list_brackets, skip_spaces, word_of
from classad.columnar.kernels.text import (
    APOSTROPHE,
    BACKSLASH,
    BLOCK,
    CLOSE_BRACE,
    CLOSE_BRACKET,
    COMMA,
    JSON_SYNTAX,
    NEWLINE,
    OPEN_BRACE,
    OPEN_BRACKET,
    QUOTE,
    RETURN,
    SLASH,
    STAR,
    AdRows,
    Bytes,
    Spans,
    begins_banner,
    begins_comment,
    count_lines,
    end_of_line,
    find_either,
    is_space,
    low_bytes,
    skip_byte_order_mark,
    skip_word,
    word_at,
    word_bytes,
    write_span,
)

_OPEN_PARENTHESIS, _CLOSE_PARENTHESIS = b"()"
_NOT_IN_JSON = tuple(b"/'\f\v")
# Whether this begins an expression, the plain reader tells by the rest of the ad.
_BARE_MARK = word_of('"/Expr(')

# The functions that skip something return a place beyond `end` if it is unfinished or malformed.


@inline
def _skip_quoted(text: Bytes, at: int, end: int) -> int:
    quote = text[at]
    at = find_either(text, at + 1, end, quote, BACKSLASH)
    while at < end and text[at] == BACKSLASH:
        at = find_either(text, at + 2, end, quote, BACKSLASH)
    return at + 1


@inline
def _skip_comment(text: Bytes, at: int, end: int) -> int:
    """Skip a `/* */`, or else the rest of the line."""
    if text[at] != SLASH or text[at + 1] != STAR:
        return end_of_line(text, at, end) + 1
    at += 2
    while at < end and not (text[at] == STAR and text[at + 1] == SLASH):
        at += 1
    return at + 2


@inline
def _skip_token(text: Bytes, at: int, end: int, block: int, marks: int, words: int) -> int:
    """Skip a string, a name or a number, if one begins here.

    Most end within the `block` at which their attribute began. It has a bit in `marks` for each quote and backslash,
    and in `words` for each byte of a word.
    """
    is_near = at - block < BLOCK - 1
    if text[at] != QUOTE:
        ends = shift_in_zeros(~words, at - block) if is_near else 0
        return at + trailing_zeros(ends) if ends else skip_word(text, at, True)
    if low_bytes(word_at(text, at), 7) == _BARE_MARK:
        return at
    ends = shift_in_zeros(marks, at + 1 - block) if is_near else 0
    stop = at + 1 + trailing_zeros(ends)
    return stop + 1 if ends and stop < end and text[stop] == QUOTE else min(_skip_quoted(text, at, end), end)


@inline
def _plain_member(text: Bytes, at: int, end: int, syntax: int) -> tuple[int, int, int, int, int]:
    """Return what `_member` does, and far sooner if the name and the value are one token each."""
    _, closer, assigner, separator = ad_punctuation(syntax)
    words, marks = word_bytes(text, at, True), equal_bytes(text, at, QUOTE) | equal_bytes(text, at, BACKSLASH)
    name = skip_spaces(text, at)
    name_end = _skip_token(text, name, end, at, marks, words)
    sign = skip_spaces(text, name_end)
    if name < name_end and text[sign] == assigner:
        value = skip_spaces(text, sign + 1)
        value_end = _skip_token(text, value, end, at, marks, words)
        after = skip_spaces(text, value_end)
        if value < value_end and text[after] in (separator, closer):
            return after, name, name_end, value, value_end
    return _member(text, at, end, syntax)


@inline
def _member(text: Bytes, at: int, end: int, syntax: int) -> tuple[int, int, int, int, int]:
    """Read on to the next separator, or the bracket that closes the ad.

    Returns where that is, and the span of the name and the value on the way, with 0 for what is missing.
    """
    _, _, assigner, separator = ad_punctuation(syntax)
    brackets = parentheses = name = name_end = start = stop = 0
    while at < end:
        byte = text[at]
        if syntax == JSON_SYNTAX and (byte in _NOT_IN_JSON or low_bytes(word_at(text, at), 7) == _BARE_MARK):
            break
        if is_space(byte):
            at += 1
        elif not brackets and (
            byte in (CLOSE_BRACE, CLOSE_BRACKET) or (byte == separator and not parentheses)
        ):
            return at, name, name_end, start, stop
        elif not brackets and byte == assigner and start and not name:
            name, name_end, start, at = start, stop, 0, at + 1
        elif byte == SLASH and text[at + 1] in (SLASH, STAR):
            at = _skip_comment(text, at, end)
        else:
            brackets += (byte in (OPEN_BRACE, OPEN_BRACKET)) - (byte in (CLOSE_BRACE, CLOSE_BRACKET))
            parentheses += (byte == _OPEN_PARENTHESIS) - (byte == _CLOSE_PARENTHESIS)  # as in `f(a; b)`
            start = start or at
            at = stop = (
                _skip_quoted(text, at, end)
                if byte in (QUOTE, APOSTROPHE)
                else max(skip_word(text, at, True), at + 1)
            )
    return end + 1, 0, 0, 0, 0


@inline
def _split_ad(text: Bytes, at: int, end: int, syntax: int, spans: Spans, first: int) -> tuple[int, int]:
    """Write the spans of the ad that opens at `at`, from the row `first` on. Return its end, and the next row."""
    _, closer, _, separator = ad_punctuation(syntax)
    row, blanks = first, 0
    while True:
        at, name, name_end, value, value_end = _plain_member(text, at + 1, end, syntax)
        if at > end or bool(name) != bool(value):
            return end + 1, row
        write_span(spans, row, name, name_end, value, value_end)
        row, blanks = row + bool(name), blanks + (not name)
        if text[at] != separator:
            # New syntax allows spare separators, but not in an empty ad.
            is_valid = blanks == 1 if row == first else syntax != JSON_SYNTAX or not blanks
            return at + 1 if is_valid and text[at] == closer else end + 1, row


@kernel("Tuple((i8, i8, i8, b1))(u1[::1], i8, i4[:, ::1], i4[:, ::1], i8, b1)")
def split_bracketed(
    text: Bytes, end: int, spans: Spans, ads: AdRows, syntax: int, is_in_list: bool
) -> tuple[int, int, int, bool]:
    """Split the ads of `text[:end]`, up to one that is unfinished or malformed.

    Returns the number of ads, the bytes and the lines that they take up, and whether a list of ads is then open.
    """
    opener, list_opener, list_closer = ad_punctuation(syntax)[0], *list_brackets(syntax)
    text[end] = 0  # ends any run of spaces or letters
    ad_count = span_count = lines = done = 0
    while done < end:
        byte, at = text[done], skip_byte_order_mark(text, done)
        if byte == opener:
            at, span_count = _split_ad(text, at, end, syntax, spans, span_count)
            ads[ad_count, 0], ads[ad_count, 1] = span_count, lines
            ad_count += at <= end
        elif byte == (list_closer if is_in_list else list_opener):
            at, is_in_list = at + 1, not is_in_list
        elif byte == COMMA or is_space(byte):
            at += 1
        elif begins_banner(text, done) or begins_comment(text, done):
            at = find_either(text, at, end, NEWLINE, RETURN) + 1
        elif byte == SLASH and text[at + 1] == STAR:
            at = _skip_comment(text, at, end)
        if not done < at <= end:
            break
        lines, done = lines + count_lines(text, done, at), at
    return ad_count, done, lines, is_in_list

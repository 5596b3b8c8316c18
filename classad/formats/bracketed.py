"""Cutting a stream into the texts of its ads, for the formats that put each ad in brackets."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from classad import thresholds
from classad.errors import ParseError
from classad.formats.bindings import Bindings
from classad.formats.files import FILLER
from classad.syntax import MAX_LENGTH, excerpt, relocated

_MAX_LINE_TAIL = 1 << 18  # a file may be one enormous line
_FILLER = re.compile(FILLER, re.DOTALL)
# Text with no bracket in it, except inside strings, quoted names and comments.
_SKIPPED = r"""(?:[^\[\]{}"'/]++|"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|//[^\n]*+|/\*.*?\*/|/(?!\*))*+"""
_TO_BRACKET = re.compile(_SKIPPED + r"([\[\]{}])", re.DOTALL)


class AdText(NamedTuple):
    """The text of one ad, and where in its file it begins."""

    text: str
    line: int
    column: int


class _Window:
    """The part of a stream that is in memory. `at` is the offset reached, which is at `line` and `column`."""

    def __init__(self, stream: IO[bytes], file: str | None) -> None:
        self._stream, self._file = stream, file
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self.text, self.at, self.line, self.column = "", 0, 1, 1

    def read_more(self) -> bool:
        """Read another chunk, and on to the end of a line if one comes soon. Return False at the end."""
        if len(self.text) - self.at > MAX_LENGTH:
            raise self.error(f"this ad is longer than {MAX_LENGTH:,} characters")
        size = max(thresholds.PARSE_CHUNK_BYTES, len(self.text) - self.at)  # doubling, for a long ad
        more = self._stream.read(size) + self._stream.readline(_MAX_LINE_TAIL)
        self.text, self.at = self.text[self.at :] + self._decoder.decode(more, not more), 0
        return bool(more)

    def take(self, end: int) -> AdText:
        """Move on to the offset `end`, and return the text that was passed."""
        piece = AdText(self.text[self.at : end], self.line, self.column)
        breaks = piece.text.count("\n")
        self.column = len(piece.text) - piece.text.rfind("\n") if breaks else self.column + len(piece.text)
        self.at, self.line = end, self.line + breaks
        return piece

    def peek(self) -> str:
        """Skip any filler, and return the next character without taking it. It is empty at the end."""
        while True:
            filler = _FILLER.match(self.text, self.at)
            self.take(filler.end() if filler else self.at)
            if (self.at < len(self.text) and self.text[self.at] != "/") or not self.read_more():
                return self.text[self.at : self.at + 1]

    def take_ad(self) -> AdText:
        """Take the text from the present bracket to the one that closes it."""
        depth, length = 0, 0
        while True:
            if match := _TO_BRACKET.match(self.text, self.at + length):
                depth, length = depth + (1 if match[1] in "[{" else -1), match.end() - self.at
                if depth == 0:
                    return self.take(match.end())
            elif not self.read_more():
                raise self.error("the file is truncated: this ad is never closed")

    def error(self, cause: str) -> ParseError:
        return ParseError(cause, self._file, self.line, self.column)


def read_bracketed(
    stream: IO[bytes], file: str | None, read_ad: Callable[[str], Bindings], opener: str, list_brackets: str
) -> Iterator[tuple[int, Bindings]]:
    """Yield what `read_ad` makes of each ad that begins with `opener`, after its first line's number.

    The two `list_brackets` may enclose a list of them.
    """
    list_opener, list_closer = list_brackets[0], list_brackets[1]
    window, in_list = _Window(stream, file), False
    while mark := window.peek():
        if mark == opener:
            text, line, column = window.take_ad()
            try:
                bindings = read_ad(text)
            except ParseError as error:
                raise relocated(error, file, line, column) from None
            yield line, bindings
        elif mark == ",":
            window.take(window.at + 1)
        elif mark == (list_closer if in_list else list_opener):
            in_list = not in_list
            window.take(window.at + 1)
        else:
            found = excerpt(window.text[window.at : window.at + 40].partition("\n")[0])
            raise window.error(f"expected the `{opener}` that begins an ad, but found {found}")
    if in_list:
        raise window.error(f"the file is truncated: its last `{list_closer}` is missing")

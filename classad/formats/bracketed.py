"""Cutting a stream into the texts of its ads, for the formats that put each ad in brackets."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from classad.errors import ParseError
from classad.formats.files import FILLER
from classad.syntax import MAX_LENGTH, excerpt

_CHUNK = 1 << 18
_FILLER = re.compile(FILLER, re.DOTALL)
_SKIPPED = r"""(?:[^\[\]{}"'/]++|"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|//[^\n]*+|/\*.*?\*/|/(?!\*))*+"""
_TO_BRACKET = re.compile(_SKIPPED + r"([\[\]{}])", re.DOTALL)


class Piece(NamedTuple):
    text: str
    line: int
    column: int


class _Window:
    """The part of a stream that is in memory, and the place reached in it."""

    def __init__(self, stream: IO[bytes], file: str | None) -> None:
        self._stream, self._file = stream, file
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self.text, self.at, self.line, self.column = "", 0, 1, 1

    def widen(self) -> bool:
        """Read on, to the end of a line if one comes soon. False at the end of the stream."""
        if len(self.text) - self.at > MAX_LENGTH:
            raise self.error(f"this ad is longer than {MAX_LENGTH:,} characters")
        more = self._stream.read(max(_CHUNK, len(self.text) - self.at)) + self._stream.readline(_CHUNK)
        self.text, self.at = self.text[self.at :] + self._decoder.decode(more, not more), 0
        return bool(more)

    def take(self, end: int) -> Piece:
        piece = Piece(self.text[self.at : end], self.line, self.column)
        breaks = piece.text.count("\n")
        self.column = len(piece.text) - piece.text.rfind("\n") if breaks else self.column + len(piece.text)
        self.at, self.line = end, self.line + breaks
        return piece

    def next_mark(self) -> str:
        """The first character after any filler; empty at the end."""
        while True:
            filler = _FILLER.match(self.text, self.at)
            self.take(filler.end() if filler else self.at)
            if (self.at < len(self.text) and self.text[self.at] != "/") or not self.widen():
                return self.text[self.at : self.at + 1]

    def bracketed(self) -> Piece:
        depth, length = 0, 0
        while True:
            if match := _TO_BRACKET.match(self.text, self.at + length):
                depth, length = depth + (1 if match[1] in "[{" else -1), match.end() - self.at
                if depth == 0:
                    return self.take(match.end())
            elif not self.widen():
                raise self.error("the file is truncated: this ad is never closed")

    def error(self, cause: str) -> ParseError:
        return ParseError(cause, self._file, self.line, self.column)


def pieces(stream: IO[bytes], file: str | None, opener: str, around: str) -> Iterator[Piece]:
    """Each ad that begins with `opener`. The two characters of `around` may enclose a list of them."""
    window, in_list = _Window(stream, file), False
    while mark := window.next_mark():
        if mark == opener:
            yield window.bracketed()
        elif mark in (",", around[in_list]):
            in_list ^= mark != ","
            window.take(window.at + 1)
        else:
            found = excerpt(window.text[window.at : window.at + 40].partition("\n")[0])
            raise window.error(f"expected the `{opener}` that begins an ad, but found {found}")
    if in_list:
        raise window.error(f"the file is truncated: its last `{around[1]}` is missing")

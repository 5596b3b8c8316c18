"""The functions of `classad2` that read ads from strings and open files."""

from __future__ import annotations

import enum
import io
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeAlias

from classad.ads import ClassAd
from classad.errors import ParseError
from classad.formats import HEAD, Format, detect_format, read_ads, read_lines
from classad.model import Literal, encode
from classad.syntax import parse, unparse

Input: TypeAlias = str | bytes | IO[Any] | Iterable[str]


class ParserType(enum.IntEnum):
    Auto = -1
    Old = 0
    XML = 1
    JSON = 2
    New = 3
    FileAuto = 4


Parser = ParserType
_FORMATS = {Parser.Old: Format.LONG, Parser.XML: Format.XML, Parser.JSON: Format.JSON, Parser.New: Format.NEW}


def _octets(text: str | bytes) -> bytes:
    return encode(text) if isinstance(text, str) else text


def _name(input: Input) -> str | None:
    name = getattr(input, "name", None)
    return name if isinstance(name, str) else None


def parseAds(input: Input, parser: ParserType = Parser.Auto) -> Iterator[ClassAd]:
    """Each ad of a string, an open file or some lines. `AdTable.read` is far faster for a large file."""
    data = _octets(input) if isinstance(input, str | bytes) else b"".join(map(_octets, input))
    for _, ad in read_ads(io.BufferedReader(io.BytesIO(data), HEAD), _name(input), _FORMATS.get(parser)):
        yield ad


def parseOne(input: Input, parser: ParserType = Parser.Auto) -> ClassAd:
    """All the ads of the input merged into one, in which the later ones win."""
    return ClassAd.from_trees(binding for ad in parseAds(input, parser) for binding in ad.spelled_trees())


def parseNext(input: str | IO[Any], parser: ParserType = Parser.Auto) -> ClassAd | None:
    """The first ad of a string, or the next one of an open file. None if there is none."""
    if isinstance(input, str):
        return next(parseAds(input, parser), None)
    format = _FORMATS.get(parser)
    if format is None:
        start = input.tell()
        head = _octets(input.read(HEAD))
        input.seek(start)
        format = detect_format(head.lstrip(b", \t\r\n]}"), _name(input))
    if format is Format.LONG and (parser is Parser.Old or head.strip(b" \t\r\n]}")):
        lines = iter(lambda: input.readline() or None, None)
        return next((ClassAd.from_trees(bindings) for _, bindings in read_lines(lines, _name(input))), None)
    return _next_enclosed(input, format)


def _next_enclosed(file: IO[Any], format: Format) -> ClassAd | None:
    """Read by the character, so that nothing past the ad is taken from the file."""
    opener, closer, parser = {
        Format.XML: (b"<c>", b"</c>", Parser.XML),
        Format.NEW: (b"[", b"]", Parser.New),
    }.get(format, (b"{", b"}", Parser.JSON))
    text = bytearray()
    while not text.endswith(opener):
        if not (char := file.read(1)):
            return None
        text = text[-len(opener) :] + _octets(char)
    text = bytearray(opener)
    while char := file.read(1):
        text += _octets(char)
        if text.endswith(closer):
            try:
                return next(parseAds(bytes(text), parser))
            except ParseError as error:
                if "truncated" not in error.cause:
                    raise
    raise ParseError("the file is truncated: this ad is never closed", _name(file))


def quote(input: str) -> str:
    """A string as a literal in new syntax."""
    return unparse(Literal(input))


def unquote(input: str) -> str:
    """The reverse of `quote`."""
    tree = parse(input)
    if not isinstance(tree, Literal) or not isinstance(tree.value, str):
        raise ParseError("expected one string in quotes")
    return tree.value


def lastError() -> str:
    """Always empty: here the cause of an error is in its exception."""
    return ""


def version() -> str:
    """The version of HTCondor whose language this is."""
    return "25.14.1"

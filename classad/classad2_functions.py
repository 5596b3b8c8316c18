"""The module-level functions of `classad2`: `parseAds` and its kin, `quote`, `unquote` and `version`."""

from __future__ import annotations

import enum
import io
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeAlias

from classad.ads import ClassAd
from classad.errors import ConversionError, ParseError
from classad.formats import HEAD_BYTES, Format, detect_format, read_ads, read_lines
from classad.model import Literal, encode, why_unencodable
from classad.syntax import check_encodable, parse, unparse

Input: TypeAlias = str | bytes | IO[Any] | Iterable[str]


class ParserType(enum.IntEnum):
    """The format in which ads are to be read. `Old` is -long, and both `Auto`s tell by the content."""

    Auto = -1
    Old = 0
    XML = 1
    JSON = 2
    New = 3
    FileAuto = 4


Parser = ParserType
_FORMATS = {Parser.Old: Format.LONG, Parser.XML: Format.XML, Parser.JSON: Format.JSON, Parser.New: Format.NEW}


def _to_bytes(text: str | bytes) -> bytes:
    if not isinstance(text, str):
        return text
    check_encodable(text)
    return encode(text)


def _file_name(input: Input) -> str | None:
    name = getattr(input, "name", None)
    return name if isinstance(name, str) else None


def _read_whole(input: Input) -> bytes:
    """Return all the input as bytes. An error gives the line of any text that cannot be encoded."""
    pieces: list[bytes] = []
    for text in [input] if isinstance(input, str | bytes) else input:
        try:
            pieces.append(encode(text) if isinstance(text, str) else text)
        except UnicodeEncodeError as error:
            before = b"".join(pieces) + encode(error.object[: error.start])
            cause = why_unencodable(error.object) or error.reason
            raise ParseError(cause, _file_name(input), before.count(b"\n") + 1) from None
    return b"".join(pieces)


def parseAds(input: Input, parser: ParserType = Parser.Auto) -> Iterator[ClassAd]:
    """Yield each ad of a string, an open file or some lines. `AdTable.read` is far faster for a large file."""
    data = _read_whole(input)
    for _, ad in read_ads(
        io.BufferedReader(io.BytesIO(data), HEAD_BYTES), _file_name(input), _FORMATS.get(parser)
    ):
        yield ad


def parseOne(input: Input, parser: ParserType = Parser.Auto) -> ClassAd:
    """Merge all the ads of the input into one, in which the later ones win."""
    return ClassAd.from_trees(binding for ad in parseAds(input, parser) for binding in ad.spelled_trees())


def parseNext(input: str | IO[Any], parser: ParserType = Parser.Auto) -> ClassAd | None:
    """Return the first ad of a string, or the next one of an open file, or None if there is none."""
    if isinstance(input, str):
        return next(parseAds(input, parser), None)
    format = _FORMATS.get(parser)
    if format is None:
        start = input.tell()
        head = _to_bytes(input.read(HEAD_BYTES))
        input.seek(start)
        # The file may stand just after an ad, before the punctuation of a list of them.
        format = detect_format(head.lstrip(b", \t\r\n]}"), _file_name(input))
    if format is Format.LONG and (parser == Parser.Old or head.strip(b" \t\r\n]}")):
        lines = iter(lambda: input.readline() or None, None)
        return next(
            (ClassAd.from_trees(bindings) for _, bindings in read_lines(lines, _file_name(input))), None
        )
    return _read_bracketed_ad(input, format)


def _read_bracketed_ad(file: IO[Any], format: Format) -> ClassAd | None:
    """Read the next ad a character at a time, so that nothing past it is taken from the file."""
    if format is Format.XML:
        opener, closer, parser = b"<c>", b"</c>", Parser.XML
    elif format is Format.NEW:
        opener, closer, parser = b"[", b"]", Parser.New
    else:
        opener, closer, parser = b"{", b"}", Parser.JSON
    text = bytearray()
    while not text.endswith(opener):
        if not (char := file.read(1)):
            return None
        text = text[-len(opener) :] + _to_bytes(char)
    text = bytearray(opener)
    while char := file.read(1):
        text += _to_bytes(char)
        if text.endswith(closer):
            try:
                return next(parseAds(bytes(text), parser))
            except ParseError as error:
                if "truncated" not in error.cause:  # else this closed only something inside the ad
                    raise
    raise ParseError("the file is truncated: this ad is never closed", _file_name(file))


def quote(input: str | None) -> str:
    """Return a string as a literal in new syntax. As in `classad2`, None is the empty string."""
    if not isinstance(input, str | None):
        raise TypeError(f"input must be str or None, not {type(input).__name__}")
    if input and "\0" in input:
        raise ConversionError("a string cannot hold a NUL character")
    return unparse(Literal(input or ""))


def unquote(input: str) -> str:
    """Return the value of a string literal in new syntax."""
    tree = parse(input)
    if not isinstance(tree, Literal) or not isinstance(tree.value, str):
        raise ParseError("expected one string in quotes")
    return tree.value


def lastError() -> str:
    """Return an empty string, because here the cause of an error is in its exception."""
    return ""


def version() -> str:
    """Return the version of HTCondor whose language this is. The library's own is `__version__`."""
    return "25.14.1"

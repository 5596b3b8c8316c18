"""Reading and printing the `-long` format: `Name = expression` on each line, and a blank line between ads."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import IO

from classad.errors import InputError, ParseError
from classad.formats.bindings import Binding, Bindings
from classad.formats.files import NO_ADS
from classad.model import Expr, Literal, decode
from classad.syntax import (
    MAX_LENGTH,
    TextCache,
    check_encodable,
    excerpt,
    parse_shared,
    read_string,
    relocated,
    spell_name,
    unparse,
    walk,
)


class Line(enum.Enum):
    """A line that holds no attribute."""

    SEPARATOR = enum.auto()  # ends the ad above it, if there is one
    COMMENT = enum.auto()
    OPEN_COMMENT = enum.auto()  # a `/*` that a later line closes


SEPARATORS = ("***", "--")  # condor_history's line under an ad, and condor_q's banner
COMMENTS = ("#", "//")

_SPACE = " \t\r\n\f\v"
# A name, plain or quoted, and then its `=`, unless that begins `==`, `=?=` or `=!=`.
_NAME = re.compile(
    r"""[ \t]*+([^\x00-\x20="'<>!?&|()\[\]{},;]++|'(?:[^'\\\x00]|\\'?+)++')[ \t]*+(=(?!=|[?!]=))?"""
)
_STRING = re.compile(r'"(?:[^"\\]++|\\"?+)*+"')
_BARE_RETURNS = "the lines end in bare carriage returns; save the file with LF or CRLF line ends"
_LINE_CACHE: TextCache[Binding | Line] = TextCache(max_characters=8_000_000)


def read_line(line: bytes | str, file: str | None = None, number: int = 1) -> Binding | Line:
    """Read one line, with or without its ending. Raises `ParseError` at `file`, `number` and a column."""
    if known := _LINE_CACHE.get(line):
        return known
    try:
        return _LINE_CACHE.put(line, _read_line(line), line)
    except ParseError as error:
        raise relocated(error, file, number) from None


def _read_line(line: bytes | str) -> Binding | Line:
    if isinstance(line, str):
        check_encodable(line)
    text = (line if isinstance(line, str) else decode(line)).removeprefix("\ufeff").rstrip(_SPACE)
    content = text.lstrip(_SPACE)
    if "\r" in content and (content.startswith((*SEPARATORS, *COMMENTS)) or "\r" in _STRING.sub("", content)):
        raise ParseError(_BARE_RETURNS, None, 1, text.index("\r") + 1)
    if len(line) > MAX_LENGTH:
        raise ParseError(f"the line is longer than {MAX_LENGTH:,} bytes")
    if not content or content.startswith(SEPARATORS) or content == NO_ADS:
        return Line.SEPARATOR
    if content.startswith(COMMENTS):
        return Line.COMMENT
    if content.startswith("/*") and content.find("*/", 2) in (-1, len(content) - 2):
        return Line.COMMENT if "*/" in content[2:] else Line.OPEN_COMMENT
    match = _NAME.match(text)
    if not match or not match[2]:
        column = len(text) - len(content) + 1
        raise ParseError(f"expected `Name = value`, but found {excerpt(content)}", None, 1, column)
    name = read_string(match[1], old=True) if match[1][0] == "'" else match[1]
    value = text[match.end() :].lstrip(_SPACE)
    if not value:
        raise ParseError(f"{excerpt(name)} has no value", None, 1, len(text) + 1)
    try:
        return name, _read_value(value)
    except ParseError as error:
        raise relocated(error, None, 1, len(text) - len(value) + 1) from None


def _read_value(text: str) -> Expr:
    try:
        return parse_shared(text, old=True)
    except ParseError as error:
        # HTCondor ignores whatever follows a whole expression. We do where that cannot lose anything.
        end = (error.column or 1) - 1
        if end and (text[end:].startswith("#") or text[end:] == ";"):
            with suppress(ParseError):
                return parse_shared(text[:end].rstrip(_SPACE), old=True)
        raise


def read_long(stream: IO[bytes], file: str | None) -> Iterator[tuple[int, Bindings]]:
    """Yield each ad after the number of its first line."""
    return read_lines(iter(partial(stream.readline, MAX_LENGTH + 1), b""), file)


def read_lines(lines: Iterable[bytes | str], file: str | None) -> Iterator[tuple[int, Bindings]]:
    """Yield each ad after the number of its first line, having taken no line past the one that ends it."""
    first, bindings, numbered = 0, [], enumerate(lines, 1)
    for number, line in numbered:
        read = read_line(line, file, number)
        if not isinstance(read, Line):
            first = first or number
            bindings.append(read)
        elif bindings and read is Line.SEPARATOR:
            yield first, bindings
            first, bindings = 0, []
        elif read is Line.OPEN_COMMENT:
            _skip_comment(numbered, file, number)
    if bindings:
        yield first, bindings


def _skip_comment(numbered: Iterator[tuple[int, bytes | str]], file: str | None, first: int) -> None:
    for number, line in numbered:
        before, closer, rest = (line if isinstance(line, str) else decode(line)).partition("*/")
        if rest := rest.strip(_SPACE):
            cause = f"expected the line to end after `*/`, but found {excerpt(rest)}"
            raise ParseError(cause, file, number, len(before + closer) + 1)
        if closer:
            return
    raise ParseError("this comment is never closed", file, first, 1)


def long_text(bindings: Iterable[Binding], exact: bool = False) -> str:
    """Return one ad in -long form. With `exact`, a value that could not be read back is refused."""
    return "".join(_line_text(name, tree, exact) for name, tree in bindings)


@lru_cache(maxsize=1 << 16)
def _line_text(name: str, tree: Expr, exact: bool) -> str:
    label, value = spell_name(name, old=True), unparse(tree, old=True, exact=exact)
    if exact and ("\n" in label + value or ("\\" in label + value and _would_be_misread(name, tree))):
        raise InputError(
            f"-long form cannot hold the attribute {excerpt(name)}: a string in it has a line break, or ends "
            "in a backslash before the end of the line. Use new syntax, JSON or XML"
        )
    return f"{label} = {value}\n"


def _would_be_misread(name: str, tree: Expr) -> bool:
    """Return whether a backslash would hide a closing quote, as it does except at the end of a line."""
    nodes = () if isinstance(tree, Literal) else walk(tree)  # a lone string does end its line
    strings = [node.value for node in nodes if isinstance(node, Literal) and isinstance(node.value, str)]
    return any(text.endswith("\\") for text in (name, *strings))

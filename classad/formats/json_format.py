r"""Reading JSON: an object for each ad, in which an expression is the string `"\/Expr(...)\/"`.

The printer is `classad.syntax.json_text`, since a `ClassAd` needs it too.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from classad.ads import checked_name, to_tree
from classad.errors import ConversionError, ParseError
from classad.formats.bindings import Bindings
from classad.formats.bracketed import read_bracketed
from classad.model import Record
from classad.syntax import (
    TOO_DEEP,
    excerpt,
    line_and_column,
    parse_shared,
    read_number,
)

# A decoder drops the backslash that marks an expression, so NULs, which no string may hold, stand in for it.
_MARK = re.compile(r'(?<!\\)"\\/(?=Expr\()')
_BARE_MARK = re.compile(r'(?<!\\)"/Expr\((?:[^"\\]|\\.)*+(?<=\)/)"')
_MARKS_LOST = (
    "this looks like an expression whose backslashes were dropped, as jq and Python's json do, but it could be a "
    r"""string. Put them back with `sed 's|"/Expr(|"\\/Expr(|g'`, or begin a string with `\u002f` for its `/`"""
)
_OPENING, _CLOSING = "\0\0Expr(", ")/"


def _parse_expressions_in(value: Any) -> Any:
    """Replace each marked string in a decoded value by its tree."""
    if type(value) is list:
        return [_parse_expressions_in(item) for item in value]
    if type(value) is not str or "\0" not in value:
        return value
    if not value.startswith(_OPENING) or not value.endswith(_CLOSING):
        raise ParseError("a string cannot hold a NUL character, and an expression must end in `)\\/`")
    source = value[len(_OPENING) : -len(_CLOSING)]
    try:
        return parse_shared(source)
    except ParseError as error:
        raise ParseError(f"in the expression {excerpt(source)}: {error.cause}") from None


def _make_record(members: list[tuple[str, Any]]) -> Record:
    return Record.of((checked_name(name), to_tree(_parse_expressions_in(value))) for name, value in members)


_DECODER = json.JSONDecoder(object_pairs_hook=_make_record, parse_int=read_number, strict=False)


def read_json_ad(text: str) -> Bindings:
    """Read one object. Raises `ParseError`, with its place in `text`."""
    # Whatever wrote one mark with its backslash has kept them all.
    if '"/Expr(' in text and not _MARK.search(text) and (bare := _BARE_MARK.search(text)):
        raise ParseError(_MARKS_LOST, None, *line_and_column(text, bare.start()))
    try:
        record = _DECODER.decode(_MARK.sub('"\0\0', text))
    except json.JSONDecodeError as error:
        cause = f"not JSON: {error.msg[0].lower()}{error.msg[1:]}"
        raise ParseError(cause, None, error.lineno, error.colno) from None
    except (ParseError, ConversionError) as error:
        raise ParseError(error.args[0]) from None
    except RecursionError:
        raise ParseError(TOO_DEEP) from None
    return list(zip(record.names, record.values, strict=True))


def read_json(stream: IO[bytes], file: str | None) -> Iterator[tuple[int, Bindings]]:
    """Yield each ad after its first line's number, from an array of objects or from JSON Lines."""
    return read_bracketed(stream, file, read_json_ad, opener="{", list_brackets="[]")

r"""JSON: an object for each ad, in which an expression is the string `"\/Expr(...)\/"`."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeAlias

from classad.ads import ConversionError, to_tree
from classad.errors import ParseError
from classad.formats.bindings import Binding, Bindings
from classad.formats.bracketed import pieces
from classad.model import UNDEFINED, Expr, ListExpr, Literal, Record, literal_value
from classad.syntax import (
    TOO_DEEP,
    excerpt,
    moved,
    parse_shared,
    read_number,
    sorted_bindings,
    spell_real,
    unparse,
)

# A decoder drops the backslash that marks an expression, so NULs, which no string may hold, stand in for it.
_MARK = re.compile(r'(?<!\\)"\\/(?=Expr\()')
_OPENING, _CLOSING = "\0\0Expr(", ")/"

_Pending: TypeAlias = list[tuple[str | Expr, int]]


def _decoded(value: Any) -> Any:
    if type(value) is list:
        return [_decoded(item) for item in value]
    if type(value) is not str or "\0" not in value:
        return value
    if not value.startswith(_OPENING) or not value.endswith(_CLOSING):
        raise ParseError("a string cannot hold a NUL character, and an expression must end in `)\\/`")
    source = value[len(_OPENING) : -len(_CLOSING)]
    try:
        return parse_shared(source)
    except ParseError as error:
        raise ParseError(f"in the expression {excerpt(source)}: {error.cause}") from None


def _record(members: list[tuple[str, Any]]) -> Record:
    if any(not name for name, _ in members):
        raise ParseError("an attribute's name cannot be empty")
    return Record.of((name, to_tree(_decoded(value))) for name, value in members)


_DECODER = json.JSONDecoder(object_pairs_hook=_record, parse_int=read_number, strict=False)


def read_json(stream: IO[bytes], file: str | None) -> Iterator[tuple[int, Bindings]]:
    """From an array of objects, or from objects one after another as in JSON Lines."""
    for text, line, column in pieces(stream, file, "{", "[]"):
        try:
            record = _DECODER.decode(_MARK.sub('"\0\0', text))
        except json.JSONDecodeError as error:
            cause = f"not JSON: {error.msg[0].lower()}{error.msg[1:]}"
            raise moved(ParseError(cause, None, error.lineno, error.colno), file, line, column) from None
        except (ParseError, ConversionError) as error:
            raise ParseError(error.args[0], file, line, column) from None
        except RecursionError:
            raise ParseError(TOO_DEEP, file, line, column) from None
        yield line, list(zip(record.names, record.values, strict=True))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _leaf(tree: Expr, exact: bool) -> str:
    value = literal_value(tree) if isinstance(tree, Literal) else None
    if value is UNDEFINED:
        return "null"
    if type(value) is float and math.isfinite(value):
        return spell_real(value, True, exact)
    if type(value) in (str, int, bool):
        return json.dumps(value, ensure_ascii=False)
    return rf'"\/Expr({_quoted(unparse(tree, exact=exact))[1:-1]})\/"'


def json_text(bindings: Iterable[Binding], exact: bool = False, *, one_line: bool = False) -> str:
    def block(marks: str, rows: list[tuple[str, Expr]], depth: int) -> _Pending:
        inner, outer = (" ", " ") if one_line else ("\n" + "  " * (depth + 1), "\n" + "  " * depth)
        parts: list[str | Expr] = [marks[0]]
        for index, (label, value) in enumerate(rows):
            parts += ("," * (index > 0) + inner + label, value)
        return [(part, depth + 1) for part in reversed([*parts, outer + marks[1]])]

    def members(bindings: Iterable[Binding], depth: int) -> _Pending:
        return block("{}", [(f"{_quoted(name)}: ", tree) for name, tree in bindings], depth)

    pending, done = members(bindings, 0), []
    while pending:
        piece, depth = pending.pop()
        if isinstance(piece, Record):
            pending += members(sorted_bindings(piece), depth)
        elif isinstance(piece, ListExpr):
            pending += block("[]", [("", item) for item in piece.items], depth)
        else:
            done.append(piece if isinstance(piece, str) else _leaf(piece, exact))
    return "".join(done)

r"""Printing an ad as a JSON object, in which an expression is the string `"\/Expr(...)\/"`."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from classad.model import UNDEFINED, Expr, ListExpr, Literal, Record, literal_value
from classad.syntax.literals import spell_real
from classad.syntax.printer import sorted_bindings, unparse

_Pending: TypeAlias = list[tuple[str | Expr, int]]  # a stack of text and trees, each with its depth

_encode = json.JSONEncoder(ensure_ascii=False).encode


def json_text(bindings: Iterable[tuple[str, Expr]], exact: bool = False, *, one_line: bool = False) -> str:
    """Return one ad as a JSON object. `exact` keeps the last bit of each real."""

    def block(brackets: str, rows: list[tuple[str, Expr]], depth: int) -> _Pending:
        opener, closer = brackets[0], brackets[1]
        inner, outer = (" ", " ") if one_line else ("\n" + "  " * (depth + 1), "\n" + "  " * depth)
        parts: list[str | Expr] = [opener]
        for index, (label, value) in enumerate(rows):
            parts += (("," if index else "") + inner + label, value)
        return [(part, depth + 1) for part in reversed([*parts, outer + closer])]

    def members(bindings: Iterable[tuple[str, Expr]], depth: int) -> _Pending:
        return block("{}", [(f"{_encode(name)}: ", tree) for name, tree in bindings], depth)

    pending, done = members(bindings, 0), []
    while pending:
        piece, depth = pending.pop()
        if isinstance(piece, Record):
            pending += members(sorted_bindings(piece), depth)
        elif isinstance(piece, ListExpr):
            pending += block("[]", [("", item) for item in piece.items], depth)
        else:
            done.append(piece if isinstance(piece, str) else _leaf_text(piece, exact))
    return "".join(done)


@lru_cache(maxsize=1 << 16)  # the ads of a file share most of their values
def _leaf_text(tree: Expr, exact: bool) -> str:
    """Print a tree that is neither a list nor an ad: as a JSON value if there is one, else as an expression."""
    value = literal_value(tree) if isinstance(tree, Literal) else None
    if value is UNDEFINED:
        return "null"
    if type(value) is float and math.isfinite(value):
        return spell_real(value, old=True, exact=exact)
    if exact and type(value) is str and value.startswith("/Expr("):
        return r'"\u002f' + _encode(value)[2:]  # or it could be an expression that has lost its backslashes
    if type(value) in (str, int, bool):
        return _encode(value)
    return rf'"\/Expr({_encode(unparse(tree, exact=exact))[1:-1]})\/"'

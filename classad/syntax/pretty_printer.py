"""HTCondor's "pretty" printing, which is what `str()` of an ad or an expression gives."""

from __future__ import annotations

from typing import NamedTuple

from classad.model import Expr, ListExpr, Record
from classad.syntax.literals import spell_name
from classad.syntax.printer import Printer, sorted_bindings


class _Style(NamedTuple):
    opener: str
    separator: str
    closer: str
    indent: int


_LIST = _Style("{", ",", "}", indent=3)
_AD = _Style("[", "; ", "]", indent=4)


def unparse_pretty(tree: Expr) -> str:
    """Return a tree's text with each item of a list and each attribute of an ad on a line of its own."""
    printer, done = Printer(), []
    pending: list[tuple[str | Expr, int]] = [(tree, 0)]
    while pending:
        piece, margin = pending.pop()
        if isinstance(piece, str):
            done.append(piece)
        elif isinstance(piece, ListExpr):
            pending += reversed(_block(_LIST, [("", item) for item in piece.items], margin))
        elif isinstance(piece, Record):
            rows = [(spell_name(name) + " = ", value) for name, value in sorted_bindings(piece)]
            pending += reversed(_block(_AD, rows, margin))
        else:
            pending += [(part, margin) for part in reversed(printer.pieces(piece))]
    return "".join(done)


def _block(style: _Style, rows: list[tuple[str, Expr]], margin: int) -> list[tuple[str | Expr, int]]:
    """Return the pieces of a list or an ad, each with its margin. A row is a label and the tree after it."""
    inner_margin = margin + 2 * style.indent
    outer, inner = "\n" + " " * (margin + style.indent), "\n" + " " * inner_margin
    pieces: list[str | Expr] = [outer + style.opener]
    for index, (label, value) in enumerate(rows):
        pieces += ((style.separator if index else "") + inner + label, value)
    return [(piece, inner_margin) for piece in (*pieces, outer + style.closer)]

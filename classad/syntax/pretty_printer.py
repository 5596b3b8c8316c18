"""HTCondor's "pretty" printing, which is what `str()` of an ad or an expression gives."""

from __future__ import annotations

from classad.model import Expr, ListExpr, Record
from classad.syntax.literals import spell_name
from classad.syntax.printer import Printer, sorted_bindings


def indented(tree: Expr) -> str:
    """Each item of a list and each attribute of an ad is on a line of its own."""
    printer, done = Printer(), []
    pending: list[tuple[str | Expr, int]] = [(tree, 0)]
    while pending:
        piece, margin = pending.pop()
        if isinstance(piece, str):
            done.append(piece)
        elif isinstance(piece, ListExpr):
            pending += reversed(_block(("{", ",", "}"), [("", item) for item in piece.items], margin, 3))
        elif isinstance(piece, Record):
            rows = [(spell_name(name) + " = ", value) for name, value in sorted_bindings(piece)]
            pending += reversed(_block(("[", "; ", "]"), rows, margin, 4))
        else:
            pending += [(part, margin) for part in reversed(printer.pieces(piece))]
    return "".join(done)


def _block(
    marks: tuple[str, str, str], rows: list[tuple[str, Expr]], margin: int, step: int
) -> list[tuple[str | Expr, int]]:
    outer, inner = "\n" + " " * (margin + step), "\n" + " " * (margin + 2 * step)
    pieces: list[str | Expr] = [outer + marks[0]]
    for index, (label, value) in enumerate(rows):
        pieces += ((marks[1] if index else "") + inner + label, value)
    return [(piece, margin + 2 * step) for piece in (*pieces, outer + marks[2])]

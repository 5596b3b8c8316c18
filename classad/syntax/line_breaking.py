"""Printing an expression for people to read: a long one is broken into lines, at its loosest operators first."""

from __future__ import annotations

from classad._support import stack_headroom
from classad.model import Binary, Call, Conditional, Expr, ListExpr, Logical, Paren, Record, Unary
from classad.syntax.literals import spell_name
from classad.syntax.printer import Printer, precedence

_INDENT = "    "


class _SpacedPrinter(Printer):
    """Prints as people write: with a space after each comma, and none before `!`."""

    def pieces(self, node: Expr) -> list[str | Expr]:
        pieces = super().pieces(node)
        if isinstance(node, Unary):
            return [node.op, *pieces[1:]]
        return [", " if piece == "," else piece for piece in pieces]


def unparse_spaced(tree: Expr) -> str:
    """Return a tree on one line in old syntax, spaced as people write it."""
    return _SpacedPrinter(old=True).text(tree)


def break_lines(tree: Expr, width: int = 100) -> list[str]:
    """Return a tree in old syntax, in lines that fit `width` if they can. Joined, they parse to the same tree."""
    with stack_headroom():
        return _lines(tree, width)


def _surround(before: str, lines: list[str], after: str = "") -> list[str]:
    """Put text before the first line and after the last."""
    lines = [before + lines[0], *lines[1:]]
    return [*lines[:-1], lines[-1] + after]


def _block(opener: str, parts: list[list[str]], separator: str, closer: str) -> list[str]:
    """Return the lines of some parts, indented between two brackets that have lines of their own."""
    separated = [*(_surround("", part, separator) for part in parts[:-1]), *parts[-1:]]
    return [opener, *(_INDENT + line for part in separated for line in part), closer]


def _lines(tree: Expr, width: int) -> list[str]:
    flat, inner = unparse_spaced(tree), width - len(_INDENT)
    if len(flat) <= width or width < 0:
        return [flat]
    match tree:
        case Paren(inside):
            return _block("(", [_lines(inside, inner)], "", ")")
        case Call(name, args):
            return _block(f"{spell_name(name, old=True)}(", [_lines(arg, inner) for arg in args], ",", ")")
        case ListExpr(items):
            return _block("{", [_lines(item, inner) for item in items], ",", "}")
        case Record(names, values):
            attributes = [
                _surround(f"{spell_name(name, old=True)} = ", _lines(value, inner))
                for name, value in zip(names, values, strict=True)
            ]
            return _block("[", attributes, ";", "]")
        case Unary(op, operand):
            return _surround(op, _lines(operand, width - 1))
        case Logical(op) | Binary(op):
            prefixes = ["", *[f"{op} "] * (len(tree.children) - 1)]
        case Conditional():
            prefixes = ["", "? ", ": "]
        case _:
            return [flat]
    lines = []
    for prefix, operand in zip(prefixes, tree.children, strict=True):
        # A tighter run under a looser one is indented, so that the eye sees which operator binds.
        tighter = precedence(tree) < precedence(operand) and isinstance(operand, Logical | Binary)
        deeper = _INDENT if tighter else ""
        first, *rest = _lines(operand, width - max(len(prefix), len(deeper)))
        lines += [prefix + first, *(deeper + line for line in rest)]
    return lines

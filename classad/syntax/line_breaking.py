"""Breaking a long expression into lines, at its loosest operators first."""

from __future__ import annotations

from classad._support import stack_headroom
from classad.model import Binary, Call, Conditional, Expr, ListExpr, Logical, Paren, Record, Unary
from classad.syntax.literals import spell_name
from classad.syntax.printer import Printer, precedence

_INDENT = "    "


class _Spacious(Printer):
    """As people write it: a space after each comma, and none before `!`."""

    def pieces(self, node: Expr) -> list[str | Expr]:
        pieces = super().pieces(node)
        if isinstance(node, Unary):
            return [node.op, *pieces[1:]]
        return [", " if piece == "," else piece for piece in pieces]


def spacious(tree: Expr) -> str:
    """On one line, in old syntax."""
    return _Spacious(old=True).text(tree)


def laid_out(tree: Expr, width: int = 100) -> list[str]:
    """The lines, in old syntax. Joined by spaces, they parse to the same tree."""
    with stack_headroom():
        return _lines(tree, width)


def _wrapped(before: str, lines: list[str], after: str = "") -> list[str]:
    lines = [before + lines[0], *lines[1:]]
    return [*lines[:-1], lines[-1] + after]


def _block(opener: str, parts: list[list[str]], separator: str, closer: str) -> list[str]:
    parted = [*(_wrapped("", part, separator) for part in parts[:-1]), *parts[-1:]]
    return [opener, *(_INDENT + line for part in parted for line in part), closer]


def _lines(tree: Expr, width: int) -> list[str]:
    flat, inner = spacious(tree), width - len(_INDENT)
    if len(flat) <= width or width < 0:
        return [flat]
    match tree:
        case Paren(inside):
            return _block("(", [_lines(inside, inner)], "", ")")
        case Call(name, args):
            return _block(f"{spell_name(name, True)}(", [_lines(arg, inner) for arg in args], ",", ")")
        case ListExpr(items):
            return _block("{", [_lines(item, inner) for item in items], ",", "}")
        case Record(names, values):
            settings = zip(names, values, strict=True)
            return _block(
                "[", [_wrapped(f"{spell_name(n, True)} = ", _lines(v, inner)) for n, v in settings], ";", "]"
            )
        case Unary(op, operand):
            return _wrapped(op, _lines(operand, width - 1))
        case Logical(op) | Binary(op):
            leads = ["", *[f"{op} "] * (len(tree.children) - 1)]
        case Conditional():
            leads = ["", "? ", ": "]
        case _:
            return [flat]
    lines = []
    for lead, operand in zip(leads, tree.children, strict=True):
        # A tighter run under a looser one is set in, so that the eye sees which operator binds.
        deeper = _INDENT * (precedence(tree) < precedence(operand) and isinstance(operand, Logical | Binary))
        first, *rest = _lines(operand, width - max(len(lead), len(deeper)))
        lines += [lead + first, *(deeper + line for line in rest)]
    return lines

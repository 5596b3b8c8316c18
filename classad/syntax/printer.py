"""From a tree to text, as HTCondor prints it."""

from __future__ import annotations

from collections.abc import Iterable

from classad.model import (
    AbsTime,
    Binary,
    Call,
    Conditional,
    Expr,
    ListExpr,
    Literal,
    Logical,
    Paren,
    Record,
    Ref,
    Scalar,
    Select,
    Subscript,
    Unary,
    Value,
)
from classad.syntax.literals import name_order, spell_name, spell_real, spell_string
from classad.syntax.times import spell_abstime, spell_reltime

Pieces = list[str | Expr]

_LEVELS = (
    "?",
    "||",
    "&&",
    "|",
    "^",
    "&",
    "== != =?= =!=",
    "< <= > >=",
    "<< >> >>>",
    "+ -",
    "* / %",
    "!",
    "?:",
    ".",
)
PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
_WORDS = {"=?=": "is", "=!=": "isnt"}


def unparse(tree: Expr, *, old: bool = False, exact: bool = False) -> str:
    """The text of a tree, in old syntax if `old`. `exact` keeps the last bit of each real.

    A tree that was built by hand gets the parentheses that it needs to be read back.
    """
    if type(tree) is Literal:
        return spell_scalar(tree.value, old, exact)
    return Printer(old, exact).text(tree)


def spell_scalar(value: Scalar, old: bool = False, exact: bool = False) -> str:
    if isinstance(value, str):
        return spell_string(value, old)
    if isinstance(value, Value):
        return value.name.lower()
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        return spell_real(value, old, exact)
    if isinstance(value, AbsTime):
        return f'absTime("{spell_abstime(value)}")'
    return f'relTime("{spell_reltime(value.seconds)}")'


def precedence(node: Expr) -> int:
    match node:
        case Binary(op) | Logical(op):
            return PRECEDENCE[op]
        case Conditional():
            return PRECEDENCE["?"]
        case Unary():
            return PRECEDENCE["!"]
    return PRECEDENCE["."]


def separated(items: Iterable[Expr], separator: str) -> Pieces:
    return [piece for item in items for piece in (separator, item)][1:]


def sorted_bindings(record: Record) -> list[tuple[str, Expr]]:
    return sorted(zip(record.names, record.values, strict=True), key=lambda binding: name_order(binding[0]))


def _operand(node: Expr, lowest: int) -> Expr:
    return node if precedence(node) >= lowest else Paren(node)


class Printer:
    """Prints without recursion: each node is replaced by its pieces until only text is left."""

    def __init__(self, old: bool = False, exact: bool = False) -> None:
        self.old, self.exact = old, exact

    def text(self, tree: Expr) -> str:
        done: list[str] = []
        pending: Pieces = [tree]
        while pending:
            piece = pending.pop()
            if isinstance(piece, str):
                done.append(piece)
            else:
                pending += reversed(self.pieces(piece))
        return "".join(done)

    def pieces(self, node: Expr) -> Pieces:
        match node:
            case Literal(value):
                return [spell_scalar(value, self.old, self.exact)]
            case Ref(name, absolute):
                return ["." * absolute + spell_name(name, self.old)]
            case Paren(inner):
                return ["(", inner, ")"]
            case Binary(op, left, right):
                level, rightwards = PRECEDENCE[op], op == "?:"
                word = op if self.old else _WORDS.get(op, op)
                return [
                    _operand(left, level + rightwards),
                    f" {word} ",
                    _operand(right, level + (not rightwards)),
                ]
            case Select(base, name):
                gap = " " if isinstance(base, Literal) and type(base.value) in (int, float) else ""
                return [_operand(base, PRECEDENCE["."]), f"{gap}.{self._bare_name(name)}"]
            case Logical(op, (first, *others)):
                level = PRECEDENCE[op]
                operands = [_operand(first, level), *(_operand(other, level + 1) for other in others)]
                return separated(operands, f" {op} ")
            case Call(name, args):
                return [self._bare_name(name) + "(", *separated(args, ","), ")"]
            case Unary(op, operand):
                return [" " + op, _operand(operand, PRECEDENCE["!"])]
            case Conditional(test, then, otherwise):
                return [_operand(test, PRECEDENCE["||"]), " ? ", then, " : ", otherwise]
            case Subscript(base, index):
                return [_operand(base, PRECEDENCE["."]), "[", index, "]"]
            case ListExpr(items):
                return ["{ ", *separated(items, ","), " }"]
            case Record():
                return ["[ ", *self.bindings(node, "; "), " ]"]
        raise TypeError(f"cannot print a {type(node).__name__} node")

    def bindings(self, record: Record, separator: str) -> Pieces:
        pieces: Pieces = []
        for name, value in sorted_bindings(record):
            pieces += (separator, spell_name(name, self.old) + " = ", value)
        return pieces[1:]

    def _bare_name(self, name: str) -> str:
        """HTCondor never quotes a function or a selected name. We do where it could not be read back."""
        return name if name.lower() == "parent" else spell_name(name, self.old)

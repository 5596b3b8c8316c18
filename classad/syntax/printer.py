"""Printing trees and values on one line, as HTCondor does."""

from __future__ import annotations

from collections.abc import Iterable

from classad.model import (
    AbsTime,
    Binary,
    Call,
    Conditional,
    Datum,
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
    Unconvertible,
    Value,
    tree_of,
)
from classad.syntax.literals import name_order, spell_name, spell_real, spell_string
from classad.syntax.times import spell_abstime, spell_reltime

Pieces = list[str | Expr]

# From the loosest to the tightest. `?` stands for the conditional, `!` for any prefix, `.` for any postfix.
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
    """Return the text of a tree, in old syntax if `old`. `exact` keeps the last bit of each real.

    A tree that was built by hand gets the parentheses that it needs to be read back.
    """
    if type(tree) is Literal:
        return spell_scalar(tree.value, old, exact)
    return Printer(old, exact).text(tree)


def show(value: Datum, *, old: bool = False) -> str:
    """Return a value as HTCondor writes it in new syntax, or with `old` as in a `-long` file."""
    return unparse(tree_of(value), old=old)


def spell_scalar(value: Scalar, old: bool = False, exact: bool = False) -> str:
    """Return the literal for a value that is neither a list nor an ad."""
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
    """Return how tightly a node's operator binds. A higher number binds tighter."""
    match node:
        case Binary(op) | Logical(op):
            return PRECEDENCE[op]
        case Conditional():
            return PRECEDENCE["?"]
        case Unary():
            return PRECEDENCE["!"]
    return PRECEDENCE["."]


def separated(items: Iterable[Expr], separator: str) -> Pieces:
    """Return the items with the separator between each two."""
    return [piece for item in items for piece in (separator, item)][1:]


def sorted_bindings(record: Record) -> list[tuple[str, Expr]]:
    """Return an ad's names and trees in the order in which HTCondor prints them."""
    return sorted(zip(record.names, record.values, strict=True), key=lambda binding: name_order(binding[0]))


def _operand(node: Expr, lowest: int) -> Expr:
    """Put a node in parentheses if its precedence is below `lowest`."""
    return node if precedence(node) >= lowest else Paren(node)


class Printer:
    """A printer that does not recurse: each node is replaced by its pieces until only text is left."""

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
        """Return one node as text with its children in between, still unprinted."""
        match node:
            case Literal(value):
                return [spell_scalar(value, self.old, self.exact)]
            case Ref(name, absolute):
                return [("." if absolute else "") + spell_name(name, self.old)]
            case Paren(inner):
                return ["(", inner, ")"]
            case Binary(op, left, right):
                level = PRECEDENCE[op]
                word = op if self.old else _WORDS.get(op, op)
                if op == "?:":  # the one operator that groups from the right
                    return [_operand(left, level + 1), f" {word} ", _operand(right, level)]
                return [_operand(left, level), f" {word} ", _operand(right, level + 1)]
            case Select(base, name):
                # Without a space, the dot would be read as part of the number.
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
            case Unconvertible():
                node.refuse()
        raise TypeError(f"cannot print a {type(node).__name__} node")

    def bindings(self, record: Record, separator: str) -> Pieces:
        pieces: Pieces = []
        for name, value in sorted_bindings(record):
            pieces += (separator, spell_name(name, self.old) + " = ", value)
        return pieces[1:]

    def _bare_name(self, name: str) -> str:
        """Spell a function's or a selected name. HTCondor never quotes one; we do if it could not be read back."""
        return name if name.lower() == "parent" else spell_name(name, self.old)

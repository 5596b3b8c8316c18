"""Making the nodes of a tree as Lark reduces the grammar's rules, so that no parse tree is ever built."""

from __future__ import annotations

from typing import Any, TypeVar

from lark import Token, Transformer

from classad._support import MAX_DEPTH
from classad.model import (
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
    Select,
    Span,
    Subscript,
    Unary,
)
from classad.syntax.diagnostics import TOO_DEEP, OffsetError, call_at_offset
from classad.syntax.literals import CONSTANTS, read_number
from classad.syntax.times import read_abstime, read_reltime

Parts = list[Any]  # tokens and nodes, in the order of the rule
Node = TypeVar("Node", bound=Expr)

_SYNONYMS = {"is": "=?=", "isnt": "=!="}
_TIME_READERS = {"abstime": read_abstime, "reltime": read_reltime}


def _span(parts: Parts) -> Span:
    first, last = parts[0], parts[-1]
    start: Any = first.start_pos if type(first) is Token else first.span.start
    end: Any = last.end_pos if type(last) is Token else last.span.end
    return Span(start, end)


def _within_depth(node: Node) -> Node:
    if node.depth > MAX_DEPTH:
        raise OffsetError(TOO_DEEP, node.span.start if node.span else 0)
    return node


def _time_literal(name: str, text: str, span: Span) -> Literal:
    """Read `absTime("...")` or `relTime("...")`, which HTCondor turns into a literal as it parses."""
    value = _TIME_READERS[name.lower()](text)
    if value is None:
        raise OffsetError(f"{name}() cannot read this string as a time", span.start)
    return Literal(value, span=span)


class TreeBuilder(Transformer[Token, Expr]):
    """Has one method for each rule. The parser has already decoded the `value` of strings and quoted names."""

    def number(self, parts: Parts) -> Expr:
        span = _span(parts)
        return Literal(call_at_offset(span.start, read_number, parts[0].value), span=span)

    def string(self, parts: Parts) -> Expr:
        return Literal(parts[0].value, span=_span(parts))

    def constant(self, parts: Parts) -> Expr:
        return Literal(CONSTANTS[parts[0].lower()], span=_span(parts))

    def reference(self, parts: Parts) -> Expr:
        return Ref(parts[0].value, span=_span(parts))

    def absolute_reference(self, parts: Parts) -> Expr:
        return Ref(parts[1].value, absolute=True, span=_span(parts))

    def select(self, parts: Parts) -> Expr:
        base, _dot, name = parts
        return _within_depth(Select(base, name.value, span=_span(parts)))

    def subscript(self, parts: Parts) -> Expr:
        base, _opener, index, _closer = parts
        return _within_depth(Subscript(base, index, span=_span(parts)))

    def parenthesis(self, parts: Parts) -> Expr:
        return _within_depth(Paren(parts[1], span=_span(parts)))

    def unary(self, parts: Parts) -> Expr:
        op, operand = parts
        return _within_depth(Unary(op.value, operand, span=_span(parts)))

    def binary(self, parts: Parts) -> Expr:
        left, token, right = parts
        op = "?:" if token.type == "ELVIS" else _SYNONYMS.get(token.lower(), token.value)
        return _within_depth(Binary(op, left, right, span=_span(parts)))

    def conjunction(self, parts: Parts) -> Expr:
        return _within_depth(Logical("&&", tuple(parts), span=_span(parts)))

    def disjunction(self, parts: Parts) -> Expr:
        return _within_depth(Logical("||", tuple(parts), span=_span(parts)))

    def conditional(self, parts: Parts) -> Expr:
        test, then, otherwise = parts
        return _within_depth(Conditional(test, then, otherwise, span=_span(parts)))

    def call(self, parts: Parts) -> Expr:
        span = _span(parts)
        name, _opener, *args, _closer = parts
        call = Call(name.value, tuple(args), span=span)
        match call.args:
            case (Literal(str(text)),) if call.name.lower() in _TIME_READERS:
                return _time_literal(call.name, text, span)
        return _within_depth(call)

    def sequence(self, parts: Parts) -> Expr:
        return _within_depth(ListExpr(tuple(parts[1:-1]), span=_span(parts)))

    def record(self, parts: Parts) -> Expr:
        inside = parts[1:-1]  # a name, its value, the next name, and so on
        names, values = inside[::2], inside[1::2]
        for name in names:
            if not name.value:
                raise OffsetError("an attribute's name cannot be empty", name.start_pos)
        bindings = zip((name.value for name in names), values, strict=True)
        return _within_depth(Record.of(bindings, span=_span(parts)))

"""Converting between Python's values and the language's, by the rules of `classad2`."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from classad.ads import ad, exprtree
from classad.errors import ClassAdException
from classad.model import (
    UNDEFINED,
    AbsTime,
    AdValue,
    Datum,
    Expr,
    ListExpr,
    ListValue,
    Literal,
    Record,
    RelTime,
    Scalar,
    Value,
    fold,
    tree_of,
    why_unencodable,
)
from classad.syntax import MAX_DEPTH, TOO_DEEP

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LITERAL_TYPES = frozenset({bool, float, Value, AbsTime, RelTime})


class ConversionError(ClassAdException, TypeError, ValueError):
    """A value that has no counterpart on the other side."""


def to_tree(value: object) -> Expr:
    """Convert a Python value to a tree. A `str` is a string, a mapping an ad, and any other iterable a list."""
    if (leaf := _leaf_tree(value)) is not None:
        return leaf

    def parts(part: tuple[Any, int]) -> list[tuple[Any, int]]:
        container, depth = part
        if depth > MAX_DEPTH:  # also ends a list that holds itself
            raise ConversionError(TOO_DEEP)
        if isinstance(container, Expr):
            return []
        items = container.values() if isinstance(container, Mapping) else container
        return [(_leaf_tree(item) or item, depth + 1) for item in items]

    def join(part: tuple[Any, int], trees: list[Expr]) -> Expr:
        if isinstance(part[0], Mapping):
            return Record.of(zip(map(checked_name, part[0]), trees, strict=True))
        return part[0] if isinstance(part[0], Expr) else ListExpr(tuple(trees))

    return fold((value, 1), parts, join)


def checked_name(name: object) -> str:
    """Return `name` if an attribute can have it, and raise otherwise."""
    if not isinstance(name, str):
        raise TypeError("ClassAd keys are strings")
    if not name:
        raise ConversionError("an attribute's name cannot be empty")
    return name if name.isascii() else checked_string(name)


def checked_string(text: str) -> str:
    """Return `text` if a ClassAd string can hold it, and raise `ConversionError` otherwise."""
    if cause := why_unencodable(text):
        raise ConversionError(cause)
    return text


def _leaf_tree(value: Any) -> Expr | None:
    """Return the tree of a value, or None if it is a container whose items are still to be converted."""
    if type(value) is str:
        return Literal(value if value.isascii() else checked_string(value))
    if type(value) in _LITERAL_TYPES:
        return Literal(value)
    if isinstance(value, Expr):
        return value
    if isinstance(value, exprtree.ExprTree):
        return value.tree
    if isinstance(value, ad.ClassAd):
        return Record.of(value.spelled_trees())
    if getattr(value, "ndim", None) == 0:  # one of NumPy's scalars
        value = value.item()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return None
    return Literal(_to_scalar(value))


def _to_scalar(value: object) -> Scalar:
    match value:
        case None:
            return UNDEFINED
        case bool():
            return value
        case int():
            if not -(2**63) <= value < 2**63:
                raise ConversionError("an integer must fit in 64 bits")
            return int(value)
        case numbers.Real():
            return float(value)
        case str():
            return checked_string(str.__str__(value))
        case bytes():
            return value.decode(errors="surrogateescape")
        case datetime():
            return AbsTime((value.astimezone(UTC) - _EPOCH) // timedelta(seconds=1), 0)
    raise ConversionError(f"cannot convert a {type(value).__name__} to a ClassAd value")


def to_python(datum: Datum) -> Any:
    """Convert a value to Python. A time becomes a `datetime` or a `float`. A list's items stay unevaluated."""
    if isinstance(datum, ListValue | AdValue):
        return from_tree(tree_of(datum))
    if isinstance(datum, AbsTime):
        try:
            return _EPOCH + timedelta(seconds=datum.seconds)
        except OverflowError:
            raise ConversionError("this time is outside the years that a datetime can hold") from None
    return datum.seconds if isinstance(datum, RelTime) else datum


def from_tree(tree: Expr) -> Any:
    """Return what `ad[name]` gives: a Python value for a literal, a list or an ad, and else an `ExprTree`."""
    if isinstance(tree, Literal):
        return to_python(tree.value)
    if isinstance(tree, Record):
        return ad.ClassAd.from_trees(zip(tree.names, tree.values, strict=True))
    if not isinstance(tree, ListExpr):
        return exprtree.ExprTree(tree)
    root: Expr = tree
    return fold(root, _list_items, _list_or_value)


def _list_items(node: Expr) -> tuple[Expr, ...]:
    return node.children if isinstance(node, ListExpr) else ()


def _list_or_value(node: Expr, items: list[Any]) -> Any:
    return items if isinstance(node, ListExpr) else from_tree(node)

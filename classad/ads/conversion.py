"""Converting between Python's values and the language's, by the rules of `classad2` where it has any."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, TypeAlias

from classad._support import is_instance_from, stack_headroom
from classad.ads import ad, exprtree, from_classad2
from classad.errors import ConversionError
from classad.model import (
    MAX_INTEGER,
    MIN_INTEGER,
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
    Unconvertible,
    Value,
    fold,
    tree_of,
    why_unencodable,
)
from classad.syntax import MAX_DEPTH, TOO_DEEP, excerpt

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LITERAL_TYPES = frozenset({bool, float, Value, AbsTime, RelTime})

_Path: TypeAlias = tuple[str | int, ...]  # the keys and indexes that lead to a value


class _TooDeep(Exception):
    """It ends the whole conversion. Going on to the next item of a list that holds itself would never end."""


def to_tree(value: object, name: str = "", *, defer: bool = False) -> Expr:
    """Convert a Python value to a tree. A `str` is a string, a mapping an ad, and any other iterable a list.

    A part that cannot be converted raises `ConversionError`, with `name` and the keys below it. With `defer`, that
    part becomes an `Unconvertible`, which raises only if it is read.
    """
    kind = type(value)
    if kind in _LITERAL_TYPES or (kind is str and value.isascii()):  # type: ignore[attr-defined]
        return Literal(value)  # type: ignore[arg-type]
    try:
        return _convert(value, (name,), defer)
    except _TooDeep:
        return _refuse(value, TOO_DEEP, (name,), defer)


def _convert(value: Any, path: _Path, defer: bool) -> Expr:
    try:
        if (leaf := _leaf_tree(value)) is not None:
            return leaf
    except ConversionError as error:
        return _refuse(value, str(error), path, defer)
    if len(path) >= MAX_DEPTH:
        raise _TooDeep
    if defer and not isinstance(value, Collection):  # such as an open file, which looking would use up
        return _refuse(
            value, f"the type {type(value).__name__} is no collection; make a list of it", path, defer
        )
    with stack_headroom():
        if isinstance(value, Mapping):
            return Record.of([_binding(key, item, path, defer) for key, item in value.items()])
        return ListExpr(tuple([_convert(item, (*path, at), defer) for at, item in enumerate(value)]))


def _binding(key: object, value: object, path: _Path, defer: bool) -> tuple[str, Expr]:
    try:
        name = checked_name(key)
    except ConversionError as error:
        return ascii(key), _refuse(value, str(error), path, defer)
    return name, _convert(value, (*path, name), defer)


def _refuse(value: object, cause: str, path: _Path, defer: bool) -> Expr:
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
    try:
        identity = hash(value)
    except TypeError:
        identity = id(value)
    node = Unconvertible(f"{excerpt(place, length=100)}: {cause}" if place else cause, identity)
    return node if defer else node.refuse()


def checked_name(name: object) -> str:
    """Return `name` if an attribute can have it, and raise `ConversionError` otherwise."""
    if not isinstance(name, str):
        raise ConversionError(f"ClassAd keys are strings, not {type(name).__name__}")
    if not name:
        raise ConversionError("an attribute's name cannot be empty")
    return name if type(name) is str and name.isascii() else checked_string(str.__str__(name))


def checked_string(text: str) -> str:
    """Return `text` if a ClassAd string can hold it, and raise `ConversionError` otherwise."""
    if cause := why_unencodable(text):
        raise ConversionError(cause)
    return text


def _leaf_tree(value: Any) -> Expr | None:
    """Return the tree of a value, or None if it is a container whose items are still to be converted."""
    kind = type(value)
    if kind in _LITERAL_TYPES:
        return Literal(value)
    if kind is str or kind is int or value is None:
        return Literal(_to_scalar(value))
    if kind is dict or kind is list:
        return None
    if isinstance(value, Expr):
        return value
    if isinstance(value, exprtree.ExprTree):
        return value.tree
    if isinstance(value, ad.ClassAd):
        return Record.of(value.spelled_trees())
    if (theirs := from_classad2.tree_of_theirs(value)) is not None:
        return theirs
    if isinstance(value, enum.Enum):
        return to_tree(value.value)
    if is_instance_from("pyarrow", "MonthDayNano", value):  # an interval of SQL, which would pass for a list
        if value.months:
            raise ConversionError("an interval of months has no length in seconds")
        return Literal(RelTime(86400 * value.days + value.nanoseconds / 1e9))
    if getattr(value, "ndim", None) == 0:  # a scalar of NumPy, or of a library like it
        return to_tree(_item_of(value))
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray):
        return None
    return Literal(_to_scalar(value))


def _item_of(scalar: Any) -> Any:
    """NumPy gives a bare integer for a time in nanoseconds, and its own type again for a long double."""
    if getattr(scalar, "mask", False):
        return None
    wider = {"M": "datetime64[us]", "m": "timedelta64[us]", "f": "float64", "c": "complex128"}
    kind = getattr(scalar.dtype, "kind", None)
    return (scalar.astype(wider[kind]) if kind in wider else scalar).item()


def _to_scalar(value: Any) -> Scalar:
    match value:
        case None:
            return UNDEFINED
        case int():
            if not MIN_INTEGER <= value <= MAX_INTEGER:
                raise ConversionError("an integer must fit in 64 bits")
            return int(value)
        case str():
            return checked_string(str.__str__(value))
        case bytes() | bytearray():
            return value.decode(errors="surrogateescape")
        case timedelta():
            return RelTime(value.total_seconds())
    if any(is_instance_from("pandas.api.typing", name, value) for name in ("NAType", "NaTType")):
        return UNDEFINED
    try:
        if isinstance(value, numbers.Real) or is_instance_from("decimal", "Decimal", value):
            return float(value)
        if isinstance(value, date):
            # This makes a plain one of pandas' Timestamp too, which cannot be in local time.
            moment = datetime.combine(value, value.timetz() if isinstance(value, datetime) else time())
            return AbsTime((moment.astimezone(UTC) - _EPOCH) // timedelta(seconds=1), 0)
    except (OverflowError, ValueError) as error:
        raise ConversionError(f"cannot convert this {type(value).__name__}: {error}") from None
    raise ConversionError(f"cannot convert the type {type(value).__name__} to a ClassAd value")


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
    if isinstance(tree, Unconvertible):
        tree.refuse()
    if not isinstance(tree, ListExpr):
        return exprtree.ExprTree(tree)
    root: Expr = tree
    return fold(root, _list_items, _list_or_value)


def _list_items(node: Expr) -> tuple[Expr, ...]:
    return node.children if isinstance(node, ListExpr) else ()


def _list_or_value(node: Expr, items: list[Any]) -> Any:
    return items if isinstance(node, ListExpr) else from_tree(node)

"""Putting constants into Arrow arrays. An array has one type, so some may be left out, and each function says which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad.columnar import tags
from classad.columnar.frames.marks import pyarrow
from classad.columnar.storage import Column
from classad.model import UNDEFINED, AbsTime, Expr, ListExpr, Literal, Record, RelTime

MAX_DEPTH: Final = 16
"""Of lists and ads in one value. Arrow's protocols and Parquet's readers refuse a type that is much deeper."""

_MAX_STRING_BYTES: Final = 2**31 - 1  # in one array of Arrow's usual type
_MAX_EXACT_REAL: Final = 2**53
_DATETIME_SECONDS: Final = range(-62_135_596_800, 253_402_300_800)  # the years 1 to 9999
_MAX_DURATION_SECONDS: Final = 2**63 // 10**6 - 1


class Fitted(NamedTuple):
    """An array, and which of the values that it was made of it does not hold, or not whole."""

    array: Any
    misfits: NDArray[np.bool_]


def literal_array(column: Column, *, exact: bool) -> Any | None:
    """Return a column of booleans, of numbers or of strings as an array, without looking at each value.

    Return None for any other column. Unless `exact`, `undefined` is null, and integers may become reals.
    """
    pa, (kinds, bits) = pyarrow(), column.tags_and_bits()
    is_null = (kinds == tags.ABSENT) | ((kinds == tags.UNDEFINED) & (not exact))
    present = set(np.bincount(kinds[~is_null]).nonzero()[0].tolist())
    if not present:  # the column keeps the type that it had before its rows were chosen, if it had one
        present = column.known_tags() - {tags.ABSENT, tags.UNDEFINED}
    if present in ({tags.BOOLEAN}, {tags.INTEGER}):
        return pa.array(bits.astype(np.bool_) if present == {tags.BOOLEAN} else bits, mask=is_null)
    if present == {tags.REAL} or (present == {tags.INTEGER, tags.REAL} and not exact):
        integers = bits[kinds == tags.INTEGER]
        if integers.max(initial=0) <= _MAX_EXACT_REAL and integers.min(initial=0) >= -_MAX_EXACT_REAL:
            return pa.array(np.where(kinds == tags.REAL, bits.view(np.float64), bits), mask=is_null)
    if present == {tags.STRING}:
        texts, places = column.indexed_strings()
        if _is_unicode("".join(texts)):
            return taken(pa.array(texts, pa.large_string()), places)
    return pa.nulls(len(column)) if is_null.all() else None


def taken(array: Any, places: NDArray[Any]) -> Any:
    """Return an array's items at `places`, with a null for -1."""
    pa = pyarrow()
    return _narrowed(array.take(pa.array(places, pa.int64(), mask=places < 0)))


def _narrowed(array: Any) -> Any:
    """Give strings Arrow's usual type, if they fit in it."""
    pa = pyarrow()
    fits = array.type == pa.large_string() and array.nbytes <= _MAX_STRING_BYTES
    return array.cast(pa.string()) if fits else array


def constant_array(trees: Sequence[Expr | None], weights: Sequence[int], depth: int = 0) -> Fitted:
    """Return an array of the type that most of the constants have. Each counts for its weight, which is its rows."""
    kinds = [_kind_of(tree, depth) for tree in trees]
    votes: Counter[type] = Counter()
    for kind, weight in zip(kinds, weights, strict=True):
        if kind is not None and kind is not Expr:
            votes[kind] += weight
    chosen = max(votes, key=votes.__getitem__, default=None)
    misfits = np.array([kind is not None and kind is not chosen for kind in kinds], np.bool_)
    if chosen is None:
        return Fitted(pyarrow().nulls(len(trees)), misfits)
    fitting: list[Any] = [tree if kind is chosen else None for tree, kind in zip(trees, kinds, strict=True)]
    if chosen is ListExpr or chosen is Record:
        array, inside = (_list_array if chosen is ListExpr else _struct_array)(fitting, weights, depth + 1)
    else:
        array, inside = _scalar_array(chosen, [tree.value if tree else None for tree in fitting])
    return Fitted(array, misfits | inside)


def _kind_of(tree: Expr | None, depth: int) -> type | None:
    """Return None for a null, `float` for any number or boolean, and `Expr` for what no Arrow type holds."""
    if type(tree) is ListExpr or type(tree) is Record:
        return type(tree) if depth < MAX_DEPTH else Expr
    if type(tree) is not Literal:
        return None if tree is None else Expr
    match value := tree.value:
        case int() | float():
            return float
        case str():
            return str if _is_unicode(value) else Expr
        case AbsTime():
            return AbsTime if value.seconds in _DATETIME_SECONDS else Expr
        case RelTime():
            return RelTime if abs(value.seconds) <= _MAX_DURATION_SECONDS else Expr
    return None if value is UNDEFINED else Expr


def _is_unicode(text: str) -> bool:
    """Return whether Arrow can hold a string. HTCondor's may be any bytes."""
    return text.isascii() or text.encode(errors="ignore").decode() == text


def _scalar_array(kind: type, values: list[Any]) -> Fitted:
    pa, inexact = pyarrow(), np.zeros(len(values), np.bool_)
    if kind is str:
        return Fitted(pa.array(values, pa.large_string()), inexact)
    if kind is AbsTime:
        return Fitted(pa.array([time and time.seconds for time in values], pa.timestamp("s", "UTC")), inexact)
    if kind is RelTime:
        return Fitted(
            pa.array([time and round(time.seconds * 1e6) for time in values], pa.duration("us")), inexact
        )
    present = set(map(type, values))
    widest = next(each for each in (float, int, bool) if each in present)
    numbers = [None if value is None else widest(value) for value in values]
    inexact = np.array([type(old) is int and old != new for old, new in zip(values, numbers, strict=True)])
    return Fitted(pa.array(numbers), inexact)


def _list_array(lists: list[ListExpr | None], weights: Sequence[int], depth: int) -> Fitted:
    pa = pyarrow()
    lengths = np.array([len(each.items) if each else 0 for each in lists])
    owners = np.arange(len(lists)).repeat(lengths)
    items = [item for each in lists if each for item in each.items]
    inner = constant_array(items, np.take(weights, owners).tolist(), depth)
    offsets, is_null = np.concatenate([[0], lengths.cumsum()]), pa.array([each is None for each in lists])
    array = pa.ListArray.from_arrays(offsets, _narrowed(inner.array), mask=is_null)
    return Fitted(array, np.bincount(owners[inner.misfits], minlength=len(lists)) > 0)


def _struct_array(records: list[Record | None], weights: Sequence[int], depth: int) -> Fitted:
    pa, spellings = pyarrow(), dict[str, str]()
    fields: dict[str, dict[int, Expr]] = {}
    for index, record in enumerate(records):
        for name, tree in zip(record.names, record.values, strict=True) if record else ():
            fields.setdefault(spellings.setdefault(name.lower(), name), {})[index] = tree
    is_present = np.array([record is not None for record in records])
    if not fields or not _is_unicode("".join(fields)):  # Parquet has no empty struct
        return Fitted(pa.nulls(len(records)), is_present)
    arrays, misfits = [], np.zeros(len(records), np.bool_)
    for trees in fields.values():
        owners, places = np.array(list(trees)), np.full(len(records), -1)
        inner = constant_array(list(trees.values()), [weights[index] for index in trees], depth)
        places[owners] = np.arange(len(owners))
        arrays.append(taken(inner.array, places))
        misfits[owners[inner.misfits]] = True
    return Fitted(pa.StructArray.from_arrays(arrays, list(fields), mask=pa.array(~is_present)), misfits)

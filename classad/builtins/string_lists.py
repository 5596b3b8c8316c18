"""Functions on string lists, whose items are separated by any of some delimiters: by default, `, `."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from classad.builtins.coercions import octets, string
from classad.builtins.patterns import compile_regexp, has_match
from classad.builtins.registry import Strict, builtin
from classad.builtins.traits import StringKernel
from classad.model import ERROR, UNDEFINED, Datum, decode, encode, leading_real, truncate

DELIMITERS = b", "
# HTCondor starts its search for the smallest and the largest item from these limits of a C `float`.
_FLT_MAX, _FLT_MIN = 3.4028234663852886e38, 1.1754943508222875e-38


@functools.lru_cache(maxsize=256)
def _item_pattern(delimiters: bytes) -> re.Pattern[bytes]:
    return re.compile(b"[^%s]+" % re.escape(delimiters) if delimiters else b"(?s).+")


def list_items(text: bytes, delimiters: bytes = DELIMITERS) -> list[bytes]:
    """Split a string list into its items, which lose the white space around them. Empty ones are dropped."""
    return [*filter(None, map(bytes.strip, _item_pattern(delimiters).findall(text)))]


@builtin("stringListSize", octets, octets, examples={'stringListSize("a, b,,c")': "3"})
def size(list: bytes, delimiters: bytes = DELIMITERS) -> int:
    """The number of items."""
    return len(list_items(list, delimiters))


def _reduce_numbers(
    text: bytes, delimiters: bytes, summarise: Callable[[list[float]], float], empty: Datum
) -> Datum:
    """Summarise a list of numbers. The result is cut to an integer if every item is written as one."""
    items = list_items(text, delimiters)
    numbers = [number for item in items if (number := leading_real(decode(item))) is not None]
    if len(numbers) < len(items):
        return ERROR
    if not items:
        return empty
    result = summarise(numbers)
    return result if any(item.strip(b"+-0123456789") for item in items) else truncate(result)


def _sum(numbers: list[float]) -> float:
    return functools.reduce(float.__add__, numbers, 0.0)  # `sum` compensates, from Python 3.12 on


@builtin("stringListSum", octets, octets, examples={'stringListSum("1, 2")': "3"})
def total(list: bytes, delimiters: bytes = DELIMITERS) -> Datum:
    """The sum of the items; an integer if they all are."""
    return _reduce_numbers(list, delimiters, _sum, 0.0)


@builtin(
    "stringListAvg", octets, octets, examples={'stringListAvg("1, 2")': "1", 'stringListAvg("1, 2.0")': "1.5"}
)
def average(list: bytes, delimiters: bytes = DELIMITERS) -> Datum:
    """The mean of the items; cut to an integer if they all are."""
    return _reduce_numbers(list, delimiters, lambda numbers: _sum(numbers) / len(numbers), 0.0)


@builtin("stringListMin", octets, octets, examples={'stringListMin("3, 2")': "2"})
def smallest(list: bytes, delimiters: bytes = DELIMITERS) -> Datum:
    """The smallest item."""
    return _reduce_numbers(list, delimiters, lambda numbers: min(_FLT_MAX, *numbers), UNDEFINED)


@builtin("stringListMax", octets, octets, examples={'stringListMax("3, 2")': "3", 'stringListMax("-1")': "0"})
def largest(list: bytes, delimiters: bytes = DELIMITERS) -> Datum:
    """The largest item. As in HTCondor, the result is never negative."""
    return _reduce_numbers(list, delimiters, lambda numbers: max(_FLT_MIN, *numbers), UNDEFINED)


def _string_or_undefined(value: Datum) -> Any:
    return value if value is UNDEFINED else string(value)


def string_list_members(text: Datum, delimiters: Datum = UNDEFINED) -> list[bytes]:
    """Split a list as the membership tests do: by default at commas and at any white space."""
    separators = encode(delimiters) if isinstance(delimiters, str) else b", \t\r\n"
    return list_items(encode(text), separators) if isinstance(text, str) else []


def _test_membership(
    part: Datum, whole: Datum, delimiters: Datum, *, subset: bool, fold: Callable[[bytes], bytes]
) -> Datum:
    """Return whether `part` is in the list `whole`: as one item, or with `subset` as a list of items.

    One undefined argument reads as an empty string; two give `undefined`.
    """
    if part is UNDEFINED and whole is UNDEFINED:
        return UNDEFINED
    text = encode(part) if isinstance(part, str) else b""
    wanted = set(map(fold, string_list_members(part, delimiters) if subset else [text]))
    return wanted <= set(map(fold, string_list_members(whole, delimiters))) and bool(wanted or not text)


_STRINGS_OR_UNDEFINED = (_string_or_undefined,) * 3


@builtin(
    "stringListMember",
    *_STRINGS_OR_UNDEFINED,
    string_kernel=StringKernel.STRING_LIST_MEMBER,
    examples={'stringListMember("b", "a, b")': "true"},
)
def member(item: Any, list: Any, delimiters: Any = UNDEFINED) -> Datum:
    """Whether the item is in the list, comparing case exactly."""
    return _test_membership(item, list, delimiters, subset=False, fold=bytes)


@builtin(
    "stringListIMember",
    *_STRINGS_OR_UNDEFINED,
    string_kernel=StringKernel.STRING_LIST_MEMBER_ANY_CASE,
    examples={'stringListIMember("B", "a, b")': "true"},
)
def member_in_any_case(item: Any, list: Any, delimiters: Any = UNDEFINED) -> Datum:
    """Whether the item is in the list, ignoring case."""
    return _test_membership(item, list, delimiters, subset=False, fold=bytes.lower)


@builtin(
    "stringListSubsetMatch",
    *_STRINGS_OR_UNDEFINED,
    examples={'stringListSubsetMatch("c, a", "a, b, c")': "true"},
)
def subset(wanted: Any, list: Any, delimiters: Any = UNDEFINED) -> Datum:
    """Whether every wanted item is in the list, comparing case exactly."""
    return _test_membership(wanted, list, delimiters, subset=True, fold=bytes)


@builtin(
    "stringListISubsetMatch", *_STRINGS_OR_UNDEFINED, examples={'stringListISubsetMatch("A", "a, b")': "true"}
)
def subset_in_any_case(wanted: Any, list: Any, delimiters: Any = UNDEFINED) -> Datum:
    """Whether every wanted item is in the list, ignoring case."""
    return _test_membership(wanted, list, delimiters, subset=True, fold=bytes.lower)


@builtin(
    "stringListsIntersect",
    octets,
    octets,
    octets,
    strict=Strict.ERROR_FIRST,
    examples={'stringListsIntersect("a, b", "b, c")': "true"},
)
def intersect(left: bytes, right: bytes, delimiters: bytes = DELIMITERS) -> bool:
    """Whether the two have an item in common, comparing case exactly."""
    items = _item_pattern(delimiters or DELIMITERS).findall
    return not set(items(left)).isdisjoint(items(right))


@builtin(
    "stringList_regexpMember",
    octets,
    octets,
    octets,
    octets,
    examples={'stringList_regexpMember("^b", "a, bc")': "true"},
)
def regexp_member(pattern: bytes, list: bytes, delimiters: bytes = DELIMITERS, options: bytes = b"") -> Datum:
    """Whether the regular expression matches some item."""
    items = list_items(list, delimiters)
    if not items:
        return UNDEFINED
    regexp = compile_regexp(pattern, options.lower())
    return ERROR if regexp is None else any(has_match(regexp, item) is True for item in items)

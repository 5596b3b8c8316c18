"""Functions on lists."""

from __future__ import annotations

from typing import Any

from classad.builtins.coercions import items, string
from classad.builtins.registry import EvaluatedList, Strict, builtin
from classad.builtins.traits import StringKernel
from classad.model import (
    COMPARISONS,
    ERROR,
    NUMBERS,
    UNDEFINED,
    AdValue,
    Datum,
    ListValue,
    binary,
    encode,
    promote,
)

_OPERATORS = {**{op: op for op in COMPARISONS}, "is": "=?=", "isnt": "=!="}


@builtin("size", strict=Strict.ERROR_FIRST, examples={"size({1, 2})": "2", 'size("abc")': "3"})
def size(value: Datum) -> Datum:
    """The number of items in a list, of attributes in an ad, or of bytes in a string."""
    if isinstance(value, AdValue):
        return len(value.scope.record().names)
    if isinstance(value, ListValue):
        return len(value.items)
    return len(encode(value)) if isinstance(value, str) else ERROR


def _contains(op: str, wanted: Any, values: Any) -> Datum:
    """Return whether `item OP wanted` is true of some item. A list or an ad cannot be looked for."""
    if not isinstance(values, list) or isinstance(wanted, list | AdValue):
        return ERROR
    return any(binary(op, value, wanted) is True for value in values)


@builtin(
    "member",
    strict=Strict.UNDEFINED_FIRST,
    reads_items=True,
    string_kernel=StringKernel.MEMBER,
    examples={'member("A", {"a"})': "true"},
)
def member(value: Any, list: Any) -> Datum:
    """Whether some item `==` the value."""
    return _contains("==", value, list)


@builtin("identicalMember", reads_items=True, examples={'identicalMember("A", {"a"})': "false"})
def identical_member(value: Any, list: Any) -> Datum:
    """Whether some item `=?=` the value."""
    return UNDEFINED if list is UNDEFINED else _contains("=?=", value, list)


def _defined_numbers(values: list[Datum]) -> list[Datum] | None:
    """Return the items that are not `undefined`, or None if one of those is not a number."""
    defined: list[Datum] = [value for value in values if value is not UNDEFINED]
    return defined if all(type(value) in NUMBERS for value in defined) else None


def _total(numbers: list[Datum]) -> Datum:
    total = numbers[0] if numbers else 0
    for number in numbers[1:]:
        total = binary("+", total, number)
    return total


@builtin(
    "sum",
    items,
    strict=Strict.ERROR_FIRST,
    reads_items=True,
    examples={"sum({1, 2, undefined})": "3", "sum({})": "0"},
)
def total(list: list[Datum]) -> Datum:
    """The sum of the items that are defined."""
    numbers = _defined_numbers(list)
    return ERROR if numbers is None else _total(numbers)


@builtin("avg", items, strict=Strict.ERROR_FIRST, reads_items=True, examples={"avg({1, 2})": "1.5"})
def average(list: list[Datum]) -> Datum:
    """The mean of the items that are defined."""
    numbers = _defined_numbers(list)
    if numbers is None:
        return ERROR
    return binary("/", _total(numbers), float(len(numbers))) if numbers else 0


def _extreme(op: str, values: list[Datum]) -> Datum:
    """Return the number that beats all others by `op`. It is a real if any of the numbers is."""
    numbers = _defined_numbers(values)
    if not numbers:
        return ERROR if numbers is None else UNDEFINED
    best = numbers[0]
    for number in numbers[1:]:
        best, number = promote(best, number)
        if COMPARISONS[op](number, best):
            best = number
    return best


@builtin(
    "min",
    items,
    strict=Strict.ERROR_FIRST,
    reads_items=True,
    examples={"min({3, 2.5})": "2.5", "min({})": "undefined"},
)
def smallest(list: list[Datum]) -> Datum:
    """The smallest of the items that are defined."""
    return _extreme("<", list)


@builtin("max", items, strict=Strict.ERROR_FIRST, reads_items=True, examples={"max({3, 2.5})": "3.0"})
def largest(list: list[Datum]) -> Datum:
    """The largest of the items that are defined."""
    return _extreme(">", list)


def _compare_each(operator: Datum, values: Any, other: Any, *, every: bool) -> Datum:
    """Compare the items with `other` in order, until one of them settles `anyCompare` or `allCompare`."""
    if operator is UNDEFINED:
        return UNDEFINED
    if string(operator) not in _OPERATORS:
        return ERROR
    if not isinstance(values, list):
        return UNDEFINED if values is UNDEFINED else ERROR
    for value in values:
        result = binary(
            _OPERATORS[str(operator)], value, other.unevaluated if isinstance(other, EvaluatedList) else other
        )
        if type(result) is not bool:
            return ERROR if result is ERROR else False
        if result != every:
            return result
    return every


@builtin("anyCompare", reads_items=True, examples={'anyCompare("<", {5, 1}, 2)': "true"})
def any_compare(operator: Datum, list: Any, value: Any) -> Datum:
    """Whether `item OPERATOR value` for some item. The operator is a comparison, `is` or `isnt`."""
    return _compare_each(operator, list, value, every=False)


@builtin("allCompare", reads_items=True, examples={'allCompare("<", {5, 1}, 2)': "false"})
def all_compare(operator: Datum, list: Any, value: Any) -> Datum:
    """Whether `item OPERATOR value` for every item."""
    return _compare_each(operator, list, value, every=True)

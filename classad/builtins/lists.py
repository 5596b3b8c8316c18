"""Lists."""

from __future__ import annotations

from typing import Any

from classad.builtins.coercions import items, string
from classad.builtins.registry import Strict, builtin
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
    promoted,
)

_OPERATORS = {**{op: op for op in COMPARISONS}, "is": "=?=", "isnt": "=!="}


@builtin("size", strict=Strict.ERROR_FIRST, examples={"size({1, 2})": "2", 'size("abc")': "3"})
def size(value: Datum) -> Datum:
    """The items of a list, the attributes of an ad, or the bytes of a string."""
    if isinstance(value, AdValue):
        return len(value.scope.record().names)
    if isinstance(value, ListValue):
        return len(value.items)
    return len(encode(value)) if isinstance(value, str) else ERROR


def _contains(op: str, wanted: Any, values: Any) -> Datum:
    if not isinstance(values, list) or isinstance(wanted, list | AdValue):
        return ERROR
    return any(binary(op, value, wanted) is True for value in values)


@builtin("member", strict=Strict.UNDEFINED_FIRST, reads_items=True, examples={'member("A", {"a"})': "true"})
def member(value: Any, list: Any) -> Datum:
    """Whether some item `==` the value."""
    return _contains("==", value, list)


@builtin("identicalMember", reads_items=True, examples={'identicalMember("A", {"a"})': "false"})
def identical_member(value: Any, list: Any) -> Datum:
    """Whether some item `=?=` the value."""
    return UNDEFINED if list is UNDEFINED else _contains("=?=", value, list)


def _numbers(values: list[Datum]) -> list[Datum] | None:
    defined = [value for value in values if value is not UNDEFINED]
    return defined if all(type(value) in NUMBERS for value in defined) else None


def _total(numbers: list[Datum]) -> Datum:
    total = numbers[0] if numbers else 0
    for number in numbers[1:]:
        total = binary("+", total, number)
    return total


_OF_LIST: dict[str, Any] = {"strict": Strict.ERROR_FIRST, "reads_items": True}


@builtin("sum", items, **_OF_LIST, examples={"sum({1, 2, undefined})": "3", "sum({})": "0"})
def total(list: list[Datum]) -> Datum:
    """The sum of the items that are defined."""
    numbers = _numbers(list)
    return ERROR if numbers is None else _total(numbers)


@builtin("avg", items, **_OF_LIST, examples={"avg({1, 2})": "1.5"})
def average(list: list[Datum]) -> Datum:
    """The mean of the items that are defined."""
    numbers = _numbers(list)
    if numbers is None:
        return ERROR
    return binary("/", _total(numbers), float(len(numbers))) if numbers else 0


def _extreme(op: str, values: list[Datum]) -> Datum:
    numbers = _numbers(values)
    if not numbers:
        return ERROR if numbers is None else UNDEFINED
    best = numbers[0]
    for number in numbers[1:]:
        best, number = promoted(best, number)
        if COMPARISONS[op](number, best):
            best = number
    return best


@builtin("min", items, **_OF_LIST, examples={"min({3, 2.5})": "2.5", "min({})": "undefined"})
def smallest(list: list[Datum]) -> Datum:
    """The smallest of the items that are defined."""
    return _extreme("<", list)


@builtin("max", items, **_OF_LIST, examples={"max({3, 2.5})": "3.0"})
def largest(list: list[Datum]) -> Datum:
    """The largest of the items that are defined."""
    return _extreme(">", list)


def _compare_each(operator: Datum, values: Any, other: Any, *, every: bool) -> Datum:
    if operator is UNDEFINED:
        return UNDEFINED
    if string(operator) not in _OPERATORS:
        return ERROR
    if not isinstance(values, list):
        return UNDEFINED if values is UNDEFINED else ERROR
    for value in values:
        result = binary(_OPERATORS[str(operator)], value, ListValue(()) if isinstance(other, list) else other)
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

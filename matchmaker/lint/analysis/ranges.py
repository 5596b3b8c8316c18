"""Range analysis: the values that a formula can take, found by abstract interpretation over intervals.

The result is an over-approximation. A value that is in it may be impossible; one that is not in it is.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, Final, NamedTuple, TypeAlias

from classad.interpreter import evaluate
from classad.model import (
    COMPARISONS,
    ERROR,
    UNDEFINED,
    Binary,
    Call,
    Conditional,
    Expr,
    ListExpr,
    Literal,
    Logical,
    Paren,
    Ref,
    Unary,
    binary,
    logical,
    unary,
)
from matchmaker.lint.analysis.attributes import standard_attribute
from matchmaker.lint.analysis.formulas import COMPARISON_OPS, IDENTITY_OPS, ORDERING_OPS, builtin_called

MAX_INTERVALS: Final = 24
"""A set of more intervals is widened, to one interval for each type."""


class Interval(NamedTuple):
    """The values of one ClassAd type from `low` to `high`. With no bounds, all values of that type."""

    type: str
    low: Any = None
    high: Any = None

    @property
    def is_point(self) -> bool:
        """Whether it holds exactly one value, which is then `low`."""
        return self.low is not None and self.low == self.high

    @property
    def is_numeric(self) -> bool:
        """Whether arithmetic accepts its values, as it does booleans."""
        return self.type in ("boolean", "integer", "real")


ValueSet: TypeAlias = frozenset[Interval]

ONLY_TRUE: Final = Interval("boolean", True, True)
ONLY_FALSE: Final = Interval("boolean", False, False)
ONLY_UNDEFINED: Final = Interval("undefined", UNDEFINED, UNDEFINED)
ONLY_ERROR: Final = Interval("error", ERROR, ERROR)
ANY_INTEGER: Final = Interval("integer", -math.inf, math.inf)
ANY_REAL: Final = Interval("real", -math.inf, math.inf)
ANY_STRING: Final = Interval("string")
ANY_OTHER: Final = Interval("other")
"""Lists, nested ads and times, whose values the analysis does not follow."""

_ANY_BOOLEAN: Final = (ONLY_TRUE, ONLY_FALSE)
_ANY_VALUE: Final = frozenset(
    {*_ANY_BOOLEAN, ONLY_UNDEFINED, ONLY_ERROR, ANY_INTEGER, ANY_REAL, ANY_STRING, ANY_OTHER}
)
_ANY_TIME_NOW: Final = Interval("integer", 10**9, 1 << 32)
_TYPE_NAMES: Final = {bool: "boolean", int: "integer", float: "real", str: "string"}
_WIDEST_OF_TYPE: Final = {"integer": ANY_INTEGER, "real": ANY_REAL, "string": ANY_STRING}
_INTERVAL_ARITHMETIC: Final = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def interval_of(value: Any) -> Interval:
    """Return the smallest interval that holds a value."""
    if value is UNDEFINED or value is ERROR:
        return ONLY_UNDEFINED if value is UNDEFINED else ONLY_ERROR
    if type(value) is float and not math.isfinite(value):
        return ANY_REAL
    return Interval(_TYPE_NAMES[type(value)], value, value) if type(value) in _TYPE_NAMES else ANY_OTHER


def truth_values(values: ValueSet) -> set[Interval]:
    """Return which of true, false, undefined and error these values are to `&&`, `||` and `? :`."""
    truths = set()
    for interval in values:
        if not interval.is_numeric:
            truths.add(ONLY_UNDEFINED if interval == ONLY_UNDEFINED else ONLY_ERROR)
            continue
        if interval.low <= 0 <= interval.high:
            truths.add(ONLY_FALSE)
        if interval.low or interval.high:
            truths.add(ONLY_TRUE)
    return truths


def as_constant(values: ValueSet) -> Interval | None:
    """Return the only interval of a set that holds exactly one value, and None for any other set."""
    if len(values) != 1:
        return None
    (interval,) = values
    return interval if interval.is_point else None


class RangeAnalysis:
    """Works out the values that formulas can take, and remembers them for each subtree.

    `assumed` fixes the values of some subtrees, for one case of a case split.
    """

    def __init__(self, assumed: Mapping[Expr, ValueSet] | None = None) -> None:
        self._values: dict[Expr, ValueSet] = dict(assumed or {})

    def values_of(self, node: Expr) -> ValueSet:
        if (values := self._values.get(node)) is None:
            values = self._values[node] = _widen(frozenset(self._intervals(node)))
        return values

    def constant_of(self, node: Expr) -> Interval | None:
        """Return the one value that a formula always has, as an interval; None if it may vary."""
        return as_constant(self.values_of(node))

    def _intervals(self, node: Expr) -> Iterator[Interval]:
        match node:
            case Literal(value):
                yield interval_of(value)
            case Ref(name):
                yield from _variable_intervals(name)
            case Paren(inner):
                yield from self.values_of(inner)
            case Unary(op, operand):
                for interval in self.values_of(operand):
                    yield from _apply_unary(op, interval)
            case Binary("?:", preferred, fallback):
                yield from self.values_of(preferred) - {ONLY_UNDEFINED}
                if ONLY_UNDEFINED in self.values_of(preferred):
                    yield from self.values_of(fallback)
            case Binary(op, left, right):
                for first in self.values_of(left):
                    for second in self.values_of(right):
                        yield from _apply_binary(op, first, second)
            case Logical(op, operands):
                yield from reduce(
                    lambda lefts, rights: {
                        interval_of(logical(op, left.low, right.low)) for left in lefts for right in rights
                    },
                    (truth_values(self.values_of(operand)) for operand in operands),
                )
            case Conditional(test, then, otherwise):
                for truth in truth_values(self.values_of(test)):
                    if truth in _ANY_BOOLEAN:
                        yield from self.values_of(then if truth == ONLY_TRUE else otherwise)
                    else:
                        yield truth
            case Call(name, args) if all(map(self.constant_of, args)) and _can_fold(node):
                literals = tuple(Literal(point.low) for arg in args for point in self.values_of(arg))
                yield interval_of(evaluate(Call(name, literals)))
            case ListExpr():
                yield ANY_OTHER
            case _:
                yield from _ANY_VALUE


def _can_fold(call: Call) -> bool:
    """Return whether a call depends on nothing but the values of its arguments."""
    builtin = builtin_called(call)
    return builtin is not None and builtin.deterministic and not builtin.lazy


def _widen(values: ValueSet) -> ValueSet:
    if len(values) <= MAX_INTERVALS:
        return values
    return frozenset(_WIDEST_OF_TYPE.get(interval.type, interval) for interval in values)


def _variable_intervals(variable: str) -> Iterator[Interval]:
    if variable == "now":
        yield _ANY_TIME_NOW
    elif attribute := standard_attribute(variable):
        yield ONLY_UNDEFINED
        for type_name in attribute.types:
            if type_name == "boolean":
                yield from _ANY_BOOLEAN
            elif type_name == "string":
                yield ANY_STRING
            else:
                yield Interval(type_name, attribute.low, attribute.high)
    else:
        yield from _ANY_VALUE - {ONLY_ERROR}


def _apply_unary(op: str, operand: Interval) -> Iterator[Interval]:
    if operand.is_point:
        yield interval_of(unary(op, operand.low))
    elif operand == ANY_STRING:
        yield interval_of(unary(op, ""))
    elif operand.is_numeric and op == "!":
        for truth in truth_values(frozenset([operand])):
            yield ONLY_FALSE if truth == ONLY_TRUE else ONLY_TRUE
    elif operand.is_numeric and op in "+-":
        yield operand if op == "+" else Interval(operand.type, -operand.high, -operand.low)
    else:
        yield from _ANY_VALUE


def _apply_binary(op: str, left: Interval, right: Interval) -> Iterator[Interval]:
    if left.is_point and right.is_point:
        yield interval_of(binary(op, left.low, right.low))
    elif op in IDENTITY_OPS:
        if left.type == right.type and (not left.is_numeric or _overlap(left, right)):
            yield from (*_ANY_BOOLEAN, ONLY_ERROR) if left == ANY_OTHER else _ANY_BOOLEAN
        else:
            yield ONLY_FALSE if op == "=?=" else ONLY_TRUE
    elif ONLY_ERROR in (left, right):
        yield ONLY_ERROR
    elif ONLY_UNDEFINED in (left, right):
        yield ONLY_UNDEFINED
    elif ANY_OTHER in (
        left,
        right,
    ):  # it may be a time, which has arithmetic of its own, though not with strings
        yield from (ONLY_ERROR,) if "string" in (left.type, right.type) else _ANY_VALUE
    elif not (left.is_numeric and right.is_numeric):
        yield from _ANY_BOOLEAN if op in COMPARISON_OPS and left.type == right.type else (ONLY_ERROR,)
    elif op in ORDERING_OPS:
        compare = COMPARISONS[op]
        yield interval_of(compare(left.low, right.high))
        yield interval_of(compare(left.high, right.low))
    elif op in COMPARISON_OPS:
        yield from _ANY_BOOLEAN if _overlap(left, right) else (ONLY_FALSE if op == "==" else ONLY_TRUE,)
    else:
        yield from _apply_arithmetic(op, left, right)


def _overlap(left: Interval, right: Interval) -> bool:
    return bool(left.low <= right.high and right.low <= left.high)


def _apply_arithmetic(op: str, left: Interval, right: Interval) -> Iterator[Interval]:
    """Bound a sum, difference or product by its corners. Any other operator may give any number, or error."""
    result_type = "real" if "real" in (left.type, right.type) else "integer"
    if apply := _INTERVAL_ARITHMETIC.get(op):
        corners = [apply(a, b) for a in (left.low, left.high) for b in (right.low, right.high)]
        if op == "*":  # zero times an infinite bound
            corners = [0 if math.isnan(corner) else corner for corner in corners]
        if not any(map(math.isnan, corners)):
            yield Interval(result_type, min(corners), max(corners))
            return
    yield from (ANY_INTEGER, ANY_REAL, ONLY_ERROR) if result_type == "real" else (ANY_INTEGER, ONLY_ERROR)

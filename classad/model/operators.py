"""What each operator gives for each type of operand."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, Final

from classad.model.numeric import divide, int64, quotient, remainder, single_precision, truncate
from classad.model.text import comparison_key
from classad.model.values import (
    ERROR,
    MAX_INTEGER,
    UNDEFINED,
    AbsTime,
    AdValue,
    Datum,
    ListValue,
    RelTime,
    Value,
)

NUMBERS: Final = frozenset({bool, int, float})

COMPARISONS: Final[dict[str, Callable[[Any, Any], bool]]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def truth(value: Datum) -> bool | Value:
    """Return a value as `&&`, `||`, `!`, `? :` and `ifThenElse` read it: true, false, undefined or error."""
    if type(value) in NUMBERS:
        return value != 0
    return UNDEFINED if value is UNDEFINED else ERROR


def is_true(value: Datum) -> bool:
    """Return whether a value satisfies a constraint: it is `true`, or a number other than 0."""
    return truth(value) is True


def as_number(value: Any, default: float, single: bool = False) -> float:
    """Return a number or a boolean as a real, and `default` for any other value, as a rank is read.

    With `single`, the result is rounded to a C `float`, in which the negotiator holds ranks.
    """
    if type(value) not in NUMBERS:
        return default
    return single_precision(value) if single else float(value)


def as_finite_number(value: Any) -> float | None:
    """Return an integer, a boolean or a finite real unchanged, and None for any other value."""
    if type(value) is float:
        return value if math.isfinite(value) else None
    return value if type(value) in NUMBERS else None


def short_circuits(op: str, left: Datum) -> bool:
    """Return whether `left` short-circuits `&&` or `||`, so that the result is `truth(left)`."""
    state = truth(left)
    return state is ERROR or state is (op == "||")


def logical(op: str, left: Datum, right: Datum) -> bool | Value:
    """Return `left && right` or `left || right`."""
    if short_circuits(op, left):
        return truth(left)
    if left is UNDEFINED and not short_circuits(op, right):
        return UNDEFINED
    return truth(right)


def elvis(left: Datum, right: Datum) -> Datum:
    """Return `left ?: right`."""
    return right if left is UNDEFINED else left


def identical(left: Datum, right: Datum) -> bool | Value:
    """Return `left =?= right`: the same type and the same value. Lists and ads cannot be compared."""
    if type(left) is not type(right):
        return False
    if isinstance(left, ListValue) and isinstance(right, ListValue):
        return ERROR if left.computed == right.computed else False
    if isinstance(left, RelTime) and isinstance(right, RelTime):
        return left.seconds == right.seconds
    return ERROR if isinstance(left, AdValue) else left == right


def unary(op: str, operand: Datum) -> Datum:
    """Apply one of `+ - ! ~` to a value."""
    if op == "!":
        state = truth(operand)
        return state if isinstance(state, Value) else not state
    match op, operand:
        case _, Value():
            return operand
        case _, bool():
            return ERROR
        case "+", int() | float() | RelTime():
            return operand
        case "-", int(number):
            return int64(-number)
        case "-", float(real):
            return -real
        case "-", RelTime(seconds):
            return RelTime(-seconds)
        case "~", int(number):
            return ~number
    return ERROR


def binary(op: str, left: Datum, right: Datum) -> Datum:
    """Apply a binary operator to two values.

    Most operators are strict: an `error` operand gives `error`, and failing that an `undefined` one gives
    `undefined`. `=?=`, `=!=`, `?:`, `&&` and `||` are not.
    """
    strict = _STRICT.get(op)
    if strict is None:
        return _NON_STRICT[op](left, right)
    if left is ERROR or right is ERROR:
        return ERROR
    if left is UNDEFINED or right is UNDEFINED:
        return UNDEFINED
    return strict(op, left, right)


def promote(left: Any, right: Any) -> tuple[int, int] | tuple[float, float]:
    """Convert two numbers to their common type. Booleans count as 0 and 1."""
    if type(left) is float or type(right) is float:
        return float(left), float(right)
    return int(left), int(right)


def _compare(op: str, left: Any, right: Any) -> Datum:
    kind = type(left)
    if kind in NUMBERS and type(right) in NUMBERS:
        left, right = promote(left, right)
    elif kind is str and type(right) is str:
        left, right = comparison_key(left), comparison_key(right)
    elif kind in (AbsTime, RelTime) and type(right) is kind:
        left, right = left.seconds, right.seconds
    else:
        return ERROR
    return COMPARISONS[op](left, right)


def _arithmetic(op: str, left: Any, right: Any) -> Datum:
    if type(left) not in NUMBERS or type(right) not in NUMBERS:
        return _time_arithmetic(op, left, right)
    if type(left) is float or type(right) is float:
        return _real_arithmetic(op, float(left), float(right))
    return _integer_arithmetic(op, int(left), int(right))


_PYTHON_OPERATORS: Final[dict[str, Callable[[Any, Any], Any]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


def _integer_arithmetic(op: str, left: int, right: int) -> Datum:
    if op in _PYTHON_OPERATORS:
        return int64(_PYTHON_OPERATORS[op](left, right))
    if right == 0:
        return ERROR
    return min(quotient(left, right), MAX_INTEGER) if op == "/" else remainder(left, right)


def _real_arithmetic(op: str, left: float, right: float) -> Datum:
    if op == "%":
        return ERROR
    result = divide(left, right) if op == "/" else _PYTHON_OPERATORS[op](left, right)
    # HTCondor checks for positive infinity only: -1.0 / 0 and 0.0 / 0 are reals.
    return ERROR if result == math.inf else result


def _time_arithmetic(op: str, left: Datum, right: Datum) -> Datum:
    match op, left, right:
        case "+" | "-", AbsTime(start, offset), RelTime(span):
            return AbsTime(int64(_PYTHON_OPERATORS[op](start, truncate(span, 32))), offset)
        case "+", RelTime(), AbsTime():
            return _time_arithmetic(op, right, left)
        case "+" | "-", RelTime(first), RelTime(second):
            return RelTime(_PYTHON_OPERATORS[op](first, second))
        case "-", AbsTime(end), AbsTime(start):
            return RelTime(float(end - start))
        case "*" | "/", RelTime(span), int(factor) | float(factor) if type(factor) is not bool:
            return RelTime(span * factor if op == "*" else divide(span, factor))
        case "*", int() | float(), RelTime():
            return _time_arithmetic(op, right, left)
    return ERROR


def _bitwise(op: str, left: Any, right: Any) -> Datum:
    if type(left) is not int or type(right) is not int:
        return ERROR
    return int64(_PYTHON_OPERATORS[op](left, right) if op in _PYTHON_OPERATORS else _shift(op, left, right))


def _shift(op: str, number: int, places: int) -> int:
    """Shift as HTCondor does: the processor takes `places` modulo 64, but negative numbers go right by hand."""
    if op == "<<":
        return number << (places % 64)
    if number >= 0:
        return number >> (places % 64)
    if op == ">>":
        return number >> min(max(places, 0), 64)
    return (number % 2**64 >> 1) >> ((places - 1) % 64)


_STRICT: Final[dict[str, Callable[[str, Any, Any], Datum]]] = {
    **dict.fromkeys(COMPARISONS, _compare),
    **dict.fromkeys(("+", "-", "*", "/", "%"), _arithmetic),
    **dict.fromkeys(("&", "|", "^", "<<", ">>", ">>>"), _bitwise),
}
_NON_STRICT: Final[dict[str, Callable[[Datum, Datum], Datum]]] = {
    "=?=": identical,
    "=!=": lambda left, right: unary("!", identical(left, right)),
    "?:": elvis,
    "&&": lambda left, right: logical("&&", left, right),
    "||": lambda left, right: logical("||", left, right),
}

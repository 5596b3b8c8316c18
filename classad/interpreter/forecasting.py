"""Tells for how long an expression that reads the clock is sure to keep its value, so that nobody need poll it.

It evaluates the tree with `time()` as a number that grows by 1 each second. Arithmetic carries that rate along,
and a comparison works out when its two sides could first meet. The answer may be too early, but never too late.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Final

from classad import thresholds
from classad.builtins import BUILTINS, Intrinsic
from classad.errors import EvaluationError
from classad.model import (
    COMPARISONS,
    DEFAULT_ENVIRONMENT,
    NUMBERS,
    RESERVED_NAMES,
    UNDEFINED,
    AdValue,
    Attributes,
    Binary,
    Call,
    Conditional,
    Datum,
    Expr,
    ListValue,
    Literal,
    Logical,
    Paren,
    Ref,
    Select,
    Unary,
    Value,
    binary,
    is_constant_list,
    literal_value,
    logical,
    short_circuits,
    side_named,
    truth,
    unary,
)

_COMPARING: Final = frozenset((*COMPARISONS, "=?=", "=!="))
_FOREVER: Final = 2**32  # seconds: 136 years
_LARGEST: Final = 2**52  # below this an integer neither overflows nor changes as a real
_ROUNDING: Final = 1e-14  # more than one operation on reals can lose, relative to its result


def forecast(tree: Expr, my: Attributes, target: Attributes | None, now: int) -> Forecast | None:
    """Return the value of `tree` at `now`, and for how long it will keep that if the ads stay as they are.

    Return None if there is no telling: the tree draws a random number, looks into a nested ad, or hands the time
    to a function.

    >>> from classad.syntax import parse
    >>> found = forecast(parse("time() - Start >= 3600"), {"start": parse("900")}, None, now=1000)
    >>> found.value, found.until
    (False, 4500)
    """
    try:
        return Forecast(tree, my, target, now)
    except (_Unforeseeable, EvaluationError, RecursionError):
        return None


def steady_until(tree: Expr, my: Attributes, target: Attributes | None, now: int) -> float:
    """Return the `until` of a forecast, or `now` if there is none."""
    found = forecast(tree, my, target, now)
    return now if found is None else found.until


class _Unforeseeable(Exception):
    """The forecast has met something that it cannot follow."""


@dataclass(slots=True)
class _Moving:
    """A number that moves with the clock. In `t` seconds it will be within `slack` of `value + rate * t`."""

    value: Any
    rate: float
    slack: float


class Forecast:
    """An expression's `value`, which holds before the second `until`. That is infinity if it holds for good."""

    __slots__ = ("_now", "_references_followed", "reads_clock", "until", "value")

    def __init__(self, tree: Expr, my: Attributes, target: Attributes | None, now: int) -> None:
        self._now = now
        self._references_followed = 0
        self.reads_clock = False
        self.until = math.inf
        self.value = _steady(self._follow(tree, my, target))

    def _value(self, tree: Expr, my: Attributes, target: Attributes | None) -> Any:
        if type(tree) is Literal:
            return tree.value if tree.plain else literal_value(tree)
        if type(tree) is Ref and not tree.absolute:
            return self._bare_name(tree.name.lower(), my, target)
        if type(tree) is Binary:
            left = self._value(tree.left, my, target)
            if tree.op == "?:":
                return self._value(tree.right, my, target) if left is UNDEFINED else left
            right = self._value(tree.right, my, target)
            moves = type(left) is _Moving or type(right) is _Moving
            return self._moving_binary(tree.op, left, right) if moves else binary(tree.op, left, right)
        if type(tree) is Logical:
            return self._logical(tree, my, target)
        if type(tree) is Paren:
            return self._value(tree.inner, my, target)
        if type(tree) is Call:
            return self._call(tree, my, target)
        if type(tree) is Select:
            return self._scoped_name(tree, my, target)
        if type(tree) is Conditional:
            return self._choose(tree.children, my, target)
        if type(tree) is Unary:
            return unary(tree.op, _steady(self._value(tree.operand, my, target)))
        if is_constant_list(tree):
            return ListValue(tree.children)
        raise _Unforeseeable

    # Names, functions and choices

    def _bare_name(self, name: str, my: Attributes, target: Attributes | None) -> Any:
        if (tree := my.get(name)) is not None:
            return tree.value if type(tree) is Literal and tree.plain else self._follow(tree, my, target)
        if name == "currenttime":
            return self._clock()
        if name in RESERVED_NAMES:
            raise _Unforeseeable
        if target is None or (tree := target.get(name)) is None:
            return UNDEFINED
        return self._follow(tree, target, my)

    def _scoped_name(self, tree: Select, my: Attributes, target: Attributes | None) -> Any:
        side, name = side_named(tree.base), tree.name.lower()
        owner, other = (my, target) if side == "my" else (target, my)
        if side is None or owner is None or my.get(side) is not None or name in RESERVED_NAMES:
            raise _Unforeseeable
        found = owner.get(name)
        return UNDEFINED if found is None else self._follow(found, owner, other)

    def _follow(self, tree: Expr, owner: Attributes, other: Attributes | None) -> Any:
        self._references_followed += 1
        if (
            self._references_followed > thresholds.MAX_CLOSURE_REFERENCES
            or tree.depth > thresholds.MAX_CLOSURE_DEPTH
        ):
            raise _Unforeseeable  # only the reference evaluator sees cycles, and knows the language's limits
        return self._value(tree, owner, other)

    def _call(self, tree: Call, my: Attributes, target: Attributes | None) -> Any:
        function = BUILTINS.get(tree.name.lower())
        if function is None or len(tree.args) not in function.arity:
            raise _Unforeseeable
        if function.intrinsic is Intrinsic.CLOCK:
            return self._clock()
        if function.intrinsic is Intrinsic.CONDITIONAL:
            return self._choose(tree.args, my, target)
        if function.lazy or not function.deterministic:
            raise _Unforeseeable
        arguments = [_steady(self._value(argument, my, target)) for argument in tree.args]
        result = function.apply(arguments, DEFAULT_ENVIRONMENT)
        if type(result) is AdValue or (type(result) is str and len(result) > thresholds.MAX_CLOSURE_STRING):
            raise _Unforeseeable
        return result

    def _choose(self, parts: tuple[Expr, ...], my: Attributes, target: Attributes | None) -> Any:
        test, then, otherwise = parts
        verdict = truth(_steady(self._value(test, my, target)))
        return self._value(then if verdict else otherwise, my, target) if type(verdict) is bool else verdict

    def _logical(self, tree: Logical, my: Attributes, target: Attributes | None) -> Datum:
        neutral = tree.op == "&&"
        result: Datum = neutral
        for operand in tree.operands:
            value = self._value(operand, my, target)
            if value is (not neutral):
                return not neutral
            if value is not neutral:
                result = logical(tree.op, result, _steady(value))
                if short_circuits(tree.op, result):
                    break
        return result

    # Numbers that move

    def _clock(self) -> _Moving:
        self.reads_clock = True
        return _Moving(self._now, 1, 0)

    def _moving_binary(self, op: str, left: Any, right: Any) -> Any:
        left = left if type(left) is _Moving else _Moving(left, 0, 0)
        right = right if type(right) is _Moving else _Moving(right, 0, 0)
        value: Any = binary(op, left.value, right.value)
        if type(left.value) is Value or type(right.value) is Value:
            return value  # beside undefined or error, one number is as good as another
        if type(left.value) not in NUMBERS or type(right.value) not in NUMBERS or type(value) is Value:
            raise _Unforeseeable
        if op in _COMPARING:
            self._keep_sign(left.value - right.value, left.rate - right.rate, left.slack + right.slack)
            return value
        rate, slack = self._motion(op, left, right, value)
        size = abs(left.value * right.value) if op == "*" else abs(left.value) + abs(right.value) + abs(value)
        reach = size + abs(rate) * _FOREVER + slack
        if not reach < _LARGEST:
            raise _Unforeseeable
        return _Moving(value, rate, slack + reach * _ROUNDING)

    def _motion(self, op: str, left: _Moving, right: _Moving, result: Datum) -> tuple[float, float]:
        """Return the rate and the slack of the result of some arithmetic."""
        if op in ("+", "-"):
            return left.rate + (right.rate if op == "+" else -right.rate), left.slack + right.slack
        if op == "*" and not (left.rate or left.slack):
            left, right = right, left
        if right.rate or right.slack or not right.value:
            raise _Unforeseeable
        if op == "*":
            return left.rate * right.value, left.slack * abs(right.value)
        if op == "/":
            dropped = 2 if type(result) is int else 0  # less than 1 now, and less than 1 later
            return left.rate / right.value, left.slack / abs(right.value) + dropped
        if op == "%" and left.value >= 0 and right.value > 0:
            # A remainder moves with its dividend, until it wraps around at either end.
            remainder = left.value % right.value
            self._keep_sign(remainder + 1, left.rate, left.slack)
            self._keep_sign(remainder - right.value, left.rate, left.slack)
            return left.rate, left.slack
        raise _Unforeseeable

    def _keep_sign(self, value: float, rate: float, slack: float) -> None:
        """End the forecast when a moving number could first be 0."""
        margin = abs(value) - slack
        if not margin > 0:
            self.until = min(self.until, self._now + 1)
        elif value * rate < 0 and margin < abs(rate) * _FOREVER:
            self.until = min(self.until, self._now + math.ceil(margin / abs(rate)))


def _steady(value: Datum | _Moving) -> Datum:
    if isinstance(value, _Moving):
        raise _Unforeseeable
    return value

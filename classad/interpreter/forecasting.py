"""Tells for how long an expression that reads the clock is sure to keep its value, so that nobody need poll it.

It runs the tree's closures with `time()` as a number that grows by 1 each second. Arithmetic carries that rate along,
and a comparison works out when its two sides could first meet. The answer may be too early, but never too late.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Final

from classad.errors import EvaluationError
from classad.interpreter.closures import NO_TARGET, ClosureState, Unsupported, follow
from classad.model import COMPARISONS, NUMBERS, Attributes, Datum, Environment, Expr, Value, binary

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
    except (Unsupported, EvaluationError, RecursionError):
        return None


def steady_until(tree: Expr, my: Attributes, target: Attributes | None, now: int) -> float:
    """Return the `until` of a forecast, or `now` if there is none."""
    found = forecast(tree, my, target, now)
    return now if found is None else found.until


@dataclass(slots=True)
class _Moving:
    """A number that moves with the clock. In `t` seconds it will be within `slack` of `value + rate * t`."""

    value: Any
    rate: float
    slack: float


class Forecast(ClosureState):
    """An expression's `value`, which holds before the second `until`. That is infinity if it holds for good."""

    __slots__ = ("_now", "reads_clock", "until", "value")

    def __init__(self, tree: Expr, my: Attributes, target: Attributes | None, now: int) -> None:
        self.references_followed = 0
        self.lacks_my = self.lacks_target = None
        self._now = now
        self.reads_clock = False
        self.until = math.inf
        self.value = self.plain(follow(tree, my, NO_TARGET if target is None else target, self))

    def time(self) -> _Moving:
        self.reads_clock = True
        return _Moving(self._now, 1, 0)

    def plain(self, value: Datum | _Moving) -> Datum:
        if isinstance(value, _Moving):
            raise Unsupported
        return value

    def surroundings(self) -> Environment:
        raise Unsupported

    def binary(self, op: str, left: Any, right: Any) -> Any:
        if type(left) is not _Moving and type(right) is not _Moving:
            return binary(op, left, right)
        left = left if type(left) is _Moving else _Moving(left, 0, 0)
        right = right if type(right) is _Moving else _Moving(right, 0, 0)
        value: Any = binary(op, left.value, right.value)
        if type(left.value) is Value or type(right.value) is Value:
            return value  # beside undefined or error, one number is as good as another
        if type(left.value) not in NUMBERS or type(right.value) not in NUMBERS or type(value) is Value:
            raise Unsupported
        if op in _COMPARING:
            self._keep_sign(left.value - right.value, left.rate - right.rate, left.slack + right.slack)
            return value
        rate, slack = self._motion(op, left, right, value)
        size = abs(left.value * right.value) if op == "*" else abs(left.value) + abs(right.value) + abs(value)
        reach = size + abs(rate) * _FOREVER + slack
        if not reach < _LARGEST:
            raise Unsupported
        return _Moving(value, rate, slack + reach * _ROUNDING)

    def _motion(self, op: str, left: _Moving, right: _Moving, result: Datum) -> tuple[float, float]:
        """Return the rate and the slack of the result of some arithmetic."""
        if op in ("+", "-"):
            return left.rate + (right.rate if op == "+" else -right.rate), left.slack + right.slack
        if op == "*" and not (left.rate or left.slack):
            left, right = right, left
        if right.rate or right.slack or not right.value:
            raise Unsupported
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
        raise Unsupported

    def _keep_sign(self, value: float, rate: float, slack: float) -> None:
        """End the forecast when a moving number could first be 0."""
        margin = abs(value) - slack
        if not margin > 0:
            self.until = min(self.until, self._now + 1)
        elif value * rate < 0 and margin < abs(rate) * _FOREVER:
            self.until = min(self.until, self._now + math.ceil(margin / abs(rate)))

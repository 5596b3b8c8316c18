"""Functions on numbers."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from typing import Any

from classad.builtins.coercions import as_real
from classad.builtins.registry import builtin
from classad.builtins.traits import Intrinsic, RowKernel
from classad.errors import EvaluationError
from classad.model import ERROR, Datum, Environment, Value, divide, int32, int64, quotient, truncate


def _round_with(value: Datum, rounding: Callable[[float], int]) -> Datum:
    if type(value) is int:
        return value
    real = as_real(value)
    if isinstance(real, Value):
        return ERROR
    return truncate(rounding(real) if math.isfinite(real) else real)


@builtin("floor", row_kernel=RowKernel.FLOOR, examples={"floor(-2.5)": "-3", "floor(undefined)": "error"})
def floor(number: Datum) -> Datum:
    """The largest integer that is no greater."""
    return _round_with(number, math.floor)


@builtin("ceil", row_kernel=RowKernel.CEILING, examples={"ceil(2.1)": "3"})
@builtin("ceiling", row_kernel=RowKernel.CEILING, examples={"ceiling(2.1)": "3"})
def ceiling(number: Datum) -> Datum:
    """The smallest integer that is no less."""
    return _round_with(number, math.ceil)


@builtin("round", row_kernel=RowKernel.ROUND, examples={"round(2.5)": "2", "round(3.5)": "4"})
def nearest(number: Datum) -> Datum:
    """The nearest integer; a half goes to the even one."""
    return _round_with(number, round)


def _c_pow(base: float, exponent: float) -> float:
    """Raise to a power as C's `pow` does, which gives an infinity or NaN where Python's raises."""
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and not exponent.is_integer():
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


@builtin("pow", examples={"pow(2, 10)": "1024", "pow(2, -1)": "0.5"})
def power(base: Datum, exponent: Datum) -> Datum:
    """The base raised to the exponent: an integer if both are and the exponent is not negative, else a real."""
    real_base, real_exponent = as_real(base), as_real(exponent)
    if isinstance(real_base, Value) or isinstance(real_exponent, Value):
        return ERROR
    result = _c_pow(real_base, real_exponent)
    return truncate(result + 0.5) if type(base) is int and type(exponent) is int and exponent >= 0 else result


@builtin(
    "quantize",
    reads_items=True,
    examples={"quantize(300, 128)": "384", "quantize(3, {1, 4, 8})": "4", "quantize(9, {1, 4, 8})": "16"},
)
def quantize(number: Any, step: Any) -> Any:
    """The number rounded up to a multiple of `step`.

    If `step` is a list, the result is its first item that is large enough, or else a multiple of its last.
    """
    real = as_real(number)
    if isinstance(real, Value):
        return ERROR
    if isinstance(step, list):
        for choice in step:
            size = as_real(choice)
            if isinstance(size, Value) or size >= real:
                return ERROR if isinstance(size, Value) else choice
        step = step[-1] if step else 0
    size = as_real(step)
    if isinstance(size, Value):
        return ERROR
    if abs(size) <= 1e-8:
        return number
    if type(number) is int and type(step) is int:
        return int64(quotient(int64(number + step - 1), step) * step)
    steps = divide(real, size)
    return (math.copysign(math.ceil(steps), steps) if math.isfinite(steps) else steps) * size


@builtin(
    "random", reads_environment=True, volatile=True, intrinsic=Intrinsic.RANDOM, examples={"random(1)": "0"}
)
def draw(environment: Environment, bound: Datum = 1.0) -> Datum:
    """A random number from 0 up to but not including `bound`. It is an integer if `bound` is one."""
    source = environment.random or random
    if type(bound) not in (int, float):
        return ERROR
    if type(bound) is int and int32(bound) > 0:
        return source.randrange(int32(bound))
    if type(bound) is float and bound > 0:
        return source.random() * bound
    raise EvaluationError("random() needs a bound above 0")

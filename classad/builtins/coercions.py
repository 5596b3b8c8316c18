"""The kinds of argument that a built-in can declare.

Each function here turns an argument into what the body receives, or returns `error` to refuse the call.
The plain names accept one type only; those that start with `as_` convert, as `string()` or `int()` would.
"""

from __future__ import annotations

from typing import Any

from classad.builtins.registry import EvaluatedList
from classad.model import ERROR, AbsTime, Datum, RelTime, Value, encode, int32, leading_real, truncate
from classad.syntax import show, spell_abstime, spell_reltime


def string(value: Datum) -> str | Value:
    return value if type(value) is str else ERROR


def octets(value: Datum) -> bytes | Value:
    """Accept a string, and return the bytes that HTCondor counts and cuts."""
    return encode(value) if type(value) is str else ERROR


def small_integer(value: Datum) -> int | Value:
    """Accept an integer, and wrap it to the 32 bits of a C `int`."""
    return int32(value) if type(value) is int else ERROR


def items(value: Any) -> list[Datum] | Value:
    """Accept a list. The function must declare `reads_items`."""
    return value if type(value) is EvaluatedList else ERROR


def as_string(value: Datum) -> str | Value:
    """Convert any value to the text that it prints as. `undefined` and `error` stay as they are."""
    if isinstance(value, str | Value):
        return value
    if isinstance(value, AbsTime):
        return spell_abstime(value)
    return spell_reltime(truncate(value.seconds)) if isinstance(value, RelTime) else show(value)


def as_real(value: Any) -> float | Value:
    """Convert a number, a time, or a string that starts with a number."""
    if type(value) in (bool, int, float):
        return float(value)
    if type(value) is str:
        real = leading_real(value)
        return ERROR if real is None else real
    return float(truncate(value.seconds)) if isinstance(value, AbsTime | RelTime) else ERROR


def as_integer(value: Datum) -> int | Value:
    """Convert what `as_real` does, rounding towards zero."""
    if type(value) is int or type(value) is bool:
        return int(value)
    if isinstance(value, AbsTime):
        return value.seconds
    real = as_real(value)
    return real if isinstance(real, Value) else truncate(real)

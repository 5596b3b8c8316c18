"""What an argument may be, and what it turns into. Each gives `error` for what it does not take."""

from __future__ import annotations

from typing import Any

from classad.builtins.registry import Items
from classad.model import ERROR, AbsTime, Datum, RelTime, Value, encode, int32, leading_real, truncate
from classad.syntax import show, spell_abstime, spell_reltime


def anything(value: Any) -> Any:
    return value


def string(value: Datum) -> str | Value:
    return value if type(value) is str else ERROR


def octets(value: Datum) -> bytes | Value:
    """A string as the bytes that HTCondor counts and cuts."""
    return encode(value) if type(value) is str else ERROR


def small_integer(value: Datum) -> int | Value:
    return int32(value) if type(value) is int else ERROR


def items(value: Any) -> list[Datum] | Value:
    return value if type(value) is Items else ERROR


def as_string(value: Datum) -> str | Value:
    """`undefined` stays as it is."""
    if isinstance(value, str | Value):
        return value
    if isinstance(value, AbsTime):
        return spell_abstime(value)
    return spell_reltime(truncate(value.seconds)) if isinstance(value, RelTime) else show(value)


def as_real(value: Any) -> float | Value:
    if type(value) in (bool, int, float):
        return float(value)
    if type(value) is str:
        real = leading_real(value)
        return ERROR if real is None else real
    return float(truncate(value.seconds)) if isinstance(value, AbsTime | RelTime) else ERROR


def as_integer(value: Datum) -> int | Value:
    if type(value) is int or type(value) is bool:
        return int(value)
    if isinstance(value, AbsTime):
        return value.seconds
    real = as_real(value)
    return real if isinstance(real, Value) else truncate(real)

"""Arithmetic and conversions as C does them on x86-64, where Python's differ."""

from __future__ import annotations

import math
import re
from array import array

from classad.model.values import MAX_INTEGER, MIN_INTEGER

_REAL_PREFIX = re.compile(
    r"""\s* (?: (?P<hex> [+-]? 0x (?: [0-9a-f]+ \.? [0-9a-f]* | \. [0-9a-f]+ ) (?: p [+-]? \d+ )? )
              | (?P<decimal> [+-]? (?: (?: \d+ \.? \d* | \. \d+ ) (?: e [+-]? \d+ )? | inf | nan ) ) )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def int64(number: int) -> int:
    """Wrap around into 64 bits."""
    return number if MIN_INTEGER <= number <= MAX_INTEGER else (number - MIN_INTEGER) % 2**64 + MIN_INTEGER


def int32(number: int) -> int:
    """Wrap around into 32 bits, as HTCondor does to indices, offsets and times."""
    return (number + 2**31) % 2**32 - 2**31


def truncate(real: float, bits: int = 64) -> int:
    """Round towards zero. What does not fit, NaN included, gives the smallest integer."""
    bound = 1 << (bits - 1)
    return int(real) if -bound <= real < bound else -bound


def single_precision(number: float) -> float:
    """Round a number to what a C `float` holds."""
    return array("f", [number])[0]


def quotient(dividend: int, divisor: int) -> int:
    """Divide, rounding towards zero."""
    size = abs(dividend) // abs(divisor)
    return size if (dividend < 0) == (divisor < 0) else -size


def remainder(dividend: int, divisor: int) -> int:
    """Return what `quotient` leaves over. It has the dividend's sign."""
    return dividend - quotient(dividend, divisor) * divisor


def divide(dividend: float, divisor: float) -> float:
    """Divide, with an infinity or NaN where Python would raise."""
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


def leading_real(text: str) -> float | None:
    """Return the number at the start of `text` as `strtod` reads it, or None if there is none."""
    match = _REAL_PREFIX.match(text)
    if match is None:
        return None
    if match["decimal"]:
        return float(match["decimal"])
    try:
        return float.fromhex(match["hex"])
    except OverflowError:
        return -math.inf if match["hex"].startswith("-") else math.inf

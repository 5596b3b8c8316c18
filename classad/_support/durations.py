"""Durations, as people write and read them."""

import re
from typing import Final

from classad.errors import InputError

MAX_DURATION: Final = 10 * 366 * 86400
_UNITS: Final = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def format_duration(seconds: float) -> str:
    """Write a duration to about three digits, in the unit that suits it."""
    for unit, size, least in (("d", 86400, 3), ("h", 3600, 1), ("min", 60, 1)):
        if abs(seconds) >= least * size:
            return f"{round(seconds / size, 1):,g} {unit}"
    return f"{round(seconds, 1):g} s"


def parse_duration(text: str) -> float:
    """Return the seconds in a duration such as `45`, `0s`, `10m`, `1.5h` or `2d`."""
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+) *([a-z]*)", text.strip().lower())
    if not found or found[2] not in _UNITS:
        raise InputError(f"expected a duration such as 90s, 10m, 1.5h or 2d, not {text[:40]!r}")
    if (seconds := float(found[1]) * _UNITS[found[2]]) > MAX_DURATION:
        raise InputError(f"a duration is at most ten years, not {text[:40]!r}")
    return seconds

"""Pieces of the findings' messages: lengths of time, and lists of names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

_SECONDS_IN: Final = {"year": 365 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}


def spell_duration(seconds: float) -> str:
    """Spell a length of time in the largest unit that it fills, such as `1.5 hours`."""
    unit = next((unit for unit, size in _SECONDS_IN.items() if abs(seconds) >= size), "second")
    count = round(seconds / _SECONDS_IN[unit], 1)
    return f"{count:g} {unit}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], limit: int = 4) -> str:
    """List names as in `A, B and C`, or the first few as in `A, B and 7 more`."""
    shown = [*names[: limit - 1], f"{len(names) - limit + 1:,} more"] if len(names) > limit else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))

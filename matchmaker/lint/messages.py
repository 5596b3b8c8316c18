"""Pieces of the findings' messages: lengths of time, and suggestions for misspelt names."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from classad._support import nearest_name

_SECONDS_IN: Final = {"year": 365 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}


def spell_duration(seconds: float) -> str:
    """Spell a length of time in the largest unit that it fills, such as `1.5 hours`."""
    unit = next((unit for unit, size in _SECONDS_IN.items() if abs(seconds) >= size), "second")
    count = round(seconds / _SECONDS_IN[unit], 1)
    return f"{count:g} {unit}{'' if count == 1 else 's'}"


def suggest_name(name: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    """Return `nearest_name` among the names that begin or end as `name` does, so not just any anagram of it."""
    start, end = name[:2].lower(), name[-3:].lower()
    alike = (other for other in known if other[:2].lower() == start or other[-3:].lower() == end)
    return nearest_name(name, alike, cutoff)

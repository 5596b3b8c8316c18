"""Pieces of the findings' messages: lengths of time, and suggestions for misspelt names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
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


def likely_meant(name: str, known: Collection[str], max_edits: int = 1, shortest: int = 5) -> str | None:
    """Return the known name of which this one is a slip of the keyboard, as `known` spells it.

    This is strict enough to be the evidence for a finding, where `suggest_name` only ends one. An edit adds,
    drops or changes a character, or swaps two; case and underscores do not count. Names that differ only in
    their digits, as POOL1 and POOL2 do, are no slips of each other. Nor is a name below the `shortest`: those
    are often one letter apart on purpose, as CPU and GPU are.
    """
    from rapidfuzz import distance, process  # only a name that is not known pays for the import

    if len(name) < shortest:
        return None
    near = process.extract(
        name,
        list(known),
        scorer=distance.OSA.distance,
        processor=_letters,
        score_cutoff=max_edits,
        limit=None,
    )
    return next((other for other, _, _ in near if _without_digits(other) != _without_digits(name)), None)


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


def _without_digits(name: str) -> str:
    return re.sub(r"\d", "", name.lower())


def some_of(names: Sequence[str], limit: int = 4) -> str:
    """List names as in `A, B and C`, or the first few as in `A, B and 7 more`."""
    shown = [*names[: limit - 1], f"{len(names) - limit + 1:,} more"] if len(names) > limit else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))

"""Guessing which name was meant by one that is misspelt."""

from __future__ import annotations

from collections.abc import Iterable


def nearest_name(name: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    """Return the known name that was probably meant, as `known` spells it, or None. Case is ignored.

    A name with the same letters in another order wins. Any other must begin or end as `name` does, and be
    at least `cutoff` alike on difflib's scale from 0 to 1.
    """
    import difflib  # only a mistake pays for the import

    name = name.lower()
    spellings = {other.lower(): other for other in known}
    if name in spellings:
        return spellings[name]
    letters = sorted(name)
    anagrams = [other for other in spellings if len(other) == len(name) and sorted(other) == letters]
    similar = [other for other in spellings if other[:2] == name[:2] or other[-3:] == name[-3:]]
    best = anagrams or difflib.get_close_matches(name, similar, 1, cutoff)
    return spellings[best[0]] if best else None


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.8) -> str:
    """Return `; did you mean NAME?` to end a message with, or an empty string if no known name is near."""
    meant = nearest_name(name, known, cutoff)
    return "" if meant is None else f"; did you mean {meant}?"

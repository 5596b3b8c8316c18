"""Finds the known name that a misspelt one was meant to be."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Final

from classad._support import nearest_name

_LONG_NAME: Final = 14
"""From this length on, a name is seldom two edits from another by chance."""
_LONG_SUSPECT_NAME: Final = 10
"""The same, if something else speaks for a slip too."""
_WORD: Final = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


class NameIndex:
    """Known names, prepared once for many look-ups."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._letters = [_letters(name) for name in self._names]

    def likely_meant(self, name: str, max_edits: int = 1, shortest: int = 5) -> str | None:
        """Return the known name of which this one is a slip of the keyboard, as the index spells it.

        This is strict enough to be the evidence for a finding, where `suggest_name` only ends one. An edit adds,
        drops or changes a character, or swaps two; case and underscores do not count. Names that differ only in
        their digits, as POOL1 and POOL2 do, are no slips of each other. Nor is a name below the `shortest`: those
        are often one letter apart on purpose, as CPU and GPU are.
        """
        if len(name) < shortest or not self._names:
            return None
        from rapidfuzz import distance, process  # only a name that is not known pays for the import

        near = process.extract(
            _letters(name), self._letters, scorer=distance.OSA.distance, score_cutoff=max_edits, limit=None
        )
        stem = _without_digits(name)
        return next((self._names[at] for _, _, at in near if _without_digits(self._names[at]) != stem), None)


def likely_meant(name: str, known: Iterable[str], max_edits: int = 1, shortest: int = 5) -> str | None:
    """Look one name up as `NameIndex.likely_meant` does. For several, build the index."""
    return NameIndex(known).likely_meant(name, max_edits, shortest)


def edits_allowed(name: str, *, is_suspect: bool = False) -> int:
    """Return how many edits still make a slip. A name is suspect if, say, it is defined and nothing reads it."""
    return 2 if len(name) >= (_LONG_SUSPECT_NAME if is_suspect else _LONG_NAME) else 1


def differ_on_purpose(name: str, known: str) -> bool:
    """Return whether two names differ as RequestTPUs and RequestGPUs do, or LimitMB and LimitGB, or InA and InB."""
    first, second = name.lower(), known.lower()
    if len(first) != len(second) or sorted(first) == sorted(second):
        return False
    at = next(at for at, (one, other) in enumerate(zip(first, second, strict=True)) if one != other)
    word = next((each[0] for each in _WORD.finditer(name) if each.start() <= at < each.end()), "")
    return first[at + 1 : at + 3] == "pu" or (word.isupper() and len(word) <= 3)


def suggest_name(name: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    """Return `nearest_name` among the names that begin or end as `name` does, so not just any anagram of it."""
    start, end = name[:2].lower(), name[-3:].lower()
    alike = (other for other in known if other[:2].lower() == start or other[-3:].lower() == end)
    return nearest_name(name, alike, cutoff)


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


def _without_digits(name: str) -> str:
    return re.sub(r"\d", "", name.lower())

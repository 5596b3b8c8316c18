"""Telling a misspelt knob from a macro of the site's own.

A name is taken for a slip if mending one of its words, their order or its underscores makes it a knob. Going
word by word finds slips in the families too, where `GROUP_QUOTA_DYNAMC_bio` would otherwise pass for
a group's quota.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Final

from matchmaker.config.knobs.catalogue import catalogue
from matchmaker.config.knobs.families import SUBSYSTEMS, family_of, family_words
from matchmaker.config.knobs.lookup import find_knob, known_names, without_slot_prefix

_WORD: Final = re.compile(r"[A-Z]+")
_NEIGHBOURS: Final = re.compile(r"(?<![A-Z])(?=([A-Z]+)_([A-Z]+))")
_BESIDE_A_NUMBER: Final = re.compile(r"(?<=[A-Z])_?(?=\d)|(?<=\d)(?=[A-Z])")

_SHORTEST_WORD_ALONE: Final = 7
"""A knob that is one shorter word, such as LOG or LOCK, is one letter from too many plain words."""
_LONGEST_NAME: Final = 200
_SHORTEST_STEM: Final = 4
_LONG_WORD: Final = 9
"""A word this long may have two slips in it."""
_WORDS_OF_LOG_LIMITS: Final = ("MAX", "NUM", "LOG", "LOGS", "SIZE")


@lru_cache(maxsize=4096)
def misspelt_knob(name: str) -> str | None:
    """Return the knob of which a name with no daemon's prefix is a slip. None for a knob, or any other name.

    This is strict enough to be the evidence for a finding, where `closest_knob` only ends one.
    """
    upper = name.upper()
    fixed = _fixed_length(upper)
    if fixed == len(upper) or upper in catalogue() or not upper.isascii() or len(name) > _LONGEST_NAME:
        return None
    is_camel_case = "_" not in name and not name.isupper() and not name.islower()
    if is_camel_case and "_" in _by_letters().get(upper, ""):
        return None  # DetectedCpus is an attribute's name, and no slip of DETECTED_CPUS
    if same_letters := _by_letters().get(upper.replace("_", "")):
        return same_letters
    if not fixed and (same_words := _by_words().get(_sorted_words(upper)) or _log_limit_meant(upper)):
        return same_words
    best = None
    for start, end, mended, is_close in _repairs(upper):
        candidate = upper[:start] + mended + upper[end:]
        length = _fixed_length(candidate)
        is_whole = length == len(candidate)
        if "_" not in candidate:
            is_likely = is_close and _stands_alone(candidate) and not _may_be_another_word(upper, candidate)
        elif is_whole:
            is_likely = True
        else:  # MEMORY_LIMITS is no slip of a concurrency limit
            is_likely = is_close and (length > _LONG_WORD or upper[start:end] not in _vocabulary())
        if is_likely and length > fixed:
            best, fixed = name[:start] + mended + name[end:], length
    return best


def misspelt_subsystem(prefix: str) -> str | None:
    """Return the subsystem of which the part of a name before its dot is a slip."""
    upper = prefix.upper()
    if upper in SUBSYSTEMS or len(prefix) > _LONGEST_NAME:
        return None
    mended = (
        upper[:start] + text + upper[end:] for start, end, text, is_close in _repairs(upper) if is_close
    )
    return next((each for each in mended if each in SUBSYSTEMS and len(each) > _SHORTEST_STEM), None)


def _log_limit_meant(name: str) -> str | None:
    """Return the knob for the size or the number of a daemon's logs, if a name has only words to that effect."""
    words = set(name.split("_"))
    daemon = "_".join(word for word in name.split("_") if word not in _WORDS_OF_LOG_LIMITS)
    if daemon not in SUBSYSTEMS or words.isdisjoint(("LOG", "LOGS")):
        return None
    return f"MAX_NUM_{daemon}_LOG" if "NUM" in words else f"MAX_{daemon}_LOG" if "MAX" in words else None


def _fixed_length(name: str) -> int:
    """Return how much of a name HTCondor fixes: all of a plain knob's, and none of a macro's."""
    if name in known_names():
        return len(name)
    if (member := family_of(name)) and not member.tag:
        return len(name)
    general = without_slot_prefix(name)
    if general != name:
        return len(name) - len(general) + _fixed_length(general)
    return len(name) - len(member.tag) if member else 0


def _stands_alone(word: str) -> bool:
    return len(word) >= _SHORTEST_WORD_ALONE or find_knob(word) is not None


def _may_be_another_word(name: str, knob: str) -> bool:
    """Whether a name is as near to a short knob as plain words are: RACK to RANK, or DISKS to DISK."""
    if len(knob) > _SHORTEST_STEM:
        return False
    return name == f"{knob}S" or (len(name) <= len(knob) and sorted(name) != sorted(knob))


def _repairs(name: str) -> Iterator[tuple[int, int, str, bool]]:
    """Yield spans of a name, each with what may have been meant there, and whether that is one keystroke away."""
    for word in _WORD.finditer(name):
        for other, is_close in _words_near(word[0]):
            yield *word.span(), other, is_close
    for pair in _NEIGHBOURS.finditer(name):
        joined = pair[1] + pair[2]
        for other in (joined, *_splits(joined)):
            yield pair.start(1), pair.end(2), other, True
    for gap in _BESIDE_A_NUMBER.finditer(name):
        yield *gap.span(), "" if gap[0] else "_", False
    if (at := name.find("__")) >= 0:
        yield at, at + 2, "_", True


@lru_cache(maxsize=4096)
def _words_near(word: str) -> list[tuple[str, bool]]:
    """Return what a word may be a slip of, each with whether it is one keystroke away, and those first."""
    from rapidfuzz import distance, process  # only a name that is not known pays for the import

    words = _sorted_vocabulary()
    most = 2 if len(word) >= _LONG_WORD else 1
    near = process.extract(word, words, scorer=distance.OSA.distance, score_cutoff=most, limit=None)
    found = [
        (other, edits == 1) for other, edits, _ in near if edits and not _differs_on_purpose(word, other)
    ]
    found += [(split, True) for split in _splits(word)]
    if len(word) >= _SHORTEST_STEM and word in _vocabulary():  # as PREEMPT is written for PREEMPTION
        found += [(other, False) for other in words if other.startswith(word) and len(other) > len(word) + 1]
    return found


def _differs_on_purpose(word: str, other: str) -> bool:
    """Whether a word has another letter in one place and is likely a word of its own, as GPUS is beside CPUS."""
    is_substitution = len(word) == len(other) and sorted(word) != sorted(other)
    return is_substitution and word in _vocabulary()


@lru_cache(maxsize=4096)
def _splits(letters: str) -> list[str]:
    """Return each way to make two known words by adding an underscore, or by putting one for a letter."""
    words = _vocabulary()
    halves = ((letters[:at], letters[at + gap :]) for at in range(2, len(letters)) for gap in (0, 1))
    return [f"{left}_{right}" for left, right in halves if left in words and right in words]


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset(_WORD.findall(" ".join(known_names()))) | family_words()


@cache
def _sorted_vocabulary() -> list[str]:
    return sorted(_vocabulary())


def _sorted_words(name: str) -> tuple[str, ...]:
    return tuple(sorted(name.split("_")))


@cache
def _by_words() -> dict[tuple[str, ...], str]:
    """Two words in the other order, as in HOST_CONDOR, may well be a macro's name. Three seldom are."""
    return {_sorted_words(name): name for name in sorted(known_names()) if name.count("_") > 1}


@cache
def _by_letters() -> dict[str, str]:
    return {
        name.replace("_", ""): name for name in sorted(known_names()) if "_" in name or _stands_alone(name)
    }

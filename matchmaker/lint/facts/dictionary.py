"""Dictionaries of attribute names, HTCondor's among them, and the entry that a misspelt name just misses."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from string import ascii_lowercase
from typing import Final

from matchmaker.lint.analysis import NAMES_BY_AD, STANDARD_JOB_ATTRS, STANDARD_SLOT_ATTRS, is_htcondors
from matchmaker.lint.near_misses import differ_on_purpose, edits_allowed, likely_meant

_SHORT_NAME: Final = 5
"""Up to this length, one letter for another, or one more at the end, makes another word: State, Stage, States."""
_NOT_NEAR_A_WORD: Final = ("cpus", "gpus", "arch", "opsys", "qdate")
"""The short names of which that is not so."""
_LONGEST_NAME: Final = 80
"""Only so much of a name is indexed, as that takes the square of its length."""
_SHORTEST_FEATURE: Final = len("HasDocker")
"""Sites mark their machines with short names of their own, such as HasSsd beside HTCondor's HasSshd."""
_MISREMEMBERINGS: Final = (
    ("(?:Id|ID)$", "", len("DAGManJob")),
    ("(?:Time|Date|Size|Ver|Code|Prio)$", "", 11),
    ("Date$", "Time", 11),
    ("(?:ing|ed)(?=[A-Z])", "", 11),
    ("$", "ed", 11),
)
"""A part of one of HTCondor's names, what is written in its place, and the shortest result that is no site's own."""
_MACHINE_ATTR: Final = re.compile(r"(?i)(slot\d+_(?:\d+_)?|machineattr|match_(?:exp_)?)(\w+?)(\d*)")
"""An attribute that is copied from a slot's ad under a longer name."""


def _ends(name: str) -> Iterable[str]:
    """Return a name's start and its end. One edit cannot change both, and two seldom do."""
    return f"{name[:2]}-", f"-{name[-2:]}"


def _less_a_letter(name: str) -> Iterable[str]:
    """Return a name, whole and without each of its letters. Two that are one letter apart share one of these."""
    name = name.replace("_", "")[:_LONGEST_NAME]
    return name, *(name[:at] + name[at + 1 :] for at, each in enumerate(name) if each.isalpha())


class Dictionary:
    """Names, indexed so that a look-up compares only those that share one of its `keys`.

    The default keys find one edit, and take no longer however many names start and end alike.
    """

    def __init__(self, names: Iterable[str], keys: Callable[[str], Iterable[str]] = _less_a_letter) -> None:
        self._keys = keys
        self._short_slips: dict[str, str] = {}
        self._alike: dict[str, list[str]] = defaultdict(list)
        for name in names:
            if len(name) <= _SHORT_NAME:
                self._short_slips |= dict.fromkeys(_slips_of_short(name.lower()), name)
            else:
                for key in keys(name.lower()):
                    self._alike[key].append(name)

    def meant_by(self, spelling: str, max_edits: int = 1) -> str | None:
        if meant := self._short_slips.get(spelling.lower()):
            return meant
        name = spelling.lower()
        alike = {
            other: None
            for key in self._keys(name)
            for other in self._alike.get(key, ())
            if abs(len(other) - len(name)) <= max_edits and other.lower() != name
        }
        meant = likely_meant(spelling, alike, max_edits) if alike else None
        return meant if meant and not differ_on_purpose(spelling, meant) else None


def _slips_of_short(name: str) -> Iterator[str]:
    """Yield a short name with two letters swapped, with one doubled, and with an inner one dropped."""
    for at in range(len(name)):
        yield name[: at + 1] + name[at:]
        if at + 1 < len(name) and name[at] != name[at + 1]:
            yield name[:at] + name[at + 1] + name[at] + name[at + 2 :]
        if 0 < at < len(name) - 1 and len(name) > 3:
            yield name[:at] + name[at + 1 :]
        if at > 0 and name in _NOT_NEAR_A_WORD:
            yield from (
                name[:at] + letter + name[at + 1 :] for letter in ascii_lowercase if letter != name[at]
            )


@cache
def _htcondors_names() -> Dictionary:
    common = {*STANDARD_SLOT_ATTRS, *STANDARD_JOB_ATTRS, "rank"}
    names = NAMES_BY_AD["daemon"] | NAMES_BY_AD["slot"] | NAMES_BY_AD["job"]
    return Dictionary(
        (each for name, each in names.items() if len(name) > _SHORT_NAME or name in common), _ends
    )


@cache
def _misremembered_names() -> dict[str, str]:
    """Return HTCondor's spelling for each name, in lower case, that is one of them cut short or wrongly ended."""
    return {
        written.lower(): attribute.name
        for attribute in (*STANDARD_SLOT_ATTRS.values(), *STANDARD_JOB_ATTRS.values())
        for part, replacement, shortest in _MISREMEMBERINGS
        if (written := re.sub(part, replacement, attribute.name)) != attribute.name
        and len(written) >= shortest
    }


def htcondor_meant(spelling: str) -> str | None:
    """Return the attribute of HTCondor's that a name, which is none of them, just misses."""
    name = spelling.lower()
    if name.startswith(("has_avx", "has_ss")):  # pilots publish many more of the processor's flags
        return None
    if (copied := _MACHINE_ATTR.fullmatch(spelling)) and not is_htcondors(copied[2].lower()):
        meant = htcondor_meant(copied[2])
        return meant and copied[1] + meant + copied[3]
    if "_" in name and (known := STANDARD_JOB_ATTRS.get(name.replace("_", ""))):
        return known.name  # the submit command, as request_memory, for the attribute
    if meant := _misremembered_names().get(name):
        return meant
    meant = _htcondors_names().meant_by(spelling, 1 if "_" in name else edits_allowed(name))
    if not meant or (name.startswith("has") and len(meant) < _SHORTEST_FEATURE):
        return None
    return meant if "_" in meant or "_" not in name else None  # sites have HAS_SINGULARITY and CPU_Family


def job_attribute_meant(spelling: str) -> str | None:
    """Return the job attribute of HTCondor's that was meant, where a transform or a submit file sets another.

    Anyone may give a job a new attribute, so only a long name that is very near a well-known one counts.
    """
    name = spelling.lower()
    if is_htcondors(name) or name in STANDARD_JOB_ATTRS:
        return None
    meant = _misremembered_names().get(name)
    if not meant or meant.endswith(("Date", "Id")):  # only HTCondor sets those
        meant = likely_meant(name, STANDARD_JOB_ATTRS, shortest=8)
    attribute = STANDARD_JOB_ATTRS.get(meant.lower()) if meant else None
    return attribute.name if attribute and not differ_on_purpose(name, attribute.name) else None

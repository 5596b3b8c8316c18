"""Finding a name in the table of knobs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Final

from classad._support import nearest_name
from matchmaker.config.dialects import DIALECTS, knob_defaults
from matchmaker.config.knobs.catalogue import CatalogueEntry, catalogue, current_names
from matchmaker.config.knobs.families import family_of
from matchmaker.config.knobs.knob import Knob, fixed_parts
from matchmaker.config.knobs.table import KNOBS

SLOT_ATTRIBUTES: Final = {knob.name: knob.slot_attribute for knob in KNOBS if knob.slot_attribute}
"""The knobs that a startd turns into attributes of its slots, each with its attribute."""

_BY_NAME: Final = {knob.name: knob for knob in KNOBS if not knob.is_family}
_SLOT_PREFIX: Final = re.compile(r"SLOT(?:_TYPE_)?\d+_(?=\w)", re.IGNORECASE)


@lru_cache(maxsize=4096)
def find_knob(name: str) -> Knob | None:
    """Return the row for a name, in any case and with no daemon's prefix. None if the table has none.

    Of several families that fit, one that we honour wins, and then the one with the most fixed text.
    One slot's own form of a startd's knob, such as `SLOT1_START`, has that knob's type, ads and slot
    attribute.
    """
    name = name.upper()
    knob = _BY_NAME.get(name) or next(_families_of(name), None)
    if knob and knob.name.endswith("<knob>"):
        general = find_knob(without_slot_prefix(name))
        if general and general.daemon == knob.daemon:
            return knob._replace(type=general.type, ads=general.ads, slot_attribute=general.slot_attribute)
    return knob


def split_prefix(name: str) -> tuple[str, str]:
    """Return the subsystem or local name before a name's dot, and the rest. A subgroup's dot is no such dot."""
    prefix, dot, rest = name.partition(".")
    return (prefix, rest) if dot and not prefix.upper().startswith("GROUP_") else ("", name)


def without_slot_prefix(name: str) -> str:
    """Return `START` for `SLOT2_START` or `SLOT_TYPE_1_START`, and any other name as it is."""
    prefix = _SLOT_PREFIX.match(name)
    return name[prefix.end() :] if prefix else name


def is_knob(name: str) -> bool:
    """Whether some version of HTCondor, or this project, reads a knob of this name."""
    name = name.upper()
    return name in known_names() or find_knob(name) is not None or family_of(name) is not None


def catalogue_entry(name: str) -> CatalogueEntry | None:
    """Return how HTCondor reads a name with no daemon's prefix, and when it did. None if it never has."""
    name = name.upper()
    entry, member = catalogue().get(name), family_of(name)
    if entry and member:  # it may have come and gone as a name of its own, but the family reads it still
        return entry._replace(after="", gone="") if not member.tag or entry.after else entry
    return entry or (member.entry if member else None)


def is_captured(name: str, subsystem: str | None = None) -> bool:
    """Whether a snapshot of a live pool keeps this knob, of this kind of daemon or of any."""
    name = name.upper()
    for knob in [_BY_NAME[name]] if name in _BY_NAME else _families_of(name):
        if knob.name.endswith("<knob>"):  # SLOT1_START is kept, and SLOT1_EXECUTE is not
            if subsystem in (None, knob.daemon) and is_captured(without_slot_prefix(name), knob.daemon):
                return True
        elif knob.is_captured_from(subsystem or knob.daemon):
            return True
    return False


def closest_knob(name: str) -> str | None:
    """Return the knob of which this name is probably a misspelling."""
    return nearest_name(name, known_names())


def _families_of(name: str) -> Iterator[Knob]:
    """Yield the families that a name in upper case belongs to, the most specific first."""
    for start, end, family in _families():
        # Testing the ends first spares compiling the patterns of all the other families.
        if name.startswith(start) and name.endswith(end) and family.match(name):
            yield family


@cache
def _families() -> list[tuple[str, str, Knob]]:
    """Return each family after the fixed text at its start and at its end, the most specific first."""
    parts = [(fixed_parts(knob), knob) for knob in KNOBS if knob.is_family]
    parts.sort(key=lambda item: (not item[1].honoured_by, -sum(map(len, item[0]))))
    return [(fixed[0], fixed[-1], knob) for fixed, knob in parts]


@cache
def known_names() -> frozenset[str]:
    """Return the names, in upper case, of the knobs that are of no family."""
    recorded = (name.upper() for version in DIALECTS for name in knob_defaults(version))
    return current_names().union(recorded, _BY_NAME)

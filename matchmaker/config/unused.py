"""Finds the names in a config that nobody reads, such as misspelt knobs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Set

from classad import InputError
from classad._support import did_you_mean, nearest_name
from matchmaker.config.config import Config
from matchmaker.config.knobs import (
    KNOBS,
    Knob,
    closest_knob,
    find_knob,
    is_knob,
    without_slot_prefix,
)
from matchmaker.config.unmodelled import DAEMON_PREFIX


def unread_knobs(
    config: Config, sources: Collection[str], also_read: Set[str] = frozenset()
) -> Iterator[InputError]:
    """Yield an error for each name that these sources set, that is no knob, and that no value mentions.

    Any name is a legal macro, so a misspelt knob would otherwise pass for a setting that has no effect.
    """
    mentioned = _mentioned_names(config) | also_read
    for written in config.explicit_names():
        origin = config.origin(written)
        if not origin or origin.file not in sources or DAEMON_PREFIX.sub("", written) in mentioned:
            continue
        if (hint := _why_unread(written, config, mentioned)) is not None:
            yield InputError(f"nothing reads {written}{hint}", origin.file, origin.line, 1)


def _mentioned_names(config: Config) -> set[str]:
    """Return the words, in upper case, that a statement or the value of some other name uses."""
    names = {name.upper() for name in config.table.mentioned}
    for last in config.table.definitions.values():
        own_name = DAEMON_PREFIX.sub("", last.name.upper())
        for definition in last.history():
            names |= set(re.findall(r"\w+", definition.written.string.upper())) - {own_name}
    return names


def _why_unread(written: str, config: Config, mentioned: Set[str]) -> str | None:
    """Return None if the name is a knob, and otherwise a hint to end the message with, which may be empty."""
    name = DAEMON_PREFIX.sub("", written)
    knob = find_knob(name)
    if knob and knob.name.endswith("<knob>"):  # such as SLOT1_START
        name = without_slot_prefix(name)
        if name in mentioned:
            return None
    elif knob and knob.name.endswith("<group>"):
        return _why_no_group(knob, name, config)
    if is_knob(name) and not _only_resembles_a_knob(name):
        return None
    meant = closest_knob(name)
    return f"; did you mean {meant}?" if meant else ""


def _why_no_group(family: Knob, name: str, config: Config) -> str | None:
    negotiator, found = config.for_subsystem("NEGOTIATOR"), family.match(name)
    if found is None or not negotiator.is_known("GROUP_NAMES"):
        return None
    groups = negotiator.strings("GROUP_NAMES")
    if found["group"].lower() in map(str.lower, groups):
        return None
    return f": GROUP_NAMES has no {found['group']}{did_you_mean(found['group'], groups)}"


def _only_resembles_a_knob(name: str) -> bool:
    """Whether a name fits only a family that we do not model, and is surely a slip.

    It is if the family is the negotiator's, all of whose knobs are in the table, or if it is one letter off a knob.
    """
    knob = find_knob(name)
    if knob is None or knob.honoured_by or not knob.is_family or closest_knob(name) == name:
        return False
    meant = nearest_name(name, (each.name for each in KNOBS if each.honoured_by), cutoff=0.95)
    return knob.daemon == "NEGOTIATOR" or meant is not None

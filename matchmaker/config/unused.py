"""Finds the names in a config that nobody reads, such as misspelt knobs."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Set
from typing import Final

from classad import InputError
from classad._support import did_you_mean
from matchmaker.config.config import Config
from matchmaker.config.knobs import (
    SUBSYSTEMS,
    Knob,
    closest_knob,
    family_of,
    find_knob,
    is_knob,
    misspelt_knob,
    misspelt_subsystem,
    split_prefix,
    without_slot_prefix,
)
from matchmaker.config.language import MacroTable
from matchmaker.config.unmodelled import DAEMON_PREFIX

_WORD: Final = re.compile(r"\w+")


class NameUses:
    """The names that a config itself makes use of: in a statement such as `if`, or in another name's value."""

    def __init__(self, table: MacroTable, also_read: Set[str] = frozenset()) -> None:
        self._table = table
        self._in_statements = {*also_read, *map(str.upper, table.mentioned)}
        self._in_value_of: dict[str, set[str]] = {}
        for key, last in table.definitions.items():
            name, values = (
                split_prefix(key)[1].upper(),
                " ".join(each.written.string for each in last.history()),
            )
            self._in_value_of.setdefault(name, set()).update({*_WORD.findall(values.upper())} - {name})
        self._words = self._in_statements.union(*self._in_value_of.values())

    def reached_from(self, is_read: Callable[[str], bool]) -> set[str]:
        """Return the names that are read, and all that those or the statements use, however indirectly.

        Names are in upper case, and have no daemon's prefix.
        """
        reached = {
            *filter(is_read, self._in_value_of),
            *(split_prefix(each)[1] for each in self._in_statements),
        }
        pending = list(reached)
        while pending:
            more = self._in_value_of.get(pending.pop(), set()) - reached
            reached |= more
            pending += more
        return reached

    def __contains__(self, name: str) -> bool:
        """Whether a name is used, with or without its daemon's or its slot's prefix."""
        name = split_prefix(name)[1].upper()
        return name in self._words or without_slot_prefix(name) in self._words

    def knob_meant_by(self, written: str) -> str | None:
        """Return the knob, with its prefix, of which a name is a slip, unless the config gives the name a use."""
        prefix, name = split_prefix(written)
        if prefix and prefix not in self and (subsystem := misspelt_subsystem(prefix)):
            return f"{subsystem}.{name}"
        if name in self or self._is_tagged(name) or not (meant := misspelt_knob(name)):
            return None
        if (member := family_of(meant.upper())) and member.needs_daemon and not self._is_daemon(member.tag):
            return None
        # A site's own daemon, such as SCHEDDB, has knobs of its own.
        first_word = name.partition("_")[0]
        is_own_daemon = first_word.lower() in self._table.definitions and not is_knob(first_word)
        return None if is_own_daemon and first_word in self else written.removesuffix(name) + meant

    def _is_daemon(self, name: str) -> bool:
        return name in SUBSYSTEMS or name in self._words

    def _is_tagged(self, name: str) -> bool:
        """Whether a name is of a family, with a tag that some list has, as GROUP_NAMES has a group."""
        member = family_of(name.upper())
        return bool(member and member.tag and self._words.issuperset(_WORD.findall(member.tag)))


def unread_knobs(
    config: Config, sources: Collection[str], also_read: Set[str] = frozenset()
) -> Iterator[InputError]:
    """Yield an error for each name that these sources set, that is no knob, and that no value mentions.

    Any name is a legal macro, so a misspelt knob would otherwise pass for a setting that has no effect.
    """
    uses = NameUses(config.table, also_read)
    for written in config.explicit_names():
        origin = config.origin(written)
        if origin and origin.file in sources and (hint := _why_unread(written, config, uses)) is not None:
            yield InputError(f"nothing reads {written}{hint}", origin.file, origin.line, 1)


def _why_unread(written: str, config: Config, uses: NameUses) -> str | None:
    """Return None if the name is read, and otherwise a hint to end the message with, which may be empty."""
    name = DAEMON_PREFIX.sub("", written)
    if meant := uses.knob_meant_by(name):
        return f"; did you mean {meant}?"
    knob = find_knob(name)
    if knob and knob.name.endswith("<group>"):
        return _why_no_group(knob, name, config)
    if knob and knob.name.endswith("<knob>") and not family_of(name):  # such as SLOT1_START
        name = without_slot_prefix(name)
    if name in uses or is_knob(name):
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

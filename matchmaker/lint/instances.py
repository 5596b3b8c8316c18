"""The policies that one config holds: one for each daemon with a local name, and one for each type of slot."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Final, NamedTuple

from classad import InputError
from matchmaker.config import Config, Expander, MacroTable, split_words, without_slot_prefix
from matchmaker.lint.knob_usage import DAEMONS
from matchmaker.machine import SlotConfig

_SLOT_TYPE: Final = re.compile(r"SLOT_TYPE_(\d{1,9})(_\w+)?|NUM_SLOTS_TYPE_(\d{1,9})")
_PROGRAM: Final = re.compile(r"(?:\$\(|\S*condor_)(startd|negotiator|schedd)\)?", re.IGNORECASE)
_LOCAL_NAME: Final = re.compile(r"-local-name\s+(\w+)")


class Instance(NamedTuple):
    """One running daemon's view of the config; for a startd, as the slots of one type have it."""

    config: Config
    label: str = ""
    """What tells it from its daemon's other instances, such as `slot type 2` or `NEGOTIATOR_GPU`."""
    own_knobs: dict[str, str] = {}  # noqa: RUF012
    """The knobs that this type of slot has for itself, such as `SLOT_TYPE_2_START` for `START`."""


def listed_daemons(machine: Config) -> frozenset[str]:
    """Return which of `DAEMONS` the master starts, under any name; none, if that is unknown."""
    started = (_daemon_started_as(name, machine.table) for name in _daemon_list(machine.table) or ())
    return frozenset(filter(None, started))


def is_started(name: str, machine: Config) -> bool | None:
    """Return whether DAEMON_LIST has a name; None if the list is unknown, or left to another file."""
    listed = _daemon_list(machine.table)
    return None if listed is None else name in listed or (False if listed_daemons(machine) else None)


def instances_of(daemon: str, machine: Config) -> list[Instance]:
    """Return the instances of a daemon on a machine whose policies may differ. There is at least one."""
    table = machine.table
    prefixes = {key.partition(".")[0] for key in table.definitions if "." in key}
    names = _daemon_list(table) or [daemon, *(map(str.upper, table.definitions) if prefixes else ())]
    if (listing := table.definitions.get("daemon_list")) and all(each.extends for each in listing.history()):
        names = [daemon, *names]  # it only adds to a list that another file may have begun
    local_names = (_local_name(name, table) for name in names if _daemon_started_as(name, table) == daemon)
    distinct = dict.fromkeys(name if name.lower() in prefixes else "" for name in local_names) or [""]
    instances = [Instance(machine.for_subsystem(daemon, name), name) for name in distinct]
    return [each for startd in instances for each in _slot_types(startd)] if daemon == "STARTD" else instances


def _value(table: MacroTable, name: str) -> str | None:
    """Return a macro's value, or None if any of it is unknown."""
    with suppress(InputError):
        text = Expander(table).value(name)
        return "" if text is None else text.string.strip() if text.known else None
    return None


def _daemon_list(table: MacroTable) -> list[str] | None:
    listed = _value(table, "DAEMON_LIST")
    return None if listed is None else split_words(listed.upper())


def _daemon_started_as(name: str, table: MacroTable) -> str | None:
    """Return the daemon that a name in DAEMON_LIST stands for, as `NEGOTIATOR_GPU = $(NEGOTIATOR)` says."""
    if name in DAEMONS:
        return name
    definition = table.definitions.get(name.lower())
    program = _PROGRAM.fullmatch(definition.written.string.strip()) if definition else None
    return program[1].upper() if program else None


def _local_name(name: str, table: MacroTable) -> str:
    """The master gives a daemon that is listed under a name of the site's that name, unless its arguments give one."""
    given = _LOCAL_NAME.search(_value(table, f"{name}_ARGS") or "")
    return given[1] if given else "" if name in DAEMONS else name


class _PartlyKnownSlotConfig(SlotConfig):
    """Does not refuse a STARTD_ATTRS of which a part is unknown."""

    @cached_property
    def startd_attrs(self) -> dict[str, str]:
        texts = (Expander(self.config.table).value(knob) for knob in self.attribute_lists)
        return {name.upper(): name for text in texts if text for name in split_words(text.string)}


def _slot_types(startd: Instance) -> Iterator[Instance]:
    """Yield an instance for each type that has knobs of its own, after one for all the others."""
    matches = [found for name in startd.config.explicit_names() if (found := _SLOT_TYPE.fullmatch(name))]
    type_ids = {
        int(found[3]) for found in matches if found[3] and _value(startd.config.table, found[0]) != "0"
    }
    if not type_ids:  # the default of one partitionable slot is of type 1
        type_ids = {0} if startd.config.origin("NUM_SLOTS") else {1}
    own_knobs: dict[int, dict[str, str]] = {type_id: {} for type_id in sorted(type_ids)}
    for found in matches:
        if found[2] and (type_id := int(found[1])) in type_ids:
            general = without_slot_prefix(found[0]).replace("ISOWNER", "IS_OWNER")
            with suppress(InputError):  # a macro that cannot be expanded has a finding of its own
                if _PartlyKnownSlotConfig(startd.config, type_id, 0).knob_name(general) == found[0]:
                    own_knobs[type_id][general] = found[0]
    if not all(own_knobs.values()):
        yield startd
    for type_id, knobs in own_knobs.items():
        if knobs:
            yield Instance(startd.config, f"{startd.label} slot type {type_id}".lstrip(), knobs)

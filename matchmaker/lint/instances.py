"""The policies that one config holds: one for each daemon with a local name, and one for each type of slot."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Final, NamedTuple

from classad import InputError
from matchmaker.config import (
    Config,
    Expander,
    MacroTable,
    NameUses,
    family_of,
    find_knob,
    split_words,
    without_slot_prefix,
)
from matchmaker.lint.knob_usage import DAEMONS
from matchmaker.machine import SlotConfig, slot_counts

MAX_INSTANCES: Final = 128
"""Each instance with a policy of its own costs a reading of the whole config."""

_KNOB_OF_TYPE: Final = re.compile(r"SLOT_TYPE_(\d{1,9})_\w+")
_LIST_OR_ROUTE: Final = re.compile(r"\w+_(?:NAMES|JOBLIST|ATTRS|EXPRS|VOLUMES)|JOB_ROUTER_\w+")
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
    distinct = [*dict.fromkeys(name if name.lower() in prefixes else "" for name in local_names)] or [""]
    if len(distinct) > 1:
        distinct = _with_own_policy(distinct, table)
    _require_few(len(distinct), machine, "DAEMON_LIST")
    instances = [Instance(machine.for_subsystem(daemon, name), name) for name in distinct]
    if daemon == "STARTD":
        instances = [each for startd in instances for each in _slot_types(startd)]
        _require_few(len(instances), machine, "MAX_SLOT_TYPES")
    return instances


def known_slot_counts(startd: Config) -> dict[int, int | None]:
    """Return the `slot_counts` of a config of which parts may be unknown."""
    return slot_counts(startd.explicit_names(), partial(_known_integer, startd))


def _known_integer(config: Config, name: str) -> int | None:
    definition = config.table.find(name)
    if not (definition and definition.origin):
        if name != "MAX_SLOT_TYPES":
            return 0
        return config.integer(name) if config.table.is_complete else None  # a missing part may raise it
    if not definition.uncertainty:
        with suppress(InputError):
            return config.integer(name)
    return None


def _require_few(count: int, machine: Config, knob: str) -> None:
    if count > MAX_INSTANCES:
        raise machine.error(
            knob, f"allows {count:,} different policies; at most {MAX_INSTANCES} can be linted"
        )


def _with_own_policy(local_names: list[str], table: MacroTable) -> list[str]:
    """Keep the local names that have a say in the policy, and the first of those that differ only in logs and such."""
    policy = NameUses(table).reached_from(_is_policy)
    if "LOCALNAME" in policy:
        return local_names
    keys = (key.upper().partition(".") for key in table.definitions)
    with_policy = {prefix for prefix, _, name in keys if name in policy}
    plain = next((name for name in local_names if name.upper() not in with_policy), None)
    return [name for name in local_names if name.upper() in with_policy or name == plain]


def _is_policy(name: str) -> bool:
    """Return whether a rule may ask one instance for this knob. Plain settings are checked under every prefix."""
    member = family_of(name)
    return bool(find_knob(name) or (member and member.tag) or _LIST_OR_ROUTE.fullmatch(name))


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
    type_ids = known_slot_counts(startd.config) or [1]  # the default of one partitionable slot is of type 1
    own_knobs: dict[int, dict[str, str]] = {type_id: {} for type_id in type_ids}
    for found in filter(None, map(_KNOB_OF_TYPE.fullmatch, startd.config.explicit_names())):
        if (type_id := int(found[1])) in own_knobs:
            general = without_slot_prefix(found[0]).replace("ISOWNER", "IS_OWNER")
            with suppress(InputError):  # a macro that cannot be expanded has a finding of its own
                if _PartlyKnownSlotConfig(startd.config, type_id, 0).knob_name(general) == found[0]:
                    own_knobs[type_id][general] = found[0]
    if not all(own_knobs.values()):
        yield startd
    for type_id, knobs in own_knobs.items():
        if knobs:
            yield Instance(startd.config, f"{startd.label} slot type {type_id}".lstrip(), knobs)

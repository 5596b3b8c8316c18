"""The knobs of a config, or of a change to one, that a part of this project does not act on."""

from __future__ import annotations

import re
from typing import Final

from matchmaker.config.config import Config
from matchmaker.config.dialects import knob_defaults
from matchmaker.config.knobs import Component, Knob, find_knob, is_knob, without_slot_prefix

DAEMON_PREFIX: Final = re.compile(r"^(STARTD|SCHEDD|NEGOTIATOR|DEFRAG)\.")


def knob_row(name: str, config: Config) -> Knob | None:
    """Return the row that says who honours a name as a config has it, with any daemon's or slot's prefix."""
    name = DAEMON_PREFIX.sub("", name)
    knob = find_knob(name)
    if knob and knob.name.endswith("<knob>"):
        general = without_slot_prefix(name)
        return find_knob(general) if is_knob(general) else knob  # else it is one of the STARTD_ATTRS
    if name.startswith("SYSTEM_PERIODIC_VACATE_") and knob and knob.is_family:
        return find_knob("SYSTEM_PERIODIC_VACATE")  # and not the family of the rules that we do follow
    if knob and knob.name == "<name>_LIMIT" and name.lower() in knob_defaults(config.version):
        return None  # it only looks like a concurrency limit
    return knob


def ignored_knobs(config: Config, component: Component) -> list[str]:
    """Return the knobs that the config sets and that would change the component's answers if it honoured them."""
    return [
        name
        for name in config.explicit_names()
        if (knob := knob_row(name, config))
        and component in knob.would_change
        and not _has_default(name, knob, config)
    ]


def _has_default(name: str, knob: Knob, config: Config) -> bool:
    default = knob_defaults(config.version).get(DAEMON_PREFIX.sub("", name).lower()) or knob.default or ""
    return config.text(name).string.strip().lower() in ("", default.lower())


def differing_knobs(one: Config, other: Config) -> list[str]:
    """Return HTCondor's knobs that `other` sets anew, or to which it gives another value. Macros are left out."""
    macros = one.macros_used_after(Config()) | other.macros_used_after(Config())
    return [
        name
        for name in dict.fromkeys([*other.explicit_names(), *one.explicit_names()])
        if (knob_row(name, other) or (is_knob(DAEMON_PREFIX.sub("", name)) and name not in macros))
        and (not one.origin(name) or one.text(name).string != other.text(name).string)
    ]


def is_modelled(name: str, config: Config, component: Component) -> bool:
    knob = knob_row(name, config)
    return knob is not None and component in knob.honoured_by

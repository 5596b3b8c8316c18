"""How the versions of HTCondor that we follow differ in behaviour.

They also differ in data: in their recorded defaults and templates, and in the knobs that the table of knobs
marks as missing from one of them.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Final

from classad import InputError


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    """One version of HTCondor, with a flag for each behaviour that not all versions share."""

    name: str

    credits_victims: bool
    """The negotiator takes a preempted slot off its former user's usage at once."""
    injects_floor: bool
    """The negotiator adds `RemoteUserFloor` to claimed slots."""
    removes_more_significant_attrs: bool
    """The negotiator removes a longer list of names from the significant attributes."""
    can_force_slot_weight: bool
    """The negotiator reads `FORCE_NEGOTIATOR_SLOT_WEIGHT`."""

    caps_each_turn: bool
    """The schedd offers only so many of a submitter's jobs in one turn, by default twenty."""
    reuse_sees_slot_limits: bool
    """When it reuses a claim, the schedd evaluates `ConcurrencyLimits` against the slot."""

    has_append_operator: bool
    """`KNOB += value` appends, in a config or a submit file."""
    basename_takes_suffix: bool
    """`$BASENAME(PATH, SUFFIX)` removes the suffix."""


DIALECTS: Final = {
    "25.14": Dialect(
        name="25.14",
        credits_victims=False,
        injects_floor=True,
        removes_more_significant_attrs=True,
        can_force_slot_weight=True,
        caps_each_turn=True,
        reuse_sees_slot_limits=True,
        has_append_operator=True,
        basename_takes_suffix=True,
    ),
    "23.9": Dialect(
        name="23.9",
        credits_victims=True,
        injects_floor=False,
        removes_more_significant_attrs=False,
        can_force_slot_weight=False,
        caps_each_turn=False,
        reuse_sees_slot_limits=False,
        has_append_operator=False,
        basename_takes_suffix=False,
    ),
}
DEFAULT_DIALECT: Final = "25.14"


def dialect_named(name: str) -> Dialect:
    """Return the dialect of exactly this name, or raise `InputError`."""
    if name not in DIALECTS:
        raise InputError(f"the dialect must be {' or '.join(DIALECTS)}, not {name!r}")
    return DIALECTS[name]


def dialect_for(version: str) -> str | None:
    """Return the name of the dialect nearest to a version or a `CondorVersion` string; None if it has none."""
    found = re.search(r"(\d+)\.(\d+)", version)
    if not found:
        return None
    # The large changes to the negotiator came in 25.11.
    return "25.14" if (int(found[1]), int(found[2])) >= (25, 11) else "23.9"

"""All that differs between the versions of HTCondor that we follow."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Final

from classad import InputError


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    credits_victims: bool  # a preemption takes the slot off the victim's usage at once
    caps_each_turn: bool  # the schedd offers a submitter's jobs twenty at a time
    injects_floor: bool  # RemoteUserFloor
    reuse_sees_slot_limits: bool  # the schedd evaluates ConcurrencyLimits with the slot at hand
    strikes_many_names: bool  # from the significant attributes
    can_force_slot_weight: bool


DIALECTS: Final = {
    "25.14": Dialect("25.14", False, True, True, True, True, True),
    "23.9": Dialect("23.9", True, False, False, False, False, False),
}
DEFAULT_DIALECT: Final = "25.14"


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise InputError(f"the dialect must be {' or '.join(DIALECTS)}, not {name!r}")
    return DIALECTS[name]


def dialect_for(version: str) -> str | None:
    """The dialect that fits a version, or a `CondorVersion` string. The large changes came in 25.11."""
    found = re.search(r"(\d+)\.(\d+)", version)
    return found and ("25.14" if (int(found[1]), int(found[2])) >= (25, 11) else "23.9")

"""The count or the size of a group of machines as an axis of a sweep, such as `gpu.count`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from classad import InputError
from matchmaker.config import SUBSYSTEMS
from matchmaker.snapshot.machines.changes import MachineChanges, MachineGroup
from matchmaker.snapshot.machines.description import SIZE_LIMITS
from matchmaker.snapshot.sweeps import SWEEP_OPTION


def is_size_of_machines(name: str) -> bool:
    """Tell `gpu.memory` from a knob such as `STARTD.MEMORY`."""
    group, _, key = name.rpartition(".")
    return bool(group) and key.lower() in SIZE_LIMITS and group.upper() not in SUBSYSTEMS


def groups_named(machines: MachineChanges, name: str) -> list[MachineGroup]:
    """Return the groups of which a name such as `gpu.count` is a size."""
    stem = name.lower().rpartition(".")[0]
    return [
        each for each in machines.added if stem in (each.name.lower(), each.name.lower().partition(".")[0])
    ]


def resized(machines: MachineChanges, name: str, value: str) -> MachineChanges:
    """Return the changes with this value for the group and the key that `name` joins."""
    key, named = name.lower().rpartition(".")[2], groups_named(machines, name)
    if len(named) != 1:
        known = ", ".join(each.name for each in machines.added) or "none; give --machines"
        cause = f"{name} must name just one [[machines]] table, and these are the tables: {known}"
        raise InputError(cause, SWEEP_OPTION)
    least, most = SIZE_LIMITS[key]
    if not (value.isascii() and value.isdigit() and len(value) < 20 and least <= int(value) <= most):
        raise InputError(
            f"{name} must be a whole number from {least:,} to {most:,}, not {value[:40]!r}", SWEEP_OPTION
        )
    size: dict[str, Any] = {key: int(value)}
    return replace(
        machines, added=tuple(replace(each, **size) if each is named[0] else each for each in machines.added)
    )

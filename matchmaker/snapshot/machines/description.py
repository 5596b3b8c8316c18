"""Reads a machines file, in the form that docs/planning.md shows."""

from __future__ import annotations

import io
from typing import Final

from classad import InputError
from classad._support import nearest_name
from classad.formats import FilePath, detect_format, display_name, open_ads
from classad.model import Expr, Literal
from matchmaker.config import SLOT_ATTRIBUTES, TomlTable
from matchmaker.snapshot.machines.changes import MachineChanges, MachineGroup, Removal

_MAX_MACHINES: Final = 100_000
SIZE_LIMITS: Final = {
    "count": (0, _MAX_MACHINES),
    "cpus": (1, 10**7),
    "memory": (1, 10**12),
    "disk": (1, 10**15),
}
"""The least and the most of each of a group's numbers."""

_UNITS: Final = {"memory": "M", "disk": "K"}
_MAX_GPUS: Final = 1024
_MACHINE_KEYS: Final = (
    "name count cpus memory disk gpus like attributes expressions config start stop".split()
)
_OUTAGE_KEYS: Final = "constraint start stop".split()
_HOST_NAME: Final = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,200}"
# The attributes that follow from a key.
_KEY_OF_ATTRIBUTE: Final = {"machine": "name"} | {
    key: key for key in ("name", "cpus", "memory", "disk", "gpus")
}


def read_machines(path: FilePath) -> MachineChanges:
    """Read a TOML file of `[[machines]]` and `[[outages]]`."""
    file = display_name(path)
    with open_ads(path) as stream:
        detect_format(stream.peek(), file)  # refuses UTF-16 and archives, by name
        top = TomlTable.read(io.TextIOWrapper(stream, "utf-8-sig", "replace"), file, ("machines", "outages"))
    changes = MachineChanges(
        tuple(_group(table.checked(_MACHINE_KEYS)) for table in top.tables("machines")),
        tuple(_outage(table.checked(_OUTAGE_KEYS)) for table in top.tables("outages")),
    )
    if not changes:
        raise InputError("there is no [[machines]] table and no [[outages]] table", file)
    return changes


def _group(table: TomlTable) -> MachineGroup:
    for key in ("name",) if "like" in table else ("name", "cpus", "memory"):
        if key not in table:
            other = "" if key == "name" else ", and are not `like` a captured one"
            raise table.refusal(f"these machines have no `{key}`{other}")
    if "like" in table and "config" in table:
        raise table.error("config", "does not go with `like`; change a copy's policy in `expressions`")
    sizes = {
        key: table.size(key, _UNITS[key]) if key in _UNITS else table.count(key, 0, *limits)
        for key, limits in SIZE_LIMITS.items()
        if key in table
    }
    config_line = table.line_of("config")
    return MachineGroup(
        name=table.text("name", _HOST_NAME, "the stem of a host name, in quotes"),
        count=sizes.get("count", 1),
        cpus=sizes.get("cpus"),
        memory=sizes.get("memory"),
        disk=sizes.get("disk"),
        gpus=_gpus(table) if "gpus" in table else None,
        attributes=tuple(_attributes(table).items()),
        like=table.text("like", r"\S+", "the name of a machine, in quotes"),
        config=table.text("config"),
        period=table.period(),
        file=table.file,
        line=table.line,
        # TOML drops a line break that follows the opening quotes.
        config_line=config_line + table.lines[config_line - 1].rstrip().endswith(('"""', "'''")),
    )


def _gpus(table: TomlTable) -> tuple[tuple[tuple[str, Expr], ...], ...]:
    """Read a count, one kind of device or a list of kinds."""
    given = table.values["gpus"]
    if not isinstance(given, list | dict):
        return ((),) * table.count("gpus", 0, 0, _MAX_GPUS)
    if isinstance(given, list) and not all(isinstance(kind, dict) for kind in given):
        raise table.error("gpus", "must be a number, or a list such as [{ count = 4, Capability = 8.0 }]")
    devices = []
    for kind in table.tables("gpus") if isinstance(given, list) else [table.table("gpus")]:
        count_key = next((key for key in kind.values if key.lower() == "count"), "count")
        if slip := nearest_name("count", set(kind.values) - {count_key}, cutoff=0.75):
            raise kind.error(slip, "is no property of a GPU; did you mean `count`?")
        properties = tuple(each for each in kind.literals().items() if each[0] != count_key)
        devices += [properties] * kind.count(count_key, 1, 0, _MAX_GPUS)
        if len(devices) > _MAX_GPUS:
            raise table.error("gpus", f"has more than {_MAX_GPUS:,} devices")
    return tuple(devices)


def _attributes(table: TomlTable) -> dict[str, Expr]:
    """Return the group's own attributes. A policy may be named as its knob is, such as `IS_OWNER` for `IsOwner`."""
    attributes = {}
    for name, tree in table.ad().items():
        inner = table.table("expressions" if name in table.table("expressions") else "attributes")
        if key := _KEY_OF_ATTRIBUTE.get(name.lower()):
            raise inner.error(name, f"follows from the key `{key}`; set that instead")
        attribute = SLOT_ATTRIBUTES.get(name.upper(), name)
        if attribute.lower() in ("start", "rank", "requirements") and _is_string(tree):
            raise inner.error(name, "would be a string; write it under `expressions`, with no inner quotes")
        attributes[attribute] = tree
    return attributes


def _is_string(tree: Expr) -> bool:
    return type(tree) is Literal and type(tree.value) is str


def _outage(table: TomlTable) -> Removal:
    if "constraint" not in table:
        raise table.refusal("this outage has no `constraint` to say which machines go")
    return Removal(table.expression("constraint"), table.period(), table.file, table.line_of("constraint"))

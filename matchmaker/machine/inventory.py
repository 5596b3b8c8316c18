"""What a machine has, before it is divided into slots."""

from __future__ import annotations

import re
from typing import NamedTuple

from classad import InputError
from classad.formats import read_lines
from classad.model import Expr, Literal, Record
from matchmaker.config import Config, dialect_named
from matchmaker.machine.devices import device_attribute, device_ids, own_id

_RESERVED_NAMES = ("CPU", "CPUS", "DISK", "SWAP", "MEM", "MEMORY", "RAM")


class Inventory(NamedTuple):
    """The amount of each resource, the ids of those that are lists of devices, and what else discovery reported."""

    totals: dict[str, int]
    device_ids: dict[str, list[str]]
    attributes: dict[str, Expr]


def read_inventory(config: Config, disk_kib: int) -> Inventory:
    """Return what a startd's config says that its machine has. `disk_kib` counts unless the config gives the size."""
    # HTCondor's default for NUM_CPUS is made of facts that only its own daemons detect.
    configured_cpus = config.integer("NUM_CPUS") if config.explicit("NUM_CPUS") else 0
    totals = {
        "Cpus": configured_cpus or config.integer("DETECTED_CPUS", 1),
        "Memory": config.integer("MEMORY") - config.integer("RESERVED_MEMORY"),
        "Disk": config.integer("DISK", disk_kib),
    }
    inventory = Inventory(totals, {}, {})
    for name, knob in _resource_knobs(config).items():
        offline = _count_or_ids(config, f"OFFLINE_{knob}")
        text = config.text(knob).string
        if "\n" in text or re.match(rf"Detected{re.escape(name)}\s*=", text, re.IGNORECASE):
            supply, attributes = _discovered(config, knob, name)
            inventory.attributes.update(attributes)
        else:
            supply = _count_or_ids(config, knob)
        if isinstance(supply, list):
            online = [each for each in supply if isinstance(offline, int) or each not in offline]
            inventory.device_ids[name], totals[name] = online, len(online)
        else:
            totals[name] = max(0, supply - (offline if isinstance(offline, int) else len(offline)))
    return inventory


def _resource_knobs(config: Config) -> dict[str, str]:
    """Return the `MACHINE_RESOURCE_<name>` of each resource besides the standard ones."""
    allowed = {name.upper() for name in config.strings("MACHINE_RESOURCE_NAMES")}
    knobs = {}
    for knob in config.explicit_names():
        found = re.fullmatch(r"MACHINE_RESOURCE_(?!NAMES$)(INVENTORY_)?(\w+)", knob)
        if found is None or not config.get(knob) or (allowed and found[2] not in allowed):
            continue
        inventory, name = found.groups()
        if inventory:
            advice = f"give what it prints as MACHINE_RESOURCE_{name} @=end"
            raise config.error(knob, f"runs a command, which we never do: {advice}")
        if name in _RESERVED_NAMES:
            raise config.error(knob, "has a name that HTCondor reserves: set NUM_CPUS, MEMORY or DISK")
        knobs["GPUs" if name == "GPUS" else name.title()] = knob
    return knobs


def _count_or_ids(config: Config, knob: str) -> int | list[str]:
    """Read a knob as a number if it evaluates to one, and otherwise as a list."""
    listed = config.strings(knob)
    try:
        return config.integer(knob, 0)
    except InputError:
        return listed if dialect_named(config.version).keeps_device_order else sorted(set(listed))


def _discovered(config: Config, knob: str, resource: str) -> tuple[int | list[str], dict[str, Expr]]:
    """Read a knob that holds an ad, as `condor_gpu_discovery -nested` prints one.

    Return its count or its ids, and the attributes that slots take from it, among them each device's nested ad.
    """
    try:
        bindings = [each for _, ad in read_lines(config.string(knob).splitlines(), None) for each in ad]
    except InputError as error:
        raise config.error(knob, f"is not an ad: {error.cause}") from None
    report = {name.lower(): tree for name, tree in bindings}
    detected = report.get(f"detected{resource.lower()}")
    if type(detected) is not Literal or type(detected.value) not in (int, str):
        raise config.error(knob, f"needs Detected{resource}, as a count or a string of ids")
    plain = {name: tree for name, tree in bindings if type(tree) is not Record}
    if type(detected.value) is int:
        return detected.value, plain
    ids = device_ids(report, f"Detected{resource}")
    nested = {own_id(tree, default=name): tree for name, tree in bindings if type(tree) is Record}
    common = report.get("common")
    return ids, plain | {
        device_attribute(resource, each): _device_ad(each, described)
        for each in ids
        if (described := [ad for ad in (common, nested.get(each)) if type(ad) is Record])
    }


def _device_ad(device_id: str, ads: list[Record]) -> Record:
    bindings = (each for ad in ads for each in zip(ad.names, ad.values, strict=True))
    properties = [(name, tree) for name, tree in bindings if name.lower() != "id"]
    return Record.of([*properties, ("Id", Literal(device_id))])

"""The ads with which a machine's slots begin, given its startd's config."""

from __future__ import annotations

from classad.model import Expr
from classad.syntax import parse
from matchmaker.config import SLOT_ATTRIBUTES, Config, host_name, platform_of, release_number, uid_domain
from matchmaker.machine.devices import assignment, named_device
from matchmaker.machine.inventory import Inventory, read_inventory
from matchmaker.machine.overlay import Changes, Overlay, Settled, merged
from matchmaker.machine.requirements import resource_limits
from matchmaker.machine.slot_shapes import SlotShape, divide
from matchmaker.machine.startd_configs import SlotConfig


def first_ads(config: Config, disk_kib: int, detected: Changes) -> list[Settled]:
    """Return the ads of a machine's slots. They share `disk_kib`, unless the config has a `DISK`.

    Each has the `detected` attributes, but for those that the config sets itself.
    """
    config = config.for_subsystem("STARTD")
    inventory = read_inventory(config, disk_kib)
    shapes = divide(config, inventory)
    ads = []
    for slot_id, shape in enumerate(shapes, 1):
        slot_config = SlotConfig(config, shape.type_id, slot_id)
        ads.append(
            merged(
                _standard_attributes(config, slot_id, shape),
                {"TotalSlots": len(shapes)},
                detected,
                {**_consumption_policy(slot_config, shape), **_configured_attributes(slot_config)},
                _resources(shape, inventory),
            )
        )
    return ads


def _standard_attributes(config: Config, slot_id: int, shape: SlotShape) -> Changes:
    """Return a slot's ad without its resources, and with the policy that takes every job that fits."""
    host, platform = host_name(config), platform_of(config)
    attributes: Changes = {
        "MyType": "Machine",
        "Name": f"slot{slot_id}@{host}",
        "Machine": host,
        "SlotID": slot_id,
        "SlotTypeID": shape.type_id,
        "AcceptedWhileDraining": False,
        "Arch": platform.arch,
        "OpSys": platform.opsys,
        "FileSystemDomain": platform.filesystem_domain,
        "UidDomain": uid_domain(config),
        # What the clauses that submit adds to a job's Requirements ask for.
        "HasFileTransfer": True,
        "HasSelfCheckpointTransfers": True,
        "CondorVersion": f"$CondorVersion: {'.'.join(map(str, release_number(config.release)))} matchmaker $",
        "MachineResources": " ".join(shape.amounts),
        "SlotType": "Partitionable" if shape.partitionable else "Static",
        "Start": True,
        "Rank": 0.0,
        "SlotWeight": parse("Cpus"),
        "WithinResourceLimits": resource_limits(shape.amounts, by_consumption_policy=False),
        "Requirements": parse("START && WithinResourceLimits"),
    }
    if shape.partitionable:
        attributes |= {"PartitionableSlot": True, "NumDynamicSlots": 0}
    return attributes


def _resources(shape: SlotShape, inventory: Inventory) -> Changes:
    attributes: Changes = {**inventory.attributes}
    for name, amount in shape.amounts.items():
        attributes |= {name: amount, f"TotalSlot{name}": amount, f"Total{name}": inventory.totals[name]}
    discovered = Overlay({}, inventory.attributes)
    for name, ids in shape.device_ids.items():
        devices = {each: named_device(name, each, discovered) for each in inventory.device_ids[name]}
        attributes |= assignment(name, [devices[each] for each in ids], others=devices.values())
    return attributes


def _consumption_policy(config: SlotConfig, shape: SlotShape) -> dict[str, Expr | None]:
    """Return the attributes by which the negotiator itself carves a partitionable slot, if it is to."""
    if not (shape.partitionable and config.boolean("CONSUMPTION_POLICY")):
        return {}
    attributes: dict[str, Expr | None] = {
        f"Consumption{name}": config.expression(f"CONSUMPTION_{name}") or parse(f"TARGET.Request{name} ?: 0")
        for name in shape.amounts
    }
    return attributes | {"WithinResourceLimits": resource_limits(shape.amounts, by_consumption_policy=True)}


def _configured_attributes(config: SlotConfig) -> dict[str, Expr | None]:
    """Return the policy knobs and the `STARTD_ATTRS` that the config sets. None takes an attribute away."""
    attributes = {}
    for knob, attribute in (config.startd_attrs | SLOT_ATTRIBUTES).items():
        if config.config.origin(config.knob_name(knob)):
            tree = config.expression(knob)
            if tree is not None or knob not in SLOT_ATTRIBUTES:
                attributes[attribute] = tree
    return attributes

"""The ads with which this machine's slots begin."""

from __future__ import annotations

from classad.model import Expr
from classad.syntax import parse
from matchmaker.config import SLOT_ATTRIBUTES, Config, host_name, platform_of, release_number, uid_domain
from matchmaker.machine import SlotConfig, assignment, named_device, resource_limits
from matchmaker.scheduler.model import Ad, Entry, dedicated_scheduler_name
from matchmaker.scheduler.startd.inventory import Inventory, read_inventory
from matchmaker.scheduler.startd.slot_layout import SlotShape, divide


def slot_ads(config: Config, disk_kib: int) -> list[dict[str, Entry]]:
    """Return the ads of this machine's slots. They share `disk_kib`, unless the config has a `DISK`."""
    config = config.for_subsystem("STARTD")
    inventory = read_inventory(config, disk_kib)
    shapes = divide(config, inventory)
    ads = []
    for slot_id, shape in enumerate(shapes, 1):
        slot_config = SlotConfig(config, shape.type_id, slot_id)
        ad = _standard_ad(config, slot_id, shape)
        ad.set(TotalSlots=len(shapes))
        ad.update(_consumption_policy(slot_config, shape))
        ad.update(_configured_attributes(slot_config))
        _add_resources(ad, shape, inventory)
        ads.append(dict(ad.entries().values()))
    return ads


def _standard_ad(config: Config, slot_id: int, shape: SlotShape) -> Ad:
    """Return a slot's ad without its resources, and with the policy that takes every job that fits."""
    host, platform = host_name(config), platform_of(config)
    ad = Ad(
        {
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
            "DedicatedScheduler": dedicated_scheduler_name(host),
            "Start": True,
            "Rank": 0.0,
            "SlotWeight": parse("Cpus"),
            "WithinResourceLimits": resource_limits(shape.amounts, by_consumption_policy=False),
            "Requirements": parse("START && WithinResourceLimits"),
        }
    )
    if shape.partitionable:
        ad.set(PartitionableSlot=True, NumDynamicSlots=0)
    return ad


def _add_resources(ad: Ad, shape: SlotShape, inventory: Inventory) -> None:
    ad.update(inventory.attributes)
    for name, amount in shape.amounts.items():
        ad.set(**{name: amount, f"TotalSlot{name}": amount, f"Total{name}": inventory.totals[name]})
    for name, ids in shape.device_ids.items():
        devices = {each: named_device(name, each, ad) for each in inventory.device_ids[name]}
        ad.update(assignment(name, [devices[each] for each in ids], others=devices.values()))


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

"""What a dynamic slot holds of its partitionable slot, and how both their ads change when it is carved or returned."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import Final, NamedTuple

from classad.model import Attributes, Environment
from matchmaker.machine.devices import (
    Device,
    assigned_devices,
    assignment,
    availability,
    available_by_resource,
    available_devices,
    device_ids,
    in_assigned_order,
    named_device,
)
from matchmaker.machine.overlay import Changes
from matchmaker.machine.resources import Amounts, as_amount, own_amount, resource_names

PARTITIONABLE_ONLY: Final = ("PartitionableSlot", "NumDynamicSlots", "NumDynamicSlotsTime", "NumClaims")
_NAMES_IN_A_BLOCK: Final = 16
_COUNTING_PREFIXES: Final = ("available", "child", "numdynamicslots", "totalslots")


class Allocation(NamedTuple):
    """A dynamic slot's part of its machine: an amount of each resource, and for those that have them, the devices."""

    amounts: Amounts
    devices: Mapping[str, Sequence[Device]] = MappingProxyType({})


def allocation_of(dslot: Attributes, pslot: Attributes, environment: Environment) -> Allocation:
    """Return what an advertised dynamic slot has taken from its partitionable slot."""
    amounts = {name: own_amount(dslot, name, environment) for name in resource_names(pslot)}
    devices = {
        name: assigned_devices(dslot, name) or available_devices(dslot, name) or []
        for name in available_by_resource(pslot, amounts)
    }
    return Allocation(amounts, devices)


def free_devices(pslot: Attributes) -> Changes:
    """Return the attributes in which a slot says how many devices it has free, and which."""
    attributes: Changes = {}
    for name, free in available_by_resource(pslot, resource_names(pslot)).items():
        attributes |= availability(name, free)
    return attributes


def reclaimed(
    pslot: Attributes, amounts: Amounts, dslot: Attributes, environment: Environment
) -> Allocation | None:
    """Return the allocation that gives a dynamic slot back what it had before a restart; None if that is not free.

    It gets the devices that it names, and the first free ones if it names none.
    """
    if any(amount > own_amount(pslot, name, environment) for name, amount in amounts.items()):
        return None
    devices = {}
    for name, free in available_by_resource(pslot, amounts).items():
        named = [named_device(name, each, pslot) for each in device_ids(dslot, f"Assigned{name}")]
        devices[name] = named or free[: int(amounts[name])]
        if Counter(devices[name]) - Counter(free):
            return None
    return Allocation(amounts, devices)


def after_carving(pslot: Attributes, allocation: Allocation, environment: Environment) -> Changes:
    """Return the changes to a partitionable slot's ad when a dynamic slot is carved from it."""
    changes = _adjusted(pslot, allocation, -1, environment)
    for resource, taken in allocation.devices.items():
        if taken:
            free = available_devices(pslot, resource) or []
            for device in taken:
                free.remove(device)
            changes |= availability(resource, free)
    return changes


def after_return(pslot: Attributes, allocation: Allocation, environment: Environment) -> Changes:
    """Return the changes to a partitionable slot's ad when one of its dynamic slots is given back."""
    changes = _adjusted(pslot, allocation, 1, environment)
    for resource, returned in allocation.devices.items():
        if returned:
            offline = device_ids(pslot, f"Offline{resource}")
            free = [
                *(available_devices(pslot, resource) or ()),
                *(d for d in returned if d.id not in offline),
            ]
            changes |= availability(resource, in_assigned_order(free, assigned_devices(pslot, resource)))
    return changes


def changes_with_carving(pslot: Attributes, names: Iterable[str]) -> bool:
    """Return whether a further dynamic slot may change any of these lower-case attributes of a partitionable one."""
    resources = set(map(str.lower, resource_names(pslot)))
    return any(name in resources or name.startswith(_COUNTING_PREFIXES) for name in names)


def _adjusted(pslot: Attributes, allocation: Allocation, sign: int, environment: Environment) -> Changes:
    changes: Changes = {
        name: as_amount(own_amount(pslot, name, environment) + sign * amount)
        for name, amount in allocation.amounts.items()
    }
    changes["NumDynamicSlots"] = max(0, own_amount(pslot, "NumDynamicSlots", environment) - sign)
    return changes


# A new dynamic slot's ad is its partitionable slot's, less `PARTITIONABLE_ONLY` and the `Child*` lists, with what the
# next three functions return.


def size_attributes(amounts: Amounts) -> Changes:
    """Return the attributes that are the same in all dynamic slots of one size."""
    changes: Changes = {"DynamicSlot": True, "SlotType": "Dynamic"}
    for resource, amount in amounts.items():
        changes[resource] = amount
        changes[f"TotalSlot{resource}"] = float(amount) if resource == "Disk" else amount
    return changes


def origin_attributes(pslot: Attributes, allocation: Allocation) -> Changes:
    """Return the attributes that say which slot a dynamic slot is carved from, and which of its devices it has."""
    changes: Changes = {"ParentSlotId": pslot.get("slotid")}
    for resource, devices in allocation.devices.items():
        changes |= assignment(resource, devices, others=assigned_devices(pslot, resource))
    return changes


def name_attributes(dslot_name: str) -> Changes:
    """Return a dynamic slot's `Name`, and the `DSlotId` that is part of it."""
    number = dslot_name.partition("@")[0].rpartition("_")[2]
    return {"Name": dslot_name, "DSlotId": int(number)} if number.isdecimal() else {"Name": dslot_name}


def dynamic_slot_names(pslot_name: str, taken: Container[str]) -> Iterator[str]:
    """Yield those of `slot1_1@host`, `slot1_2@host`, ... that are not taken."""
    blocks = map(_block_of_names, itertools.repeat(pslot_name), itertools.count())
    return itertools.filterfalse(taken.__contains__, itertools.chain.from_iterable(blocks))


@lru_cache(maxsize=16_384)
def _block_of_names(pslot_name: str, block: int) -> list[str]:
    """Return some consecutive names. A busy machine's first few dozen are tried for each new slot."""
    stem, at, host = pslot_name.partition("@")
    first = block * _NAMES_IN_A_BLOCK + 1
    return [f"{stem}_{number}{at}{host}" for number in range(first, first + _NAMES_IN_A_BLOCK)]


def parent_slot_name(dslot_name: str) -> str:
    """Return `slot1@host` for `slot1_7@host`. Any other name is returned as it is."""
    return re.sub(r"^([^@]*)_\d+(?=@|$)", r"\1", dslot_name)

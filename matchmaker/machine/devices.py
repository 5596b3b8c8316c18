"""GPUs, and any other resource that is a list of named devices rather than a count.

A slot's ad says all that there is to know. For the resource `GPUs`:

    AssignedGPUs = "GPU-1a,GPU-2b"        all its devices, with those in its dynamic slots
    AvailableGPUs = { GPUs_GPU_2b }       those that a job can still have
    GPUs_GPU_2b = [ Id = "GPU-2b"; Capability = 8.0 ]
    GPUs_Capability = 8.0                 a property in which all its devices agree
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from classad.interpreter import evaluate, flatten
from classad.model import (
    Attributes,
    Environment,
    Expr,
    ListExpr,
    Literal,
    Record,
    Ref,
    Select,
    is_true,
    rewritten,
    without_parens,
)
from matchmaker.machine.overlay import Changes
from matchmaker.machine.resources import STANDARD_RESOURCES, listed_resources, possible_resources


class Device(NamedTuple):
    """One device. `item` stands for it in an `Available` list, and `properties` is its nested ad, if it has one."""

    id: str
    item: Expr
    properties: Record | None = None


def device_attribute(resource: str, device_id: str) -> str:
    """Return the name of a device's nested ad: `GPUs_GPU_2b` for `GPU-2b`."""
    return re.sub(r"[\W_]+", "_", f"{resource}_{device_id}", flags=re.ASCII)


def named_device(resource: str, device_id: str, slot: Attributes) -> Device:
    """Return the device of this id, with the properties that the slot gives it."""
    item = _reference_to(resource, device_id)
    properties = slot.get(item.name.lower())
    return Device(device_id, item, properties if type(properties) is Record else None)


@lru_cache(maxsize=16_384)
def _reference_to(resource: str, device_id: str) -> Ref:
    return Ref(device_attribute(resource, device_id))


def device_ids(slot: Attributes, attribute: str) -> list[str]:
    """Return the ids in an attribute such as `AssignedGPUs` or `OfflineGPUs`."""
    tree = slot.get(attribute.lower())
    return re.findall(r"[^\s,]+", tree.value) if type(tree) is Literal and type(tree.value) is str else []


def assigned_ids(slot: Attributes) -> dict[str, list[str]]:
    """Return the ids that a slot holds of each resource that is a list of devices. It may hold none."""
    return {
        name: device_ids(slot, f"Assigned{name}")
        for name in possible_resources(listed_resources(slot) or "")[len(STANDARD_RESOURCES) :]
        if slot.get(f"available{name.lower()}") is not None and slot.get(name.lower()) is not None
    }


def assigned_devices(slot: Attributes, resource: str) -> list[Device]:
    """Return all of a slot's devices, free or not, in the startd's order. One that jobs may share comes twice."""
    return [named_device(resource, device_id, slot) for device_id in device_ids(slot, f"Assigned{resource}")]


def available_devices(slot: Attributes, resource: str) -> list[Device] | None:
    """Return the devices that a slot has free, or None if it only counts this resource."""
    listed = slot.get(f"available{resource.lower()}")
    if type(listed) is not ListExpr or not (listed.items or slot.get(f"assigned{resource.lower()}")):
        return None
    assigned = {device.item: device for device in assigned_devices(slot, resource)}
    return [assigned.get(item) or _unassigned_device(item, slot) for item in listed.items]


def available_by_resource(slot: Attributes, resources: Iterable[str]) -> dict[str, list[Device]]:
    """Return the devices that a slot has free, for those of these resources that are lists of devices."""
    return {
        name: free
        for name in resources
        if name not in STANDARD_RESOURCES and (free := available_devices(slot, name)) is not None
    }


def _unassigned_device(item: Expr, slot: Attributes) -> Device:
    """Return a device that is listed as available without being among the assigned, as in a hand-written ad."""
    nested = slot.get(item.name.lower()) if type(item) is Ref else item
    properties = nested if type(nested) is Record else None
    return Device(own_id(properties), item, properties)


def own_id(properties: Record | None, default: str = "") -> str:
    """Return the `Id` in a device's nested ad."""
    named = _by_key(properties).get("id")
    return str(named.value) if type(named) is Literal else default


def suitable_devices(
    pslot: Attributes, resource: str, devices: list[Device], job: Attributes, environment: Environment
) -> list[Device]:
    """Return those of a slot's devices that meet the job's `RequireGPUs` or the like."""
    if (requirement := job.get(f"require{resource.lower()}")) is not None:
        ids = device_ids(pslot, f"Assigned{resource}")
        devices = list(filter(_device_filter(requirement, job, ids, environment), devices))
    return devices


def _device_filter(
    requirement: Expr, job: Attributes, ids: Sequence[str], environment: Environment
) -> Callable[[Device], bool]:
    """Return the startd's test of a device. A bare string is an id, and a bare number an index into `ids`.

    It is not quite the negotiator's `countMatches`: the job's attributes go before the device's, and `Id` is unknown.
    """
    tree = rewritten(without_parens(requirement), _without_target)
    wanted = tree.value if type(tree) is Literal else None
    if type(wanted) is int and 0 <= wanted < len(ids):
        wanted = ids[wanted]
    # If the job alone settles the expression, the startd throws that answer away and asks the device alone.
    reads_job = isinstance(flatten(tree, job, environment), Expr)

    def accepts(device: Device) -> bool:
        if type(wanted) is str and wanted.lower() == device.id.lower():
            return True
        if device.properties is None:
            return False
        ad = _JobOverDevice(job, _properties(device)) if reads_job else _properties(device)
        return is_true(evaluate(tree, ad, None, environment))

    return accepts


class _JobOverDevice(NamedTuple):
    """The attributes of a job, and then those of a device."""

    job: Attributes
    device: Attributes

    def get(self, key: str, /) -> Expr | None:
        return self.job.get(key) or self.device.get(key)


def _without_target(node: Expr) -> Expr:
    match node:
        case Select(Ref(scope), name) if scope.lower() == "target":
            return Ref(name)
    return node


def availability(resource: str, devices: Sequence[Device]) -> Changes:
    """Return the attributes that say that a slot has just these devices free."""
    return {
        resource: len(devices),
        f"Available{resource}": ListExpr(tuple(device.item for device in devices)),
    }


def assignment(resource: str, devices: Sequence[Device], others: Iterable[Device] = ()) -> Changes:
    """Return the attributes of a slot that is given these devices, and has nothing of the `others`."""
    changes: Changes = {}
    for device in others:
        if device.properties is not None and type(device.item) is Ref:
            changes[device.item.name] = None
            changes |= {f"{resource}_{name}": None for name in device.properties.names}
    described = [device for device in devices if device.properties is not None]
    for device in described:
        if type(device.item) is Ref:
            changes[device.item.name] = device.properties
    if described and (first := described[0].properties):
        all_properties = [_properties(device) for device in described]
        for name, tree in zip(first.names, first.values, strict=True):
            if all(properties.get(name.lower()) == tree for properties in all_properties):
                changes[f"{resource}_{name}"] = tree
    changes[f"Assigned{resource}"] = ",".join(device.id for device in devices if device.id) or None
    return changes | availability(resource, devices)


def in_assigned_order(devices: Iterable[Device], assigned: Sequence[Device]) -> list[Device]:
    """Sort free devices as a startd lists them. Of a device that comes twice, the first is taken first."""
    by_id: dict[str, list[Device]] = defaultdict(list)
    for device in devices:
        by_id[device.id].append(device)
    backwards = [by_id[device.id].pop() for device in reversed(assigned) if by_id[device.id]]
    return [*reversed(backwards), *(device for rest in by_id.values() for device in rest)]


def _properties(device: Device) -> Mapping[str, Expr]:
    """Return a device's properties by lower-case name. Its `Id` is added only for advertising, and is not one."""
    properties = _by_key(device.properties)
    properties.pop("id", None)
    return properties


def _by_key(record: Record | None) -> dict[str, Expr]:
    return dict(zip(map(str.lower, record.names), record.values, strict=True)) if record else {}

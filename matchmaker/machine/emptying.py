"""What a partitionable slot would have if all its dynamic slots were returned, as far as its ad tells.

A snapshot often lacks the dynamic slots' own ads, so those are read only where the slot's totals do not do.
"""

from __future__ import annotations

from collections.abc import Iterable

from classad.model import Attributes, Environment, ListExpr, Literal, Ref
from matchmaker.machine.devices import (
    Device,
    assigned_devices,
    availability,
    available_devices,
    device_ids,
)
from matchmaker.machine.overlay import Changes
from matchmaker.machine.resources import (
    STANDARD_RESOURCES,
    as_amount,
    evaluate_amount,
    own_amount,
    resource_names,
)


def whole_resources(pslot: Attributes, dslots: Iterable[Attributes], environment: Environment) -> Changes:
    """Return the changes that give a slot all its resources back. `dslots` may be gone through several times."""
    changes: Changes = {}
    for name in resource_names(pslot):
        devices = [] if name in STANDARD_RESOURCES else _all_devices(pslot, name, dslots)
        if devices:
            offline = device_ids(pslot, f"Offline{name}")
            changes |= _having(name, [device for device in devices if device.id not in offline])
        else:
            changes[name] = as_amount(_whole_amount(pslot, name, dslots, environment))
    return changes


def parent_resources(dslot: Attributes, family: Iterable[Attributes], environment: Environment) -> Changes:
    """Return the changes that give a dynamic slot all that its parent may have, where the parent's ad is missing.

    That is the machine's total, or else what the `family` of dynamic slots, this one among them, has together.
    """
    changes: Changes = {}
    for name in resource_names(dslot):
        total = evaluate_amount(dslot.get(f"total{name.lower()}"), dslot, None, environment)
        if total != 0 and name not in STANDARD_RESOURCES:
            devices = [device for slot in family for device in available_devices(slot, name) or ()]
            changes |= _having(name, devices) if devices else {}
        changes[name] = changes[f"TotalSlot{name}"] = (
            sum(own_amount(slot, name, environment) for slot in family) if total is None else total
        )
    return changes


def _having(resource: str, devices: list[Device]) -> Changes:
    described = {each.item.name: each.properties for each in devices if type(each.item) is Ref}
    return availability(resource, devices) | described


def _all_devices(pslot: Attributes, resource: str, dslots: Iterable[Attributes]) -> list[Device]:
    if type(pslot.get(f"available{resource.lower()}")) is not ListExpr:
        return []
    if assigned := assigned_devices(pslot, resource):
        return assigned
    if pslot.get(f"totalslot{resource.lower()}") == Literal(0):  # as on most machines
        return []
    return [device for slot in (pslot, *dslots) for device in available_devices(slot, resource) or ()]


def _whole_amount(
    pslot: Attributes, resource: str, dslots: Iterable[Attributes], environment: Environment
) -> float:
    key, left = resource.lower(), own_amount(pslot, resource, environment)
    if (total := evaluate_amount(pslot.get(f"totalslot{key}"), pslot, None, environment)) is not None:
        return max(total, left)
    if type(listed := pslot.get(f"child{key}")) is ListExpr:
        return left + sum(evaluate_amount(item, pslot, None, environment) or 0 for item in listed.items)
    return left + sum(own_amount(dslot, resource, environment) for dslot in dslots)

"""The ads of a new machine that is like a captured one."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Final

from classad._support import did_you_mean
from classad.ads import ClassAd
from classad.columnar import AdTable
from matchmaker.machine import (
    UNCLAIMED,
    Changes,
    Overlay,
    Settled,
    draining_estimates,
    merged,
    resource_limits,
    resource_names,
)
from matchmaker.snapshot.empty_pool import without_jobs
from matchmaker.snapshot.machines.changes import MachineGroup
from matchmaker.snapshot.machines.described import Prototype, described, with_policy
from matchmaker.snapshot.machines.removal import startds_of
from matchmaker.snapshot.snapshot import Snapshot

_ONLY_THE_ORIGINALS: Final = re.compile(
    r"MyAddress|StartdIpAddr|AddressV1|HardwareAddress|Offline|LastHeardFrom|LastDrain\w+|TotalMachineDraining\w+",
    re.IGNORECASE,
)
_OF_SIZE: Final = {
    "cpus": re.compile(r"(Total(Slot)?|Detected)?Cpus", re.IGNORECASE),
    "memory": re.compile(r"(Total(Slot)?|Detected)?Memory", re.IGNORECASE),
    "disk": re.compile(r"(Total(Slot)?)?Disk", re.IGNORECASE),
    "gpus": re.compile(
        r"(Total(Slot)?|Detected|Assigned|Available|Offline|Child)?GPUs(_\w+)?|CUDA\w+", re.IGNORECASE
    ),
}


def copied(group: MachineGroup, snapshot: Snapshot) -> Prototype:
    """Return the machine that a group is `like`, as it would be if empty, with what the group says otherwise."""
    startd = _startd_named(group, snapshot.slots)
    empty = without_jobs(snapshot).slots
    slots = [
        _as_new(empty[row], snapshot.now) for row, name in enumerate(startds_of(empty)) if name == startd
    ]
    host = str(slots[0].get("Machine", startd))
    if sizes := [pattern for key, pattern in _OF_SIZE.items() if getattr(group, key) is not None]:
        if len(slots) > 1:
            raise group.error(
                f"{group.like} is divided into {len(slots):,} slots, so a copy cannot have another size"
            )
        slots = [_resized(slots[0], group, sizes)]
    own_config = snapshot.startd_configs.get(startd)
    config = with_policy(own_config or snapshot.config, group)
    slots = [merged(slot, dict(group.attributes)) for slot in slots]
    return Prototype(slots, host, own_config if config is snapshot.config else config)


def _startd_named(group: MachineGroup, slots: AdTable) -> str:
    """Find a machine by its startd's name, its host's, the first part of that, or a slot's."""
    startds, hosts = startds_of(slots), slots.column("Machine").strings()
    short_hosts = [(host or startd).partition(".")[0] for host, startd in zip(hosts, startds, strict=True)]
    for names in (startds, hosts, slots.column("Name").strings(), short_hosts):
        for name, startd in zip(names, startds, strict=True):
            if name and name.lower() == group.like.lower():
                return startd
    hint = did_you_mean(group.like, sorted({*startds, *short_hosts})) if startds else "; name a snapshot"
    raise group.error(f"these machines are `like` {group.like}, which is not in the pool{hint}")


def _as_new(slot: ClassAd, now: int) -> Settled:
    kept = {name: tree for name, tree in slot.spelled_trees() if not _ONLY_THE_ORIGINALS.fullmatch(name)}
    clocks = dict.fromkeys(("MyCurrentTime", "EnteredCurrentState", "EnteredCurrentActivity"), now)
    return merged(kept, UNCLAIMED, clocks, draining_estimates((), now, empty_since=now))


def _resized(slot: Settled, group: MachineGroup, sizes: list[re.Pattern[str]]) -> Settled:
    """Replace the attributes that match `sizes` by those of a plain machine of the group's size."""
    plain = replace(group, cpus=group.cpus or 1, memory=group.memory or 1, attributes=())
    (sized,) = described(plain, Snapshot((), (), now=0), "sized").slots

    def is_of_size(name: str) -> bool:
        return any(pattern.fullmatch(name) for pattern in sizes)

    changes: Changes = dict.fromkeys(filter(is_of_size, slot))
    added: Changes = {name: value for name, value in sized.items() if is_of_size(name)}
    if group.gpus and "GPUs" not in (resources := resource_names(Overlay({}, slot))):
        added["MachineResources"] = " ".join([*resources, "GPUs"])
        added["WithinResourceLimits"] = resource_limits([*resources, "GPUs"], by_consumption_policy=False)
    return merged(slot, changes, added)

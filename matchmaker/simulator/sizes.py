"""The cores, memory and GPUs of slots and of jobs' requests."""

from __future__ import annotations

from collections.abc import Iterable

from matchmaker.scheduler import Ad, Slot
from matchmaker.simulator.figures import Resources

MIB_PER_GIB = 1024


def resources_of(slot: Ad) -> Resources:
    """Return what a slot has. Of a partitionable slot, that is what is left."""
    return Resources(slot.number("Cpus", 1), slot.number("Memory") / MIB_PER_GIB, slot.number("GPUs"))


def request_of(job: Ad) -> Resources:
    """Return what a job asks of one slot."""
    cores, memory = max(1, job.number("RequestCpus", 1)), job.number("RequestMemory") / MIB_PER_GIB
    return Resources(cores, memory, job.number("RequestGPUs"))


def whole_sizes(slots: Iterable[Slot]) -> dict[Slot, Resources]:
    """Return what each static or partitionable slot has when it is empty."""
    return {
        slot: Resources.total(map(resources_of, (slot, *slot.children.values())))
        for slot in slots
        if slot.pslot is None
    }

"""Turns a trace's job that is too large for any one machine into a parallel job."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import Final

from classad.columnar import AdTable, Column
from matchmaker.scheduler import Ad, Slot, dedicated_scheduler_name
from matchmaker.simulator.figures import Resources
from matchmaker.simulator.sizes import MIB_PER_GIB, request_of

_PARALLEL_UNIVERSE: Final = 11


def open_to_parallel_jobs(slots: AdTable, host: str) -> AdTable:
    """Give every slot to the dedicated scheduler, unless the pool has set some apart for it."""
    if slots.present("DedicatedScheduler").any():
        return slots
    return slots.with_columns(
        {"DedicatedScheduler": Column.constant(dedicated_scheduler_name(host), len(slots))}
    )


class Spreader:
    """Divides a job into as few equal nodes as the empty pool can hold. Its memory is divided with its cores."""

    def __init__(self, slots: Mapping[Slot, Resources]) -> None:
        self._sizes = set(slots.values())
        self._dedicated = Counter(
            (size, slot.partitionable) for slot, size in slots.items() if slot.text("DedicatedScheduler")
        )

    def spread(self, job: Ad) -> Ad | None:
        """Return the job itself if it fits one slot, or else a parallel job, or None if the pool is too small."""
        request = request_of(job)
        if any(size.cores >= request.cores and size.memory >= request.memory for size in self._sizes):
            return job
        per_core = request.memory / request.cores
        widest = max((_cores_with_memory(size, per_core) for size, _ in self._dedicated), default=0)
        whole = math.ceil(request.cores)
        # Nodes that do not divide the job evenly give it more cores than it had, so they are the last resort.
        for most in sorted(range(min(widest, whole - 1), 0, -1), key=lambda size: whole % size > 0):
            nodes = math.ceil(whole / most)
            cores = math.ceil(whole / nodes)
            if self._room_for(cores, per_core) >= nodes:
                memory = math.ceil(cores * per_core * MIB_PER_GIB)
                sizes = {"MinHosts": nodes, "MaxHosts": nodes, "RequestCpus": cores, "RequestMemory": memory}
                return Ad({"JobUniverse": _PARALLEL_UNIVERSE, **sizes}, job)
        return None

    def _room_for(self, cores: int, memory_per_core: float) -> int:
        """Return how many nodes of this size the pool holds. A static slot holds at most one."""
        room = 0
        for (size, is_partitionable), count in self._dedicated.items():
            fitting = _cores_with_memory(size, memory_per_core) // cores
            room += count * (fitting if is_partitionable else min(1, fitting))
        return room


def _cores_with_memory(size: Resources, memory_per_core: float) -> int:
    return int(min(size.cores, size.memory / memory_per_core) if memory_per_core else size.cores)

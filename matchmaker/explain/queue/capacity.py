"""The other side of an idle queue: why the cores and GPUs that the next cycle leaves free are not used."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.columnar import Numbers, RowSet, Side, compile, to_mask
from classad.model import Attributes, Literal
from matchmaker.explain.causes import Diagnosis, device_tests, properties_of
from matchmaker.explain.queue.summary import IdleCapacity
from matchmaker.machine import (
    Device,
    as_amount,
    available_devices,
    own_amount,
    suitable_devices,
)

_Mask: TypeAlias = NDArray[np.bool_]

CPUS, MEMORY, DISK, GPUS = _RESOURCES = "Cpus", "Memory", "Disk", "GPUs"
_IS_UNUSED: Final = 'PartitionableSlot =?= true || !member(State, {"Claimed", "Preempting", "Matched"})'
_REASONS: Final = {
    "draining": "on machines that are draining",
    "hidden": "hidden by NEGOTIATOR_SLOT_CONSTRAINT",
    "offline": "on machines that are offline",
    "no memory": "stranded for want of memory",
    "no disk": "stranded for want of disk",
    "no cores": "stranded for want of cores",
    "no GPUs": "wanted only by GPU jobs, beside GPUs that are in use",
    "scattered": "too few on each machine for any job that waits for it",
    "no demand": "not asked for by any waiting job",
    "unsuitable": "accepted by no waiting job, or refusing them all",
    "next cycle": "left over from this cycle's matches",
    "held back": "large enough for waiting jobs that are held back, or refused for now",
}


def idle_capacity(diagnosis: Diagnosis, waiting: list[int]) -> list[IdleCapacity]:
    """Sort what is free by why it stays so, given the rows of the jobs that still wait."""
    capacity = _Capacity(diagnosis, waiting)
    return [*capacity.cores(), *capacity.gpus()]


class _Demand:
    """For each machine, what the jobs that would take it if it were empty make of what it has free."""

    def __init__(self, free: dict[str, Numbers]) -> None:
        self._free, nowhere = free, np.zeros(len(free[CPUS]), np.bool_)
        self.wanted, self.fits = nowhere.copy(), nowhere.copy()
        self._enough = {name: nowhere.copy() for name in _RESOURCES}  # for at least one job
        self._lacks_only = {name: nowhere.copy() for name in _RESOURCES}

    def add(self, machines: _Mask, requests: dict[str, float], has_its_gpus: _Mask) -> None:
        enough = {name: machines & (self._free[name] >= amount) for name, amount in requests.items()}
        enough[GPUS] &= has_its_gpus
        satisfied = np.sum(list(enough.values()), axis=0)
        self.wanted |= machines
        self.fits |= satisfied == len(_RESOURCES)
        for name in _RESOURCES:
            self._enough[name] |= enough[name]
            self._lacks_only[name] |= (satisfied == len(_RESOURCES) - 1) & ~enough[name]

    def lacks(self, name: str) -> _Mask:
        """Return where no job fits, and either all of them want more of this resource, or one wants nothing else."""
        return self.wanted & ~self.fits & (~self._enough[name] | self._lacks_only[name])


class _Capacity:
    """Its arrays have an item for each of the empty machines' slots."""

    def __init__(self, diagnosis: Diagnosis, waiting: list[int]) -> None:
        self._diagnosis, self._machines = diagnosis, diagnosis.machines
        machines, slots, trace = diagnosis.machines, diagnosis.snapshot.slots, diagnosis.trace
        self._rows, self._environment = machines.pool.rows, machines.environment
        self._slots = slots.take(self._rows)
        self._matched = self._mask(machines.from_snapshot(diagnosis.slots_of(trace.result.starts)))
        is_unused = compile(_IS_UNUSED).evaluate(self._slots).true & self._mask(
            machines.all & ~machines.inferred
        )
        is_unused &= ~self._matched | self._mask(machines.partitionable)
        self._free = {name: np.nan_to_num(self._slots.column(name).finite_numbers()) for name in _RESOURCES}
        for name in (MEMORY, DISK):  # a hand-written ad may leave these out
            self._free[name][~self._slots.present(name)] = np.inf
        for at in np.flatnonzero(self._matched & is_unused).tolist():
            for name, free in self._free.items():
                if self._after_cycle(at).get(name.lower()):
                    free[at] = own_amount(self._after_cycle(at), name, self._environment)
        self._is_unused = is_unused

        self._of_all, self._of_gpu_jobs = _Demand(self._free), _Demand(self._free)
        self._gpu_jobs: list[Attributes] = []
        gpu_jobs_take = []
        self._any_waits = bool(waiting)
        _, firsts = np.unique(machines.survey.request_of[waiting], return_index=True)
        for row in np.array(waiting, np.intp)[firsts].tolist():
            job, fitting = diagnosis.snapshot.jobs.row(row), self._mask(machines.request(row).fitting)
            requests = {name: own_amount(job, f"Request{name}", self._environment) for name in _RESOURCES}
            has_its_gpus = self._has_suitable_gpus(row) if requests[GPUS] > 0 else fitting
            self._of_all.add(fitting, requests, has_its_gpus)
            if requests[GPUS] > 0:
                self._of_gpu_jobs.add(fitting, requests, has_its_gpus)
                self._gpu_jobs.append(job)
                gpu_jobs_take.append(fitting)
        self._gpu_jobs_take = np.array(gpu_jobs_take)  # a line for each of those jobs
        self._names_devices = any(type(job.get("requiregpus")) is Literal for job in self._gpu_jobs)
        self._accepted_by: dict[object, _Mask] = {}

    def cores(self) -> Iterator[IdleCapacity]:
        demand = self._of_all
        return self._sorted(
            "cores",
            self._free[CPUS],
            {
                **self._out_of_reach(),
                "no memory": demand.lacks(MEMORY) | (self._free[MEMORY] <= 0),
                "no disk": demand.lacks(DISK),
                "unsuitable" if self._any_waits else "no demand": ~demand.wanted,
                "no GPUs": demand.lacks(GPUS),
                "scattered": ~demand.fits,
                "next cycle": self._matched,
                "held back": demand.fits,
            },
        )

    def gpus(self) -> Iterator[IdleCapacity]:
        demand, out_of_reach = self._of_gpu_jobs, self._out_of_reach()
        free = self._free[GPUS]
        in_reach = self._is_unused & (free > 0) & ~np.any(list(out_of_reach.values()), axis=0)
        unaccepted = np.where(in_reach & ~demand.wanted, free, 0)
        for at in np.flatnonzero(in_reach & demand.wanted).tolist():
            unaccepted[at] = self._count_unaccepted(at)
        yield from self._sorted(
            "GPUs", unaccepted, {"unsuitable" if self._gpu_jobs else "no demand": in_reach}
        )
        yield from self._sorted(
            "GPUs",
            free - unaccepted,
            {
                **out_of_reach,
                "no cores": demand.lacks(CPUS),
                "no memory": demand.lacks(MEMORY),
                "no disk": demand.lacks(DISK),
                "scattered": ~demand.fits,
                "next cycle": self._matched,
                "held back": demand.fits,
            },
        )

    def _has_suitable_gpus(self, row: int) -> _Mask:
        """Return where, before the cycle, enough of the free GPUs pass a job's test of them."""
        request, slots = self._machines.request(row).ad, self._diagnosis.trace.survey.visible
        for test in device_tests(request):
            slots &= self._diagnosis.trace.survey.evaluator.against(request).true_rows(
                test.clause, Side.OTHER
            )
        return self._mask(self._machines.from_snapshot(slots))

    def _count_unaccepted(self, at: int) -> int:
        """Count a machine's free GPUs that meet the `RequireGPUs` of none of the jobs that would take it."""
        slot = self._after_cycle(at)
        jobs = np.flatnonzero(self._gpu_jobs_take[:, at])
        return sum(
            not self._accepting(slot, device)[jobs].any() for device in available_devices(slot, GPUS) or ()
        )

    def _accepting(self, slot: Attributes, device: Device) -> _Mask:
        """Return which of the GPU jobs accept a device. Like devices share the answer, unless a job names one."""
        model = properties_of(device), self._names_devices and device.id
        if model not in self._accepted_by:
            answers = (
                suitable_devices(slot, GPUS, [device], job, self._environment) for job in self._gpu_jobs
            )
            self._accepted_by[model] = np.array(list(map(bool, answers)))
        return self._accepted_by[model]

    def _out_of_reach(self) -> dict[str, _Mask]:
        machines, trace = self._machines, self._diagnosis.trace
        return {
            "draining": self._mask(machines.draining),
            "hidden": ~self._mask(machines.from_snapshot(trace.survey.visible)),
            "offline": self._mask(machines.from_snapshot(trace.slots.offline)),
        }

    def _sorted(self, resource: str, amounts: Numbers, masks: dict[str, _Mask]) -> Iterator[IdleCapacity]:
        """Count each slot's amount under the first kind whose mask has it."""
        left, names = self._is_unused & (amounts > 0), self._diagnosis.trace.slots.names
        for kind, mask in masks.items():
            if len(found := np.flatnonzero(left & mask)):
                most_first = self._rows[found[np.argsort(-amounts[found], kind="stable")]].tolist()
                total = as_amount(float(amounts[found].sum()))
                yield IdleCapacity(kind, resource, total, _REASONS[kind], [names[row] for row in most_first])
                left &= ~mask

    def _after_cycle(self, at: int) -> Attributes:
        return self._diagnosis.trace.slots.remainders.get(self._rows.item(at)) or self._slots.row(at)

    def _mask(self, slots: RowSet) -> _Mask:
        return to_mask(slots, len(self._rows))

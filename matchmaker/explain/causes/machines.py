"""Which machines would take a job if they were empty. This is what tells "wait" from "never"."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Final

import numpy as np

from classad._support import counted
from classad.columnar import (
    AdTable,
    Indices,
    RecordingAd,
    RowSet,
    for_each_distinct_input,
    matching_rows,
    to_indices,
    to_mask,
    to_row_set,
)
from classad.model import Attributes, Logical, Paren, Ref
from matchmaker.explain.explanation import MachineCounts
from matchmaker.machine import Carver, Refusal, SlotConfig, possible_resources
from matchmaker.negotiator import CycleTrace, RequestTrace, survey_jobs
from matchmaker.snapshot import EmptiedPool, Snapshot, emptied

_NO_SLOT_CONSTRAINT: Final = {f"{prefix}NEGOTIATOR_SLOT_CONSTRAINT": True for prefix in ("", "NEGOTIATOR.")}


class EmptyMachines:
    """A pool's static and partitionable slots as if empty, and what they make of the jobs that a trace surveys.

    A `RowSet` here is of `slots`, in which no dynamic slot has a row.
    """

    def __init__(self, snapshot: Snapshot, trace: CycleTrace) -> None:
        self.pool = pool = emptied(snapshot)
        self._snapshot, self.slots = snapshot, _with_either_start(pool)
        constraint, config = trace.policy.slot_constraint, snapshot.config
        self.survey = survey_jobs(
            dataclasses.replace(
                snapshot,
                slots=self.slots,
                config=config.with_values(_NO_SLOT_CONSTRAINT) if constraint else config,
            ),
            to_row_set(trace.survey.request_of >= 0),
            engine=trace.survey.evaluator_factory,
        )
        self.environment, self.all = self.survey.environment, self.survey.visible
        self.evaluator, self.carver = self.survey.evaluator, Carver(snapshot.startds, self.environment)
        self.hidden = 0
        if constraint:  # one such as `Cpus > 0` hides a machine only while it is full
            shown = self.evaluator.against().true_rows(constraint) | self.from_snapshot(trace.survey.visible)
            self.hidden = self.all & ~shown
        drains = np.array([name in pool.drains for name in pool.startds], np.bool_)
        self.draining = self.all & to_row_set(drains) & ~self.hidden
        self.open = self.all & ~self.hidden & ~self.draining
        self.partitionable = self.evaluator.against().true_rows(Ref("PartitionableSlot"))
        self.guessed = to_row_set(np.array([name in pool.guessed for name in pool.startds], np.bool_))
        self.inferred = to_row_set(pool.is_inferred)  # in the snapshot, these rows are of dynamic slots

    @cached_property
    def resources(self) -> list[str]:
        """The names of the resources that any slot has."""
        listings, _ = self.slots.column("MachineResources").indexed_strings()
        names = {name.lower(): name for listed in ("", *listings) for name in possible_resources(listed)}
        return [name for name in names.values() if name in self.slots]

    def request(self, job_row: int) -> RequestTrace:
        return self.survey.request(job_row)

    def matching(self, job: Attributes) -> RowSet:
        """Return the slots that match any ad, such as a changed copy of a request, both ways."""
        return self.all & matching_rows(self.evaluator.against(job))

    def from_snapshot(self, slots: RowSet) -> RowSet:
        """Return the rows here of some of the snapshot's slots."""
        return to_row_set(to_mask(slots, len(self._snapshot.slots))[self.pool.rows])

    def in_snapshot(self, slots: RowSet) -> RowSet:
        """Return the snapshot's rows of some slots here."""
        mask = np.zeros(len(self._snapshot.slots), np.bool_)
        mask[self.pool.rows[to_indices(slots)]] = True
        return to_row_set(mask)

    def count(self, slots: RowSet) -> int:
        """Return how many machines these slots are on."""
        return len(np.unique(self._machine_of[to_indices(slots)]))

    def on_same_machines(self, slots: RowSet) -> RowSet:
        """Return all the slots of the machines that have one of these."""
        return to_row_set(np.isin(self._machine_of, self._machine_of[to_indices(slots)]))

    def counts(self, takers: RowSet) -> MachineCounts:
        """Count machines. One is hidden or draining only if that goes for all its slots that would take the job."""
        could_run, shown = self.count(takers & self.all), self.count(takers & ~self.hidden)
        draining = shown - self.count(takers & self.open)
        return MachineCounts(self.count(self.all), could_run, could_run - shown, draining)

    def guesses(self) -> Iterator[str]:
        """Say what the snapshot does not show of the machines, which could turn "never" into "wait"."""
        if inferred := int(self.pool.is_inferred.sum()):
            yield (
                f"The snapshot has dynamic slots of {counted(inferred, 'partitionable slot')} that it lacks. Each is "
                "taken to have all of its machine's cores and memory, and just the devices that those show."
            )
        if self.pool.guessed:
            yield (
                f"The snapshot lacks the usual START of {counted(len(self.pool.guessed), 'machine')}, draining or "
                "changing hands. The commonest on machines of the same size stands in, or else the config's."
            )

    def any_takes(self, matching: RowSet, job: Attributes) -> bool:
        """Return whether any of these slots, which match the job, would grant its claim."""
        if not matching or matching & ~self.partitionable:
            return bool(matching)
        first = self.slots.row((matching & -matching).bit_length() - 1)  # it nearly always does
        return self.carver.size_for(first, job) is not None or any(
            refusal is None for _, refusal in self.answers(matching, job)
        )

    def takers(self, matching: RowSet, job: Attributes) -> RowSet:
        """Return those of these slots, which match the job, that would grant its claim."""
        refuses = np.zeros(len(self.slots), np.bool_)
        for rows, refusal in self.answers(matching & self.partitionable, job):
            refuses[rows] = refusal is not None
        return matching & ~to_row_set(refuses)

    def answers(self, pslots: RowSet, job: Attributes) -> Iterator[tuple[Indices, Refusal | None]]:
        """Yield the startds' answers to the job's claim, each with the partitionable slots for which it holds."""
        for config, under_config in self._pslots_by_config.items():

            def answer(row: int, config: SlotConfig = config) -> tuple[Refusal | None, set[str]]:
                slot = RecordingAd(self.slots.row(row), set())
                allocation = self.carver.allocate(slot, job, config)
                return allocation if isinstance(allocation, Refusal) else None, slot.reads

            yield from for_each_distinct_input(self.slots, to_indices(pslots & under_config), answer)

    @cached_property
    def _pslots_by_config(self) -> dict[SlotConfig, RowSet]:
        startds, slots = self._snapshot.startds, defaultdict[SlotConfig, RowSet](int)
        for row in to_indices(self.partitionable).tolist():
            slots[startds.of_slot(self.slots.row(row))] |= 1 << row
        return slots

    @cached_property
    def _machine_of(self) -> Indices:
        hosts, numbers = self.slots.column("Machine").strings(), dict[str, int]()
        names = (host or startd for host, startd in zip(hosts, self.pool.startds, strict=True))
        return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)


def _with_either_start(pool: EmptiedPool) -> AdTable:
    """Let a draining machine take what its usual `START` does, and what its `START` for the meantime does."""
    changes = {}
    for row, startd in enumerate(pool.startds):
        if (drain := pool.drains.get(startd)) and drain.start and (usual := pool.slots.row(row).get("start")):
            changes[row] = {"Start": Logical("||", (Paren(usual), Paren(drain.start)))}
    return pool.slots.with_changes(changes)

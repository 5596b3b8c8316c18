"""The slots of a snapshot as they would be if no job ran, and no machine drained."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad.columnar import MISSING, AdTable, Column, Indices, compile
from classad.model import Attributes, Environment, ListExpr
from matchmaker.config import startd_job_attrs
from matchmaker.machine import (
    CLAIM_ATTRIBUTES,
    JOB_ATTRIBUTES,
    PREEMPTING_ATTRIBUTES,
    UNCLAIMED,
    is_child_list,
    own_amount,
    parent_resources,
    parent_slot_name,
    startd_name,
    whole_resources,
)
from matchmaker.snapshot.reopened_slots import Drain, reopened
from matchmaker.snapshot.snapshot import Snapshot

_IS_IN_USE: Final = 'member(State, {"Claimed", "Preempting", "Matched", "Drained"})'
_OF_A_PARENT: Final = {"PartitionableSlot": True, "DynamicSlot": MISSING, "SlotType": "Partitionable"}
_OF_A_DRAIN: Final = ("Draining", "DrainReason", "DrainingRequestId")
_OF_A_SCHEDD: Final = ("RemoteScheddName", "RemoteGroup", "RemoteNegotiatingGroup", "ClientMachine")
_OF_ANOTHER_SLOT: Final = re.compile(r"slot\d+_")  # as in slot1_State, from STARTD_SLOT_ATTRS
_LOADS: Final = {
    "LoadAvg": "CondorLoadAvg",
    "TotalLoadAvg": "TotalCondorLoadAvg",
}  # with the jobs' part of each


class EmptiedPool(NamedTuple):
    """The static and partitionable slots, empty. A missing parent is made from the first of its dynamic slots."""

    slots: AdTable
    rows: Indices  # of each slot in the snapshot
    startds: list[str]  # of each slot
    is_inferred: NDArray[np.bool_]  # for each slot, whether it is such a parent
    drains: dict[str, Drain]  # by startd
    guessed: set[str]  # the startds whose usual START the snapshot lacks


@dataclass(frozen=True)
class _Rows:
    """Some ads of a table, which are decoded only if they are gone through."""

    table: AdTable
    rows: list[int]

    def __iter__(self) -> Iterator[Attributes]:
        return map(self.table.row, self.rows)


def emptied(snapshot: Snapshot) -> EmptiedPool:
    slots, drains, guessed = reopened(snapshot)
    environment = Environment(now=snapshot.now)
    names = [name if isinstance(name, str) else "" for name in compile("Name").evaluate(slots).datums]
    is_dynamic, is_partitionable = _where(slots, "DynamicSlot"), _where(slots, "PartitionableSlot")
    row_of_pslot = {names[row]: row for row in np.flatnonzero(is_partitionable).tolist()}
    children: dict[int, list[int]] = {row: [] for row in np.flatnonzero(is_partitionable).tolist()}
    is_kept = ~is_dynamic | is_partitionable
    for row in np.flatnonzero(~is_kept).tolist():
        children.setdefault(row_of_pslot.setdefault(parent_slot_name(names[row]), row), []).append(row)
    is_kept[list(children)] = True

    rows = np.flatnonzero(is_kept)
    kept, startds = slots.take(rows), [startd_name(names[row]) for row in rows.tolist()]
    is_inferred = (is_dynamic & ~is_partitionable)[rows]
    changes: dict[int, dict[str, object]] = {}
    returned = Counter[str]()
    for row, own in children.items():
        at, dslots = int(rows.searchsorted(row)), _Rows(slots, own)
        whole = (parent_resources if is_inferred[at] else whole_resources)(kept.row(at), dslots, environment)
        changes[at] = {name: value for name, value in whole.items() if value is not None}
        returned[startds[at]] += int(own_amount(kept.row(at), "NumDynamicSlots", environment)) or len(own)
    kept = _as_parents(kept.with_changes(changes), is_inferred)
    kept = _without_children(kept, np.array([returned[name] for name in startds]))
    kept = _without_load(_without_claims(kept, startd_job_attrs(snapshot.config)))
    return EmptiedPool(kept, rows, startds, is_inferred, drains, guessed)


def without_jobs(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot with an empty queue, and with its machines empty. The users' priorities stay."""
    pool = emptied(snapshot)
    names = pool.slots.column("Name").strings()
    parents = {
        row: {"Name": parent_slot_name(names[row] or "")} for row in np.flatnonzero(pool.is_inferred).tolist()
    }
    return replace(snapshot, slots=pool.slots.with_changes(parents), jobs=AdTable())


def _as_parents(slots: AdTable, is_inferred: NDArray[np.bool_]) -> AdTable:
    rows = np.flatnonzero(is_inferred)
    columns = {
        name: slots.column(name).overlaid(rows, Column.constant(value, len(slots)))
        for name, value in (_OF_A_PARENT.items() if len(rows) else ())
    }
    return slots.with_columns(columns)


def _where(slots: AdTable, condition: str) -> NDArray[np.bool_]:
    return compile(condition).evaluate(slots).true


def _replaced(slots: AdTable, name: str, where: NDArray[np.bool_], values: Column) -> Column:
    """Return an attribute with these values in the slots of `where` that have it."""
    return slots.column(name).overlaid(np.flatnonzero(where & slots.present(name)), values)


def _without_children(slots: AdTable, returned: NDArray[np.intp]) -> AdTable:
    """Take the dynamic slots out of the lists and counts. `returned` has how many each slot's machine had."""
    columns = {}
    for name in slots.names:
        key = name.lower()
        if key == "numdynamicslots":
            columns[name] = Column.constant(0, len(slots)).only_where(slots.present(name))
        elif key == "totalslots":
            left = slots.column(name).finite_numbers() - returned
            columns[name] = _replaced(slots, name, left > 0, Column.of_amounts(np.nan_to_num(left)))
        elif key.startswith("child"):
            present = slots.present(name)
            if present.any() and is_child_list(key, slots.row(int(present.argmax())).get(key)):
                columns[name] = Column.constant(ListExpr(()), len(slots)).only_where(present)
    return slots.with_columns(columns)


def _without_claims(slots: AdTable, copied_from_jobs: list[str]) -> AdTable:
    gone = (*CLAIM_ATTRIBUTES, *JOB_ATTRIBUTES, *PREEMPTING_ATTRIBUTES, *_OF_A_SCHEDD, *copied_from_jobs)
    values = {name.lower(): value for name, value in (dict.fromkeys(gone, MISSING) | UNCLAIMED).items()}
    in_use, everywhere = _where(slots, _IS_IN_USE), np.ones(len(slots), np.bool_)
    columns = {name: Column.absent(len(slots)) for name in _OF_A_DRAIN if name in slots}
    for name in slots.names:
        if (key := _OF_ANOTHER_SLOT.sub("", name.lower())) in values:
            where = in_use if key == name.lower() else everywhere
            columns[name] = _replaced(slots, name, where, Column.constant(values[key], len(slots)))
    return slots.with_columns(columns)


def _without_load(slots: AdTable) -> AdTable:
    """Leave the load that HTCondor's jobs do not cause."""
    columns = {}
    for whole, of_jobs in _LOADS.items():
        if whole in slots and of_jobs in slots:
            rest = slots.column(whole).finite_numbers() - slots.column(of_jobs).finite_numbers()
            known = ~np.isnan(rest)
            columns[whole] = _replaced(slots, whole, known, Column.of(np.where(known, rest, 0).clip(0)))
            columns[of_jobs] = _replaced(slots, of_jobs, known, Column.constant(0.0, len(slots)))
    return slots.with_columns(columns)

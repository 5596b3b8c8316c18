"""The slots' ads as a table for the negotiator. It stands in for HTCondor's collector."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from classad.columnar import MISSING, AdTable
from classad.model import ListExpr
from matchmaker.negotiator import Autoclusterer
from matchmaker.scheduler.model import Derived, Entry, Machine, Slot, SlotLayer
from matchmaker.scheduler.negotiation.device_lists import DEVICE_LIST_PREFIX, InlinedDevices, inlined_list

# These change with every job, and the negotiator does not look at them unless an expression does.
_RARELY_READ = """jobid globaljobid jobstart publicclaimid enteredcurrentstate enteredcurrentactivity remoteowner
    imagesize executablesize diskusage jobuniverse residentsetsize memoryusage preemptingjobid preemptingowner
    dslotid totalslotcpus totalslotmemory totalslotdisk totalslotgpus parentslotid
    numdynamicslotstime""".split()

_Changes: TypeAlias = dict[str, dict[int, object]]
"""New values for the table, by attribute and row."""


@dataclass(slots=True)
class _Row:
    """A slot's row. The table is in the order of the `serial`s, which stay as they are when other rows go.

    `written` has the slot's own attributes as they were when the row was last written.
    """

    serial: int
    written: dict[str, tuple[str, Entry | None]]


class _Kept(NamedTuple):
    """The table as it was, which a cycle sees in place of the present one `until` the updates have arrived."""

    until: float
    table: AdTable
    without: Set[Machine]


class SlotTable:
    """A row for each slot, kept up to date at the cost of what has changed.

    `slots` is the startd's own mapping. When the table is made, they must be the rows of the ads, in order.
    The attributes of single devices, and those that slots derive from one another, are written only if an expression
    reads them. The `Child*` lists, from which the negotiator picks dynamic slots to preempt, also `with_child_lists`.
    """

    def __init__(
        self,
        slots: Mapping[str, Slot],
        inlined: InlinedDevices,
        autoclusterer: Autoclusterer,
        *,
        with_child_lists: bool,
    ) -> None:
        self._slots = slots
        self._autoclusterer = autoclusterer
        self._rows = {slot: _Row(serial, {}) for serial, slot in enumerate(slots.values())}
        self._serials = np.arange(len(slots))
        self._unused_serials = itertools.count(len(slots))
        self._left_out = {*_RARELY_READ, *inlined.attributes}

        derived = set[str]().union(*{id(each): each for each in map(_derived_of, self._rows)}.values())
        lists = {key for key in derived if key.startswith("child")}
        dropped = lists | inlined.attributes
        self._table = inlined.ads.select(name for name in inlined.ads.names if name.lower() not in dropped)
        self._derived = lists if with_child_lists else set()
        self._not_derived = derived - self._derived
        self._ageing: dict[Slot, set[str]] = {}  # the derived attributes that change with the clock
        self._stale = dict.fromkeys(self._rows if self._derived else ())
        self._kept: list[_Kept] = []

    def mark_stale(self, slots: Iterable[Slot]) -> None:
        """Take note of slots that were changed, made or deleted."""
        for slot in slots:
            if slot in self._rows or self._slots.get(slot.name) is slot:
                self._stale[slot] = None
            else:  # it came and went without ever having a row
                self._stale.pop(slot, None)

    def keep(self, now: float, until: float, without: Set[Machine]) -> None:
        """Hide the changes from now on from a cycle that runs before `until`."""
        table = self.table(without)
        self._kept = [
            *(each for each in self._kept if each.until > now),
            _Kept(until, table, frozenset(without)),
        ]

    def for_cycle(self, now: float, without: Set[Machine]) -> AdTable:
        """Return the table that a cycle sees. The next one sees at least what this one does to the slots."""
        table = self.table(without)
        kept, self._kept = self._kept, []
        return next((each.table for each in kept if each.until > now and each.without == without), table)

    def table(self, without: Set[Machine] = frozenset()) -> AdTable:
        """Bring the stale rows up to date, and return the table, less the slots of some machines."""
        now_read = self._include_attributes_now_read()
        stale, self._stale = self._stale, {}
        live = [slot for slot in stale if self._slots.get(slot.name) is slot]
        deleted = [slot for slot in stale if self._slots.get(slot.name) is not slot]
        new = [slot for slot in live if slot not in self._rows]
        if new or deleted:
            self._add_and_delete_rows(new, deleted)
        changes: _Changes = defaultdict(dict)
        for slot, row in zip(live, self._row_numbers(live), strict=True):
            self._collect_changes(slot, row, changes)
        for key in now_read:
            changes[key] = {row: slot.get(key) or MISSING for row, slot in enumerate(self._rows)}
        if self._derived:
            self._collect_derived(stale, new, changes)
        if changes:
            columns = {
                name: self._table.column(name).changed(list(by_row), list(by_row.values()))
                for name, by_row in changes.items()
            }
            self._table = self._table.with_columns(columns)
        if without:
            return self._table.drop(
                self._row_numbers(slot for each in without for slot in each.slots.values())
            )
        return self._table

    def _row_numbers(self, slots: Iterable[Slot]) -> list[int]:
        numbers: list[int] = self._serials.searchsorted([self._rows[slot].serial for slot in slots]).tolist()
        return numbers

    def _include_attributes_now_read(self) -> set[str]:
        """Stop leaving out any attribute that an expression of some new job may read, and return those."""
        unwritten = self._left_out | self._not_derived
        if now_read := unwritten - self._autoclusterer.unread_slot_attributes(unwritten):
            self._derived |= now_read & self._not_derived
            self._not_derived -= now_read
            self._left_out -= now_read
            self._stale |= dict.fromkeys(self._slots.values())
            self._kept = []  # they lack those
        return now_read

    def _add_and_delete_rows(self, new: list[Slot], deleted: list[Slot]) -> None:
        """A new dynamic slot starts as a copy of the row that is most like its own."""
        kept = np.delete(np.arange(len(self._serials)), self._row_numbers(deleted))
        models = [self._model_for(slot) for slot in new]
        copied = np.array(self._row_numbers(models), np.intp)
        self._table = self._table.take(np.concatenate([kept, copied]))
        for slot in deleted:
            del self._rows[slot]
            self._ageing.pop(slot, None)
        for slot, model in zip(new, models, strict=True):
            self._rows[slot] = _Row(next(self._unused_serials), self._rows[model].written)
        added = np.array([self._rows[slot].serial for slot in new], np.intp)
        self._serials = np.concatenate([self._serials[kept], added])

    def _model_for(self, dslot: Slot) -> Slot:
        """Return the slot whose row a new dynamic slot copies: its newest sibling, or else its partitionable slot.

        Only a slot's own attributes are then written, so the sibling must lie over the same layer. One that came
        from a snapshot does not.
        """
        for sibling in reversed(dslot.root.children.values()):
            if sibling.parent is dslot.parent and sibling in self._rows:
                return sibling
        return dslot.root

    def _collect_changes(self, slot: Slot, number: int, changes: _Changes) -> None:
        row, own, left_out = self._rows[slot], slot.own, self._left_out
        written, row.written = row.written, own.copy()
        for key, item in own.items():
            if key in left_out or item is (before := written.get(key)):
                continue
            entry = item[1]
            if before is None or entry is not before[1]:
                changes[key][number] = _cell(key, entry, slot)
        for key in written.keys() - own.keys() - left_out:
            changes[key][number] = _cell(key, slot.get(key), slot)

    def _collect_derived(self, stale: Iterable[Slot], new: list[Slot], changes: _Changes) -> None:
        """Derive anew what ages, and all on a machine that has changed. A new row loses what it was copied with."""
        for row in self._row_numbers(new):
            for key in self._derived:
                changes[key][row] = MISSING
        outdated: dict[Slot, Set[str]] = dict(self._ageing)
        for machine in dict.fromkeys(slot.machine for slot in stale):
            for slot in machine.slots.values():
                derived = _derived_of(slot)
                if keys := derived.keys() & self._derived:
                    outdated[slot] = keys
                    self._ageing[slot] = {key for key in keys if derived[key].ages(slot)}
        of_machines: dict[object, Mapping[str, Entry]] = {}
        for (slot, keys_due), row in zip(outdated.items(), self._row_numbers(outdated), strict=True):
            derived = _derived_of(slot)
            for key in keys_due:
                if (derive := derived[key].with_others) is None:
                    changes[key][row] = slot.get(key) or MISSING
                    continue
                if (slot.machine, derive) not in of_machines:
                    of_machines[slot.machine, derive] = derive(slot)
                changes[key][row] = of_machines[slot.machine, derive].get(derived[key].name, MISSING)


def _cell(key: str, entry: Entry | None, slot: Slot) -> object:
    """Return what the table holds for one of a slot's attributes."""
    if type(entry) is ListExpr and key.startswith(DEVICE_LIST_PREFIX):
        return inlined_list(entry, slot)
    return MISSING if entry is None else entry


def _derived_of(slot: Slot) -> Mapping[str, Derived[Slot]]:
    return slot.parent.derived if isinstance(slot.parent, SlotLayer) else {}

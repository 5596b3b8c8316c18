"""The slots' ads as a table for the negotiator. It stands in for HTCondor's collector."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from classad.columnar import MISSING, AdTable
from matchmaker.negotiator import Autoclusterer
from matchmaker.scheduler.model import Entry, Slot, SlotLayer, same_entry

# These change with every job, and the negotiator does not look at them unless an expression does.
_RARELY_READ = """jobid globaljobid jobstart publicclaimid enteredcurrentstate enteredcurrentactivity remoteowner
    imagesize executablesize diskusage jobuniverse residentsetsize memoryusage preemptingjobid preemptingowner
    dslotid totalslotcpus totalslotmemory totalslotdisk totalslotgpus parentslotid
    numdynamicslotstime""".split()

_Changes: TypeAlias = dict[str, dict[int, object]]
"""New values for the table, by attribute and row."""


class SlotTable:
    """A row for each slot, kept up to date at the cost of what has changed.

    `slots` is the startd's own mapping. When the table is made, they must be the rows of `ads`, in order.
    Attributes that slots derive from one another are written only if an expression reads them, and the `Child*`
    lists also `with_child_lists`, from which the negotiator picks dynamic slots to preempt.
    """

    def __init__(
        self, slots: Mapping[str, Slot], ads: AdTable, autoclusterer: Autoclusterer, *, with_child_lists: bool
    ) -> None:
        self._slots = slots
        self._table = ads
        self._autoclusterer = autoclusterer
        self._rows = {slot: row for row, slot in enumerate(slots.values())}
        # Each slot's own attributes as they were when its row was last written.
        self._written: dict[Slot, dict[str, tuple[str, Entry | None]]] = {slot: {} for slot in self._rows}
        self._stale: dict[Slot, None] = {}
        self._left_out = set(_RARELY_READ)
        self._derived = {key for slot in self._rows for key in _derived_keys(slot)}
        self._always_derived = {key for key in self._derived if with_child_lists and key.startswith("child")}

    def mark_stale(self, slots: Iterable[Slot]) -> None:
        """Take note of slots that were changed, made or deleted."""
        for slot in slots:
            if slot in self._rows or self._slots.get(slot.name) is slot:
                self._stale[slot] = None
            else:  # it came and went without ever having a row
                self._stale.pop(slot, None)

    def table(self) -> AdTable:
        """Bring the stale rows up to date, and return the table."""
        self._include_attributes_now_read()
        live = [slot for slot in self._stale if self._slots.get(slot.name) is slot]
        deleted = [slot for slot in self._stale if self._slots.get(slot.name) is not slot]
        new = [slot for slot in live if slot not in self._rows]
        self._stale.clear()
        if new or deleted:
            self._add_and_delete_rows(new, deleted)
        changes: _Changes = defaultdict(dict)
        for slot in live:
            self._collect_changes(slot, changes)
        self._collect_derived(new, changes)
        if changes:
            columns = {
                name: self._table.column(name).changed(list(by_row), list(by_row.values()))
                for name, by_row in changes.items()
            }
            self._table = self._table.with_columns(columns)
        return self._table

    def _include_attributes_now_read(self) -> None:
        """Stop leaving out any attribute that an expression of some new job may read."""
        if now_read := self._left_out - self._autoclusterer.unread_slot_attributes(self._left_out):
            for written in self._written.values():
                for key in now_read:
                    written.pop(key, None)
            self._left_out -= now_read
            self._stale |= dict.fromkeys(self._slots.values())

    def _add_and_delete_rows(self, new: list[Slot], deleted: list[Slot]) -> None:
        """A new dynamic slot starts as a copy of its partitionable slot's row."""
        rows = self._rows
        for slot in new:
            assert slot.pslot is not None
            rows[slot], self._written[slot] = rows[slot.pslot], self._written[slot.pslot]
        for slot in deleted:
            del rows[slot], self._written[slot]
        self._table = self._table.take(np.fromiter(rows.values(), np.intp, len(rows)))
        self._rows = dict(zip(rows, range(len(rows)), strict=True))

    def _collect_derived(self, new: list[Slot], changes: _Changes) -> None:
        """Derive anew all that is read. A new dynamic slot's row loses the lists that it was copied with."""
        keys = self._always_derived | (
            self._derived - self._autoclusterer.unread_slot_attributes(self._derived)
        )
        if not keys:
            return
        for slot in new:
            for key in keys:
                changes[key][self._rows[slot]] = MISSING
        for slot, row in self._rows.items():
            for key in keys.intersection(_derived_keys(slot)):
                changes[key][row] = slot.get(key) or MISSING

    def _collect_changes(self, slot: Slot, changes: _Changes) -> None:
        row, written, own, left_out = self._rows[slot], self._written[slot], slot.own, self._left_out
        for key, item in own.items():
            if (
                key not in left_out
                and item is not (before := written.get(key))
                and not same_entry(item, before)
            ):
                _, entry = item
                changes[key][row] = MISSING if entry is None else entry
        for key in written.keys() - own.keys() - left_out:
            changes[key][row] = slot.get(key) or MISSING
        self._written[slot] = own.copy()


def _derived_keys(slot: Slot) -> Iterable[str]:
    return slot.parent.derived if isinstance(slot.parent, SlotLayer) else ()

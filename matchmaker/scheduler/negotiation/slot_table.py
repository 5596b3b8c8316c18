"""The negotiator's table of slots, kept in step with the live ones at the cost of what has changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from classad.columnar import MISSING, AdTable
from matchmaker.negotiator import Autoclusterer
from matchmaker.scheduler.model.ad import Entry, same
from matchmaker.scheduler.model.slot import Slot

# These change with every job, and the negotiator does not look at them unless an expression does.
_RARELY_READ = """jobid globaljobid jobstart publicclaimid enteredcurrentstate enteredcurrentactivity remoteowner
    imagesize executablesize diskusage jobuniverse residentsetsize memoryusage preemptingjobid preemptingowner
    dslotid totalslotcpus totalslotmemory totalslotdisk totalslotgpus""".split()


_Changes = dict[str, dict[int, object]]  # by attribute and row


class SlotTable:
    """A new dynamic slot starts as a copy of its source's row."""

    def __init__(self, slots: Mapping[str, Slot], fixed: AdTable, autoclusterer: Autoclusterer) -> None:
        """`slots` are the rows of `fixed`, in order."""
        self._slots, self._table, self._autoclusterer = slots, fixed, autoclusterer
        self._rows = {slot: row for row, slot in enumerate(slots.values())}
        self._shown: dict[Slot, dict[str, tuple[str, Entry | None]]] = {slot: {} for slot in self._rows}
        self._stale: dict[Slot, None] = {}
        self._unread = set(_RARELY_READ)

    def touch(self, slot: Slot) -> None:
        if slot in self._rows or self._slots.get(slot.name) is slot:
            self._stale[slot] = None
        else:
            self._stale.pop(slot, None)

    def table(self) -> AdTable:
        if now_read := self._unread - self._autoclusterer.unread_slot_attributes(self._unread):
            for shown in self._shown.values():
                for key in now_read:
                    shown.pop(key, None)
            self._unread -= now_read
            self._stale |= dict.fromkeys(self._slots.values())
        live = [slot for slot in self._stale if self._slots.get(slot.name) is slot]
        gone = [slot for slot in self._stale if self._slots.get(slot.name) is not slot]
        new = [slot for slot in live if slot not in self._rows]
        self._stale.clear()
        if new or gone:
            self._resize(new, gone)
        changes: _Changes = defaultdict(dict)
        for slot in live:
            self._note_changes(slot, changes)
        if changes:
            columns = {
                n: self._table.column(n).changed(list(new), list(new.values())) for n, new in changes.items()
            }
            self._table = self._table.with_columns(columns)
        return self._table

    def _resize(self, new: list[Slot], gone: list[Slot]) -> None:
        rows = self._rows
        for slot in new:
            assert slot.source is not None
            rows[slot], self._shown[slot] = rows[slot.source], self._shown[slot.source]
        for slot in gone:
            del rows[slot], self._shown[slot]
        self._table = self._table.take(np.fromiter(rows.values(), np.intp, len(rows)))
        self._rows = dict(zip(rows, range(len(rows)), strict=True))

    def _note_changes(self, slot: Slot, changes: _Changes) -> None:
        row, shown, own, unread = self._rows[slot], self._shown[slot], slot.own, self._unread
        for key, item in own.items():
            if key not in unread and item is not (before := shown.get(key)) and not same(item, before):
                changes[key][row] = MISSING if item[1] is None else item[1]
        for key in shown.keys() - own.keys() - unread:
            changes[key][row] = slot.get(key) or MISSING
        self._shown[slot] = own.copy()

"""Who holds each slot, what that costs them, and the accounting attributes that policy may read."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Set
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad.columnar.column import Column
from classad.columnar.protocol import Rows
from classad.columnar.rows import to_rows
from classad.numeric import single_precision
from matchmaker.negotiator.accountant import Accountant
from matchmaker.negotiator.slots import OCCUPANTS, Slots, first_string

OCCUPIED: Final = "<occupied>"
LIVE_FUNCTIONS: Final = ("resourcesinusebyuser", "resourcesinusebyusersgroup")

_Labels = tuple[list[str], NDArray[np.intp]]


class Occupants:
    """The occupant is whoever is waiting for the slot, or else running on it. The payer is the latter."""

    def __init__(self, slots: Slots, accountant: Accountant) -> None:
        self._slots, self._accountant = slots, accountant
        policy = slots.policy
        charged = slots.visible & slots.where('State == "Claimed" || State == "Preempting"')
        if policy.discounts_suspended:
            charged &= ~slots.where('Activity == "Suspended"')
        self._payers, payer_of = slots.labels(first_string(OCCUPANTS[2:]), charged)
        self._payer_of: list[int] = payer_of.tolist()
        totals = np.bincount(payer_of + 1, slots.weights, len(self._payers) + 1)[1:]
        for name, weight in zip(self._payers, totals.tolist(), strict=True):
            accountant.charge(name, weight)
        self._names, self._occupant_of = slots.labels(
            first_string(OCCUPANTS), slots.visible * policy.preemption
        )
        self.occupied = to_rows(self._occupant_of >= 0)
        self._held: dict[str, Rows] = {}
        self._live: dict[str, tuple[_Labels, Callable[[str], object]]] = {}
        self.is_live = self._calls_live = False
        self._injected_at = -1

    def occupant(self, row: int) -> str | None:
        number = self._occupant_of.item(row)
        return None if number < 0 else self._names[number]

    def held_by(self, name: str) -> Rows:
        if name not in self._held:
            self._held[name] = (
                to_rows(self._occupant_of == self._names.index(name)) if name in self._names else 0
            )
        return self._held[name]

    def release(self, row: int, submitter: str) -> bool:
        """Take the slot off its payer, as before 25.11. False, and no change, if that is the submitter."""
        number = self._payer_of[row]
        if number >= 0:
            if self._payers[number] == submitter:
                return False
            self._accountant.credit(self._payers[number], self._slots.weights.item(row))
        return True

    def inject(self, quotas: Mapping[str, float], read: Set[str]) -> None:
        """Add those of the `Remote*` attributes that something reads."""
        slots, policy, accounts = self._slots, self._slots.policy, self._accountant
        figures: dict[str, Callable[[str], object]] = {
            "RemoteUserPrio": lambda name: single_precision(accounts[name].priority),
            "RemoteUserResourcesInUse": accounts.usage.__getitem__,
        }
        if policy.has_groups:
            figures["RemoteGroup"] = lambda name: policy.groups[accounts[name].group].name
            figures["RemoteGroupQuota"] = lambda name: single_precision(quotas[accounts[name].group])
            figures["RemoteGroupResourcesInUse"] = lambda name: accounts.group_usage[accounts[name].group]
        wanted = {name: ((self._names, self._occupant_of), figure) for name, figure in figures.items()}
        if policy.dialect.injects_floor:
            wanted["RemoteUserFloor"] = (self._names, self._occupant_of), lambda name: accounts[name].floor
        if policy.cross_slot_priorities:
            for prefix in {
                found[0] for name in {*read, *slots.reach.outside} if (found := re.match(r"slot\d+_", name))
            }:
                rows = slots.visible & slots.where(f"TotalSlots >= {int(prefix[4:-1])}")
                labels = slots.labels(first_string(prefix + name for name in OCCUPANTS), rows)
                wanted |= {prefix + name: (labels, figure) for name, figure in figures.items()}
        wanted = {
            name: how for name, how in wanted.items() if policy.preemption and slots.is_read(name, read)
        }
        self._live = {name: how for name, how in wanted.items() if name.endswith("InUse")}
        self.is_live |= bool(self._live)
        slots.begin_matching(self._columns(wanted) | {OCCUPIED: Column.of(self._occupant_of >= 0)})
        self._injected_at = accounts.version

    def note_function_call(self) -> None:
        """Some expression calls one of `LIVE_FUNCTIONS`, so its answers age with every match."""
        self.is_live = self._calls_live = True

    def refresh(self) -> None:
        """Bring the `*ResourcesInUse` figures up to date."""
        if self._injected_at != self._accountant.version:
            self._injected_at = self._accountant.version
            self._slots.set_columns(
                self._columns(self._live), self._slots.environment if self._calls_live else None
            )

    def _columns(self, wanted: Mapping[str, tuple[_Labels, Callable[[str], object]]]) -> dict[str, Column]:
        columns = {}
        for attribute, ((names, numbers), figure) in wanted.items():
            values = Column.of([figure(name) for name in names])
            column = Column(np.append(values.codes, np.int32(0)).take(numbers), values.dictionary)
            own = self._slots.ads.column(attribute) if attribute in self._slots.ads else None
            if own is not None and len(kept := np.flatnonzero((numbers < 0) & (own.codes != 0))):
                column = column.changed(kept.tolist(), [own.tree(code) for code in own.codes[kept]])
            columns[attribute] = column
        return columns

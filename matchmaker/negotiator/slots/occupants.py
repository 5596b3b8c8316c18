"""Who holds each slot, what that costs them, and the accounting attributes that policy may read."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Set
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad.columnar import Column, Rows, to_rows
from classad.model import single_precision
from matchmaker.negotiator.accountant import Accountant
from matchmaker.negotiator.slots.pool import OCCUPANTS, Slots, first_string

OCCUPIED: Final = "<occupied>"

_Labels = tuple[list[str], NDArray[np.intp]]


def _by_row(names: list[str], numbers: NDArray[np.intp]) -> list[str | None]:
    by_row: list[str | None] = np.array([*names, None], object).take(numbers).tolist()
    return by_row


class Occupants:
    """The occupant is whoever is waiting for the slot, or else running on it. The payer is the latter."""

    def __init__(self, slots: Slots, accountant: Accountant) -> None:
        self._slots, self._accountant = slots, accountant
        policy = slots.policy
        charged = slots.visible & slots.where('State == "Claimed" || State == "Preempting"')
        if policy.discounts_suspended:
            charged &= ~slots.where('Activity == "Suspended"')
        payers, payer_of = slots.labels(first_string(OCCUPANTS[2:]), charged)
        self._payer_of = _by_row(payers, payer_of)
        totals = np.bincount(payer_of + 1, slots.weights, len(payers) + 1)[1:]
        for name, weight in zip(payers, totals.tolist(), strict=True):
            accountant.charge(name, weight)
        self._names, self._occupant_of = slots.labels(
            first_string(OCCUPANTS), slots.visible * policy.preemption
        )
        self.occupied, self.by_row = to_rows(self._occupant_of >= 0), _by_row(self._names, self._occupant_of)
        self._numbers = {name: number for number, name in enumerate(self._names)}
        self._others: dict[str, Rows] = {}
        self._live: dict[str, tuple[_Labels, Callable[[str], object]]] = {}
        self._injected_at = -1

    def not_held_by(self, name: str) -> Rows:
        if name not in self._others:
            self._others[name] = to_rows(self._occupant_of != self._numbers.get(name, -2))
        return self._others[name]

    def release(self, row: int, submitter: str) -> bool:
        """Take the slot off its payer, as before 25.11. False, and no change, if that is the submitter."""
        payer = self._payer_of[row]
        if payer == submitter:
            return False
        if payer is not None:
            self._accountant.credit(payer, self._slots.weights.item(row))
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
        accounts.is_watched |= bool(self._live)
        slots.begin_matching(self._columns(wanted) | {OCCUPIED: Column.of(self._occupant_of >= 0)})
        self._injected_at = accounts.version

    def refresh(self) -> None:
        """Bring the `*ResourcesInUse` figures up to date."""
        if self._injected_at != self._accountant.version:
            self._injected_at = self._accountant.version
            self._slots.set_columns(
                self._columns(self._live), self._slots.environment if self._accountant.was_called else None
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

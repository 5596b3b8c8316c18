"""Who holds each slot, who is charged for it, and the `Remote*` attributes that tell policy about them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Set
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np

from classad.columnar import Column, RowSet, to_row_set
from classad.interpreter import evaluate, list_values
from classad.model import Attributes, Datum, Expr, ListValue, single_precision
from classad.syntax import parse_shared
from matchmaker.negotiator.accountant import CycleAccountant
from matchmaker.negotiator.results import DYNAMIC_SLOT_USERS
from matchmaker.negotiator.slots.pool import SlotLabels, SlotPool

OCCUPIED: Final = "<occupied>"
"""An attribute of our own that is true in each slot with an occupant. No real ad has such a name."""

_PAYER_ATTRS: Final = ("AccountingGroup", "RemoteUser")
_OCCUPANT_ATTRS: Final = ("PreemptingAccountingGroup", "PreemptingUser", *_PAYER_ATTRS)


class _RemoteAttr(NamedTuple):
    """How one injected attribute is worked out: whom it describes in each slot, and its value for a name."""

    occupants: SlotLabels
    value_for: Callable[[str], object]


class Occupants:
    """The submitters that hold the slots. Making this charges each claimed slot to the accountant.

    A slot's *payer* is the submitter that runs on it. Its *occupant*, whom a new match would preempt, is the
    submitter that is already waiting to take it, or else the payer. With preemption off no slot has an occupant.
    """

    def __init__(self, slots: SlotPool, accountant: CycleAccountant) -> None:
        self._slots, self._accountant = slots, accountant
        policy = slots.policy
        charged = slots.visible & slots.where('State == "Claimed" || State == "Preempting"')
        if policy.discounts_suspended:
            charged &= ~slots.where('Activity == "Suspended"')
        payers = slots.labels(_first_string(_PAYER_ATTRS), charged)
        self._payer_of = _by_row(payers)
        # Before 25.11 HTCondor credits a matched slot's payer, and charges nothing if that is who gets the slot.
        self.credited = payers if policy.dialect.credits_victims else slots.labels(_first_string(()), 0)
        self.credited_for = self._payer_of if self.credited is payers else [None] * slots.count
        totals = np.bincount(payers.indices + 1, slots.weights, len(payers.strings) + 1)[1:]
        for name, weight in zip(payers.strings, totals.tolist(), strict=True):
            accountant.charge(name, weight)

        self.occupants = slots.labels(
            _first_string(_OCCUPANT_ATTRS), slots.visible if policy.preemption else 0
        )
        self.occupied = to_row_set(self.occupants.indices >= 0)
        self.occupant_of = _by_row(self.occupants)
        self._index_of = {name: index for index, name in enumerate(self.occupants.strings)}
        self._not_held_by: dict[str, RowSet] = {}
        self._usage_attrs: dict[str, _RemoteAttr] = {}
        self._injected_version = -1  # of the accountant

    def not_held_by(self, name: str) -> RowSet:
        """Return the slots that are free, or whose occupant is someone else."""
        if name not in self._not_held_by:
            index = self._index_of.get(name, len(self._index_of))
            self._not_held_by[name] = to_row_set(self.occupants.indices != index)
        return self._not_held_by[name]

    def users_of_children(self, parent_row: int, names: Iterable[str]) -> tuple[str, ...]:
        """Return the submitters that run on these dynamic slots of a partitionable one.

        Where a child's own ad is not in the cycle, its parent's `Child*` lists tell.
        """
        parent = self._slots.ads.row(parent_row)
        users: dict[str, str] = {}
        for attribute in reversed(_PAYER_ATTRS):
            listed = zip(_child_list(parent, "Name"), _child_list(parent, attribute), strict=False)
            users |= {str(name): user for name, user in listed if isinstance(user, str) and user}
        return tuple(self._payer_by_name.get(name) or users.get(name, DYNAMIC_SLOT_USERS) for name in names)

    @cached_property
    def _payer_by_name(self) -> dict[str, str | None]:
        return dict(zip(map(str, self._slots.names), self._payer_of, strict=True))

    def inject(self, quotas: Mapping[str, float], names_read: Set[str]) -> None:
        """Finish the slot ads: add `OCCUPIED`, and those `Remote*` attributes that some expression reads."""
        attrs = self._remote_attrs(quotas, names_read) if self._slots.policy.preemption else {}
        attrs = {name: attr for name, attr in attrs.items() if name.lower() in names_read}
        self._usage_attrs = {name: attr for name, attr in attrs.items() if name.endswith("InUse")}
        self._accountant.usage_is_read |= bool(self._usage_attrs)
        self._slots.begin_matching(self._columns(attrs) | {OCCUPIED: Column.of(self.occupants.indices >= 0)})
        self._injected_version = self._accountant.version

    def refresh_usage(self) -> None:
        """Bring up to date all that expressions can read of usage, if the accountant's books have changed."""
        accountant, slots = self._accountant, self._slots
        if self._injected_version != accountant.version:
            self._injected_version = accountant.version
            environment = slots.environment if accountant.function_was_called else None
            slots.set_columns(self._columns(self._usage_attrs), environment)

    def _remote_attrs(self, quotas: Mapping[str, float], names_read: Set[str]) -> dict[str, _RemoteAttr]:
        slots, policy, accounts = self._slots, self._slots.policy, self._accountant
        values: dict[str, Callable[[str], object]] = {
            "RemoteUserPrio": lambda name: single_precision(accounts[name].priority),
            "RemoteUserResourcesInUse": accounts.usage.__getitem__,
        }
        if policy.has_groups:
            values["RemoteGroup"] = lambda name: policy.groups[accounts[name].group].name
            values["RemoteGroupQuota"] = lambda name: single_precision(quotas[accounts[name].group])
            values["RemoteGroupResourcesInUse"] = lambda name: accounts.group_usage[accounts[name].group]
        attrs = {name: _RemoteAttr(self.occupants, value_for) for name, value_for in values.items()}
        if policy.dialect.injects_floor:
            attrs["RemoteUserFloor"] = _RemoteAttr(self.occupants, lambda name: accounts[name].floor)
        if policy.cross_slot_priorities:  # `slot2_RemoteUserPrio` describes slot 2 of the same machine
            for number in {found[1] for name in names_read if (found := re.match(r"slot(\d+)_", name))}:
                prefix, rows = f"slot{number}_", slots.visible & slots.where(f"TotalSlots >= {int(number)}")
                occupants = slots.labels(_first_string(prefix + name for name in _OCCUPANT_ATTRS), rows)
                for name, value_for in values.items():
                    attrs[prefix + name] = _RemoteAttr(occupants, value_for)
        return attrs

    def _columns(self, attrs: Mapping[str, _RemoteAttr]) -> dict[str, Column]:
        """Return the attributes' values. A slot with no occupant keeps whatever it advertises itself."""
        ads, columns = self._slots.ads, {}
        for attribute, ((names, index), value_for) in attrs.items():
            column = Column.of([value_for(name) for name in names]).take_or_absent(index)
            if attribute in ads:
                advertised = ads.column(attribute)
                if len(kept := np.flatnonzero((index < 0) & advertised.present())):
                    column = column.overlaid(kept, advertised)
            columns[attribute] = column
        return columns


def _child_list(parent: Attributes, attribute: str) -> Iterable[Datum]:
    value = evaluate(parse_shared(f"MY.Child{attribute}"), parent)
    return list_values(value) if isinstance(value, ListValue) else ()


def _first_string(names: Iterable[str]) -> Expr:
    """Return an expression for the first of these attributes that is a string."""
    return parse_shared("".join(f"isString({name}) ? {name} : " for name in names) + "undefined")


def _by_row(labels: SlotLabels) -> list[str | None]:
    by_row: list[str | None] = np.array([*labels.strings, None], object).take(labels.indices).tolist()
    return by_row

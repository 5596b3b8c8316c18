"""Turns slot ads into the slots with which a startd begins."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

from classad import InputError
from classad.columnar import AdTable
from classad.model import Expr
from matchmaker.machine import (
    CLAIM_ATTRIBUTES,
    JOB_ATTRIBUTES,
    PREEMPTING_ATTRIBUTES,
    UNCLAIMED,
    SlotConfig,
    StartdConfigs,
    allocation_of,
    child_list,
    is_child_list,
    parent_slot_name,
    resource_names,
    rolled_up_attributes,
    startd_name,
)
from matchmaker.scheduler.model import (
    Ad,
    DecodedRows,
    Derived,
    Entry,
    Layer,
    Machine,
    PolicyEvaluator,
    Slot,
    SlotLayer,
)
from matchmaker.scheduler.startd.slot_policy import policy_attributes


class MachineAttributes(NamedTuple):
    """Attributes that are the same on all the slots of a machine. `derive` returns those of them that it has."""

    names: tuple[str, ...]
    derive: Callable[[Slot], Mapping[str, Entry]]


_SLOT_COUNT = MachineAttributes(("TotalSlots",), lambda slot: {"TotalSlots": len(slot.machine.slots)})


def unclaimed_slots(
    ads: AdTable, startds: StartdConfigs, evaluator: PolicyEvaluator, machine_attributes: MachineAttributes
) -> dict[str, Slot]:
    """Return a slot for each ad, by name. Every one starts as Unclaimed/Idle, whatever its ad says."""
    layers = _Layers(ads, evaluator, machine_attributes)
    machines: dict[str, Machine] = {}
    slots: dict[str, Slot] = {}
    rows = DecodedRows(ads)
    for row in range(len(ads)):
        fixed = rows.row(row)
        name = Ad(None, fixed).text("Name")
        if not name or name in slots:
            raise InputError(f"slot {row} has no Name of its own", *(ads.origin(row) or ()))
        machine = machines.get(startd := startd_name(name)) or machines.setdefault(startd, Machine(startd))
        slot = slots[name] = machine.slots[name] = Slot(fixed, name, machine, startds.of_slot(fixed))
        layers.lay_under(slot, fixed)
        _make_unclaimed(slot, int(evaluator.clock.now))
    for slot in slots.values():
        pslot = slots.get(parent_slot_name(slot.name))
        if slot.value("DynamicSlot") is True and pslot is not None and pslot.partitionable:
            slot.pslot, slot.allocation = pslot, allocation_of(slot, pslot, evaluator.environment)
            pslot.children[slot.name] = slot
    for slot in slots.values():
        if slot.partitionable and "NumDynamicSlots" not in slot:
            slot.set(NumDynamicSlots=len(slot.children))
    return slots


def _make_unclaimed(slot: Slot, now: int) -> None:
    slot.delete(*CLAIM_ATTRIBUTES, *JOB_ATTRIBUTES, *PREEMPTING_ATTRIBUTES)
    if slot.text("State") != "Unclaimed" or "EnteredCurrentState" not in slot:
        slot.set(EnteredCurrentState=now, EnteredCurrentActivity=now)
    slot.set(**UNCLAIMED)


class _Layers:
    """Makes each slot's `SlotLayer`. Slots of one kind share all that can be shared."""

    def __init__(
        self, ads: AdTable, evaluator: PolicyEvaluator, machine_attributes: MachineAttributes
    ) -> None:
        self._evaluator = evaluator
        self._of_machine = {
            name.lower(): Derived(
                name, partial(self._machine_attribute, name, derive), ages, with_others=derive
            )
            for (names, derive), ages in ((machine_attributes, _has_work), (_SLOT_COUNT, lambda _: False))
            for name in names
        }
        self._possible_lists = [name for name in ads.names if name.lower().startswith("child")]
        self._policy = cache(policy_attributes)
        self._lists = cache(self._usual_and_other_lists)
        self._of_pslot = cache(self._derived_for_pslot)

    def lay_under(self, slot: Slot, fixed: Layer) -> None:
        policy = self._policy(slot.config)
        # These derived attributes read only the machine, so any of its slots will do as their source. With itself as
        # the source, a deleted dynamic slot would be in a reference cycle, and wait for the garbage collector.
        first = next(iter(slot.machine.slots.values()))
        slot.parent = slot.dslot_layer = SlotLayer(fixed, policy, self._of_machine, first)
        if slot.partitionable:
            # The ad shows which further lists a startd keeps, even where we do not have its config.
            usual, others = self._lists(slot.config, (*resource_names(fixed),))
            listed = [name for name in others if is_child_list(key := name.lower(), fixed.get(key))]
            derived = self._of_pslot((*listed, *usual))
            slot.parent = SlotLayer(fixed, policy, derived, slot)

    def _usual_and_other_lists(
        self, config: SlotConfig, resources: tuple[str, ...]
    ) -> tuple[list[str], list[str]]:
        """Return the lists that a partitionable slot has by its config, and the others that some slot may have."""
        usual = [f"Child{name}" for name in rolled_up_attributes(resources, config.config)]
        keys = set(map(str.lower, usual))
        return usual, [name for name in self._possible_lists if name.lower() not in keys]

    def _derived_for_pslot(self, names: tuple[str, ...]) -> dict[str, Derived[Slot]]:
        lists = {
            name.lower(): Derived(name, partial(self._child_list, each), partial(_has_expression, each))
            for name in names
            for each in [name[len("Child") :]]
        }
        return lists | self._of_machine

    # What is derived can change while the slot itself does not, so a policy that reads it has to be polled.

    def _machine_attribute(
        self, name: str, derive: Callable[[Slot], Mapping[str, Entry]], slot: Slot
    ) -> Entry | None:
        self._evaluator.needs_polling = True
        return derive(slot).get(name)

    def _child_list(self, attribute: str, pslot: Slot) -> Expr:
        self._evaluator.needs_polling = True
        dslots = (pslot.children[name] for name in sorted(pslot.children))
        return child_list(attribute, dslots, self._evaluator.environment)


def _has_work(slot: Slot) -> bool:
    """Return whether the slot's machine drains or runs a job, so that the costs of draining grow."""
    return slot.machine.drain is not None or any(each.job for each in slot.machine.slots.values())


def _has_expression(attribute: str, pslot: Slot) -> bool:
    """Return whether the attribute is more than a literal in any of the dynamic slots."""
    return any(isinstance(dslot.entry(attribute.lower()), Expr) for dslot in pslot.children.values())

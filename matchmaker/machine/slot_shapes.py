"""Divides a machine into the slots that a config describes."""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

from matchmaker.config import Config, dialect_named
from matchmaker.machine.inventory import Inventory
from matchmaker.machine.resources import STANDARD_RESOURCES
from matchmaker.machine.slot_layout import SlotGroup, fits, share_out, slot_counts
from matchmaker.machine.slot_types import SlotType, parse_slot_type

MAX_SLOTS = 10_000


class SlotShape(NamedTuple):
    """One slot of a machine: its type, its amount of each resource, and the ids of its devices."""

    type_id: int
    partitionable: bool
    amounts: dict[str, int]
    device_ids: dict[str, list[str]]


def divide(config: Config, inventory: Inventory) -> list[SlotShape]:
    """Return the slots into which a startd's config divides a machine."""
    configured = _configured_groups(config, inventory)
    groups = configured or [SlotGroup(type_id=1, slots=1, shares=SlotType())]
    if sum(group.slots for group in groups) > MAX_SLOTS:
        raise config.error(groups[-1].count_knob, f"makes more than {MAX_SLOTS:,} slots")
    amounts = {name: _amounts(config, groups, name, total) for name, total in inventory.totals.items()}
    unassigned = {name: iter(ids) for name, ids in inventory.device_ids.items()}
    type_ids = [group.type_id for group in groups for _ in range(group.slots)]
    return [
        SlotShape(
            type_id,
            not configured or config.boolean(f"SLOT_TYPE_{type_id}_PARTITIONABLE"),
            {name: each[index] for name, each in amounts.items()},
            {name: list(islice(ids, amounts[name][index])) for name, ids in unassigned.items()},
        )
        for index, type_id in enumerate(type_ids)
    ]


def _configured_groups(config: Config, inventory: Inventory) -> list[SlotGroup]:
    """Return the slots that the config asks for: by slot type, or else by `NUM_SLOTS`."""
    return [
        SlotGroup(
            type_id, count, _slot_type(config, f"SLOT_TYPE_{type_id}", inventory) if type_id else SlotType()
        )
        for type_id, count in slot_counts(config.explicit_names(), config.integer).items()
    ]


def _slot_type(config: Config, knob: str, inventory: Inventory) -> SlotType:
    """Read a `SLOT_TYPE_<n>`, and refuse what a startd would refuse or misread, and what we do not model."""
    if config.boolean(f"{knob}_BACKFILL"):
        raise config.error(f"{knob}_BACKFILL", "asks for backfill slots, which are not modelled")
    text = config.explicit(knob) or ""
    slot_type = parse_slot_type(text, dialect_named(config.version), inventory.totals)
    for flaw in slot_type.flaws:
        if flaw.outcome != "ignored":
            raise config.error(knob, f"has `{text[flaw.start : flaw.end]}`, {flaw.problem}")
    if ":" in text:
        raise config.error(knob, "puts a constraint on devices, which is not modelled")
    if slot_type.is_minimal:
        raise config.error(knob, "asks for minimal slots, which are not modelled")
    return slot_type


def _amounts(config: Config, groups: list[SlotGroup], name: str, total: int) -> list[int]:
    """Return each slot's amount of one resource, and refuse slots that the machine cannot supply."""
    amounts = share_out(groups, name, total)
    if not fits(groups, name, total) or (name in STANDARD_RESOURCES and 0 in amounts):
        raise config.error(
            groups[-1].count_knob, f"makes slots that cannot share the machine's {name} of {total}"
        )
    return amounts

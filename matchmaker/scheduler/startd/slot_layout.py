"""Divides this machine into the slots that a config describes."""

from __future__ import annotations

import re
from fractions import Fraction
from itertools import chain, islice, repeat
from typing import NamedTuple, TypeAlias

from matchmaker.config import Config
from matchmaker.machine import STANDARD_RESOURCES
from matchmaker.scheduler.startd.inventory import Inventory

MAX_SLOTS = 10_000

_SHARE = re.compile(
    r"""(?: (?P<resource>\w+) \s*=\s* )?
    (?: auto | (?P<number>\d{1,15} (?:\.\d{1,9})?) \s* (?: (?P<percent>%) | /\s* (?P<divisor>[1-9]\d{0,9}) )? )""",
    re.IGNORECASE | re.VERBOSE,
)
_SHARE_SEPARATOR = re.compile(r"[,\n]|\s+(?=\w+\s*=)")
_RESOURCE_BY_INITIAL = {"c": "Cpus", "m": "Memory", "r": "Memory", "d": "Disk"}
_SWAP_INITIALS = "sv"  # swap, or virtual memory, is accepted and not shared out

_Shares: TypeAlias = dict[str, int | None]
"""A slot's amount of each resource. None is `auto`: an equal part of what the other slots leave."""


class _SlotPlan(NamedTuple):
    """One slot to be made. Its `type_id` is the number in `SLOT_TYPE_<n>`, or 0 if it has no type."""

    type_id: int
    shares: _Shares
    partitionable: bool


class SlotShape(NamedTuple):
    """One slot of a machine: its type, its amount of each resource, and the ids of its devices."""

    type_id: int
    partitionable: bool
    amounts: dict[str, int]
    device_ids: dict[str, list[str]]


def divide(config: Config, inventory: Inventory) -> list[SlotShape]:
    """Return the slots into which a startd's config divides a machine."""
    plans = _slot_plans(config, inventory.totals)
    amounts = {name: _shared_out(config, plans, name, total) for name, total in inventory.totals.items()}
    unassigned = {name: iter(ids) for name, ids in inventory.device_ids.items()}
    return [
        SlotShape(
            plan.type_id,
            plan.partitionable,
            {name: each[index] for name, each in amounts.items()},
            {name: list(islice(ids, amounts[name][index])) for name, ids in unassigned.items()},
        )
        for index, plan in enumerate(plans)
    ]


def _slot_plans(config: Config, totals: dict[str, int]) -> list[_SlotPlan]:
    """Return a plan for each slot: by slot type, or else by `NUM_SLOTS`, or else one partitionable slot."""
    all_auto: _Shares = dict.fromkeys(totals)
    type_ids = sorted(
        int(found[1])
        for knob in config.explicit_names()
        if (found := re.fullmatch(r"NUM_SLOTS_TYPE_(\d{1,4})", knob))
    )
    plans: list[_SlotPlan] = []
    for type_id in type_ids:
        knob = f"SLOT_TYPE_{type_id}"
        count = config.integer(f"NUM_SLOTS_TYPE_{type_id}")
        if count and config.boolean(f"{knob}_BACKFILL"):
            raise config.error(f"{knob}_BACKFILL", "asks for backfill slots, which are not modelled")
        plan = _SlotPlan(
            type_id, _parse_shares(config, knob, totals), config.boolean(f"{knob}_PARTITIONABLE")
        )
        plans += [plan] * min(count, MAX_SLOTS + 1)
    if not plans:
        plans = [_SlotPlan(0, all_auto, partitionable=False)] * min(
            config.integer("NUM_SLOTS"), MAX_SLOTS + 1
        )
    if len(plans) > MAX_SLOTS:
        raise config.error(_knob_to_blame(plans), f"makes more than {MAX_SLOTS:,} slots")
    return plans or [_SlotPlan(1, all_auto, partitionable=True)]


def _knob_to_blame(plans: list[_SlotPlan]) -> str:
    """Return the knob that asked for the last of the slots."""
    type_id = plans[-1].type_id
    return f"NUM_SLOTS_TYPE_{type_id}" if type_id else "NUM_SLOTS"


def _parse_shares(config: Config, knob: str, totals: dict[str, int]) -> _Shares:
    """Read a `SLOT_TYPE_<n>`, such as `cpus=2, memory=25%`, `1/4` or `auto`.

    An item that names no resource is a fraction of all those that are not named. Without one, they are `auto`.
    """
    shares: _Shares = {}
    fraction_of_others: Fraction | None = None
    for item in filter(None, map(str.strip, _SHARE_SEPARATOR.split(config.explicit(knob) or ""))):
        if (found := _SHARE.fullmatch(item)) is None:
            raise config.error(
                knob, f"has `{item}` where a count, a fraction, a percentage or auto should be"
            )
        divisor = 100 if found["percent"] else int(found["divisor"] or 1)
        amount = None if found["number"] is None else Fraction(found["number"]) / divisor
        word = found["resource"]
        if word is None:
            fraction_of_others = amount
        elif (name := _resource_named(word.lower(), totals)) is not None:
            unit = totals[name] if found["percent"] or found["divisor"] else 1
            shares[name] = None if amount is None else int(amount * unit)
        elif word[0].lower() not in _SWAP_INITIALS:
            raise config.error(knob, f"names a resource that the machine lacks: {word}")
    return {
        name: shares.get(name, None if fraction_of_others is None else int(fraction_of_others * total))
        for name, total in totals.items()
    }


def _resource_named(word: str, totals: dict[str, int]) -> str | None:
    """Return the resource that a lower-case word means. A standard one is known by its first letter."""
    exact = next((name for name in totals if name.lower() == word), None)
    return exact or _RESOURCE_BY_INITIAL.get(word[0])


def _shared_out(config: Config, plans: list[_SlotPlan], name: str, total: int) -> list[int]:
    """Return each slot's amount of one resource, and refuse slots that the machine cannot supply.

    `auto` is an equal part of a standard resource. Of any other, the first slots also get what is over.
    """
    shares = [plan.shares[name] for plan in plans]
    left = total - sum(filter(None, shares))
    part, over = divmod(left, max(1, shares.count(None)))
    autos = repeat(part) if name in STANDARD_RESOURCES else chain(repeat(part + 1, over), repeat(part))
    amounts = [next(autos) if share is None else share for share in shares]
    if left < 0 or (name in STANDARD_RESOURCES and 0 in amounts):
        raise config.error(
            _knob_to_blame(plans), f"makes slots that cannot share the machine's {name} of {total}"
        )
    return amounts

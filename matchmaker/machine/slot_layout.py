"""How a startd divides each of a machine's resources among its slots."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import chain, repeat
from typing import Final, NamedTuple, TypeVar

from matchmaker.machine.slot_types import SHARED_RESOURCES, SlotType

_Number = TypeVar("_Number", int, int | None)

_COUNT_KNOB: Final = re.compile(r"NUM_SLOTS_TYPE_([1-9]\d{0,8})")


class SlotGroup(NamedTuple):
    """The slots of one type. `type_id` is the number in `SLOT_TYPE_<n>`, or 0 for those of `NUM_SLOTS`."""

    type_id: int
    slots: int
    shares: SlotType

    @property
    def count_knob(self) -> str:
        return f"NUM_SLOTS_TYPE_{self.type_id}" if self.type_id else "NUM_SLOTS"


def slot_counts(names: Iterable[str], integer: Callable[[str], _Number]) -> dict[int, _Number]:
    """Return the number of slots of each type that has any, in the order of the types.

    With no such type, NUM_SLOTS makes slots of type 0. With none of those either, the result is empty and the
    startd makes one partitionable slot. `names` are the knobs that the config sets, in upper case. `integer` gives
    a knob's value or its default; it may give None for one that is unknown, and that rules no type out.
    """
    type_ids = sorted(int(found[1]) for found in map(_COUNT_KNOB.fullmatch, names) if found)
    highest = integer("MAX_SLOT_TYPES")
    counts = {
        each: count
        for each in type_ids
        if (highest is None or each <= highest) and (count := integer(f"NUM_SLOTS_TYPE_{each}")) != 0
    }
    return {0: count} if not counts and (count := integer("NUM_SLOTS")) != 0 else counts


def fits(groups: Sequence[SlotGroup], resource: str, total: int | None) -> bool:
    """Return whether a machine with this total of a resource can supply the slots.

    With no total, return whether some machine could.
    """
    if total is None:
        return _fits_some_machine(groups, resource)
    left = _left_over(groups, resource, total)
    autos = (group.slots for group in groups if group.shares.share_of(resource) is None)
    return left >= (sum(autos) if resource in SHARED_RESOURCES else 0)


def share_out(groups: Sequence[SlotGroup], resource: str, total: int) -> list[int]:
    """Return each slot's amount of one resource.

    `auto` is an equal part of what is left. Of a custom resource, the first slots also get what is over.
    """
    requests = [each for group in groups for each in [_request(group.shares, resource, total)] * group.slots]
    left, sharers = _left_over(groups, resource, total), max(1, requests.count(None))
    if resource == "Disk":  # a startd keeps it as a fraction of the machine's, and rounds up
        return [math.ceil(left / sharers if request is None else request) for request in requests]
    part, over = divmod(math.ceil(left), sharers)
    autos = repeat(part) if resource in SHARED_RESOURCES else chain(repeat(part + 1, over), repeat(part))
    return [next(autos) if request is None else int(request) for request in requests]


def _request(slot_type: SlotType, resource: str, total: int) -> Fraction | None:
    """Return what one slot takes of a resource, or None for `auto`."""
    share = slot_type.share_of(resource)
    if share is None:
        return None
    amount = share.amount * total if share.is_fraction else share.amount
    if resource == "Memory":
        amount = Fraction(int(amount))
    has_minimum = resource in ("Cpus", "Memory") and not slot_type.is_minimal
    return max(amount, Fraction(1)) if has_minimum else amount


def _left_over(groups: Sequence[SlotGroup], resource: str, total: int) -> Fraction:
    """Return what remains for the `auto` shares, which is negative if the others ask for too much."""
    left = Fraction(total)
    for group in groups:
        request = _request(group.shares, resource, total)
        if request is None or (resource == "Cpus" and request < Fraction(1, 2)):
            continue
        if resource != "Cpus":
            left -= request * group.slots
        elif left >= 0:
            # The startd counts the cores that are left as an integer, which it cuts towards 0 after each slot.
            whole = min(group.slots, left // math.ceil(request))
            left -= whole * math.ceil(request)
            if group.slots > whole:
                last_fits = group.slots == whole + 1 and left - request > -1
                left = Fraction(0 if last_fits else -1)
    return left


def _fits_some_machine(groups: Sequence[SlotGroup], resource: str) -> bool:
    claimed, wants_more = Fraction(0), False
    for group in groups:
        share = group.shares.share_of(resource)
        if share is None:
            wants_more |= resource in SHARED_RESOURCES
        elif share.is_fraction:
            claimed += share.amount * group.slots
        else:
            wants_more |= share.amount > 0
    return claimed < 1 or (claimed == 1 and not wants_more)

"""Sets of slots in a kernel."""

from __future__ import annotations

from typing import Any

from classad.columnar import inline, view
from matchmaker.negotiator.turns.kernel.arrays import Integers, Reals, SlotNumbers, SlotSet, SlotSets


@view
def answer(answers: SlotSets | SlotNumbers, request: int) -> Any:
    return answers.distinct[answers.of_request[request]]


@inline
def contains(slots: SlotSet, row: int) -> bool:
    return bool(slots[row >> 6] >> (row & 63) & 1)


@inline
def is_empty(slots: SlotSet) -> bool:
    members = 0
    for at in range(len(slots)):
        members |= slots[at]
    return members == 0


@inline
def remove(slots: SlotSet, row: int) -> None:
    slots[row >> 6] &= ~(1 << (row & 63))


@inline
def passes_limit(weight: float, used: float, limit: float) -> bool:
    """HTCondor's limit test. Any positive limit buys a first slot, of any weight."""
    return (used + weight <= limit) | ((used <= 0) & (limit > 0))


@inline
def find_within_limit(weights: Reals, max_weight: float, used: float, limit: float, found: SlotSet) -> None:
    all_pass = passes_limit(max_weight, used, limit)
    for at in range(len(found)):
        word, part = -1 if all_pass else 0, weights[64 * at : 64 * at + 64]
        for bit in range(0 if all_pass else len(part)):
            word |= int(used + part[bit] <= limit) << bit
        found[at] = word


@inline
def find_other_than(labels: Integers, label: int, found: SlotSet) -> None:
    for at in range(len(found)):
        word, part = 0, labels[64 * at : 64 * at + 64]
        for bit in range(len(part)):
            word |= int(part[bit] != label) << bit
        found[at] = word

"""The resources that a slot has, and how much of each."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Final, TypeAlias

from classad.interpreter import evaluate
from classad.model import Attributes, Environment, Expr, Literal, as_finite_number
from matchmaker.config import Policy

Amounts: TypeAlias = dict[str, int | float]
"""An amount of each resource, by the name of its attribute in a slot ad, such as `Cpus` or `GPUs`."""

STANDARD_RESOURCES: Final = ("Cpus", "Memory", "Disk")


@lru_cache(maxsize=256)
def parse_resource_names(machine_resources: str) -> tuple[str, ...]:
    """Return the names in a `MachineResources` string, less swap, which is not divided among slots."""
    names = {name.lower(): name for name in re.findall(r"[^\s,]+", machine_resources)}
    return tuple(
        name for key, name in names.items() if key != "swap" and name.isidentifier() and name.isascii()
    )


@lru_cache(maxsize=256)
def possible_resources(machine_resources: str) -> tuple[str, ...]:
    """Return the standard resources and the listed ones. An ad that lists none may still have GPUs."""
    listed = parse_resource_names(machine_resources or "GPUs")
    return *STANDARD_RESOURCES, *(name for name in listed if name.title() not in STANDARD_RESOURCES)


def listed_resources(slot: Attributes) -> str | None:
    """Return the slot's `MachineResources`, if that is a string."""
    tree = slot.get("machineresources")
    listed = tree.value if type(tree) is Literal else tree and evaluate(tree, slot)
    return listed if isinstance(listed, str) else None


def resource_names(slot: Attributes) -> list[str]:
    """Return the resources that a slot has."""
    names = possible_resources(listed_resources(slot) or "")
    return [name for name in names if slot.get(name.lower()) is not None]


def resource_amounts(slot: Attributes, environment: Environment) -> Amounts:
    """Return how much a slot has of each resource. For a partitionable slot, that is what is not yet carved."""
    return {
        name: evaluate_amount(tree, slot, None, environment) or 0
        for name in possible_resources(listed_resources(slot) or "")
        if (tree := slot.get(name.lower())) is not None
    }


def own_amount(ad: Attributes, name: str, environment: Environment) -> int | float:
    """Return the value of one of a slot's or a job's attributes, or 0 if that is no number."""
    return evaluate_amount(ad.get(name.lower()), ad, None, environment) or 0


def asks_for_more_than(left: Amounts, job: Attributes, slot: Attributes, environment: Environment) -> bool:
    """Return whether the job, matched with the slot, requests more of some resource than these amounts."""
    for name, amount in left.items():
        if (evaluate_amount(job.get(f"request{name.lower()}"), job, slot, environment) or 0) > amount:
            return True
    return False


def slot_weight(slot: Attributes, policy: Policy, environment: Environment) -> float:
    """Return what one slot counts for in usage. The negotiator works out the same for all slots at once."""
    own = None if policy.forces_slot_weight else slot.get("slotweight")
    weight = evaluate_amount(own or policy.slot_weight, slot, None, environment)
    return weight if policy.weighs_slots and weight is not None and weight >= 0 else 1


def evaluate_amount(
    tree: Expr | None, my: Attributes, target: Attributes | None, environment: Environment
) -> int | float | None:
    """Return the value of `tree` if it is a finite number, and otherwise None."""
    if tree is None:
        return None
    value = tree.value if type(tree) is Literal else evaluate(tree, my, target, environment)
    if type(value) is int:
        return value
    number = as_finite_number(value)
    return None if number is None else as_amount(number)


def as_amount(number: float) -> int | float:
    """Return a whole number as an integer, which is how a startd advertises it."""
    return int(number) if number == int(number) else number

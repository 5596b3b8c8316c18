"""Carving a dynamic slot out of a partitionable one, as the startd does when a schedd claims it for a job."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Container, Mapping
from typing import Final

from classad import InputError
from classad.interpreter import evaluate
from classad.model import UNDEFINED, Attributes, Datum, Environment, Expr
from matchmaker.config import Config
from matchmaker.machine.claims import slot_accepts
from matchmaker.machine.overlay import Overlay
from matchmaker.machine.resources import (
    STANDARD_RESOURCES,
    Amounts,
    as_amount,
    evaluate_amount,
    listed_resources,
    parse_resource_names,
    resource_amounts,
)
from matchmaker.machine.startd_configs import StartdConfigs

PARTITIONABLE_ONLY: Final = ("PartitionableSlot", "NumDynamicSlots")
"""The attributes of a partitionable slot that its dynamic slots do not inherit."""

_LISTED_FOR_EACH_CHILD: Final = (
    *("Name", "State", "Activity", "RemoteUser", "RemoteOwner", "AccountingGroup"),
    *("CurrentRank", "EnteredCurrentState", "RetirementTimeRemaining"),
)

# In the startd's order, in which each sees the requests that those before it have modified.
_MODIFIER_KNOBS: Final = {
    name: f"MODIFY_REQUEST_EXPR_REQUEST{name.upper()}" for name in ("cpus", "disk", "memory")
}


def with_readable_modifiers(config: Config) -> tuple[Config, list[InputError]]:
    """Return the config with the default in place of each modifier that cannot be read, and the errors of those.

    One may depend on what a startd detects, such as `$(DETECTED_MEMORY)`, which a snapshot does not show.
    """
    errors, defaults = [], Config(config.version)
    for knob in _MODIFIER_KNOBS.values():
        try:
            config.for_subsystem("STARTD").expression(knob)
        except InputError as error:
            errors.append(error)
            config = config.with_values({f"STARTD.{knob}": defaults.get(knob)}, "<default>")
    return config, errors


class Carver:
    """Decides how large a dynamic slot a job gets, under a startd's `MODIFY_REQUEST_EXPR_*` knobs."""

    def __init__(self, startds: StartdConfigs, environment: Environment) -> None:
        config = startds.distinct()[0]
        self._environment = environment
        self._must_modify = config.boolean("MUST_MODIFY_REQUEST_EXPRS")
        self._modifiers = {
            f"request{name}": tree
            for name, knob in _MODIFIER_KNOBS.items()
            if (tree := config.expression(knob))
        }

    def all_modifiers(self) -> list[Expr]:
        return list(self._modifiers.values())

    def size_for(self, pslot: Attributes, job: Attributes) -> Amounts | None:
        """Return the amounts that the job's dynamic slot would have, or None if it cannot have one.

        The job's requests are modified (by default, rounded up) only if the slot still takes it afterwards.
        The dynamic slot has to accept the job too.
        """
        free = resource_amounts(pslot, self._environment)
        modified = self._with_modified_requests(job, pslot)
        for request in (modified,) if self._must_modify or modified is job else (modified, job):
            size = self._requested(free, pslot, request)
            fits = all(0 <= amount <= free[name] for name, amount in size.items())
            if fits and slot_accepts(pslot, request, self._environment):
                return size if slot_accepts(_as_dynamic(pslot, size), request, self._environment) else None
        return None

    def _with_modified_requests(self, job: Attributes, pslot: Attributes) -> Attributes:
        request = job
        changes: dict[str, int] = {}
        for name, tree in self._modifiers.items():
            amount = evaluate_amount(tree, request, pslot, self._environment)
            if amount is not None and int(amount) != self._request(name, job, pslot):
                changes[name] = int(amount)
                request = Overlay(job, changes)
        return request

    def _requested(self, resources: Collection[str], pslot: Attributes, job: Attributes) -> Amounts:
        """Return what the job takes of each resource. An amount that is no number is -1, which never fits."""
        if has_consumption_policy(pslot):
            return self._consumed(resources, pslot, job)
        size: Amounts = {}
        for name in resources:
            attribute = f"request{name.lower()}"
            amount = self._request(attribute, job, pslot)
            if name not in STANDARD_RESOURCES:
                size[name] = max(0, amount or 0)
            elif amount is not None:
                size[name] = max(1, int(amount))
            else:
                size[name] = 1 if name == "Cpus" or job.get(attribute) is None else -1
        return size

    def _consumed(self, resources: Collection[str], pslot: Attributes, job: Attributes) -> Amounts:
        requests = (f"request{name.lower()}" for name in resources)
        job = Overlay(job, {name: 0 for name in requests if job.get(name) is None})
        policies = {name: pslot.get(f"consumption{name.lower()}") for name in resources}
        return {
            name: evaluate_amount(tree, pslot, job, self._environment) or 0 for name, tree in policies.items()
        }

    def _request(self, name: str, job: Attributes, pslot: Attributes) -> int | float | None:
        return evaluate_amount(job.get(name), job, pslot, self._environment)


def _as_dynamic(pslot: Attributes, size: Amounts) -> Overlay:
    return Overlay(pslot, {**dict.fromkeys(PARTITIONABLE_ONLY, UNDEFINED), **dynamic_slot_attributes(size)})


def consumption_attributes(machine_resources: str) -> list[str]:
    """Return the attributes that a slot must all have for its consumption policy to apply, in lower case."""
    return [f"consumption{name.lower()}" for name in parse_resource_names(machine_resources)]


def has_consumption_policy(pslot: Attributes) -> bool:
    needed = consumption_attributes(listed_resources(pslot) or "")
    return bool(needed) and all(pslot.get(name) is not None for name in needed)


def after_carving(pslot: Attributes, size: Mapping[str, float], environment: Environment) -> Amounts:
    """Return the amounts that a partitionable slot has left once a dynamic slot of this size is carved."""
    return _adjusted(pslot, size, -1, environment)


def after_return(pslot: Attributes, size: Mapping[str, float], environment: Environment) -> Amounts:
    """Return the amounts that a partitionable slot has once a dynamic slot of this size is given back."""
    return _adjusted(pslot, size, 1, environment)


def _adjusted(pslot: Attributes, size: Mapping[str, float], sign: int, environment: Environment) -> Amounts:
    adjusted: Amounts = {}
    for name, amount in size.items():
        free = evaluate_amount(pslot.get(name.lower()), pslot, None, environment) or 0
        adjusted[name] = as_amount(free + sign * amount)
    return adjusted


def dynamic_slot_name(pslot_name: str, taken: Container[str]) -> str:
    """Return the first of `slot1_1@host`, `slot1_2@host`, ... that is not taken."""
    stem, at, host = pslot_name.partition("@")
    names = (f"{stem}_{number}{at}{host}" for number in itertools.count(1))
    return next(name for name in names if name not in taken)


def parent_slot_name(dslot_name: str) -> str:
    """Return `slot1@host` for `slot1_7@host`. Any other name is returned as it is."""
    return re.sub(r"^([^@]*)_\d+(?=@|$)", r"\1", dslot_name)


def dynamic_slot_attributes(size: Mapping[str, float], name: str | None = None) -> dict[str, str | float]:
    """Return the attributes in which a new dynamic slot differs from its partitionable slot."""
    attributes: dict[str, str | float] = {"DynamicSlot": True, "SlotType": "Dynamic"}
    if name is not None:
        attributes["Name"] = name
        if (number := name.partition("@")[0].rpartition("_")[2]).isdecimal():
            attributes["DSlotId"] = int(number)
    for resource, amount in size.items():
        attributes[resource] = attributes[f"TotalSlot{resource}"] = amount
    return attributes


def child_lists(
    resources: Collection[str], children: Collection[Attributes], environment: Environment
) -> dict[str, list[Datum]]:
    """Return a partitionable slot's `Child*` lists, from which the negotiator picks dynamic slots to preempt."""

    def value(child: Attributes, name: str) -> Datum:
        tree = child.get(name.lower())
        return UNDEFINED if tree is None else evaluate(tree, child, None, environment)

    return {
        f"Child{name}": [value(child, name) for child in children]
        for name in (*_LISTED_FOR_EACH_CHILD, *resources)
    }

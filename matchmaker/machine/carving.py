"""A startd's answer to a claim on a partitionable slot: what the job's dynamic slot gets, or why there is none."""

from __future__ import annotations

import enum
import math
from collections.abc import Collection
from functools import cache, partial
from typing import Final, NamedTuple

from classad import InputError
from classad.interpreter import evaluate
from classad.model import Attributes, Environment, Expr, as_finite_number
from matchmaker.config import Config, Dialect
from matchmaker.machine.allocation import Allocation
from matchmaker.machine.claims import slot_accepts
from matchmaker.machine.devices import available_by_resource, suitable_devices
from matchmaker.machine.hypothetical import HypotheticalDslot
from matchmaker.machine.overlay import Changes, Overlay
from matchmaker.machine.remembered import Remembered
from matchmaker.machine.resources import (
    STANDARD_RESOURCES,
    Amounts,
    evaluate_amount,
    listed_resources,
    own_amount,
    parse_resource_names,
    resource_amounts,
)
from matchmaker.machine.startd_configs import SlotConfig, StartdConfigs, startd_dialect

# In the startd's order, in which each sees the requests that those before it have modified.
_MODIFIER_KNOBS: Final = {
    f"request{name}": f"MODIFY_REQUEST_EXPR_REQUEST{name.upper()}" for name in ("cpus", "disk", "memory")
}
_MIN_DISK_PADDING: Final = 1024  # KiB


class Refusal(enum.Enum):
    """Why a startd turns down a claim on a partitionable slot. Each value says so, after "because"."""

    REQUIREMENTS = "what is left of the slot does not accept the job"
    END_OF_DRAIN = "the machine drains, and has no job left to wait for"
    BAD_REQUEST = "the job asks for no core, or for an amount that is not a number"
    DEVICES = "too few of its free devices meet the job's requirement on them"
    PREEMPTED_DEVICES = "it does not yet count the devices of the jobs that it has just evicted"
    DYNAMIC_SLOT = "the dynamic slot that it would carve does not accept the job"


class RequestModifiers(NamedTuple):
    """A slot's `MODIFY_REQUEST_EXPR_*`, by the request that each changes, and its `MUST_MODIFY_REQUEST_EXPRS`.

    One may depend on what a startd detects, such as `$(DETECTED_MEMORY)`, which a snapshot does not show. Its
    default then stands in, and `unreadable` has the error.
    """

    trees: dict[str, Expr]
    forced: bool
    unreadable: list[InputError]


class _Terms(NamedTuple):
    """The requests of a job that a startd modifies, whether it insists on that, and its dialect."""

    modified: dict[str, int]
    forced: bool
    dialect: Dialect


class Carver:
    """Decides what a job gets of a partitionable slot, under the config of that slot's startd."""

    def __init__(self, startds: StartdConfigs, environment: Environment) -> None:
        self._startds = startds
        self._environment = environment
        self._terms = cache(
            lambda config: Remembered(partial(_terms, config, request_modifiers(config)), environment)
        )
        self._offers_leftovers = cache(lambda config: config.boolean("CLAIM_PARTITIONABLE_LEFTOVERS"))

    def size_for(self, pslot: Attributes, job: Attributes) -> Allocation | None:
        """Like `allocate`, but return None for any refusal."""
        answer = self.allocate(pslot, job)
        return answer if isinstance(answer, Allocation) else None

    def allocate(
        self, pslot: Attributes, job: Attributes, config: SlotConfig | None = None
    ) -> Allocation | Refusal:
        """Return what the job's dynamic slot would have. `config` is the slot's, if the caller has it at hand.

        The job's requests are modified (by default, rounded up) only if the slot still takes it afterwards.
        """
        environment = self._environment
        changes, forced, dialect = self._terms(config or self._startds.of_slot(pslot))(pslot, job)
        free, modified = resource_amounts(pslot, environment), Overlay(job, changes) if changes else job
        for request in (modified,) if forced or modified is job else (modified, job):
            if slot_accepts(pslot, request, environment):
                if (amounts := self._requested(free, pslot, request)) is None:
                    return Refusal.BAD_REQUEST
                # A real slot's Requirements see to this, and a hand-written one's may not.
                if all(amount <= free[name] for name, amount in amounts.items()):
                    return self._bind(pslot, request, amounts, dialect)
        return Refusal.REQUIREMENTS

    def overlooks_devices(self, pslot: Attributes, before: Changes, job: Attributes) -> bool:
        """Return whether a slot that has just preempted for a job refuses it. `before` were its `free_devices`.

        The startd counts its devices only at the next update, so its `Requirements` do not see the victims'.
        """
        return (
            bool(before)
            and not slot_accepts(Overlay(pslot, before), job, self._environment)
            and slot_accepts(pslot, job, self._environment)
        )

    def sends_leftovers(self, pslot: Attributes, config: SlotConfig | None = None) -> bool:
        """Return whether the startd answers a claim with what is left of the slot, for the schedd to fill."""
        config = config or self._startds.of_slot(pslot)
        return self._offers_leftovers(config.config) or has_consumption_policy(pslot)

    def _requested(self, resources: Collection[str], pslot: Attributes, job: Attributes) -> Amounts | None:
        """Return how much the job takes of each resource, in whole units; None if that makes no slot."""
        if has_consumption_policy(pslot):
            consumed = self._consumed(resources, pslot, job).items()
            return {
                name: max(int(amount), 1 if name in ("Cpus", "Memory") else 0) for name, amount in consumed
            }
        amounts: Amounts = {}
        for name in resources:
            key = f"request{name.lower()}"
            amount = evaluate_amount(job.get(key), job, pslot, self._environment)
            if name not in STANDARD_RESOURCES:
                amounts[name] = max(0, int(amount or 0))
            elif amount is None and (name == "Cpus" or job.get(key) is None):
                amounts[name] = 1
            elif amount is None or (name == "Cpus" and amount < 1):
                return None
            else:
                amounts[name] = max(1, int(amount))
        return amounts

    def _consumed(self, resources: Collection[str], pslot: Attributes, job: Attributes) -> Amounts:
        requests = (f"request{name.lower()}" for name in resources)
        job = Overlay(job, {name: 0 for name in requests if job.get(name) is None})
        policies = {name: pslot.get(f"consumption{name.lower()}") for name in resources}
        return {
            name: evaluate_amount(tree, pslot, job, self._environment) or 0 for name, tree in policies.items()
        }

    def _bind(
        self, pslot: Attributes, job: Attributes, amounts: Amounts, dialect: Dialect
    ) -> Allocation | Refusal:
        """Pick the devices for a dynamic slot of this size, and ask that slot whether it takes the job."""
        environment, consumes = self._environment, has_consumption_policy(pslot)
        devices = {}
        for name, free in available_by_resource(pslot, amounts).items():
            # Under a consumption policy the startd does not read the job's requirement on devices.
            suitable = free if consumes else suitable_devices(pslot, name, free, job, environment)
            if len(suitable) < (count := int(amounts[name])):
                return Refusal.DEVICES
            devices[name] = suitable[:count]
        if consumes:
            job = _with_consumed_requests(job, amounts)
        if dialect.pads_dynamic_slot_disk and "Disk" in amounts:
            amounts["Disk"] = _padded_disk(amounts["Disk"], own_amount(pslot, "TotalDisk", environment))
        allocation = Allocation(amounts, devices)
        accepted = slot_accepts(HypotheticalDslot(pslot, allocation), job, environment)
        return allocation if accepted else Refusal.DYNAMIC_SLOT


def _terms(
    config: SlotConfig,
    modifiers: RequestModifiers,
    pslot: Attributes,
    job: Attributes,
    environment: Environment,
) -> _Terms:
    dialect, request = startd_dialect(pslot, config), job
    changes: dict[str, int] = {}
    for name, tree in modifiers.trees.items():
        value = evaluate(tree, request, pslot, environment)
        amount = as_finite_number(value) if dialect.takes_real_modifiers or type(value) is int else None
        if amount is not None and int(amount) != evaluate_amount(job.get(name), job, pslot, environment):
            changes[name] = int(amount)
            request = Overlay(job, changes)
    return _Terms(changes, modifiers.forced, dialect)


def _padded_disk(requested: float, total: float) -> int:
    """Return the disk of a startd that keeps it as a fraction of the total, and adds a little against rounding."""
    padded = requested + max(_MIN_DISK_PADDING, total / 2**20)
    return math.ceil(total * (padded / total) if total > 0 else padded)


def _with_consumed_requests(job: Attributes, consumed: Amounts) -> Attributes:
    """Return the job as a startd with a consumption policy shows it to the new dynamic slot."""
    request = Overlay(job, {})
    for name, amount in consumed.items():
        if (original := job.get(key := f"request{name.lower()}")) is not None:
            request.update({key: amount, f"_cp_orig_{key}": original})
    return request


def request_modifiers(config: SlotConfig) -> RequestModifiers:
    trees, errors = {}, []
    for request, knob in _MODIFIER_KNOBS.items():
        try:
            tree = config.expression(knob)
        except InputError as error:
            errors.append(error)
            tree = Config(config.config.version).expression(knob)
        if tree is not None:
            trees[request] = tree
    return RequestModifiers(trees, config.config.boolean("MUST_MODIFY_REQUEST_EXPRS"), errors)


def consumption_attributes(machine_resources: str) -> list[str]:
    """Return the attributes that a slot must all have for its consumption policy to apply, in lower case."""
    return [f"consumption{name.lower()}" for name in parse_resource_names(machine_resources)]


def has_consumption_policy(pslot: Attributes) -> bool:
    if pslot.get("consumptioncpus") is None:  # nearly always, and quicker to see
        return False
    needed = consumption_attributes(listed_resources(pslot) or "")
    return bool(needed) and all(pslot.get(name) is not None for name in needed)

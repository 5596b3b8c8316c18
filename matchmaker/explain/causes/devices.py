"""Looking inside `RequireGPUs` and the like: which part of it the pool's devices fail, and by how much."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Final, NamedTuple

from classad.columnar import to_indices
from classad.interpreter import evaluate, external_names
from classad.model import (
    ERROR,
    Attributes,
    Binary,
    Call,
    Datum,
    Expr,
    ListExpr,
    Literal,
    Ref,
    Select,
    conjuncts,
    is_true,
    names_in,
    own_attribute,
    walk,
    without_parens,
)
from classad.syntax import parse, show, unparse_spaced
from matchmaker.explain.causes.machines import EmptyMachines
from matchmaker.explain.causes.spelling import probably_meant, renamed
from matchmaker.explain.explanation import UnknownName
from matchmaker.explain.wording import is_number, listed
from matchmaker.machine import STANDARD_RESOURCES, Device, Overlay, available_devices

_IN_ONE_DEVICE: Final = parse("evalInEachContext(MY.Asked, TARGET.OneDevice)[0]")
_IDS: Final = frozenset({"id", "deviceuuid", "devicepcibusid"})
_MIRRORED: Final = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Model(NamedTuple):
    """One of the devices that have the same properties, with its slot."""

    device: Device
    slot: Attributes


class DeviceTest(NamedTuple):
    """A job's clause with a call such as `countMatches(MY.RequireGPUs, TARGET.AvailableGPUs)`."""

    clause: Expr
    call: Expr
    resource: str
    condition: Expr


def device_test(clause: Expr, job: Attributes) -> DeviceTest | None:
    """Return what a clause of a job's asks of devices, if it counts some."""
    for node in walk(clause):
        match node:
            case Call(name, (condition, Ref(devices) | Select(_, devices))) if (
                name.lower() == "countmatches" and devices.lower().startswith("available")
            ):
                defined = job.get(own_attribute(condition) or "")
                return DeviceTest(clause, node, devices[len("available") :], defined or condition)
    return None


def device_tests(job: Attributes) -> list[DeviceTest]:
    """Return the tests of devices among the clauses of a job's `Requirements`."""
    clauses = conjuncts(requirements) if (requirements := job.get("requirements")) else []
    return [test for clause in clauses if (test := device_test(clause, job))]


def properties_of(device: Device) -> tuple[tuple[str, Expr], ...]:
    """Return what makes a device one model and not another."""
    record = device.properties
    pairs = zip(record.names, record.values, strict=True) if record else ()
    return tuple(pair for pair in pairs if pair[0].lower() not in _IDS)


class DeviceCensus:
    """The models of device that a pool has, busy or not."""

    def __init__(self, machines: EmptyMachines) -> None:
        self._machines = machines
        self._models = cache(self._find_models)

    def models(self, resource: str, condition: Expr) -> list[Model]:
        """Return a device of each kind that a condition can tell apart."""
        return self._models(resource, by_id=not _IDS.isdisjoint(names_in(condition)))

    def _find_models(self, resource: str, *, by_id: bool) -> list[Model]:
        machines, models = self._machines, dict[object, Model]()
        has_some = machines.evaluator.against().true_rows(parse(f"size(Available{resource}) > 0"))
        for slot in map(machines.slots.row, to_indices(has_some & machines.all).tolist()):
            for device in available_devices(slot, resource) or ():
                if device.properties:
                    models.setdefault(
                        device.properties if by_id else properties_of(device), Model(device, slot)
                    )
        return list(models.values())

    def value(self, tree: Expr, job: Attributes, model: Model) -> Datum:
        """Evaluate a part of a job's test in one device, as the negotiator would."""
        slot = Overlay(model.slot, {"OneDevice": ListExpr((model.device.item,))})
        return evaluate(_IN_ONE_DEVICE, Overlay(job, {"Asked": tree}), slot, self._machines.environment)

    def errors(self, job: Attributes) -> Iterator[str]:
        """Yield the parts of the job's tests that are an error in every device."""
        for resource in set(self._machines.resources).difference(STANDARD_RESOURCES):
            if (condition := job.get(f"require{resource.lower()}")) and (
                models := self.models(resource, condition)
            ):
                for part in conjuncts(condition):
                    if all(self.value(part, job, model) is ERROR for model in models):
                        yield f"`{unparse_spaced(part)}` in its Require{resource} is an error in every device"

    def shortfall(self, test: DeviceTest, job: Attributes) -> str | None:
        """Say why no device of the pool passes a test. Return None if one does."""
        resource, models = test.resource, self.models(test.resource, test.condition)
        if not models:
            return f"no machine lists the properties of any {resource} in Available{resource}"
        if self._passes(test.condition, job, models):
            return None
        parts = list(conjuncts(test.condition))
        for part in parts:
            if not self._passes(part, job, models):
                return self._unmet(part, job, resource)
        return f"no {_one(resource)} meets {listed(f'`{unparse_spaced(part)}`' for part in parts)} together"

    def absent_properties(self, test: DeviceTest, job: Attributes) -> Iterator[UnknownName]:
        """Yield the names in a failing part of a test that neither a device nor the job has."""
        models = self.models(test.resource, test.condition)
        known = {name.lower(): name for model in models for name in _names(model)}
        for part in conjuncts(test.condition) if models else ():
            if self._passes(part, job, models):
                continue
            for name in external_names(part, job):
                if name.lower() not in known and name not in self._machines.slots:
                    likely = probably_meant(name, known.values())
                    helps = likely and self._passes(renamed(part, name, likely), job, models)
                    # Beside a property, as in `Capability >= GPUsMinCapability`, it is a bound of the job's.
                    is_bound = not helps and not known.keys().isdisjoint(names_in(part))
                    yield UnknownName(name, "job" if is_bound else "devices", likely if helps else None)

    def _passes(self, tree: Expr, job: Attributes, models: list[Model]) -> bool:
        return any(is_true(self.value(tree, job, model)) for model in models)

    def _unmet(self, part: Expr, job: Attributes, resource: str) -> str:
        """Say how near the devices come to a part such as `Capability >= GPUsMinCapability`."""
        models, text = self.models(resource, part), unparse_spaced(part)
        known = {name.lower() for model in models for name in _names(model)}
        match without_parens(part):
            case Binary(op, Ref(name) as property_, bound) if name.lower() in known:
                pass
            case Binary(op, bound, Ref(name) as property_) if name.lower() in known:
                op = _MIRRORED.get(op, op)
            case _:
                return f"no {_one(resource)} meets `{text}`"
        wanted = show(self.value(bound, job, models[0]), old=True)
        if wanted == "undefined":
            return f"no {_one(resource)} meets `{text}`, as `{unparse_spaced(bound)}` is undefined"
        wants = f"it wants {resource} with {name} {op} {wanted}"
        if type(without_parens(bound)) is not Literal:
            wants += f" (`{text}`)"
        values = [self.value(property_, job, model) for model in models]
        numbers = list(filter(is_number, values))
        if numbers and op in _MIRRORED:
            which, nearest = ("best", max(numbers)) if op.startswith(">") else ("least", min(numbers))
            return f"{wants}, and the {which} {_one(resource)} has {nearest}"
        return f"{wants}, and the pool's have {listed(sorted({show(value, old=True) for value in values}), 'or')}"


def _names(model: Model) -> tuple[str, ...]:
    return model.device.properties.names if model.device.properties else ()


def _one(resource: str) -> str:
    return "GPU" if resource.lower() == "gpus" else f"device of {resource}"

"""Telling a job whose own ad is at fault from one that merely asks for what no machine has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Final

from classad.columnar import REQUIREMENTS, Side
from classad.interpreter import evaluate, external_names
from classad.model import ERROR, NUMBERS, UNDEFINED, Attributes, Call, Expr, Literal, conjuncts
from classad.syntax import show, unparse_spaced
from matchmaker.explain.annotation import annotate
from matchmaker.explain.causes.devices import DeviceCensus
from matchmaker.explain.causes.machines import EmptyMachines
from matchmaker.machine import STANDARD_RESOURCES

_NO_SLOT: Final[Attributes] = {}


def fault_in(
    job: Attributes, machines: EmptyMachines, devices: DeviceCensus, request: Mapping[str, Expr]
) -> str | None:
    """Say what is wrong with a job that no machine takes, if anything is. `request` is what its schedd sends."""
    return next(_faults(job, machines, devices, request), None)


def _faults(
    job: Attributes, machines: EmptyMachines, devices: DeviceCensus, request: Mapping[str, Expr]
) -> Iterator[str]:
    for resource in dict.fromkeys([*STANDARD_RESOURCES, *machines.resources]):
        if fault := _bad_request(resource, job, machines, request):
            yield fault
    if (requirements := job.get("requirements")) is None:
        yield "it has no Requirements"
        return
    pairing = machines.evaluator.against(request)
    if not pairing.true_rows(REQUIREMENTS, Side.OTHER):
        for clause in conjuncts(requirements):
            if machines.all and not machines.all & ~pairing.true_rows(_is_error(clause), Side.OTHER):
                origin = _origin(clause, job, machines.slots.row(0), machines)
                yield f"its Requirements are an error on every machine, since {origin}"
            elif type(clause) is Literal and type(clause.value) not in NUMBERS:
                yield f"its Requirements hold {unparse_spaced(clause)}, which is neither true nor false"
    yield from devices.errors(job)


def _bad_request(
    resource: str, job: Attributes, machines: EmptyMachines, request: Mapping[str, Expr]
) -> str | None:
    name = f"Request{resource}"
    tree = job.get(name.lower())
    value = UNDEFINED if tree is None else evaluate(tree, job, None, machines.environment)
    if type(value) in NUMBERS:
        return None
    if isinstance(value, str) and resource not in STANDARD_RESOURCES:
        return None  # a pattern for a resource that is a string
    if tree is None or (value is UNDEFINED and resource not in STANDARD_RESOURCES):
        mended = {**request, name.lower(): Literal(1 if resource in STANDARD_RESOURCES else 0)}
        if machines.matching(request) or not machines.matching(mended):
            return None
    if tree is None:
        return f"it has no {name}"
    if external_names(tree, job):  # it may be a number once there is a slot
        values, _ = machines.evaluator.against(job).values(tree, Side.OTHER).distinct()
        if any(type(each) in NUMBERS for each in values):
            return None
    if value is ERROR:
        return f"{name} is an error, since {_origin(tree, job, _NO_SLOT, machines)}"
    if value is UNDEFINED:
        absent = external_names(tree, job)
        return f"{name} is undefined" + (f", since there is no {' or '.join(absent)}" if absent else "")
    return f"{name} is {show(value, old=True)}, which is no number"


def _is_error(tree: Expr) -> Expr:
    return Call("isError", (tree,))


def _origin(tree: Expr, job: Attributes, slot: Attributes, machines: EmptyMachines) -> str:
    """Name the innermost part of an expression that is an error."""
    innermost, *parts = annotate(tree, job, slot, machines.environment)
    for part in parts:
        if part.depth <= innermost.depth:
            break
        if part.value == "error" and part.depth == innermost.depth + 1:
            innermost = part
    return f"`{innermost.text}` is one"

"""Rules for quantities in the wrong unit, and for times from the wrong clock."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Final, NamedTuple

from classad.builtins import RowKernel
from classad.model import Binary, Call, Conditional, Expr, Logical, Ref
from matchmaker.lint.analysis import (
    COMPARISON_OPS,
    ORDERING_OPS,
    STANDARD_JOB_ATTRS,
    attribute_name,
    builtin_called,
    is_unsatisfiable,
    standard_attribute,
    variables,
)
from matchmaker.lint.context import LintContext, UndeterminedKnob
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.rules.registry import rule

_BYTES_IN: Final = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20}
_WHOLE_MIB_ATTRIBUTES: Final = ("memoryusage", "requestmemory", "memory")
"""These may be reals in principle, but are integers in practice."""
_PLAUSIBLE_MIB: Final = {"RESERVED_DISK": (0, 999_999), "JOB_DEFAULT_REQUESTMEMORY": (33, 8e6)}
_UNIT_PRESERVING: Final = (
    RowKernel.TO_INTEGER,
    RowKernel.TO_REAL,
    RowKernel.FLOOR,
    RowKernel.CEILING,
    RowKernel.ROUND,
)
_KNOBS_ABOUT_ONE_JOB: Final = ("PREEMPTION_REQUIREMENTS", "PREEMPT", "WANT_HOLD", "MAXJOBRETIREMENTTIME")


class _Unit(NamedTuple):
    """The unit of a formula's value: an attribute's unit, and the factor by which it has been multiplied."""

    name: str
    factor: float = 1


_TIMESTAMP: Final = _Unit("timestamp")
_SECONDS: Final = _Unit("s")


def _constant_number(context: LintContext, formula: Expr) -> float | None:
    constant = context.ranges.constant_of(formula)
    return constant.low if constant and constant.type in ("integer", "real") else None


def _unit_of(context: LintContext, formula: Expr) -> _Unit | None:
    """Infer a formula's unit from those of its attributes; None if it has none, or none can be told."""
    match formula:
        case Ref("now"):
            return _TIMESTAMP
        case Ref(variable):
            # A slot has the job attributes that it copies, in the job's units.
            attribute = standard_attribute(variable) or STANDARD_JOB_ATTRS.get(attribute_name(variable))
            return _Unit(attribute.unit) if attribute and attribute.unit else None
        case Binary("*", left, right):
            return _scaled_unit(context, left, "*", right) or _scaled_unit(context, right, "*", left)
        case Binary("/", left, right):
            return _scaled_unit(context, left, "/", right)
        case Binary("-", left, right):
            return _unit_of_difference(context, left, right)
        case Binary("+" | "?:", left, right):
            first, second = _unit_of(context, left), _unit_of(context, right)
            return second if second == _TIMESTAMP else first or second
        case Conditional(_, then, otherwise):
            return _unit_of(context, then) or _unit_of(context, otherwise)
        case Call(_, (inner,)) if builtin := builtin_called(formula):
            return _unit_of(context, inner) if builtin.row_kernel in _UNIT_PRESERVING else None
    return None


def _scaled_unit(context: LintContext, quantity: Expr, op: str, scale: Expr) -> _Unit | None:
    if (factor := _constant_number(context, scale)) and (unit := _unit_of(context, quantity)):
        return _Unit(unit.name, abs(unit.factor * factor if op == "*" else unit.factor / factor))
    return None


def _unit_of_difference(context: LintContext, left: Expr, right: Expr) -> _Unit | None:
    first, second = _unit_of(context, left), _unit_of(context, right)
    if first == _TIMESTAMP and _constant_number(context, right) is None:
        if second is None:  # it may be a timestamp or a length of time
            return None
        return _SECONDS if second == _TIMESTAMP else _TIMESTAMP
    return None if second == _TIMESTAMP else first or second


def _operations(context: LintContext) -> Iterator[tuple[KnobValue, Binary, Binary]]:
    """Yield each comparison, sum, difference and quotient that the author wrote: its knob, node and formula."""
    for knob, node in context.each_node():
        if (
            type(node) is Binary
            and node.op in (*COMPARISON_OPS, "+", "-", "/")
            and knob.is_checkable(node)
            and type(formula := knob.formula(node)) is Binary
        ):
            yield knob, node, formula


@rule(
    "CA031",
    bad="SYSTEM_PERIODIC_HOLD = ResidentSetSize > RequestMemory",
    good="SYSTEM_PERIODIC_HOLD = ResidentSetSize > 2 * 1024 * RequestMemory",
)
def mixed_units(context: LintContext) -> Iterator[Finding]:
    """KiB meets MiB, a constant looks as if it were in another unit, or an integer division loses the answer.

    ResidentSetSize, ImageSize and all disk sizes are in KiB. Memory, RequestMemory, MemoryUsage and
    RESERVED_DISK are in MiB. Both 1000 and 1024 are accepted as the factor.
    """
    for knob, node, formula in _operations(context):
        left, right = _unit_of(context, formula.left), _unit_of(context, formula.right)
        limit = _constant_number(context, formula.right)
        if formula.op == "/":
            yield from _quotient_is_zero(context, knob, node, formula)
        elif left and right and left.name in _BYTES_IN and right.name in _BYTES_IN:
            yield from _sizes_in_different_units(knob, node, left, right)
        elif (
            formula.op in ORDERING_OPS
            and limit
            and 0 < limit < 1
            and _divides_integers(context, formula.left)
        ):
            message = f"{knob.quote(node.left)} divides integers, so it is never a fraction"
            yield Finding(knob.place(node), message, "wrap the dividend in `real()`")
        elif formula.op in (">", ">=") and limit and left and type(formula.left) is Ref:
            yield from _limit_in_another_unit(knob, node, left.name, limit)
    yield from _knobs_in_another_unit(context)


def _quotient_is_zero(
    context: LintContext, knob: KnobValue, node: Binary, quotient: Binary
) -> Iterator[Finding]:
    is_zero = _constant_number(context, quotient) == 0
    if is_zero and _divides_integers(context, quotient) and _constant_number(context, quotient.left):
        message = f"{knob.quote(node)} divides integers, and is 0"
        yield Finding(knob.place(node), message, "write one as a real, as in `2.0`")


def _divides_integers(context: LintContext, formula: Expr) -> bool:
    return (
        type(formula) is Binary
        and formula.op == "/"
        and all(_is_integer(context, side) for side in formula.children)
    )


def _is_integer(context: LintContext, formula: Expr) -> bool:
    if type(formula) is Ref and attribute_name(formula.name) in _WHOLE_MIB_ATTRIBUTES:
        return True
    return {interval.type for interval in context.ranges.values_of(formula)} - {"undefined"} == {"integer"}


def _sizes_in_different_units(knob: KnobValue, node: Binary, left: _Unit, right: _Unit) -> Iterator[Finding]:
    ratio = (_BYTES_IN[left.name] / left.factor) / (_BYTES_IN[right.name] / right.factor)
    ratio = max(ratio, 1 / ratio)
    # Within one unit, a factor below 1000 is a margin. The terms of a rank are weighted on purpose.
    suspicious_ratio = 1000 if left.name == right.name else 100
    if ratio >= suspicious_ratio and (node.op in COMPARISON_OPS or knob.value_type != "number"):
        yield Finding(
            knob.place(node),
            f"{knob.quote(node.left)} counts in {left.name} and {knob.quote(node.right)} in {right.name}, "
            f"so one side is about {ratio:,.0f} times too large",
            "multiply the MiB by 1024, or use MemoryUsage, which is in MiB",
        )


def _limit_in_another_unit(knob: KnobValue, node: Binary, unit: str, limit: float) -> Iterator[Finding]:
    """Report a limit on an attribute that is too small for KiB or too large for MiB."""
    if unit == "KiB" and 1 < limit <= 8192:
        amount = f"{limit / 1024:.3g} MiB"
    elif unit == "MiB" and limit >= 8e6:
        amount = f"{limit / 2**20:.3g} TiB"
    else:
        return
    message = f"{knob.quote(node.left)} is in {unit}, so this limit is {amount}"
    yield Finding(knob.place(node), message, f"give the limit in {unit}")


def _knobs_in_another_unit(context: LintContext) -> Iterator[Finding]:
    for name, (low, high) in _PLAUSIBLE_MIB.items():
        knob = context.knob(name)
        with suppress(UndeterminedKnob):
            if knob.is_authored and (size := context.number(name)) and not low <= size <= high:
                yield Finding(
                    knob.place(), f"{name} is in MiB, so this is {size / 1024:.3g} GiB", "give it in MiB"
                )


@rule(
    "CA032",
    bad="START = ClockMin > 1080 && ClockMin < 480",
    good="START = ClockMin > 1080 || ClockMin < 480",
)
def wrong_clock(context: LintContext) -> Iterator[Finding]:
    """A time comes from the wrong clock, or a range is empty.

    EnteredCurrentState dates the claim, which can span several jobs; the job's own clock is TotalJobRunTime.
    RemoteWallClockTime adds up all attempts. A timestamp is no age.
    """
    yield from _clocks_of_more_than_one_run(context)
    yield from _timestamps_as_ages(context)
    yield from _empty_ranges(context)


def _clocks_of_more_than_one_run(context: LintContext) -> Iterator[Finding]:
    for knob, reference in context.each_reference():
        if reference.name == "enteredcurrentstate" and _takes_claim_for_job(context, knob, reference.node):
            message = "EnteredCurrentState dates the claim, which can span several jobs, and not the job"
            yield Finding(knob.place(reference.node), message, "for the job's age, use TotalJobRunTime")
        elif reference.name == "remotewallclocktime" and knob.name in (
            "SYSTEM_PERIODIC_HOLD",
            "SYSTEM_PERIODIC_REMOVE",
        ):
            yield Finding(
                knob.place(reference.node),
                "RemoteWallClockTime adds up all of a job's attempts",
                "for this run alone, use `time() - JobCurrentStartDate`",
                severity="note",
            )


def _takes_claim_for_job(context: LintContext, knob: KnobValue, node: Expr) -> bool:
    """Return whether a reference to EnteredCurrentState seems to stand for the start of the job."""
    if knob.name not in _KNOBS_ABOUT_ONE_JOB or "slot.state" in variables(knob.formula()):
        return False
    one_job_per_claim = context.knob("CLAIM_WORKLIFE").source.strip() == "0"
    # Older configs define HTCondor's StateTimer themselves, and that name says what it measures.
    is_state_timer = any(use.name.lower() == "statetimer" for use in knob.macro_uses(node))
    return not one_job_per_claim and not is_state_timer


def _timestamps_as_ages(context: LintContext) -> Iterator[Finding]:
    for knob, node, formula in _operations(context):
        if formula.op not in ORDERING_OPS:
            continue
        units = {_unit_of(context, side) for side in formula.children}
        limit = _constant_number(context, formula.right)
        limit_is_an_age = limit is not None and 1 < limit < 1e8
        if _TIMESTAMP in units and (limit_is_an_age or _SECONDS in units):
            message = f"{knob.quote(node)} compares a timestamp with a length of time"
            yield Finding(knob.place(node), message, "subtract the timestamp from `time()` first")


def _empty_ranges(context: LintContext) -> Iterator[Finding]:
    for knob, node in context.each_node():
        if type(node) is not Logical or node.op != "&&" or not knob.is_checkable(node):
            continue
        if any(map(_contradict_each_other, _comparisons_by_term(context, map(knob.formula, node.operands)))):
            yield Finding(
                knob.place(node),
                f"{knob.quote(node)} is never true: no value passes all of these tests",
                "for a range that wraps around, or for alternatives, use `||`",
            )


def _comparisons_by_term(context: LintContext, tests: Iterable[Expr]) -> list[list[Expr]]:
    """Group the comparisons among some tests by the side that is not constant."""
    by_term: dict[Expr, list[Expr]] = {}
    for test in tests:
        if type(test) is Binary and test.op in COMPARISON_OPS:
            term = test.right if context.ranges.constant_of(test.left) else test.left
            by_term.setdefault(term, []).append(test)
    return list(by_term.values())


def _contradict_each_other(tests: list[Expr]) -> bool:
    """Return whether each test can be true alone, but not all together."""
    return (
        len(tests) > 1
        and is_unsatisfiable(Logical("&&", tuple(tests)))
        and not any(map(is_unsatisfiable, tests))
    )

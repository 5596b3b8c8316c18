"""Rules for sizes and lengths of time in the wrong unit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from classad.model import Binary, Call, Conditional, Expr, Literal, Logical, Paren, Ref, without_parens
from classad.syntax import walk
from matchmaker.lint.analysis import (
    COMPARISON_OPS,
    ORDERING_OPS,
    SECONDS,
    Unit,
    alternatives,
    attribute_name,
    standard_attribute,
    variables,
)
from matchmaker.lint.context import LintContext, UndeterminedKnob
from matchmaker.lint.facts import Operation, Quantities, ends_jobs
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import spell_duration
from matchmaker.lint.rules.registry import rule

_WHOLE_MIB_ATTRIBUTES: Final = ("memoryusage", "requestmemory", "memory")
"""These may be reals in principle, but are integers in practice."""
_PLAUSIBLE_MIB: Final = {"RESERVED_DISK": (0, 999_999), "JOB_DEFAULT_REQUESTMEMORY": (33, 8e6)}
_UNIT_OF_REQUEST: Final = {"REQUESTMEMORY": Unit("MiB"), "REQUESTDISK": Unit("KiB")}
"""The unit of each knob whose name ends like this."""
_RUN_TIMES: Final = {"slot.totaljobruntime", "slot.jobstart"}
_DAYS_IN_HOURS: Final = frozenset({24, 36, 48, 72, 96, 144, 168, 336})
"""Nobody would choose these as numbers of seconds or minutes."""
_RUN_TIME_KNOBS: Final = ("MAXJOBRETIREMENTTIME", "ALLOWEDJOBDURATION", "ALLOWEDEXECUTEDURATION")
"""The endings, without underscores, of the knobs and commands that give a job's run time."""
_MIB: Final = 1 << 10
_TIB: Final = 1 << 30
"""Both in KiB."""


@rule(
    "CA031",
    bad="SYSTEM_PERIODIC_HOLD = ResidentSetSize > RequestMemory",
    good="SYSTEM_PERIODIC_HOLD = ResidentSetSize > 2 * 1024 * RequestMemory",
)
def mixed_units(context: LintContext) -> Iterator[Finding]:
    """KiB meets MiB or seconds meet hours, a constant looks as if in another unit, or a division loses the answer.

    ResidentSetSize, ImageSize and all disk sizes are in KiB. Memory, RequestMemory, MemoryUsage and
    RESERVED_DISK are in MiB. Both 1000 and 1024 are accepted as the factor. HTCondor's times are in seconds, and
    a custom attribute is taken to be in the unit that ends its name, as WantHours and LimitGB do.
    """
    for operation in context.shared(Quantities).operations:
        if operation.op == "/":
            yield from _quotient_is_zero(context, operation)
        elif finding := _different_units(context, operation) or _wrong_limit(context, operation):
            yield finding
    yield from _alternatives_in_different_units(context)
    yield from _knobs_in_another_unit(context)


def _quotient_is_zero(context: LintContext, operation: Operation) -> Iterator[Finding]:
    knob, node, number = operation.knob, operation.node, context.shared(Quantities).constant_number
    quotient = knob.formula(node)
    if number(quotient) == 0 and _divides_integers(context, quotient) and number(operation.left):
        yield Finding(
            knob.place(node),
            f"{knob.quote(node)} divides integers, and is 0",
            "write one as a real, as in `2.0`",
        )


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


def _mismatch(first: Unit | None, second: Unit | None) -> str | None:
    """Say how two units differ, if that is by more than a margin would explain."""
    if not first or not second or not (ratio := first.ratio_to(second)):
        return None
    if first.is_size:
        is_mismatch = ratio >= (1000 if first.name == second.name else 100)
    else:
        is_mismatch = round(ratio) in (60, 3600) if first.name == second.name else ratio >= 20
    if not is_mismatch:
        return None
    units = f"both count in {first.name}" if first.name == second.name else f"{first.name} meet {second.name}"
    return f"{units}, so one is about {ratio:,.0f} times too large"


def _different_units(context: LintContext, operation: Operation) -> Finding | None:
    knob, unit_of = operation.knob, context.shared(Quantities).unit_of
    if operation.op not in COMPARISON_OPS and knob.value_type == "number":
        return None  # the terms of a rank are weighted on purpose
    if any(name.endswith("cpu") for side in (operation.left, operation.right) for name in variables(side)):
        return None  # CPU time is compared with any share of the run time
    left, right = operation.left, operation.right
    limit = context.shared(Quantities).constant_number(right)
    if type(left) is Binary and left.op == "/" and limit and not unit_of(left):
        dividend, divisor = left.children
        left, right = dividend, Binary("*", divisor, right)  # a / b > c is a > b * c
    if not (mismatch := _mismatch(unit_of(left), unit_of(right))):
        return None
    return Finding(
        knob.place(operation.node), f"in {knob.quote(operation.node)} {mismatch}", _advice(unit_of(left))
    )


def _advice(unit: Unit | None) -> str:
    if unit and unit.is_size:
        return "bring both to one unit: RequestMemory and MemoryUsage are in MiB, ResidentSetSize and disks in KiB"
    return "bring both to seconds"


def _alternatives_in_different_units(context: LintContext) -> Iterator[Finding]:
    """Report a guard that picks between units, as `MemoryUsage ?: ImageSize` does."""
    quantities = context.shared(Quantities)
    reported: set[int] = set()
    for knob, node in context.each_node():
        is_guard = type(node) in (Conditional, Call) or (type(node) is Binary and node.op == "?:")
        if (
            not is_guard
            or id(node) in reported
            or knob.name.upper().endswith("RANK")
            or not knob.is_checkable(node)
        ):
            continue
        units = {
            unit.name: unit for unit in map(quantities.unit_of, alternatives(knob.formula(node))) if unit
        }
        if len(units) == 2 and (mismatch := _mismatch(*units.values())):
            message = f"among the values of {knob.quote(node)} {mismatch}"
            yield Finding(knob.place(node), message, _advice(units.popitem()[1]))
            reported |= set(map(id, walk(node)))


def _wrong_limit(context: LintContext, operation: Operation) -> Finding | None:
    """Report a quantity that is compared with a constant that nobody would choose in its unit."""
    if operation.op not in ORDERING_OPS:
        return None
    knob, quantities = operation.knob, context.shared(Quantities)
    for side in operation.both_ways():
        unit, quantity = quantities.unit_of(side.left), knob.quote(side.left_node)
        for limit in filter(None, map(quantities.constant_number, alternatives(side.right))):
            if 0 < limit < 1 and _divides_integers(context, side.left):
                message = f"{quantity} divides integers, so it is never a fraction"
                return Finding(knob.place(side.node), message, "wrap the dividend in `real()`")
            if unit and (amount := _implausible_amount(side, unit.name, limit / unit.factor)):
                name = "seconds" if unit.name == SECONDS.name else unit.name
                subject = (
                    f"{quantity} is in {name}" if unit.factor == 1 else f"{quantity} is scaled from {name}"
                )
                advice = f"give the limit in {name}" if unit.factor == 1 else "check the factor and the limit"
                return Finding(knob.place(side.node), f"{subject}, so this limit is {amount}", advice)
    return None


def _implausible_amount(comparison: Operation, unit: str, limit: float) -> str | None:
    """Spell a limit in a unit that shows it to be absurd; None if it is not."""
    names = variables(comparison.left)
    if limit <= 1 or not any(map(standard_attribute, names)) or _shows_its_unit(comparison, unit):
        return None
    if unit in ("KiB", "MiB"):
        kib = limit if unit == "KiB" else limit * _MIB
        if kib >= _largest_plausible(" ".join(names)):
            return f"{kib / _TIB:,.1f} TiB"
        is_small = (
            kib <= _smallest_plausible(comparison, " ".join(names))
            and not _is_difference(comparison.left)
            and not _looks_for_tiny_jobs(comparison)
            and not _is_a_floor(comparison)
        )
        return f"{kib / _MIB:.3g} MiB" if is_small else None
    if unit == "minutes" and names == ["slot.clockmin"]:
        return f"{limit:g} minutes after midnight" if limit <= 24 or limit > 1440 else None
    if unit == SECONDS.name and (8e7 <= limit < 1e9 or _lacks_a_factor(comparison, limit)):
        return spell_duration(limit)
    return None


def _shows_its_unit(comparison: Operation, unit: str) -> bool:
    """Return whether the numbers around a limit show that its author knew the unit."""
    if unit == "minutes":  # another bound is past the 24th minute
        return any(type(node) is Literal and node.value in range(25, 1441) for node in comparison.knob.nodes)
    return unit == SECONDS.name and Literal(365) in walk(comparison.right_node)


def _is_a_floor(comparison: Operation) -> bool:
    """Return whether a small size only keeps tiny jobs or slots out of a rank, or out of the real limit beside it."""
    knob, name = comparison.knob, variables(comparison.left)[0]
    is_read_twice = sum(each.variable == name for each in knob.references()) > 1
    has_real_limit = is_read_twice and "job.requestmemory" in variables(knob.formula())
    return comparison.op.startswith(">") and (knob.name.upper().endswith("RANK") or has_real_limit)


def _is_difference(formula: Expr) -> bool:
    return any(type(node) is Binary and node.op == "-" for node in walk(formula))


def _largest_plausible(names: str) -> float:
    """Return, in KiB, a little less than what a few GiB become if they are given in the next smaller unit."""
    if "slot." in names and ("total" in names or "disk" in names or "virtual" in names):
        return 90 * _TIB if "disk" in names else 7.5 * _TIB
    return 9 * _TIB if "disk" in names else 3.8 * _TIB


def _smallest_plausible(comparison: Operation, names: str) -> float:
    """Return, in KiB, the largest limit that is surely a number of GiB or MiB, given in the next smaller unit."""
    if "imagesize" in names:
        return 8 * _MIB
    is_of_machine = names in ("slot.totalmemory", "slot.detectedmemory", "slot.totaldisk")
    return 256 * _MIB if is_of_machine or _caps_every_job(comparison) else 64 * _MIB


def _looks_for_tiny_jobs(comparison: Operation) -> bool:
    """Return whether a policy refuses or ends jobs that are too small, often to catch its users' wrong units."""
    name = comparison.knob.name.upper()
    if name.startswith("SUBMIT_REQUIREMENT"):
        return comparison.op.startswith(">")
    is_about_job = comparison.knob.my_ad == "job" and variables(comparison.left)[0].startswith("job.")
    return is_about_job and comparison.op.startswith("<")


def _caps_every_job(comparison: Operation) -> bool:
    """Return whether a comparison is all of a policy that ends, or refuses, each job above some size."""
    knob = comparison.knob
    if not knob.tree or without_parens(knob.tree) is not comparison.node:
        return False
    if knob.name.upper().startswith("SUBMIT_REQUIREMENT"):
        return comparison.op.startswith("<")
    return comparison.op.startswith(">") and ends_jobs(knob) and knob.name.upper().startswith("SYSTEM_")


def _lacks_a_factor(comparison: Operation, seconds: float) -> bool:
    """Return whether a limit in seconds looks like a number of minutes, hours or days."""
    knob, names = comparison.knob, variables(comparison.left)
    is_scaled = any(type(node) is Binary and node.op in ("*", "/") for node in walk(comparison.left))
    if not is_scaled and (seconds in _DAYS_IN_HOURS or _is_days_in_minutes(knob, comparison.right_node)):
        return True
    if not comparison.op.startswith(">") or seconds > 200 or seconds % 30 == 0:
        return False
    is_run_time = not _RUN_TIMES.isdisjoint(names)
    if knob.name == "PREEMPTION_REQUIREMENTS":
        return seconds <= 12 and seconds % 5 != 0 and (is_run_time or "slot.enteredcurrentstate" in names)
    if not ends_jobs(knob) or not knob.name.upper().startswith("SYSTEM_"):
        return ends_jobs(knob) and is_run_time
    # A site may well clear held jobs away within a minute or two.
    return "job.enteredcurrentstatus" not in names or seconds in (7, 14) or _is_about_running_jobs(comparison)


def _is_about_running_jobs(comparison: Operation) -> bool:
    """Return whether a comparison is joined by `&&` to `JobStatus == 2`."""
    knob = comparison.knob
    chains = (node.operands for node in knob.nodes if type(node) is Logical and node.op == "&&")
    beside = next(
        (each for each in chains if any(without_parens(one) is comparison.node for one in each)), ()
    )
    return any(
        Binary(op, Ref("job.jobstatus"), Literal(2)) in map(knob.formula, beside) for op in ("==", "=?=")
    )


def _is_days_in_minutes(knob: KnobValue, limit: Expr) -> bool:
    """Return whether a limit is a product such as `72 * 60` or `7 * 24 * 60`, which lacks another 60."""
    if type(without_parens(limit)) is not Binary:
        return False
    parts = [node for node in walk(limit) if type(node) is not Paren]
    factors = [node.value for node in parts if type(node) is Literal and type(node.value) is int]
    products = [node for node in parts if type(node) is Binary and node.op == "*"]
    if len(factors) + len(products) < len(parts) or [each for each in factors if each % 60 == 0] != [60]:
        return False
    says_minutes = any("min" in use.name.lower() for node in parts for use in knob.macro_uses(node))
    return not says_minutes and not _DAYS_IN_HOURS.isdisjoint(factors)


def _knobs_in_another_unit(context: LintContext) -> Iterator[Finding]:
    for knob in context.expressions:
        yield from _request_in_another_unit(context, knob)
        yield from _run_time_in_another_unit(context, knob)
    for name, (low, high) in _PLAUSIBLE_MIB.items():
        knob = context.knob(name)
        with suppress(UndeterminedKnob):
            if knob.is_authored and (size := context.number(name)) and not low <= size <= high:
                yield Finding(
                    knob.place(), f"{name} is in MiB, so this is {size / 1024:,.4g} GiB", "give it in MiB"
                )


def _run_time_in_another_unit(context: LintContext, knob: KnobValue) -> Iterator[Finding]:
    if not knob.name.upper().replace("_", "").endswith(_RUN_TIME_KNOBS) or not knob.known_tree:
        return
    seconds = context.shared(Quantities).constant_number(knob.formula())
    if seconds and (seconds in _DAYS_IN_HOURS or _is_days_in_minutes(knob, knob.known_tree)):
        message = f"{knob.name} is in seconds, so this is {spell_duration(seconds)}"
        yield Finding(knob.place(knob.tree), message, "give it in seconds: an hour is 3600")


def _request_in_another_unit(context: LintContext, knob: KnobValue) -> Iterator[Finding]:
    name = knob.name.upper().replace("_", "")
    wanted = next((unit for ending, unit in _UNIT_OF_REQUEST.items() if name.endswith(ending)), None)
    if not wanted or not knob.tree:
        return
    units = filter(None, map(context.shared(Quantities).unit_of, alternatives(knob.formula())))
    mismatches = [_mismatch(unit, wanted) for unit in units]
    if mismatches and all(mismatches):  # if only some are wrong, the guard between them is reported
        message = f"{knob.name} must be in {wanted.name}, and here {mismatches[0]}"
        yield Finding(knob.place(knob.tree), message, _advice(wanted))

"""Quantities in the wrong unit, and times from the wrong clock."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from classad.model import Binary, Call, Conditional, Expr, Logical, Ref
from matchmaker.lint.analysis.attributes import describe
from matchmaker.lint.analysis.formulas import COMPARISONS, ORDERINGS, variables
from matchmaker.lint.analysis.ranges import constant
from matchmaker.lint.analysis.refutation import impossible
from matchmaker.lint.context import Knob, Pool, Unknown
from matchmaker.lint.findings import Finding
from matchmaker.lint.rules.registry import rule

_BYTES = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20}
_COUNTED_IN_MIB = ("memoryusage", "requestmemory", "memory")


class Unit(NamedTuple):
    """An attribute's unit, and the factor by which it has been multiplied since."""

    name: str
    factor: float = 1


def _number(pool: Pool, tree: Expr) -> float | None:
    cell = constant(pool.ranges.of(tree))
    return cell.low if cell and cell.kind in ("integer", "real") else None


def unit_of(pool: Pool, tree: Expr) -> Unit | None:
    match tree:
        case Ref("now"):
            return Unit("timestamp")
        case Ref(name):
            attribute = describe(name) or describe("job." + name.partition(".")[2])
            return Unit(attribute.unit) if attribute and attribute.unit else None
        case Binary("*" | "/" as op, left, right):
            for quantity, scale in ((left, right), (right, left))[: 1 + (op == "*")]:
                if (factor := _number(pool, scale)) and (unit := unit_of(pool, quantity)):
                    return Unit(unit.name, abs(unit.factor * factor if op == "*" else unit.factor / factor))
        case Binary("+" | "-" | "?:" as op, left, right):
            first, second = unit_of(pool, left), unit_of(pool, right)
            if first == Unit("timestamp") and op == "-" and _number(pool, right) is None:
                return Unit("s") if second == first else first if second else None
            if op == "-" and second == Unit("timestamp"):
                return None
            return second if second == Unit("timestamp") else first or second
        case Conditional(_, then, otherwise):
            return unit_of(pool, then) or unit_of(pool, otherwise)
        case Call(name, (inner,)) if name.lower() in ("int", "real", "floor", "ceiling", "round"):
            return unit_of(pool, inner)
    return None


def _meetings(pool: Pool) -> Iterator[tuple[Knob, Binary, Binary]]:
    """Each written comparison, sum or difference, as a node and as a formula."""
    for knob, node in pool.each_node():
        if (
            type(node) is Binary
            and node.op in (*COMPARISONS, "+", "-", "/")
            and knob.is_written(node)
            and type(tree := knob.formula(node)) is Binary
        ):
            yield knob, node, tree


@rule(
    "CA031",
    bad="SYSTEM_PERIODIC_HOLD = ResidentSetSize > RequestMemory",
    good="SYSTEM_PERIODIC_HOLD = ResidentSetSize > 2 * 1024 * RequestMemory",
)
def mixed_units(pool: Pool) -> Iterator[Finding]:
    """KiB meets MiB, a constant looks as if it were in another unit, or an integer division loses the answer.

    ResidentSetSize, ImageSize and all disk sizes are in KiB. Memory, RequestMemory, MemoryUsage and
    RESERVED_DISK are in MiB. Both 1000 and 1024 are accepted as the factor.
    """
    for knob, node, tree in _meetings(pool):
        left, right = unit_of(pool, tree.left), unit_of(pool, tree.right)
        limit, integers = _number(pool, tree.right), _integer_division(pool, tree.left)
        if tree.op == "/":
            if _integer_division(pool, tree) and _number(pool, tree) == 0 and _number(pool, tree.left):
                yield Finding(
                    knob.place(node),
                    f"{knob.quote(node)} divides integers, and is 0",
                    "write one as a real, as in `2.0`",
                )
        elif left and right and left.name in _BYTES and right.name in _BYTES:
            ratio = (_BYTES[left.name] / left.factor) / (_BYTES[right.name] / right.factor)
            ratio = max(ratio, 1 / ratio)
            if ratio >= (1000 if left.name == right.name else 100) and (
                tree.op in COMPARISONS or knob.role.kind != "number"
            ):
                yield Finding(
                    knob.place(node),
                    f"{knob.quote(node.left)} counts in {left.name} and {knob.quote(node.right)} in {right.name}, "
                    f"so one side is about {ratio:,.0f} times too large",
                    "multiply the MiB by 1024, or use MemoryUsage, which is in MiB",
                )
        elif tree.op in ORDERINGS and limit and integers and 0 < limit < 1:
            message = f"{knob.quote(node.left)} divides integers, so it is never a fraction"
            yield Finding(knob.place(node), message, "wrap the dividend in `real()`")
        elif (
            tree.op in (">", ">=")
            and limit
            and left
            and left.factor == 1
            and type(tree.left) is Ref
            and ((left.name == "KiB" and 1 < limit <= 8192) or (left.name == "MiB" and limit >= 8e6))
        ):
            amount = f"{limit / 1024:.3g} MiB" if left.name == "KiB" else f"{limit / 2**20:.3g} TiB"
            message = f"{knob.quote(node.left)} is in {left.name}, so this limit is {amount}"
            yield Finding(knob.place(node), message, f"give the limit in {left.name}")
    for name, low, high in (("RESERVED_DISK", 0, 999_999), ("JOB_DEFAULT_REQUESTMEMORY", 33, 8e6)):
        with suppress(Unknown):
            if (knob := pool.knob(name)).own and (size := pool.number(name)) and not low <= size <= high:
                yield Finding(
                    knob.place(), f"{name} is in MiB, so this is {size / 1024:.3g} GiB", "give it in MiB"
                )


def _integer_division(pool: Pool, tree: Expr) -> bool:
    if type(tree) is not Binary or tree.op != "/":
        return False
    return all(
        (type(side) is Ref and side.name.partition(".")[2] in _COUNTED_IN_MIB)
        or {cell.kind for cell in pool.ranges.of(side)} - {"undefined"} == {"integer"}
        for side in tree.children
    )


@rule(
    "CA032",
    bad="START = ClockMin > 1080 && ClockMin < 480",
    good="START = ClockMin > 1080 || ClockMin < 480",
)
def wrong_clock(pool: Pool) -> Iterator[Finding]:
    """A time comes from the wrong clock, or a range is empty.

    EnteredCurrentState dates the claim, which can span several jobs; the job's own clock is TotalJobRunTime.
    RemoteWallClockTime adds up all attempts. A timestamp is no age.
    """
    for knob, node, _, name, _ in pool.each_reference():
        of_the_job = knob.name in ("PREEMPTION_REQUIREMENTS", "PREEMPT", "WANT_HOLD", "MAXJOBRETIREMENTTIME")
        if name == "enteredcurrentstate" and of_the_job and "slot.state" not in variables(knob.formula()):
            if pool.knob("CLAIM_WORKLIFE").source.strip() != "0" and not _is_state_timer(knob, node):
                message = "EnteredCurrentState dates the claim, which can span several jobs, and not the job"
                yield Finding(knob.place(node), message, "for the job's age, use TotalJobRunTime")
        elif name == "remotewallclocktime" and knob.name in (
            "SYSTEM_PERIODIC_HOLD",
            "SYSTEM_PERIODIC_REMOVE",
        ):
            message = "RemoteWallClockTime adds up all of a job's attempts"
            yield Finding(
                knob.place(node), message, "for this run alone, use `time() - JobCurrentStartDate`", "note"
            )
    for knob, node, tree in _meetings(pool):
        units, limit = {unit_of(pool, side) for side in tree.children}, _number(pool, tree.right)
        small = limit is not None and 1 < limit < 1e8 and Unit("timestamp") in units
        if tree.op in ORDERINGS and (small or units == {Unit("timestamp"), Unit("s")}):
            message = f"{knob.quote(node)} compares a timestamp with a length of time"
            yield Finding(knob.place(node), message, "subtract the timestamp from `time()` first")
    for knob, node in pool.each_node():
        if type(node) is Logical and node.op == "&&" and knob.is_written(node):
            tests: dict[Expr, list[Expr]] = {}
            for test in map(knob.formula, node.operands):
                if type(test) is Binary and test.op in COMPARISONS:
                    term = test.right if constant(pool.ranges.of(test.left)) else test.left
                    tests.setdefault(term, []).append(test)
            for same in (group for group in tests.values() if len(group) > 1):
                if impossible(Logical("&&", tuple(same))) and not any(map(impossible, same)):
                    message = f"{knob.quote(node)} is never true: no value passes all of these tests"
                    yield Finding(
                        knob.place(node),
                        message,
                        "for a range that wraps around, or for alternatives, use `||`",
                    )


def _is_state_timer(knob: Knob, node: Expr) -> bool:
    """Older configs define HTCondor's macro themselves, and its name says what it measures."""
    uses = knob.text.trace(node.span.start).uses if node.span else ()
    return any(use.name.lower() == "statetimer" for use in uses)

"""Rules for times from the wrong clock, and for ages that are taken the wrong way round."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Final

from classad.model import Binary, Expr, Logical, Ref, Unary
from classad.syntax import walk
from matchmaker.lint.analysis import (
    COMPARISON_OPS,
    ORDERING_OPS,
    TIMESTAMP,
    alternatives,
    is_unsatisfiable,
    standard_attribute,
    variables,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import Operation, Quantities, ends_jobs
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.rules.registry import rule

_KNOBS_ABOUT_ONE_JOB: Final = ("PREEMPTION_REQUIREMENTS", "PREEMPT", "WANT_HOLD", "MAXJOBRETIREMENTTIME")
_PRESENT: Final = ("now", "slot.mycurrenttime")


@rule(
    "CA032",
    bad="START = ClockMin > 1080 && ClockMin < 480",
    good="START = ClockMin > 1080 || ClockMin < 480",
)
def wrong_clock(context: LintContext) -> Iterator[Finding]:
    """A time comes from the wrong clock, or a range is empty.

    EnteredCurrentState dates the claim, which can span several jobs; the job's own clock is TotalJobRunTime.
    RemoteWallClockTime adds up all attempts, and JobStartDate is that of the first. A timestamp is no age, and
    CpuBusyTime, which once was an age, is now a timestamp or absent.
    """
    yield from _clocks_of_more_than_one_run(context)
    yield from _limits_since_first_start(context)
    yield from _timestamps_as_ages(context)
    yield from _empty_ranges(context)


def _clocks_of_more_than_one_run(context: LintContext) -> Iterator[Finding]:
    for knob, reference in context.each_reference():
        if reference.name == "enteredcurrentstate" and _takes_claim_for_job(context, knob, reference.node):
            message = "EnteredCurrentState dates the claim, which can span several jobs, and not the job"
            # The manual's own policy lets a claim be preempted once it is old enough.
            is_usual = knob.name == "PREEMPTION_REQUIREMENTS" and any(
                each.knob is knob and each.op.startswith(">") and reference.variable in variables(each.left)
                for each in context.shared(Quantities).operations
            )
            advice = "for the job's age, use TotalJobRunTime"
            yield Finding(knob.place(reference.node), message, advice, "note" if is_usual else "warning")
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


def _limits_since_first_start(context: LintContext) -> Iterator[Finding]:
    for knob, node, op, _, _, left, right in context.shared(Quantities).operations:
        if op == "-" and (left, right) == (Ref("now"), Ref("job.jobstartdate")) and ends_jobs(knob):
            yield Finding(
                knob.place(node),
                "JobStartDate is the job's first start, so this also counts its earlier attempts and the waits between",
                "for this run alone, use JobCurrentStartDate, while `JobStatus == 2`",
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
    quantities = context.shared(Quantities)
    for operation in quantities.operations:
        for side in operation.both_ways() if operation.op in ORDERING_OPS else ():
            limit, unit = quantities.constant_number(side.right), quantities.unit_of(side.right)
            is_an_age = 1 < limit < 1e8 if limit is not None else unit is not None and unit.is_duration
            if is_an_age and side.left == Ref("slot.cpubusytime"):
                yield from _cpu_busy_time_as_age(context, side)
            elif is_an_age and quantities.unit_of(side.left) == TIMESTAMP:
                message = f"{side.knob.quote(side.node)} compares a timestamp with a length of time"
                yield Finding(
                    side.knob.place(side.node), message, "subtract the timestamp from `time()` first"
                )


def _cpu_busy_time_as_age(context: LintContext, comparison: Operation) -> Iterator[Finding]:
    if "cpubusytime" not in context.startd_attrs:
        yield Finding(
            comparison.knob.place(comparison.node),
            "CpuBusyTime is no longer a length of time: it is undefined, or a timestamp if STARTD_LATCH_EXPRS "
            "lists CpuBusy",
            "list CpuBusy there, and write `ifThenElse(CpuBusyValue is 1, time() - CpuBusyTime, 0)`",
        )


def _empty_ranges(context: LintContext) -> Iterator[Finding]:
    for knob, node in context.each_node():
        if type(node) is not Logical or node.op != "&&" or not any(map(knob.is_checkable, node.operands)):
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


@rule(
    "CA062",
    bad="SYSTEM_PERIODIC_REMOVE = JobStatus == 5 && EnteredCurrentStatus - time() > 604800",
    good="SYSTEM_PERIODIC_REMOVE = JobStatus == 5 && time() - EnteredCurrentStatus > 604800",
)
def reversed_age(context: LintContext) -> Iterator[Finding]:
    """The clock is subtracted from a time in the past, so the age is negative and never reaches its limit.

    An age is `time() - EnteredCurrentStatus`. Only a deadline, such as X509UserProxyExpiration, goes first.
    """
    for operation in context.shared(Quantities).operations:
        for side in operation.both_ways() if operation.op in ORDERING_OPS else ():
            if past := _reversed_timestamp(context, side):
                outcome = "never true" if side.op.startswith(">") else "always true"
                yield Finding(
                    side.knob.place(side.node),
                    f"{side.knob.quote(side.node)} is {outcome}: it takes {past} for a time in the future",
                    f"the age is `time() - {past}`",
                )
                break


def _reversed_timestamp(context: LintContext, comparison: Operation) -> str | None:
    """Return the name of `earlier`, if a comparison comes to `earlier - later` against some positive limit."""
    for left in alternatives(comparison.left):
        terms = [*_signed_terms(context, left, 1), *_signed_terms(context, comparison.right, -1)]
        times = sorted(
            (sign, term.name)
            for sign, term in terms
            if type(term) is Ref and context.shared(Quantities).unit_of(term) == TIMESTAMP
        )
        if [sign for sign, _ in times] != [-1, 1]:
            continue
        (_, later), (_, earlier) = times
        attribute = standard_attribute(earlier)
        is_earlier = earlier == "job.qdate" or (later in _PRESENT and earlier not in _PRESENT)
        limits = [(sign, term) for sign, term in terms if term not in (Ref(earlier), Ref(later))]
        is_positive = all(sign < 0 and not _may_be_negative(context, term) for sign, term in limits)
        if attribute and is_earlier and not attribute.in_future and limits and is_positive:
            return attribute.name
    return None


def _signed_terms(context: LintContext, formula: Expr, sign: int) -> Iterator[tuple[int, Expr]]:
    """Split a sum into its terms, each with its sign. A division by a positive constant changes no sign."""
    match formula:
        case Binary("+" | "-" as op, left, right):
            yield from _signed_terms(context, left, sign)
            yield from _signed_terms(context, right, sign if op == "+" else -sign)
        case Binary("/", left, right) if (context.shared(Quantities).constant_number(right) or 0) > 0:
            yield from _signed_terms(context, left, sign)
        case Unary("-", operand):
            yield from _signed_terms(context, operand, -sign)
        case _:
            yield sign, formula


def _may_be_negative(context: LintContext, limit: Expr) -> bool:
    """Return whether a limit is zero, or has a minus in it. An attribute that is used as a limit is positive."""
    has_minus = any(isinstance(node, Unary | Binary) and node.op == "-" for node in walk(limit))
    constant = context.shared(Quantities).constant_number(limit)
    return has_minus if constant is None else constant <= 0

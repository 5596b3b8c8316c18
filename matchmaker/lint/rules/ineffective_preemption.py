"""Rules for a preemption policy that never takes effect, or only in part."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Final

from classad.model import NUMBERS, UNDEFINED, Binary, Expr, Literal, Logical, Ref, without_parens
from matchmaker.lint.analysis import (
    ONLY_FALSE,
    ONLY_TRUE,
    ONLY_UNDEFINED,
    Model,
    all_of,
    attribute_name,
    evaluate_in,
    is_custom,
    is_unsatisfiable,
    parse_formula,
    replace_subtree,
    standard_attribute,
    substitute,
    truth_values,
    typical_value,
    variables,
    while_busy,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import build_witness
from matchmaker.lint.findings import Finding
from matchmaker.lint.instances import known_slot_counts
from matchmaker.lint.knob_usage import NEGOTIATOR_RANK_KNOBS
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import spell_duration
from matchmaker.lint.rules.causes import has_plainer_cause, reads_stray_name
from matchmaker.lint.rules.registry import rule

_BY_PRIORITY: Final = "RemoteUserPrio > 2 * SubmitterUserPrio"
_EVICTION_KNOBS: Final = ("PREEMPT", "SUSPEND", "WANT_SUSPEND", "KILL")
_SAME_USER_VARIABLES: Final = re.compile(r"job\.(user|owner) slot\.(remote)?(user|owner)")
_FLOAT32_SIGNIFICAND_BITS: Final = 24


def _can_take_effect(context: LintContext, knob: KnobValue) -> bool:
    """Return whether the author set a knob to a condition that can be true, or to a rank that is not constant."""
    if not knob.is_authored or not knob.known_tree:
        return False
    if knob.value_type == "boolean":
        return not is_unsatisfiable(knob.formula())
    return not context.is_constant(knob)


@rule(
    "CA008",
    bad=f"PREEMPTION_REQUIREMENTS = $(PREEMPTION_REQUIREMENTS) && {_BY_PRIORITY}",
    good="START = $(START) && TARGET.RequestCpus < 8",
)
def appended_to_a_constant(context: LintContext) -> Iterator[Finding]:
    """A term is added to a value that has already decided the result.

    PREEMPTION_REQUIREMENTS and PREEMPT start as False, START as True, and RANK as nothing. A macro that
    serves as an on-off switch is left alone, and so is an exemption from an eviction that is off anyway.
    Widening a START that an earlier line made True does no harm, and is a note.
    """
    for knob in context.expressions:
        if not knob.known_tree:
            continue
        if type(tree := without_parens(knob.known_tree)) is Logical:
            yield from _decided_by_constant_operand(context, knob, tree)
        elif _adds_to_nothing(knob) and context.is_constant(knob):
            yield Finding(
                knob.place(),
                f"{knob.name} had no value to add to, so it is the constant {knob.quote()}",
                f"give {knob.name} a value before this line",
            )


def _decided_by_constant_operand(context: LintContext, knob: KnobValue, chain: Logical) -> Iterator[Finding]:
    varying = [operand for operand in chain.operands if variables(knob.formula(operand))]
    if not varying or (
        knob.name in _EVICTION_KNOBS and chain.op == "&&" and all(map(_is_exemption, varying))
    ):
        return
    decisive = {ONLY_TRUE if chain.op == "||" else ONLY_FALSE}
    deciding = (
        each for each in chain.operands if truth_values(context.possible_values(knob, each)) == decisive
    )
    operand = next(deciding, None)
    if not operand or variables(knob.formula(operand)) or _comes_from_another_macro(knob, operand):
        return
    admits_more = knob.name.endswith("START") and chain.op == "||"
    if admits_more and all(variables(knob.formula(each)) == ["job.scheduler"] for each in varying):
        return  # the usual way to let the dedicated scheduler in, whatever else START says
    earlier = knob.definition.previous if knob.definition and knob.definition.extends else None
    # The other operator is no remedy: it would refuse, or act on, every job that the added term is not about.
    yield Finding(
        knob.place(varying[0]),
        f"{knob.name} is {knob.quote()}, which {knob.quote(operand)} decides: the rest never counts",
        f"in place of {knob.quote(operand)}, put the condition that the rest is to "
        f"{'widen' if chain.op == '||' else 'narrow'}; if the rest is the whole policy, assign {knob.name} afresh",
        severity="note" if admits_more and earlier else "warning",
    )


def _is_exemption(test: Expr) -> bool:
    """Return whether a test has the form `x =!= y`, with which configs exempt some jobs from an eviction."""
    return type(test := without_parens(test)) is Binary and test.op == "=!="


def _comes_from_another_macro(knob: KnobValue, node: Expr) -> bool:
    """Return whether a node is brought by a macro, such as an on-off switch, and not by the knob's earlier value."""
    return any(use.name.upper() != knob.name for use in knob.macro_uses(without_parens(node)))


def _adds_to_nothing(knob: KnobValue) -> bool:
    """Return whether a knob is set as `X = $(X) + ...` with no earlier value, so that the `+` became a sign."""
    definition = knob.definition
    return (
        bool(definition and definition.extends and not definition.previous)
        and knob.source.lstrip()[0] in "+-"
    )


@rule(
    "CA009",
    bad=f"use POLICY : Always_Run_Jobs\nPREEMPTION_REQUIREMENTS = {_BY_PRIORITY}",
    good="use POLICY : Always_Run_Jobs\nPREEMPTION_REQUIREMENTS = False",
)
def preemption_switched_off(context: LintContext) -> Iterator[Finding]:
    """A preemption knob is set, but NEGOTIATOR_CONSIDER_PREEMPTION is False.

    `use POLICY : Always_Run_Jobs` switches it off too. For RANK this is a note, since it still steers jobs to slots.
    """
    if context.considers_preemption:
        return
    switch = (context.knob("NEGOTIATOR_CONSIDER_PREEMPTION").place(label="switched off here"),)
    advice = "set `NEGOTIATOR_CONSIDER_PREEMPTION = True` after that line, if jobs are meant to be evicted"
    for name in ("PREEMPTION_REQUIREMENTS", "ALLOW_PSLOT_PREEMPTION", "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION"):
        knob = context.knob(name)
        if knob.is_authored and knob.tree and not is_unsatisfiable(knob.formula()):
            message = f"{name} has no effect, as the negotiator considers no preemption"
            yield Finding(knob.place(), message, advice, related=switch)
    if _can_take_effect(context, rank := context.knob("RANK")):
        message = (
            "RANK steers jobs to idle slots but evicts nobody, as the negotiator considers no preemption"
        )
        yield Finding(rank.place(), message, advice, severity="note", related=switch)


@rule(
    "CA010",
    bad=f"MAXJOBRETIREMENTTIME = 7200\nPREEMPTION_REQUIREMENTS = TotalJobRunTime < 900 && {_BY_PRIORITY}",
    good=f"MAXJOBRETIREMENTTIME = 600\nPREEMPTION_REQUIREMENTS = TotalJobRunTime < 900 && {_BY_PRIORITY}",
)
def retirement_hides_the_window(context: LintContext) -> Iterator[Finding]:
    """PREEMPTION_REQUIREMENTS holds only while the job still has retirement time.

    The negotiator drops such slots before it matches, unless NEGOTIATOR_CONSIDER_EARLY_PREEMPTION is True.
    """
    knob = context.knob("PREEMPTION_REQUIREMENTS")
    if not _can_take_effect(context, knob) or not context.considers_preemption:
        return
    if context.number("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION"):
        return
    owed, requirements = context.number("MAXJOBRETIREMENTTIME"), context.effective_formula(knob.name)
    ages = (
        "slot.totaljobruntime",
        "slot.totalclaimruntime",
        "now - slot.jobstart",
        "now - slot.enteredcurrentstate",
    )
    retirement_is_over = (parse_formula(f"{age} >= owed", owed=owed) for age in ages)
    if owed > 0 and is_unsatisfiable(all_of(requirements, *retirement_is_over)):
        yield Finding(
            knob.place(knob.tree),
            f"this holds only in a job's first {spell_duration(owed)}, when its retirement time hides the slot "
            "from the negotiator: nobody is preempted by priority",
            "shorten MAXJOBRETIREMENTTIME, or set `NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = True`",
            related=(context.knob("MAXJOBRETIREMENTTIME").place(label="the retirement time"),),
        )


@rule(
    "CA011",
    bad='RANK = TARGET.Lab =?= "optics"',
    good='use FEATURE : StaticSlots\nRANK = TARGET.Lab =?= "optics"',
)
def dynamic_slots_not_merged(context: LintContext) -> Iterator[Finding]:
    """On a partitionable slot, a job can only evict one that is at least its size.

    Several dynamic slots are merged only with ALLOW_PSLOT_PREEMPTION. Slots are partitionable by default.
    """
    candidates = map(context.knob, ("RANK", "PREEMPTION_REQUIREMENTS"))
    preempting = [knob for knob in candidates if _can_take_effect(context, knob)]
    if not preempting or not context.has_complete_config("STARTD") or not context.considers_preemption:
        return
    if _has_partitionable_slots(context) and not context.number("ALLOW_PSLOT_PREEMPTION"):
        yield Finding(
            preempting[0].place(),
            "the slots are partitionable, so a large job cannot preempt several small ones",
            "set `ALLOW_PSLOT_PREEMPTION = True` if it should",
            severity="note",
        )


def _has_partitionable_slots(context: LintContext) -> bool:
    type_ids = known_slot_counts(context.config_of("STARTD"))
    return not type_ids or any(context.number(f"SLOT_TYPE_{each}_PARTITIONABLE") for each in type_ids if each)


@rule("CA012", bad="RANK = TARGET.Boost", good="RANK = TARGET.Boost ?: 0")
def rank_undefined(context: LintContext) -> Iterator[Finding]:
    """RANK is undefined for a job that has only the standard attributes.

    The startd takes that for 0, but the negotiator does not: the job cannot preempt by priority, and the
    default NEGOTIATOR_PRE_JOB_RANK sorts the slot last.
    """
    knob = context.knob("RANK")
    if not knob.is_authored or not knob.known_tree:
        return
    absent = {
        reference.variable: reference.node
        for reference in knob.references()
        if context.ordinary_job_lacks(reference.variable, scoped=bool(reference.scope))
    }
    model = dict.fromkeys(absent, UNDEFINED)
    if not absent or reads_stray_name(context, model) or not _is_undefined_in(context, knob.formula(), model):
        return
    if not has_plainer_cause(context, knob, knob.known_tree):
        node = next(iter(absent.values()))
        names = ", ".join(context.spellings[attribute_name(variable)] for variable in absent)
        yield Finding(
            knob.place(node),
            f"RANK is undefined for a job without {names}: it cannot preempt by priority, and "
            "this slot sorts last for it",
            f"give it a fallback, as in `({knob.excerpt(node)} ?: 0)`, or compare with `=?=`",
            witness=build_witness(context, model),
        )


def _is_undefined_in(context: LintContext, formula: Expr, model: Model) -> bool:
    """Return whether a model makes a formula undefined, with no other custom attribute to blame."""
    rest = substitute(formula, model)
    return (
        ONLY_UNDEFINED in context.ranges.values_of(rest)
        and not any(map(is_custom, variables(rest)))
        and evaluate_in(rest, {}) is UNDEFINED
        and evaluate_in(formula, model) is UNDEFINED
    )


@rule(
    "CA016",
    bad="STARTD_JOB_ATTRS = JobPrio\nPREEMPTION_REQUIREMENTS = TARGET.JobPrio > MY.JobPrio",
    good=f"PREEMPTION_REQUIREMENTS = TARGET.User != MY.RemoteUser && {_BY_PRIORITY}",
)
def preempting_oneself(context: LintContext) -> Iterator[Finding]:
    """PREEMPTION_REQUIREMENTS expects a user's job to displace another of their own.

    The negotiator refuses the same submitter before it reads the expression. What is left of a test on
    JobPrio is that anyone can evict others by choosing a large one.
    """
    knob = context.knob("PREEMPTION_REQUIREMENTS")
    if not _can_take_effect(context, knob):
        return
    for node in knob.nodes:
        test = knob.formula(node) if type(node) is Binary and knob.is_checkable(node) else None
        if type(test) is not Binary or type(test.left) is not Ref or type(test.right) is not Ref:
            continue
        compared = " ".join(sorted([test.left.name, test.right.name]))
        if compared == "job.jobprio slot.jobprio":
            yield Finding(
                knob.place(node),
                "a user never preempts their own job, so this only lets anyone evict others by "
                "choosing a large JobPrio",
                "go by RemoteUserPrio and SubmitterUserPrio, which users cannot set",
            )
        elif test.op in ("==", "=?=") and _SAME_USER_VARIABLES.fullmatch(compared):
            for_different_users = replace_subtree(knob.formula(), test, Literal(False))
            if is_unsatisfiable(for_different_users):
                yield Finding(
                    knob.place(node),
                    "this asks for the same user, whom the negotiator has already refused: it never preempts",
                    "to let a user's urgent job displace their own, use RANK",
                )


@rule(
    "CA021",
    bad="PREEMPTION_RANK = 1000000 * RemoteUserPrio - TotalJobRunTime",
    good="PREEMPTION_RANK = -TotalJobRunTime",
)
def rank_term_rounded_away(context: LintContext) -> Iterator[Finding]:
    """A term of a negotiator's rank is smaller than what a 32-bit float can tell apart.

    The negotiator cuts its three ranks to 32 bits. Beside 1,000,000 times a priority of 50,000 they move in
    steps of 4,096, and a timestamp moves in steps of 128.
    """
    for knob in map(context.knob, NEGOTIATOR_RANK_KNOBS):
        if knob.is_authored and knob.known_tree:
            yield from _coarsely_seen_times(context, knob)


def _coarsely_seen_times(context: LintContext, knob: KnobValue) -> Iterator[Finding]:
    """Report each of the slot's times that must change by over a minute to change the rank as a 32-bit float."""
    rank = substitute(while_busy(knob.formula()), {"slot.rank": 0})
    model = {name: 50_000 if name.endswith("userprio") else typical_value(name) for name in variables(rank)}
    nudge = 30  # seconds by which a time is changed, to measure its weight in the rank
    for reference in knob.references():
        attribute = standard_attribute(reference.variable)
        if not attribute or reference.ad != "slot" or attribute.unit not in ("s", "timestamp"):
            continue
        nudged_time = parse_formula("time - nudge", time=Ref(reference.variable), nudge=nudge)
        value = evaluate_in(rank, model)
        nudged_value = evaluate_in(substitute(rank, {reference.variable: nudged_time}), model)
        if not {type(value), type(nudged_value)} <= NUMBERS or value == nudged_value:
            continue
        _, exponent = math.frexp(value)
        rank_step = 2.0 ** (exponent - _FLOAT32_SIGNIFICAND_BITS)
        time_step = rank_step * nudge / abs(value - nudged_value)
        if time_step > 60:
            yield Finding(
                knob.place(reference.node),
                f"{knob.name} is cut to a 32-bit float, so at about {value:.3g} it sees "
                f"{context.spellings[reference.name]} in steps of {spell_duration(time_step)}",
                "use smaller weights, and ages in place of timestamps",
                severity="note",
                witness=build_witness(context, model),
            )

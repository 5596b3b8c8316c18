"""Lets a rule about what a policy does keep silent where another reports the slip that makes it do so."""

from __future__ import annotations

from classad.model import Expr
from classad.syntax import walk
from matchmaker.lint.analysis import Model, find_model
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import Vocabulary
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.rules import clocks, operands, precedence, scopes, units, values


def find_ads(context: LintContext, goal: Expr, run_time: int | None = None) -> Model | None:
    """Return `find_model`'s answer, unless the goal reads a name that is misspelt or sought in the wrong ad."""
    model = find_model(goal, run_time)
    return None if model and reads_stray_name(context, model) else model


def reads_stray_name(context: LintContext, model: Model) -> bool:
    return not context.shared(_stray_variables).isdisjoint(model)


def _stray_variables(context: LintContext) -> set[str]:
    """Return the variables of the references that are reported as undefined, also for a second job or slot."""
    vocabulary = context.shared(Vocabulary)
    twin_ad = {"job": "running", "slot": "idle"}
    return {
        f"{ad}.{reference.name}"
        for knob, reference in context.each_reference()
        if reference.ad in twin_ad
        and (vocabulary.near_miss(reference) or scopes.scope_fault(context, knob, reference))
        for ad in (reference.ad, twin_ad[reference.ad])
    }


def has_plainer_cause(context: LintContext, knob: KnobValue, clause: Expr) -> bool:
    """Return whether another rule reports a slip on one of a clause's lines, which then explains what it does."""
    places = (knob.place(node) for node in walk(clause))
    lines = context.shared(_lines_with_slips)
    return any(each[:2] in lines for place in places for each in (place, *place.via))


def _lines_with_slips(context: LintContext) -> set[tuple[str, int]]:
    checks = (
        units.mixed_units,
        clocks.wrong_clock,
        clocks.reversed_age,
        precedence.condition_is_a_number,
        precedence.dead_fallback,
        precedence.macro_without_parentheses,
        operands.always_error_or_constant,
        scopes.wrong_scope,
        values.wrong_constant,
    )
    return {each.place[:2] for check in checks for each in check(context) if each.severity != "note"}

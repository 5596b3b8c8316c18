"""Rules for macros: those that are not defined, and those that are not written as macros."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from matchmaker.config import Definition, MacroTable, MacroUse, NameUses, is_knob, split_prefix
from matchmaker.lint.analysis import ResolvedReference, is_custom
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding, Severity
from matchmaker.lint.holes import STRING_LITERAL
from matchmaker.lint.knob_usage import POLICY_KNOBS, is_expression_knob
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import some_of
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import (
    DEFAULTS_PLACE,
    edits_replacing,
    place_of_definition,
    place_of_macro_use,
    place_of_span,
)
from matchmaker.lint.undefined_macros import UndefinedMacro, appended_to_nothing, undefined_macros

_SECONDS_IN: Final = {"MINUTE": 60, "HOUR": 3600}
_BARE_DOLLAR: Final = re.compile(rf"{STRING_LITERAL}|(?<![\w$])\$(\w+)\b(?!\()")
_BRACED_NAME: Final = re.compile(r"\$\{(\w+)\}")
_FOR_A_SHELL: Final = re.compile(r"(?i)ARGS|ARGUMENTS|ENV|_ROUTE|TRANSFORM")
"""Matches the knobs in which `$NAME` may be a variable of the environment."""


@rule("CA033", bad="PREEMPT = TotalJobRunTime > 2 * $(DAY)", good="PREEMPT = TotalJobRunTime > 48 * $(HOUR)")
def undefined_macro(context: LintContext) -> Iterator[Finding]:
    """A macro is not defined, and expands to nothing.

    It is a fault if it is a slip for another name, if it is wrongly taken to be built in, as DAY and
    ActivationTimer are, or if the policy of a whole config needs it. All others get one note. Declare those that
    arrive at run time with `--external NAME` or the comment `# matchmaker: external NAME`.
    """
    in_policy = {use.name.lower(): use for knob in context.expressions for use in knob.undefined_macros}
    broken = {
        use.name.lower(): knob
        for knob in context.expressions
        for use in knob.undefined_macros
        if knob.parse_error
    }
    for table in context.tables:
        macros = {key: UndefinedMacro(use, "") for key, use in in_policy.items() if key in broken}
        macros |= undefined_macros(table)
        by_remedy: dict[str, list[UndefinedMacro]] = {}
        others = []
        for key, macro in macros.items():
            may_be_left_empty = key in table.mentioned or is_knob(key)
            if macro.advice or key in broken or (key in in_policy and not may_be_left_empty):
                by_remedy.setdefault(macro.advice, []).append(macro)
            elif not may_be_left_empty and not table.options.fragment:
                others.append(macro.use)
        yield from (_forgotten_macros(each, broken) for each in by_remedy.values())
        if others:
            yield _macros_from_elsewhere(others, table)
        if table.options.fragment:
            continue
        for use, operator in appended_to_nothing(table):
            is_from_elsewhere = use.name.lower() in table.options.from_elsewhere
            if is_expression_knob(split_prefix(use.name)[1]):
                is_sure = table.is_complete and not is_from_elsewhere
                yield _nothing_to_join(use, operator, "error" if is_sure else "warning")
            elif is_from_elsewhere:
                yield _nothing_to_join(use, operator, "note")


def _nothing_to_join(use: MacroUse, operator: str, severity: Severity) -> Finding:
    unless = "" if severity == "error" else "unless another file sets it first, "
    return Finding(
        place_of_macro_use(use) or DEFAULTS_PLACE,
        f"{use.name} has no earlier value to join with `{operator}`, so {unless}this does not parse",
        f"write `$({use.name}:False)`" if operator == "||" else f"set {use.name} before this line",
        severity,
        explains="line" if severity == "error" else "",
    )


def _forgotten_macros(macros: list[UndefinedMacro], broken: dict[str, KnobValue]) -> Finding:
    """Report macros that have the same remedy. `broken` has the knob that does not parse for want of each."""
    (use, advice, meant), names = macros[0], [macro.use.name for macro in macros]
    knob = next(filter(None, (broken.get(name.lower()) for name in names)), None)
    places = [place for macro in macros if (place := place_of_macro_use(macro.use))]
    place, *related = places or [knob.place() if knob else DEFAULTS_PLACE]
    if meant and meant.by_author:
        related.append(place_of_definition(meant, "this is defined"))
    message = "is not defined, so it expands" if len(names) == 1 else "are not defined, so they expand"
    return Finding(
        place,
        f"{some_of(names)} {message} to nothing" + (f" and {knob.name} does not parse" if knob else ""),
        advice or f"define it, or declare it with `# matchmaker: external {use.name}`",
        severity="error" if knob else "warning",
        related=tuple(related),
        explains="line",
    )


def _macros_from_elsewhere(uses: list[MacroUse], table: MacroTable) -> Finding:
    names, one = [use.name for use in uses], len(uses) == 1
    is_unknown = names[0].lower() in table.options.from_elsewhere
    return Finding(
        place_of_macro_use(uses[0]) or DEFAULTS_PLACE,
        f"{some_of(names)} {'is' if one else 'are'} not defined here, and taken to be "
        + ("set elsewhere" if is_unknown else "empty"),
        f"lint the file that sets {'it' if one else 'them'} too, or declare `# matchmaker: external {names[0]}`",
        severity="note",
    )


@rule(
    "CA034",
    bad="MaxSecs = 7200\nPREEMPT = TotalJobRunTime > MaxSecs",
    good="MaxSecs = 7200\nPREEMPT = TotalJobRunTime > $(MaxSecs)",
)
def macro_or_attribute(context: LintContext) -> Iterator[Finding]:
    """A macro is used as an attribute, or a `$` is left over after expansion.

    A macro is in the slot's ad only if STARTD_ATTRS lists it. `$NAME` is no macro, and neither is `$( )`
    around an expression, nor one whose default holds an operator or a quote.
    """
    errors = [
        _stray_dollar(knob, stray)
        for knob in context.expressions
        if knob.parse_error and (stray := knob.stray_dollar)
    ]
    yield from errors
    reported = {error.place[:2] for error in errors}
    yield from (
        each for table in context.tables for each in _bare_dollars(table) if each.place[:2] not in reported
    )
    for knob, reference in context.each_reference():
        macro = knob.config.table.find(reference.name)
        if (
            macro
            and _is_helper_macro(macro, reference.name)
            and _is_surely_no_attribute(context, knob, reference)
        ):
            advice = f"write `$({macro.name})`"
            yield Finding(
                knob.place(reference.node),
                f"{macro.name} is a macro and not an attribute, so here it is undefined, or whatever a job says",
                f"{advice}, or list it in STARTD_ATTRS" if knob.my_ad == "slot" else advice,
                related=(place_of_definition(macro, "the macro"),) if macro.by_author else (),
            )


def _stray_dollar(knob: KnobValue, stray: re.Match[str]) -> Finding:
    braced = _BRACED_NAME.match(knob.source, stray.start())
    found = braced or stray
    text, name, place = found[0], found[1], knob.place_between(*found.span())
    message = f"`{text}` is no macro and stays as it is, so {knob.name} does not parse"
    if braced or (name and not text.endswith("(") and knob.config.table.find(name)):
        edits = edits_replacing(knob.text, *found.span(), f"$({name})")
        return Finding(place, message, f"write `$({name})`", severity="error", edits=edits)
    advice = "`$(...)` holds a name, and its default only words and numbers: put anything else in a macro"
    if re.match(r"\$\([\w.]*[^\w.:)]", knob.source[stray.start() :]):
        advice = "around an expression, drop the `$`"
    return Finding(place, message, advice, severity="error")


def _bare_dollars(table: MacroTable) -> Iterator[Finding]:
    """Report each `$NAME` of a macro in a list or a path, where nothing refuses it."""
    for key, definition in table.definitions.items():
        text = definition.written
        if not definition.by_author or "$" not in text.string or _FOR_A_SHELL.search(key):
            continue
        for found in _BARE_DOLLAR.finditer(text.string):
            if (
                found[1]
                and found[1].lower() in table.definitions
                and (place := place_of_span(text, *found.span()))
            ):
                yield Finding(
                    place, f"`{found[0]}` is no macro, and stays as it is", f"write `$({found[1]})`"
                )


def _is_helper_macro(macro: Definition, name: str) -> bool:
    """Return whether a macro exists only to be used in other knobs: the author's own, or HOUR or MINUTE."""
    return (macro.by_author or name in ("hour", "minute")) and name.upper() not in POLICY_KNOBS


def _is_surely_no_attribute(context: LintContext, knob: KnobValue, reference: ResolvedReference) -> bool:
    """Return whether all that could put the name in the MY ad is known, and none of it does."""
    if reference.scope == "target" or knob.my_ad == "other":
        return False
    all_known = (
        context.knows_all_slot_attrs if knob.my_ad == "slot" else context.has_complete_config(knob.daemon)
    )
    return all_known and not context.adds_attribute(reference.name) and is_custom(reference.variable)


@rule(
    "CA045",
    bad="Hour = 60\nCLAIM_WORKLIFE = 2 * $(HOUR)",
    good="Hour = 60 * 60\nCLAIM_WORKLIFE = 2 * $(HOUR)",
)
def unit_of_time_redefined(context: LintContext) -> Iterator[Finding]:
    """MINUTE or HOUR is set to something that is not that many seconds.

    Names ignore case, so `Hour = 60` also changes every `$(HOUR)` in other files and in HTCondor's templates.
    A policy that goes by ClockMin may count in minutes, and is left alone.
    """
    for name, seconds in _SECONDS_IN.items():
        knob = context.knob(name)
        if not (context.tables and knob.is_authored and knob.known_tree):
            continue
        constant = context.ranges.constant_of(knob.formula())
        if not constant or constant.type != "integer" or constant.low == seconds:
            continue
        uses = NameUses(knob.config.table)
        if name in uses and "ClockMin" not in uses:
            message = f"{name} is {constant.low:,}, but HTCondor counts time in seconds, of which that has {seconds:,}"
            yield Finding(knob.place(), message, f"write `{name} = {seconds}`", explains="line")

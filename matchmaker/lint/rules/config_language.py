"""Rules for mistakes in the configuration language itself: its macros, its knobs' names, its lines and its files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from matchmaker.config import Definition, MacroTable, is_knob, knob_defaults
from matchmaker.lint.analysis import ResolvedReference, is_custom
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.knob_usage import POLICY_KNOBS, SWITCH_KNOBS, TEXT_KNOBS
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import suggest_name
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import edits_replacing, place_of_definition, place_of_macro_use

_BACKUP_FILE: Final = re.compile(r".*\.d/[^/]+\.(bak|old|orig|save|swp|backup|disabled)", re.IGNORECASE)
_ASSIGNMENT: Final = re.compile(r"(?P<name>[\w.]+)\s*=(?![=?!])")


@rule("CA033", bad="PREEMPT = TotalJobRunTime > 2 * $(DAY)", good="PREEMPT = TotalJobRunTime > 48 * $(HOUR)")
def undefined_macro(context: LintContext) -> Iterator[Finding]:
    """A macro in the policy is not defined, and expands to nothing.

    MINUTE, HOUR and StateTimer are built in; DAY and ActivationTimer are not. Declare a macro that arrives at
    run time with `--external NAME` or the comment `# matchmaker: external NAME`.
    """
    settings = (*SWITCH_KNOBS, *TEXT_KNOBS, *context.group_knobs)
    for knob in context.expressions:
        yield from _undefined_macros(knob, breaks_it=bool(knob.undefined_macros) and knob.has_syntax_error)
    for knob in map(context.knob, settings):
        yield from _undefined_macros(knob, breaks_it=False)


def _undefined_macros(knob: KnobValue, *, breaks_it: bool) -> Iterator[Finding]:
    """Report a knob's undefined macros. `breaks_it` says that the knob is an expression, and does not parse."""
    table = knob.config.table
    for use in knob.undefined_macros:
        may_be_left_empty = use.name.lower() in table.mentioned or is_knob(use.name)
        place = place_of_macro_use(use)
        if not breaks_it and (may_be_left_empty or not place):
            continue
        message = f"{use.name} is not defined, so it expands to nothing"
        meant = suggest_name(
            use.name, [*(each.name for each in table.definitions.values()), "HOUR", "MINUTE"]
        )
        yield Finding(
            (place or knob.place())._replace(label=""),
            f"{message} and {knob.name} does not parse" if breaks_it else message,
            f"write `$({meant})`"
            if meant
            else f"define it, or declare it with `# matchmaker: external {use.name}`",
            severity="error" if breaks_it else "warning",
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
    for knob in context.expressions:
        if knob.has_syntax_error and (stray := knob.stray_dollar):
            yield _stray_dollar(knob, stray)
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
    text, name = stray[0], stray[1]
    place = knob.place_between(*stray.span())
    message = f"`{text}` is no macro and stays as it is, so {knob.name} does not parse"
    if name and not text.endswith("(") and knob.config.table.find(name):
        edits = edits_replacing(knob.text, *stray.span(), f"$({name})")
        return Finding(place, message, f"write `$({name})`", severity="error", edits=edits)
    advice = "`$(...)` holds a name, and its default only words and numbers: put anything else in a macro"
    return Finding(place, message, advice, severity="error")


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
    "CA036",
    bad="START = TARGET.RequestCpus < 8\nuse POLICY : Always_Run_Jobs",
    good="use POLICY : Always_Run_Jobs\nSTART = TARGET.RequestCpus < 8",
)
def silently_replaced(context: LintContext) -> Iterator[Finding]:
    """A later line wins, a backup file is read, or a line is not read as it looks.

    The files of config.d load in the order of their names, `.bak` copies too. A backslash at the end of a line
    swallows the next, and a comment inside a continued line must end in a backslash itself.
    """
    for table in context.tables:
        for origin, cause in table.warnings:
            yield Finding(Place(*origin), cause)
        yield from _backup_files(table)
        for key, last in table.definitions.items():
            for definition in last.history():
                yield from _swallowed_assignments(definition)
                if key.upper() in POLICY_KNOBS:
                    yield from _overwritten_value(table, definition)


def _backup_files(table: MacroTable) -> Iterator[Finding]:
    if len(table.files) == 1:  # it was named on purpose
        return
    for file in filter(_BACKUP_FILE.fullmatch, table.files):
        yield Finding(
            Place(file, 1, 1),
            "this looks like a backup, but HTCondor reads it, after the file that it copies",
            "move it away, or add it to LOCAL_CONFIG_DIR_EXCLUDE_REGEXP",
        )


def _swallowed_assignments(definition: Definition) -> Iterator[Finding]:
    """Report each continuation line of a definition that reads as the assignment of a knob."""
    text = definition.written
    is_block_or_ad = "\n" in text.string or "[" in text.string  # those hold assignments on purpose
    if not definition.by_author or not definition.line or "=" not in text.string or is_block_or_ad:
        return
    for start, run in text.runs():
        assignment = _ASSIGNMENT.match(text.string, start)
        if not assignment or not run.origin or run.origin.line <= definition.line.line:
            continue
        name = assignment["name"]
        if is_knob(name) and (name.isupper() or name.upper() in POLICY_KNOBS):
            yield Finding(
                Place(*run.origin, width=len(name)),
                f"a backslash makes this line part of {definition.name}, so {name} is not set",
                "remove the backslash from the end of the line above",
            )


def _overwritten_value(table: MacroTable, later: Definition) -> Iterator[Finding]:
    """Report the value that a definition is sure to replace, unless it is the default or the same value."""
    earlier = later.previous
    if (
        not earlier
        or not earlier.by_author
        or later.extends
        or later.conditional
        or later.uncertainty
        or earlier.uncertainty
    ):
        return
    default = knob_defaults(table.options.version).get(later.name.lower(), "")
    if _normalised(earlier.value.string) not in (_normalised(default), _normalised(later.value.string)):
        culprit = f"`use {later.template}`" if later.template else "a later line"
        yield Finding(
            place_of_definition(earlier),
            f"this value of {earlier.name} is never used: {culprit} replaces it at {later.line}",
            f"remove one, swap them, or build on the first with `$({earlier.name})`",
            related=(place_of_definition(later, "this wins"),),
        )


def _normalised(value: str) -> str:
    return "".join(value.lower().split())


@rule("CA041", bad="include command : /usr/bin/site-policy", good="START = True")
def unread_part(context: LintContext) -> Iterator[Finding]:
    """Part of the config could not be read, so the rules that need all of it are silent.

    No command is ever run, and a file may be missing where the config is checked. The output of
    `condor_config_val -dump` has no such parts.
    """
    for table in context.tables:
        for origin, cause in (*table.unread_includes, *table.missing_includes):
            yield Finding(
                Place(*origin),
                f"{cause}, so what that part sets is unknown",
                "for every rule to apply, lint the output of `condor_config_val -dump`",
                severity="note",
            )

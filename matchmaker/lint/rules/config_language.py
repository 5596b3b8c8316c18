"""Rules for mistakes in the configuration language itself: its macros, its knobs' names, its lines and its files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from matchmaker.config import Definition, MacroTable, MacroUse, is_knob, knob_defaults
from matchmaker.lint.analysis import ResolvedReference, is_custom
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.knob_usage import POLICY_KNOBS
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import some_of
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import (
    DEFAULTS_PLACE,
    edits_replacing,
    place_of_definition,
    place_of_macro_use,
)
from matchmaker.lint.undefined_macros import UndefinedMacro, undefined_macros

_BACKUP_FILE: Final = re.compile(r".*\.d/[^/]+\.(bak|old|orig|save|swp|backup|disabled)", re.IGNORECASE)
_CONSTANT: Final = re.compile(r"true|false|[-\d.]*")
_ASSIGNMENT: Final = re.compile(r"(?P<name>[\w.]+)\s*=(?![=?!])")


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


def _forgotten_macros(macros: list[UndefinedMacro], broken: dict[str, KnobValue]) -> Finding:
    """Report macros that have the same remedy. `broken` has the knob that does not parse for want of each."""
    (use, advice, meant), names = macros[0], [macro.use.name for macro in macros]
    knob = next(filter(None, (broken.get(name.lower()) for name in names)), None)
    places = [place for macro in macros if (place := place_of_macro_use(macro.use))]
    place, *related = (
        each._replace(label="") for each in places or [knob.place() if knob else DEFAULTS_PLACE]
    )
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
        (place_of_macro_use(uses[0]) or DEFAULTS_PLACE)._replace(label=""),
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
    if braced := re.match(r"\$\{(\w+)\}", knob.source[stray.start() :]):
        span, name = (stray.start(), stray.start() + braced.end()), braced[1]
        message = f"`{braced[0]}` is no macro and stays as it is, so {knob.name} does not parse"
        edits = edits_replacing(knob.text, *span, f"$({name})")
        return Finding(
            knob.place_between(*span), message, f"write `$({name})`", severity="error", edits=edits
        )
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
    value = _normalised(earlier.value.string)
    if value in (_normalised(default), _normalised(later.value.string)) or not earlier.line or not later.line:
        return
    folder, same_file = Path(earlier.line.file).parent, earlier.line.file == later.line.file
    is_placeholder = not later.template and bool(_CONSTANT.fullmatch(value))
    # To override an earlier file is what config.d is for. Only two of its own files may clash by accident.
    if not same_file and (is_placeholder or folder != Path(later.line.file).parent or folder.suffix != ".d"):
        return
    if not _BACKUP_FILE.fullmatch(later.line.file):
        culprit = f"`use {later.template}`" if later.template else "a later line"
        yield Finding(
            place_of_definition(earlier),
            f"this value of {earlier.name} is never used: {culprit} replaces it at {later.line}",
            f"remove one, or build on the first with `$({earlier.name})`",
            severity="warning" if same_file and not is_placeholder else "note",
            related=(place_of_definition(later, "this wins"),),
        )


def _normalised(value: str) -> str:
    return "".join(value.lower().split())


@rule("CA041", bad="include command : /usr/bin/site-policy", good="START = True", runs_last=True)
def unread_part(context: LintContext) -> Iterator[Finding]:
    """Part of the config is unknown, so the rules that need it were not applied. The note names them.

    No command is ever run, a template has holes, and a file may be missing where the config is checked. The
    output of `condor_config_val -dump` has no such parts.
    """
    advice = "for every rule to apply, lint the output of `condor_config_val -dump`"
    for table in context.tables:
        for origin, cause in table.missing_includes:
            yield Finding(Place(*origin), cause, severity="note")
    cost = _rules_not_applied(context)
    first_of_each_cause = {
        cause: origin for table in context.tables for origin, cause in reversed(table.unread_includes)
    }
    for cause, origin in reversed(first_of_each_cause.items()):
        message = f"{cause}, so what that part sets is unknown"
        yield Finding(Place(*origin), f"{message}; {cost}" if cost else message, advice, severity="note")
        cost = ""
    if cost and context.tables:
        unknown = list(dict.fromkeys(name for names in context.rules_not_applied.values() for name in names))
        message = f"{some_of(unknown)} {'is' if len(unknown) == 1 else 'are'} not known in full, so {cost}"
        yield Finding(context.knob(unknown[0]).place(), message, advice, severity="note")


def _rules_not_applied(context: LintContext) -> str:
    codes = sorted(context.rules_not_applied)
    if not codes or any(table.options.fragment for table in context.tables):
        return ""
    return f"{some_of(codes, limit=len(codes))} could not be applied in full"

"""Rules for mistakes in the configuration language itself: in its lines and its files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from matchmaker.config import Definition, MacroTable, is_knob, knob_defaults
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.knob_usage import POLICY_KNOBS
from matchmaker.lint.messages import some_of
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import place_of_definition

_BACKUP_FILE: Final = re.compile(r".*\.d/[^/]+\.(bak|old|orig|save|swp|backup|disabled)", re.IGNORECASE)
_CONSTANT: Final = re.compile(r"true|false|[-\d.]*")
_ASSIGNMENT: Final = re.compile(r"(?P<name>[\w.]+)\s*=(?![=?!])")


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
                explains="line",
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
        if table.missing_includes:
            first, *others = (Place(*origin, label=cause) for origin, cause in table.missing_includes)
            yield Finding(first._replace(label=""), first.label, severity="note", related=tuple(others))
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

"""Rules for a knob that no daemon reads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from matchmaker.config import (
    Definition,
    MacroTable,
    NameUses,
    Retirement,
    catalogue_entry,
    retirement_of,
    split_prefix,
    template_texts,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding, Severity
from matchmaker.lint.knob_usage import POLICY_KNOBS, usage_of
from matchmaker.lint.messages import some_of
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import place_of_definition

_NAME: Final = re.compile(r"[\w.]+", re.ASCII)
"""A name with no template's hole in it."""


class _MisleadingKnob(NamedTuple):
    """What to say of a knob that does not do what its name suggests."""

    problem: str
    advice: str
    severity: Severity = "warning"


_MISLEADING_KNOBS: Final = {
    "STARTD_EXPRS": _MisleadingKnob("is obsolete, and partly ignored", "use STARTD_ATTRS", "note"),
    "STARTD_JOB_EXPRS": _MisleadingKnob("is obsolete", "use STARTD_JOB_ATTRS", "note"),
    "UNUSED_CLAIM_TIMEOUT": _MisleadingKnob(
        "is read only by the parallel universe's scheduler", "to limit claims, use CLAIM_WORKLIFE"
    ),
    "START_VANILLA": _MisleadingKnob(
        "does not exist: START has no such variant", "test JobUniverse in START"
    ),
    "RANK_VANILLA": _MisleadingKnob("does not exist: RANK has no such variant", "test JobUniverse in RANK"),
    "DEFRAG_SCHEDULE": _MisleadingKnob(
        "is in the manual, but condor_defrag does not read it", "write DEFRAG_DRAINING_SCHEDULE"
    ),
    **{
        f"SYSTEM_ON_EXIT_{action}": _MisleadingKnob(
            "does not exist", f"set OnExit{action.title()} in a job transform"
        )
        for action in ("HOLD", "REMOVE")
    },
    **{
        f"PERIODIC_{action}{part}": _MisleadingKnob(
            "is a submit file's command, and no knob", f"write SYSTEM_PERIODIC_{action}{part}"
        )
        for action in ("HOLD", "REMOVE", "RELEASE", "VACATE")
        for part in (("", "_REASON", "_SUBCODE") if action == "HOLD" else ("",))
    },
}
_TEMPLATE_CATEGORIES: Final = ("ROLE", "POLICY", "FEATURE", "SECURITY")


@rule(
    "CA035",
    bad="PREEMPT_REQUIREMENTS = True",
    good="PREEMPT_REQUIREMENTS = False\nPREEMPT = $(PREEMPT_REQUIREMENTS)",
)
def unread_knob(context: LintContext) -> Iterator[Finding]:
    """A knob is misspelt, obsolete, lacks its `use`, or is set where its daemon does not run.

    Any name is a legal macro, so HTCondor says nothing. A name counts as misspelt if nothing else in the config
    uses it, and mending one word makes it a knob. The last case is a note, as shared files are normal.
    """
    for table in context.tables:
        uses = NameUses(table)
        misplaced: dict[str, list[Definition]] = {}
        for name, definition in _written_knobs(table):
            place = place_of_definition(definition)
            if name in _MISLEADING_KNOBS:
                if _misleads(name, definition, table, uses):
                    problem, advice, severity = _MISLEADING_KNOBS[name]
                    yield Finding(place, f"{name} {problem}", advice, severity)
            elif name in _TEMPLATE_CATEGORIES:
                if name not in uses:
                    yield from _templates_without_use(definition, table.options.version)
            elif meant := uses.knob_meant_by(definition.name):
                if not retirement_of(name, table.options.version):
                    advice = _advice_to_write(meant, table.options.version)
                    yield Finding(place, f"nothing reads {definition.name}", advice, explains="line")
            elif name in POLICY_KNOBS and table.is_complete and name not in uses:
                daemon = usage_of(name).daemon
                if not _daemon_reads(context, daemon, definition):
                    misplaced.setdefault(daemon, []).append(definition)
        for daemon, definitions in misplaced.items():
            yield Finding(
                place_of_definition(definitions[0]),
                f"DAEMON_LIST has no {daemon}, so nothing here reads {some_of([each.name for each in definitions])}",
                "lint it together with that daemon's config",
                severity="note",
            )


def _templates_without_use(last: Definition, version: str) -> Iterator[Finding]:
    """Report each line such as `ROLE = Execute` whose value begins with a template of that category."""
    templates = set(map(str.lower, template_texts(version)))
    for each in last.history():
        first = _NAME.match(value := each.written.shown.strip())
        if first and f"{each.name}:{first[0]}".lower() in templates:
            message = f"this only sets a macro named {each.name}, which nothing uses"
            yield Finding(
                place_of_definition(each), message, f"write `use {each.name} : {value}`", explains="line"
            )


def _advice_to_write(knob: str, version: str) -> str:
    if not (retirement := retirement_of(split_prefix(knob)[1], version)):
        return f"write {knob}"
    return f"write {retirement.successor}" if retirement.successor else f"remove it, as {knob} is gone too"


def _written_knobs(table: MacroTable) -> Iterator[tuple[str, Definition]]:
    """Yield the last definition of each name that the author sets, after the name in upper case and unprefixed."""
    for definition in table.definitions.values():
        if definition.by_author and _NAME.fullmatch(definition.name):
            yield _bare_name(definition), definition


def _bare_name(definition: Definition) -> str:
    return split_prefix(definition.name)[1].upper()


def _misleads(name: str, definition: Definition, table: MacroTable, uses: NameUses) -> bool:
    if name.endswith("_EXPRS"):
        return True
    if name == "UNUSED_CLAIM_TIMEOUT":  # the machines of a parallel universe may be in another config
        return table.is_complete and name not in uses and "DedicatedScheduler" not in uses
    if name == "DEFRAG_SCHEDULE" and definition.value.string.strip().lower() == "graceful":
        return False  # which is the default
    return name not in uses  # HTCondor never heard of it, so it may be a macro


def _daemon_reads(context: LintContext, daemon: str, definition: Definition) -> bool:
    """Return whether a machine that runs the daemon reads the file with this definition."""
    files = context.configs[daemon].table.files
    return daemon in context.running_daemons and definition.line is not None and definition.line.file in files


@rule("CA048", bad="HOSTALLOW_WRITE = *.example.org", good="ALLOW_WRITE = *.example.org")
def knob_of_another_version(context: LintContext) -> Iterator[Finding]:
    """The chosen version of HTCondor no longer reads a knob, or does not read it yet.

    It is a warning if the setting is lost: a newer knob has taken over and is not set, or the knob is yet to
    come. All that is merely left over gets one note.
    """
    for table in context.tables:
        yield from _knobs_of_other_versions(table)


def _knobs_of_other_versions(table: MacroTable) -> Iterator[Finding]:
    version = table.options.version
    retired: list[tuple[Definition, Retirement]] = []
    early: list[Definition] = []
    for name, definition in _written_knobs(table):
        if not definition.value.string.strip():
            continue
        if retirement := retirement_of(name, version):
            retired.append((definition, retirement))
        elif (entry := catalogue_entry(name)) and entry.is_newer_than(version):
            early.append(definition)
    if not (unread := {*map(_bare_name, early), *(_bare_name(each) for each, _ in retired)}):
        return
    # A site may have made a macro of its own of such a name.
    unread -= NameUses(table).reached_from(lambda name: name not in unread)
    yield from _retired_knobs(table, [each for each in retired if _bare_name(each[0]) in unread])
    for definition in (each for each in early if _bare_name(each) in unread):
        message = f"HTCondor {version} does not read {definition.name} yet"
        yield Finding(place_of_definition(definition), message, "it needs a later version")


def _retired_knobs(table: MacroTable, retired: list[tuple[Definition, Retirement]]) -> Iterator[Finding]:
    """Give a warning for each kind of setting that is lost, and one note for all that no longer matters."""
    lost: dict[str, list[tuple[Definition, Retirement]]] = {}
    left_over = []
    for definition, retirement in retired:
        if _is_lost(table, definition, retirement):
            lost.setdefault(retirement.feature or retirement.successor, []).append((definition, retirement))
        else:
            left_over.append((definition, retirement))
    for members in lost.values():
        advice = f"write {some_of([each.successor for _, each in members])}"
        yield _no_longer_read(table, members, advice, "warning")
    if left_over:
        remedies = dict.fromkeys(each.advice for _, each in left_over if each.advice)
        advice = ", and ".join(["remove them" if left_over[1:] else "remove it", *remedies])
        yield _no_longer_read(table, left_over, advice, "note")


def _no_longer_read(
    table: MacroTable, knobs: list[tuple[Definition, Retirement]], advice: str, severity: Severity
) -> Finding:
    (first, retirement), *others = knobs
    message = f"HTCondor {table.options.version} no longer reads {some_of([each.name for each, _ in knobs])}"
    if (
        retirement.feature
        and not retirement.successor
        and all(each.feature == retirement.feature for _, each in others)
    ):
        message += f": {retirement.feature} is gone"
    related = tuple(place_of_definition(each, "nor this") for each, _ in others)
    return Finding(place_of_definition(first), message, advice, severity, related=related)


def _is_lost(table: MacroTable, definition: Definition, retirement: Retirement) -> bool:
    """Return whether the config says a thing only through a retired knob, and not through its successor."""
    if not retirement.successor:
        return False
    prefix, name = split_prefix(definition.name.lower())
    keys = (f"{prefix}.{retirement.successor.lower()}", retirement.successor.lower())
    successor = next((table.definitions[key] for key in keys if key in table.definitions), None)
    if successor and name.startswith("hostdeny"):  # a host that only the old list denies is let in
        return definition.value.string.strip() not in successor.value.string
    return successor is None or not successor.by_author

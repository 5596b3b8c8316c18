"""Rules for a knob that no daemon reads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from matchmaker.config import Definition, MacroTable, is_knob
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_usage import POLICY_KNOBS, usage_of
from matchmaker.lint.messages import suggest_name
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import place_of_definition


class _ObsoleteKnob(NamedTuple):
    """What to say of a knob that does not do what its name suggests."""

    problem: str
    advice: str


_OBSOLETE_KNOBS: Final = {
    "STARTD_EXPRS": _ObsoleteKnob("is obsolete, and partly ignored", "use STARTD_ATTRS"),
    "STARTD_JOB_EXPRS": _ObsoleteKnob("is obsolete", "use STARTD_JOB_ATTRS"),
    "UNUSED_CLAIM_TIMEOUT": _ObsoleteKnob(
        "is read only by the parallel universe's scheduler", "to limit claims, use CLAIM_WORKLIFE"
    ),
    "START_VANILLA": _ObsoleteKnob("does not exist: START has no such variant", "test JobUniverse in START"),
    "RANK_VANILLA": _ObsoleteKnob("does not exist: RANK has no such variant", "test JobUniverse in RANK"),
}


@rule(
    "CA035",
    bad="PREEMPT_REQUIREMENTS = True",
    good="PREEMPT_REQUIREMENTS = False\nPREEMPT = $(PREEMPT_REQUIREMENTS)",
)
def unread_knob(context: LintContext) -> Iterator[Finding]:
    """A knob is misspelt, obsolete, or set where its daemon does not run.

    Any name is a legal macro, so HTCondor says nothing. The last case is a note, as shared files are normal.
    """
    for table in context.tables:
        used = _words_in_use(table)
        for key, definition in table.definitions.items():
            if not definition.by_author:
                continue
            name = _without_daemon_prefix(key).upper()
            is_unused = table.is_complete and key not in used
            if name in _OBSOLETE_KNOBS and not (
                name == "UNUSED_CLAIM_TIMEOUT" and "dedicatedscheduler" in used
            ):
                if (
                    name.endswith("EXPRS") or is_unused
                ):  # HTCondor never heard of the others, so they may be macros
                    problem, advice = _OBSOLETE_KNOBS[name]
                    yield Finding(place_of_definition(definition), f"{name} {problem}", advice)
            elif is_unused:
                yield from _misplaced_or_misspelt(context, name, definition)


def _words_in_use(table: MacroTable) -> set[str]:
    """Return every word of every value, and every name that a statement such as `if` mentions, in lower case."""
    values = (each.written.string for last in table.definitions.values() for each in last.history())
    return set(re.findall(r"\w+", " ".join(values).lower())) | table.mentioned


def _without_daemon_prefix(key: str) -> str:
    return key.rpartition(".")[2] if key.startswith(("startd.", "schedd.", "negotiator.")) else key


def _misplaced_or_misspelt(context: LintContext, name: str, definition: Definition) -> Iterator[Finding]:
    place = place_of_definition(definition)
    if name in POLICY_KNOBS:
        daemon = usage_of(name).daemon
        if not _daemon_reads(context, daemon, definition):
            message = f"{name} does nothing here: DAEMON_LIST has no {daemon}"
            yield Finding(place, message, "lint it together with that daemon's config", severity="note")
    elif not is_knob(name) and (meant := suggest_name(name, POLICY_KNOBS, cutoff=0.88)):
        yield Finding(place, f"nothing reads {definition.name}", f"write {meant}")


def _daemon_reads(context: LintContext, daemon: str, definition: Definition) -> bool:
    """Return whether a machine that runs the daemon reads the file with this definition."""
    files = context.configs[daemon].table.files
    return daemon in context.running_daemons and definition.line is not None and definition.line.file in files

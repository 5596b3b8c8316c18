"""Rules that need real ads from the pool."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from classad import InputError
from classad.cli import counted
from classad.interpreter import evaluate
from classad.model import Environment, is_true
from classad.syntax import parse_shared
from matchmaker.lint.analysis import ResolvedReference, is_custom, standard_attribute
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import Vocabulary, config_with_only
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_usage import POLICY_KNOBS
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.near_misses import suggest_name
from matchmaker.lint.rules.registry import rule

if TYPE_CHECKING:
    from classad.columnar import AdTable
    from matchmaker.snapshot import Snapshot


_DECIDING_KNOBS: Final = {"PREEMPT": "PREEMPT", "rank": "RANK", "priority": "PREEMPTION_REQUIREMENTS"}
"""The knob to point at, for each cause of an eviction."""


@rule("CA042", bad="START = TARGET.Tiers > 0", good="START = TARGET.Tier > 0")
def attribute_nobody_defines(context: LintContext) -> Iterator[Finding]:
    """The policy names an attribute that none of the given slots and jobs has.

    This needs `--slots`, `--jobs` or both. It is a warning if a similar name exists, and otherwise a note.
    """
    for knob, reference in context.each_reference():
        name, tables = reference.name, _tables_searched(context, knob, reference)
        if context.shared(Vocabulary).near_miss(reference):  # `misspelt_attribute` has it
            continue
        if not tables and (family := _statistics_named_by(context, reference)):
            message = f"no slot has {context.spellings[name]}, so it is undefined: they have {family}"
            yield Finding(knob.place(reference.node), message, "name one of those")
        if not tables or any(name in table for table in tables) or standard_attribute(reference.variable):
            continue
        if name in context.startd_attrs or name in context.startd_job_attrs or name.upper() in POLICY_KNOBS:
            continue
        meant = suggest_name(name, (each for table in tables for each in table.names), cutoff=0.85)
        if meant or is_custom(reference.variable):
            yield Finding(
                knob.place(reference.node),
                f"none of the {sum(map(len, tables)):,} ads has {context.spellings[name]}, so it is undefined",
                f"did you mean {meant}?" if meant else "",
                severity="warning" if meant else "note",
            )


def _statistics_named_by(context: LintContext, reference: ResolvedReference) -> str:
    """List the slots' statistics, such as JobDurationAvg, of which a reference gives only the stem."""
    slots = context.samples.slots
    if not slots or reference.scope == "target" or reference.name in slots:
        return ""
    stem = context.spellings[reference.name]
    return ", ".join(stem + each for each in ("Avg", "Count", "Max", "Min") if (stem + each).lower() in slots)


def _tables_searched(context: LintContext, knob: KnobValue, reference: ResolvedReference) -> list[AdTable]:
    """Return the samples of every ad in which a reference is looked up; none, if any of them was not given."""
    tables = {"slot": context.samples.slots, "job": context.samples.jobs}
    searches_both = not reference.scope and knob.my_ad == "slot"
    needed = list(tables.values()) if searches_both else [tables.get(reference.ad)]
    given = [table for table in needed if table]
    return given if len(given) == len(needed) else []


@rule("CA043", bad='PREEMPT = Activity == "Busy"', good="PREEMPT = False")
def evictable_now(context: LintContext) -> Iterator[Finding]:
    """Jobs that run now would be evicted under this policy.

    With `--slots`, PREEMPT is evaluated on each claimed slot. With `--jobs` too, the negotiator runs one cycle.
    """
    if context.samples.slots and not context.earlier:
        with suppress(InputError):  # a knob that stops a daemon has a finding of its own
            yield from _evictions_now(context, _snapshot_under_policy(context))


def _evictions_now(context: LintContext, snapshot: Snapshot) -> Iterator[Finding]:
    is_running = parse_shared('State == "Claimed" && Activity != "Idle"')
    busy_rows = [
        row for row in range(len(snapshot.slots)) if is_true(evaluate(is_running, snapshot.slots.row(row)))
    ]
    evictions = Counter({"PREEMPT": _count_startd_evictions(context, snapshot, busy_rows)})
    if context.samples.jobs and context.has_complete_config("NEGOTIATOR"):
        evictions += _count_preemptions(snapshot)
    for cause, name in _DECIDING_KNOBS.items():
        if evictions[cause] and (knob := context.knob(name)).is_explicit:
            subject = "PREEMPT" if cause == "PREEMPT" else f"{cause} preemption"
            message = f"{subject} would evict {evictions[cause]:,} of the {counted(len(busy_rows), 'running job')} now"
            yield Finding(knob.place(), message, severity="note")


def _snapshot_under_policy(context: LintContext) -> Snapshot:
    """Return the sample ads as they would be under this config."""
    from matchmaker.snapshot import Snapshot, what_if

    policy = [*map(context.knob, (*POLICY_KNOBS, *context.group_knobs)), *context.startd_attrs.values()]
    policy = [knob for knob in policy if knob.is_determined and knob.is_explicit]
    samples = context.samples
    as_captured = Snapshot(samples.slots or (), samples.jobs or (), samples.priorities or ())
    return what_if(as_captured, config_with_only(context, policy)).snapshot


def _count_startd_evictions(context: LintContext, snapshot: Snapshot, busy_rows: list[int]) -> int:
    """Count the busy slots on which PREEMPT is true."""
    from matchmaker.snapshot import running_job_rows

    preempt = context.knob("PREEMPT")
    if not (preempt.is_determined and preempt.is_authored and preempt.tree):
        return 0
    job_rows, environment = running_job_rows(snapshot), Environment(now=snapshot.now)
    count = 0
    for row in busy_rows:
        job = snapshot.jobs.row(job_rows[row]) if row in job_rows else None
        if is_true(evaluate(preempt.tree, snapshot.slots.row(row), job, environment)):
            count += 1
    return count


def _count_preemptions(snapshot: Snapshot) -> Counter[str]:
    """Run one negotiation cycle, and count the jobs that it evicts, by `rank` and by `priority`."""
    from matchmaker.negotiator import negotiate

    return Counter(str(eviction.preemption) for eviction in negotiate(snapshot).evictions)

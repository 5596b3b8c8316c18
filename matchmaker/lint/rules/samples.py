"""What real ads add."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from classad.cli import counted
from classad.interpreter import evaluate
from classad.model import Environment, is_true
from classad.syntax import parse_shared
from matchmaker.lint import knobs
from matchmaker.lint.analysis.attributes import describe, is_custom
from matchmaker.lint.context import Pool
from matchmaker.lint.findings import Finding
from matchmaker.lint.replay import config_of
from matchmaker.lint.rules.registry import nearest, rule

_WAYS = {"PREEMPT": "PREEMPT", "rank": "RANK", "priority": "PREEMPTION_REQUIREMENTS"}


@rule("CA042", bad="START = TARGET.RequestMemroy < 4096", good="START = TARGET.RequestMemory < 4096")
def attribute_nobody_defines(pool: Pool) -> Iterator[Finding]:
    """The policy names an attribute that none of the given slots and jobs has.

    This needs `--slots`, `--jobs` or both. It is a warning if a similar name exists, and otherwise a note.
    """
    tables = {"slot": pool.samples.slots, "job": pool.samples.jobs}
    for knob, node, scope, name, variable in pool.each_reference():
        ad = variable.partition(".")[0]
        searched = [tables.get(ad)] if scope or knob.role.my != "slot" else list(tables.values())
        given = [table for table in searched if table]
        if len(given) < len(searched) or any(name in table for table in given) or describe(variable):
            continue
        if name in pool.published or name in pool.copied or name.upper() in knobs.POLICY:
            continue
        meant = nearest(name, (each for table in given for each in table.names), 0.85)
        if meant or is_custom(variable):
            yield Finding(
                knob.place(node),
                f"none of the {sum(map(len, given)):,} ads has {pool.spelling[name]}, so it is undefined",
                f"did you mean {meant}?" if meant else "",
                "warning" if meant else "note",
            )


@rule("CA043", bad='PREEMPT = Activity == "Busy"', good="PREEMPT = False")
def evictable_now(pool: Pool) -> Iterator[Finding]:
    """Jobs that run now would be evicted under this policy.

    With `--slots`, PREEMPT is evaluated on each claimed slot. With `--jobs` too, the negotiator runs one cycle.
    """
    if not pool.samples.slots:
        return
    from matchmaker.negotiator import negotiate
    from matchmaker.snapshot import Snapshot, running_job_rows, what_if

    named = [name for name in pool.names("NEGOTIATOR") if knobs.OF_A_GROUP.fullmatch(name)]
    chosen = [*map(pool.knob, (*knobs.POLICY, *named)), *pool.published.values()]
    chosen = [knob for knob in chosen if knob.settled and knob.definition and knob.definition.origin]
    if any(knob.tree is None and knob.error for knob in chosen if knob.role.kind != "text"):
        return
    samples, config = pool.samples, config_of(chosen, pool.configs["NEGOTIATOR"].version)
    snapshot = what_if(
        Snapshot(samples.slots or (), samples.jobs or (), samples.priorities or ()), config
    ).snapshot
    slots, jobs, clock = snapshot.slots, running_job_rows(snapshot), Environment(now=snapshot.now)
    busy = parse_shared('State == "Claimed" && Activity != "Idle"')
    running = [row for row in range(len(slots)) if is_true(evaluate(busy, slots.row(row)))]
    evicted: Counter[str] = Counter()
    if (preempt := pool.knob("PREEMPT")).settled and preempt.own and preempt.tree:
        for row in running:
            job = snapshot.jobs.row(jobs[row]) if row in jobs else None
            evicted["PREEMPT"] += is_true(evaluate(preempt.tree, slots.row(row), job, clock))
    if samples.jobs and pool.is_whole("NEGOTIATOR"):
        for match in negotiate(snapshot).matches:
            evicted[match.preemption or ""] += len(match.dslots) or 1
    for way, name in _WAYS.items():
        if evicted[way] and (knob := pool.knob(name)).definition and knob.definition.origin:
            by = "PREEMPT" if way == "PREEMPT" else f"{way} preemption"
            message = f"{by} would evict {evicted[way]:,} of the {counted(len(running), 'running job')} now"
            yield Finding(knob.place(), message, severity="note")

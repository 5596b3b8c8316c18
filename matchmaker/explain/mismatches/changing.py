"""Finding whether a job's being refused by every empty machine rests on something that may not last."""

from __future__ import annotations

import re
from typing import Final

from classad.columnar import to_indices
from classad.model import Call, Expr, names_in, walk
from matchmaker.explain.causes import EmptyMachines
from matchmaker.explain.mismatches.clauses import Clause, ClauseAnalysis
from matchmaker.machine import MEASURED_IN_A_SLOT, evaluate_amount, own_amount

_CHANGING: Final = {
    **{name.lower(): name for name in MEASURED_IN_A_SLOT},
    **dict.fromkeys(("currenttime", "clockmin", "clockday", "mycurrenttime"), "the clock"),
}
_OF_THE_BOOKS: Final = re.compile(r"submitt[eo]r(user|group)?(prio|resourcesinuse)")


def changing_inputs(analysis: ClauseAnalysis, machines: EmptyMachines) -> list[str]:
    """Return what changes by itself, or is guessed, in the clauses that are all that some slots fail."""
    names_of = {clause: _changing_in(analysis, clause) for clause in analysis.clauses if clause.failing}
    hopeful = analysis.passing(clause for clause, names in names_of.items() if not names)
    found = {name for clause, names in names_of.items() if clause.failing & hopeful for name in names}
    if any(_passes_when_nearly_full(analysis, machines, clause) for clause in names_of):
        found.add("how full the machine is")
    if machines.guessed & analysis.passing(clause for clause in names_of if not analysis.is_of_start(clause)):
        found.add("a guess at a START that the snapshot lacks")
    return sorted(found)


def _changing_in(analysis: ClauseAnalysis, clause: Clause) -> set[str]:
    in_job, in_slot = analysis.names_read(clause, clause.failing.bit_length() - 1)
    slot = analysis.evaluator.table.row(clause.failing.bit_length() - 1)
    trees = [clause.tree, *map(analysis.job.get, in_job), *map(slot.get, in_slot)]
    names = {_CHANGING[name] for name in in_slot if name in _CHANGING and slot.get(name)}
    names |= {"the submitter's priority and usage" for name in in_job if _OF_THE_BOOKS.fullmatch(name)}
    return names | {"the clock" for tree in trees if tree and _reads_clock(tree)}


def _passes_when_nearly_full(analysis: ClauseAnalysis, machines: EmptyMachines, clause: Clause) -> bool:
    """Try a partitionable slot that fails only this clause, once other jobs have left just enough of it."""
    if not (pslots := analysis.failing_only(clause) & machines.partitionable):
        return False
    job, environment = analysis.job, machines.environment
    table = analysis.evaluator.table.take(to_indices(pslots)[-1:])
    empty, left = table.row(0), dict[str, object](NumDynamicSlots=1)
    for name in machines.resources:
        wanted = evaluate_amount(job.get(f"request{name.lower()}"), job, empty, environment) or 0
        left[name] = min(wanted, own_amount(empty, name, environment))
    return clause.holds(job, table.with_changes({0: left}).row(0), environment)


def _reads_clock(tree: Expr) -> bool:
    calls = (node.name.lower() for node in walk(tree) if isinstance(node, Call))
    return "time" in calls or "currenttime" in names_in(tree)

"""Recomputes what claimed slots advertise of their jobs, after a change of RANK or MAXJOBRETIREMENTTIME."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.columnar import AdTable, compile
from classad.interpreter import evaluate, external_names
from classad.model import Attributes, Environment, Expr, Literal, as_number
from classad.syntax import parse
from matchmaker.config import startd_job_attrs
from matchmaker.machine import job_run_time, retirement_time
from matchmaker.snapshot.running_jobs import JobSeenFromSlot, running_job_rows
from matchmaker.snapshot.snapshot import Snapshot

_Changes: TypeAlias = dict[int, dict[str, object]]  # new values of attributes, by the slot's row

DERIVED_FROM: Final = {"CurrentRank": "Rank", "RetirementTimeRemaining": "MaxJobRetirementTime"}
"""The attributes that a startd computes for a running job, each with the slot's policy that it follows."""

_IS_CLAIMED: Final = compile('State == "Claimed" || State == "Preempting"')
_IS_BUSY: Final = parse('Activity =!= "Idle"')


def recompute_claimed_slots(
    snapshot: Snapshot, replaced: Mapping[str, NDArray[np.bool_]]
) -> tuple[AdTable, list[str]]:
    """Return the slots with the attributes derived from their policy brought up to date, and notes for the user.

    `replaced` has a mask of the rows for each attribute that changed. Where a new value needs more of a job than
    the snapshot holds, the old one stays, and a note says so.
    """
    slots, environment = snapshot.slots, Environment(now=snapshot.now)
    sources = {derived: source for derived, source in DERIVED_FROM.items() if source in replaced}
    job_rows = running_job_rows(snapshot)
    copied = {"accountinggroup", *map(str.lower, startd_job_attrs(snapshot.config))}
    changes: _Changes = defaultdict(dict)
    unknown_on_each_slot: dict[str, list[set[str]]] = defaultdict(list)
    for row in np.flatnonzero(_IS_CLAIMED.evaluate(slots).true).tolist():
        slot = slots.row(row)
        for derived, source in sources.items():
            if not replaced[source][row]:
                continue
            tree = slot.get(source.lower()) or Literal(0)
            job = snapshot.jobs.row(job_rows[row]) if row in job_rows else JobSeenFromSlot(slot, copied)
            value = as_number(evaluate(tree, slot, job, environment), 0.0)
            if isinstance(job, JobSeenFromSlot) and job.unknown:
                as_written = {name for name in external_names(tree, slot) if name.lower() in job.unknown}
                unknown_on_each_slot[derived].append(as_written)
            elif derived == "CurrentRank":
                changes[row][derived] = value
            else:
                changes[row][derived] = _retirement_left(tree, slot, job, environment)
    notes = [_unchanged_note(derived, unknown) for derived, unknown in unknown_on_each_slot.items()]
    return _with_child_lists_updated(slots.with_changes(changes), changes), notes


def _retirement_left(granted: Expr, slot: Attributes, job: Attributes, environment: Environment) -> int:
    """Return the seconds of its retirement time that a slot's job has not yet used."""
    if not evaluate(_IS_BUSY, slot):
        return 0
    return max(
        0, int(retirement_time(granted, slot, job, environment) - (job_run_time(slot, environment) or 0))
    )


def _unchanged_note(derived: str, unknown_on_each_slot: list[set[str]]) -> str:
    count = len(unknown_on_each_slot)
    names = ", ".join(sorted(set().union(*unknown_on_each_slot)))
    return (
        f"{derived} stays as it was on {count:,} claimed {'slots' if count > 1 else 'slot'}: working it out "
        f"needs {names} from the running jobs, which are not in the snapshot."
    )


def _with_child_lists_updated(slots: AdTable, changes: _Changes) -> AdTable:
    """Copy the dynamic slots' new values into the lists, such as ChildCurrentRank, that their parents keep."""
    if "ChildName" not in slots:
        return slots
    names = compile("Name").evaluate(slots).datums
    changes_by_name = {names[row]: values for row, values in changes.items()}
    child_lists = slots.select(["ChildName", *(f"Child{derived}" for derived in DERIVED_FROM)])
    parent_changes: _Changes = defaultdict(dict)
    for row in np.flatnonzero(slots.present("ChildName")).tolist():
        parent = child_lists[row]
        children = parent["ChildName"] if isinstance(parent["ChildName"], list) else []
        for derived in DERIVED_FROM:
            old = parent.get(f"Child{derived}")
            if not (isinstance(old, list) and len(old) == len(children)):
                old = [None] * len(children)
            parent_changes[row][f"Child{derived}"] = [
                changes_by_name.get(str(child), {}).get(derived, value)
                for child, value in zip(children, old, strict=True)
            ]
    return slots.with_changes(parent_changes)

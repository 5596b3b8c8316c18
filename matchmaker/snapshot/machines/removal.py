"""Takes whole machines out of a snapshot. Their jobs are idle again."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace
from typing import Final

import numpy as np

from classad._support import counted
from classad.columnar import MISSING, AdTable, compile
from classad.model import Environment, Expr
from matchmaker.machine import startd_name
from matchmaker.snapshot.running_jobs import running_job_rows
from matchmaker.snapshot.snapshot import Snapshot

_RUNS_A_JOB: Final = (
    '(State == "Claimed" || State == "Preempting") && Activity != "Idle" && PartitionableSlot =!= true'
)


def startds_of(slots: AdTable) -> list[str]:
    """Return the name of each slot's startd."""
    return [startd_name(name or "") for name in slots.column("Name").strings()]


def startds_where(snapshot: Snapshot, constraint: Expr) -> list[str]:
    """Return the startds of every host on which some slot meets a constraint."""
    slots = snapshot.slots
    startds = startds_of(slots)
    hosts = [host or startd for host, startd in zip(slots.column("Machine").strings(), startds, strict=True)]
    meets = compile(constraint).evaluate(slots, environment=Environment(now=snapshot.now)).true
    chosen = {hosts[row] for row in np.flatnonzero(meets).tolist()}
    return list(dict.fromkeys(startd for startd, host in zip(startds, hosts, strict=True) if host in chosen))


def without_startds(snapshot: Snapshot, gone: Set[str]) -> tuple[Snapshot, list[str]]:
    """Return the snapshot without these startds, and notes on what became of their jobs."""
    is_gone = np.array([startd in gone for startd in startds_of(snapshot.slots)], np.bool_)
    job_of_slot = {slot: job for slot, job in running_job_rows(snapshot).items() if is_gone[slot]}
    jobs = snapshot.jobs
    idle: dict[str, object] = {"JobStatus": 1, "EnteredCurrentStatus": snapshot.now}
    idle |= {
        name: MISSING for name in ("RemoteHost", "RemoteHosts", "CurrentHosts", "ShadowBday") if name in jobs
    }
    unknown = compile(_RUNS_A_JOB).evaluate(snapshot.slots).true & is_gone
    unknown[list(job_of_slot)] = False
    notes = []
    if requeued := dict.fromkeys(job_of_slot.values(), idle):
        notes.append(f"Jobs of the removed machines that go back to the queue: {len(requeued):,}.")
    if count := int(unknown.sum()):
        notes.append(
            f"The removed machines ran {counted(count, 'job')} that the snapshot has no ad of, and cannot queue again."
        )
    return replace(snapshot, slots=snapshot.slots.drop(is_gone), jobs=jobs.with_changes(requeued)), notes

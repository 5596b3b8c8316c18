"""`why`: run a cycle, and say what it does with one job or one slot."""

from __future__ import annotations

from typing import Final

import numpy as np

from classad import InputError
from classad.columnar import REQUIREMENTS, compile
from classad.model import Attributes
from matchmaker.explain.annotation import annotate
from matchmaker.explain.causes import Diagnosis
from matchmaker.explain.evictions import explain_eviction
from matchmaker.explain.explanation import Explanation, Part
from matchmaker.explain.idle_job import IdleJob
from matchmaker.explain.selection import rows_with_id
from matchmaker.explain.slot_verdict import explain_slot
from matchmaker.negotiator import OUTRANKS, CycleTrace, trace_cycle
from matchmaker.snapshot import Snapshot, running_job_rows

_STATUS_NAMES: Final = {
    1: "idle",
    2: "running",
    3: "removed",
    4: "completed",
    5: "held",
    6: "running",
    7: "suspended",
}


def why(snapshot: Snapshot, job: str | None = None, slot: str | None = None) -> Explanation:
    """Explain what the next cycle does with a job, such as `"12.0"` or `"schedd#12.0"`, or else with a slot.

    Given both, the explanation also has each part of their expressions with its value.
    """
    slot_row = None if slot is None else _find_slot(snapshot, "Name", slot)
    if slot is not None and slot_row is None:
        raise InputError(f"there is no slot {slot} in the snapshot")
    job_row = None if job is None else _find_job(snapshot, job)
    if job_row is None:
        if job is not None:  # a slot may say that it runs a job that the snapshot lacks
            slot_row = _find_slot(snapshot, "JobId", job)
        if slot_row is None:
            raise InputError(
                "name a job or a slot" if job is None else f"there is no job {job} in the snapshot"
            )
        return explain_slot(snapshot, trace_cycle(snapshot), slot_row, job)

    diagnosis = Diagnosis(snapshot, 1 << job_row)
    trace, explanation = diagnosis.trace, _explain_job(diagnosis, job_row)
    if slot_row is not None:
        job_ad = diagnosis.request(job_row).ad if trace.survey.requests else snapshot.jobs.row(job_row)
        explanation.annotated = _annotate_pair(trace, job_ad, slot_row)
        if explanation.eviction is None or explanation.eviction.slot != trace.slots.names[slot_row]:
            about_slot = explain_slot(snapshot, trace, slot_row, None)
            explanation.details.append(about_slot.verdict)
            explanation.eviction = about_slot.eviction or explanation.eviction
    return explanation


def _find_slot(snapshot: Snapshot, attribute: str, text: str) -> int | None:
    """Return the row of the last slot in which an attribute equals `text`, in any case."""
    found = compile(f"MY.{attribute} == TARGET.Text").evaluate(snapshot.slots, {"Text": text})
    rows = np.flatnonzero(found.true)
    return int(rows[-1]) if len(rows) else None


def _find_job(snapshot: Snapshot, job: str) -> int | None:
    """Return the row of a job or, given only a cluster, of its first job."""
    if (rows := rows_with_id(snapshot, job)) is None:
        raise InputError(f"{job!r} is not a job id, such as 12.0")
    return rows[0] if rows else None


def _explain_job(diagnosis: Diagnosis, row: int) -> Explanation:
    snapshot, trace = diagnosis.snapshot, diagnosis.trace
    if trace.jobs.idle >> row & 1:
        explanation = IdleJob(diagnosis, row).explanation()
        if (match := diagnosis.starts.get(row)) and match.preemption:
            explanation.eviction = explain_eviction(snapshot, trace, match)
        return explanation
    for slot_row, job_row in running_job_rows(snapshot).items():
        if job_row == row:
            return explain_slot(snapshot, trace, slot_row, snapshot.job_ids.name(row))
    return _explain_outside_negotiation(snapshot, row)


def _explain_outside_negotiation(snapshot: Snapshot, row: int) -> Explanation:
    job, ad, dialect = snapshot.job_ids.name(row), snapshot.jobs[row], snapshot.dialect
    status = _STATUS_NAMES.get(ad["JobStatus"] if type(ad.get("JobStatus")) is int else 1, "not idle")
    if status == "held":
        reason = f": {str(ad['HoldReason']).rstrip('.')}" if "HoldReason" in ad else ""
        return Explanation(job, "not offered", f"Job {job} is held{reason}.", dialect, "held")
    if status in ("running", "suspended"):
        return Explanation(job, "running", f"Job {job} is {status}.", dialect, "running")
    if status == "idle":
        status = "in a universe whose jobs the schedd places, so what it waits for is not known here"
    return Explanation(job, "not offered", f"Job {job} is {status}.", dialect)


def _annotate_pair(trace: CycleTrace, job: Attributes, slot_row: int) -> dict[str, list[Part]]:
    """Return, by title, the parts of each expression that decides whether this job can have this slot."""
    slot, environment = trace.survey.slots.row(slot_row), trace.survey.environment
    parts = {
        "The job's Requirements": annotate(job.get("requirements") or REQUIREMENTS, job, slot, environment),
        "The slot's Requirements": annotate(slot.get("requirements") or REQUIREMENTS, slot, job, environment),
    }
    if trace.slots.occupied >> slot_row & 1:
        parts["Whether the slot prefers this job"] = annotate(OUTRANKS, slot, job, environment)
        if requirements := trace.policy.preemption_requirements:
            parts["PREEMPTION_REQUIREMENTS"] = annotate(requirements, slot, job, environment)
    return parts

"""`why`: run a cycle, and say what it does with one job or one slot."""

from __future__ import annotations

import re
from typing import Final

import numpy as np

from classad import InputError
from classad.columnar import REQUIREMENTS, compile
from classad.model import Attributes
from matchmaker.explain.annotation import annotate
from matchmaker.explain.clauses import ClauseAnalysis
from matchmaker.explain.evictions import explain_eviction
from matchmaker.explain.explanation import Eviction, Explanation, JobFate, Part
from matchmaker.explain.funnel import Funnel
from matchmaker.explain.standing import describe_standing
from matchmaker.explain.suggestions import suggest_changes
from matchmaker.negotiator import OUTRANKS, CycleTrace, JobTrace, Match, trace_cycle
from matchmaker.snapshot import Snapshot, running_job_rows

_JOB_ID: Final = re.compile(
    r"(?:(?P<schedd>[^#]*)#)?(?P<cluster>[0-9]{1,18})(?:\.(?P<proc>[0-9]{1,18}))?(?:#[0-9]*)?"
)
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
        return _explain_slot(snapshot, trace_cycle(snapshot), slot_row, job)

    trace = trace_cycle(snapshot, job_row)
    explanation = _explain_job(snapshot, trace, job_row)
    if slot_row is not None:
        job_ad = (trace.job and trace.job.request_ad) or snapshot.jobs.row(job_row)
        explanation.annotated = _annotate_pair(trace, job_ad, slot_row)
        if explanation.eviction is None or explanation.eviction.slot != trace.slots.names[slot_row]:
            about_slot = _explain_slot(snapshot, trace, slot_row, None)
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
    ids, wanted = snapshot.job_ids, _JOB_ID.fullmatch(job)
    if not wanted:
        raise InputError(f"{job!r} is not a job id, such as 12.0")
    has_id = ids.cluster == int(wanted["cluster"])
    if wanted["proc"]:
        has_id &= ids.proc == int(wanted["proc"])
    rows: list[int] = ids.order[has_id[ids.order]].tolist()
    if wanted["schedd"] is not None:
        rows = [row for row in rows if ids.schedds[ids.schedd[row]] == wanted["schedd"]]
    if len(schedds := sorted({ids.schedds[ids.schedd[row]] for row in rows})) > 1:
        raise InputError(f"{len(schedds)} schedds have a job {job}; say which, as in {schedds[0]}#{job}")
    return rows[0] if rows else None


def _explain_slot(snapshot: Snapshot, trace: CycleTrace, row: int, job_id: str | None) -> Explanation:
    """Say whether a slot is matched, and whether that evicts its job. `job_id` is that job's, if it is known."""
    name, dialect = trace.slots.names[row], snapshot.dialect
    match = next((match for match in trace.result.matches if name in (match.slot, *match.dslots)), None)
    subject = f"Job {job_id} on {name}" if job_id else f"The job on {name}"
    if match is None:
        if trace.slots.claimed >> row & 1:
            return Explanation(job_id, "running", f"{subject} keeps running: no match evicts it.", dialect)
        return Explanation(job_id, "idle", f"No job is matched to {name}.", dialect)
    winner = f"job {match.job or match.request} of {match.submitter}"
    if match.preemption is None:
        if refusal := _refusal(trace, match):
            return Explanation(job_id, "idle", f"{name} is matched to {winner}, but {refusal}.", dialect)
        return Explanation(job_id, "matched", f"{name} is free, and goes to {winner}.", dialect)
    verdict = f"{subject} is evicted by {match.preemption} for {winner}."
    return Explanation(job_id, "evicted", verdict, dialect, eviction=_eviction(snapshot, trace, match))


def _explain_job(snapshot: Snapshot, trace: CycleTrace, row: int) -> Explanation:
    job, job_id = trace.job, snapshot.job_ids.name(row)
    if job is None:
        for slot_row, job_row in running_job_rows(snapshot).items():
            if job_row == row:
                return _explain_slot(snapshot, trace, slot_row, job_id)
        return _explain_not_offered(snapshot, row, None)
    matches = (*trace.result.matches, *trace.result.leftover_matches)
    match = next((match for match in matches if match.job == job_id and match.schedd == job.schedd), None)
    # A job that is not offered can still be handed a slot by its schedd.
    if match is None and not (job.passes_job_constraint and job.passes_submitter_constraint):
        return _explain_not_offered(snapshot, row, job)
    return _explain_negotiation(snapshot, trace, row, job, match)


def _explain_negotiation(
    snapshot: Snapshot, trace: CycleTrace, row: int, job: JobTrace, match: Match | None
) -> Explanation:
    """Explain an idle job that takes part in the cycle. `match` is the one that it gets, if any."""
    job_id, job_names = snapshot.job_ids.name(row), list(snapshot.jobs[row])
    evaluator = trace.evaluator_factory(trace.slots.ads, trace.environment)
    analysis = ClauseAnalysis(evaluator, job.request_ad, trace.slots.visible)
    funnel = Funnel(trace, job, analysis, won=1 << trace.slots.names.index(match.slot) if match else 0)
    refusal = match and _refusal(trace, match)
    if match is None:
        fate = f"stays idle: {funnel.obstacle()}"
    elif refusal:
        fate = f"stays idle: it is matched to {match.slot}, but {refusal}"
    else:
        fate = _describe_match(trace, match)
    explanation = Explanation(
        job=job_id,
        outcome="matched" if match and not refusal else "idle",
        verdict=f"Job {job_id} {fate}.",
        htcondor=snapshot.dialect,
        details=list(describe_standing(trace, job)),
        funnel=funnel.stages(),
        clauses=analysis.reports(),
        unknown_names=analysis.unknown_names(job_names),
    )
    if funnel.search and funnel.search.reason_text:
        explanation.details.append(f"HTCondor's own words would be: {funnel.search.reason_text}.")
    if not funnel.matching:
        explanation.conflicts = [[clause.text for clause in conflict] for conflict in analysis.conflicts()]
        explanation.suggestions = suggest_changes(analysis, explanation.unknown_names, job_names)
    if match and match.preemption:
        explanation.eviction = _eviction(snapshot, trace, match)
    return explanation


def _eviction(snapshot: Snapshot, trace: CycleTrace, match: Match) -> Eviction:
    row = None if match.job is None else _find_job(snapshot, f"{match.schedd}#{match.job}".removeprefix("#"))
    return explain_eviction(snapshot, trace, match, None if row is None else snapshot.jobs.row(row))


def _refusal(trace: CycleTrace, match: Match) -> str | None:
    """Return why the startd turns down the claim that follows a match, if it does."""
    reason = dict(trace.result.refused_matches).get(match)
    return reason and f"the startd refuses the claim, because {reason.value}"


def _describe_match(trace: CycleTrace, match: Match) -> str:
    if match not in trace.result.matches:
        return f"fits into what job {match.request} leaves of {match.slot}"
    if match.preemption is None:
        return f"gets {match.slot}, which is free"
    victims = ", ".join(match.dslots) or match.preempted
    return f"gets {match.slot} by {match.preemption} preemption, evicting {victims}"


def _explain_not_offered(snapshot: Snapshot, row: int, job: JobTrace | None) -> Explanation:
    job_id, ad = snapshot.job_ids.name(row), snapshot.jobs[row]
    status = _STATUS_NAMES.get(ad["JobStatus"] if type(ad.get("JobStatus")) is int else 1, "not idle")
    if status == "held" and "HoldReason" in ad:
        cause = f"it is held ({ad['HoldReason']})"
    elif status != "idle":
        cause = f"it is {status}"
    elif job is None:
        cause = "jobs of its universe are placed by the schedd"
    elif not job.is_ready:
        cause = "it is cooling down, or already has all its hosts"
    elif not job.passes_job_constraint:
        cause = "NEGOTIATOR_JOB_CONSTRAINT leaves it out"
    else:
        cause = "NEGOTIATOR_SUBMITTER_CONSTRAINT leaves it out"
    outcome: JobFate = "running" if status == "running" else "not offered"
    return Explanation(
        job_id, outcome, f"Job {job_id} is not offered to the negotiator: {cause}.", snapshot.dialect
    )


def _annotate_pair(trace: CycleTrace, job: Attributes, slot_row: int) -> dict[str, list[Part]]:
    """Return, by title, the parts of each expression that decides whether this job can have this slot."""
    slot, environment = trace.slots.ads.row(slot_row), trace.environment
    parts = {
        "The job's Requirements": annotate(job.get("requirements") or REQUIREMENTS, job, slot, environment),
        "The slot's Requirements": annotate(slot.get("requirements") or REQUIREMENTS, slot, job, environment),
    }
    if trace.slots.occupied >> slot_row & 1:
        parts["Whether the slot prefers this job"] = annotate(OUTRANKS, slot, job, environment)
        if requirements := trace.policy.preemption_requirements:
            parts["PREEMPTION_REQUIREMENTS"] = annotate(requirements, slot, job, environment)
    return parts

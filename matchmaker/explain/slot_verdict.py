"""What becomes of one slot, and of the job on it: by the next cycle, or by what its startd has already begun."""

from __future__ import annotations

from classad._support import format_duration
from classad.interpreter import evaluate
from classad.model import Attributes, Environment, Ref
from matchmaker.explain.evictions import explain_eviction
from matchmaker.explain.explanation import Cause, Explanation, JobFate
from matchmaker.machine import own_amount
from matchmaker.negotiator import CycleTrace
from matchmaker.snapshot import Snapshot


def explain_slot(snapshot: Snapshot, trace: CycleTrace, row: int, job_id: str | None) -> Explanation:
    """Say whether a slot is matched, and whether its job is evicted. `job_id` is that job's, if it is known."""
    name, slot, environment = trace.slots.names[row], snapshot.slots.row(row), trace.survey.environment
    match = next((match for match in trace.result.matches if name in (match.slot, *match.dslots)), None)
    subject = f"Job {job_id} on {name}" if job_id else f"The job on {name}"
    cause: Cause | None = "running" if job_id else None

    def answer(outcome: JobFate, verdict: str) -> Explanation:
        return Explanation(job_id, outcome, f"{verdict}.", snapshot.dialect, cause)

    if match is None:
        return answer(*_left_to_its_startd(slot, name, subject, environment))
    winner = f"job {match.job or match.request} of {match.submitter}"
    if match.preemption is None:
        if refusal := dict(trace.result.refused_matches).get(match):
            return answer(
                "idle",
                f"{name} is matched to {winner}, but the startd refuses the claim, because {refusal.value}",
            )
        return answer("matched", f"{name} is free, and goes to {winner}")
    explanation = answer(
        "evicted", f"{subject} is evicted by {match.preemption} for {winner}{once_retired(slot, environment)}"
    )
    explanation.eviction = explain_eviction(snapshot, trace, match)
    return explanation


def once_retired(slot: Attributes, environment: Environment) -> str:
    """Return a phrase on how long a slot's job may still run before it is evicted, if it has any time left."""
    seconds = own_amount(slot, "RetirementTimeRemaining", environment)
    return (
        f", once the running job's retirement ends in up to {format_duration(seconds)}" if seconds > 0 else ""
    )


def _left_to_its_startd(
    slot: Attributes, name: str, subject: str, environment: Environment
) -> tuple[JobFate, str]:
    state, activity, rival, draining = (
        evaluate(Ref(attribute), slot, None, environment)
        for attribute in ("State", "Activity", "PreemptingUser", "Draining")
    )
    if isinstance(rival, str):
        because = f" for {rival}, who won the slot in an earlier cycle"
    else:
        because = ", as its machine is draining" if draining is True else ""
    if state == "Preempting":
        return "evicted", f"{subject} is being evicted{because}"
    if state != "Claimed":
        return "idle", f"No job is matched to {name}{because if draining is True else ''}"
    if activity == "Idle":
        return "idle", f"{name} is claimed and runs no job, and no match takes it"
    if because or activity == "Retiring":
        return (
            "running",
            f"{subject} is to be evicted{because}{once_retired(slot, environment)}, unless it ends first",
        )
    return (
        "running",
        f"{subject} {'stays suspended' if activity == 'Suspended' else 'keeps running'}: no match evicts it",
    )

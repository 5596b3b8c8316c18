"""`why`: run the cycle, watching one job or one slot, and say what happened to it."""

from __future__ import annotations

import re

import numpy as np

from classad import InputError
from classad.columnar import REQUIREMENTS, compile
from classad.interpreter import evaluate
from classad.model import Attributes
from classad.syntax import parse
from matchmaker.explain.annotation import annotated
from matchmaker.explain.clauses import Clauses
from matchmaker.explain.evictions import eviction
from matchmaker.explain.explanation import Explanation, Outcome
from matchmaker.explain.funnel import Funnel
from matchmaker.explain.suggestions import suggestions
from matchmaker.explain.witness import Attempt, Witness
from matchmaker.negotiator import Match, Negotiator
from matchmaker.snapshot import Snapshot, running_job_rows

_STATUSES = {1: "idle", 2: "running", 3: "removed", 4: "completed", 5: "held", 6: "running", 7: "suspended"}


def why(snapshot: Snapshot, job: str | None = None, slot: str | None = None) -> Explanation:
    """What the next cycle does with a job, such as `"12.0"` or `"schedd#12.0"`, or else with a slot.

    Given both, the explanation also has each part of their expressions with its value.
    """
    slot_row = None if slot is None else _slot_row(snapshot, "Name", slot)
    if slot is not None and slot_row is None:
        raise InputError(f"there is no slot {slot} in the snapshot")
    job_row = None if job is None else _job_row(snapshot, job)
    if job is not None and job_row is None and (slot_row := _slot_row(snapshot, "JobId", job)) is None:
        raise InputError(f"there is no job {job} in the snapshot")
    inquiry = _Inquiry(snapshot, job_row)
    if job_row is None:
        if slot_row is None:
            raise InputError("name a job or a slot")
        return inquiry.of_slot(slot_row, job)
    explanation = inquiry.of_job(job_row)
    if slot_row is not None:
        inquiry.annotate(explanation, slot_row, inquiry.witness.job or snapshot.jobs.row(job_row))
    return explanation


def _slot_row(snapshot: Snapshot, attribute: str, text: str) -> int | None:
    rows = np.flatnonzero(
        compile(f"MY.{attribute} == TARGET.Text").evaluate(snapshot.slots, {"Text": text}).true
    )
    return int(rows[-1]) if len(rows) else None


def _job_row(snapshot: Snapshot, job: str) -> int | None:
    found, ids = (
        re.fullmatch(r"(?:([^#]*)#)?([0-9]{1,18})(?:\.([0-9]{1,18}))?(?:#[0-9]*)?", job),
        snapshot.job_ids,
    )
    if not found:
        raise InputError(f"{job!r} is not a job id, such as 12.0")
    chosen = (ids.cluster == int(found[2])) & ((ids.proc == int(found[3])) if found[3] else True)
    rows = [
        row
        for row in ids.order[chosen[ids.order]].tolist()
        if found[1] in (None, ids.schedds[ids.schedd[row]])
    ]
    if len(schedds := sorted({ids.schedds[ids.schedd[row]] for row in rows})) > 1:
        raise InputError(f"{len(schedds)} schedds have a job {job}; say which, as in {schedds[0]}#{job}")
    return rows[0] if rows else None


class _Inquiry:
    def __init__(self, snapshot: Snapshot, job_row: int | None) -> None:
        self._snapshot, self.witness = snapshot, Witness(job_row)
        self._result = Negotiator().cycle(snapshot, watcher=self.witness)
        self._cycle = self.witness.cycle

    def _explain_eviction(self, explanation: Explanation, match: Match) -> None:
        taking = self.witness.takings[self._result.matches.index(match)]
        explanation.eviction = eviction(self._snapshot, self.witness, match, taking)

    def of_slot(self, row: int, job: str | None) -> Explanation:
        name, dialect = self._cycle.slots.names[row], self._snapshot.dialect
        match = next((match for match in self._result.matches if name in (match.slot, *match.dslots)), None)
        subject = f"Job {job} on {name}" if job else f"The job on {name}"
        if match is None:
            claimed = self._cycle.slots.where('State == "Claimed"') >> row & 1
            words = (
                f"{subject} keeps running: no match evicts it."
                if claimed
                else f"No job is matched to {name}."
            )
            return Explanation(job, "running" if claimed else "idle", words, dialect)
        winner = f"job {match.job or match.request} of {match.submitter}"
        if match.preemption is None:
            return Explanation(job, "matched", f"{name} is free, and goes to {winner}.", dialect)
        explanation = Explanation(
            job, "evicted", f"{subject} is evicted by {match.preemption} for {winner}.", dialect
        )
        self._explain_eviction(explanation, match)
        return explanation

    def of_job(self, row: int) -> Explanation:
        snapshot, witness, name = self._snapshot, self.witness, self._snapshot.job_ids.name(row)
        queue, queues = witness.queue, self._cycle.queues
        if queue is None:
            slot = next((slot for slot, job in running_job_rows(snapshot).items() if job == row), None)
            return self._not_offered(row) if slot is None else self.of_slot(slot, name)
        ours = [
            m
            for m in (*self._result.matches, *self._result.leftover_matches)
            if (m.job, m.schedd) == (name, queue.schedd.name)
        ]
        # A job that is not offered can still be handed a slot by its schedd.
        if not ours and (not queues.offered >> row & 1 or queue not in queues.negotiating):
            return self._not_offered(row)
        match, ad = next(iter(ours), None), snapshot.jobs[row]
        clauses = Clauses(
            self._cycle.slots.factory(witness.slots, self._cycle.environment),
            witness.job,
            self._cycle.slots.visible,
        )
        won = 1 << self._cycle.slots.names.index(match.slot) if match else 0
        funnel = Funnel(witness, clauses, self._result, self._deciding_attempt(match), won)
        verdict = (
            f"Job {name} {self._gets(match)}." if match else f"Job {name} stays idle: {funnel.obstacle()}."
        )
        explanation = Explanation(name, "matched" if match else "idle", verdict, snapshot.dialect)
        limits = evaluate(parse("ConcurrencyLimits"), witness.job)
        explanation.details = funnel.standing(limits if isinstance(limits, str) else None)
        explanation.funnel, explanation.clauses = funnel.stages(), clauses.reports()
        explanation.unknown_names = clauses.unknown_names(ad)
        if not funnel.matching:
            explanation.conflicts = [[clause.text for clause in group] for group in clauses.conflicts()]
            explanation.suggestions = suggestions(
                clauses, explanation.unknown_names, {key.lower(): key for key in ad}
            )
        if match and match.preemption:
            self._explain_eviction(explanation, match)
        return explanation

    def _deciding_attempt(self, match: Match | None) -> Attempt | None:
        attempts = self.witness.attempts
        if match is None:
            return next((attempt for attempt in attempts if attempt.reason), None)
        bit = 1 << self._cycle.slots.names.index(match.slot)
        return next(
            (attempt for attempt in reversed(attempts) if attempt.remaining & bit and not attempt.reason),
            None,
        )

    def _gets(self, match: Match) -> str:
        if match not in self._result.matches:
            return f"fits into what job {match.request} leaves of {match.slot}"
        if match.preemption is None:
            return f"gets {match.slot}, which is free"
        victims = ", ".join(match.dslots) or match.preempted
        return f"gets {match.slot} by {match.preemption} preemption, evicting {victims}"

    def _not_offered(self, row: int) -> Explanation:
        queues, name, ad = self._cycle.queues, self._snapshot.job_ids.name(row), self._snapshot.jobs[row]
        status = _STATUSES.get(ad["JobStatus"] if type(ad.get("JobStatus")) is int else 1, "not idle")
        if status != "idle":
            cause = f"it is {status}" + (
                f" ({ad['HoldReason']})" if status == "held" and "HoldReason" in ad else ""
            )
        elif self.witness.queue is None:
            cause = "jobs of its universe are placed by the schedd"
        elif not queues.ready >> row & 1:
            cause = "it is cooling down, or already has all its hosts"
        else:
            cause = (
                f"NEGOTIATOR_{'SUBMITTER' if queues.offered >> row & 1 else 'JOB'}_CONSTRAINT leaves it out"
            )
        outcome: Outcome = "running" if status == "running" else "not offered"
        return Explanation(
            name, outcome, f"Job {name} is not offered to the negotiator: {cause}.", self._snapshot.dialect
        )

    def annotate(self, explanation: Explanation, slot_row: int, job: Attributes) -> None:
        slot, cycle = self.witness.slots.row(slot_row), self._cycle
        questions = {
            "The job's Requirements": (job.get("requirements") or REQUIREMENTS, job, slot),
            "The slot's Requirements": (slot.get("requirements") or REQUIREMENTS, slot, job),
        }
        if cycle.occupants.by_row[slot_row]:
            questions["Whether the slot prefers this job"] = parse("MY.Rank > MY.CurrentRank"), slot, job
            if cycle.policy.preemption_requirements:
                questions["PREEMPTION_REQUIREMENTS"] = cycle.policy.preemption_requirements, slot, job
        explanation.annotated = {
            title: annotated(*question, cycle.environment) for title, question in questions.items()
        }
        if explanation.eviction is None or explanation.eviction.slot != cycle.slots.names[slot_row]:
            about_slot = self.of_slot(slot_row, None)
            explanation.details.append(about_slot.verdict)
            explanation.eviction = about_slot.eviction or explanation.eviction

"""The whole answer for one idle job: its cause in a sentence, and all that bears on it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from classad._support import counted
from classad.columnar import to_indices
from classad.model import Expr
from classad.syntax import unparse_spaced
from matchmaker.explain.causes import Diagnosis, Obstacle
from matchmaker.explain.explanation import Explanation, JobFate, Suggestion
from matchmaker.explain.mismatches import Mismatch, suggest_edits
from matchmaker.explain.slot_verdict import once_retired
from matchmaker.explain.waiting import (
    Shortage,
    Standing,
    describe_limit,
    funnel_stages,
    pslot_preemption,
    remedies_for,
    shortages,
    taken_by,
    why_not_in_remainders,
)
from matchmaker.explain.wording import all_of, listed, sentence


class IdleJob:
    """Puts the diagnosis of one idle job into words."""

    def __init__(self, diagnosis: Diagnosis, row: int) -> None:
        self._diagnosis, self._row, self._trace = diagnosis, row, diagnosis.trace
        self._machines, self._queue = diagnosis.machines, diagnosis.queue(row)
        self._finding = diagnosis.finding(row)
        self._obstacle = self._finding.obstacle
        self._has_no_machine = self._obstacle.leaves_no_machine
        self._mismatch, self._standing = Mismatch(diagnosis, row), Standing(diagnosis)
        fitting = 0 if self._has_no_machine else self._machines.request(row).fitting & self._machines.all
        self._takers = self._machines.takers(fitting, diagnosis.snapshot.jobs.row(row))
        self._counts = self._machines.counts(self._takers)

    def explanation(self) -> Explanation:
        snapshot, analysis = self._diagnosis.snapshot, self._mismatch.analysis
        job = snapshot.job_ids.name(self._row)
        conflicts = analysis.conflicts(analysis.clauses) if self._has_no_machine else []
        return Explanation(
            job=job,
            outcome=self._outcome(),
            verdict=f"Job {job} {self._fate()}.",
            htcondor=snapshot.dialect,
            cause=self._obstacle.cause,
            may_change=self._obstacle is Obstacle.NO_MACHINE and bool(self._changing_inputs),
            machines=self._counts,
            details=list(self._details()),
            funnel=funnel_stages(self._diagnosis, self._row, self._finding),
            clauses=analysis.reports(),
            conflicts=[[clause.text for clause in conflict] for conflict in conflicts],
            unknown_names=self._mismatch.unknown_names,
            suggestions=list(self._suggestions()),
        )

    def _outcome(self) -> JobFate:
        if self._obstacle is Obstacle.NONE:
            return "matched"
        unseen = (Obstacle.JOB_CONSTRAINT, Obstacle.SUBMITTER_CONSTRAINT, Obstacle.BAD_SUBMITTER_NAME)
        return "not offered" if self._obstacle in (*unseen, Obstacle.NOT_READY) else "idle"

    def _fate(self) -> str:
        """Return the first sentence, from after the job's name."""
        queue, policy, standing, counts = self._queue, self._trace.policy, self._standing, self._counts
        match self._obstacle:
            case Obstacle.NONE:
                return self._describe_start()
            case Obstacle.BAD_EXPRESSION:
                return f"is broken, and can never run as it is: {self._finding.fault}"
            case Obstacle.BAD_SUBMITTER_NAME:
                return f"is broken: the negotiator drops its submitter, {queue.submitter}, whose name has a blank"
            case Obstacle.NO_MACHINE if self._changing_inputs:
                return f"would never run as things stand, even on an empty machine: {self._mismatch.reason()}"
            case Obstacle.NO_MACHINE:
                return f"can never run here, even on an empty machine: {self._mismatch.reason()}"
            case Obstacle.NOT_READY:
                return "is not offered by its schedd: it is cooling down, or already has all its hosts"
            case Obstacle.JOB_CONSTRAINT:
                return _hidden_by("NEGOTIATOR_JOB_CONSTRAINT", policy.job_constraint, "this job")
            case Obstacle.SUBMITTER_CONSTRAINT:
                return _hidden_by(
                    "NEGOTIATOR_SUBMITTER_CONSTRAINT", policy.submitter_constraint, queue.submitter
                )
            case Obstacle.SLOT_CONSTRAINT:
                hidden = f"{all_of(counts.hidden, 'machine')} that could run it"
                return _hidden_by("NEGOTIATOR_SLOT_CONSTRAINT", policy.slot_constraint, hidden, of_job=False)
            case Obstacle.DRAIN:
                draining = all_of(counts.draining, "machine")
                verb = "is" if counts.draining == 1 else "are"
                return f"waits for a drain to end: {draining} that could run it {verb} draining{self._drain_reasons()}"
            case Obstacle.CONCURRENCY_LIMIT:
                full = next(limit for limit in self._diagnosis.limits(self._row) if limit.is_full)
                return f"is held back by a limit: {describe_limit(full)}"
            case Obstacle.CLAIM_REFUSED:
                match, refusal = self._diagnosis.refusals[self._row]
                return (
                    f"waits for a busy machine: it is matched to {match.slot}, but the startd refuses the claim, "
                    f"because {refusal.value}"
                )
            case Obstacle.NO_ROOM:
                return f"waits for a busy machine: {self._describe_shortages()}{self._others_hidden()}"
            case Obstacle.OFFLINE:
                return "waits for a machine to wake: the only slots that have room for it are offline"
            case Obstacle.TAKEN:
                return f"waits for a busy machine: {self._describe_taken()}{self._others_hidden()}"
            case Obstacle.CEILING:
                return f"is held back by its share: {standing.binding_ceiling(queue)}"
            case Obstacle.QUOTA:
                return f"is held back by a quota: {standing.binding_quota(queue.group)}"
            case Obstacle.SHARE:
                return f"is held back by fair share: {standing.binding_share(queue, self._finding.turn)}"
            case Obstacle.SCHEDD_FULL:
                limit = queue.schedd.policy.max_running
                return f"is not offered by its schedd, which is at MAX_JOBS_RUNNING = {limit:,} or curbs matchmaking"
            case Obstacle.PER_TURN_CAP:
                return f"is not offered by its schedd, which {self._describe_cap()}"
            case Obstacle.PASSED_OVER:
                counted_for = ", or are counted for more jobs than start" if policy.depth_first else ""
                return (
                    "waits for the next cycle: the slots that are won for it go to jobs ahead of it in its "
                    f"submitter's queue{counted_for}, and the schedd asks for no more"
                )

    def _describe_cap(self) -> str:
        cap, ahead = self._queue.jobs_per_turn, self._trace.jobs.ahead_of[self._row]
        return f"offers only a submitter's first {cap} jobs in a turn, and has {ahead:,} ahead of this one"

    def _describe_start(self) -> str:
        match = self._diagnosis.starts[self._row]
        if match not in self._trace.result.matches:
            return f"starts in the next cycle: it fits into what job {match.request} leaves of {match.slot}"
        if match.preemption is None:
            return f"starts in the next cycle: it gets {match.slot}, which is free"
        slot = self._diagnosis.snapshot.slots.row(self._diagnosis.slot_rows[match.slot])
        later = "" if match.dslots else once_retired(slot, self._trace.survey.environment)
        victims = listed(match.dslots) or match.preempted
        return (
            f"{'is matched' if later else 'starts'} in the next cycle: it gets {match.slot} by {match.preemption} "
            f"preemption, evicting {victims}{later}"
        )

    def _describe_shortages(self) -> str:
        count, found = self._machines.count(self._takers & self._machines.open), self._shortages
        which = "that could run it" if count == self._counts.could_run else "in service that could run it"
        if len(found) == 1:
            return f"{all_of(count, 'machine')} {which} {found[0].predicate()}"
        parts = "; ".join(f"{each.machines:,} {each.predicate()}" for each in found)
        return f"of the {counted(count, 'machine')} {which}, {parts}"

    def _describe_taken(self) -> str:
        if self._remainders:
            return self._remainders[0]
        obtainable = self._diagnosis.request(self._row).candidates.obtainable
        if takers := taken_by(self._diagnosis, obtainable):
            return f"the slots that have room for it go to other jobs first ({takers})"
        return "the cycle's earlier matches leave it no slot that it may take"

    def _others_hidden(self) -> str:
        hidden = self._counts.hidden
        return f"; NEGOTIATOR_SLOT_CONSTRAINT hides {hidden:,} more that could run it" if hidden else ""

    def _drain_reasons(self) -> str:
        pool, slots = self._machines.pool, to_indices(self._takers & self._machines.draining).tolist()
        reasons = listed(sorted({pool.drains[pool.startds[slot]].reason or "" for slot in slots} - {""}))
        return reasons and f" ({reasons})"

    @cached_property
    def _shortages(self) -> list[Shortage]:
        return shortages(self._diagnosis, self._row, self._takers & self._machines.open)

    @cached_property
    def _remainders(self) -> list[str]:
        return why_not_in_remainders(self._diagnosis, self._row)

    @cached_property
    def _changing_inputs(self) -> list[str]:
        return self._mismatch.changing_inputs()

    def _details(self) -> Iterator[str]:
        yield from self._about_machines()
        if not self._has_no_machine:
            yield from self._about_the_cycle()
        if self._obstacle.cause in ("never", "draining", "busy"):
            yield from self._machines.guesses()

    def _about_the_cycle(self) -> Iterator[str]:
        obstacle, queue, standing = self._obstacle, self._queue, self._standing
        if obstacle.cause == "busy" and obstacle is not Obstacle.NO_ROOM:
            yield from (f"Of those, {each.machines:,} {each.predicate()}." for each in self._shortages)
        if obstacle is not Obstacle.NONE:
            yield from map(sentence, self._remainders[1 if obstacle is Obstacle.TAKEN else 0 :])
        if obstacle.cause in ("share", "quota") and self._counts_whole_pslots():
            yield "A match on a partitionable slot counts for all that is free of it, until the next cycle."
        if obstacle.cause != "share":
            yield f"{standing.share(queue, next(iter(queue.turns), None))}."
        if self._trace.policy.has_groups and obstacle is not Obstacle.QUOTA:
            yield sentence(standing.quota(queue.group))
        if self._diagnosis.is_past_cap(self._row) and obstacle not in (Obstacle.NONE, Obstacle.PER_TURN_CAP):
            yield f"Its schedd {self._describe_cap()}."
        for limit in self._diagnosis.limits(self._row):
            if not limit.is_full or obstacle is not Obstacle.CONCURRENCY_LIMIT:
                yield sentence(describe_limit(limit))
        autocluster = self._trace.jobs.autocluster_of.item(self._row)
        rejections = (turn.rejections[autocluster] for turn in queue.turns if autocluster in turn.rejections)
        if obstacle is not Obstacle.NONE and (rejection := next(rejections, None)):
            yield f"HTCondor's own words would be: {rejection.reason}."

    def _counts_whole_pslots(self) -> bool:
        candidates = self._diagnosis.request(self._row).candidates
        return bool(self._machines.from_snapshot(candidates.free) & self._machines.partitionable)

    def _about_machines(self) -> Iterator[str]:
        counts = self._counts
        if self._obstacle is Obstacle.NO_MACHINE and self._changing_inputs:
            yield f"The refusal rests on {listed(self._changing_inputs)}, so it may not last."
        if counts.could_run:
            yield f"Machines that could run it, if they were empty: {counts.could_run:,} of {counts.in_pool:,}."
        if counts.hidden and self._obstacle is not Obstacle.SLOT_CONSTRAINT:
            yield f"Of those, NEGOTIATOR_SLOT_CONSTRAINT hides {counts.hidden:,}."
        if counts.draining and self._obstacle is not Obstacle.DRAIN:
            verb = "is" if counts.draining == 1 else "are"
            yield f"Of those, {counts.draining:,} {verb} draining{self._drain_reasons()}."

    def _suggestions(self) -> Iterator[Suggestion]:
        diagnosis, row = self._diagnosis, self._row
        if self._has_no_machine:
            yield from suggest_edits(self._mismatch, self._machines)
            return
        worth_trying = list(remedies_for(diagnosis, row, self._obstacle))
        if self._obstacle.cause == "busy" and (merging := pslot_preemption(diagnosis, row)):
            worth_trying.append(merging)
        job = self._queue.schedd.name, diagnosis.snapshot.job_ids.name(row)
        for remedy in worth_trying:
            starts = remedy.try_on(diagnosis.snapshot).starts
            if match := next((match for match in starts if (match.schedd, match.job) == job), None):
                evicting = f", evicting {counted(len(match.evictions()), 'job')}" if match.preemption else ""
                yield Suggestion(
                    remedy.change, self._takers.bit_count(), f"it would start in the next cycle{evicting}"
                )


def _hidden_by(knob: str, constraint: Expr | None, what: str, *, of_job: bool = True) -> str:
    assert constraint is not None
    lead = "is hidden from the negotiator" if of_job else "has only hidden machines"
    return f"{lead}: {knob} = {unparse_spaced(constraint)} leaves out {what}"

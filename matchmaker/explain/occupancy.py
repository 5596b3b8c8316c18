"""Saying what a job waits for when the machines that would take it are busy."""

from __future__ import annotations

from collections import Counter

import numpy as np

from classad._support import counted
from classad.columnar import RowSet, Side, to_indices, to_mask, to_row_set
from classad.interpreter import evaluate
from classad.model import Attributes, Ref, Select, is_true
from matchmaker.explain.devices import device_test
from matchmaker.explain.diagnosis import Diagnosis
from matchmaker.explain.wording import amount_of, figure, listed, machines_that
from matchmaker.machine import RANK_ALLOWS_REUSE, Refusal, symmetric_match
from matchmaker.negotiator import Match


def why_no_room(diagnosis: Diagnosis, row: int, takers: RowSet) -> list[str]:
    """Say what keeps a job off these machines for now. `takers` are rows of the empty machines."""
    machines, survey = diagnosis.machines, diagnosis.trace.survey
    request, size = diagnosis.request(row), len(diagnosis.snapshot.slots)
    pairing = survey.evaluator_factory(survey.slots, survey.environment).against(machines.request(row).ad)
    phrases, unexplained = [], takers & machines.partitionable
    for resource in machines.resources:
        wanted = pairing.numbers(Select(Ref("MY"), f"Request{resource}"), Side.OTHER, default=0.0)
        free = pairing.numbers(Select(Ref("MY"), resource), default=0.0)
        if short := unexplained & machines.from_snapshot(to_row_set(free < wanted)):
            rows = machines.pool.rows[to_indices(short)]
            most = rows[np.argmax(free[rows])]
            phrases.append(
                f"{machines_that(machines.count(short), 'has', 'have')} less than {amount_of(resource, wanted[most])} "
                f"free ({'' if len(rows) == 1 else 'at most '}{figure(free[most])})"
            )
            unexplained &= ~short
    unexplained |= takers & ~machines.partitionable & ~machines.from_snapshot(diagnosis.trace.slots.claimed)
    fitting = machines.from_snapshot(request.fitting)
    if refusing := unexplained & ~fitting:
        test = device_test(request.ad.get("requirements") or Ref("Requirements"), request.ad)
        until = f"the right {test.resource} are free, or " if test else ""
        phrases.append(
            f"{machines_that(machines.count(refusing), 'does', 'do')} not match it until {until}other jobs have left"
        )
    if withheld := unexplained & fitting & ~machines.from_snapshot(request.candidates.obtainable):
        phrases.append(f"{machines_that(machines.count(withheld), 'is', 'are')} not on offer to its schedd")
    static = np.zeros(size, np.bool_)
    static[machines.pool.rows] = to_mask(takers & ~machines.partitionable, len(machines.slots))
    if claimed := to_row_set(static) & diagnosis.trace.slots.claimed & ~request.candidates.obtainable:
        verb = "is" if claimed.bit_count() == 1 else "are"
        grounds = why_not_preempted(diagnosis, row, claimed)
        phrases.append(f"{counted(claimed.bit_count(), 'slot')} {verb} claimed ({grounds})")
    return phrases


def why_not_preempted(diagnosis: Diagnosis, row: int, slots: RowSet) -> str:
    """Count some slots of the snapshot, which a job cannot take from their occupants, by what prevents that."""
    trace, candidates = diagnosis.trace, diagnosis.request(row).candidates
    unmatched = slots & ~diagnosis.request(row).fitting if trace.policy.preemption else 0
    trimmed = slots & ~unmatched & ~candidates.matching
    own = slots & candidates.matching & diagnosis.queue(row).occupies
    refused = slots & candidates.refused_by_policy
    by_rank = slots & candidates.matching & ~own & ~refused
    has_rank = trace.survey.slots.rows_with("Rank")
    return count_each(
        {
            "not matching it while claimed": unmatched,
            "with retirement time left, or not on offer"
            if trace.policy.preemption
            else "with preemption off": trimmed,
            "running this submitter's own jobs": own,
            "refused by PREEMPTION_REQUIREMENTS": refused,
            "ranking their running job higher": by_rank & has_rank,
            "whose ads show no Rank": by_rank & ~has_rank,
        }
    )


def count_each(slots_by_phrase: dict[str, RowSet]) -> str:
    """Return a list such as `3 free, 2 by rank`, without the phrases that have no slots."""
    return ", ".join(f"{rows.bit_count():,} {phrase}" for phrase, rows in slots_by_phrase.items() if rows)


def taken_by(diagnosis: Diagnosis, slots: RowSet) -> str:
    """Count some slots by the submitter that the cycle gives them to."""
    takers = Counter(match.submitter for match in _matches_on(diagnosis, slots).values())
    return listed(f"{count:,} to {name}" for name, count in takers.most_common())


def why_not_in_remainders(diagnosis: Diagnosis, row: int) -> list[str]:
    """Say why a job gets none of what the cycle's matches leave of partitionable slots, where that would do for it."""
    trace, job = diagnosis.trace, diagnosis.snapshot.jobs.row(row)
    matches = _matches_on(diagnosis, diagnosis.request(row).candidates.obtainable)
    roomy = (
        (match, remainder)
        for slot, match in matches.items()
        if (remainder := trace.slots.remainders.get(slot))
        and symmetric_match(remainder, job, trace.survey.environment)
    )
    reasons = Counter(_why_not_in(diagnosis, row, match, remainder) for match, remainder in roomy)
    return [
        f"{counted(count, 'partitionable slot')} would still have room for it, but {reason}"
        for reason, count in reasons.most_common()
    ]


def _why_not_in(diagnosis: Diagnosis, row: int, match: Match, remainder: Attributes) -> str:
    queue, job, carver = diagnosis.queue(row), diagnosis.snapshot.jobs.row(row), diagnosis.machines.carver
    schedd, environment = queue.schedd, diagnosis.trace.survey.environment
    if (match.submitter, match.schedd) != (queue.submitter, schedd.name):
        return "until the next cycle that is open only to the submitter who has won the slot"
    if not (schedd.policy.claims_leftovers and carver.sends_leftovers(remainder)):
        return "CLAIM_PARTITIONABLE_LEFTOVERS is off, so a slot takes one job in each cycle"
    if not schedd.claim_reuse.limits_agree(remainder, job, ""):
        return "a job with a concurrency limit may not use a slot's leftovers, so it takes one in each cycle"
    if not is_true(evaluate(RANK_ALLOWS_REUSE, remainder, job, environment)):
        return (
            "the slot's RANK of the job is below its CurrentRank, and the schedd then leaves the rest unused"
        )
    if not schedd.claim_reuse.allows(remainder, job, ""):
        return "START_VANILLA_UNIVERSE refuses what is left"
    if schedd.is_full:
        return "its schedd is at MAX_JOBS_RUNNING"
    if isinstance(refusal := carver.allocate(remainder, job), Refusal):
        return f"the startd would refuse the claim, because {refusal.value}"
    return "the startd refuses a job ahead of it, and the schedd then asks for no more in this cycle"


def _matches_on(diagnosis: Diagnosis, slots: RowSet) -> dict[int, Match]:
    """Return, by the slot's row, the last match on each of these slots that has one."""
    wanted = set(to_indices(slots).tolist())
    by_row = ((diagnosis.slot_rows[match.slot], match) for match in diagnosis.trace.result.matches)
    return {row: match for row, match in by_row if row in wanted}

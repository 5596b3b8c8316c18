"""Saying what a job waits for when the machines that would take it are busy."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from classad._support import counted
from classad.columnar import RowSet, Side, to_indices, to_row_set
from classad.interpreter import evaluate
from classad.model import Attributes, Ref, Select, is_true
from matchmaker.explain.causes import Diagnosis, device_tests
from matchmaker.explain.wording import amount_of, figure, listed
from matchmaker.machine import RANK_ALLOWS_REUSE, Refusal, symmetric_match
from matchmaker.negotiator import Match


class Shortage(NamedTuple):
    """What some machines have in common that keeps a job off them for now."""

    machines: int
    singular: str  # as in "has less than 8 cores free"
    plural: str

    def predicate(self) -> str:
        return self.singular if self.machines == 1 else self.plural


def shortages(diagnosis: Diagnosis, row: int, takers: RowSet) -> list[Shortage]:
    """Sort the `takers` among the empty machines by why a job cannot have them as they are, the most first."""
    machines, request = diagnosis.machines, diagnosis.request(row)
    found, left = [], takers & ~machines.from_snapshot(request.candidates.obtainable)

    def note(slots: RowSet, verbs: str, rest: str) -> None:
        nonlocal left
        found.append(Shortage(machines.count(slots), *(f"{verb} {rest}" for verb in verbs.split("/"))))
        left &= ~machines.on_same_machines(slots)

    if inferred := left & machines.inferred:
        note(inferred, "is/are", "in the snapshot only by dynamic slots that are in use")
    pairing = diagnosis.trace.survey.evaluator.against(machines.request(row).ad)
    for resource in machines.resources:
        wanted = pairing.numbers(Select(Ref("MY"), f"Request{resource}"), Side.OTHER, default=0.0)
        free = pairing.numbers(Select(Ref("MY"), resource), default=0.0)
        if short := left & machines.partitionable & machines.from_snapshot(to_row_set(free < wanted)):
            rows = machines.pool.rows[to_indices(short)]
            most = rows[np.argmax(free[rows])]
            at_most = "" if len(rows) == 1 or not free[most] else "at most "
            note(
                short,
                "has/have",
                f"{at_most}{amount_of(resource, free[most])} free, and it asks for {figure(wanted[most])}",
            )
    if claimed := left & ~machines.partitionable & machines.from_snapshot(diagnosis.trace.slots.claimed):
        grounds = why_not_preempted(diagnosis, row, machines.in_snapshot(claimed))
        if machines.count(claimed) < claimed.bit_count():
            grounds = f"of {claimed.bit_count():,} slots, {grounds}"
        note(claimed, "is/are", f"claimed ({grounds})")
    if refusing := left & ~machines.from_snapshot(request.fitting):
        test = next(iter(device_tests(request.ad)), None)
        if test and (short := refusing & ~machines.from_snapshot(pairing.true_rows(test.clause, Side.OTHER))):
            note(short, "has/have", f"too few of the {test.resource} that it accepts free")
        if refusing & left:
            note(refusing & left, "does/do", "not match it while other jobs are there")
    if left:
        note(left, "is/are", "not on offer to its schedd")
    return sorted(found, key=lambda shortage: -shortage.machines)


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
        f"{counted(count, 'partitionable slot')} won by other jobs would still have room for it, but {reason}"
        for reason, count in reasons.most_common()
    ]


def _why_not_in(diagnosis: Diagnosis, row: int, match: Match, remainder: Attributes) -> str:
    queue, job, carver = diagnosis.queue(row), diagnosis.snapshot.jobs.row(row), diagnosis.machines.carver
    schedd, environment = queue.schedd, diagnosis.trace.survey.environment
    if (match.submitter, match.schedd) != (queue.submitter, schedd.name):
        return "until the next cycle only the submitter that has won a slot may use the rest of it"
    if not (schedd.policy.claims_leftovers and carver.sends_leftovers(remainder)):
        return "CLAIM_PARTITIONABLE_LEFTOVERS is off, so a slot takes one job in each cycle"
    if not schedd.claim_reuse.limits_agree(remainder, job, ""):
        return (
            "a job with a concurrency limit may not use leftovers, so a slot takes one such job in each cycle"
        )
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

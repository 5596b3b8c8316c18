"""The funnel: from the slots as the negotiator sees them, down to the one that a job wins."""

from __future__ import annotations

from classad.columnar import REQUIREMENTS, RowSet, Side
from matchmaker.explain.causes import Diagnosis, Finding
from matchmaker.explain.explanation import Stage
from matchmaker.explain.waiting.occupancy import count_each, taken_by, why_not_preempted


def funnel_stages(diagnosis: Diagnosis, row: int, finding: Finding) -> list[Stage]:
    """Return the slots that are left for a job after each step of matchmaking.

    The slot that it gets passes every step, even if that was found for another job and the schedd passed it on.
    """
    survey, request, turns = diagnosis.trace.survey, diagnosis.request(row), diagnosis.queue(row).turns
    candidates, match = request.candidates, diagnosis.starts.get(row)
    won: RowSet = diagnosis.slots_of([match]) if match else 0
    pairing = survey.evaluator.against(request.ad)
    matching = request.fitting & survey.visible | candidates.matching | won
    accepted = pairing.true_rows(REQUIREMENTS, Side.OTHER) & survey.visible | matching
    obtainable = candidates.obtainable | won
    turn = finding.turn or next((turn for turn in turns if match in turn.matches), None)
    left = won | obtainable & (turn.remaining if turn else diagnosis.trace.slots.unmatched)
    is_over_share = finding.obstacle.cause in ("share", "quota")
    grounds = {"free": candidates.free, "by rank": candidates.by_rank, "by priority": candidates.by_priority}
    notes = [count_each(grounds), why_not_preempted(diagnosis, row, matching & ~obtainable)]
    unseen = len(survey.slots) - survey.visible.bit_count()
    return [
        Stage(
            "in the pool",
            survey.visible.bit_count(),
            f"the negotiator does not see {unseen:,} more" if unseen else "",
        ),
        Stage("the job accepts", accepted.bit_count()),
        Stage("accept the job too", matching.bit_count()),
        Stage("free or preemptable", obtainable.bit_count(), "; ".join(filter(None, notes))),
        Stage("not given to other jobs", left.bit_count(), taken_by(diagnosis, obtainable & ~left)),
        Stage("within the share", 0 if is_over_share else left.bit_count()),
        Stage("won", won.bit_count()),
    ]

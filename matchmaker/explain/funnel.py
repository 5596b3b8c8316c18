"""The funnel: from all the slots down to the one that a job won, and the words for where an idle job stopped."""

from __future__ import annotations

from collections import Counter
from typing import Final

from classad.columnar import RowSet, to_indices
from matchmaker.explain.clauses import ClauseAnalysis
from matchmaker.explain.explanation import Stage
from matchmaker.negotiator import CycleTrace, JobTrace, RejectionReason, SearchTrace

_MAX_SUBMITTERS_NAMED: Final = 3


class Funnel:
    """The slots that are left for a job after each step of matchmaking.

    `won` is the job's slot, if it has one. That passes every step, even if the negotiator found it for another job
    and the schedd passed it on.
    """

    def __init__(self, trace: CycleTrace, job: JobTrace, analysis: ClauseAnalysis, won: RowSet) -> None:
        self._trace, self._job, self._job_accepts, self._won = trace, job, analysis.job_accepts, won
        self.search = search = _deciding_search(job, won)
        always_passing = won
        for each in job.searches:
            always_passing |= each.candidates.by_preempting_dslots
        self.matching = analysis.matching | job.initial_candidates.matching | always_passing
        self._obtainable = job.initial_candidates.obtainable | always_passing
        self._not_taken = won | self._obtainable & (search.remaining if search else trace.slots.unmatched)
        self._within_share = won
        if search and won:
            self._within_share |= self._not_taken & search.candidates.obtainable
        elif search and search.reason is RejectionReason.CONCURRENCY_LIMIT:
            # A limit that does not depend on the slot is tested before the share, so no slot failed that.
            self._within_share = self._not_taken & (search.candidates.at_concurrency_limit or self._not_taken)

    def stages(self) -> list[Stage]:
        initial = self._job.initial_candidates
        grounds = _count_each(
            {"free": initial.free, "by rank": initial.by_rank, "by priority": initial.by_priority}
        )
        return [
            Stage("in the pool", self._trace.slots.visible.bit_count()),
            Stage("the job accepts", (self._job_accepts | self.matching).bit_count()),
            Stage("accept the job too", self.matching.bit_count()),
            Stage(
                "free or preemptable",
                self._obtainable.bit_count(),
                "; ".join(filter(None, [grounds, self._why_busy()])),
            ),
            Stage("not given to earlier jobs", self._not_taken.bit_count(), self._taken_by()),
            Stage("within the share", self._within_share.bit_count()),
            Stage("won", self._won.bit_count()),
        ]

    def obstacle(self) -> str:
        """Return why the job stays idle, as the end of a sentence."""
        if not self._trace.slots.visible:
            return "the pool has no slots"
        if not self.matching:
            return (
                "no slot that it accepts will accept it"
                if self._job_accepts
                else "its Requirements accept no slot"
            )
        if not self._obtainable:
            return f"the slots that fit are all busy ({self._why_busy()})"
        if self.search and self.search.reason is RejectionReason.CONCURRENCY_LIMIT:
            return str(self.search.reason_text)
        if not self._not_taken:
            return f"every slot that it could have had went to a job ahead of it ({self._taken_by()})"
        return self._obstacle_in_turn()

    def _obstacle_in_turn(self) -> str:
        """Return why the job got none of the slots that were there for it."""
        trace, search, submitter = self._trace, self.search, self._job.submitter
        name, min_weight = submitter.name, trace.slots.min_weight
        if not submitter.turns:
            cause = ", since its group has no quota left" if trace.policy.has_groups else ""
            return f"{name} got no turn{cause}"
        turn = search.turn if search else submitter.turns[-1]
        if turn.used >= turn.ceiling_left or turn.ceiling_left < min_weight:
            return f"{name} is at its ceiling of {submitter.ceiling:,}"
        if search and not self._not_taken & ~search.candidates.refused_by_policy:
            return "by its turn, PREEMPTION_REQUIREMENTS refused the slots that were left"
        if not search and turn.used < turn.limit and turn.limit >= min_weight:
            return self._why_never_offered()
        if turn.free_limit < turn.limit or (turn.group and self._group_is_full(turn.group)):
            return f"its group {trace.policy.groups[str(turn.group)].name} has used its quota"
        if turn.used >= turn.limit:
            return f"{name} has used its fair share"
        return f"the slots that are left weigh more than what remains of {name}'s share"

    def _group_is_full(self, key: str) -> bool:
        group = self._trace.groups[key]
        return group.usage_after + 1 > group.quota

    def _why_never_offered(self) -> str:
        if self._job.schedd_is_full:
            return "its schedd is at MAX_JOBS_RUNNING, or curbs matchmaking"
        if self._job.jobs_per_turn:
            return (
                f"the schedd offers only a submitter's first {self._job.jobs_per_turn} jobs in a turn, and this "
                "one is behind those (see SCHEDD_ENABLE_PER_USER_MATCH_LIMITS)"
            )
        return "the slots that were matched for it went to jobs ahead of it in the queue"

    def _why_busy(self) -> str:
        """Count the slots that match, but are neither free nor preemptable, by cause."""
        job, busy = self._job, self.matching & ~self._obtainable
        trimmed = busy & ~job.offered_slots
        own = busy & ~trimmed & job.submitter.occupies
        refused = busy & job.initial_candidates.refused_by_policy
        by_rank = busy & ~trimmed & ~own & ~refused
        has_rank = self._trace.slots.ads.rows_with("Rank")
        if self._trace.policy.preemption:
            why_trimmed = "with retirement time left or kept from matching"
        else:
            why_trimmed = "claimed, with preemption off"
        return _count_each(
            {
                why_trimmed: trimmed,
                "running this submitter's own jobs": own,
                "refused by PREEMPTION_REQUIREMENTS": refused,
                "ranking their running job higher": by_rank & has_rank,
                "whose ads show no Rank": by_rank & ~has_rank,
            }
        )

    def _taken_by(self) -> str:
        """Count the slots that the job could have had, by the submitter that got them first."""
        taken = {self._trace.slots.names[row] for row in to_indices(self._obtainable & ~self._not_taken)}
        takers = Counter(match.submitter for match in self._trace.result.matches if match.slot in taken)
        parts = [f"{count:,} to {name}" for name, count in takers.most_common(_MAX_SUBMITTERS_NAMED)]
        if len(takers) > _MAX_SUBMITTERS_NAMED:
            parts.append("...")
        return ", ".join(parts)


def _deciding_search(job: JobTrace, won: RowSet) -> SearchTrace | None:
    """Return the search that found the job's slot or, if it has none, the first that rejected its autocluster."""
    if won:
        successes = (search for search in reversed(job.searches) if search.reason is None)
        return next((search for search in successes if search.remaining & won), None)
    return next((search for search in job.searches if search.reason is not None), None)


def _count_each(slots_by_phrase: dict[str, RowSet]) -> str:
    """Return a list such as `3 free, 2 by rank`, without the phrases that have no slots."""
    return ", ".join(f"{rows.bit_count():,} {phrase}" for phrase, rows in slots_by_phrase.items() if rows)

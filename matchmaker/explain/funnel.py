"""From all the slots down to the one that a job won, and the words for where it stopped."""

from __future__ import annotations

import functools
import math
import operator
from collections import Counter

from classad.columnar import Rows, to_indices
from matchmaker.explain.clauses import Clauses
from matchmaker.explain.explanation import Stage
from matchmaker.explain.witness import Attempt, Witness
from matchmaker.negotiator import Result
from matchmaker.negotiator.matching.concurrency import tokens


def _tally(parts: dict[str, Rows]) -> str:
    return ", ".join(f"{rows.bit_count():,} {words}" for words, rows in parts.items() if rows)


class Funnel:
    """`attempt` is the request that decided the job's fate, if the negotiator got as far as making one.

    `won` is the job's slot, if any. It passes every stage, even where the schedd handed it on from another job.
    """

    def __init__(
        self, witness: Witness, clauses: Clauses, result: Result, attempt: Attempt | None, won: Rows
    ) -> None:
        assert witness.queue is not None
        self._witness, self._cycle, self._queue = witness, witness.cycle, witness.queue
        self._clauses, self._result, self._attempt, self._won = clauses, result, attempt, won
        opening = witness.opening
        enlarged = sum({1 << row for each in witness.attempts for row in each.scan.enlarged})
        self.matching = clauses.matching | opening.matching | enlarged | won
        self.obtainable = opening.free | opening.by_rank | opening.by_priority | enlarged | won
        self.left = won | self.obtainable & (attempt.remaining if attempt else self._cycle.slots.remaining)
        scan = attempt and attempt.scan
        self.within = won | (self.left & (scan.free | scan.by_rank | scan.by_priority) if scan and won else 0)
        if scan and not won and attempt and str(attempt.reason).startswith("concurrency"):
            self.within = self.left & (
                functools.reduce(operator.or_, scan.full_limits.values(), 0) or self.left
            )

    def stages(self) -> list[Stage]:
        opening, slots = self._witness.opening, self._cycle.slots
        kinds = {"free": opening.free, "by rank": opening.by_rank, "by priority": opening.by_priority}
        return [
            Stage("in the pool", slots.visible.bit_count()),
            Stage("the job accepts", (self._clauses.job_accepts | self.matching).bit_count()),
            Stage("accept the job too", self.matching.bit_count()),
            Stage(
                "free or preemptable",
                self.obtainable.bit_count(),
                "; ".join(filter(None, [_tally(kinds), self._busy()])),
            ),
            Stage("not given to earlier jobs", self.left.bit_count(), self._takers()),
            Stage("within the share", self.within.bit_count()),
            Stage("won", self._won.bit_count()),
        ]

    def _busy(self) -> str:
        cycle, opening, busy = self._cycle, self._witness.opening, self.matching & ~self.obtainable
        hidden = busy & ~self._witness.offered
        own = busy & ~hidden & ~cycle.occupants.not_held_by(self._queue.name)
        reason = (
            "with retirement time left or kept from matching"
            if cycle.policy.preemption
            else "claimed, with preemption off"
        )
        return _tally(
            {
                reason: hidden,
                "running this submitter's own jobs": own,
                "refused by PREEMPTION_REQUIREMENTS": busy & opening.refused_by_policy,
                "ranking their running job higher": busy & ~hidden & ~own & ~opening.refused_by_policy,
            }
        )

    def _takers(self) -> str:
        gone = {self._cycle.slots.names[row] for row in to_indices(self.obtainable & ~self.left)}
        takers = Counter(match.submitter for match in self._result.matches if match.slot in gone)
        return ", ".join(f"{count:,} to {name}" for name, count in takers.most_common(3)) + ", ..." * (
            len(takers) > 3
        )

    def obstacle(self) -> str:
        """Why the job stays idle, as the end of a sentence."""
        attempt, name = self._attempt, self._queue.name
        if not self._cycle.slots.visible:
            return "the pool has no slots"
        if not self.matching:
            return (
                "no slot that it accepts will accept it"
                if self._clauses.job_accepts
                else "its Requirements accept no slot"
            )
        if not self.obtainable:
            return f"the slots that fit are all busy ({self._busy()})"
        if attempt and str(attempt.reason).startswith("concurrency"):
            return str(attempt.reason)
        if not self.left:
            return f"every slot that it could have had went to a job ahead of it ({self._takers()})"
        turn = attempt.turn if attempt else next(iter(self._witness.turns[-1:]), None)
        if turn is None:
            return f"{name} got no turn" + (
                ", since its group has no quota left" if self._cycle.policy.has_groups else ""
            )
        if turn.used >= turn.headroom or turn.headroom < self._cycle.slots.least_weight:
            return f"{name} is at its ceiling of {self._cycle.accountant[name].ceiling:,}"
        if attempt and attempt.scan.refused_by_policy & self.left == self.left:
            return "by its turn, PREEMPTION_REQUIREMENTS refused the slots that were left"
        if not attempt and turn.used < turn.limit and turn.limit >= self._cycle.slots.least_weight:
            return self._never_offered()
        if turn.free_limit < turn.limit or (turn.group and self._group_is_full(turn.group)):
            return f"its group {self._cycle.policy.groups[str(turn.group)].name} has used its quota"
        return (
            f"{name} has used its fair share"
            if turn.used >= turn.limit
            else f"the slots that are left weigh more than what remains of {name}'s share"
        )

    def _group_is_full(self, group: str) -> bool:
        return self._cycle.accountant.group_usage[group] + 1 > self._cycle.quotas[group]

    def _never_offered(self) -> str:
        schedd = self._queue.schedd
        if schedd.room <= 0:
            return "its schedd is at MAX_JOBS_RUNNING, or curbs matchmaking"
        if schedd.policy.jobs_per_turn:
            return (
                f"the schedd offers only a submitter's first {schedd.policy.jobs_per_turn} jobs in a turn, and this "
                "one is behind those (see SCHEDD_ENABLE_PER_USER_MATCH_LIMITS)"
            )
        return "the slots that were matched for it went to jobs ahead of it in the queue"

    def standing(self, limits: str | None) -> list[str]:
        """The submitter's share, its group's quota, and the job's concurrency limits."""
        cycle, witness, name = self._cycle, self._witness, self._queue.name
        account = cycle.accountant[name]
        pool, usage = cycle.slots.pool_size, witness.usage.get(name, 0)
        line = f"{name} has priority {account.priority:,.0f} (lower is better) and holds {usage:,g}"
        line += f" of the pool's weight of {pool:,g}."
        if witness.turns and witness.turns[0].limit < math.inf:
            line += f" Its share left it {min(witness.turns[0].limit, pool):,.4g} more in its first turn,"
            line += f" and it took {sum(turn.used for turn in witness.turns):,g} in this cycle."
        lines = [line]
        if cycle.policy.has_groups:
            group, held = cycle.policy.groups[account.group], witness.group_usage.get(account.group, 0)
            quota = cycle.quotas[account.group]
            surplus = "accepts" if group.accepts_surplus else "does not accept"
            lines.append(
                f"Its group {group.name} holds {held:,g} of a quota of {quota:,.4g}, and {surplus} surplus."
            )
        for limit, amount in tokens(limits or ""):
            held, most = cycle.concurrency.held[limit], cycle.concurrency.maximum(limit)
            lines.append(
                f"It needs {amount:g} of the concurrency limit {limit}, of which {held:,g} of {most:,.0f} are taken."
            )
        if self._attempt and self._attempt.reason:
            lines.append(f"HTCondor's own words would be: {self._attempt.reason}.")
        return lines

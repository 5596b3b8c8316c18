"""After the cycle: startds carve the partitionable slots that were matched, and schedds fill what is left of them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from classad.columnar import EvaluatorFactory
from classad.model import Environment
from matchmaker.machine import own_amount
from matchmaker.negotiator.jobs import JobOrder
from matchmaker.negotiator.matching.decisions import PslotMatch
from matchmaker.negotiator.matching.predicted_startds import PredictedStartds
from matchmaker.negotiator.matching.waiting_jobs import Prospects, QueuedJobs, WaitingJobs
from matchmaker.negotiator.results import Match, RefusedMatch, Startds
from matchmaker.snapshot import Snapshot


class _LeftoverRequest(NamedTuple):
    """A schedd's request for more of a slot, for the job at `position`."""

    matched: PslotMatch
    position: int
    prospects: Prospects


class PslotClaims:
    """Plays the schedds, which claim the matched slots and see whole job ads, not just their significant attributes.

    Nothing is worked out until it is asked for, since it is no part of the negotiator's cycle. The startds' answers
    are then predicted, unless `claim_from` has had real ones.
    """

    def __init__(
        self,
        matches: Sequence[PslotMatch],
        snapshot: Snapshot,
        order: JobOrder,
        environment: Environment,
        make_evaluator: EvaluatorFactory,
    ) -> None:
        self._matches, self._snapshot, self._order, self._environment = matches, snapshot, order, environment
        self._jobs = jobs = QueuedJobs(snapshot.jobs, order, (matched.position for matched in matches))
        self._waiting = cache(lambda queue: WaitingJobs(queue, jobs, environment, make_evaluator))
        self._refusals: list[RefusedMatch] = []
        self._leftovers: list[Match] = []
        self._has_claimed = False

    def refusals(self) -> list[RefusedMatch]:
        """Return the matches whose claims the startds turn down."""
        self._predict()
        return self._refusals

    def leftovers(self) -> list[Match]:
        """Return the jobs that start on the leftovers. Shares, quotas and ceilings do not apply to them."""
        if any(map(self._may_have_leftovers, self._matches)):
            self._predict()
        return self._leftovers

    def _may_have_leftovers(self, matched: PslotMatch) -> bool:
        """Return False where it is plain, without carving the slot, that no further job starts on it."""
        if not matched.queue.schedd.policy.claims_leftovers:
            return False
        cpus = own_amount(self._snapshot.slots.row(matched.slot_row), "Cpus", self._environment)
        return cpus != 1 or bool(matched.match.dslots)

    def _predict(self) -> None:
        if not self._has_claimed:
            snapshot = self._snapshot
            startds = PredictedStartds(self._matches, snapshot.slots, snapshot.startds, self._environment)
            self.claim_from(startds, [matched.match for matched in self._matches])

    def claim_from(self, startds: Startds, matches: Iterable[Match]) -> None:
        """Claim the slots of these matches, and then their leftovers. This can be done only once.

        A schedd claims all its slots at once, and asks each for more when it answers. So the slots take turns.
        A refusal ends a slot's turns, and its job can then have another's leftovers. Of several matches on one
        slot, each voids the claim on the leftovers that the one before it was offered.
        """
        assert not self._has_claimed
        self._has_claimed = True
        requests = deque[_LeftoverRequest]()
        may_be_refused = {matched.match: matched for matched in self._matches}
        for match in matches:
            if (matched := may_be_refused.get(match)) is None:
                startds.claim(match, None)
            elif refusal := startds.claim(match, self._jobs[matched.position]):
                self._waiting(matched.queue).put_back(matched.position)
                self._refusals.append(RefusedMatch(match, refusal))
            elif request := self._ask_for_more(startds, matched, None):
                requests.append(request)
        last_match = {matched.slot_row: matched for matched in self._matches}
        while requests:
            matched, position, prospects = requests.popleft()
            match = _as_leftover(matched.match, self._order.job_at(position))
            if matched is not last_match[matched.slot_row] or startds.claim(match, self._jobs[position]):
                self._waiting(matched.queue).put_back(position)
                continue
            self._leftovers.append(match)
            if request := self._ask_for_more(startds, matched, prospects):
                requests.append(request)

    def _ask_for_more(
        self, startds: Startds, matched: PslotMatch, prospects: Prospects | None
    ) -> _LeftoverRequest | None:
        """Return the schedd's next request to a slot that has granted one, if it has a job that suits the rest.

        There are leftovers only if `CLAIM_PARTITIONABLE_LEFTOVERS` is on for both the schedd and the startd.
        """
        schedd = matched.queue.schedd
        if not (schedd.policy.claims_leftovers and matched.is_partitionable and schedd.room > 0):
            return None
        pslot = startds.leftovers(matched.match)
        if pslot is None or own_amount(pslot, "Cpus", self._environment) <= 0:
            return None
        waiting = self._waiting(matched.queue)
        prospects = prospects or waiting.prospects()
        position = waiting.take(pslot, prospects)
        return None if position is None else _LeftoverRequest(matched, position, prospects)


def _as_leftover(match: Match, job: str) -> Match:
    return match._replace(job=job, preemption=None, preempted=None, cost=0.0, dslots=(), dslot_users=())

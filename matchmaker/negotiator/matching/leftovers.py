"""After the cycle: startds carve the partitionable slots that were matched, and schedds fill what is left of them."""

from __future__ import annotations

from bisect import insort
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from classad.columnar import RecordingAd
from classad.model import Attributes, Environment
from matchmaker.machine import (
    asks_for_more_than_is_left,
    changes_with_carving,
    own_amount,
)
from matchmaker.negotiator.jobs import JobOrder, JobSpan, SubmitterQueue
from matchmaker.negotiator.matching.claims import PslotMatch
from matchmaker.negotiator.matching.predicted_startds import DecodedAd, PredictedStartds
from matchmaker.negotiator.results import Match, RefusedMatch, Startds
from matchmaker.snapshot import Snapshot


class _LeftoverRequest(NamedTuple):
    """A schedd's request for more of a slot, for the job at `position`. The jobs of `spans` may yet suit it."""

    matched: PslotMatch
    position: int
    spans: deque[JobSpan]


class PslotClaims:
    """Plays the schedds, which claim the matched slots and see whole job ads, not just their significant attributes.

    Nothing is worked out until it is asked for, since it is no part of the negotiator's cycle. The startds' answers
    are then predicted, unless `claim_from` has had real ones. Only `with_leftovers` does a schedd ask for more.
    """

    def __init__(
        self,
        matches: Sequence[PslotMatch],
        snapshot: Snapshot,
        order: JobOrder,
        environment: Environment,
        *,
        with_leftovers: bool,
    ) -> None:
        self._matches, self._snapshot, self._order, self._environment = matches, snapshot, order, environment
        self._with_leftovers = with_leftovers
        self._refused_jobs: dict[SubmitterQueue, list[int]] = defaultdict(list)  # their positions, in order
        self._refusals: list[RefusedMatch] = []
        self._leftovers: list[Match] = []
        self._has_claimed = False

    def refusals(self) -> list[RefusedMatch]:
        """Return the matches whose claims the startds turn down."""
        self._predict()
        return self._refusals

    def leftovers(self) -> list[Match]:
        """Return the jobs that start on the leftovers. Shares, quotas and ceilings do not apply to them."""
        if self._with_leftovers and any(map(self._may_have_leftovers, self._matches)):
            self._predict()
        return self._leftovers

    def _may_have_leftovers(self, matched: PslotMatch) -> bool:
        """Return False where it is plain, without carving the slot, that no further job starts on it."""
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
            elif refusal := startds.claim(match, self._job(matched.position)):
                self._put_back(matched.queue, matched.position)
                self._refusals.append(RefusedMatch(match, refusal))
            elif request := self._ask_for_more(startds, matched, None):
                requests.append(request)
        last_match = {matched.slot_row: matched for matched in self._matches}
        while requests:
            matched, position, spans = requests.popleft()
            match = _as_leftover(matched.match, self._order.job_at(position))
            if matched is not last_match[matched.slot_row] or startds.claim(match, self._job(position)):
                self._put_back(matched.queue, position)
                continue
            self._leftovers.append(match)
            if request := self._ask_for_more(startds, matched, spans):
                requests.append(request)

    def _ask_for_more(
        self, startds: Startds, matched: PslotMatch, spans: deque[JobSpan] | None
    ) -> _LeftoverRequest | None:
        """Return the schedd's next request to a slot that has granted one, if it has a job that suits the rest."""
        if not (self._with_leftovers and matched.is_partitionable and matched.queue.schedd.room > 0):
            return None
        pslot = startds.leftovers(matched.match)
        if pslot is None or own_amount(pslot, "Cpus", self._environment) <= 0:
            return None
        spans = deque(matched.queue.spans) if spans is None else spans
        position = self._take_job(pslot, matched.queue, spans)
        return None if position is None else _LeftoverRequest(matched, position, spans)

    def _take_job(self, pslot: Attributes, queue: SubmitterQueue, spans: deque[JobSpan]) -> int | None:
        """Take the first job that suits what is left of a slot out of its queue, and return its position."""
        span = self._first_that_fits(spans, pslot, queue)
        for position in self._refused_jobs.get(queue, ()):
            if span is not None and span.next < position:
                break
            if queue.schedd.claim_reuse.allows(pslot, self._job(position), claim_limits=""):
                self._refused_jobs[queue].remove(position)
                queue.schedd.room -= 1
                return position
        if span is None:
            return None
        span.next += 1
        queue.schedd.room -= 1
        return span.next - 1

    def _put_back(self, queue: SubmitterQueue, position: int) -> None:
        insort(self._refused_jobs[queue], position)
        queue.schedd.room += 1

    def _first_that_fits(
        self, spans: deque[JobSpan], pslot: Attributes, queue: SubmitterQueue
    ) -> JobSpan | None:
        """Return the span of the first job that the slot suits. Those that it can never suit again are dropped."""
        may_fit_later: list[JobSpan] = []
        alike_until = 0  # the jobs before this position are like the one that was last refused
        is_final = True
        while spans:
            span = spans[0]
            if alike_until <= span.next < span.end:
                job, slot = RecordingAd(self._job(span.next), set()), RecordingAd(pslot, set())
                # Leftovers are charged to no concurrency limit, whatever the match was charged to.
                if queue.schedd.claim_reuse.allows(slot, job, claim_limits=""):
                    spans.extendleft(reversed(may_fit_later))
                    return span
                is_final = not changes_with_carving(pslot, slot.reads) or asks_for_more_than_is_left(
                    job, pslot, self._environment
                )
                alike_until = self._order.next_different(span.next, job.reads)
            spans.popleft()
            if span.next < span.end and not is_final:
                may_fit_later.append(span)
        return None

    def _job(self, position: int) -> Attributes:
        return DecodedAd(self._snapshot.jobs.row(self._order.rows.item(position)))


def _as_leftover(match: Match, job: str) -> Match:
    return match._replace(job=job, preemption=None, preempted=None, cost=0.0, dslots=(), dslot_users=())

"""After the cycle: startds carve the partitionable slots that were matched, and schedds fill what is left of them."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import cached_property

from classad.columnar import RecordingAd
from classad.model import Attributes, Environment, Expr
from matchmaker.machine import (
    Carver,
    Changes,
    HypotheticalPslot,
    Refusal,
    StartdConfigs,
    asks_for_more_than_is_left,
    own_amount,
)
from matchmaker.negotiator.jobs import JobOrder, JobSpan, SubmitterQueue
from matchmaker.negotiator.matching.claims import PslotMatch
from matchmaker.negotiator.results import Match, RefusedMatch
from matchmaker.snapshot import Snapshot


class _DecodedAd(dict[str, Expr | None]):
    """A row of a table that decodes each attribute only once. Carving reads the same few many times."""

    __slots__ = ("_row",)

    def __init__(self, row: Attributes) -> None:
        self._row = row

    def __missing__(self, name: str) -> Expr | None:
        tree = self[name] = self._row.get(name)
        return tree

    get = dict.__getitem__  # type: ignore[assignment]


class PslotClaims:
    """Plays the schedds and the startds, which see whole job ads and not just their significant attributes.

    Nothing is worked out until it is asked for, since it is no part of the negotiator's cycle.
    """

    def __init__(
        self,
        matches: Sequence[PslotMatch],
        snapshot: Snapshot,
        startds: StartdConfigs,
        order: JobOrder,
        environment: Environment,
    ) -> None:
        self._matches, self._snapshot, self._order, self._environment = matches, snapshot, order, environment
        self._carver = Carver(startds, environment)
        self._pslots: dict[int, HypotheticalPslot] = {}  # by row, as the claims so far have left them
        self._refusals: dict[int, Refusal] = {}  # by the position of the job

    def refusals(self) -> list[RefusedMatch]:
        """Return the matches whose claims the startds turn down."""
        for matched in self._matches:
            self._claimed_pslot(matched.slot_row)
        refused = (matched for matched in self._matches if matched.position in self._refusals)
        return [RefusedMatch(matched.match, self._refusals[matched.position]) for matched in refused]

    def leftovers(self) -> list[Match]:
        """Return the jobs that start on the leftovers. Shares, quotas and ceilings do not apply to them.

        A schedd claims all its slots at once, and asks each for more when it answers. So the slots take turns.
        """
        leftovers = []
        turns = deque(self._fill(matched) for matched in self._matches if self._may_have_leftovers(matched))
        while turns:
            if (match := next(turn := turns.popleft(), None)) is not None:
                leftovers.append(match)
                turns.append(turn)
        return leftovers

    def _may_have_leftovers(self, matched: PslotMatch) -> bool:
        """Return False where it is plain, without carving the slot, that no further job starts on it."""
        cpus = own_amount(self._snapshot.slots.row(matched.slot_row), "Cpus", self._environment)
        return (cpus != 1 or bool(matched.match.dslots)) and any(s.next < s.end for s in matched.queue.spans)

    def _claimed_pslot(self, row: int) -> HypotheticalPslot:
        """Return a slot, once the negotiator's matches have been carved from it."""
        if row not in self._pslots:
            slots, first = self._snapshot.slots, self._matches_by_row[row][0]
            victims = [
                slots.row(self._slot_rows[name]) for name in first.match.dslots if name in self._slot_rows
            ]
            self._pslots[row] = HypotheticalPslot(
                _DecodedAd(slots.row(row)), self._environment, without=victims
            )
            self._pslots[row].update(first.resources)  # these also count victims that have no ad
            for matched in self._matches_by_row[row]:
                if refusal := self._carve(matched, matched.position):
                    self._refusals[matched.position] = refusal
        return self._pslots[row]

    @cached_property
    def _matches_by_row(self) -> dict[int, list[PslotMatch]]:
        """A slot has several matches only if it has a consumption policy."""
        by_row = defaultdict(list)
        for matched in self._matches:
            by_row[matched.slot_row].append(matched)
        return by_row

    @cached_property
    def _slot_rows(self) -> dict[str | None, int]:
        return {name: row for row, name in enumerate(self._snapshot.slots.column("Name").strings())}

    def _carve(self, matched: PslotMatch, position: int) -> Refusal | None:
        """Have the matched slot's startd carve a dynamic slot for the job at this position."""
        pslot, job = self._pslots[matched.slot_row], self._job(position)
        if isinstance(answer := self._carver.allocate(pslot, job), Refusal):
            return answer
        pslot.carve(answer, _claim_attributes(job, matched.match))
        return None

    def _fill(self, matched: PslotMatch) -> Iterator[Match]:
        """Yield a match for each job that fits into what is left of a slot. After a refusal, no more is offered."""
        pslot, schedd = self._claimed_pslot(matched.slot_row), matched.queue.schedd
        if matched.position in self._refusals or not self._carver.sends_leftovers(pslot):
            return
        spans = deque(matched.queue.spans)
        while schedd.room > 0 and own_amount(pslot, "Cpus", self._environment) > 0:
            span = self._first_that_fits(spans, pslot, matched.queue)
            if span is None or self._carve(matched, span.next):
                return
            job = self._order.job_at(span.next)
            span.next += 1
            schedd.room -= 1
            yield matched.match._replace(job=job, preemption=None, preempted=None, cost=0.0, dslots=())

    def _first_that_fits(
        self, spans: deque[JobSpan], pslot: HypotheticalPslot, queue: SubmitterQueue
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
                is_final = not any(map(pslot.changes_with_carving, slot.reads)) or asks_for_more_than_is_left(
                    job, pslot, self._environment
                )
                alike_until = self._order.next_different(span.next, job.reads)
            spans.popleft()
            if span.next < span.end and not is_final:
                may_fit_later.append(span)
        return None

    def _job(self, position: int) -> Attributes:
        return _DecodedAd(self._snapshot.jobs.row(self._order.rows.item(position)))


def _claim_attributes(job: Attributes, match: Match) -> Changes:
    """Return what a new dynamic slot says of its claim, which its parent's `Child*` lists then show."""
    user = job.get("user") or match.submitter
    group = match.submitter if job.get("accountinggroup") else None
    return {"State": "Claimed", "RemoteUser": user, "RemoteOwner": user, "AccountingGroup": group}

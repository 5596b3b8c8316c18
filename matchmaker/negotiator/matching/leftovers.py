"""After the cycle: startds carve the partitionable slots that were matched, and schedds fill what is left of them."""

from __future__ import annotations

from bisect import insort
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cached_property
from typing import Final, NamedTuple

from classad.columnar import RecordingAd
from classad.model import Attributes, Environment, Expr, Literal
from matchmaker.machine import (
    END_OF_DRAIN,
    Carver,
    Changes,
    HypotheticalMachine,
    HypotheticalPslot,
    Refusal,
    StartdConfigs,
    asks_for_more_than_is_left,
    free_devices,
    own_amount,
    startd_name,
)
from matchmaker.negotiator.jobs import JobOrder, JobSpan, SubmitterQueue
from matchmaker.negotiator.matching.claims import PslotMatch
from matchmaker.negotiator.results import Match, RefusedMatch
from matchmaker.snapshot import Snapshot

_TRUE: Final = Literal(True)


class _DecodedAd(dict[str, Expr | None]):
    """A row of a table that decodes each attribute only once. Carving reads the same few many times."""

    __slots__ = ("_row",)

    def __init__(self, row: Attributes) -> None:
        self._row = row

    def __missing__(self, name: str) -> Expr | None:
        tree = self[name] = self._row.get(name)
        return tree

    get = dict.__getitem__  # type: ignore[assignment]


class _ClaimRequest(NamedTuple):
    """A schedd's request for part of a matched slot, for the job at `position`.

    One for leftovers has the `spans` of the jobs that may yet suit the slot.
    """

    matched: PslotMatch
    position: int
    spans: deque[JobSpan] | None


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
        self._machines: dict[str, HypotheticalMachine] = defaultdict(HypotheticalMachine)
        self._refused_jobs: dict[SubmitterQueue, list[int]] = defaultdict(list)  # their positions, in order

    def refusals(self) -> list[RefusedMatch]:
        """Return the matches whose claims the startds turn down."""
        return self._answers[0]

    def leftovers(self) -> list[Match]:
        """Return the jobs that start on the leftovers. Shares, quotas and ceilings do not apply to them."""
        return self._answers[1] if any(map(self._may_have_leftovers, self._matches)) else []

    def _may_have_leftovers(self, matched: PslotMatch) -> bool:
        """Return False where it is plain, without carving the slot, that no further job starts on it."""
        cpus = own_amount(self._snapshot.slots.row(matched.slot_row), "Cpus", self._environment)
        return cpus != 1 or bool(matched.match.dslots)

    @cached_property
    def _answers(self) -> tuple[list[RefusedMatch], list[Match]]:
        """A schedd claims all its slots at once, and asks each for more when it answers. So the slots take turns.

        A refusal ends a slot's turns, and its job can then have another's leftovers. Of several matches on one
        slot, each voids the claim on the leftovers that the one before it was offered.
        """
        refusals, leftovers = [], []
        requests = deque(_ClaimRequest(matched, matched.position, None) for matched in self._matches)
        last_match = {matched.slot_row: matched for matched in self._matches}
        while requests:
            matched, position, spans = requests.popleft()
            if spans is not None and matched is not last_match[matched.slot_row]:
                self._put_back(matched.queue, position)
                continue
            if refusal := self._answer(matched) if spans is None else self._carve(matched, position):
                self._put_back(matched.queue, position)
                if spans is None:
                    refusals.append(RefusedMatch(matched.match, refusal))
                continue
            if spans is not None:
                leftovers.append(_as_leftover(matched.match, self._order.job_at(position)))
            if self._has_leftovers(matched):
                spans = deque(matched.queue.spans) if spans is None else spans
                if (following := self._take_job(matched, spans)) is not None:
                    requests.append(_ClaimRequest(matched, following, spans))
        return refusals, leftovers

    def _pslot(self, matched: PslotMatch) -> HypotheticalPslot:
        """Return a matched slot as the claims so far have left it. With a consumption policy it has several."""
        if (row := matched.slot_row) not in self._pslots:
            ad, machine = (
                _DecodedAd(self._snapshot.slots.row(row)),
                self._machines[startd_name(matched.match.slot)],
            )
            self._pslots[row] = HypotheticalPslot(ad, self._environment, machine=machine)
        return self._pslots[row]

    def _answer(self, matched: PslotMatch) -> Refusal | None:
        """Have a startd answer the claim for one of the negotiator's matches."""
        slot, startd = self._pslot(matched), startd_name(matched.match.slot)
        if slot.get("draining") == _TRUE and self._drain_time_left.get(startd, 0) < END_OF_DRAIN:
            return Refusal.END_OF_DRAIN
        if matched.match.dslots:
            devices = free_devices(slot)
            self._preempt(matched)
            if self._carver.overlooks_devices(slot, devices, self._job(matched.position)):
                return Refusal.PREEMPTED_DEVICES
        return self._carve(matched, matched.position) if matched.is_partitionable else None

    def _preempt(self, matched: PslotMatch) -> None:
        """Give a slot back the dynamic slots that its match evicts."""
        pslot, rows = self._pslot(matched), [self._slot_rows.get(name) for name in matched.match.dslots]
        for row in rows:
            if row is not None:
                pslot.take_back(self._snapshot.slots.row(row))
        if None in rows:
            pslot.update(matched.resources)  # the negotiator's sums, which count victims that have no ad

    @cached_property
    def _slot_rows(self) -> dict[str | None, int]:
        return {name: row for row, name in enumerate(self._snapshot.slots.column("Name").strings())}

    @cached_property
    def _drain_time_left(self) -> dict[str, float]:
        """For each startd that drains, the longest retirement time that a job from before the drain has left."""
        slots, left = self._snapshot.slots, dict[str, float]()
        for name, row in self._slot_rows.items():
            slot, startd = slots.row(row), startd_name(name or "")
            if slot.get("draining") == _TRUE and slot.get("acceptedwhiledraining") != _TRUE:
                seconds = own_amount(slot, "RetirementTimeRemaining", self._environment)
                left[startd] = max(left.get(startd, 0), seconds)
        return left

    def _carve(self, matched: PslotMatch, position: int) -> Refusal | None:
        """Have the matched slot's startd carve a dynamic slot for the job at this position."""
        pslot, job = self._pslot(matched), self._job(position)
        if isinstance(answer := self._carver.allocate(pslot, job), Refusal):
            return answer
        pslot.carve(answer, _claim_attributes(job, matched.match))
        return None

    def _has_leftovers(self, matched: PslotMatch) -> bool:
        pslot = self._pslot(matched)
        return (
            matched.is_partitionable
            and matched.queue.schedd.room > 0
            and own_amount(pslot, "Cpus", self._environment) > 0
            and self._carver.sends_leftovers(pslot)
        )

    def _take_job(self, matched: PslotMatch, spans: deque[JobSpan]) -> int | None:
        """Take the first job that suits what is left of a slot out of its queue, and return its position."""
        pslot, queue = self._pslot(matched), matched.queue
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


def _as_leftover(match: Match, job: str) -> Match:
    return match._replace(job=job, preemption=None, preempted=None, cost=0.0, dslots=(), dslot_users=())


def _claim_attributes(job: Attributes, match: Match) -> Changes:
    """Return what a new dynamic slot says of its claim, which its parent's `Child*` lists then show."""
    user = job.get("user") or match.submitter
    group = match.submitter if job.get("accountinggroup") else None
    return {"State": "Claimed", "RemoteUser": user, "RemoteOwner": user, "AccountingGroup": group}

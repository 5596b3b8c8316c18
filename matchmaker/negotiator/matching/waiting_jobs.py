"""The jobs that a cycle has left without a slot, among which a schedd looks for one that suits some leftovers."""

from __future__ import annotations

import enum
from bisect import bisect_right, insort
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from classad.columnar import (
    AdTable,
    EvaluatorFactory,
    RecordingAd,
    ReferenceEvaluator,
    RowSet,
    Side,
    to_indices,
)
from classad.model import Attributes, Environment
from matchmaker.machine import (
    RANK_ALLOWS_REUSE,
    Amounts,
    asks_for_more_than,
    changes_with_carving,
    is_beyond_limits,
    resource_amounts,
)
from matchmaker.negotiator import thresholds
from matchmaker.negotiator.jobs import JobOrder, JobSpan, SubmitterQueue
from matchmaker.negotiator.matching.claim_screen import ClaimScreen
from matchmaker.negotiator.matching.decoded_ads import DecodedAds

_NO_LIMITS = ""  # leftovers are charged to no concurrency limit, whatever the match was charged to


class _Fit(enum.Enum):
    """When a job suits a slot from which more is being carved."""

    NOW = enum.auto()
    PERHAPS_LATER = enum.auto()
    NEVER = enum.auto()


class QueuedJobs(dict[int, Attributes]):
    """The whole ads of a cycle's jobs, by their positions in `order`. Those at the `matched` ones will all be read."""

    def __init__(self, table: AdTable, order: JobOrder, matched: Iterable[int]) -> None:
        self.table, self.order, self._matched = table, order, matched

    @cached_property
    def _ads(self) -> DecodedAds:
        return DecodedAds(self.table, map(self.order.rows.item, self._matched))

    def __missing__(self, position: int) -> Attributes:
        job = self[position] = self._ads.ad(self.order.rows.item(position))
        return job


@dataclass(slots=True)
class Prospects:
    """The spans whose jobs may yet suit one slot, and how many jobs have been tried on it in vain."""

    spans: deque[JobSpan]
    refusals: int = 0
    may_screen: bool = True


class WaitingJobs:
    """One submitter's queue after the cycle. Taking a job, or putting one back, keeps its schedd's `room` right."""

    def __init__(
        self,
        queue: SubmitterQueue,
        jobs: QueuedJobs,
        environment: Environment,
        make_evaluator: EvaluatorFactory,
    ) -> None:
        self._schedd, self._jobs, self._environment = queue.schedd, jobs, environment
        self._make_evaluator = make_evaluator
        self._spans = [span for span in queue.spans if span.next < span.end]
        self._first_position = self._spans[0].next if self._spans else 0
        self._put_back: list[int] = []  # the positions, in order, of the jobs whose claims were refused

    def prospects(self) -> Prospects:
        """Return those of a slot on which no job has been tried."""
        return Prospects(deque(self._spans), may_screen=self._make_evaluator is not ReferenceEvaluator)

    def put_back(self, position: int) -> None:
        insort(self._put_back, position)
        self._schedd.room += 1

    def take(self, pslot: Attributes, prospects: Prospects) -> int | None:
        """Take the first job that suits what is left of a slot, and return its position."""
        span = self._first_that_fits(pslot, prospects)
        for position in self._put_back:
            if span is not None and span.next < position:
                break
            if self._schedd.claim_reuse.allows(pslot, self._jobs[position], _NO_LIMITS):
                self._put_back.remove(position)
                self._schedd.room -= 1
                return position
        if span is None:
            return None
        span.next += 1
        self._schedd.room -= 1
        return span.next - 1

    def _first_that_fits(self, pslot: Attributes, prospects: Prospects) -> JobSpan | None:
        """Return the span of the first job that the slot suits. Those that it can never suit again are dropped."""
        spans, may_fit_later = prospects.spans, list[JobSpan]()
        alike_until = 0  # the jobs before this position are like the one that was last refused
        left, fit = resource_amounts(pslot, self._environment), _Fit.NEVER
        while spans:
            span = spans[0]
            if alike_until <= span.next < span.end:
                if prospects.may_screen and prospects.refusals > thresholds.MAX_LEFTOVER_REFUSALS:
                    if (allowed := self._screened(pslot)) is not None:
                        spans.extendleft(reversed(may_fit_later))
                        return self._first_of(allowed)
                    prospects.may_screen = False
                job = RecordingAd(self._jobs[span.next], set())
                fit = self._fit(job, pslot, left)
                if fit is _Fit.NOW:
                    spans.extendleft(reversed(may_fit_later))
                    return span
                prospects.refusals += 1
                alike_until = self._jobs.order.next_different(span.next, job.reads)
            spans.popleft()
            if span.next < span.end and fit is _Fit.PERHAPS_LATER:
                may_fit_later.append(span)
        return None

    def _fit(self, job: Attributes, pslot: Attributes, left: Amounts) -> _Fit:
        is_too_large = asks_for_more_than(left, job, pslot, self._environment)
        if is_too_large and is_beyond_limits(pslot, job, self._environment):  # as are most that are refused
            return _Fit.NEVER
        slot = RecordingAd(pslot, set())
        if self._schedd.claim_reuse.allows(slot, job, _NO_LIMITS):
            return _Fit.NOW
        return (
            _Fit.NEVER if is_too_large or not changes_with_carving(pslot, slot.reads) else _Fit.PERHAPS_LATER
        )

    # A long queue of unlike jobs is tested as a table, which has a row for each position from the first.

    @cached_property
    def _table(self) -> AdTable:
        return self._jobs.table.take(self._jobs.order.rows[self._first_position : self._spans[-1].end])

    @cached_property
    def _screen(self) -> ClaimScreen:
        return ClaimScreen(self._make_evaluator, self._environment)

    def _screened(self, pslot: Attributes) -> RowSet | None:
        return self._screen.allowed(
            self._table,
            pslot,
            self._schedd.claim_reuse,
            _NO_LIMITS,
            rank_allows=lambda jobs: jobs.true_rows(RANK_ALLOWS_REUSE, Side.OTHER),
        )

    def _first_of(self, rows: RowSet) -> JobSpan | None:
        """Return the first span whose next job is in one of these rows."""
        for position in (to_indices(rows) + self._first_position).data:
            span = self._spans[bisect_right(self._spans, position, key=attrgetter("end"))]
            if span.next == position:
                return span
        return None

"""One submitter's idle jobs at one schedd, and the resource requests that the schedd makes of them in a turn."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from matchmaker.config import ScheddPolicy
from matchmaker.machine import ClaimReuse
from matchmaker.negotiator import thresholds


@dataclass(slots=True, eq=False)
class ScheddState:
    """A schedd during a cycle."""

    name: str
    policy: ScheddPolicy
    claim_reuse: ClaimReuse
    sends_counts: bool  # whether one request may stand for several jobs
    room: float  # how many more jobs it may start under MAX_JOBS_RUNNING
    room_at_spin_start: float = 0  # what limits its requests, which are all fetched when a spin starts


@dataclass(slots=True, eq=False)
class JobSpan:
    """Jobs of one autocluster that follow each other in a submitter's queue.

    Those at the positions from `next` up to `end` in the cycle's `JobOrder` have no slot yet.
    """

    autocluster: int
    priority: float  # JobPrio
    offered: bool  # false if NEGOTIATOR_JOB_CONSTRAINT hides them; they can still get another job's slot
    next: int
    end: int


class SpanColumns(NamedTuple):
    """Many spans, as one sequence for each field of `JobSpan`."""

    autocluster: Sequence[Any]
    priority: Sequence[Any]
    offered: Sequence[Any]
    start: Sequence[Any]
    end: Sequence[Any]


OfferedJobs: TypeAlias = tuple[JobSpan, int, int]
"""A resource request as a schedd lists it: its first job's span and position, and the number of jobs."""


class _LazySpans:
    """Spans that are made as they are reached. When every job is a span, a cycle reaches only a few."""

    def __init__(self, columns: SpanColumns) -> None:
        self._columns = columns
        self._by_start: dict[int, JobSpan] = {}

    def __iter__(self) -> Iterator[JobSpan]:
        by_start = self._by_start
        for autocluster, priority, offered, start, end in zip(*self._columns, strict=True):
            span = by_start.get(start)
            if span is None:
                span = by_start[start] = JobSpan(autocluster, priority, offered, start, end)
            yield span

    def forget_unserved(self) -> None:
        """Drop the spans in which no job has got a slot. They can be made again just as they are."""
        self._by_start = {start: span for start, span in self._by_start.items() if span.next != start}


def make_spans(columns: SpanColumns) -> Iterable[JobSpan]:
    """Return the spans, in order. Going through the result twice gives the same objects within a turn."""
    if len(columns.start) > thresholds.MAX_EAGER_SPANS:
        return _LazySpans(columns)
    return list(map(JobSpan, *columns))


@dataclass(slots=True, eq=False)
class SubmitterQueue:
    """One submitter's jobs at one schedd. The counts are those at the start of the cycle."""

    name: str
    schedd: ScheddState
    idle: int
    running: int
    transferring_input: int
    weighted_demand: float  # of its idle and running jobs together; worked out only if there are groups
    spans: Iterable[JobSpan]

    def requests(self, min_priority: float, max_priority: float) -> list[OfferedJobs]:
        """Return the requests that the schedd makes in one turn, for jobs whose `JobPrio` is in this range."""
        schedd, per_turn = self.schedd, self.schedd.policy.jobs_per_turn
        room = min(
            schedd.room_at_spin_start, math.inf if per_turn is None else per_turn - self.transferring_input
        )
        requests: list[OfferedJobs] = []
        last_autocluster = None
        for span in self.spans:
            if room <= 0:
                break
            if span.next < span.end and span.offered and min_priority <= span.priority <= max_priority:
                count = span.end - span.next if span.end - span.next <= room else int(room)
                room -= count
                if span.autocluster == last_autocluster and schedd.sends_counts:
                    first_span, position, earlier = requests[-1]
                    requests[-1] = first_span, position, earlier + count
                else:
                    requests.append((span, span.next, count))
                    last_autocluster = span.autocluster
        return requests

    def end_turn(self) -> None:
        """Free the spans that were made only to be offered."""
        if type(self.spans) is _LazySpans:
            self.spans.forget_unserved()

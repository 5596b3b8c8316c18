"""Choosing which requests to evaluate together: those that the cycle will reach, and no more than fit in memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad.columnar import BatchEvaluator, BatchTooLarge, Column, Indices, group_rows, joined_ranges
from matchmaker.negotiator import thresholds
from matchmaker.negotiator.accountant import CycleAccountant
from matchmaker.negotiator.jobs import JOB_IDS, RequestAds, ScheddQueues, SubmitterQueue
from matchmaker.negotiator.matching import ConcurrencyLimits
from matchmaker.negotiator.slots import Occupants, SlotPool
from matchmaker.negotiator.turns.kernel import Requests
from matchmaker.negotiator.turns.limit_arrays import LimitArrays
from matchmaker.negotiator.turns.request_table import EvaluatedRequests, RequestEvaluator
from matchmaker.negotiator.turns.submitter_ads import SubmitterAttrs

TURNS_AHEAD = 3
"""Where a schedd caps the jobs that it offers in a turn, the first batch has this many turns' worth of them."""


class QueueRequests(NamedTuple):
    """The evaluated requests of one queue."""

    batch: Requests
    of_span: Indices  # for each of the queue's first spans, its request in the batch


class RequestBatches:
    """Evaluates the requests of whole queues at a time, starting with the one whose turn it is.

    Where a schedd caps what it offers in a turn, only the first few turns' worth of each queue is evaluated.
    """

    def __init__(
        self,
        slots: SlotPool,
        occupants: Occupants,
        accountant: CycleAccountant,
        concurrency: ConcurrencyLimits,
        queues: ScheddQueues,
        ads: RequestAds,
        submitter_attrs: SubmitterAttrs,
        evaluator: BatchEvaluator,
    ) -> None:
        self._accountant, self._queues, self._ads = accountant, queues, ads
        self._submitter_attrs, self._has_groups = submitter_attrs, slots.policy.has_groups
        self._evaluator = RequestEvaluator(slots, occupants, evaluator)
        job_limits = ads.columns.get("concurrencylimits") or Column.absent(len(queues.autoclusters.of_job))
        self.limits = LimitArrays(concurrency, slots.table.column("ConcurrencyLimits"), job_limits)
        self._limits_vary = job_limits.is_expression()  # they may then depend on the slot
        self._unread_ids = JOB_IDS & ads.columns.keys()
        waiting = (queue for queue in queues.negotiating if len(queue.span_records))
        self._by_priority = sorted(waiting, key=lambda queue: accountant[queue.name].priority)
        self._turns_ahead, self._max_queues = TURNS_AHEAD, len(self._by_priority)
        self._held: dict[SubmitterQueue, QueueRequests | None] = {}
        self._bytes_held = 0
        self._max_bytes = max(thresholds.MIN_BATCH_BYTES, thresholds.BATCH_BYTES_PER_SLOT * slots.count)

    def of(self, queue: SubmitterQueue) -> QueueRequests | None:
        """Return a queue's requests, or None if they have to be evaluated one by one."""
        while queue not in self._held:
            at = self._by_priority.index(queue)
            coming = [
                each for each in self._by_priority[at:] + self._by_priority[:at] if each not in self._held
            ]
            try:
                self._evaluate(coming := coming[: self._max_queues])
            except BatchTooLarge:
                self._max_queues = max(1, len(coming) // 2)
                if len(coming) == 1:
                    self._held[queue] = None
        return self._held[queue]

    def reach_further(self) -> None:
        """Start again with more of each queue, since a turn has gone past what was evaluated."""
        self._turns_ahead *= 4
        self._held, self._bytes_held = {queue: None for queue, held in self._held.items() if held is None}, 0

    def _evaluate(self, queues: Sequence[SubmitterQueue]) -> None:
        if self._bytes_held > self._max_bytes:
            # Their later turns are plain. Evaluating them again and again would cost far more.
            self._held, self._bytes_held = dict.fromkeys(self._held), 0
        spans, bounds = self._spans_within_reach(queues)
        jobs = self._queues.autoclusters.first_job.take(self._queues.span_records["autocluster"].take(spans))
        queue_of_span = np.arange(len(queues)).repeat(np.diff(bounds))
        request_of_span, evaluated = self._evaluate_distinct(
            jobs, queue_of_span, self._submitter_columns(queues)
        )
        needs_plain = evaluated.volatile.take(request_of_span) | self._limits_vary.take(jobs)
        plain = set(queue_of_span[needs_plain].tolist())
        for number, queue in enumerate(queues):
            of_span = request_of_span[bounds[number] : bounds[number + 1]]
            self._held[queue] = None if number in plain else QueueRequests(evaluated.arrays, of_span)
        self._bytes_held += evaluated.size

    def _spans_within_reach(self, queues: Sequence[SubmitterQueue]) -> tuple[Indices, list[int]]:
        """Return the numbers of the queues' first spans, and where among them each queue's begin and end."""
        firsts = np.array([queue.first_span for queue in queues])
        counts = np.array([len(queue.span_records) for queue in queues])
        caps = np.array([queue.schedd.policy.jobs_per_turn or math.inf for queue in queues])
        if np.isfinite(caps).any():
            positions = self._queues.span_records["end"]
            within_cap = positions.searchsorted(positions.take(firsts) + caps * self._turns_ahead) - firsts
            counts = np.minimum(counts, np.maximum(within_cap, 0) + 1)
        return joined_ranges(firsts + counts, counts), [0, *counts.cumsum().tolist()]

    def _submitter_columns(self, queues: Sequence[SubmitterQueue]) -> dict[str, Column]:
        """Return the `Submitter*` attributes, with a row for each queue as it negotiates in its own group."""
        if not self._submitter_attrs.names:
            return {}
        rows = [
            self._submitter_attrs.of(
                queue.name,
                self._accountant[queue.name].group if self._has_groups else None,
                autoregroup=False,
            )
            for queue in queues
        ]
        columns = map(Column.of_keys, zip(*rows, strict=True))
        return dict(zip(self._submitter_attrs.names, columns, strict=True))

    def _evaluate_distinct(
        self, jobs: Indices, queue_of_job: Indices, submitters: dict[str, Column]
    ) -> tuple[Indices, EvaluatedRequests]:
        """Evaluate the distinct requests of these jobs. Return each job's request, and what came of them."""
        columns = self._ads.columns
        while True:
            keys: list[NDArray[Any]] = [jobs]
            if self._unread_ids:
                keys = [
                    each.value_ids().take(jobs)
                    for name, each in columns.items()
                    if name not in self._unread_ids
                ]
            request_of_job, firsts = group_rows([*keys, queue_of_job], len(jobs))
            rows, queues = jobs.take(firsts), queue_of_job.take(firsts)
            added = {name: column.take(queues) for name, column in submitters.items()}
            limits = self.limits.of_job.take(rows)
            evaluated = self._evaluator.evaluate(self._ads.table(rows), added, limits, self._max_bytes)
            if self._unread_ids.isdisjoint(evaluated.reads):
                return request_of_job, evaluated
            self._unread_ids -= evaluated.reads

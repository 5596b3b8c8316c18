"""Asking what the slots make of idle jobs before anyone's turn, whether or not the cycle will get to them."""

from __future__ import annotations

import dataclasses
from types import MappingProxyType

import numpy as np

from classad._support import gc_paused
from classad.columnar import Engine, EvaluatorFactory, Indices, RowSet, group_rows, to_indices
from classad.model import DEFAULT_ENVIRONMENT
from matchmaker.negotiator.accountant import usage_functions
from matchmaker.negotiator.cache import CycleCache
from matchmaker.negotiator.cycle import PreparedCycle, choose_evaluator, prepare_cycle
from matchmaker.negotiator.jobs import JOB_IDS
from matchmaker.negotiator.matching import ResourceRequest
from matchmaker.negotiator.trace import CandidatesTrace, RequestTrace, Survey
from matchmaker.snapshot import Snapshot


def survey_jobs(snapshot: Snapshot, jobs: RowSet, *, engine: Engine | EvaluatorFactory = "auto") -> Survey:
    """Return the survey that `trace_cycle` would make of these jobs, and run no cycle."""
    with gc_paused():
        cache = CycleCache(snapshot.config, choose_evaluator(engine, snapshot))
        return make_survey(prepare_cycle(snapshot, cache, DEFAULT_ENVIRONMENT), jobs)


def make_survey(cycle: PreparedCycle, jobs: RowSet) -> Survey:
    """Survey those of the jobs that are idle. The cycle must not have begun."""
    rows, slots = to_indices(jobs & cycle.queues.idle), cycle.slots
    # A consumption policy is evaluated outside the caches that tell what has been read.
    unread = frozenset() if cycle.consumption.rows else JOB_IDS.intersection(cycle.request_ads.columns)
    while (grouped := _survey_distinct(cycle, rows, unread)) is None:
        unread -= cycle.requests.expressions.names_read()
    request_of = np.full(len(cycle.snapshot.jobs), -1)
    request_of[rows], requests = grouped
    usage = usage_functions(dict(cycle.accountant.usage), dict(cycle.accountant.group_usage), slots.policy)
    return Survey(
        slots=slots.table,
        visible=slots.visible,
        environment=dataclasses.replace(
            slots.environment, functions={**slots.environment.functions, **usage}
        ),
        evaluator_factory=slots.factory,
        requests=requests,
        request_of=request_of,
    )


def _survey_distinct(
    cycle: PreparedCycle, rows: Indices, unread: frozenset[str]
) -> tuple[Indices, tuple[RequestTrace, ...]] | None:
    """Survey once the jobs that differ only in the `unread` attributes. Return None if one of those is read."""
    columns = (column for name, column in cycle.request_ads.columns.items() if name not in unread)
    keys = [column.value_ids().take(rows) for column in columns]
    request_of, firsts = group_rows([*keys, cycle.queues.queue_numbers.take(rows)], len(rows))
    shared: dict[CandidatesTrace, CandidatesTrace] = {}
    requests = []
    for row in rows.take(firsts).tolist():
        request, queue = request_for(cycle, row), cycle.queues.queue_of(row)
        found = cycle.matcher.candidates(request, queue, rank_only=False)
        candidates = CandidatesTrace(
            matching=found.matching,
            free=found.free,
            by_rank=found.by_rank,
            by_priority=found.by_priority,
            refused_by_policy=found.refused_by_policy,
        )
        requests.append(
            RequestTrace(
                ad=MappingProxyType(request.ad),
                fitting=cycle.matcher.matching(request),
                candidates=shared.setdefault(candidates, candidates),
                costs=cycle.matcher.costs(found, request),
            )
        )
        if unread and not unread.isdisjoint(cycle.requests.expressions.names_read()):
            return None
    return request_of, tuple(requests)


def request_for(cycle: PreparedCycle, job_row: int) -> ResourceRequest:
    """Return an idle job's request, with what the negotiator would now add of its submitter."""
    name = cycle.queues.queue_of(job_row).name
    request = cycle.requests[cycle.queues.autoclusters.of_job.item(job_row)]
    request.set_submitter_attrs(
        cycle.submitter_attrs.of(name, cycle.accountant[name].group, autoregroup=False)
    )
    return request

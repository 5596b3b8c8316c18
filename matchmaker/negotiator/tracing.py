"""Running a cycle while recording how it goes."""

from __future__ import annotations

import dataclasses
import functools
import operator
import time
from types import MappingProxyType

from classad._support import gc_paused
from classad.columnar import Engine, EvaluatorFactory, to_indices
from classad.interpreter import evaluate
from classad.model import DEFAULT_ENVIRONMENT, Attributes
from matchmaker.machine import CONCURRENCY_LIMITS
from matchmaker.negotiator.accountant import usage_functions
from matchmaker.negotiator.cache import CycleCache
from matchmaker.negotiator.cycle import PreparedCycle, choose_evaluator, prepare_cycle, run_cycle
from matchmaker.negotiator.matching import Candidates, ResourceRequest, SearchResult, Turn, parse_limits
from matchmaker.negotiator.results import Match, Result
from matchmaker.negotiator.trace import (
    CandidatesTrace,
    CycleTrace,
    GroupTrace,
    JobTrace,
    LimitTrace,
    MatchTrace,
    SearchTrace,
    SlotsTrace,
    SubmitterTrace,
    TurnTrace,
)
from matchmaker.snapshot import Snapshot


def trace_cycle(
    snapshot: Snapshot, job_row: int | None = None, *, engine: Engine | EvaluatorFactory = "auto"
) -> CycleTrace:
    """Run the cycle that `negotiate` would, and return a record of it.

    With `job_row`, which is a row of `snapshot.jobs`, the record also follows that job.
    """
    factory = choose_evaluator(engine, snapshot)
    started = time.perf_counter()
    with gc_paused():
        cycle = prepare_cycle(snapshot, CycleCache(snapshot.config, factory), DEFAULT_ENVIRONMENT)
        recorder = _CycleRecorder(cycle, job_row)
        result = run_cycle(cycle, recorder)
    result.stats.load_seconds = snapshot.load_seconds
    result.stats.cycle_seconds = time.perf_counter() - started
    return recorder.finish(result)


class _CycleRecorder:
    """The `TurnObserver` that makes a `CycleTrace`. It must be made before the first turn."""

    def __init__(self, cycle: PreparedCycle, job_row: int | None) -> None:
        self._cycle = cycle
        self._slot_ads = cycle.slots.table
        self._group_usage_before = dict(cycle.accountant.group_usage)
        self._job = None
        if job_row is not None and cycle.queues.idle >> job_row & 1:
            self._job = _JobRecorder(cycle, job_row)
        self._turns: list[TurnTrace] = []
        self._matched_ads: list[tuple[Attributes, Attributes]] = []
        self._searches_in_turn = 0
        self._last_turn_ended = time.perf_counter()

    def searched(self, turn: Turn, request: ResourceRequest, search: SearchResult) -> None:
        slots, job = self._cycle.slots, self._job
        self._searches_in_turn += 1
        if search.row is not None:
            self._matched_ads.append((slots.table.row(search.row), request.ad))
        if job and turn.queue is job.queue and request.autocluster == job.autocluster:
            reason, reason_text = search.rejection() if search.row is None else (None, None)
            job.searches.append(
                SearchTrace(
                    turn=self._freeze_turn(turn),
                    remaining=slots.remaining,
                    candidates=_freeze_candidates(search.candidates),
                    reason=reason,
                    reason_text=reason_text,
                )
            )

    def turn_ended(self, turn: Turn) -> None:
        frozen = self._freeze_turn(turn)
        self._turns.append(frozen)
        if self._job and turn.queue is self._job.queue:
            self._job.turns.append(frozen)
        self._searches_in_turn = 0
        self._last_turn_ended = time.perf_counter()

    def finish(self, result: Result) -> CycleTrace:
        cycle = self._cycle
        slots, accountant, autoclusters = cycle.slots, cycle.accountant, cycle.queues.autoclusters
        functions = usage_functions(dict(accountant.usage), dict(accountant.group_usage), slots.policy)
        groups = {
            key: GroupTrace(
                quota=quota,
                usage_before=self._group_usage_before.get(key, 0.0),
                usage_after=accountant.group_usage[key],
            )
            for key, quota in cycle.quotas.items()
        }
        matches = zip(result.matches, self._matched_ads, strict=True)
        idle_jobs = to_indices(cycle.queues.idle)
        significant_values = {name: autoclusters.value_ids(name)[idle_jobs] for name in autoclusters.names}
        return CycleTrace(
            result=result,
            policy=slots.policy,
            environment=dataclasses.replace(
                slots.environment, functions={**slots.environment.functions, **functions}
            ),
            evaluator_factory=slots.factory,
            fallback_counts=MappingProxyType(cycle.fallback_counts()),  # before anything more is evaluated
            slots=SlotsTrace(
                ads=self._slot_ads,
                names=tuple(slots.names),
                visible=slots.visible,
                claimed=slots.where('State == "Claimed"'),
                occupied=cycle.occupants.occupied,
                unmatched=slots.remaining,
                pool_size=slots.pool_size,
                min_weight=slots.min_weight,
            ),
            groups=MappingProxyType(groups),
            turns=tuple(self._turns),
            matches=tuple(self._freeze_match(match, *ads) for match, ads in matches),
            job=self._job.finish() if self._job else None,
            significant_values=MappingProxyType(significant_values),
        )

    def _freeze_turn(self, turn: Turn) -> TurnTrace:
        return TurnTrace(
            submitter=turn.queue.name,
            group=turn.group,
            limit=turn.limit,
            free_limit=turn.free_limit,
            ceiling_left=turn.ceiling_left,
            used=turn.used,
            searches=self._searches_in_turn,
            seconds=time.perf_counter() - self._last_turn_ended,
        )

    def _freeze_match(self, match: Match, slot_ad: Attributes, request_ad: Attributes) -> MatchTrace:
        accountant = self._cycle.accountant
        victim = None if match.dslots else match.preempted
        return MatchTrace(
            match=match,
            slot_ad=slot_ad,
            request_ad=request_ad,
            priority=accountant[match.submitter].priority,
            victim_priority=None if victim is None else accountant[victim].priority,
        )


class _JobRecorder:
    """Collects the `JobTrace` of one idle job. Making it notes how the job stands before anyone's turn."""

    def __init__(self, cycle: PreparedCycle, row: int) -> None:
        self._cycle, self._row = cycle, row
        self.queue = queue = cycle.queues.queue_of(row)
        self.autocluster: int = cycle.queues.autoclusters.of_job.item(row)
        self.searches: list[SearchTrace] = []
        self.turns: list[TurnTrace] = []
        self._usage_before = cycle.accountant.usage.get(queue.name, 0.0)
        request, group = cycle.requests[self.autocluster], cycle.accountant[queue.name].group
        request.set_submitter_attrs(cycle.submitter_attrs.of(queue.name, group, autoregroup=False))
        self._request_ad = MappingProxyType(dict(request.ad))
        self._offered_slots = cycle.slots.matchable & cycle.slots.open_to(queue.schedd.name)
        self._candidates = cycle.matcher.classify(request, self._offered_slots, queue.name, rank_only=False)

    def finish(self) -> JobTrace:
        cycle, queue = self._cycle, self.queue
        record = cycle.accountant[queue.name]
        return JobTrace(
            request_ad=self._request_ad,
            is_ready=bool(cycle.queues.ready >> self._row & 1),
            passes_job_constraint=bool(cycle.queues.offered >> self._row & 1),
            passes_submitter_constraint=queue in cycle.queues.negotiating,
            schedd=queue.schedd.name,
            schedd_is_full=queue.schedd.room <= 0,
            jobs_per_turn=queue.schedd.policy.jobs_per_turn,
            submitter=SubmitterTrace(
                name=queue.name,
                priority=record.priority,
                ceiling=record.ceiling,
                usage_before=self._usage_before,
                occupies=cycle.slots.all_rows & ~cycle.occupants.not_held_by(queue.name),
                group=record.group,
                turns=tuple(self.turns),
            ),
            concurrency_limits=self._concurrency_limits(),
            offered_slots=self._offered_slots,
            initial_candidates=_freeze_candidates(self._candidates),
            searches=tuple(self.searches),
        )

    def _concurrency_limits(self) -> tuple[LimitTrace, ...]:
        """Return the limits that the job needs on any slot."""
        concurrency, limits = self._cycle.concurrency, evaluate(CONCURRENCY_LIMITS, self._request_ad)
        return tuple(
            LimitTrace(
                name=name, needed=amount, in_use=concurrency.in_use[name], maximum=concurrency.maximum(name)
            )
            for name, amount in parse_limits(limits if isinstance(limits, str) else "")
        )


def _freeze_candidates(candidates: Candidates) -> CandidatesTrace:
    return CandidatesTrace(
        matching=candidates.matching,
        free=candidates.free,
        by_rank=candidates.by_rank,
        by_priority=candidates.by_priority,
        refused_by_policy=candidates.refused_by_policy,
        at_concurrency_limit=functools.reduce(operator.or_, candidates.full_limits.values(), 0),
        by_preempting_dslots=sum(1 << row for row in candidates.pslots),
    )

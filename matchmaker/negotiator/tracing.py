"""Running a cycle while recording how it goes."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import MappingProxyType

import numpy as np

from classad._support import gc_paused
from classad.columnar import Engine, EvaluatorFactory, RowSet, to_indices
from classad.model import DEFAULT_ENVIRONMENT
from matchmaker.negotiator.cache import CycleCache
from matchmaker.negotiator.cycle import (
    PreparedCycle,
    choose_evaluator,
    choose_turns,
    plain_turns,
    prepare_cycle,
    run_cycle,
)
from matchmaker.negotiator.matching import PredictedStartds, ResourceRequest, Turn, parse_limits
from matchmaker.negotiator.results import Match, Result
from matchmaker.negotiator.survey import make_survey, request_for
from matchmaker.negotiator.trace import (
    CycleTrace,
    GroupTrace,
    JobsTrace,
    LimitTrace,
    PreemptionTrace,
    QueueTrace,
    ScheddTrace,
    SlotsTrace,
    TurnTrace,
)
from matchmaker.negotiator.turns import SubmitterAd, TurnOutcome, TurnRunner
from matchmaker.snapshot import Snapshot


def trace_cycle(
    snapshot: Snapshot, jobs: RowSet = 0, *, engine: Engine | EvaluatorFactory = "auto", plain: bool = False
) -> CycleTrace:
    """Run the cycle that `negotiate` would, and return a record of it, with a survey of these jobs.

    With `plain`, no turn is compiled.
    """
    factory = choose_evaluator(engine, snapshot)
    started = time.perf_counter()
    with gc_paused():
        cycle = prepare_cycle(snapshot, CycleCache(snapshot.config, factory), DEFAULT_ENVIRONMENT)
        recorder = _Recorder(cycle, jobs, plain_turns(cycle) if plain else choose_turns(cycle))
        result = run_cycle(cycle, recorder)
        result.stats.load_seconds = snapshot.load_seconds
        result.stats.cycle_seconds = time.perf_counter() - started
        return recorder.finish(result)


class _Recorder:
    """A `TurnRunner` that notes what another does in each turn. It must be made before the first."""

    def __init__(self, cycle: PreparedCycle, jobs: RowSet, runner: TurnRunner) -> None:
        self._cycle, self._runner = cycle, runner
        self._survey = make_survey(cycle, jobs)
        self._row_of = cycle.snapshot.job_ids.rows_by_name()
        self._usage_before = dict(cycle.accountant.usage)
        self._group_usage_before = dict(cycle.accountant.group_usage)
        self._turns: list[TurnTrace] = []
        self._turns_of_queue: dict[int, list[TurnTrace]] = defaultdict(list)
        self._matches_noted = self._rejections_noted = 0
        self._last_turn_ended = time.perf_counter()

    def begin_spin(self) -> None:
        self._runner.begin_spin()

    def skip(self, turn: Turn) -> None:
        self._note(turn, skipped=True)

    def run(self, ad: SubmitterAd, turn: Turn) -> TurnOutcome:
        outcome = self._runner.run(ad, turn)
        self._runner.flush()
        self._note(turn, skipped=False)
        return outcome

    def flush(self) -> None:
        """Do nothing, as the other runner is flushed after each turn."""

    def _note(self, turn: Turn, *, skipped: bool) -> None:
        decisions, autocluster_of = self._cycle.decisions, self._cycle.queues.autoclusters.of_job
        rejections = {
            autocluster_of.item(self._row_of[rejection.schedd, rejection.job]): rejection
            for rejection in decisions.rejections[self._rejections_noted :]
        }
        noted = TurnTrace(
            submitter=turn.queue.name,
            group=turn.group,
            quota=turn.quota,
            due=turn.due,
            limit=turn.limit,
            free_limit=turn.free_limit,
            ceiling_left=turn.ceiling_left,
            skipped=skipped,
            matches=tuple(decisions.matches[self._matches_noted :]),
            rejections=MappingProxyType(rejections),
            remaining=self._cycle.slots.remaining,
            seconds=time.perf_counter() - self._last_turn_ended,
        )
        self._turns.append(noted)
        self._turns_of_queue[turn.queue.number].append(noted)
        self._matches_noted, self._rejections_noted = len(decisions.matches), len(decisions.rejections)
        self._last_turn_ended = time.perf_counter()

    def finish(self, result: Result) -> CycleTrace:
        cycle, request_of = self._cycle, self._survey.request_of
        fallback_counts = cycle.fallback_counts()  # before anything more is evaluated
        autoclusters, idle = cycle.queues.autoclusters, to_indices(cycle.queues.idle)
        surveyed = np.flatnonzero(request_of >= 0)
        first_jobs = surveyed[np.unique(request_of[surveyed], return_index=True)[1]].tolist()
        return CycleTrace(
            result=result,
            policy=cycle.slots.policy,
            survey=self._survey,
            slots=self._slots(result),  # the claims come first, as they use up the schedds' room
            jobs=self._jobs(),
            queues=tuple(self._queues()),
            groups=MappingProxyType(self._groups()),
            limits=tuple(tuple(self._limits(request_for(cycle, row))) for row in first_jobs),
            turns=tuple(self._turns),
            preemptions=MappingProxyType(
                {match: self._preemption(match) for match in result.matches if match.preemption}
            ),
            significant_values=MappingProxyType(
                {name: autoclusters.value_ids(name)[idle] for name in autoclusters.names}
            ),
            fallback_counts=MappingProxyType(fallback_counts),
        )

    def _slots(self, result: Result) -> SlotsTrace:
        cycle = self._cycle
        slots, snapshot = cycle.slots, cycle.snapshot
        startds = PredictedStartds(
            cycle.decisions.pslot_matches, snapshot.slots, snapshot.startds, slots.environment
        )
        result.claim_from(startds)
        return SlotsTrace(
            names=tuple(slots.names),
            claimed=slots.where('State == "Claimed"'),
            occupied=cycle.occupants.occupied,
            offline=slots.offline,
            unmatched=slots.remaining,
            remainders=MappingProxyType(startds.remainders()),
            min_weight=slots.min_weight,
        )

    def _jobs(self) -> JobsTrace:
        queues = self._cycle.queues
        queue_at = queues.queue_numbers.take(queues.order.rows)
        ahead_of = np.zeros(len(queues.queue_numbers), np.intp)
        ahead_of[queues.order.rows] = np.arange(len(queue_at)) - queue_at.searchsorted(queue_at)
        return JobsTrace(
            idle=queues.idle,
            ready=queues.ready,
            offered=queues.offered,
            row_of=MappingProxyType(self._row_of),
            queue_of=queues.queue_numbers,
            autocluster_of=queues.autoclusters.of_job,
            ahead_of=ahead_of,
        )

    def _queues(self) -> Iterator[QueueTrace]:
        cycle = self._cycle
        negotiating = set(cycle.queues.negotiating)
        schedds = {
            each: ScheddTrace(
                name=each.name, policy=each.policy, claim_reuse=each.claim_reuse, is_full=each.room <= 0
            )
            for each in cycle.queues.schedds
        }
        for queue in cycle.queues.all:
            record = cycle.accountant[queue.name]
            yield QueueTrace(
                submitter=queue.name,
                schedd=schedds[queue.schedd],
                negotiates=queue in negotiating,
                jobs_per_turn=queue.jobs_per_turn,
                priority=record.priority,
                ceiling=record.ceiling,
                usage_before=self._usage_before.get(queue.name, 0.0),
                usage_after=cycle.accountant.usage[queue.name],
                occupies=cycle.slots.all_rows & ~cycle.occupants.not_held_by(queue.name),
                group=record.group,
                turns=tuple(self._turns_of_queue[queue.number]),
            )

    def _groups(self) -> dict[str, GroupTrace]:
        cycle, demand = self._cycle, defaultdict[str, float](float)
        for queue in cycle.queues.negotiating:
            demand[cycle.accountant[queue.name].group] += queue.demand(cycle.slots.policy)
        return {
            group.key: GroupTrace(
                quota=cycle.quotas[group.key],
                cap=group.cap,
                demand=demand[group.key],
                usage_before=self._group_usage_before.get(group.key, 0.0),
                usage_after=cycle.accountant.group_usage[group.key],
            )
            for group in cycle.root_group.subtree()
        }

    def _limits(self, request: ResourceRequest) -> Iterator[LimitTrace]:
        concurrency = self._cycle.concurrency
        for limits, rows in self._slots_by_limits(request).items():
            for name, needed in parse_limits(limits):
                yield LimitTrace(
                    name=name,
                    needed=needed,
                    in_use=concurrency.in_use[name],
                    maximum=concurrency.maximum(name),
                    slots=rows,
                    is_full=not concurrency.has_room(name, needed),
                )

    def _slots_by_limits(self, request: ResourceRequest) -> Mapping[str, RowSet]:
        if not request.has_limits:
            return {}
        if request.constant_limits is not None:
            return {request.constant_limits: self._cycle.slots.all_rows}
        return request.limits_by_slot()

    def _preemption(self, match: Match) -> PreemptionTrace:
        accountant = self._cycle.accountant
        victim = None if match.dslots else match.preempted
        return PreemptionTrace(
            request_ad=request_for(self._cycle, self._row_of[match.schedd, match.request]).ad,
            priority=accountant[match.submitter].priority,
            victim_priority=None if victim is None else accountant[victim].priority,
        )

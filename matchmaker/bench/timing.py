"""Where the time of a cycle goes: by phase, by expression and by submitter."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from classad.columnar import (
    REQUIREMENTS,
    AdTable,
    CompiledEvaluator,
    Numbers,
    Pairing,
    Rows,
    Side,
    Values,
    to_indices,
)
from classad.model import Attributes, Environment, Expr
from classad.syntax import spacious, walk
from matchmaker.config import Policy
from matchmaker.negotiator import Negotiator, Result
from matchmaker.negotiator.cycle import Cycle
from matchmaker.negotiator.matching.expressions import JOB_RANK, ResourceRequest
from matchmaker.negotiator.matching.matcher import Turn
from matchmaker.snapshot import Snapshot

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Multiplier:
    """A significant attribute: its distinct values, and the autoclusters that there would be without it."""

    attribute: str
    values: int
    autoclusters_without: int


@dataclass(frozen=True)
class Breakdown:
    """Seconds, from a cycle slowed a little by being timed. `missed` went to the reference evaluator."""

    by_expression: dict[str, float]
    by_submitter: dict[str, float]
    multipliers: list[Multiplier]
    missed: dict[str, int]


class _TimedPairing:
    def __init__(self, pairing: Pairing, seconds: dict[tuple[Expr, Side], float]) -> None:
        self._pairing, self._seconds = pairing, seconds

    @property
    def reads(self) -> Set[str]:
        return self._pairing.reads

    def _timed(self, ask: Callable[..., Answer], expr: Expr, my: Side, **options: Any) -> Answer:
        started = time.perf_counter()
        answer = ask(expr, my, **options)
        self._seconds[expr, my] += time.perf_counter() - started
        return answer

    def true_rows(self, expr: Expr, my: Side = Side.ROWS, *, strict: bool = False) -> Rows:
        return self._timed(self._pairing.true_rows, expr, my, strict=strict)

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Numbers:
        return self._timed(self._pairing.numbers, expr, my, default=default, single=single)

    def values(self, expr: Expr, my: Side = Side.ROWS) -> Values:
        return self._timed(self._pairing.values, expr, my)


class _Stopwatch:
    def __init__(self) -> None:
        self.by_expression: dict[tuple[Expr, Side], float] = defaultdict(float)
        self.by_submitter: dict[str, float] = defaultdict(float)

    def evaluator(self, table: AdTable, environment: Environment) -> Any:
        seconds = self.by_expression

        class Timed(CompiledEvaluator):
            def against(self, other: Attributes | None = None) -> Any:
                pairing = super().against(other)
                return pairing if other is None else _TimedPairing(pairing, seconds)

        return Timed(table, environment)

    def started(self, cycle: Cycle) -> None:
        self.cycle, self._since = cycle, time.perf_counter()

    def attempted(
        self, cycle: Cycle, turn: Turn, demand: ResourceRequest, place: int, row: int | None
    ) -> None:
        pass

    def turn_ended(self, cycle: Cycle, turn: Turn, stays: bool) -> None:
        before, self._since = self._since, time.perf_counter()
        self.by_submitter[turn.queue.name] += self._since - before


def _label(expr: Expr, my: Side, policy: Policy) -> str:
    if expr is REQUIREMENTS:
        return "the jobs' Requirements" if my is Side.OTHER else "the slots' Requirements"
    names = {
        "the jobs' Rank": JOB_RANK,
        "PREEMPTION_REQUIREMENTS": policy.preemption_requirements,
        "PREEMPTION_RANK": policy.preemption_rank,
        "NEGOTIATOR_PRE_JOB_RANK": policy.pre_job_rank,
        "NEGOTIATOR_POST_JOB_RANK": policy.post_job_rank,
    }
    named = next((name for node in walk(expr) for name, tree in names.items() if node is tree), None)
    return named or ("the slots' Rank" if "MY.Rank" in spacious(expr) else "other")


def _largest_first(seconds: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(seconds.items(), key=lambda item: -item[1]))


def breakdown(snapshot: Snapshot) -> Breakdown:
    watch = _Stopwatch()
    Negotiator(engine=watch.evaluator).cycle(snapshot, watcher=watch)
    cycle, by_expression = watch.cycle, defaultdict[str, float](float)
    for (expr, my), seconds in watch.by_expression.items():
        by_expression[_label(expr, my, cycle.policy)] += seconds
    clusters, spelled = cycle.queues.autoclusters, {name.lower(): name for name in snapshot.jobs.names}
    idle = to_indices(cycle.queues.idle)
    multipliers = [
        Multiplier(spelled[name], values, clusters.count_without(name, cycle.queues.idle))
        for name in clusters.names
        if (values := len(np.unique(clusters.codes(name)[idle]))) > 1
    ]
    multipliers.sort(key=lambda each: (each.autoclusters_without, -each.values))
    missed = Counter({spacious(expr): count for expr, count in cycle.fallback_counts.items()})
    return Breakdown(
        _largest_first(by_expression),
        _largest_first(watch.by_submitter),
        multipliers,
        dict(missed.most_common()),
    )


def fastest_first_cycle(read: Callable[[], Snapshot], rounds: int) -> Result:
    """Each round reads the files again and has a new negotiator, so nothing but machine code is carried over."""
    results = (Negotiator(engine="compiled").cycle(read()) for _ in range(rounds))
    return min(results, key=lambda result: result.stats.cycle_seconds)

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
    Codes,
    CompiledEvaluator,
    Numbers,
    Pairing,
    RowSet,
    Side,
    Values,
    group_rows,
)
from classad.model import Attributes, Environment, Expr, walk
from classad.syntax import unparse_spaced
from matchmaker.config import Policy
from matchmaker.negotiator import JOB_RANK, Negotiator, Result, trace_cycle
from matchmaker.snapshot import Snapshot

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Multiplier:
    """A significant attribute that splits the idle jobs into more autoclusters."""

    attribute: str
    values: int  # the distinct ones among the idle jobs
    autoclusters_without: int  # how many there would be if it were not significant


@dataclass(frozen=True)
class Breakdown:
    """Where the seconds of one cycle go, largest first. Timing slows that cycle a little."""

    by_expression: dict[str, float]
    by_submitter: dict[str, float]
    multipliers: list[Multiplier]
    missed: dict[str, int]  # how often each expression missed the compiled path, and was interpreted


class _TimedPairing:
    """A `Pairing` that adds the time of each evaluation to `seconds`, by expression and by which ad is `MY`."""

    def __init__(self, pairing: Pairing, seconds: dict[tuple[Expr, Side], float]) -> None:
        self._pairing, self._seconds = pairing, seconds

    @property
    def reads(self) -> Set[str]:
        return self._pairing.reads

    def _timed(self, evaluate: Callable[..., Answer], expr: Expr, my: Side, **options: Any) -> Answer:
        started = time.perf_counter()
        answer = evaluate(expr, my, **options)
        self._seconds[expr, my] += time.perf_counter() - started
        return answer

    def true_rows(self, expr: Expr, my: Side = Side.ROWS, *, strict: bool = False) -> RowSet:
        return self._timed(self._pairing.true_rows, expr, my, strict=strict)

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Numbers:
        return self._timed(self._pairing.numbers, expr, my, default=default, single=single)

    def values(self, expr: Expr, my: Side = Side.ROWS) -> Values:
        return self._timed(self._pairing.values, expr, my)


class _TimedEvaluator(CompiledEvaluator):
    """An evaluator that times whatever it evaluates with a job."""

    def __init__(
        self, table: AdTable, environment: Environment, seconds: dict[tuple[Expr, Side], float]
    ) -> None:
        super().__init__(table, environment)
        self._seconds = seconds

    def against(self, other: Attributes | None = None) -> Any:
        pairing = super().against(other)
        return pairing if other is None else _TimedPairing(pairing, self._seconds)


def _label(expr: Expr, my: Side, policy: Policy) -> str:
    """Return the name by which an administrator knows an expression that the negotiator evaluates."""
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
    return named or ("the slots' Rank" if "MY.Rank" in unparse_spaced(expr) else "other")


def _largest_first(seconds: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(seconds.items(), key=lambda item: -item[1]))


def _multipliers(significant_values: Mapping[str, Codes], job_names: list[str]) -> list[Multiplier]:
    """Return the significant attributes in which idle jobs differ, from the one that splits them the most."""
    spellings = {name.lower(): name for name in job_names}
    multipliers = []
    for name, value_ids in significant_values.items():
        if (distinct := len(np.unique(value_ids))) > 1:
            others = [ids for other, ids in significant_values.items() if other != name]
            _, first_jobs = group_rows(others, len(value_ids))
            multipliers.append(Multiplier(spellings[name], distinct, len(first_jobs)))
    return sorted(multipliers, key=lambda each: (each.autoclusters_without, -each.values))


def breakdown(snapshot: Snapshot) -> Breakdown:
    """Run one cycle with the compiled engine, and time its parts."""
    seconds: dict[tuple[Expr, Side], float] = defaultdict(float)
    trace = trace_cycle(
        snapshot, engine=lambda table, environment: _TimedEvaluator(table, environment, seconds), plain=True
    )
    by_expression: dict[str, float] = defaultdict(float)
    for (expr, my), spent in seconds.items():
        by_expression[_label(expr, my, trace.policy)] += spent
    by_submitter: dict[str, float] = defaultdict(float)
    for turn in trace.turns:
        by_submitter[turn.submitter] += turn.seconds
    missed = Counter({unparse_spaced(expr): count for expr, count in trace.fallback_counts.items()})
    return Breakdown(
        by_expression=_largest_first(by_expression),
        by_submitter=_largest_first(by_submitter),
        multipliers=_multipliers(trace.significant_values, snapshot.jobs.names),
        missed=dict(missed.most_common()),
    )


def fastest_first_cycle(read: Callable[[], Snapshot], rounds: int) -> Result:
    """Return the fastest of several first cycles.

    Each reads the files again and has a new negotiator, so nothing but machine code is carried over.
    """
    results = (Negotiator(engine="compiled").cycle(read()) for _ in range(rounds))
    return min(results, key=lambda result: result.stats.cycle_seconds)

"""Searches ranges of knobs for the best point within a budget of runs, and confirms it on fresh seeds."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

from classad import InputError
from matchmaker.simulator.study.comparison import Comparison, Search
from matchmaker.simulator.study.decision import Decision
from matchmaker.simulator.study.driver import MAX_RUNS, Runs, check_configs
from matchmaker.simulator.study.goal import Goal, Score
from matchmaker.simulator.study.optimiser import Optimiser, Point
from matchmaker.simulator.study.runners import Runner, in_this_process
from matchmaker.simulator.workloads import Workload
from matchmaker.snapshot import Range, Snapshot, Variant, check_variants, is_size_of_machines, parse_sweeps

DEFAULT_POINTS: Final = 40
_MAX_FINALISTS: Final = 3
_POINTS_PER_FINALIST: Final = 6
_LEAST_POINTS: Final = 3
_NO_POOL: Final = Score([], bound=None, seeds_within=0, limited=None, set_aside_jobs=math.inf)


def search(
    snapshot: Snapshot,
    variants: Sequence[Variant],
    ranges: Sequence[str],
    goal: Goal,
    workload: Workload | None = None,
    *,
    budget: int | None = None,
    hours: float | None = None,
    seeds: Sequence[int] = range(5),
    runner: Runner = in_this_process,
    keep: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Search each variant over `ranges`, such as `KNOB=0..7200`, in at most `budget` runs in all.

    A point that was picked for doing well under some seeds owes part of that to luck. So the result compares the
    best points with a baseline under seeds that the search never saw. That is the first variant, or the pool as it is
    if one variant's machines are resized. The other arguments are `compare`'s.
    """
    axes = _ranges(ranges)
    budget = min(MAX_RUNS, DEFAULT_POINTS * len(seeds) * len(variants)) if budget is None else budget
    affordable, least = budget // max(1, len(seeds)), _LEAST_POINTS * len(variants) + 2
    if not least <= affordable <= MAX_RUNS // max(1, len(seeds)):
        cause = (
            f"with {len(seeds):,} seeds, this search needs from {least * len(seeds):,} to {MAX_RUNS:,} runs"
        )
        raise InputError(cause, "--budget")
    finalists = max(1, min(_MAX_FINALISTS, affordable // (_POINTS_PER_FINALIST * len(variants))))
    resizes = any(is_size_of_machines(axis.knob) for axis in axes)
    baseline = (
        Variant.as_it_is(snapshot, variants[0].machines) if resizes and len(variants) == 1 else variants[0]
    )
    # A range that applies to none is a mistake, which the first of its points names.
    space = _Space([each for each in variants if all(each.has(axis.knob) for axis in axes)] or variants, axes)
    ends = space.ends()
    check_variants(snapshot, ends)
    check_configs(snapshot, [each for each in (baseline, *ends) if each.has_machines(snapshot)])
    goal.check_names(ends)
    with Runs(snapshot, workload, hours, runner, keep, progress, expected=affordable * len(seeds)) as runs:
        scores: list[Score] = []
        while batch := space.propose(Decision(goal, scores), most=affordable - finalists - 1 - len(scores)):
            possible = [each for each in batch if each.has_machines(snapshot)]
            outcomes = runs.make(possible, seeds) if possible else []
            scored = map(goal.score, possible, outcomes)
            scores += [next(scored) if each.has_machines(snapshot) else _NO_POOL for each in batch]
            if possible:
                goal.check_scores(scores, [run for own in outcomes for run in own])
        found = Decision(goal, scores)
        first = baseline if baseline.has_machines(snapshot) else ends[-1]
        chosen = [first, *(space.tried[index] for index in _finalists(found, finalists))]
        fresh_seeds = range(max(seeds) + 1, max(seeds) + 1 + len(seeds))
        confirmed = Comparison(chosen, runs.make(chosen, fresh_seeds), runs.reused, goal)
        return replace(confirmed, search=Search(axes, space.tried, found, list(seeds), runs.count))


def _ranges(texts: Sequence[str]) -> list[Range]:
    axes = [axis for axis in parse_sweeps(list(texts)) if isinstance(axis, Range)]
    if not axes or len(axes) < len(texts):
        raise InputError("a search takes ranges, such as KNOB=0..7200", "--sweep")
    return axes


def _finalists(found: Decision, count: int) -> list[int]:
    """Return the best point, the best that met the bound under every seed, and the next best.

    The best lies near the bound, so on other seeds it may well miss it.
    """
    scores = found.scores
    safe = [each for each in found.ranking if scores[each].seeds_within == len(scores[each].samples)]
    return list(dict.fromkeys([*found.ranking[:1], *safe[:1], *found.ranking[1:]]))[:count]


class _Space:
    """The points of the ranges under each variant, which has an optimiser to itself. `tried` are those handed out."""

    def __init__(self, variants: Sequence[Variant], axes: Sequence[Range]) -> None:
        self._variants, self._axes = variants, axes
        self._optimiser = Optimiser([axis.size for axis in axes])
        self._places: list[tuple[int, Point]] = []
        self.tried: list[Variant] = []

    def ends(self) -> list[Variant]:
        return [
            self._at(base, point) for base in range(len(self._variants)) for point in self._optimiser.ends
        ]

    def propose(self, so_far: Decision, most: int) -> list[Variant]:
        """Return the next points to try, given the scores of all the earlier ones."""
        known: list[dict[Point, float | None]] = [{} for _ in self._variants]
        for base, point in self._places:
            known[base][point] = None
        for index in so_far.ranking:
            (base, point), objective = self._places[index], so_far.scores[index].objective
            known[base][point] = objective and objective.mean
        queues = [[(base, point) for point in self._optimiser.propose(own)] for base, own in enumerate(known)]
        in_turn = [place for turn in itertools.zip_longest(*queues) for place in turn if place][:most]
        self._places += in_turn
        self.tried += (batch := list(itertools.starmap(self._at, in_turn)))
        return batch

    def _at(self, base: int, point: Point) -> Variant:
        values = {axis.knob: axis.value(index) for axis, index in zip(self._axes, point, strict=True)}
        return self._variants[base].at(values, keep_name=len(self._variants) > 1)

"""Picks the best of several variants, and measures its lead."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from matchmaker.simulator.study.goal import Goal, Score
from matchmaker.simulator.study.intervals import Estimate, difference


@dataclass(frozen=True)
class Decision:
    """The variants' scores under a goal, and what follows from them. Variants are named by their indices."""

    goal: Goal
    scores: Sequence[Score]

    @cached_property
    def _fewest_set_aside(self) -> float:
        return min(score.set_aside_jobs for score in self.scores)

    def drops_jobs(self, variant: int) -> bool:
        """Return whether it sets aside jobs that another variant runs. Its figures then look better than they are."""
        return (
            not self.goal.counts_set_aside_jobs
            and self.scores[variant].set_aside_jobs > self._fewest_set_aside
        )

    @cached_property
    def ranking(self) -> list[int]:
        """The variants that meet the bound, best first. A tie goes to the earlier."""
        means = {
            variant: objective.mean
            for variant, score in enumerate(self.scores)
            if score.bound and (objective := score.objective) and not self.drops_jobs(variant)
        }
        return sorted(means, key=means.__getitem__)

    @property
    def best(self) -> int | None:
        return self.ranking[0] if self.ranking else None

    def is_best_or_level(self, variant: int) -> bool:
        return (
            variant in self.ranking and self.scores[variant].samples == self.scores[self.ranking[0]].samples
        )

    @property
    def runner_up(self) -> int | None:
        return self.ranking[1] if len(self.ranking) > 1 else None

    @property
    def lead(self) -> Estimate | None:
        """How much more the runner-up has of what is minimized, seed by seed."""
        return (
            difference(*(self.scores[each].samples for each in self.ranking[:2]))
            if self.runner_up is not None
            else None
        )

    @property
    def nearest(self) -> int | None:
        """The variant that misses the bound by the least, if the bound is one limit on a figure."""
        limit = self.goal.limit
        if limit is None or not self.goal.has_one_clause:
            return None
        gaps = {
            variant: abs(score.limited.mean - limit.number)
            for variant, score in enumerate(self.scores)
            if score.limited and not score.bound
        }
        return min(gaps, key=gaps.__getitem__, default=None)

    def score_as_dict(self, variant: int) -> dict[str, Any]:
        score = self.scores[variant]
        return {
            "objective": score.objective._asdict() if score.objective else {"mean": None, "margin": None},
            "meets_bound": bool(score.bound),
            "seeds_within_bound": score.seeds_within,
            "drops_jobs": self.drops_jobs(variant),
        }

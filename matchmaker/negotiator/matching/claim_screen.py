"""Rules out, in one pass over a table of jobs, those to which a schedd would not give a claim."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from random import Random

import numpy as np

from classad.columnar import (
    AdTable,
    EvaluatorFactory,
    Pairing,
    RowSet,
    TableEvaluator,
    matching_rows,
    to_row_set,
)
from classad.model import Attributes, Environment
from matchmaker.machine import CONCURRENCY_LIMITS, ClaimReuse, as_limits


class ClaimScreen:
    """Makes a schedd's `ClaimReuse` test on many jobs at once. It keeps its plans from one claim to the next."""

    def __init__(self, make_evaluator: EvaluatorFactory, environment: Environment) -> None:
        self._make_evaluator = make_evaluator
        self._environment = environment
        self._dice = Random(0)  # not the environment's, so that screening uses up none of its draws
        self._evaluator: TableEvaluator | None = None

    def allowed(
        self,
        jobs: AdTable,
        slot: Attributes,
        reuse: ClaimReuse,
        claim_limits: str,
        rank_allows: Callable[[Pairing], RowSet],
    ) -> RowSet | None:
        """Return the jobs that may run on a claim of this slot, or None if chance has a part in that.

        `rank_allows` is given the jobs paired with the slot, and returns those that it ranks high enough.
        """
        environment = replace(self._environment, now=self._environment.time(), random=self._dice)
        if (evaluator := self._evaluator) is None:
            evaluator = self._evaluator = self._make_evaluator(jobs, environment)
        else:
            evaluator.update(jobs, environment)
        before, pairing = self._dice.getstate(), evaluator.against(slot)
        rows = matching_rows(pairing) & rank_allows(pairing)
        if reuse.start_vanilla is not None:
            rows &= pairing.true_rows(reuse.start_vanilla)
        if reuse.considers_limits:
            limits = (pairing if reuse.limits_see_slot else evaluator.against()).values(CONCURRENCY_LIMITS)
            values, indices = limits.distinct()
            rows &= to_row_set(np.array([as_limits(value) == claim_limits for value in values]).take(indices))
        return rows if self._dice.getstate() == before else None

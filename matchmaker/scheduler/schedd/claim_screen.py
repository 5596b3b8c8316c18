"""Rules out, in one pass over the table of autoclusters, the jobs that cannot run on a claim."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from classad.columnar import (
    Engine,
    ReferenceEvaluator,
    Side,
    TableEvaluator,
    evaluator_factory,
    matching_rows,
    to_mask,
)
from classad.syntax import parse
from matchmaker.machine import CONCURRENCY_LIMITS, ClaimReuse, as_limits
from matchmaker.scheduler.model import Claim, Clock, PolicyEvaluator, Slot
from matchmaker.scheduler.schedd.job_table import JobTable

_RANK = parse("MY.Rank")


class ClaimScreen:
    """Pairs a claim's slot with all the autoclusters at once. What it lets through is still tested job by job."""

    def __init__(self, job_table: JobTable, clock: Clock, engine: Engine) -> None:
        self._job_table = job_table
        self._engine = engine
        self._dice = PolicyEvaluator(clock)  # not the pool's, so that screening uses up none of its draws
        self._evaluator: TableEvaluator | None = None
        self._pairs = 0  # all that have been asked about, which in time makes it worth loading Numba

    def may_run(self, slot: Slot, claim: Claim, reuse: ClaimReuse, waiting: int) -> list[bool] | None:
        """Return for each autocluster's row whether its jobs could run on the claim, of which `waiting` matter.

        Return None if they have to be tried one by one: that is still cheaper, or the answer rests on chance or on
        attributes that the table may lack.
        """
        self._pairs += waiting
        make_evaluator = evaluator_factory(self._pairs, self._engine)
        if make_evaluator is ReferenceEvaluator or not self._job_table.has_all_that_is_read:
            return None
        table, dice = self._job_table.autocluster_table(), self._dice
        environment = replace(dice.environment, now=int(dice.clock.now))
        if (evaluator := self._evaluator) is None:
            evaluator = self._evaluator = make_evaluator(table, environment)
        else:
            evaluator.update(table, environment)
        dice.needs_polling = False
        allowed = _allowed(evaluator, slot, claim, reuse)
        return None if dice.needs_polling else allowed.tolist()


def _allowed(jobs: TableEvaluator, slot: Slot, claim: Claim, reuse: ClaimReuse) -> NDArray[np.bool_]:
    """Make the tests of `Schedd._may_reuse` on every row."""
    pairing = jobs.against(slot)
    rows = matching_rows(pairing)
    if reuse.start_vanilla is not None:
        rows &= pairing.true_rows(reuse.start_vanilla)
    allowed = to_mask(rows, len(jobs.table))
    if reuse.considers_limits:
        limits = (pairing if reuse.limits_see_slot else jobs.against()).values(CONCURRENCY_LIMITS)
        values, indices = limits.distinct()
        allowed &= np.array([as_limits(value) == claim.limits for value in values]).take(indices)
    ranks = pairing.numbers(_RANK, Side.ROWS if slot.ranks_as_job_does else Side.OTHER, default=np.inf)
    return allowed & ~(np.isfinite(ranks) & (ranks < claim.first_rank))

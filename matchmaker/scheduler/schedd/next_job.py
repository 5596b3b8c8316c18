"""The search for the job that an idle claim runs next."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from classad.columnar import (
    Engine,
    Pairing,
    ReferenceEvaluator,
    RowSet,
    Side,
    evaluator_factory,
    to_mask,
    to_row_set,
)
from classad.syntax import parse
from matchmaker.config import ScheddPolicy
from matchmaker.machine import ClaimReuse
from matchmaker.negotiator import ClaimScreen
from matchmaker.scheduler import thresholds
from matchmaker.scheduler.model import Claim, Job, PolicyEvaluator, Slot
from matchmaker.scheduler.schedd.autoclusters import Autocluster
from matchmaker.scheduler.schedd.job_table import JobTable
from matchmaker.scheduler.schedd.members import MemberSchedds

_RANK = parse("MY.Rank")


class NextJobSearch:
    """Tries the first job of each of a submitter's autoclusters on a claim, in order.

    If there are many and the first few fail, the rest are screened on the table of autoclusters.
    """

    def __init__(
        self, schedds: MemberSchedds, job_table: JobTable, evaluator: PolicyEvaluator, engine: Engine
    ) -> None:
        self._job_table = job_table
        self._evaluator = evaluator
        self._engine = engine
        self._reuse = [
            ClaimReuse(ScheddPolicy(each.config), each.ad, evaluator.environment) for each in schedds
        ]
        self._screen: ClaimScreen | None = None
        self._unscreened_pairs = 0  # in time these make it worth loading Numba

    def find(self, slot: Slot, claim: Claim) -> Job | None:
        """Return the first of the submitter's idle jobs that may reuse the claim."""
        for autocluster in self._candidates(slot, claim):
            if self._may_reuse(slot, claim, job := self._job_table.first_idle(autocluster)):
                return job
        return None

    def _may_reuse(self, slot: Slot, claim: Claim, job: Job) -> bool:
        if not self._reuse[claim.schedd].allows_but_for_rank(slot, job, claim.limits):
            return False
        rank = slot.rank_if_any(job, self._evaluator)
        return rank is None or rank >= claim.first_rank

    def _candidates(self, slot: Slot, claim: Claim) -> Iterator[Autocluster]:
        line = self._job_table.in_line(claim.submitter, claim.schedd)
        rest = iter(line)
        if len(line) >= thresholds.MIN_SCREENED_AUTOCLUSTERS:
            yield from islice(rest, thresholds.CANDIDATES_BEFORE_SCREENING)
            if (passes := self._screened(slot, claim, len(line))) is not None:
                rest = (autocluster for autocluster in rest if passes[autocluster.row])
        yield from rest

    def _screened(self, slot: Slot, claim: Claim, waiting: int) -> list[bool] | None:
        """Return for each autocluster's row whether its jobs may reuse the claim; None if each has to be tried."""
        if self._screen is None:
            self._unscreened_pairs += waiting
            if (factory := evaluator_factory(self._unscreened_pairs, self._engine)) is ReferenceEvaluator:
                return None
            self._screen = ClaimScreen(factory, self._evaluator.environment)
        if not self._job_table.has_all_that_is_read:
            return None

        def rank_allows(jobs: Pairing) -> RowSet:
            ranks = jobs.numbers(_RANK, Side.ROWS if slot.ranks_as_job_does else Side.OTHER, default=np.inf)
            return to_row_set(~np.isfinite(ranks) | (ranks >= claim.first_rank))

        table = self._job_table.autocluster_table()
        rows = self._screen.allowed(table, slot, self._reuse[claim.schedd], claim.limits, rank_allows)
        return None if rows is None else to_mask(rows, len(table)).tolist()

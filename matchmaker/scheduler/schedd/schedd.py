"""The schedd: it knows which jobs want a slot, and finds a job for each claim that falls idle."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from classad.columnar import Engine
from matchmaker.config import ScheddPolicy
from matchmaker.machine import ClaimReuse, slot_accepts
from matchmaker.scheduler import thresholds
from matchmaker.scheduler.model import (
    ACTIVE_STATUSES,
    PARALLEL,
    ActivateClaims,
    Claim,
    DaemonEvent,
    Job,
    PolicyEvaluator,
    ReleaseClaim,
    Slot,
)
from matchmaker.scheduler.schedd.autoclusters import Autocluster
from matchmaker.scheduler.schedd.claim_screen import ClaimScreen
from matchmaker.scheduler.schedd.claims import ClaimTable
from matchmaker.scheduler.schedd.dedicated import DedicatedScheduler
from matchmaker.scheduler.schedd.job_table import JobTable
from matchmaker.scheduler.schedd.members import MemberSchedds


class Schedd:
    """Brings jobs and claims together. It reads slots' ads but never changes a slot: it returns events for that.

    A job that may start is always in exactly one place: idle in the job table, idle in the dedicated scheduler,
    or matched in the claim table.
    """

    def __init__(
        self,
        schedds: MemberSchedds,
        job_table: JobTable,
        claims: ClaimTable,
        dedicated: DedicatedScheduler,
        evaluator: PolicyEvaluator,
        engine: Engine,
    ) -> None:
        self._job_table = job_table
        self._claims = claims
        self._dedicated = dedicated
        self._evaluator = evaluator
        self._environment = evaluator.environment
        self._screen = ClaimScreen(job_table, evaluator.clock, engine)
        self._reuse = [ClaimReuse(ScheddPolicy(each.config), each.ad, self._environment) for each in schedds]
        self._has_new_work = False

    def has_idle_jobs(self) -> bool:
        """Return whether any job wants a slot and has no match."""
        return bool(self._job_table.idle or self._dedicated.idle)

    def list_job(self, job: Job) -> None:
        """Put a job where matchmaking will find it if it wants a slot, and take it away if it does not."""
        wants_slot = job.is_runnable and job.id not in self._claims.matched
        if job.universe == PARALLEL:
            self._dedicated.list_job(job, idle=wants_slot)
        elif wants_slot:
            self._job_table.list_idle(job)
        elif job.status in ACTIVE_STATUSES:
            self._job_table.list_running(job)
        else:
            self._job_table.hide(job)
        self._has_new_work |= wants_slot

    def pop_new_work(self) -> bool:
        """Return whether a job has come to want a slot since the last call."""
        has_new_work, self._has_new_work = self._has_new_work, False
        return has_new_work

    def withdraw_match(self, job: Job) -> list[DaemonEvent]:
        """Give up the claim of a matched job if it may no longer start, as when it has been held."""
        claim = self._claims.matched.get(job.id)
        return [] if claim is None or job.is_runnable else [ReleaseClaim(claim)]

    def use_claim(self, claim: Claim) -> list[DaemonEvent]:
        """Decide what becomes of an idle claim: it runs a job, is kept for a while, or is released."""
        slot = claim.slot
        assert slot is not None
        if claim.dedicated:
            self._claims.keep_idle(claim)
            self._dedicated.reschedule()
            return []
        if (job := self._next_job(slot, claim)) is not None:
            claim.keep_idle = job.number("KeepClaimIdle")
            return [ActivateClaims(job, [slot])]
        if claim.keep_idle > 0:
            self._claims.keep_idle(claim)
            return []
        return [ReleaseClaim(claim)]

    def _next_job(self, slot: Slot, claim: Claim) -> Job | None:
        """Return the job that the claim was matched for, or else the submitter's first that may reuse it."""
        if (job := self._claims.unmatch(claim)) is not None:
            if job.is_runnable and slot_accepts(slot, job, self._environment):
                return job
            self.list_job(job)
        for autocluster in self._candidates(slot, claim):
            if self._may_reuse(slot, claim, job := self._job_table.first_idle(autocluster)):
                return job
        return None

    def _candidates(self, slot: Slot, claim: Claim) -> Iterator[Autocluster]:
        """Yield in order the autoclusters to try on a claim. If the first few of many fail, the rest are screened."""
        line = self._job_table.in_line(claim.submitter, claim.schedd)
        if len(line) < thresholds.MIN_SCREENED_AUTOCLUSTERS:
            yield from line
            return
        rest = iter(line)
        yield from islice(rest, thresholds.CANDIDATES_BEFORE_SCREENING)
        may_run = self._screen.may_run(slot, claim, self._reuse[claim.schedd], waiting=len(line))
        yield from rest if may_run is None else (each for each in rest if may_run[each.row])

    def _may_reuse(self, slot: Slot, claim: Claim, job: Job) -> bool:
        if not self._reuse[claim.schedd].allows_but_for_rank(slot, job, claim.limits):
            return False
        rank = slot.rank_if_any(job, self._evaluator)
        return rank is None or rank >= claim.first_rank

    def claim_refused(self, claim: Claim) -> None:
        """Forget a claim that the startd turned down at once."""
        if claim.dedicated:
            self.claim_ended(claim)
        else:
            # The job is still listed as idle. To list it anew would hasten the next cycle, and so the next refusal.
            self._claims.remove(claim)

    def claim_ended(self, claim: Claim) -> None:
        """Forget a claim. If the job that it was matched for never started, that job wants a slot again."""
        if (job := self._claims.remove(claim)) is not None:
            self.list_job(job)

"""The schedd: it knows which jobs want a slot, and finds a job for each claim that falls idle."""

from __future__ import annotations

from classad.columnar import Engine
from matchmaker.machine import slot_accepts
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
from matchmaker.scheduler.schedd.claims import ClaimTable
from matchmaker.scheduler.schedd.dedicated import DedicatedScheduler
from matchmaker.scheduler.schedd.job_table import JobTable
from matchmaker.scheduler.schedd.members import MemberSchedds
from matchmaker.scheduler.schedd.next_job import NextJobSearch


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
        self._environment = evaluator.environment
        self._search = NextJobSearch(schedds, job_table, evaluator, engine)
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
        return self._search.find(slot, claim)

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

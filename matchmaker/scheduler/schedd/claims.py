"""The schedd's record of the claims that are not running a job."""

from __future__ import annotations

import math
from collections.abc import Callable

from matchmaker.config import Config
from matchmaker.machine import concurrency_limits
from matchmaker.scheduler.model import (
    Claim,
    DaemonEvent,
    Job,
    JobId,
    PolicyEvaluator,
    ReleaseClaim,
    Slot,
    Timers,
)
from matchmaker.scheduler.schedd.members import MemberSchedds


class ClaimTable:
    """Makes claims, and keeps track of what each one is waiting for.

    A claim that runs nothing always has a timer that will release it. The timer belongs to the claim, and not to
    its slot's name, which a later dynamic slot may have again. The dicts of claims are ordered sets.
    """

    def __init__(
        self,
        config: Config,
        schedds: MemberSchedds,
        evaluator: PolicyEvaluator,
        timers: Timers[DaemonEvent],
        next_id: Callable[[str], int],
    ) -> None:
        self._schedds = schedds
        self._evaluator = evaluator
        self._timers = timers
        self._next_id = next_id
        self._request_timeout = config.number("REQUEST_CLAIM_TIMEOUT") or math.inf
        self._unused_timeout = config.number("UNUSED_CLAIM_TIMEOUT") or math.inf
        self._idle: dict[Claim, None] = {}
        self._kept_idle: dict[Claim, None] = {}
        self.matched: dict[JobId, Claim] = {}
        """The claim of each job that the negotiator has matched and that has not started yet."""
        self.dedicated: dict[Claim, None] = {}
        """All the dedicated scheduler's claims, whatever they are doing."""

    def new_claim(self, job: Job, slot: Slot, submitter: str) -> Claim:
        """Return a claim for the job, of which the table keeps no record."""
        limits = concurrency_limits(job, slot, self._evaluator.environment)
        claim_id = f"claim-{self._next_id('claim')}"
        return Claim(claim_id, submitter, limits, job=job, schedd=self._schedds.index_of(job))

    def add_match(self, job: Job, slot: Slot, submitter: str) -> Claim:
        """Return the claim to request for a match. It is given up after `REQUEST_CLAIM_TIMEOUT`."""
        claim = self.matched[job.id] = self.new_claim(job, slot, submitter)
        self._release_after(claim, self._request_timeout)
        return claim

    def restore(self, claim: Claim) -> None:
        """Take on a claim that was running a job when the last scheduler stopped."""
        if claim.dedicated:
            self.dedicated[claim] = None

    def add_dedicated(self, job: Job, slot: Slot, submitter: str) -> Claim:
        """Return the claim to request for a node of a parallel job. It is given up after `UNUSED_CLAIM_TIMEOUT`."""
        claim = self.new_claim(job, slot, submitter)
        claim.dedicated = True
        self.dedicated[claim] = None
        self._release_after(claim, self._unused_timeout)
        return claim

    def add_idle(self, claim: Claim) -> None:
        """Put a claim in line for a job."""
        self._idle[claim] = None

    def pop_idle(self) -> Claim | None:
        """Return the first claim in line for a job, if there is any."""
        if not self._idle:
            return None
        claim = next(iter(self._idle))
        del self._idle[claim]
        return claim

    def keep_idle(self, claim: Claim) -> None:
        """Hold on to a claim that has no job to run, for a limited time that a second call does not extend."""
        if claim.dedicated:
            if self._timers.when(claim) == math.inf:
                self._release_after(claim, self._unused_timeout)
        elif claim not in self._kept_idle:
            self._kept_idle[claim] = None
            self._release_after(claim, claim.keep_idle)

    def retry_kept_idle(self) -> None:
        """Put the claims that are held for `KeepClaimIdle` in line for a job again."""
        self._idle |= self._kept_idle

    def unmatch(self, claim: Claim) -> Job | None:
        """Part a claim from the job that it was matched for, and return that job."""
        job, claim.job = claim.job, None
        if job is not None and self.matched.get(job.id) is claim:
            del self.matched[job.id]
        return job

    def stop_waiting(self, claim: Claim) -> Job | None:
        """Cancel all that a claim waits for, because it is activated or has ended. Return its matched job."""
        self._timers.cancel(claim)
        self._kept_idle.pop(claim, None)
        self._idle.pop(claim, None)
        return self.unmatch(claim)

    def remove(self, claim: Claim) -> Job | None:
        """Forget a claim that has ended. Return the job that it was matched for, if that never started."""
        self.dedicated.pop(claim, None)
        return self.stop_waiting(claim)

    def _release_after(self, claim: Claim, seconds: float) -> None:
        self._timers.set(claim, self._evaluator.clock.now + seconds, ReleaseClaim(claim))

"""Applies the jobs' periodic policy every `PERIODIC_EXPR_INTERVAL`, to the jobs for which it could fire."""

from __future__ import annotations

import itertools
import math

from classad.interpreter import steady_until
from classad.model import Expr
from matchmaker.config import Config
from matchmaker.scheduler.model import (
    FINAL_STATUSES,
    DaemonEvent,
    Job,
    JobId,
    JobPolicyDue,
    PolicyEvaluator,
    Timers,
    next_tick,
)
from matchmaker.scheduler.schedd.queue import JobQueue

_MIN_INTERVAL = 0.05  # seconds; the knob has no floor of its own, since 0 means never


class PeriodicPolicy:
    """Watches the jobs that have a periodic policy, and the finished ones that `LeaveJobInQueue` keeps.

    A job is looked at after it has changed. If its expressions read the clock, it then sleeps until the first
    moment at which they could give another answer. If they neither did that nor drew a number, it is not watched
    until it changes again.
    """

    def __init__(
        self, config: Config, queue: JobQueue, evaluator: PolicyEvaluator, timers: Timers[DaemonEvent]
    ) -> None:
        self._queue = queue
        self._evaluator = evaluator
        self._timers = timers
        interval = config.number("PERIODIC_EXPR_INTERVAL")
        self._interval = max(_MIN_INTERVAL, interval) if interval > 0 else 0
        # Jobs take their turns in the order in which they came to be watched, however long each has slept.
        self._turns: dict[JobId, int] = {}
        self._serials = itertools.count()
        self._awake: dict[JobId, Job] = {}
        self._alarms = Timers[Job]()

    def update(self, job: Job) -> None:
        """Take note of a new or changed job."""
        if not self._interval:
            return
        if job.id in self._turns:
            self._alarms.cancel(job.id)
            self._awake[job.id] = job
            if job.gone:
                del self._turns[job.id], self._awake[job.id]
        elif not job.gone and (self._queue.policy_of(job).applies_to(job) or job.status in FINAL_STATUSES):
            self._turns[job.id] = next(self._serials)
            self._awake[job.id] = job
            self._set_timer()

    def may_release(self, job: Job) -> bool:
        """Return whether the job is held, and a later evaluation could release it."""
        return job.id in self._turns and self._queue.policy_of(job).may_be_released(job)

    def apply(self) -> None:
        """Evaluate the policy of each job that has changed or whose alarm has rung, and act on it."""
        now = int(self._evaluator.clock.now)
        jobs, self._awake = self._awake, {}
        while (job := self._alarms.pop_due(now)) is not None:
            jobs[job.id] = job
        for job_id in sorted(jobs, key=self._turns.__getitem__):
            self._look_at(jobs[job_id], now)
        if self._turns:
            self._set_timer()

    def _look_at(self, job: Job, now: int) -> None:
        queue = self._queue
        self._evaluator.needs_polling = False
        verdict, until = queue.policy_of(job).periodic(job)
        if verdict is not None:
            queue.apply(job, verdict)
        elif job.status in FINAL_STATUSES and queue.may_leave(job):
            queue.mark_changed(job)
        if not self._evaluator.needs_polling:
            del self._turns[job.id]
            return
        if job.status in FINAL_STATUSES and isinstance(stays := job.entry("leavejobinqueue"), Expr):
            until = min(until, steady_until(stays, job, None, now))
        if verdict is None and until > now:
            self._alarms.set(job.id, until, job)
        else:
            self._awake[job.id] = job

    def _set_timer(self) -> None:
        if self._timers.when(self) == math.inf:
            self._timers.set(self, next_tick(self._evaluator.clock.now, self._interval), JobPolicyDue())

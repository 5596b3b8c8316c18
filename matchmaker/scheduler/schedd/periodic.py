"""Applies the jobs' periodic policy every `PERIODIC_EXPR_INTERVAL`, to the jobs for which it could fire."""

from __future__ import annotations

import math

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

    A job whose expressions did not read the clock or draw a number is not looked at again until it changes.
    """

    def __init__(
        self, config: Config, queue: JobQueue, evaluator: PolicyEvaluator, timers: Timers[DaemonEvent]
    ) -> None:
        self._queue = queue
        self._evaluator = evaluator
        self._timers = timers
        interval = config.number("PERIODIC_EXPR_INTERVAL")
        self._interval = max(_MIN_INTERVAL, interval) if interval > 0 else None
        self._watched: dict[JobId, Job] = {}

    def update(self, job: Job) -> None:
        """Take note of a new or changed job."""
        if job.gone:
            self._watched.pop(job.id, None)
        elif self._queue.policy_of(job).applies_to(job) or job.status in FINAL_STATUSES:
            self._watch(job)

    def may_release(self, job: Job) -> bool:
        """Return whether the job is held, and a later evaluation could release it."""
        return job.id in self._watched and self._queue.policy_of(job).may_be_released(job)

    def apply(self) -> None:
        """Evaluate the policy of each watched job, and act on it."""
        queue, evaluator = self._queue, self._evaluator
        jobs, self._watched = self._watched, {}
        for job in jobs.values():
            evaluator.needs_polling = False
            verdict = queue.policy_of(job).periodic(job)
            if verdict is not None:
                queue.apply(job, verdict)
            elif job.status in FINAL_STATUSES and queue.may_leave(job):
                queue.mark_changed(job)
            if evaluator.needs_polling:
                self._watch(job)

    def _watch(self, job: Job) -> None:
        if self._interval is None:
            return
        self._watched[job.id] = job
        if self._timers.when(self) == math.inf:
            self._timers.set(self, next_tick(self._evaluator.clock.now, self._interval), JobPolicyDue())

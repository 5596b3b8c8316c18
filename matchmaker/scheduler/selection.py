"""Chooses the jobs of an action before the queue is locked, so that a costly constraint does not stall the daemon."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator
from typing import Final

from matchmaker.scheduler.model import Job, JobId, same_entry
from matchmaker.scheduler.storage import JobFilter, SqliteStore

MAX_RECHECK_SECONDS: Final = 1.0
"""The CPU time that is spent under the lock on evaluating the constraint again, for jobs that have changed."""


class Selection:
    """Those of the `named` jobs that meet a constraint. Make it with no lock, and call `confirmed` under the lock."""

    def __init__(self, store: SqliteStore, named: JobFilter, constraint: JobFilter) -> None:
        self._store, self._constraint = store, constraint
        self._serial = store.serial()
        self._jobs: dict[JobId, Job] = {}
        self._slowest = 0.0
        self._seconds_left = MAX_RECHECK_SECONDS
        self.undecided: list[JobId] = []
        """The jobs that had changed, and that `confirmed` had no time to test again."""
        for job in named.in_queue(store):
            matches, seconds = self._test(job)
            if matches:
                self._jobs[job.id] = job
                self._slowest = max(self._slowest, seconds)

    def confirmed(self) -> Iterator[Job]:
        """Yield the chosen jobs as they are now, less those that have left the queue or no longer match."""
        if self._store.serial() == self._serial:
            yield from self._jobs.values()
            return
        for _, cluster in itertools.groupby(self._jobs, lambda job_id: job_id.cluster):
            ids = list(cluster)
            for job in self._store.jobs(ids[0], ids[-1]):
                earlier = self._jobs.get(job.id)
                if earlier is not None and (_has_same_ad(job, earlier) or self._still_matches(job)):
                    yield job

    def _still_matches(self, job: Job) -> bool:
        if self._slowest >= self._seconds_left:
            self.undecided.append(job.id)
            return False
        matches, seconds = self._test(job)
        self._seconds_left -= seconds
        return matches

    def _test(self, job: Job) -> tuple[bool, float]:
        """Return whether the job meets the constraint, and the CPU time that it took to tell."""
        started = time.thread_time()
        return self._constraint.matches(job), time.thread_time() - started


def _has_same_ad(job: Job, earlier: Job) -> bool:
    """Compare the jobs' own attributes. A cluster's never change."""
    own = earlier.own
    return len(job.own) == len(own) and all(same_entry(item, own.get(key)) for key, item in job.own.items())

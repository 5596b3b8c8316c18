"""The pool as each token finds it, and the dependency through which a route gets it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from classad import InputError
from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http.tokens import Access
from matchmaker.scheduler.model import Ad, Job, JobId
from matchmaker.scheduler.pool import ENVIRONMENT_KEYS, Outcome, Pool, Submission
from matchmaker.scheduler.schedd import JobQueue
from matchmaker.scheduler.storage import JobFilter, Target

AdT = TypeVar("AdT", bound=Ad)

_NO_ENVIRONMENT = {key: (key, None) for key in ENVIRONMENT_KEYS}  # None hides the cluster's attribute too


class ReadTokenPool(Pool):
    """A pool whose ads have no environment. It is gone before any expression is evaluated, so none can probe it."""

    def jobs(
        self, *targets: Target, constraint: str | None = None, after: JobId | None = None
    ) -> Iterator[Job]:
        return self._matching(super().jobs(*targets, after=after), constraint)

    def history(
        self, *targets: Target, constraint: str | None = None, after: JobId | None = None
    ) -> Iterator[Job]:
        return self._matching(super().history(*targets, after=after), constraint)

    def job(self, job_id: str | JobId) -> Job:
        return _hide_environment(super().job(job_id))

    def _slot_ads(self) -> list[Ad]:
        return list(map(_hide_environment, super()._slot_ads()))  # STARTD_JOB_ATTRS may name it

    def _matching(self, jobs: Iterable[Job], constraint: str | None) -> Iterator[Job]:
        return filter(JobFilter((), constraint, self._evaluator).matches, map(_hide_environment, jobs))


def _hide_environment(ad: AdT) -> AdT:
    ad.own.update(_NO_ENVIRONMENT)
    return ad


class WriteTokenPool(Pool):
    """A pool that refuses a large submission or action, which would keep the queue locked and swell the daemon."""

    _bytes_per_job = 0

    def submit_ads(
        self, build: Callable[[int], tuple[Ad, Iterable[Ad]]], *, key: str | None = None, digest: str = ""
    ) -> Submission:
        def build_within_limits(cluster: int) -> tuple[Ad, Iterable[Ad]]:
            shared, procs = build(cluster)
            ads = list(procs)
            if len(ads) > limits.MAX_SUBMITTED_JOBS:
                raise InputError(f"a submission over HTTP holds at most {limits.MAX_SUBMITTED_JOBS:,} jobs")
            if sum(len(json.dumps(ad.to_json())) for ad in [shared, *ads]) > limits.MAX_WRITTEN_BYTES:
                raise InputError(
                    f"a submission over HTTP holds at most {limits.MAX_WRITTEN_BYTES:,} bytes of ads"
                )
            return shared, ads

        return super().submit_ads(build_within_limits, key=key, digest=digest)

    def hold(self, *targets: Target, reason: str = "", **options: Any) -> Outcome:
        with self._writing(reason):
            return super().hold(*targets, reason=reason, **options)

    def release(self, *targets: Target, reason: str = "", **options: Any) -> Outcome:
        with self._writing(reason):
            return super().release(*targets, reason=reason, **options)

    def remove(self, *targets: Target, reason: str = "", **options: Any) -> Outcome:
        with self._writing(reason):
            return super().remove(*targets, reason=reason, **options)

    def set_attribute(self, name: str, expression: str, *targets: Target, **options: Any) -> Outcome:
        with self._writing(name + expression):
            return super().set_attribute(name, expression, *targets, **options)

    @contextmanager
    def _writing(self, text: str) -> Iterator[None]:
        """During the block, count this text once for each job that an action changes."""
        self._bytes_per_job = len(json.dumps(text))
        try:
            yield
        finally:
            self._bytes_per_job = 0

    def _act(
        self, targets: tuple[Target, ...], constraint: str | None, action: Callable[[JobQueue, Job], None]
    ) -> Outcome:
        def act_within_limit(queue: JobQueue, job: Job) -> None:
            action(queue, job)
            if len(queue.changed_jobs) * self._bytes_per_job > limits.MAX_WRITTEN_BYTES:
                raise InputError(
                    f"an action over HTTP writes at most {limits.MAX_WRITTEN_BYTES:,} bytes, "
                    f"so this text fits {limits.MAX_WRITTEN_BYTES // self._bytes_per_job:,} jobs"
                )

        return super()._act(targets, constraint, act_within_limit)


@cache
def _open_pool(folder: Path, access: Access, lock_timeout: float) -> Pool:
    """Return the worker's pool for a token. A worker answers one request at a time, so one is enough."""
    kind = WriteTokenPool if access is Access.WRITE else ReadTokenPool
    return kind(folder, lock_timeout=lock_timeout)


def _request_pool(request: Request) -> Pool:
    return _open_pool(request.state.folder, request.state.access, request.state.lock_timeout)


RequestPool = Annotated[Pool, Depends(_request_pool)]
"""A route's parameter of this type gets the pool as the request's token may see it."""

"""Keeps the jobs of one remote system in step with the queue, by the table in `stages`."""

from __future__ import annotations

import hashlib
import logging
import os
import secrets
import socket
from collections import defaultdict
from collections.abc import Callable
from typing import Concatenate, ParamSpec

from matchmaker.scheduler.grid import job_state as ledger
from matchmaker.scheduler.grid.backend import (
    Backend,
    Full,
    Rejected,
    RemoteError,
    RemoteState,
    Sighting,
)
from matchmaker.scheduler.grid.job_request import Unfit, request_for
from matchmaker.scheduler.grid.lifecycle import TRANSITIONS, Seen, Stage, Step
from matchmaker.scheduler.grid.registry import resource_named
from matchmaker.scheduler.jobs import Job, JobId
from matchmaker.scheduler.pool import Pool
from matchmaker.scheduler.queue import Queue

Details = ParamSpec("Details")

LONGEST_BACK_OFF = 300
_CREATIONS_PER_SURVEY = 50
_LINGER = 300  # how long a call that outlived its caller is still looked out for
_log = logging.getLogger(__name__)


class GridManager:
    """For the jobs whose `GridResource` is `resource`. Call `step` often; it asks the remote only when due.

    No remote call is made inside a transaction, and each transaction reads its job afresh.
    """

    def __init__(self, pool: Pool, resource: str, backend: Backend) -> None:
        self.pool, self.resource, self.backend = pool, resource, backend
        self._interval = max(0.1, pool.config.number("GRID_POLL_INTERVAL", 10))
        self._patience = pool.config.number("GRID_ACCOUNTING_TIMEOUT", 120)
        place = os.fsencode(f"{socket.gethostname()}:{pool.folder.path.resolve()}")
        self._prefix = f"mm-{hashlib.sha256(place).hexdigest()[:8]}-"
        self._missing_since: dict[JobId, float] = {}
        self._serial, self._failures, self._error = -1, 0, ""
        self._due = self._full_until = 0.0
        self._watch_until = pool.clock.now + _LINGER if pool.store.record("grid", resource) else 0.0

    def step(self) -> None:
        now, serial = self.pool.clock.now, self.pool.store.serial()
        if serial == self._serial and now < self._due:
            return
        self._serial = serial
        jobs = [job for job in self.pool.store.grid_jobs() if self._is_ours(job)]
        if jobs:
            if not self._watch_until:
                with self.pool.transaction():
                    self.pool.store.put("grid", self.resource, True)
            self._watch_until = now + _LINGER
        if now >= self._due or (not self._failures and any(map(self._is_urgent, jobs))):
            self._due = now + self._interval
            if now < self._watch_until:
                self._try_survey(jobs)
        if self._failures:
            self._report_failure(jobs)

    def _is_ours(self, job: Job) -> bool:
        busy = ledger.is_wanted(job) or ledger.stage(job) is not Stage.LOCAL
        return busy and resource_named(job.text("GridResource")) == self.resource

    def _is_urgent(self, job: Job) -> bool:
        stage = ledger.stage(job)
        if stage is Stage.LOCAL:
            return self.pool.clock.now >= self._full_until
        return stage is not Stage.CANCELLING and not ledger.is_wanted(job)

    def _try_survey(self, jobs: list[Job]) -> None:
        try:
            self._survey(jobs)
            self._failures = 0
        except RemoteError as error:
            self._failures, self._error = self._failures + 1, str(error)
            pause = min(self._interval * 2 ** min(self._failures - 1, 20), LONGEST_BACK_OFF)
            self._due = self.pool.clock.now + pause
            self._missing_since.clear()
            _log.warning("%s: %s; trying again in %g s", self.resource, error, pause)

    def _report_failure(self, jobs: list[Job]) -> None:
        with self.pool.transaction() as queue:
            for job in (self.pool.job(job.id) for job in jobs):
                before = job.to_json()
                ledger.unreachable(queue, job, self._error, self._failures)
                if job.to_json() != before and not job.gone:
                    queue.touch(job)

    def _survey(self, jobs: list[Job]) -> None:
        named = defaultdict(list)
        for seen in self.backend.survey({job.text("GridJobName") for job in jobs}):
            named[seen.name].append(seen)
        new = [job for job in jobs if ledger.stage(job) is Stage.LOCAL]
        for job in [
            *(job for job in jobs if ledger.stage(job) is not Stage.LOCAL),
            *new[:_CREATIONS_PER_SURVEY],
        ]:
            namesakes = named[job.text("GridJobName")]
            own = next((seen for seen in namesakes if ledger.remote_id(job) in ("", seen.id)), None)
            if own is not None:
                namesakes.remove(own)
            if "GridResourceUnavailableTime" in job:
                job = self._change(job, ledger.reachable)
            try:
                self._advance(job, own)
            except Rejected as error:
                self._change(job, ledger.note, str(error), job.integer("GridErrorCount") + 1)
        for seen in (seen for name, left in named.items() if name.startswith(self._prefix) for seen in left):
            self._sweep(seen)

    def _sweep(self, stray: Sighting) -> None:
        """A call whose caller died can create a job late. It was never launched, so it has never run."""
        if stray.state is RemoteState.HELD:
            try:
                self.backend.cancel(stray.id)
            except Rejected as error:
                _log.warning("%s: cannot delete the stray job %s: %s", self.resource, stray.id, error)

    def _advance(self, job: Job, seen: Sighting | None) -> None:
        step = TRANSITIONS[ledger.stage(job), ledger.is_wanted(job), Seen.of(seen.state if seen else None)]
        if step is not Step.COLLECT:
            self._missing_since.pop(job.id, None)
        match step, seen:
            case Step.CREATE, _:
                self._create(job)
            case Step.ADOPT, Sighting(id=found):
                self._launch(self._change(job, ledger.created, found))
            case Step.LAUNCH, _:
                self._launch(job)
            case Step.FOLLOW, Sighting() as found if not ledger.agrees(job, found):
                self._change(job, ledger.follow, found)
            case Step.FAIL, Sighting() as found:
                self._change(job, ledger.failed, found)
                self.backend.cancel(found.id)
            case Step.CANCEL, Sighting(id=found):
                self._cancel(job, found)
            case Step.COLLECT, _:
                self._collect(job)
            case Step.FORGET, _:
                self._change(job, ledger.forget)

    def _create(self, job: Job) -> None:
        if self.pool.clock.now < self._full_until:
            return
        name = job.text("GridJobName") or f"{self._prefix}{job.id}-{secrets.token_hex(4)}"
        try:
            request = request_for(job)
            job = self._change(job, ledger.intend, name)
            if not ledger.is_wanted(job):
                return
            new_id = self.backend.create(name, request)
        except Unfit as error:
            self._change(job, ledger.forget, str(error), error.code)
        except Rejected as error:
            self._change(job, ledger.forget, f"The remote job could not be created: {error}")
        except Full as error:
            self._full_until = self.pool.clock.now + self._interval
            self._change(job, ledger.note, str(error), job.integer("GridErrorCount") + 1)
        else:
            self._launch(self._change(job, ledger.created, new_id))

    def _launch(self, job: Job) -> None:
        if ledger.is_wanted(job):
            self.backend.launch(ledger.remote_id(job))
            queued = Sighting(ledger.remote_id(job), job.text("GridJobName"), RemoteState.QUEUED)
            self._change(job, ledger.follow, queued)

    def _cancel(self, job: Job, remote_id: str) -> None:
        if ledger.stage(job) is not Stage.CANCELLING:
            self._change(job, ledger.cancelling, remote_id)
            self._due = min(self._due, self.pool.clock.now + 2)
        self.backend.cancel(remote_id)
        if ledger.stage(job) is Stage.CANCELLING:
            self._change(
                job, ledger.note, f"job {remote_id} is still there", job.integer("GridErrorCount") + 1
            )

    def _collect(self, job: Job) -> None:
        outcome, now = (
            self.backend.outcome(job.text("GridJobName"), ledger.remote_id(job)),
            self.pool.clock.now,
        )
        if outcome is not None:
            self._change(job, ledger.collect, outcome)
        elif now - self._missing_since.setdefault(job.id, now) >= self._patience:
            self._change(
                job, ledger.forget, f"The remote job {ledger.remote_id(job)} vanished and left no record"
            )
        else:
            return
        self._missing_since.pop(job.id, None)

    def _change(
        self,
        job: Job,
        change: Callable[Concatenate[Queue, Job, Details], None],
        *details: Details.args,
        **named: Details.kwargs,
    ) -> Job:
        """Returns the job as it then stands. One that has left the queue is left alone."""
        with self.pool.transaction() as queue:
            job = self.pool.job(job.id)
            if not job.gone:
                change(queue, job, *details, **named)
                queue.touch(job)
        return job

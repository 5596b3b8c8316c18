"""The grid manager, which keeps the jobs on one remote system in step with the queue."""

from __future__ import annotations

import hashlib
import logging
import os
import secrets
import socket
from collections import defaultdict
from collections.abc import Callable
from typing import Concatenate, ParamSpec

from matchmaker.scheduler.grid import job_state
from matchmaker.scheduler.grid.backend import Backend, Full, Rejected, RemoteError, RemoteState, Sighting
from matchmaker.scheduler.grid.job_request import CannotStart, request_for
from matchmaker.scheduler.grid.lifecycle import TRANSITIONS, GridAction, GridStage, Observed
from matchmaker.scheduler.model import Clock, Job, JobId, resource_named
from matchmaker.scheduler.pool import Pool
from matchmaker.scheduler.schedd import JobQueue
from matchmaker.scheduler.storage import RecordKind

P = ParamSpec("P")

MAX_BACKOFF_SECONDS = 300
_MAX_CREATIONS_PER_SURVEY = 50
_STRAY_WATCH_SECONDS = 300  # surveys go on this long after the last grid job, to find stray jobs
_CANCEL_CHECK_SECONDS = 2  # how soon after cancelling a job the next survey comes
_log = logging.getLogger(__name__)


class GridManager:
    """Drives the jobs whose `GridResource` is `resource` through the table in `lifecycle`.

    Call `step` often: it surveys the remote system only when that is due. No remote call is made inside a
    transaction, and each transaction reads its job afresh, as a user may have held or removed it meanwhile.
    `clock` times the waits between calls, in place of the pool's.
    """

    def __init__(self, pool: Pool, resource: str, backend: Backend, clock: Clock | None = None) -> None:
        self._clock = clock or pool.clock
        self.pool = pool
        self.resource = resource
        self.backend = backend
        self._poll_interval = pool.config.number("GRID_POLL_INTERVAL")
        self._accounting_timeout = pool.config.number("GRID_ACCOUNTING_TIMEOUT")
        # Remote names start with this, which tells this pool's jobs from the user's others.
        pool_address = os.fsencode(f"{socket.gethostname()}:{pool.folder.path.resolve()}")
        self._name_prefix = f"mm-{hashlib.sha256(pool_address).hexdigest()[:8]}-"

        self._queue_serial = -1  # at the last step; it changes when the queue does
        self._missing_since: dict[JobId, float] = {}  # jobs that are neither listed nor accounted for
        self._failures = 0  # surveys that failed in a row
        self._last_error = ""
        self._next_survey = 0.0
        self._full_until = 0.0  # no job is created before this time
        was_used = pool.store.record(RecordKind.GRID, resource)
        self._survey_until = self._clock.now + _STRAY_WATCH_SECONDS if was_used else 0.0

    def step(self) -> None:
        """Survey the remote system and advance each job, if the poll is due or a job cannot wait for it."""
        now, serial = self._clock.now, self.pool.store.serial()
        if serial == self._queue_serial and now < self._next_survey:
            return
        self._queue_serial = serial
        jobs = [job for job in self.pool.store.grid_jobs() if self._manages(job)]
        if jobs:
            if not self._survey_until:  # tell later daemons to watch this resource for strays
                with self.pool.transaction():
                    self.pool.store.put(RecordKind.GRID, self.resource, True)
            self._survey_until = now + _STRAY_WATCH_SECONDS
        if now >= self._next_survey or (not self._failures and any(map(self._is_urgent, jobs))):
            self._next_survey = now + self._poll_interval
            if now < self._survey_until:
                self._survey_or_back_off(jobs)
        if self._failures:
            self._report_resource_down(jobs)

    def _manages(self, job: Job) -> bool:
        """Return whether the job is for this resource, and either should exist there or may still."""
        is_active = job_state.is_wanted(job) or job_state.stage(job) is not GridStage.LOCAL
        return is_active and resource_named(job.text("GridResource")) == self.resource

    def _is_urgent(self, job: Job) -> bool:
        """Return whether the job waits to be created or cancelled, which is done ahead of the next poll."""
        stage = job_state.stage(job)
        if stage is GridStage.LOCAL:
            return self._clock.now >= self._full_until
        return stage is not GridStage.CANCELLING and not job_state.is_wanted(job)

    def _survey_or_back_off(self, jobs: list[Job]) -> None:
        """Run a survey. Each one that fails doubles the wait for the next."""
        try:
            self._survey(jobs)
            self._failures = 0
        except RemoteError as error:
            delay = min(self._poll_interval * 2 ** min(self._failures, 20), MAX_BACKOFF_SECONDS)
            self._failures += 1
            self._last_error = str(error)
            self._next_survey = self._clock.now + delay
            self._missing_since.clear()
            _log.warning("%s: %s; trying again in %g s", self.resource, error, delay)

    def _report_resource_down(self, jobs: list[Job]) -> None:
        """Put the last survey's error in each job's ad. Only the ads that it changes are written."""
        with self.pool.transaction() as queue:
            for job in (self.pool.job(job.id) for job in jobs):
                before = job.to_json()
                job_state.mark_resource_down(queue, job, self._last_error, self._failures)
                if job.to_json() != before and not job.gone:
                    queue.mark_changed(job)

    def _survey(self, jobs: list[Job]) -> None:
        """List the remote jobs, pair each local job with its own and advance it, and cancel the strays."""
        unpaired: dict[str, list[Sighting]] = defaultdict(list)
        for remote in self.backend.survey({job.text("GridJobName") for job in jobs}):
            unpaired[remote.name].append(remote)
        submitted = [job for job in jobs if job_state.stage(job) is not GridStage.LOCAL]
        new = [job for job in jobs if job_state.stage(job) is GridStage.LOCAL]
        for job in submitted + new[:_MAX_CREATIONS_PER_SURVEY]:
            counterpart = _pop_counterpart(job, unpaired[job.text("GridJobName")])
            if "GridResourceUnavailableTime" in job:
                job = self._update(job, job_state.mark_resource_up)
            try:
                self._advance(job, counterpart)
            except Rejected as error:
                self._count_error(job, str(error))
        for name, strays in unpaired.items():
            if name.startswith(self._name_prefix):
                for stray in strays:
                    self._cancel_stray(stray)

    def _cancel_stray(self, stray: Sighting) -> None:
        """Cancel a held remote job that no local job owns.

        A call to create a job can outlive its daemon and succeed late. Nobody launches that job, so it has not run.
        """
        if stray.state is RemoteState.HELD:
            try:
                self.backend.cancel(stray.id)
            except Rejected as error:
                _log.warning("%s: cannot delete the stray job %s: %s", self.resource, stray.id, error)

    def _advance(self, job: Job, remote: Sighting | None) -> None:
        """Carry out the table's action for one job. `remote` is None if the survey did not list it."""
        action = TRANSITIONS[job_state.stage(job), job_state.is_wanted(job), Observed.of(remote)]
        if action is not GridAction.COLLECT:
            self._missing_since.pop(job.id, None)
        match action:
            case GridAction.CREATE:
                self._create(job)
            case GridAction.ADOPT if remote:
                self._launch(self._update(job, job_state.mark_created, remote.id))
            case GridAction.LAUNCH:
                self._launch(job)
            case GridAction.FOLLOW if remote and not job_state.is_in_sync(job, remote):
                self._update(job, job_state.sync, remote)
            case GridAction.FAIL if remote:
                self._update(job, job_state.mark_failed, remote)
                self.backend.cancel(remote.id)
            case GridAction.CANCEL if remote:
                self._cancel(job, remote.id)
            case GridAction.COLLECT:
                self._collect(job)
            case GridAction.FORGET:
                self._update(job, job_state.forget)

    def _create(self, job: Job) -> None:
        """Store a unique name, create the remote job under it, store its id, and launch it."""
        if self._clock.now < self._full_until:
            return
        name = job.text("GridJobName") or f"{self._name_prefix}{job.id}-{secrets.token_hex(4)}"
        try:
            request = request_for(job)
            job = self._update(job, job_state.mark_creating, name)
            if not job_state.is_wanted(job):
                return
            remote_id = self.backend.create(name, request)
        except CannotStart as error:
            self._update(job, job_state.forget, hold_reason=str(error), code=error.code)
        except Rejected as error:
            self._update(job, job_state.forget, hold_reason=f"The remote job could not be created: {error}")
        except Full as error:
            self._full_until = self._clock.now + self._poll_interval
            self._count_error(job, str(error))
        else:
            self._launch(self._update(job, job_state.mark_created, remote_id))

    def _launch(self, job: Job) -> None:
        if job_state.is_wanted(job):
            remote_id = job_state.remote_id(job)
            self.backend.launch(remote_id)
            self._update(
                job, job_state.sync, Sighting(remote_id, job.text("GridJobName"), RemoteState.QUEUED)
            )

    def _cancel(self, job: Job, remote_id: str) -> None:
        """Ask for the remote job to be deleted. Having to ask again counts as an error."""
        is_retry = job_state.stage(job) is GridStage.CANCELLING
        if not is_retry:
            self._update(job, job_state.mark_cancelling, remote_id)
            self._next_survey = min(self._next_survey, self._clock.now + _CANCEL_CHECK_SECONDS)
        self.backend.cancel(remote_id)
        if is_retry:
            self._count_error(job, f"job {remote_id} is still there")

    def _collect(self, job: Job) -> None:
        """Finish a job that is no longer listed. If no record of it appears in time, hold it."""
        remote_id = job_state.remote_id(job)
        result = self.backend.outcome(job.text("GridJobName"), remote_id)
        if result is not None:
            self._update(job, job_state.finish, result)
        else:
            now = self._clock.now
            if now - self._missing_since.setdefault(job.id, now) < self._accounting_timeout:
                return
            reason = f"The remote job {remote_id} vanished and left no record"
            self._update(job, job_state.forget, hold_reason=reason)
        self._missing_since.pop(job.id, None)

    def _count_error(self, job: Job, error: str) -> None:
        self._update(job, job_state.set_error, error, job.integer("GridErrorCount") + 1)

    def _update(
        self,
        job: Job,
        update: Callable[Concatenate[JobQueue, Job, P], None],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Job:
        """Apply an update from `job_state` in a transaction, and return the job as it then stands.

        A job that has left the queue is left alone.
        """
        with self.pool.transaction() as queue:
            job = self.pool.job(job.id)
            if not job.gone:
                update(queue, job, *args, **kwargs)
                queue.mark_changed(job)
        return job


def _pop_counterpart(job: Job, namesakes: list[Sighting]) -> Sighting | None:
    """Of the remote jobs with this job's name, take out the one with its id, or the first if no id is stored."""
    for remote in namesakes:
        if job_state.remote_id(job) in ("", remote.id):
            namesakes.remove(remote)
            return remote
    return None

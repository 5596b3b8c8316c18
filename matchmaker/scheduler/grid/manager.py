"""The grid manager, which keeps the jobs on one remote system in step with the queue."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from typing import Any, Concatenate, ParamSpec

from matchmaker.scheduler.grid import job_state
from matchmaker.scheduler.grid.backend import (
    Backend,
    Denied,
    Full,
    KeepsResults,
    Rejected,
    RemoteError,
    RemoteState,
    Sighting,
    Unreachable,
)
from matchmaker.scheduler.grid.job_request import CannotStart
from matchmaker.scheduler.grid.lifecycle import TRANSITIONS, GridAction, GridStage, Observed
from matchmaker.scheduler.grid.registry import request_for, resource_of
from matchmaker.scheduler.grid.strays import StrayWatch
from matchmaker.scheduler.model import Clock, Job, JobId
from matchmaker.scheduler.pool import Pool
from matchmaker.scheduler.schedd import JobQueue

P = ParamSpec("P")

MAX_BACKOFF_SECONDS = 300
_MAX_CREATIONS_PER_SURVEY = 50
_CANCEL_CHECK_SECONDS = 2  # how soon after cancelling a job the next survey comes
_NOT_CREATED = "The remote job could not be created"
_log = logging.getLogger(__name__)


class GridManager:
    """Drives the jobs of one `resource`, as `resource_of` names it, through the table in `lifecycle`.

    Call `step` often: it surveys the remote system only when that is due. No remote call is made inside a
    transaction, and each transaction reads its job afresh, as a user may have held or removed it meanwhile.
    `clock` times the waits between calls, in place of the pool's.
    """

    def __init__(self, pool: Pool, resource: str, backend: Backend[Any], clock: Clock | None = None) -> None:
        self._clock = clock or pool.clock
        self.pool = pool
        self.resource = resource
        self.backend = backend
        self._poll_interval = pool.config.number("GRID_POLL_INTERVAL")
        self._accounting_timeout = pool.config.number("GRID_ACCOUNTING_TIMEOUT")
        self._strays = StrayWatch(pool, resource, backend, self._clock)

        self._has_jobs = True
        self._queue_serial = -1  # at the last step; it changes when the queue does
        self._missing_since: dict[JobId, float] = {}  # jobs that are neither listed nor accounted for
        # When the call to create a job last got no answer. Such a job goes behind the others.
        self._unanswered: dict[JobId, float] = {}
        self._failures = 0  # surveys that failed in a row
        self._last_error = ""
        self._next_survey = 0.0
        self._full_until = 0.0  # no job is created before this time

    @property
    def is_done(self) -> bool:
        """Whether the last step found no job to manage, and no stray is to be expected."""
        return not (self._has_jobs or self._strays.is_on)

    def step(self) -> None:
        """Survey the remote system and advance each job, if the poll is due or a job cannot wait for it."""
        now, serial = self._clock.now, self.pool.store.serial()
        if serial == self._queue_serial and now < self._next_survey:
            return
        self._queue_serial = serial
        jobs = self._managed_jobs()
        self._strays.note_jobs(any_left=bool(jobs))
        self._has_jobs = bool(jobs)
        if now >= self._next_survey or (not self._failures and any(map(self._is_urgent, jobs))):
            self._next_survey = now + self._poll_interval
            if not self.is_done:
                self._survey_or_back_off(jobs)
        if self._failures:
            self._report_resource_down(jobs)

    def sweep_once_more(self) -> None:
        """Look for strays before the daemon ends, as it may do as soon as the queue is empty."""
        if self._strays.is_on and not self._managed_jobs():
            self._strays.note_jobs(any_left=False)
            self._survey_or_back_off([])

    def _managed_jobs(self) -> list[Job]:
        managed = filter(job_state.is_managed, self.pool.store.grid_jobs())
        return [job for job in managed if resource_of(job) == self.resource]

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
            if jobs or self._failures == 1:
                _log.warning("%s: %s; trying again in %g s", self.resource, error, delay)
            if isinstance(error, Denied):  # no wait would mend that, and nothing of a new job exists remotely
                for job in jobs:
                    if job_state.stage(job) is GridStage.LOCAL:
                        self._update(job, job_state.forget, hold_reason=f"{_NOT_CREATED}: {error}")

    def _report_resource_down(self, jobs: list[Job]) -> None:
        """Put the last survey's error in each job's ad. Only the ads that it changes are written."""
        with self.pool.transaction() as queue:
            for job in filter(job_state.is_managed, (self.pool.job(job.id) for job in jobs)):
                before = job.to_json()
                job_state.mark_resource_down(queue, job, self._last_error, self._failures)
                if job.to_json() != before and not job.gone:
                    queue.mark_changed(job)

    def _survey(self, jobs: list[Job]) -> None:
        """List the remote jobs, pair each local job with its own and advance it, and cancel the strays.

        New jobs come last, so that no trouble with them keeps a removed job running.
        """
        names = {name: job_state.remote_id(job) for job in jobs if (name := job.text("GridJobName"))}
        unpaired: dict[str, list[Sighting]] = defaultdict(list)
        for remote in self.backend.survey(names):
            unpaired[remote.name].append(remote)
        to_create = []
        for job in jobs:
            counterpart = (
                _pop_counterpart(job, unpaired[job.text("GridJobName")]) if "GridJobName" in job else None
            )
            if "GridResourceUnavailableTime" in job:
                job = self._update(job, job_state.mark_resource_up)
            action = TRANSITIONS[job_state.stage(job), job_state.is_wanted(job), Observed.of(counterpart)]
            if action is GridAction.CREATE:
                to_create.append(job)
            else:
                self._advance(job, action, counterpart)
        self._strays.sweep(chain.from_iterable(unpaired.values()))
        self._unanswered = {
            job.id: self._unanswered[job.id] for job in to_create if job.id in self._unanswered
        }
        to_create.sort(key=lambda job: self._unanswered.get(job.id, -math.inf))
        for job in to_create[:_MAX_CREATIONS_PER_SURVEY]:
            self._advance(job, GridAction.CREATE, None)

    def _advance(self, job: Job, action: GridAction, remote: Sighting | None) -> None:
        try:
            self._carry_out(job, action, remote)
        except Rejected as error:
            self._count_error(job, str(error))

    def _carry_out(self, job: Job, action: GridAction, remote: Sighting | None) -> None:
        """Take the table's action for one job. `remote` is None if the survey did not list it."""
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
            case GridAction.REAP if remote:
                self.backend.cancel(remote.id)
            case GridAction.CANCEL if remote:
                self._cancel(job, remote)
            case GridAction.COLLECT:
                self._collect(job)
            case GridAction.FORGET:
                self._update(job, job_state.forget)
                self._discard(job)

    def _create(self, job: Job) -> None:
        """Store a unique name, create the remote job under it, store its id, and launch it."""
        if self._clock.now < self._full_until:
            return
        name = job.text("GridJobName") or self._strays.new_name(job)
        try:
            request = request_for(job, self.pool.store)
            job = self._update(job, job_state.mark_creating, name)
            if not job_state.is_wanted(job):
                return
            remote_id = self.backend.create(name, request)
        except CannotStart as error:
            self._update(job, job_state.forget, hold_reason=str(error), code=error.code)
        except Rejected as error:
            self._update(job, job_state.forget, hold_reason=f"{_NOT_CREATED}: {error}")
        except (Full, Unreachable) as error:  # if the remote is down, the next survey finds that out
            if isinstance(error, Unreachable):
                self._unanswered[job.id] = self._clock.now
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

    def _cancel(self, job: Job, remote: Sighting) -> None:
        """Ask for the remote job to be deleted. Having to ask again counts as an error."""
        if job_state.stage(job) is not GridStage.CANCELLING:
            self._update(job, job_state.mark_cancelling, remote.id)
            self._next_survey = min(self._next_survey, self._clock.now + _CANCEL_CHECK_SECONDS)
            self.backend.cancel(remote.id)
        elif remote.state is not RemoteState.ENDING:
            self.backend.cancel(remote.id)
            self._count_error(job, f"job {remote.id} is still there")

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
        self._discard(job)

    def _discard(self, job: Job) -> None:
        if isinstance(self.backend, KeepsResults):
            self.backend.discard(job.text("GridJobName"))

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
        if job_state.remote_id(job) in ("", remote.id) or remote.state is RemoteState.UNLISTED:
            namesakes.remove(remote)
            return remote
    return None

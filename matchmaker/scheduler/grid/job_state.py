"""What a grid job's ad says of its remote half. Each function here runs inside one transaction."""

from __future__ import annotations

from matchmaker.scheduler.grid.backend import Outcome, RemoteState, Sighting
from matchmaker.scheduler.grid.lifecycle import Stage
from matchmaker.scheduler.jobs import Cause, HoldCode, Job, Status
from matchmaker.scheduler.queue import Queue

_STATUS = {
    RemoteState.HELD: Status.IDLE,
    RemoteState.QUEUED: Status.IDLE,
    RemoteState.RUNNING: Status.RUNNING,
    RemoteState.SUSPENDED: Status.SUSPENDED,
}
_STOPPED = {Status.HELD: Cause.HELD, Status.IDLE: Cause.HELD, Status.REMOVED: Cause.REMOVED}


def stage(job: Job) -> Stage:
    return Stage(job.text("GridStage"))


def remote_id(job: Job) -> str:
    return job.text("GridJobId").rpartition(" ")[2]


def is_wanted(job: Job) -> bool:
    """Idle with a run is a job that was held and released: that run must end before the next begins."""
    return job.run is None if job.status is Status.IDLE else job.status in (Status.RUNNING, Status.SUSPENDED)


def intend(queue: Queue, job: Job, name: str) -> None:
    if is_wanted(job):
        job.set(GridStage=Stage.CREATING.value, GridJobName=name, Managed="External")


def created(queue: Queue, job: Job, new_id: str) -> None:
    resource = job.text("GridResource")
    job.set(GridStage=Stage.LAUNCHING.value, GridJobId=f"{resource} {new_id}")
    queue.record(job, "GRID_SUBMIT", resource=resource, job_id=job.text("GridJobId"))


def cancelling(queue: Queue, job: Job, doomed_id: str) -> None:
    job.set(GridStage=Stage.CANCELLING.value, GridJobId=f"{job.text('GridResource')} {doomed_id}")


def note(queue: Queue, job: Job, error: str, count: int) -> None:
    """One reason, which replaces the last."""
    if not error:
        job.delete("GridError", "GridErrorCount")
    else:
        cleaning = "Cannot clean up the remote job: " * (stage(job) is not Stage.LOCAL and not is_wanted(job))
        job.set(GridError=cleaning + error, GridErrorCount=count)


def is_noted(job: Job, error: str, count: int) -> bool:
    return job.text("GridError").endswith(error) and job.integer("GridErrorCount") == count


def unreachable(queue: Queue, job: Job, error: str, count: int) -> None:
    note(queue, job, error, count)
    if "GridResourceUnavailableTime" not in job:
        job.set(GridResourceUnavailableTime=int(queue.clock.now))
        queue.record(job, "GRID_RESOURCE_DOWN", resource=job.text("GridResource"))


def reachable(queue: Queue, job: Job) -> None:
    job.delete("GridResourceUnavailableTime", "GridError", "GridErrorCount")
    queue.record(job, "GRID_RESOURCE_UP", resource=job.text("GridResource"))


def agrees(job: Job, seen: Sighting) -> bool:
    same_state = job.text("GridJobStatus") == seen.state.value and stage(job) is Stage.LIVE
    return same_state and is_noted(job, seen.error, seen.errors)


def follow(queue: Queue, job: Job, seen: Sighting) -> None:
    if not is_wanted(job):
        return
    job.set(GridStage=Stage.LIVE.value, GridJobStatus=seen.state.value)
    note(queue, job, seen.error, seen.errors)
    status = _STATUS.get(seen.state, job.status)
    if status is Status.IDLE and job.run is not None:
        queue.evict(job, job.run, Cause.LOST, "The remote system put the job back in its queue")
    if status is not Status.IDLE and job.run is None:
        queue.start(job, seen.host)
    if status is not job.status:
        (queue.suspend if status is Status.SUSPENDED else queue.resume)(job)


def hold(queue: Queue, job: Job, reason: str, code: HoldCode = HoldCode.Unspecified) -> None:
    """A job that is removed stays removed, and a user's own hold keeps its reason."""
    if job.status not in (Status.HELD, Status.REMOVED, Status.COMPLETED):
        queue.hold(job, reason, code)


def failed(queue: Queue, job: Job, seen: Sighting) -> None:
    hold(queue, job, f"The remote job failed: {seen.error or 'no reason was given'}")
    cancelling(queue, job, seen.id)


def forget(queue: Queue, job: Job, reason: str = "", code: HoldCode = HoldCode.Unspecified) -> None:
    """Nothing is left remotely. A `reason` holds the job."""
    if reason:
        hold(queue, job, reason, code)
    _detach(job)
    if job.run is not None:
        queue.evict(
            job, job.run, _STOPPED.get(job.status, Cause.LOST), reason or "The remote job was deleted"
        )


def collect(queue: Queue, job: Job, outcome: Outcome) -> None:
    if outcome.exit is None:
        forget(queue, job, f"The remote job did not run to its end: {outcome.reason}")
        return
    if job.run is None and job.status is Status.IDLE:  # it came and went between two surveys
        queue.start(job, outcome.host, started=outcome.started)
    _detach(job)
    if job.run is not None:
        queue.finish(job, job.run, outcome.exit, ended=outcome.ended)


def _detach(job: Job) -> None:
    job.retire("GridJobId")
    job.delete("GridStage", "GridJobName", "GridJobStatus", "Managed", "GridError", "GridErrorCount")

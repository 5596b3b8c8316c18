"""The grid attributes of a job's ad: reading them, and changing them as the remote job moves on.

Each function that takes a `queue` is one update, which the manager runs inside one transaction.
"""

from __future__ import annotations

from matchmaker.scheduler.grid.backend import Outcome, RemoteState, Sighting
from matchmaker.scheduler.grid.lifecycle import GridStage
from matchmaker.scheduler.model import HoldCode, Job, Status, VacateCode, VacateReason
from matchmaker.scheduler.schedd import JobQueue

# The local status that mirrors each remote state. The other states leave it as it is.
_LOCAL_STATUS = {
    RemoteState.HELD: Status.IDLE,
    RemoteState.QUEUED: Status.IDLE,
    RemoteState.RUNNING: Status.RUNNING,
    RemoteState.SUSPENDED: Status.SUSPENDED,
}
# Why a run was stopped, by the job's status. An idle job with a run was held, and then released.
_EVICTION_CAUSE = {
    Status.HELD: VacateCode.HELD,
    Status.IDLE: VacateCode.HELD,
    Status.REMOVED: VacateCode.REMOVED,
}


def stage(job: Job) -> GridStage:
    return GridStage(job.text("GridStage"))


def remote_id(job: Job) -> str:
    """Return the remote system's id for the job, which is the last word of `GridJobId`, or "" if it has none."""
    return job.text("GridJobId").rpartition(" ")[2]


def is_wanted(job: Job) -> bool:
    """Return whether the job should exist on the remote system.

    An idle job that still has a run was held and released. That run must end before the next begins.
    """
    if job.status is Status.IDLE:
        return job.run is None
    return job.status in (Status.RUNNING, Status.SUSPENDED)


def is_managed(job: Job) -> bool:
    """Return whether the job should exist on the remote system, or may still."""
    return is_wanted(job) or stage(job) is not GridStage.LOCAL


def is_in_sync(job: Job, remote: Sighting) -> bool:
    """Return whether the ad already shows the remote job's state and error, so that `sync` can be skipped."""
    return (
        stage(job) is GridStage.LIVE
        and job.text("GridJobStatus") == remote.state.value
        and job.text("GridError").endswith(remote.error)
        and job.integer("GridErrorCount") == remote.errors
        and job.text("GridJobReason") == remote.reason
        and all(job.text(name) == value for name, value in remote.attributes.items())
    )


def mark_creating(queue: JobQueue, job: Job, name: str) -> None:
    """Store the name under which the job is about to be created, unless it is no longer wanted."""
    if is_wanted(job):
        job.set(GridStage=GridStage.CREATING.value, GridJobName=name, Managed="External")


def mark_created(queue: JobQueue, job: Job, remote_id: str) -> None:
    """Store the id of the new remote job, which may then be launched."""
    resource = job.text("GridResource")
    job.set(GridStage=GridStage.LAUNCHING.value, GridJobId=f"{resource} {remote_id}")
    queue.record(job, "GRID_SUBMIT", resource=resource, job_id=job.text("GridJobId"))


def mark_cancelling(queue: JobQueue, job: Job, remote_id: str) -> None:
    job.set(GridStage=GridStage.CANCELLING.value, GridJobId=f"{job.text('GridResource')} {remote_id}")
    job.delete("GridError", "GridErrorCount")


def mark_failed(queue: JobQueue, job: Job, remote: Sighting) -> None:
    """Hold a job that the remote system has given up on, and note that it is about to be cancelled there."""
    _hold(queue, job, f"The remote job failed: {remote.error or 'no reason was given'}")
    mark_cancelling(queue, job, remote.id)


def set_error(queue: JobQueue, job: Job, error: str, count: int) -> None:
    """Replace `GridError` and `GridErrorCount`. An empty `error` clears them."""
    if not error:
        job.delete("GridError", "GridErrorCount")
        return
    if stage(job) is not GridStage.LOCAL and not is_wanted(job):
        error = f"Cannot clean up the remote job: {error}"
    job.set(GridError=error, GridErrorCount=count)


def mark_resource_down(queue: JobQueue, job: Job, error: str, count: int) -> None:
    """Record that the remote system cannot be reached. Only the first failure is logged as an event."""
    set_error(queue, job, error, count)
    if "GridResourceUnavailableTime" not in job:
        job.set(GridResourceUnavailableTime=int(queue.clock.now))
        queue.record(job, "GRID_RESOURCE_DOWN", resource=job.text("GridResource"))


def mark_resource_up(queue: JobQueue, job: Job) -> None:
    job.delete("GridResourceUnavailableTime", "GridError", "GridErrorCount")
    queue.record(job, "GRID_RESOURCE_UP", resource=job.text("GridResource"))


def sync(queue: JobQueue, job: Job, remote: Sighting) -> None:
    """Start, evict, suspend or resume a wanted job, so that its status mirrors the remote job's state."""
    if not is_wanted(job):
        return
    job.set(GridStage=GridStage.LIVE.value, GridJobStatus=remote.state.value, **remote.attributes)
    if remote.reason:
        job.set(GridJobReason=remote.reason)
    else:
        job.delete("GridJobReason")
    set_error(queue, job, remote.error, remote.errors)
    status = _LOCAL_STATUS.get(remote.state, job.status)
    if status is Status.IDLE and job.run is not None:
        queue.evict(
            job, job.run, VacateReason(VacateCode.LOST, "The remote system put the job back in its queue")
        )
    if status is not Status.IDLE and job.run is None:
        queue.start(job, remote.host)
    if status is job.status:
        return
    if status is Status.SUSPENDED:
        queue.suspend(job)
    else:
        queue.resume(job)


def forget(queue: JobQueue, job: Job, hold_reason: str = "", code: HoldCode = HoldCode.Unspecified) -> None:
    """Record that nothing is left remotely, and end the job's run. With a `hold_reason`, hold the job too."""
    if hold_reason:
        _hold(queue, job, hold_reason, code)
    _clear_grid_attributes(job)
    if job.run is not None:
        cause = _EVICTION_CAUSE.get(job.status, VacateCode.LOST)
        queue.evict(job, job.run, VacateReason(cause, hold_reason or "The remote job was deleted"))


def finish(queue: JobQueue, job: Job, result: Outcome) -> None:
    """End the job's run as the remote job ended. If that did not run to its end, hold the job."""
    if result.exit is None:
        forget(queue, job, f"The remote job did not run to its end: {result.reason}")
        return
    if job.run is None and job.status is Status.IDLE:  # it started and ended between two surveys
        queue.start(job, result.host, started=result.started)
    _clear_grid_attributes(job)
    if job.run is not None:
        queue.finish(job, job.run, result.exit, ended=result.ended)


def _hold(queue: JobQueue, job: Job, reason: str, code: HoldCode = HoldCode.Unspecified) -> None:
    """Hold the job, except that a removed job stays removed, and a held one keeps its reason."""
    if job.status not in (Status.HELD, Status.REMOVED, Status.COMPLETED):
        queue.hold(job, reason, code)


def _clear_grid_attributes(job: Job) -> None:
    job.move_to_last("GridJobId", "EC2RemoteVirtualMachineName")  # the name may go to somebody else
    job.delete(
        "GridStage", "GridJobName", "GridJobStatus", "GridJobReason", "Managed", "GridError", "GridErrorCount"
    )

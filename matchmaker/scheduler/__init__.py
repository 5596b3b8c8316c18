"""A queue that runs real jobs under a pool's policy. `Pool` is the way in."""

from matchmaker.scheduler.errors import NoSuchJob, Refused, StorageError
from matchmaker.scheduler.jobs import Job, JobId, Status
from matchmaker.scheduler.pool import Outcome, Pool, Submission

__all__ = ["Job", "JobId", "NoSuchJob", "Outcome", "Pool", "Refused", "Status", "StorageError", "Submission"]

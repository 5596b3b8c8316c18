"""A queue that runs real jobs under a pool's policy. `Pool` is the way in."""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.scheduler.execution.executor import Ending, Signal, Task, TaskResult, Usage
from matchmaker.scheduler.model.ad import Ad, Entry, as_entry
from matchmaker.scheduler.model.clock import Clock, PolicyEvaluator, Timers, VirtualClock, WallClock
from matchmaker.scheduler.model.errors import NoSuchJob, Refused, StorageError
from matchmaker.scheduler.model.job import Cause, Event, Exit, Job, JobId, Status
from matchmaker.scheduler.pool import Outcome, Pool, Submission
from matchmaker.scheduler.storage.folder import POOL_VARIABLE
from matchmaker.scheduler.storage.store import MemoryStore

if TYPE_CHECKING:
    from matchmaker.scheduler.core import Scheduler
    from matchmaker.scheduler.daemon import Daemon
    from matchmaker.scheduler.explanation import why_in_pool
    from matchmaker.scheduler.negotiation.accountant import Account
    from matchmaker.scheduler.startd.slot_layout import local_config
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "negotiation.accountant": "Account",
            "core": "Scheduler",
            "daemon": "Daemon",
            "explanation": "why_in_pool",
            "startd.slot_layout": "local_config",
        },
    )

__all__ = [
    "POOL_VARIABLE",
    "Account",
    "Ad",
    "Cause",
    "Clock",
    "Daemon",
    "Ending",
    "Entry",
    "Event",
    "Exit",
    "Job",
    "JobId",
    "MemoryStore",
    "NoSuchJob",
    "Outcome",
    "PolicyEvaluator",
    "Pool",
    "Refused",
    "Scheduler",
    "Signal",
    "Status",
    "StorageError",
    "Submission",
    "Task",
    "TaskResult",
    "Timers",
    "Usage",
    "VirtualClock",
    "WallClock",
    "as_entry",
    "local_config",
    "why_in_pool",
]

"""A queue that runs real jobs under a pool's policy.

`Pool` is the way in for users, and `Daemon` runs a pool's jobs. To see how, start with `core.py`, whose `Scheduler`
is also what the simulator runs, and then `router.py`.
"""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.config import local_config
from matchmaker.scheduler.model import (
    FINAL_STATUSES,
    Ad,
    Clock,
    DecodedRows,
    Entry,
    Event,
    Exit,
    Job,
    JobId,
    NoSuchJob,
    PolicyEvaluator,
    Refused,
    Slot,
    Status,
    StorageError,
    Timers,
    VacateCode,
    VirtualClock,
    WallClock,
    as_entry,
    dedicated_scheduler_name,
)
from matchmaker.scheduler.pool import Outcome, Pool, Submission
from matchmaker.scheduler.schedd import HOME_SCHEDD, JobQueue, MemberSchedd, take_user_data
from matchmaker.scheduler.storage import POOL_VARIABLE, MemoryStore

if TYPE_CHECKING:
    from matchmaker.scheduler.core import Scheduler
    from matchmaker.scheduler.daemon import Daemon
    from matchmaker.scheduler.defrag import DEFRAG_REASONS, defrag_request
    from matchmaker.scheduler.execution import Ending, MemoryUsage, Signal, Task, TaskResult
    from matchmaker.scheduler.explanation import why_in_pool, why_queue_in_pool
    from matchmaker.scheduler.negotiation import LiveAccount
    from matchmaker.scheduler.startd import Placement
    from matchmaker.scheduler.stderr_log import daemon_log
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "core": "Scheduler",
            "daemon": "Daemon",
            "defrag": "DEFRAG_REASONS defrag_request",
            "execution": "Ending MemoryUsage Signal Task TaskResult",
            "explanation": "why_in_pool why_queue_in_pool",
            "negotiation": "LiveAccount",
            "startd": "Placement",
            "stderr_log": "daemon_log",
        },
    )

__all__ = [
    "DEFRAG_REASONS",
    "FINAL_STATUSES",
    "HOME_SCHEDD",
    "POOL_VARIABLE",
    "Ad",
    "Clock",
    "Daemon",
    "DecodedRows",
    "Ending",
    "Entry",
    "Event",
    "Exit",
    "Job",
    "JobId",
    "JobQueue",
    "LiveAccount",
    "MemberSchedd",
    "MemoryStore",
    "MemoryUsage",
    "NoSuchJob",
    "Outcome",
    "Placement",
    "PolicyEvaluator",
    "Pool",
    "Refused",
    "Scheduler",
    "Signal",
    "Slot",
    "Status",
    "StorageError",
    "Submission",
    "Task",
    "TaskResult",
    "Timers",
    "VacateCode",
    "VirtualClock",
    "WallClock",
    "as_entry",
    "daemon_log",
    "dedicated_scheduler_name",
    "defrag_request",
    "local_config",
    "take_user_data",
    "why_in_pool",
    "why_queue_in_pool",
]

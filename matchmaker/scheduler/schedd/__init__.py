"""The jobs' side of the pool: the queue, the jobs' policy, the claims that they have won, and their runs.

`queue.py` has all that can be done to a job, and commands use only that. `schedd.py` brings jobs and claims together.
"""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.scheduler.schedd.members import HOME_SCHEDD, MemberSchedd, MemberSchedds
from matchmaker.scheduler.schedd.queue import JobQueue
from matchmaker.scheduler.schedd.user_data import take_user_data

if TYPE_CHECKING:
    from matchmaker.scheduler.schedd.claims import ClaimTable
    from matchmaker.scheduler.schedd.dedicated import DedicatedScheduler
    from matchmaker.scheduler.schedd.job_table import JobTable
    from matchmaker.scheduler.schedd.periodic import PeriodicPolicy
    from matchmaker.scheduler.schedd.schedd import Schedd
    from matchmaker.scheduler.schedd.shadows import Shadow, Shadows
else:  # these bring in the negotiator and the executor
    __getattr__ = lazy_exports(
        __name__,
        {
            "claims": "ClaimTable",
            "dedicated": "DedicatedScheduler",
            "job_table": "JobTable",
            "periodic": "PeriodicPolicy",
            "schedd": "Schedd",
            "shadows": "Shadow Shadows",
        },
    )


__all__ = [
    "HOME_SCHEDD",
    "ClaimTable",
    "DedicatedScheduler",
    "JobQueue",
    "JobTable",
    "MemberSchedd",
    "MemberSchedds",
    "PeriodicPolicy",
    "Schedd",
    "Shadow",
    "Shadows",
    "take_user_data",
]

"""The grid universe: jobs that stay in this queue but run on another batch system.

`backend` says what such a system must offer, `sge` offers it for Grid Engine, and `registry` lists the back
ends. Start reading at `lifecycle`, the table of what to do next for a job. `manager` polls a back end and
carries that table out, and `job_state` records each step in the job's ad.
"""

from matchmaker.scheduler.grid.backend import (
    Backend,
    Full,
    Outcome,
    Rejected,
    RemoteState,
    Request,
    Sighting,
    Unreachable,
)
from matchmaker.scheduler.grid.manager import GridManager
from matchmaker.scheduler.grid.registry import BACKENDS
from matchmaker.scheduler.grid.service import managing

__all__ = [
    "BACKENDS",
    "Backend",
    "Full",
    "GridManager",
    "Outcome",
    "Rejected",
    "RemoteState",
    "Request",
    "Sighting",
    "Unreachable",
    "managing",
]

"""The grid universe: jobs that stay in this queue but run on another batch system.

`backend` says what such a system must offer, `sge` offers it for Grid Engine, and `registry` lists the back
ends. Start reading at `lifecycle`, the table of what to do next for a job. `manager` polls a back end and
carries that table out, and `job_state` records each step in the job's ad.
"""

from matchmaker.scheduler.grid.backend import (
    Backend,
    Full,
    Rejected,
    RemoteJob,
    RemoteResult,
    RemoteState,
    Request,
    Unreachable,
)
from matchmaker.scheduler.grid.manager import GridManager
from matchmaker.scheduler.grid.registry import BACKENDS
from matchmaker.scheduler.grid.service import run_grid_managers
from matchmaker.scheduler.model.grid_resource import resource_named

# These names are public too, and back ends written elsewhere may import them.
Outcome = RemoteResult
Sighting = RemoteJob
managing = run_grid_managers

__all__ = [
    "BACKENDS",
    "Backend",
    "Full",
    "GridManager",
    "Outcome",
    "Rejected",
    "RemoteJob",
    "RemoteResult",
    "RemoteState",
    "Request",
    "Sighting",
    "Unreachable",
    "managing",
    "resource_named",
    "run_grid_managers",
]

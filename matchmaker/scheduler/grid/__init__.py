"""The grid universe: jobs that stay in this queue but run on a batch system or in a cloud.

`backend` says what such a system must offer. `sge`, `slurm` and `ec2` offer it, and `registry` lists them. Start
reading at `lifecycle`, the table of what to do next for a job. `manager` polls a back end and carries that table out,
`job_state` records each step in the job's ad, and `strays` cleans up after crashes.
"""

from matchmaker.scheduler.grid.backend import (
    Backend,
    Denied,
    Full,
    KeepsResults,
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
    "Denied",
    "Full",
    "GridManager",
    "KeepsResults",
    "Outcome",
    "Rejected",
    "RemoteState",
    "Request",
    "Sighting",
    "Unreachable",
    "managing",
]

"""The grid universe: jobs that run on another batch system."""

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
from matchmaker.scheduler.grid.registry import BACKENDS, resource_named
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
    "resource_named",
]

"""The back end for each `grid_resource`."""

from __future__ import annotations

from collections.abc import Callable

from matchmaker.config import Config
from matchmaker.scheduler.grid.backend import Backend
from matchmaker.scheduler.grid.sge import GridEngine

BACKENDS: dict[str, Callable[[Config], Backend]] = {"batch sge": GridEngine.from_config}
"""For each name in `GRID_RESOURCES`, the function that makes its back end from the pool's config."""

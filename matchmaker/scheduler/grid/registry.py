"""The back ends, by `grid_resource`."""

from __future__ import annotations

from collections.abc import Callable

from matchmaker.config import Config
from matchmaker.scheduler.grid.backend import Backend
from matchmaker.scheduler.grid.sge import GridEngine

BACKENDS: dict[str, Callable[[Config], Backend]] = {"batch sge": GridEngine.configured}


def resource_named(text: str) -> str | None:
    """The key in `BACKENDS`. As in HTCondor, `batch` may be left out."""
    spelled = " ".join(text.lower().split())
    return next((name for name in (spelled, f"batch {spelled}") if name in BACKENDS), None)

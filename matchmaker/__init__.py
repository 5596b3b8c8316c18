"""HTCondor's negotiator, and the tools that stand on it."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matchmaker.config import Config
    from matchmaker.explain import why
    from matchmaker.negotiator import Match, Negotiator, Rejection, Result, Stats, negotiate
    from matchmaker.snapshot import Snapshot

__all__ = ["Config", "Match", "Negotiator", "Rejection", "Result", "Snapshot", "Stats", "negotiate", "why"]

# Imported on first use, so that each command pays only for what it needs.
_HOMES = {"Config": "config", "Snapshot": "snapshot", "why": "explain"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'matchmaker' has no attribute {name!r}")
    return getattr(importlib.import_module(f"matchmaker.{_HOMES.get(name, 'negotiator')}"), name)

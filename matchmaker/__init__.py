"""HTCondor's negotiator, and the tools that stand on it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from classad._support import lazy_exports

if TYPE_CHECKING:
    from matchmaker._version import __version__
    from matchmaker.config import Config
    from matchmaker.explain import why
    from matchmaker.negotiator import Match, Negotiator, Rejection, Result, Stats, negotiate
    from matchmaker.snapshot import Snapshot
else:  # so that each command loads only what it needs
    __getattr__ = lazy_exports(
        __name__,
        {
            "_version": "__version__",
            "config": "Config",
            "explain": "why",
            "negotiator": "Match Negotiator Rejection Result Stats negotiate",
            "snapshot": "Snapshot",
        },
    )

__all__ = [
    "Config",
    "Match",
    "Negotiator",
    "Rejection",
    "Result",
    "Snapshot",
    "Stats",
    "__version__",
    "negotiate",
    "why",
]

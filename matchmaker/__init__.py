"""HTCondor's negotiator, and the tools that stand on it.

`config` reads a pool's policy, `machine` has a startd's rules, and a `snapshot` is a pool at one moment. The
`negotiator` runs a cycle on one, `explain` says why it decided as it did, and `lint` finds faults in a config. The
`scheduler` runs real jobs, the `simulator` runs that on a virtual clock, and `bench` times a cycle.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from classad._support import lazy_exports

if TYPE_CHECKING:
    from matchmaker._version import __version__
    from matchmaker.config import Config
    from matchmaker.explain import why, why_queue
    from matchmaker.negotiator import Match, Negotiator, Rejection, Result, Stats, negotiate
    from matchmaker.snapshot import Snapshot
else:  # so that each command loads only what it needs
    __getattr__ = lazy_exports(
        __name__,
        {
            "_version": "__version__",
            "config": "Config",
            "explain": "why why_queue",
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
    "why_queue",
]

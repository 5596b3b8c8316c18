"""Measuring a pool: growing it, timing its cycle, and running HTCondor's negotiator beside ours."""

from typing import TYPE_CHECKING

from classad._support import lazy_exports

if TYPE_CHECKING:
    from matchmaker.bench.report import Peer, Report
else:
    __getattr__ = lazy_exports(__name__, {"report": "Peer Report"})

__all__ = ["Peer", "Report"]

"""Benchmarking the negotiation cycle of a pool, for `matchmaker bench` and the project's own benchmarks.

Start reading at `report`, which gathers the measurements: `timing` profiles one cycle, `scaling` makes larger
copies of the pool, and `peer` runs HTCondor's own daemons on it. `text_ads` holds ads as unparsed text for the
last two.
"""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.bench.scaling import SlotCopier
from matchmaker.bench.text_ads import attr_string, read_text_ads, write_text_ads

if TYPE_CHECKING:
    from matchmaker.bench.plot import plot_report, require_matplotlib
    from matchmaker.bench.report import BenchReport, PeerComparison, ScaledCycle, run_benchmark
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "plot": "plot_report require_matplotlib",
            "report": "BenchReport PeerComparison ScaledCycle run_benchmark",
        },
    )

__all__ = [
    "BenchReport",
    "PeerComparison",
    "ScaledCycle",
    "SlotCopier",
    "attr_string",
    "plot_report",
    "read_text_ads",
    "require_matplotlib",
    "run_benchmark",
    "write_text_ads",
]

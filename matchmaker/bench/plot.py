"""A bench report as a picture."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from classad import ClassAdException
from matchmaker.bench.report import Report

_OURS, _THEIRS = "#2a6fb0", "#9a9a9a"
_MOST_BARS = 8


def figure_class() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ClassAdException("a plot needs matplotlib: pip install 'classad-matchmaker[report]'") from None
    return Figure


def _bars(axes: Any, title: str, seconds: Mapping[str, float], colours: Any = _OURS) -> None:
    shown = dict(list(seconds.items())[:_MOST_BARS])
    bars = axes.barh(range(len(shown)), [1000 * value for value in shown.values()], color=colours)
    axes.set_yticks(range(len(shown)), shown, parse_math=False)
    axes.bar_label(bars, fmt="{:,.1f}", padding=3)
    axes.set(title=title, xlabel="milliseconds")
    axes.margins(x=0.2)
    axes.invert_yaxis()


def plot(report: Report, path: Path) -> None:
    count = 3 + bool(report.growth) + bool(report.peer)
    figure = figure_class()(figsize=(8, 2.4 * count), layout="constrained")
    panels = iter(figure.subplots(count))
    if peer := report.peer:
        title = (
            f"{peer.ratio:,.0f} times faster"
            if peer.ratio
            else "The results differ, so this is no comparison"
        )
        sides = {f"HTCondor {peer.version}": peer.seconds_less_fetching, "matchmaker": peer.our_seconds}
        _bars(next(panels), title, sides, [_THEIRS, _OURS])
    _bars(next(panels), "By phase", report.stats.phase_seconds)
    _bars(next(panels), "By expression", report.breakdown.by_expression)
    _bars(next(panels), "By submitter", report.breakdown.by_submitter)
    if report.growth:
        axes = next(panels)
        axes.plot(
            *zip(
                *((size.stats.slots, 1000 * size.stats.cycle_seconds) for size in report.growth), strict=True
            ),
            "o-",
            color=_OURS,
        )
        axes.set(
            title="Growth", xlabel="slots, with jobs in proportion", ylabel="milliseconds", xlim=0, ylim=0
        )
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)

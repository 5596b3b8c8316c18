"""Drawing a `BenchReport` with matplotlib."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from classad import ClassAdException
from classad._support import install_command
from matchmaker.bench.report import BenchReport, PeerComparison, ScaledCycle

_OUR_COLOUR, _PEER_COLOUR = "#2a6fb0", "#9a9a9a"
_MAX_BARS = 8


def require_matplotlib() -> Any:
    """Return matplotlib's `Figure` class, or raise an error that says how to install it."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ClassAdException(f"a plot needs matplotlib: {install_command('report')}") from None
    return Figure


def plot_report(report: BenchReport, path: Path) -> None:
    """Write a picture with a panel for each part of the report, in the format that the path's suffix names."""
    panels: list[Callable[[Any], None]] = [
        partial(_draw_bars, title="By phase", seconds=report.stats.phase_seconds),
        partial(_draw_bars, title="By expression", seconds=report.breakdown.by_expression),
        partial(_draw_bars, title="By submitter", seconds=report.breakdown.by_submitter),
    ]
    if report.peer:
        panels.insert(0, partial(_draw_comparison, peer=report.peer))
    if report.growth:
        panels.append(partial(_draw_growth, cycles=report.growth))
    figure = require_matplotlib()(figsize=(8, 2.4 * len(panels)), layout="constrained")
    for draw, axes in zip(panels, figure.subplots(len(panels)), strict=True):
        draw(axes)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)


def _draw_bars(axes: Any, title: str, seconds: Mapping[str, float], colours: Any = _OUR_COLOUR) -> None:
    shown = dict(itertools.islice(seconds.items(), _MAX_BARS))
    bars = axes.barh(range(len(shown)), [1000 * value for value in shown.values()], color=colours)
    axes.set_yticks(range(len(shown)), shown, parse_math=False)
    axes.bar_label(bars, fmt="{:,.1f}", padding=3)
    axes.set(title=title, xlabel="milliseconds")
    axes.margins(x=0.2)
    axes.invert_yaxis()


def _draw_comparison(axes: Any, peer: PeerComparison) -> None:
    title = (
        f"{peer.ratio:,.0f} times faster" if peer.ratio else "The results differ, so this is no comparison"
    )
    seconds = {f"HTCondor {peer.version}": peer.seconds_less_fetching, "matchmaker": peer.our_seconds}
    _draw_bars(axes, title, seconds, [_PEER_COLOUR, _OUR_COLOUR])


def _draw_growth(axes: Any, cycles: list[ScaledCycle]) -> None:
    slots = [cycle.stats.slots for cycle in cycles]
    milliseconds = [1000 * cycle.stats.cycle_seconds for cycle in cycles]
    axes.plot(slots, milliseconds, "o-", color=_OUR_COLOUR)
    axes.set(title="Growth", xlabel="slots, with jobs in proportion", ylabel="milliseconds", xlim=0, ylim=0)

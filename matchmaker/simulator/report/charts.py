"""Draws the report's charts as SVG. No name from an ad goes into one: the page sets the legends."""

from __future__ import annotations

import base64
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from matchmaker.simulator.outcome import Outcome, WaitHistogram
from matchmaker.simulator.report.labels import variant_letter, variant_title
from matchmaker.simulator.report.summary import most_delayed_user
from matchmaker.simulator.study import POOL, Comparison, Estimate, Scope

_Axes: TypeAlias = Any
_Layer: TypeAlias = tuple[str, Any]  # a colour, and a value for each step

COLOURS: Final = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6f4e9c", "#8c6d31")
_GREY: Final = "#b5b9bf"
_BLACK: Final = "#222"
_STEPS_PER_EVICTION_BAR: Final = 5
_WAIT_TICKS: Final = {
    1: "1 s",
    10: "10 s",
    60: "1 min",
    600: "10 min",
    3600: "1 h",
    21600: "6 h",
    86400: "1 d",
    604800: "7 d",
}


class Chart(NamedTuple):
    """One picture. `image` is a `data:` URL."""

    title: str
    image: str


class Panel(NamedTuple):
    """Charts side by side, with one legend of (colour, name) pairs."""

    title: str
    caption: str
    charts: list[Chart]
    legend: list[tuple[str, str]]


def _new_axes(x_label: str, y_label: str, *, wide: bool) -> _Axes:
    axes = Figure(figsize=(10.4 if wide else 5.1, 2.7), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8eaed")
    return axes


def _render(title: str, axes: _Axes) -> Chart:
    svg = io.BytesIO()
    # With a fixed salt and no metadata, the same results give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "matchmaker"}):
        axes.figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"]))
    return Chart(title, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())


def _plot_cumulative(axes: _Axes, waits: WaitHistogram, longest: float, colour: str, style: str) -> None:
    if points := [(max(1, wait), 100 * share) for wait, share in waits.cumulative()]:
        seconds, percents = zip((1, 0), *points, (2 * longest, 100), strict=True)
        axes.step(seconds, percents, style, where="post", color=colour)


class ReportCharts:
    """Draws a comparison, with as many variants and users as there are colours.

    Charts over time show the first seed, since a mean over seeds would smooth away what one run does.
    """

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._single = len(comparison.variants) == 1
        self._outcomes = comparison.outcomes[: len(COLOURS)]
        self._first_runs = [runs[0] for runs in self._outcomes]
        first = self._first_runs[0]
        self._step_edges = np.linspace(0, first.hours, len(first.timeline.queue) + 1)
        self._seed_caption = f"Seed {first.seed}."
        if len(comparison.variants) > len(COLOURS):
            self._seed_caption = f"Seed {first.seed}, the first {len(COLOURS)} configs."

        titles = [variant_title(comparison, variant) for variant in range(len(self._outcomes))]
        self._titles = [""] if self._single else titles
        self._variant_legend = [] if self._single else list(zip(COLOURS, titles, strict=False))

        usage = Counter[str]()
        for run in self._first_runs:
            usage.update({name: figures.used_core_hours for name, figures in run.users.items()})
        self._user_colours = dict(zip((name for name, _ in usage.most_common()), COLOURS, strict=False))
        self._user_legend = [(colour, name) for name, colour in self._user_colours.items()]
        self._other_users = len(usage) - len(self._user_colours)

    def panels(self) -> list[Panel]:
        panels = [self._usage_panel(), self._queue_panel(), self._evictions_panel(), self._waits_panel()]
        return panels if self._single else [*panels, self._trade_off_panel()]

    def _stacked_axes(self, layers: Iterable[_Layer], label: str, top: float, edges: NDArray[Any]) -> _Axes:
        axes = _new_axes("hours", label, wide=self._single)
        floor = np.zeros(len(edges) - 1)
        for colour, values in layers:
            axes.stairs(floor + values, edges, baseline=floor, fill=True, color=colour, linewidth=0)
            floor = floor + values
        axes.set(xlim=(0, edges[-1]), ylim=(0, max(1, top) * 1.03))
        return axes

    def _usage_panel(self) -> Panel:
        charts = []
        for title, run in zip(self._titles, self._first_runs, strict=True):
            cores = run.timeline.cores
            layers = [(colour, cores[name]) for name, colour in self._user_colours.items() if name in cores]
            layers.append(
                (_GREY, np.sum([cores[name] for name in cores if name not in self._user_colours], axis=0))
            )
            charts.append(
                _render(title, self._stacked_axes(layers, "cores in use", run.cores, self._step_edges))
            )
        others = [(_GREY, f"{self._other_users:,} others")] if self._other_users else []
        return Panel("Usage by user", self._seed_caption, charts, self._user_legend + others)

    def _queue_panel(self) -> Panel:
        axes = _new_axes("hours", "idle jobs", wide=True)
        for colour, run in zip(COLOURS, self._first_runs, strict=False):
            axes.stairs(run.timeline.queue, self._step_edges, baseline=None, color=colour, linewidth=1.5)
        axes.set(xlim=(0, self._step_edges[-1]), ylim=(0, max(1, axes.dataLim.ymax) * 1.05))
        return Panel("Queue length", self._seed_caption, [_render("", axes)], self._variant_legend)

    def _evictions_panel(self) -> Panel:
        causes = sorted({cause for run in self._first_runs for cause in run.timeline.evictions})
        if not causes:
            return Panel("Evictions", f"{self._seed_caption} No job was evicted.", [], [])
        colours = dict(zip(causes, COLOURS, strict=False))
        edges = self._step_edges[::_STEPS_PER_EVICTION_BAR]
        bar_hours = edges[1]
        hourly_rates = [
            {
                cause: np.reshape(counts, (-1, _STEPS_PER_EVICTION_BAR)).sum(axis=1) / bar_hours
                for cause, counts in run.timeline.evictions.items()
            }
            for run in self._first_runs
        ]
        top = max(np.sum(list(rates.values()), axis=0).max() for rates in hourly_rates)
        charts = []
        for title, rates in zip(self._titles, hourly_rates, strict=True):
            layers = [(colour, rates[cause]) for cause, colour in colours.items() if cause in rates]
            charts.append(_render(title, self._stacked_axes(layers, "evictions an hour", top, edges)))
        legend = [(colour, f"by {cause.replace('_', ' ')}") for cause, colour in colours.items()]
        return Panel("Evictions", self._seed_caption, charts, legend)

    def _waits_panel(self) -> Panel:
        longest = max(10, *(run.pool.waits.longest for runs in self._outcomes for run in runs))
        charts = [
            _render(title, self._waits_axes(runs, longest))
            for title, runs in zip(self._titles, self._outcomes, strict=True)
        ]
        caption = "All the time that a job spent idle, after evictions too. All seeds."
        return Panel("Waits", caption, charts, [*self._user_legend, (_BLACK, "everyone (dotted)")])

    def _waits_axes(self, runs: Sequence[Outcome], longest: float) -> _Axes:
        axes = _new_axes("wait", "% of jobs that waited no longer", wide=self._single)
        for name, colour in self._user_colours.items():
            waits = sum((run.users[name].waits for run in runs if name in run.users), WaitHistogram())
            _plot_cumulative(axes, waits, longest, colour, style="-")
        _plot_cumulative(
            axes, sum((run.pool.waits for run in runs), WaitHistogram()), longest, _BLACK, style=":"
        )
        axes.set_xscale("log")
        axes.set_xticks(list(_WAIT_TICKS), list(_WAIT_TICKS.values()))
        axes.set(xlim=(1, longest * 1.3), ylim=(0, 102))
        axes.minorticks_off()
        axes.yaxis.label.set_fontsize(9)
        return axes

    def _trade_off_panel(self) -> Panel:
        user = most_delayed_user(self._comparison, range(1, len(self._comparison.variants)))
        charts = [_render("Everyone", self._trade_off_axes(POOL, wide=user is None))]
        if user:
            charts.append(
                _render(f"{user.name}, whose wait grows most", self._trade_off_axes(user, wide=False))
            )
        caption = "Nearer the origin is better. Bars are 95% intervals over seeds."
        return Panel("Badput against waiting", caption, charts, self._variant_legend)

    def _trade_off_axes(self, scope: Scope, *, wide: bool) -> _Axes:
        axes = _new_axes("the pool's badput, core-hours", "mean wait, minutes", wide=wide)
        badputs = self._comparison.cells("badput_core_hours")
        waits = self._comparison.cells("wait_mean_seconds", scope)
        for variant, (badput, wait) in enumerate(zip(badputs, waits, strict=True)):
            x, y = badput.value or Estimate(0, None), wait.value or Estimate(0, None)
            colour = COLOURS[variant] if variant < len(COLOURS) else _GREY
            bars = {"xerr": x.margin, "yerr": y.margin and y.margin / 60}
            axes.errorbar(x.mean, y.mean / 60, **bars, fmt="o", color=colour, capsize=2)
            axes.annotate(
                variant_letter(variant), (x.mean, y.mean / 60), xytext=(5, 5), textcoords="offset points"
            )
        axes.margins(0.12)
        axes.set(xlim=(-0.02 * axes.get_xlim()[1], None), ylim=(0, None))
        return axes

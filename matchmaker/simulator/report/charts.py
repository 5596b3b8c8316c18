"""Draws the course of each variant's runs, and their waits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from matchmaker.simulator.outcome import Outcome
from matchmaker.simulator.report.drawing import (
    BLACK,
    COLOURS,
    GREY,
    Axes,
    Panel,
    new_axes,
    render,
    variant_colours,
)
from matchmaker.simulator.report.labels import variant_title
from matchmaker.simulator.study import Comparison
from matchmaker.simulator.waits import WaitHistogram

_Layer: TypeAlias = tuple[str, Any]  # a colour, and a value for each step

_RESOURCES: Final = {"cores": "cores", "memory": "memory", "gpus": "GPUs"}
# With static slots, memory would hide the cores.
_LINE_WIDTHS: Final = {"cores": 3, "memory": 1.3, "gpus": 1.3}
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


def _plot_cumulative(axes: Axes, waits: WaitHistogram, longest: float, colour: str, style: str) -> None:
    if points := [(max(1, wait), 100 * share) for wait, share in waits.cumulative()]:
        seconds, percents = zip((1, 0), *points, (2 * longest, 100), strict=True)
        axes.step(seconds, percents, style, where="post", color=colour)


class ReportCharts:
    """Draws a comparison, with as many variants and users as there are colours.

    Charts over time show the first seed, since a mean over seeds would smooth away what one run does.
    """

    def __init__(self, comparison: Comparison) -> None:
        drawn = variant_colours(comparison)
        self._single = len(comparison.variants) == 1
        self._outcomes = [comparison.outcomes[variant] for variant in drawn]
        self._first_runs = [runs[0] for runs in self._outcomes]
        first = self._first_runs[0]
        self._step_edges = np.linspace(0, first.hours, len(first.timeline.queue) + 1)
        self._seed_caption = f"Seed {first.seed}."
        if len(comparison.variants) > len(COLOURS):
            self._seed_caption = (
                f"Seed {first.seed}, {len(COLOURS)} of the {len(comparison.variants):,} configs."
            )

        titles = [variant_title(comparison, variant) for variant in drawn]
        self._titles = [""] if self._single else titles
        self._variant_legend = [] if self._single else list(zip(COLOURS, titles, strict=False))

        usage = Counter[str]()
        for run in self._first_runs:
            usage.update({name: figures.used_core_hours for name, figures in run.users.items()})
        self._user_colours = dict(zip((name for name, _ in usage.most_common()), COLOURS, strict=False))
        self._user_legend = [(colour, name) for name, colour in self._user_colours.items()]
        self._other_users = len(usage) - len(self._user_colours)

    def panels(self) -> list[Panel]:
        return [
            self._usage_panel(),
            self._resources_panel(),
            self._queue_panel(),
            self._evictions_panel(),
            self._waits_panel(),
        ]

    def _stacked_axes(self, layers: Iterable[_Layer], label: str, top: float, edges: NDArray[Any]) -> Axes:
        axes = new_axes("hours", label, wide=self._single)
        floor = np.zeros(len(edges) - 1)
        for colour, values in layers:
            axes.stairs(floor + values, edges, baseline=floor, fill=True, color=colour, linewidth=0)
            floor = floor + values
        axes.set(xlim=(0, edges[-1]), ylim=(0, max(1, top) * 1.03))
        return axes

    def _usage_panel(self) -> Panel:
        charts = []
        top = max(max(run.timeline.capacity) for run in self._first_runs)
        for title, run in zip(self._titles, self._first_runs, strict=True):
            cores = run.timeline.cores
            layers = [(colour, cores[name]) for name, colour in self._user_colours.items() if name in cores]
            layers.append(
                (GREY, np.sum([cores[name] for name in cores if name not in self._user_colours], axis=0))
            )
            axes = self._stacked_axes(layers, "cores in use", top, self._step_edges)
            axes.stairs(run.timeline.capacity, self._step_edges, baseline=None, color=BLACK, linewidth=0.8)
            charts.append(render(title, axes))
        others = [(GREY, f"{self._other_users:,} others")] if self._other_users else []
        return Panel(
            "Usage by user",
            f"{self._seed_caption} The line is the pool's size.",
            charts,
            self._user_legend + others,
        )

    def _resources_panel(self) -> Panel:
        colours = dict(zip(_RESOURCES, COLOURS, strict=False))
        charts = []
        for title, run in zip(self._titles, self._first_runs, strict=True):
            axes = new_axes("hours", "% held by jobs", wide=self._single)
            for name, shares in run.timeline.in_use.items():
                style = {"color": colours[name], "linewidth": _LINE_WIDTHS[name]}
                axes.stairs(np.multiply(shares, 100), self._step_edges, baseline=None, **style)
            axes.set(xlim=(0, self._step_edges[-1]), ylim=(0, 103))
            charts.append(render(title, axes))
        present = {name for run in self._first_runs for name in run.timeline.in_use}
        legend = [(colours[name], label) for name, label in _RESOURCES.items() if name in present]
        return Panel("Utilisation", self._seed_caption, charts, legend)

    def _queue_panel(self) -> Panel:
        axes = new_axes("hours", "idle jobs", wide=True)
        for colour, run in zip(COLOURS, self._first_runs, strict=False):
            axes.stairs(run.timeline.queue, self._step_edges, baseline=None, color=colour, linewidth=1.5)
        axes.set(xlim=(0, self._step_edges[-1]), ylim=(0, max(1, axes.dataLim.ymax) * 1.05))
        return Panel("Queue length", self._seed_caption, [render("", axes)], self._variant_legend)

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
            charts.append(render(title, self._stacked_axes(layers, "evictions an hour", top, edges)))
        legend = [(colour, f"by {cause.replace('_', ' ')}") for cause, colour in colours.items()]
        return Panel("Evictions", self._seed_caption, charts, legend)

    def _waits_panel(self) -> Panel:
        longest = max(10, *(run.pool.waits.longest for runs in self._outcomes for run in runs))
        charts = [
            render(title, self._waits_axes(runs, longest))
            for title, runs in zip(self._titles, self._outcomes, strict=True)
        ]
        caption = "All the time that a job spent idle, after evictions too. All seeds."
        return Panel("Waits", caption, charts, [*self._user_legend, (BLACK, "everyone (dotted)")])

    def _waits_axes(self, runs: Sequence[Outcome], longest: float) -> Axes:
        axes = new_axes("wait", "% of jobs that waited no longer", wide=self._single)
        for name, colour in self._user_colours.items():
            waits = sum((run.users[name].waits for run in runs if name in run.users), WaitHistogram())
            _plot_cumulative(axes, waits, longest, colour, style="-")
        _plot_cumulative(
            axes, sum((run.pool.waits for run in runs), WaitHistogram()), longest, BLACK, style=":"
        )
        axes.set_xscale("log")
        axes.set_xticks(list(_WAIT_TICKS), list(_WAIT_TICKS.values()))
        axes.set(xlim=(1, longest * 1.3), ylim=(0, 102))
        axes.minorticks_off()
        axes.yaxis.label.set_fontsize(9)
        return axes

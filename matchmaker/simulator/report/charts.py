"""The report's charts, as SVG. No name from an ad goes into one: the page sets the legends."""

from __future__ import annotations

import base64
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Final, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from matchmaker.simulator.outcome import Outcome, Waits
from matchmaker.simulator.report.summary import letter, most_delayed
from matchmaker.simulator.study.comparison import POOL, Comparison, Scope
from matchmaker.simulator.study.intervals import Estimate

COLOURS: Final = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6f4e9c", "#8c6d31")
_GREY: Final = "#b5b9bf"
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
    title: str
    image: str


class Panel(NamedTuple):
    """Charts side by side, with one legend of (colour, name)."""

    title: str
    caption: str
    charts: list[Chart]
    legend: list[tuple[str, str]]


def _axes(x: str, y: str, wide: bool) -> Any:
    axes = Figure(figsize=(10.4 if wide else 5.1, 2.7), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8eaed")
    return axes


def _chart(title: str, axes: Any) -> Chart:
    with matplotlib.rc_context({"svg.hashsalt": "matchmaker"}):
        axes.figure.savefig(
            svg := io.BytesIO(), format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"])
        )
    return Chart(title, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())


class Charts:
    """Those over time show the first seed, since a mean over seeds would smooth away what one run does."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.single = comparison, len(comparison.variants) == 1
        self.shown = range(min(len(comparison.variants), len(COLOURS)))
        self.runs = [comparison.outcomes[at][0] for at in self.shown]
        self.names = [
            "" if self.single else f"{letter(at)}: {comparison.variants[at].name}" for at in self.shown
        ]
        self.configs = [] if self.single else list(zip(COLOURS, self.names, strict=False))
        self.edges = np.linspace(0, self.runs[0].hours, len(self.runs[0].timeline.queue) + 1)
        used = Counter[str]()
        for run in self.runs:
            used.update({name: figures.used_core_hours for name, figures in run.users.items()})
        self.users = dict(zip((name for name, _ in used.most_common()), COLOURS, strict=False))
        self.user_legend = [(colour, name) for name, colour in self.users.items()]
        self.others = [(_GREY, f"{len(used) - len(self.users):,} others")] * (len(used) > len(self.users))
        left_out = len(comparison.variants) > len(self.shown)
        self.which = f"Seed {self.runs[0].seed}" + f", the first {len(self.shown)} configs" * left_out + "."

    def panels(self) -> list[Panel]:
        return [
            self._usage(),
            self._queue(),
            self._evictions(),
            self._waits(),
            *([] if self.single else [self._trade()]),
        ]

    def _stacked(self, layers: Iterable[tuple[str, Any]], label: str, top: float, edges: NDArray[Any]) -> Any:
        axes, floor = _axes("hours", label, self.single), np.zeros(len(edges) - 1)
        for colour, values in layers:
            axes.stairs(floor + values, edges, baseline=floor, fill=True, color=colour, linewidth=0)
            floor = floor + values
        axes.set(xlim=(0, edges[-1]), ylim=(0, max(1, top) * 1.03))
        return axes

    def _usage(self) -> Panel:
        def layers(run: Outcome) -> list[tuple[str, Any]]:
            cores = run.timeline.cores
            rest = np.sum([cores[name] for name in cores if name not in self.users], axis=0)
            return [
                *((colour, cores[name]) for name, colour in self.users.items() if name in cores),
                (_GREY, rest),
            ]

        charts = [
            _chart(name, self._stacked(layers(run), "cores in use", run.cores, self.edges))
            for name, run in zip(self.names, self.runs, strict=True)
        ]
        return Panel("Usage by user", self.which, charts, self.user_legend + self.others)

    def _queue(self) -> Panel:
        axes = _axes("hours", "idle jobs", True)
        for colour, run in zip(COLOURS, self.runs, strict=False):
            axes.stairs(run.timeline.queue, self.edges, baseline=None, color=colour, linewidth=1.5)
        axes.set(xlim=(0, self.edges[-1]), ylim=(0, max(1, axes.dataLim.ymax) * 1.05))
        return Panel("Queue length", self.which, [_chart("", axes)], self.configs)

    def _evictions(self) -> Panel:
        causes = dict(
            zip(
                sorted({cause for run in self.runs for cause in run.timeline.evictions}),
                COLOURS,
                strict=False,
            )
        )
        if not causes:
            return Panel("Evictions", f"{self.which} No job was evicted.", [], [])
        edges = self.edges[::5]
        rates = [
            {
                cause: np.reshape(counts, (-1, 5)).sum(axis=1) / edges[1]
                for cause, counts in run.timeline.evictions.items()
            }
            for run in self.runs
        ]
        top = max(np.sum(list(rate.values()), axis=0).max() for rate in rates)
        charts = [
            _chart(
                name,
                self._stacked(
                    [(causes[c], rate[c]) for c in causes if c in rate], "evictions an hour", top, edges
                ),
            )
            for name, rate in zip(self.names, rates, strict=True)
        ]
        return Panel(
            "Evictions", self.which, charts, [(colour, f"by {cause}") for cause, colour in causes.items()]
        )

    def _waits(self) -> Panel:
        def of(runs: Sequence[Outcome], name: str) -> Waits:
            return sum((run.users[name].waits for run in runs if name in run.users), Waits())

        outcomes = [self.comparison.outcomes[at] for at in self.shown]
        longest = max(10, *(run.pool.waits.longest for runs in outcomes for run in runs))
        charts = []
        for title, runs in zip(self.names, outcomes, strict=True):
            axes = _axes("wait", "% of jobs that waited no longer", self.single)
            everyone = sum((run.pool.waits for run in runs), Waits())
            for colour, waits in [
                *((colour, of(runs, name)) for name, colour in self.users.items()),
                ("#222", everyone),
            ]:
                if points := [(max(1, wait), 100 * share) for wait, share in waits.cumulative()]:
                    points.append((2 * longest, 100))
                    style = ":" if waits is everyone else "-"
                    axes.step(*zip((1, 0), *points, strict=True), style, where="post", color=colour)
            axes.set_xscale("log")
            axes.set_xticks(list(_WAIT_TICKS), list(_WAIT_TICKS.values()))
            axes.set(xlim=(1, longest * 1.3), ylim=(0, 102))
            axes.minorticks_off()
            axes.yaxis.label.set_fontsize(9)
            charts.append(_chart(title, axes))
        caption = "All the time that a job spent idle, after evictions too. All seeds."
        return Panel("Waits", caption, charts, [*self.user_legend, ("#222", "everyone (dotted)")])

    def _trade(self) -> Panel:
        user = most_delayed(self.comparison, range(1, len(self.comparison.variants)))
        charts = [_chart("Everyone", self._trade_of(POOL, user is None))]
        charts += [_chart(f"{user.name}, whose wait grows most", self._trade_of(user, False))] if user else []
        caption = "Nearer the origin is better. Bars are 95% intervals over seeds."
        return Panel("Badput against waiting", caption, charts, self.configs)

    def _trade_of(self, scope: Scope, wide: bool) -> Any:
        axes = _axes("the pool's badput, core-hours", "mean wait, minutes", wide)
        cells = zip(
            self.comparison.cells("badput_core_hours"),
            self.comparison.cells("wait_mean_seconds", scope),
            strict=True,
        )
        for at, (badput, wait) in enumerate(cells):
            x, y = badput.value or Estimate(0, None), wait.value or Estimate(0, None)
            colour = COLOURS[at] if at in self.shown else _GREY
            bars = {"xerr": x.margin, "yerr": y.margin and y.margin / 60}
            axes.errorbar(x.mean, y.mean / 60, **bars, fmt="o", color=colour, capsize=2)
            axes.annotate(letter(at), (x.mean, y.mean / 60), xytext=(5, 5), textcoords="offset points")
        axes.margins(0.12)
        axes.set(xlim=(-0.02 * axes.get_xlim()[1], None), ylim=(0, None))
        return axes

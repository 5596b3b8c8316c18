"""Plots each variant as a point: what it costs against what it gains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from classad.syntax import unparse
from matchmaker.simulator.report.changes import most_delayed_user
from matchmaker.simulator.report.drawing import (
    BLACK,
    GREY,
    Axes,
    Chart,
    Panel,
    new_axes,
    render,
    variant_colours,
)
from matchmaker.simulator.report.labels import figure_in, short_name, unit_of, variant_letter
from matchmaker.simulator.study import POOL, Comparison, Decision, Estimate, Scope

_HEIGHT: Final = 3.3
_BARS: Final = "Bars are 95% intervals over seeds."
_MAX_LETTERS_AT_A_POINT: Final = 8
_LETTER_SIZE: Final = 0.04  # as a fraction of an axis


class _Axis(NamedTuple):
    """A figure's value under each variant. `figure` decides the unit."""

    label: str
    figure: str
    values: Sequence[Estimate | None]

    @property
    def unit(self) -> tuple[float, str]:
        return unit_of(self.figure, max((abs(value.mean) for value in self.values if value), default=0))

    @property
    def margins(self) -> list[float | None]:
        scale = self.unit[0]
        return [value.margin and value.margin / scale if value else None for value in self.values]

    @property
    def title(self) -> str:
        unit = "core-hours" if self.figure.endswith("_core_hours") else self.unit[1].strip()
        return f"{self.label}, {unit}" if unit else self.label


def trade_off_panel(comparison: Comparison) -> Panel:
    """Plot the goal's objective against its bound, or without a goal, badput against waiting."""
    if decision := comparison.decision:
        return _of_goal(comparison, decision)
    user = most_delayed_user(comparison, range(1, len(comparison.variants)))
    badput = _Axis(
        "the pool's badput",
        "badput_core_hours",
        [cell.value for cell in comparison.cells("badput_core_hours")],
    )
    titles = {POOL: "Everyone"} | ({user: f"{user.name}, whose wait grows most"} if user else {})
    charts = []
    for scope, title in titles.items():
        wait = _mean_wait(comparison, scope)
        charts.append(_finished(title, _scatter(comparison, badput, wait), badput, wait))
    return Panel("Badput against waiting", f"In the plot, nearer the origin is better. {_BARS}", charts, [])


def _mean_wait(comparison: Comparison, scope: Scope = POOL) -> _Axis:
    return _Axis(
        "mean wait",
        "wait_mean_seconds",
        [cell.value for cell in comparison.cells("wait_mean_seconds", scope)],
    )


def _of_goal(comparison: Comparison, decision: Decision) -> Panel:
    goal, limit = decision.goal, decision.goal.limit
    y = _Axis(
        short_name(goal.objective, "minimized"),
        figure_in(goal.objective),
        [score.objective for score in decision.scores],
    )
    x = (
        _Axis(
            short_name(limit.figure, "bounded"),
            figure_in(limit.figure),
            [score.limited for score in decision.scores],
        )
        if limit
        else _mean_wait(comparison)
    )
    axes = _scatter(comparison, x, y)
    x_scale, y_scale = x.unit[0], y.unit[0]
    caption = f"In the plot, lower is better. {_BARS}"
    if limit:
        axes.axvline(limit.number / x_scale, color=BLACK, linestyle="--", linewidth=1)
        caption += " The dashed line is the bound."
    if limit and comparison.search:
        tried = [(each.limited, each.objective) for each in comparison.search.found.scores]
        points = [(across.mean / x_scale, up.mean / y_scale) for across, up in tried if across and up]
        axes.scatter([each[0] for each in points], [each[1] for each in points], s=10, color=GREY)
        caption += " Small dots are the points that the search tried."
    if decision.best is not None and (best := _points(x, y).get(decision.best)):
        axes.scatter(*best, s=170, facecolor="none", edgecolor=BLACK)
        caption += " The best has a ring."
    title = f"{goal.minimize} against {unparse(limit.figure) if limit else 'the mean wait'}"
    return Panel("The trade-off", caption, [_finished(title, axes, x, y)], [])


def _points(x: _Axis, y: _Axis) -> dict[int, tuple[float, float]]:
    """Return where each variant that has both figures is drawn, in the axes' units."""
    x_scale, y_scale = x.unit[0], y.unit[0]
    return {
        variant: (across.mean / x_scale, up.mean / y_scale)
        for variant, (across, up) in enumerate(zip(x.values, y.values, strict=True))
        if across and up
    }


def _scatter(comparison: Comparison, x: _Axis, y: _Axis) -> Axes:
    axes = new_axes(x.title, y.title, wide=False, height=_HEIGHT)
    colours, x_margins, y_margins = variant_colours(comparison), x.margins, y.margins
    for variant, point in _points(x, y).items():
        bars = {"xerr": x_margins[variant], "yerr": y_margins[variant]}
        axes.errorbar(*point, **bars, fmt="o", color=colours.get(variant, GREY), elinewidth=0.8)
    axes.margins(0.08)
    return axes


def _finished(title: str, axes: Axes, x: _Axis, y: _Axis) -> Chart:
    """Begin an axis at zero if no mean is below it, though an interval may reach further."""
    for axis, limits, set_limits in (
        (x, axes.get_xlim(), axes.set_xlim),
        (y, axes.get_ylim(), axes.set_ylim),
    ):
        if all(value.mean >= 0 for value in axis.values if value):
            highest = max((value.mean for value in axis.values if value), default=0) / axis.unit[0]
            end = max(limits[1], highest * (1 + 2 * _LETTER_SIZE))
            set_limits(-0.04 * end, end)
    _add_letters(axes, x, y)
    return render(title, axes)


def _add_letters(axes: Axes, x: _Axis, y: _Axis) -> None:
    """Name the points. Those whose letters would overlap share a label."""
    width, height = ((end - start) * _LETTER_SIZE for start, end in (axes.get_xlim(), axes.get_ylim()))
    letters: dict[tuple[float, float], list[str]] = {}
    for variant, (across, up) in _points(x, y).items():
        near = (each for each in letters if abs(each[0] - across) < width and abs(each[1] - up) < height)
        letters.setdefault(next(near, (across, up)), []).append(variant_letter(variant))
    for point, names in letters.items():
        label = ", ".join(names[:_MAX_LETTERS_AT_A_POINT]) + (
            ", …" if len(names) > _MAX_LETTERS_AT_A_POINT else ""
        )
        axes.annotate(label, point, xytext=(7, 6), textcoords="offset points")

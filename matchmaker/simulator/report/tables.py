"""Lays out a comparison's figures as tables of text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from matchmaker.simulator.report.labels import FIGURE_LABELS, format_amount, format_change, variant_letter
from matchmaker.simulator.report.summary import most_delayed_user
from matchmaker.simulator.study import POOL, Comparison, Scope

# The figures of each user and group: as columns if there is one variant, and as a table each if there are several.
_ONE_VARIANT_COLUMNS: Final = {
    "completed_jobs": "completed",
    "goodput_core_hours": "goodput",
    "badput_core_hours": "badput",
    "evictions": "evictions",
    "repeatedly_evicted_jobs": "repeats",
    "wait_p50_seconds": "median wait",
    "wait_p90_seconds": "90th",
    "wait_p99_seconds": "99th",
    "share_received": "share",
    "share_due": "due",
}
_SIDE_BY_SIDE_TITLES: Final = {
    "wait_mean_seconds": "Mean wait",
    "badput_core_hours": "Badput in core-hours",
    "share_received": "Share of the pool",
}


class ReportTable(NamedTuple):
    """A table ready to print. A heading that ends in `>` marks a column of numbers, to be aligned right."""

    title: str
    headings: list[str]
    rows: list[list[str]]


class _LabelledFigure(NamedTuple):
    label: str
    figure: str
    scope: Scope = POOL


def pool_table(comparison: Comparison) -> ReportTable:
    """Return the whole pool's figures. A detail that is zero under every variant is left out."""
    details = {
        "badput_core_hours": {
            "earlier_badput_core_hours": "  work from before the snapshot",
            "running_core_hours": "still running, core-hours",
            "idle_core_hours": "idle, core-hours",
            "draining_idle_core_hours": "  on draining machines",
            "drains": "drains begun",
        },
        "evictions": {
            name: f"  by {name.removeprefix('preemptions_').replace('_', ' ')}"
            for name in comparison.figure_names()
            if name.startswith("preemptions_")
        },
        "waiting_jobs": {"held_or_removed_jobs": "jobs held or removed"},
    }
    rows = []
    for figure, label in FIGURE_LABELS.items():
        rows.append(
            _LabelledFigure(f"{label}, core-hours" if figure.endswith("_core_hours") else label, figure)
        )
        for detail, detail_label in details.get(figure, {}).items():
            if any(cell.mean for cell in comparison.cells(detail)):
                rows.append(_LabelledFigure(detail_label, detail))
    return _side_by_side(comparison, "The pool", "figure", rows)


def share_tables(comparison: Comparison, max_rows: int) -> list[ReportTable]:
    """Return the figures of the largest users, and of the largest groups if there are several."""
    tables = _tables_by(comparison, "user", comparison.scopes("users"), max_rows)
    if len(groups := comparison.scopes("groups")) > 1:
        tables += _tables_by(comparison, "group", groups, max_rows)
    return tables


def trade_off_table(comparison: Comparison) -> ReportTable:
    """Return each variant's badput beside its waits, from the least badput to the most."""
    variants = range(len(comparison.variants))
    columns = [
        _LabelledFigure("badput, core-hours>", "badput_core_hours"),
        _LabelledFigure("mean wait>", "wait_mean_seconds"),
    ]
    if user := most_delayed_user(comparison, variants[1:]):
        columns.append(_LabelledFigure(f"mean wait of {user.name}>", "wait_mean_seconds", user))
    amounts = [
        [format_amount(figure, cell.value) for cell in comparison.cells(figure, scope)]
        for _, figure, scope in columns
    ]
    badput, unbeaten = comparison.cells("badput_core_hours"), comparison.unbeaten()
    rows = [
        [
            variant_letter(variant),
            comparison.variants[variant].name,
            *(column[variant] for column in amounts),
            "*" if unbeaten[variant] else "",
        ]
        for variant in sorted(variants, key=lambda variant: badput[variant].mean)
    ]
    title = "Badput against waiting (*: no other has less of both, for the pool)"
    return ReportTable(title, ["", "config", *(column.label for column in columns), ""], rows)


def _tables_by(comparison: Comparison, noun: str, scopes: list[Scope], max_rows: int) -> list[ReportTable]:
    """Return the tables whose rows are users or groups, ordered by the share that they received or were due."""

    def largest_share(scope: Scope) -> float:
        cells = comparison.cells("share_received", scope) + comparison.cells("share_due", scope)
        return max(cell.mean for cell in cells)

    if not scopes:
        return []
    shown = sorted(scopes, key=largest_share, reverse=True)[:max_rows]
    subject = f"{noun} (the {max_rows} largest of {len(scopes):,})" if len(scopes) > max_rows else noun
    if len(comparison.variants) > 1:
        return [
            _side_by_side(
                comparison,
                f"{title}, by {subject}",
                noun,
                [_LabelledFigure(scope.name, figure, scope) for scope in shown],
            )
            for figure, title in _SIDE_BY_SIDE_TITLES.items()
        ]
    rows = [
        [
            scope.name,
            *(format_amount(name, comparison.cells(name, scope)[0].value) for name in _ONE_VARIANT_COLUMNS),
        ]
        for scope in shown
    ]
    return [
        ReportTable(f"By {subject}", [noun, *(f"{label}>" for label in _ONE_VARIANT_COLUMNS.values())], rows)
    ]


def _side_by_side(
    comparison: Comparison, title: str, corner: str, figures: Sequence[_LabelledFigure]
) -> ReportTable:
    """Return a table with a column for the baseline, and for each other variant its value and its change."""
    others = [variant_letter(variant) for variant in range(1, len(comparison.variants))]
    headings = [corner, "A>" if others else ">"]
    for letter in others:
        headings += [f"{letter}>", f"{letter} - A>"]
    rows = []
    for label, figure, scope in figures:
        baseline, *cells = comparison.cells(figure, scope)
        row = [label, format_amount(figure, baseline.value)]
        for cell in cells:
            row += [format_amount(figure, cell.value), format_change(figure, cell)]
        rows.append(row)
    return ReportTable(title, headings, rows)

"""Lays out a comparison's figures as tables of text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from matchmaker.simulator.report.labels import (
    FIGURE_LABELS,
    format_amount,
    format_change,
    variant_letter,
    variant_title,
)
from matchmaker.simulator.report.summary import most_delayed_user
from matchmaker.simulator.study import POOL, Comparison, Scope

# The figures of each user and group: as columns if there is one variant, and as a table each if there are several.
_WORK_COLUMNS: Final = {
    "completed_jobs": "completed",
    "goodput_core_hours": "goodput",
    "badput_core_hours": "badput",
    "evictions": "evictions",
    "repeatedly_evicted_jobs": "repeats",
}
_WAIT_COLUMNS: Final = {
    "wait_p50_seconds": "median",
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

_WORK_KEY: Final = "Goodput and badput are in core-hours. Repeats are jobs evicted twice or more."
_WAIT_KEY: Final = "90th and 99th are percentiles of the wait. Due is what fair share would give."
_POOL_KEY: Final = (
    "Goodput is work that was completed or checkpointed. Badput is work that evictions threw away. "
    "A slot is taken back when an evicted user evicts the one who took it."
)
_NOISE_KEY: Final = "A change with ~ may be noise: its 95% interval includes zero."


class ReportTable(NamedTuple):
    """A table ready to print, and the `key` that explains its words and marks.

    A heading that ends in `>` marks a column of numbers, to be aligned right.
    """

    title: str
    headings: list[str]
    rows: list[list[str]]
    key: str = ""


class _LabelledFigure(NamedTuple):
    label: str
    figure: str
    scope: Scope = POOL


def figure_tables(comparison: Comparison, others: Sequence[int], max_rows: int) -> list[ReportTable]:
    """Return the figures of the pool, of its largest users, and of its largest groups if there are several.

    They are the baseline's, beside those of the variants whose indices are in `others`.
    """
    tables = [_pool_table(comparison, others)]
    tables += _tables_by(comparison, others, "user", comparison.scopes("users"), max_rows)
    if len(groups := comparison.scopes("groups")) > 1:
        tables += _tables_by(comparison, others, "group", groups, max_rows)
    return tables


def _pool_table(comparison: Comparison, others: Sequence[int]) -> ReportTable:
    """Return the whole pool's figures. A detail that is zero under every variant is left out."""
    details = {
        "badput_core_hours": {
            "earlier_badput_core_hours": "  from before the snapshot",
            "running_core_hours": "unfinished, core-hours",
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
    key = f"{_POOL_KEY} {_NOISE_KEY}" if others and len(comparison.seeds) > 1 else _POOL_KEY
    return _side_by_side(comparison, others, "The pool", "figure", rows)._replace(key=key)


def trade_off_table(comparison: Comparison) -> ReportTable:
    """Return each variant's badput beside its waits, from the least badput to the most."""
    variants = range(len(comparison.variants))
    columns = [
        _LabelledFigure("badput, core-hours>", "badput_core_hours"),
        _LabelledFigure("mean wait>", "wait_mean_seconds"),
    ]
    key = "A config has a * if no other beats it on both badput and mean wait."
    if user := most_delayed_user(comparison, variants[1:]):
        columns.append(_LabelledFigure("most delayed user>", "wait_mean_seconds", user))
        key += f" The last column is the mean wait of {user.name}, which grows most against A."
    amounts = [
        [format_amount(figure, cell.value) for cell in comparison.cells(figure, scope)]
        for _, figure, scope in columns
    ]
    badput, unbeaten = comparison.cells("badput_core_hours"), comparison.unbeaten()
    rows = [
        [
            variant_title(comparison, variant),
            *(column[variant] for column in amounts),
            "*" if unbeaten[variant] else "",
        ]
        for variant in sorted(variants, key=lambda variant: badput[variant].mean)
    ]
    headings = ["config", *(column.label for column in columns), ""]
    return ReportTable("Badput against waiting, from the least badput to the most", headings, rows, key)


def _tables_by(
    comparison: Comparison, others: Sequence[int], noun: str, scopes: list[Scope], max_rows: int
) -> list[ReportTable]:
    """Return the tables whose rows are users or groups, ordered by the share that they received or were due."""

    def largest_share(scope: Scope) -> float:
        cells = comparison.cells("share_received", scope) + comparison.cells("share_due", scope)
        return max(cell.mean for cell in cells)

    if not scopes:
        return []
    shown = sorted(scopes, key=largest_share, reverse=True)[:max_rows]
    subject = f"{noun} (the {max_rows} largest of {len(scopes):,})" if len(scopes) > max_rows else noun
    if others:
        return [
            _side_by_side(
                comparison,
                others,
                f"{title}, by {subject}",
                noun,
                [_LabelledFigure(scope.name, figure, scope) for scope in shown],
            )
            for figure, title in _SIDE_BY_SIDE_TITLES.items()
        ]
    return [
        ReportTable(
            f"{title}, by {subject}",
            [noun, *(f"{label}>" for label in columns.values())],
            [
                [
                    scope.name,
                    *(format_amount(name, comparison.cells(name, scope)[0].value) for name in columns),
                ]
                for scope in shown
            ],
            key,
        )
        for title, columns, key in (
            ("Work", _WORK_COLUMNS, _WORK_KEY),
            ("Wait and share of the pool", _WAIT_COLUMNS, _WAIT_KEY),
        )
    ]


def _side_by_side(
    comparison: Comparison, others: Sequence[int], title: str, corner: str, figures: Sequence[_LabelledFigure]
) -> ReportTable:
    """Return a table with a column for the baseline, and for each of the other variants its value and its change."""
    headings = [corner, "A>" if others else "value>"]
    for letter in map(variant_letter, others):
        headings += [f"{letter}>", f"{letter} - A>"]
    rows = []
    for label, figure, scope in figures:
        cells = comparison.cells(figure, scope)
        row = [label, format_amount(figure, cells[0].value)]
        for variant in others:
            row += [format_amount(figure, cells[variant].value), format_change(figure, cells[variant])]
        rows.append(row)
    return ReportTable(title, headings, rows)

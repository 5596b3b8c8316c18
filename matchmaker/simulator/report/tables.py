"""Lays out a comparison's figures as tables of text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from matchmaker.simulator.report.labels import (
    FIGURE_LABELS,
    format_amount,
    format_change,
    scope_title,
    variant_letter,
)
from matchmaker.simulator.study import POOL, Comparison, Scope

# The figures of each user and group: as columns if there is one variant, and as a table each if there are several.
_WORK_COLUMNS: Final = {
    "completed_jobs": "completed",
    "goodput_core_hours": "goodput",
    "badput_core_hours": "badput",
    "draining_badput_core_hours": "by drains",
    "evictions": "evictions",
    "repeatedly_evicted_jobs": "repeats",
}
_WAIT_COLUMNS: Final = {
    "wait_mean_seconds": "mean",
    "wait_p50_seconds": "median",
    "wait_p90_seconds": "90th",
    "wait_p99_seconds": "99th",
}
_SHARE_COLUMNS: Final = {
    "share_received": "cores",
    "share_due": "due",
    "share_of_memory": "memory",
    "share_of_gpus": "GPUs",
}
_SIDE_BY_SIDE_TITLES: Final = {
    "wait_mean_seconds": "Mean wait",
    "badput_core_hours": "Badput in core-hours",
    "draining_badput_core_hours": "Badput from drains in core-hours",
    "share_received": "Share of the pool",
    "share_of_memory": "Share of the memory",
    "share_of_gpus": "Share of the GPUs",
}
_SIZES_OF_THE_POOL: Final = {
    "machines": "machines",
    "cores": "cores",
    "memory_gib": "memory, GiB",
    "gpus": "GPUs",
}
_LEFT_OUT_IF_ZERO: Final = frozenset(
    """memory_utilisation gpu_utilisation draining_lost_core_hours draining_badput_core_hours
    share_of_memory share_of_gpus""".split()
)

_WORK_KEY: Final = "Goodput and badput are in core-hours. Repeats are jobs evicted twice or more."
_WAIT_KEY: Final = "90th and 99th are percentiles of the wait."
_SHARE_KEY: Final = "Due is the share of the cores that fair share would give."
_POOL_KEY: Final = (
    "Goodput is work that was completed or checkpointed. Badput is work that evictions threw away. "
    "A slot is taken back when an evicted user evicts the one who took it."
)
_STRANDED_KEY: Final = "Stranded cores would do for a waiting job, but for want of memory."
_STACKED_KEY: Final = "Under each value is its change from A."
_NOISE_KEY: Final = "A change with ~ may be noise: its 95% interval includes zero."


class ReportTable(NamedTuple):
    """A table ready to print, and the `key` that explains its words and marks.

    A heading that ends in `>` marks a column of numbers, to be aligned right.
    """

    title: str
    headings: list[str]
    rows: list[list[str]]
    key: str = ""


class _Row(NamedTuple):
    label: str
    figure: str
    scope: Scope = POOL


def figure_tables(
    comparison: Comparison, others: Sequence[int], max_rows: int, *, stacked: bool = False
) -> list[ReportTable]:
    """Return the figures of the pool, of its largest users, and of its largest groups if there are several.

    They are the baseline's, beside those of the variants whose indices are in `others`. If `stacked`, a change is
    the second line of its value's cell, and not a column of its own.
    """
    layout = _Layout(comparison, others, max_rows, stacked)
    tables = [
        layout.pool_table(),
        *layout.waits_by_size("size of job", comparison.scopes("pool", by_size=True)),
    ]
    tables += layout.tables_by("user")
    if len(comparison.scopes("groups")) > 1:
        tables += layout.tables_by("group")
    return tables


@dataclass(frozen=True)
class _Layout:
    comparison: Comparison
    others: Sequence[int]
    max_rows: int
    stacked: bool

    def pool_table(self) -> ReportTable:
        """Return the whole pool's figures. A detail that is zero under every variant is left out."""
        comparison = self.comparison
        details = {
            "draining_lost_core_hours": {
                "draining_idle_core_hours": "  idle",
                "draining_badput_core_hours": "  badput",
                "drains": "drains begun",
            },
            "badput_core_hours": {
                "earlier_badput_core_hours": "  from before the snapshot",
                "running_core_hours": "unfinished, core-hours",
                "idle_core_hours": "idle, core-hours",
                "stranded_core_hours": "  stranded",
            },
            "evictions": {
                name: f"  by {name.removeprefix('preemptions_').replace('_', ' ')}"
                for name in comparison.figure_names()
                if name.startswith("preemptions_")
            },
            "waiting_jobs": {"held_or_removed_jobs": "jobs held or removed"},
        }
        rows = [
            _Row(label, figure)
            for figure, label in _SIZES_OF_THE_POOL.items()
            if any(cell.mean_change for cell in comparison.cells(figure))
        ]
        for figure, label in FIGURE_LABELS.items():
            if self._is_shown(figure):
                rows.append(_Row(f"{label}, core-hours" if figure.endswith("_core_hours") else label, figure))
            rows += [
                _Row(text, name)
                for name, text in details.get(figure, {}).items()
                if self._is_ever_nonzero(name)
            ]
        keys = [_POOL_KEY]
        if self._is_ever_nonzero("stranded_core_hours"):
            keys.append(_STRANDED_KEY)
        if self.others and self.stacked:
            keys.append(_STACKED_KEY)
        if self.others and len(comparison.seeds) > 1:
            keys.append(_NOISE_KEY)
        return self._side_by_side("The pool", "figure", rows)._replace(key=" ".join(keys))

    def tables_by(self, noun: str) -> Iterator[ReportTable]:
        """Yield the tables whose rows are users or groups, ordered by the share that they received or were due."""
        scopes = self.comparison.scopes(f"{noun}s")
        if not scopes:
            return
        shown = sorted(scopes, key=self._largest_share, reverse=True)[: self.max_rows]
        subject = (
            f"{noun} (the {self.max_rows} largest of {len(scopes):,})" if len(scopes) > len(shown) else noun
        )
        if self.others:
            for figure in filter(self._is_ever_nonzero, _SIDE_BY_SIDE_TITLES):
                rows = [_Row(scope.name, figure, scope) for scope in shown]
                yield self._side_by_side(f"{_SIDE_BY_SIDE_TITLES[figure]}, by {subject}", noun, rows)
        else:
            names = {scope: scope.name for scope in shown}
            yield self._columns(f"Work, by {subject}", noun, names, _WORK_COLUMNS, _WORK_KEY)
            yield self._columns(f"Wait, by {subject}", noun, names, _WAIT_COLUMNS, _WAIT_KEY)
            yield self._columns(f"Share of the pool, by {subject}", noun, names, _SHARE_COLUMNS, _SHARE_KEY)
        if len(scopes) > 1:
            yield from self.waits_by_size(f"{noun} and size", self._sizes_of(shown))

    def _sizes_of(self, owners: Sequence[Scope]) -> list[Scope]:
        """Return the sizes of job of those users or groups that have several."""
        sizes = self.comparison.scopes(owners[0].kind, by_size=True)
        counts = Counter(scope.name for scope in sizes)
        place = {owner.name: index for index, owner in enumerate(owners) if counts[owner.name] > 1}
        return sorted((scope for scope in sizes if scope.name in place), key=lambda scope: place[scope.name])

    def waits_by_size(self, noun: str, scopes: Sequence[Scope]) -> Iterator[ReportTable]:
        if len(scopes) < 2:
            return
        labels = {scope: scope_title(scope).removeprefix("group ") for scope in scopes[: self.max_rows]}
        subject = (
            f"{noun} (the first {len(labels)} of {len(scopes):,})" if len(scopes) > len(labels) else noun
        )
        if self.others:
            rows = [_Row(label, "wait_mean_seconds", scope) for scope, label in labels.items()]
            yield self._side_by_side(f"Mean wait, by {subject}", noun, rows)
        else:
            yield self._columns(
                f"Wait, by {subject}", noun, labels, {"jobs": "jobs", **_WAIT_COLUMNS}, _WAIT_KEY
            )

    def _is_ever_nonzero(self, figure: str) -> bool:
        return any(cell.mean for cell in self.comparison.cells(figure))

    def _is_shown(self, figure: str) -> bool:
        return figure not in _LEFT_OUT_IF_ZERO or self._is_ever_nonzero(figure)

    def _largest_share(self, scope: Scope) -> float:
        return max(
            cell.mean
            for name in ("share_received", "share_due")
            for cell in self.comparison.cells(name, scope)
        )

    def _columns(
        self, title: str, corner: str, labels: Mapping[Scope, str], columns: Mapping[str, str], key: str
    ) -> ReportTable:
        """Return a table of the baseline, with a row for each scope and a column for each figure."""
        figures = list(filter(self._is_shown, columns))
        rows = [
            [
                label,
                *(format_amount(figure, self.comparison.cells(figure, scope)[0].value) for figure in figures),
            ]
            for scope, label in labels.items()
        ]
        return ReportTable(title, [corner, *(f"{columns[figure]}>" for figure in figures)], rows, key)

    def _side_by_side(self, title: str, corner: str, figures: Sequence[_Row]) -> ReportTable:
        """Return a table with the baseline's value of each figure, and each other variant's value and change."""
        headings = [corner, "A>" if self.others else "value>"]
        for letter in map(variant_letter, self.others):
            headings += [f"{letter}>"] if self.stacked else [f"{letter}>", f"{letter} - A>"]
        rows = []
        for label, figure, scope in figures:
            cells = self.comparison.cells(figure, scope)
            row = [label, format_amount(figure, cells[0].value)]
            for variant in self.others:
                pair = [format_amount(figure, cells[variant].value), format_change(figure, cells[variant])]
                row += ["\n".join(pair)] if self.stacked else pair
            rows.append(row)
        return ReportTable(title, headings, rows)

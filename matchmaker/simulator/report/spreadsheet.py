"""Writes results as CSV, in which a spreadsheet takes no name for a formula."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence

from classad._support import inert
from classad.cli import printable
from matchmaker.simulator.study import POOL, Comparison


def _inert(cell: object) -> object:
    return inert(printable(cell)) if isinstance(cell, str) else cell


def _csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    # Every name is quoted, since some locales split cells at a semicolon.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def run_as_csv(run: Comparison) -> str:
    """Return a row for the pool, each user and each group, and a column for each figure."""
    names = run.figure_names()
    values = {(scope, name): cell.value and cell.value.mean for scope, name, (cell,) in run.rows()}
    rows = [
        [scope.kind.removesuffix("s"), scope.name, *(values.get((scope, name)) for name in names)]
        for scope in (POOL, *run.scopes("users"), *run.scopes("groups"))
    ]
    return _csv([["scope", "name", *names], *rows])


def comparison_as_csv(comparison: Comparison) -> str:
    """Return a row for each figure of each scope under each config."""
    rows = []
    for scope, figure, cells in comparison.rows():
        for variant, (value, change) in zip(comparison.variants, cells, strict=True):
            labels = [variant.name, scope.kind.removesuffix("s"), scope.name, figure]
            mean = [value.mean, value.margin] if value else [None, None]
            difference = [change.mean, change.margin, change.verdict] if change else [None, None, None]
            rows.append([*labels, *mean, *difference])
    return _csv(["config scope name figure mean margin change change_margin verdict".split(), *rows])

"""Writes results as CSV, in which a spreadsheet takes no name for a formula."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence

from classad._support import inert
from classad.cli import printable
from matchmaker.simulator.study import Comparison, Scope


def _inert(cell: object) -> object:
    return inert(printable(cell)) if isinstance(cell, str) else cell


def _csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    # Every name is quoted, since some locales split cells at a semicolon.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _labels(scope: Scope) -> list[str]:
    """Return the cells `scope` and `name`. A size is a scope of its own, so that a sum counts no job twice."""
    kind = scope.kind.removesuffix("s")
    return [f"{kind} by size" if scope.size else kind, scope.name]


def run_as_csv(run: Comparison) -> str:
    """Return a row for the pool, each user and each group, and for each size of their jobs. A column is a figure."""
    values: dict[Scope, dict[str, float | None]] = {}
    for scope, name, (cell,) in run.rows():
        values.setdefault(scope, {})[name] = cell.value.mean if cell.value else None
    names = list(dict.fromkeys(name for figures in values.values() for name in figures))
    rows = [[*_labels(scope), *map(figures.get, names), scope.size] for scope, figures in values.items()]
    return _csv([["scope", "name", *names, "size"], *rows])


def comparison_as_csv(comparison: Comparison) -> str:
    """Return a row for each figure of each scope under each config."""
    rows = []
    for scope, figure, cells in comparison.rows():
        for variant, (value, change) in zip(comparison.variants, cells, strict=True):
            labels = [variant.name, *_labels(scope), figure]
            mean = [value.mean, value.margin] if value else [None, None]
            difference = [change.mean, change.margin, change.verdict] if change else [None, None, None]
            rows.append([*labels, *mean, *difference, scope.size])
    return _csv(["config scope name figure mean margin change change_margin verdict size".split(), *rows])

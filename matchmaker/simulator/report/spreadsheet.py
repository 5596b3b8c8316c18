"""Results as CSV in which no name is a formula."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence

from matchmaker.simulator.study.comparison import POOL, Comparison


def _as_text(cell: object) -> object:
    """A spreadsheet computes a cell that begins with one of these, even after blanks, but not after `'`."""
    if not isinstance(cell, str):
        return cell
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _csv(rows: Iterable[Sequence[object]]) -> str:
    # Every name is quoted, since some locales split cells at a semicolon.
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def run_as_csv(run: Comparison) -> str:
    """A row for the pool, each user and each group, and a column for each figure."""
    names = run.figure_names()
    values = {(scope, name): cell.value and cell.value.mean for scope, name, (cell,) in run.rows()}
    rows = [
        [scope.kind.removesuffix("s"), scope.name, *(values.get((scope, name)) for name in names)]
        for scope in (POOL, *run.scopes("users"), *run.scopes("groups"))
    ]
    return _csv([["scope", "name", *names], *rows])


def comparison_as_csv(comparison: Comparison) -> str:
    """A row for each figure of each scope under each config."""
    rows = [
        [variant.name, scope.kind.removesuffix("s"), scope.name, figure, *(value or (None, None))]
        + ([*change, change.verdict] if change else [None] * 3)
        for scope, figure, cells in comparison.rows()
        for variant, (value, change) in zip(comparison.variants, cells, strict=True)
    ]
    return _csv(["config scope name figure mean margin change change_margin verdict".split(), *rows])

"""Renders a simulation or a comparison as one self-contained HTML page. This needs the `report` extra."""

from __future__ import annotations

from importlib import resources
from typing import Final

import jinja2

from classad.cli import printable
from matchmaker.lint import lint_config
from matchmaker.simulator.report.charts import COLOURS, ReportCharts
from matchmaker.simulator.report.labels import variant_title
from matchmaker.simulator.report.summary import assumptions_and_skips, headline, verdict
from matchmaker.simulator.report.tables import figure_tables, trade_off_table
from matchmaker.simulator.study import Comparison

_MAX_TABLE_ROWS: Final = 200


def report_html(comparison: Comparison) -> str:
    """Return the page: verdicts, charts, the linter's findings on each config, tables and assumptions."""
    several = len(comparison.variants) > 1
    configs = [
        {
            "name": variant_title(comparison, index) if several else variant.name,
            "colour": COLOURS[index] if index < len(COLOURS) else None,
            "verdict": verdict(comparison, index),
            "findings": lint_config(variant.config).findings,
        }
        for index, variant in enumerate(comparison.variants)
    ]
    tables = [trade_off_table(comparison)] if several else []
    tables += figure_tables(comparison, range(1, len(comparison.variants)), _MAX_TABLE_ROWS)
    environment = jinja2.Environment(
        autoescape=True, finalize=_with_visible_text, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        title="Policies compared" if several else "A simulated pool",
        headline=headline(comparison),
        configs=configs,
        panels=ReportCharts(comparison).panels(),
        tables=tables,
        assumptions=assumptions_and_skips(comparison),
    )
    return page.lstrip()


def _with_visible_text(value: object) -> object:
    """Spell out what a plain string has that cannot be printed. Markup, a subclass of `str`, stays as it is."""
    if type(value) is not str or value.isprintable():
        return value
    return printable(value, keep="\n")

"""Renders a simulation or a comparison as one self-contained HTML page. This needs the `report` extra."""

from __future__ import annotations

from importlib import resources
from typing import Final

import jinja2

from classad.cli import printable
from matchmaker.simulator.report.back_test import BackTest
from matchmaker.simulator.report.charts import ReportCharts
from matchmaker.simulator.report.drawing import variant_colours
from matchmaker.simulator.report.findings import shared_findings
from matchmaker.simulator.report.labels import variant_title
from matchmaker.simulator.report.ranking import trade_off_table
from matchmaker.simulator.report.summary import assumptions_and_skips, headline, verdict
from matchmaker.simulator.report.tables import figure_tables
from matchmaker.simulator.report.trade_off_chart import trade_off_panel
from matchmaker.simulator.report.winner import decision_sentences
from matchmaker.simulator.study import Comparison

_MAX_TABLE_ROWS: Final = 200
_VARIANTS_BESIDE_THE_BASELINE: Final = 7  # as many columns as fit in 1,280 pixels


def report_html(comparison: Comparison) -> str:
    """Return the page: the decision, each variant's verdict, charts, the linter's findings, tables and assumptions."""
    count, colours = len(comparison.variants), variant_colours(comparison)
    several = count > 1
    configs = [
        {
            "name": variant_title(comparison, index) if several else variant.name,
            "colour": colours.get(index),
            "verdict": verdict(comparison, index, _MAX_TABLE_ROWS),
        }
        for index, variant in enumerate(comparison.variants)
    ]
    step = _VARIANTS_BESIDE_THE_BASELINE
    tables = [
        table
        for first in range(1, max(2, count), step)
        for table in figure_tables(
            comparison, range(first, min(count, first + step)), _MAX_TABLE_ROWS, stacked=True
        )
    ]
    back_test = BackTest.of(comparison)
    environment = jinja2.Environment(
        autoescape=True, finalize=_with_visible_text, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        title="Policies compared" if several else "A simulated pool",
        headline=headline(comparison),
        decision=decision_sentences(comparison),
        trade_off=several and trade_off_panel(comparison),
        ranking=several and trade_off_table(comparison),
        back_test=back_test and (list(back_test.sentences()), back_test.table(_MAX_TABLE_ROWS)),
        configs=configs,
        findings=shared_findings(comparison),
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

"""Presents the results of a simulation or a comparison.

`summary` has the sentences and `tables` the tables, for the terminal and the page alike; `labels` has the
names and units that both use. `spreadsheet` writes CSV. `page` and `charts` make the HTML report, and only
they need the `report` extra. Everything takes a `Comparison`: for one run, `Comparison([variant], [[outcome]])`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.simulator.report.labels import variant_title
from matchmaker.simulator.report.spreadsheet import comparison_as_csv, run_as_csv
from matchmaker.simulator.report.summary import assumptions_and_skips, headline, verdict
from matchmaker.simulator.report.tables import figure_tables, trade_off_table

if TYPE_CHECKING:
    from matchmaker.simulator.report.page import report_html
else:
    __getattr__ = lazy_exports(__name__, {"page": "report_html"})

__all__ = [
    "assumptions_and_skips",
    "comparison_as_csv",
    "figure_tables",
    "headline",
    "report_html",
    "run_as_csv",
    "trade_off_table",
    "variant_title",
    "verdict",
]

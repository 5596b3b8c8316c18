"""Presents the results of a simulation or a comparison.

`winner`, `summary` and `changes` have the sentences, `ranking` and `tables` the tables, and `back_test` some of each,
for the terminal and the page alike; `labels` has the names and units that all use. `spreadsheet` writes CSV. `page`
makes the HTML report, with the linter's `findings` and the pictures of `charts`, `trade_off_chart` and `drawing`;
only it needs the `report` extra. Everything takes a `Comparison`: for one run,
`Comparison([variant], [[outcome]])`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.simulator.report.back_test import BackTest
from matchmaker.simulator.report.labels import variant_title
from matchmaker.simulator.report.ranking import trade_off_table
from matchmaker.simulator.report.spreadsheet import comparison_as_csv, run_as_csv
from matchmaker.simulator.report.summary import assumptions_and_skips, headline, verdict
from matchmaker.simulator.report.tables import figure_tables
from matchmaker.simulator.report.winner import decision_sentences

if TYPE_CHECKING:
    from matchmaker.simulator.report.page import report_html
else:
    __getattr__ = lazy_exports(__name__, {"page": "report_html"})

__all__ = [
    "BackTest",
    "assumptions_and_skips",
    "comparison_as_csv",
    "decision_sentences",
    "figure_tables",
    "headline",
    "report_html",
    "run_as_csv",
    "trade_off_table",
    "variant_title",
    "verdict",
]

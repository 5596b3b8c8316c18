"""Prints the results of `simulate` and `compare`, and writes their HTML report."""

from __future__ import annotations

import importlib.util
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

import click

from classad._support import install_command, replacing
from classad.cli import BadInput, print_list, print_paragraph, print_titled_table
from matchmaker.cli.cycle_report import print_assumptions
from matchmaker.simulator import Comparison
from matchmaker.simulator.report import (
    BackTest,
    assumptions_and_skips,
    decision_sentences,
    figure_tables,
    headline,
    trade_off_table,
    variant_title,
    verdict,
)

_MAX_TABLE_ROWS: Final = 20
_MAX_VARIANTS_IN_FULL: Final = 4


def print_summary(comparison: Comparison) -> None:
    """Print the decision, the verdict on each variant, a back-test, the tables, and what was assumed."""
    count = len(comparison.variants)
    print_paragraph(headline(comparison))
    for index, sentence in enumerate(decision_sentences(comparison)):
        if index:
            print_paragraph(sentence, "  - ")
        else:
            click.echo()
            print_paragraph(sentence, bold=True)
    for variant in range(count):
        click.echo()
        if count > 1:
            role = "against A" if variant else "the baseline"
            print_paragraph(f"{variant_title(comparison, variant)} ({role})", bold=True)
        for sentence in verdict(comparison, variant):
            print_paragraph(sentence, "  - " if count > 1 else "")
    if count > 1:
        print_titled_table(*trade_off_table(comparison))
    if back_test := BackTest.of(comparison):
        print_list("Back-test", list(back_test.sentences()))
        print_titled_table(*back_test.table(_MAX_TABLE_ROWS))
    if count > _MAX_VARIANTS_IN_FULL:
        click.echo("\nFor every figure of each config, add --report FILE.html or --format csv.")
    else:
        # A terminal has room for only one variant beside the baseline.
        for others in [[variant] for variant in range(1, count)] or [[]]:
            for table in figure_tables(comparison, others, _MAX_TABLE_ROWS):
                print_titled_table(*table)
    print_assumptions(assumptions_and_skips(comparison))


def check_report_path(path: Path | None) -> None:
    """Refuse a `--report` that could not be written. Call this before the runs, which may be long."""
    if path is None:
        return
    if not all(map(importlib.util.find_spec, ("matplotlib", "jinja2"))):
        raise BadInput(f"--report needs matplotlib and Jinja2: {install_command('report')}")
    if path.is_dir():
        raise BadInput(f"--report: {path} is a folder")
    if path.is_file() or not path.exists():  # a device or a pipe is written in place
        folder = path.resolve().parent
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            raise BadInput(f"{path}: there is no folder {folder} that can be written to") from None


@contextmanager
def report_written_afterwards(path: Path | None, comparison: Comparison) -> Iterator[None]:
    """Write the page after the block has printed the figures, even if their reader has gone, as `head` does."""
    try:
        yield
    finally:
        if path:
            _write_report(path, comparison)


def _write_report(path: Path, comparison: Comparison) -> None:
    from matchmaker.simulator.report import report_html

    page = report_html(comparison).encode()
    try:
        with replacing(path) as file:
            file.write(page)
    except OSError as error:
        with tempfile.NamedTemporaryFile(prefix="matchmaker-", suffix=".html", delete=False) as spare:
            spare.write(page)
        raise BadInput(f"{path}: {error.strerror}; the report is in {spare.name} instead") from None
    print_paragraph(f"Wrote {path}", err=True)

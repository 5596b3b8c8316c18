"""What `simulate` and `compare` share: their options, their inputs, and how they print."""

from __future__ import annotations

import dataclasses
import importlib.util
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import click

from classad import InputError
from classad._support import replacing
from classad.cli import BadInput, print_table, printable
from matchmaker.cli.snapshot_options import Command, read_snapshot, snapshot_options
from matchmaker.config import Config
from matchmaker.simulator import (
    MAX_HOURS,
    Comparison,
    Variant,
    Workload,
    parse_distribution,
    read_workload,
    swept,
)
from matchmaker.simulator.report import (
    assumptions_and_skips,
    headline,
    pool_table,
    share_tables,
    trade_off_table,
    variant_title,
    verdict,
)
from matchmaker.simulator.unread import unread_knobs
from matchmaker.snapshot import Snapshot

_MOST_ROWS = 20


def not_empty(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """An unset shell variable would otherwise pass for an option that was not given."""
    if value == "":
        raise click.BadParameter("it is empty")
    return value


def simulation_options(command: Command) -> Command:
    for add in (
        click.option("--format", "format", type=click.Choice(["text", "json", "csv"]), default="text"),
        click.option(
            "--report",
            type=click.Path(dir_okay=False, path_type=Path),
            metavar="FILE.html",
            help="Also write a page with charts.",
        ),
        click.option(
            "--seed", type=int, default=0, show_default=True, help="The same seed gives the same result."
        ),
        click.option(
            "--hours",
            type=click.FloatRange(0, MAX_HOURS, min_open=True),
            metavar="H",
            help="How long to run. [default: as the workload says, else 24]",
        ),
        click.option(
            "--run-time",
            metavar="DISTRIBUTION",
            help="Of the snapshot's jobs, such as 2h or 'exponential(30m)'. "
            "[default: as the workload says, else 'lognormal(1h, 1)']",
        ),
        click.option(
            "--workload",
            metavar="FILE",
            callback=not_empty,
            help="Jobs that arrive: condor_history's ads, SWF or TOML.",
        ),
        click.option(
            "--set",
            "settings",
            multiple=True,
            metavar="'KNOB = value'",
            help="As if the config ended with this line.",
        ),
        snapshot_options,
    ):
        command = add(command)
    return command


class Inputs(NamedTuple):
    snapshot: Snapshot
    variants: list[Variant]
    workload: Workload


def read_inputs(
    folder: str | None,
    configs: Sequence[str | None],
    settings: Sequence[str],
    workload: str | None,
    run_time: str | None,
    sweeps: Sequence[str] = (),
    **parts: Any,
) -> Inputs:
    """Among `configs`, None is the snapshot's own."""
    if "" in configs:
        raise BadInput("the name of a config is empty")
    snapshot = read_snapshot(folder, **parts)
    if parts.get("now") is None and "MyCurrentTime" not in snapshot.slots:
        click.echo(
            f"note: the slots have no MyCurrentTime; to repeat this run, give --now {snapshot.now}", err=True
        )
    variants = [
        Variant.of(path, Config.read(path, snapshot.dialect))
        if path
        else Variant("as it is", snapshot.config)
        for path in configs
    ]
    if settings:
        variants = [
            variant.with_lines(settings, "--set", None if path else "; ".join(settings))
            for variant, path in zip(variants, configs, strict=True)
        ]
    grid = swept(variants, sweeps)
    if sweeps and len(grid) == 1:
        grid.insert(0, variants[0])
    _check_names(grid, [path for path in configs if path])
    jobs = read_workload(workload) if workload else Workload()
    if run_time is not None:
        try:
            jobs = dataclasses.replace(jobs, run_time=parse_distribution(run_time))
        except InputError as error:
            raise BadInput(f"--run-time: {error.cause}") from None
    return Inputs(snapshot, grid, jobs)


def _check_names(variants: Sequence[Variant], files: Sequence[str]) -> None:
    """A site's file may well hold macros that nothing uses, but an option is there to change something."""
    unread = [[*unread_knobs(variant.config, ["--set", "--sweep", *files])] for variant in variants]
    for error in unread[0]:
        # A macro may serve only one of the configs.
        if error.file not in files and all(str(error) in map(str, others) for others in unread):
            raise error
    for text in dict.fromkeys(str(error) for errors in unread for error in errors if error.file in files):
        click.echo(f"warning: {printable(text)}", err=True)


def check_report(path: Path | None) -> None:
    """Before the runs, which may be long."""
    if path and not all(map(importlib.util.find_spec, ("matplotlib", "jinja2"))):
        raise BadInput("--report needs matplotlib and Jinja2: pip install 'classad-matchmaker[report]'")
    if path and path.is_dir():
        raise BadInput(f"--report: {path} is a folder")
    if path and (path.is_file() or not path.exists()):
        folder = path.resolve().parent
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            raise BadInput(f"{path}: there is no folder {folder} that can be written to") from None


@contextmanager
def reporting(path: Path | None, comparison: Comparison) -> Iterator[None]:
    """Writes the page after the figures are printed, even if their reader has gone, as `head` does."""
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
    click.echo(f"Wrote {path}", err=True)


def print_assumed(comparison: Comparison, err: bool = False) -> None:
    click.secho("Assumed", bold=True, err=err)
    for text in assumptions_and_skips(comparison):
        click.echo(f"  {printable(text)}", err=err)


def print_summary(comparison: Comparison) -> None:
    several = len(comparison.variants) > 1
    click.echo(headline(comparison))
    for at in range(len(comparison.variants)):
        click.echo()
        if several:
            role = "against A" if at else "the baseline"
            click.secho(printable(f"{variant_title(comparison, at)} ({role})"), bold=True)
        for sentence in verdict(comparison, at):
            click.echo("  " * several + printable(sentence))
    tables = [trade_off_table(comparison)] if several else []
    if len(comparison.variants) <= 4:  # more would not fit side by side
        tables += [pool_table(comparison), *share_tables(comparison, _MOST_ROWS)]
    for table in tables:
        click.secho(f"\n{table.title}", bold=True)
        print_table(table.headings, table.rows, indent=2)
    click.echo()
    print_assumed(comparison)

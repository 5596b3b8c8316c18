"""`matchmaker compare` simulates several policies and sets their figures side by side."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from classad.cli import counted, progress
from matchmaker.cli.cycle_report import print_assumptions
from matchmaker.cli.options import not_empty
from matchmaker.cli.simulation_options import read_inputs, simulation_options
from matchmaker.cli.simulation_report import (
    check_report_path,
    print_summary,
    report_written_afterwards,
)
from matchmaker.simulator import RunError, compare, dask_cluster, local_processes
from matchmaker.simulator.report import assumptions_and_skips, comparison_as_csv
from matchmaker.snapshot import Variant


@click.command("compare")
@click.argument("snapshot", required=False)
@click.argument("configs", nargs=-1, metavar="[A.conf B.conf ...]")
@simulation_options
@click.option(
    "--sweep", "sweeps", multiple=True, metavar="'KNOB=A,B,C'", help="Try each value. Several make a grid."
)
@click.option(
    "--seeds", type=click.IntRange(1, 1000), default=5, show_default=True, help="How many, from --seed up."
)
@click.option(
    "--processes", type=click.IntRange(1), metavar="N", help="Local ones. [default: one for each core]"
)
@click.option(
    "--dask",
    metavar="ADDRESS",
    callback=not_empty,
    help="Run on this Dask scheduler's workers instead.",
)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep finished runs here, to add seeds or configs later. [default: in the cache, until all are made]",
)
def command(
    snapshot: str | None,
    configs: tuple[str, ...],
    config: str | None,
    sweeps: tuple[str, ...],
    hours: float | None,
    seed: int,
    seeds: int,
    processes: int | None,
    dask: str | None,
    keep: Path | None,
    report: Path | None,
    format: str,
    **options: Any,
) -> None:
    """Simulate several configs on the same jobs and seeds, and say which differences are noise.

    Each config takes the place of the snapshot's, as with `simulate --config`, and the first is the baseline.
    One config, one swept value or --set alone is compared with the snapshot as it is. After an interruption, the
    same command goes on from the runs that had finished.
    """
    paths: list[str | None] = list(configs)
    if snapshot and options["slots"] and options["jobs"] and Path(snapshot).is_file():
        # The snapshot is given in parts, so the first argument is a config too.
        paths, snapshot = [snapshot, *paths], None
    if config is not None:
        paths.insert(0, config)
    only_settings = not paths and not sweeps
    if only_settings and not options["settings"]:
        raise click.UsageError("name the configs to compare, or give --set or --sweep")
    if len(paths) < (1 if sweeps else 2):
        paths.insert(0, None)  # the snapshot's own config is the baseline
    check_report_path(report)
    pool, variants, workload = read_inputs(snapshot, paths, sweeps=sweeps, **options)
    if only_settings:
        variants.insert(0, Variant.as_it_is(pool))
    try:
        with progress("Simulating") as bar:
            comparison = compare(
                pool,
                variants,
                workload,
                hours=hours,
                seeds=range(seed, seed + seeds),
                runner=dask_cluster(dask) if dask else local_processes(processes),
                keep=keep,
                progress=partial(bar, "runs"),
            )
    except (KeyboardInterrupt, RunError):
        click.echo("Any finished runs are kept, and the same command goes on from them.", err=True)
        raise
    if comparison.reused:
        click.echo(f"{counted(comparison.reused, 'run')} had been made before.", err=True)
    with report_written_afterwards(report, comparison):
        if format == "json":
            click.echo(json.dumps(comparison.as_dict()))
        elif format == "csv":
            click.echo(comparison_as_csv(comparison), nl=False)
            print_assumptions(assumptions_and_skips(comparison), err=True)
        else:
            print_summary(comparison)

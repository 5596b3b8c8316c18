"""`matchmaker compare` simulates several policies or pools, sets their figures side by side, and names the best."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from classad.cli import counted, print_list, progress
from matchmaker.cli.comparison_inputs import read_comparison
from matchmaker.cli.cycle_report import print_assumptions
from matchmaker.cli.options import not_empty
from matchmaker.cli.simulation_options import simulation_options
from matchmaker.cli.simulation_report import (
    check_report_path,
    print_summary,
    report_written_afterwards,
)
from matchmaker.cli.warnings_report import print_note
from matchmaker.simulator import (
    DEFAULT_POINTS,
    Goal,
    RunError,
    compare,
    dask_cluster,
    local_processes,
    search,
)
from matchmaker.simulator.report import assumptions_and_skips, comparison_as_csv, decision_sentences
from matchmaker.snapshot import Range, parse_sweeps


@click.command("compare")
@click.argument("words", nargs=-1, metavar="[SNAPSHOT] [A.conf B.conf MACHINES.toml ...]")
@simulation_options
@click.option(
    "--sweep",
    "sweeps",
    multiple=True,
    metavar="'KNOB=A,B,C'",
    help="Try each value; several make a grid. KNOB may be a count of machines, as gpu.count. "
    "With --minimize, a range KNOB=LOW..HIGH[:STEP] is searched.",
)
@click.option(
    "--minimize", metavar="EXPR", help="Name the config with the least of this, such as badput_core_hours."
)
@click.option(
    "--subject-to",
    "bounds",
    multiple=True,
    metavar="EXPR",
    help="Among those that meet this, such as 'wait_p90_seconds < 600'.",
)
@click.option(
    "--budget",
    type=click.IntRange(1),
    metavar="RUNS",
    help=f"The most that a search may make. [default: {DEFAULT_POINTS} for each seed]",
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
    words: tuple[str, ...],
    sweeps: tuple[str, ...],
    minimize: str | None,
    bounds: tuple[str, ...],
    budget: int | None,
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
    """Simulate several configs or pools on the same jobs and seeds, and say which differences are noise.

    Each config takes the place of the snapshot's, as with `simulate --config`, and the first is the baseline.
    A .toml file adds or removes machines, and is compared with the pool as it is. So is one config, one swept
    value, or --set, --machines or --remove-machines alone. After an interruption, the same command goes on from
    the runs that had finished.
    """
    if bounds and minimize is None:
        raise click.UsageError("--subject-to goes with --minimize")
    goal = None if minimize is None else Goal(minimize, bounds)
    axes = zip(sweeps, parse_sweeps(list(sweeps)), strict=True)
    ranges = [sweep for sweep, axis in axes if goal and isinstance(axis, Range)]
    if budget is not None and not ranges:
        raise click.UsageError("--budget goes with --minimize and a range, such as --sweep 'KNOB=0..7200'")
    check_report_path(report)
    listed = [sweep for sweep in sweeps if sweep not in ranges]
    pool, variants, workload = read_comparison(words, listed, is_search=bool(ranges), **options)
    waiting = partial(print_note, f"waiting: the Dask scheduler at {dask} has no worker")
    try:
        with progress("Simulating") as bar:
            how: dict[str, Any] = {
                "hours": hours,
                "seeds": range(seed, seed + seeds),
                "runner": dask_cluster(dask, waiting) if dask else local_processes(processes),
                "keep": keep,
                "progress": partial(bar, "runs"),
            }
            if goal and ranges:
                comparison = search(pool, variants, ranges, goal, workload, budget=budget, **how)
            else:
                comparison = compare(pool, variants, workload, goal=goal, **how)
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
            print_list("Decision", decision_sentences(comparison) if goal else [], err=True)
            print_assumptions(assumptions_and_skips(comparison), err=True)
        else:
            print_summary(comparison)

"""`matchmaker simulate` runs a snapshot's pool forward under one policy."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from classad._support import gc_infrequent
from classad.cli import progress
from matchmaker.cli.cycle_report import print_assumptions
from matchmaker.cli.simulation_options import outage, read_inputs, simulation_options
from matchmaker.cli.simulation_report import (
    check_report_path,
    print_summary,
    report_written_afterwards,
)
from matchmaker.cli.snapshot_options import machine_changes, variants_to_try
from matchmaker.simulator import GC_THRESHOLD, Comparison, simulate
from matchmaker.simulator.report import assumptions_and_skips, run_as_csv


@click.command("simulate")
@click.argument("snapshot", required=False)
@simulation_options
@gc_infrequent(GC_THRESHOLD, until_exit=True)
def command(
    snapshot: str | None,
    machine_files: tuple[str, ...],
    removals: tuple[str, ...],
    remove_at: int | None,
    restore_at: int | None,
    settings: tuple[str, ...],
    hours: float | None,
    seed: int,
    report: Path | None,
    format: str,
    **options: Any,
) -> None:
    """Run a pool forward on a virtual clock: how much work is thrown away, and who waits.

    SNAPSHOT is a folder with slots.ads and jobs.ads, and optionally priorities.ads and condor_config.
    It is not needed with --machines, nor with an SWF trace whose header describes its machine.
    A startd knob in --config or --set, such as RANK, replaces that attribute on the slots.
    $(RANK) in its value is each slot's own.
    """
    check_report_path(report)
    machines = machine_changes(machine_files, removals, outage(removals, remove_at, restore_at))
    pool, machines, workload, config = read_inputs(snapshot, machines, **options)
    variants = variants_to_try(pool, [config], settings, user="simulator", machines=machines)
    with progress("Simulating") as bar:
        outcome = simulate(
            pool, variants[0], workload, hours=hours, seed=seed, progress=partial(bar, "the pool")
        )
    run = Comparison(variants, [[outcome]])
    with report_written_afterwards(report, run):
        if format == "json":
            click.echo(json.dumps(outcome.as_dict()))
        elif format == "csv":
            click.echo(run_as_csv(run), nl=False)
            print_assumptions(assumptions_and_skips(run), err=True)
        else:
            print_summary(run)

"""The options that `simulate` and `compare` share, and the inputs that those name."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from classad import InputError
from classad.cli import BadInput
from matchmaker.cli.options import not_empty, option_group
from matchmaker.cli.snapshot_options import read_snapshot, set_option, snapshot_options, variants_to_try
from matchmaker.cli.warnings_report import print_note
from matchmaker.simulator import MAX_HOURS, Workload, parse_distribution, read_workload
from matchmaker.snapshot import Snapshot, Variant

simulation_options = option_group(
    snapshot_options,
    set_option,
    click.option(
        "--workload",
        metavar="FILE",
        callback=not_empty,
        help="Jobs that arrive: condor_history's ads, SWF or TOML.",
    ),
    click.option(
        "--run-time",
        metavar="DISTRIBUTION",
        help="Of the snapshot's jobs, such as 2h or 'exponential(30m)'. "
        "[default: as the workload says, else 'lognormal(1h, 1)']",
    ),
    click.option(
        "--hours",
        type=click.FloatRange(0, MAX_HOURS, min_open=True),
        metavar="H",
        help="How long to run. [default: as the workload says, else 24]",
    ),
    click.option(
        "--seed", type=int, default=0, show_default=True, help="The same seed gives the same result."
    ),
    click.option(
        "--report",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE.html",
        help="Also write a page with charts.",
    ),
    click.option("--format", "format", type=click.Choice(["text", "json", "csv"]), default="text"),
)


class SimulationInputs(NamedTuple):
    """The pool, the policies to try on it, and the jobs that arrive."""

    snapshot: Snapshot
    variants: list[Variant]
    workload: Workload


def read_inputs(
    folder: str | None,
    configs: Sequence[str | None],
    *,
    settings: Sequence[str],
    workload: str | None,
    run_time: str | None,
    sweeps: Sequence[str] = (),
    **parts: Any,
) -> SimulationInputs:
    """Read all that the options name. Among `configs`, None stands for the snapshot's own."""
    snapshot = read_snapshot(folder, **parts)
    if parts.get("now") is None and "MyCurrentTime" not in snapshot.slots:
        print_note(f"the slots have no MyCurrentTime; to repeat this run, give --now {snapshot.now}")
    variants = variants_to_try(snapshot, configs, settings, sweeps, user="simulator")
    return SimulationInputs(snapshot, variants, _read_workload(workload, run_time))


def _read_workload(path: str | None, run_time: str | None) -> Workload:
    workload = read_workload(path) if path else Workload()
    if run_time is None:
        return workload
    try:
        return dataclasses.replace(workload, run_time=parse_distribution(run_time))
    except InputError as error:
        raise BadInput(f"--run-time: {error.cause}") from None

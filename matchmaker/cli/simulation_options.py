"""The options that `simulate` and `compare` share, and the inputs that those name."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final, NamedTuple

import click

from classad import InputError
from classad._support import parse_duration
from classad.cli import BadInput
from matchmaker.cli.options import not_empty, option_group
from matchmaker.cli.snapshot_options import machine_options, read_snapshot, set_option, snapshot_options
from matchmaker.cli.warnings_report import print_note
from matchmaker.config import Period
from matchmaker.simulator import MAX_HOURS, Workload, parse_distribution, read_workload
from matchmaker.snapshot import MachineChanges, Snapshot, without_jobs

_A_MONDAY: Final = 1_767_571_200  # 5 January 2026, at midnight in UTC


def _seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else math.ceil(parse_duration(text))
    except InputError as error:
        raise click.BadParameter(error.cause) from None


simulation_options = option_group(
    snapshot_options,
    machine_options,
    click.option(
        "--remove-at", metavar="TIME", callback=_seconds, help="When those go, such as 6h. [default: at once]"
    ),
    click.option(
        "--restore-at", metavar="TIME", callback=_seconds, help="When they come back. [default: never]"
    ),
    click.option(
        "--empty", is_flag=True, help="Begin with none of the snapshot's jobs, as a back-test should."
    ),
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
    """The pool, the machines that are added to it or taken from it, the jobs that arrive, and a config to try."""

    snapshot: Snapshot
    machines: MachineChanges
    workload: Workload
    config: str | None


def outage(removals: Sequence[str], remove_at: int | None, restore_at: int | None) -> Period:
    """Return the time for which `--remove-machines` holds."""
    if not removals and (remove_at, restore_at) != (None, None):
        raise click.UsageError("--remove-at and --restore-at go with --remove-machines")
    period = Period(remove_at or 0, math.inf if restore_at is None else restore_at)
    if period.stop <= period.start:
        raise click.UsageError("--restore-at must come after --remove-at")
    return period


def read_inputs(
    folder: str | None,
    machines: MachineChanges,
    *,
    workload: str | None,
    run_time: str | None,
    empty: bool,
    config: str | None,
    may_be_empty: bool = False,
    **parts: Any,
) -> SimulationInputs:
    """Read all that the options name.

    With no snapshot, `config` is the pool's own, and with no added machines either, those are the trace's.
    """
    jobs = _read_workload(workload, run_time)
    if folder is None and not parts["slots"]:
        parts["config"], config = config, None
        machines = machines if machines.added else jobs.machines + machines
        if jobs.may_spread and not (machines.added or may_be_empty):
            raise BadInput(
                f"{workload}: its header has no MaxProcs or MaxNodes; name a snapshot, or give --machines"
            )
    snapshot = read_snapshot(folder, may_be_empty=may_be_empty or bool(machines.added), **parts)
    if parts["now"] is None and not len(snapshot.slots) and not len(snapshot.jobs):
        # The wall clock would give each run another result, under a policy that reads the time.
        snapshot = dataclasses.replace(snapshot, now=jobs.began or _A_MONDAY)
    elif parts["now"] is None and "MyCurrentTime" not in snapshot.slots:
        print_note(f"the slots have no MyCurrentTime; to repeat this run, give --now {snapshot.now}")
    return SimulationInputs(without_jobs(snapshot) if empty else snapshot, machines, jobs, config)


def _read_workload(path: str | None, run_time: str | None) -> Workload:
    workload = read_workload(path) if path else Workload()
    if run_time is None:
        return workload
    try:
        return dataclasses.replace(workload, run_time=parse_distribution(run_time))
    except InputError as error:
        raise BadInput(f"--run-time: {error.cause}") from None

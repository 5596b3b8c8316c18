"""The options that give a command its snapshot, and the policies to try on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from classad.cli import progress
from matchmaker.cli.options import option_group
from matchmaker.cli.version_option import version_option
from matchmaker.cli.warnings_report import print_note, print_warnings
from matchmaker.config import Component, Period
from matchmaker.snapshot import (
    MachineChanges,
    Omissions,
    Snapshot,
    Variant,
    omissions,
    omissions_of_change,
    read_machines,
    read_variants,
)

snapshot_options = option_group(
    click.option("--slots", metavar="FILE", help="In place of the snapshot's slots.ads."),
    click.option("--jobs", metavar="FILE", help="In place of the snapshot's jobs.ads."),
    click.option("--priorities", metavar="FILE", help="In place of the snapshot's priorities.ads."),
    click.option("--config", metavar="FILE", help="In place of the snapshot's condor_config."),
    version_option(as_captured=True),
    click.option(
        "--now", type=int, metavar="SECONDS", help="The clock. [default: when the slots were captured]"
    ),
)
"""Adds the keyword arguments of `read_snapshot`, other than the folder."""

set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="'KNOB = value'",
    help="As if the config ended with this line.",
)

machine_options = option_group(
    click.option(
        "--machines",
        "machine_files",
        multiple=True,
        metavar="FILE.toml",
        help="Add the machines that this describes. SNAPSHOT is then optional.",
    ),
    click.option(
        "--remove-machines",
        "removals",
        multiple=True,
        metavar="EXPR",
        help="Take away each machine with a slot that meets this. Its jobs go back to the queue.",
    ),
)


def machine_changes(
    files: Sequence[str], removals: Sequence[str], period: Period | None = None
) -> MachineChanges:
    """Return all that `machine_options` ask for. The `removals` last for `period`, or else for ever."""
    if "" in files:
        raise click.BadParameter("it is empty", param_hint="--machines")
    without = (MachineChanges.without(constraint, period or Period()) for constraint in removals)
    return sum([*map(read_machines, files), *without], MachineChanges())


def read_snapshot(folder: str | None, *, warn: bool = True, **parts: Any) -> Snapshot:
    """Read the snapshot that the options name, with a progress bar, and print its warnings."""
    if folder is None and not (parts.get("may_be_empty") or (parts.get("slots") and parts.get("jobs"))):
        other = ", or describe a pool with --machines" if "may_be_empty" in parts else ""
        raise click.UsageError(f"name a snapshot folder, or give both --slots and --jobs{other}")
    with progress("Reading") as report:
        snapshot = Snapshot.read(folder, progress=report, **parts)
    if warn:
        print_warnings(snapshot.warnings)
    return snapshot


def variants_to_try(
    snapshot: Snapshot,
    alternatives: Sequence[str | MachineChanges | None],
    settings: Sequence[str],
    sweeps: Sequence[str] = (),
    *,
    user: Component,
    machines: MachineChanges,
) -> list[Variant]:
    """Return the variants of `read_variants`, after printing its warnings."""
    variants, warnings = read_variants(snapshot, alternatives, settings, sweeps, user, machines)
    print_warnings(warnings)
    return variants


def apply_variant(variant: Variant, snapshot: Snapshot) -> tuple[Snapshot, Omissions]:
    """Return the snapshot under a variant, and what a cycle leaves out. Notes on the change itself are printed."""
    changed, notes = variant.applied_to(snapshot)
    of_change = omissions_of_change(snapshot.config, changed.config, "negotiator").notes
    for note in dict.fromkeys([*notes, *of_change]):
        print_note(note)
    omitted = omissions(changed, "negotiator", snapshot.config)
    omitted.notes = [note for note in omitted.notes if note not in of_change]
    return changed, omitted

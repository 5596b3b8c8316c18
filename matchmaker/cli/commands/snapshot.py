"""`matchmaker snapshot` captures a live pool into a folder."""

from __future__ import annotations

import os
from pathlib import Path

import click

from classad.cli import counted, printable
from matchmaker.cli.pool_options import pool_option
from matchmaker.scheduler import POOL_VARIABLE, Pool
from matchmaker.snapshot import Snapshot, capture


@click.command("snapshot")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "-pool", "collector", metavar="HOST[:PORT]", help="The collector of the HTCondor pool to capture."
)
@click.option("--negotiator", metavar="NAME", help="Which to follow, in an HTCondor pool that has several.")
@pool_option
def command(folder: Path, collector: str | None, negotiator: str | None, pool: str | None) -> None:
    """Capture a live pool into a new folder.

    With --pool or $MATCHMAKER_POOL it is a pool of `matchmaker run`. Otherwise, or with -pool, it is
    HTCondor's, read through the condor_* tools on the PATH.

    The folder appears whole or not at all. Claim ids and job environments are left out.
    """
    if collector and pool:
        raise click.UsageError("give -pool for HTCondor's collector, or --pool for a folder, not both")
    if not collector and (pool or os.environ.get(POOL_VARIABLE)):
        with Pool(pool) as live:
            snapshot = live.snapshot()
        snapshot.write(folder)
        click.echo(f"{folder}: {_size_of(snapshot)}")
        return
    snapshot = capture(
        folder, collector, lambda step: click.echo(printable(step), err=True), negotiator=negotiator
    )
    click.echo(
        f"{folder}: {_size_of(snapshot)} of {counted(len(snapshot.schedds), 'schedd')}, "
        f"in the dialect of HTCondor {snapshot.dialect}"
    )


def _size_of(snapshot: Snapshot) -> str:
    return f"{counted(len(snapshot.slots), 'slot')} and {counted(len(snapshot.jobs), 'job')}"

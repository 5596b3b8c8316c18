"""`matchmaker snapshot` captures a live pool into a folder."""

from __future__ import annotations

import os
from pathlib import Path

import click

from classad.cli import counted, printable
from matchmaker.cli.pool_options import pool_option
from matchmaker.cli.warnings_report import print_warnings
from matchmaker.scheduler import POOL_VARIABLE, Pool
from matchmaker.snapshot import DEFAULT_TIMEOUT, SAMPLE, SMALL_POOL, Snapshot, capture


@click.command("snapshot")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "-pool", "collector", metavar="HOST[:PORT]", help="The collector of the HTCondor pool to capture."
)
@click.option("--negotiator", metavar="NAME", help="Which to follow, in an HTCondor pool that has several.")
@click.option(
    "--sample",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Ask N machines of each kind for their policy. [default: all of up to {SMALL_POOL}, else {SAMPLE}]",
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 3600),
    default=DEFAULT_TIMEOUT,
    show_default=True,
    metavar="SECONDS",
    help="How long one daemon has to give its knobs.",
)
@pool_option
def command(
    folder: Path,
    collector: str | None,
    negotiator: str | None,
    sample: int | None,
    timeout: int,
    pool: str | None,
) -> None:
    """Capture a live pool into a new folder.

    With --pool or $MATCHMAKER_POOL it is a pool of `matchmaker run`. Otherwise, or with -pool, it is
    HTCondor's, read through the condor_* tools on the PATH.

    The folder appears whole or not at all, and only you can read it. Claim ids, job environments, passwords
    and tokens are left out. A daemon that does not answer gives a warning, which the snapshot keeps.
    """
    if collector and pool:
        raise click.UsageError("give -pool for HTCondor's collector, or --pool for a folder, not both")
    if not collector and (pool or os.environ.get(POOL_VARIABLE)):
        with Pool(pool) as live:
            snapshot = live.snapshot()
        snapshot.write(folder)
        click.echo(f"{printable(str(folder))}: {_size_of(snapshot)}")
        return
    snapshot = capture(
        folder,
        collector,
        lambda step: click.echo(printable(step), err=True),
        negotiator=negotiator,
        sample=sample,
        timeout=timeout,
    )
    print_warnings(snapshot.warnings)
    click.echo(
        f"{printable(str(folder))}: {_size_of(snapshot)} of {counted(len(snapshot.schedds), 'schedd')}, "
        f"in the dialect of HTCondor {snapshot.dialect}"
    )
    if snapshot.startd_configs:
        click.echo(_describe_policies(snapshot))


def _describe_policies(snapshot: Snapshot) -> str:
    configs, unasked = snapshot.startd_configs, len(snapshot.unasked_startds)
    kinds = len(set(configs.values()))
    text = f"{counted(len(configs) - unasked, 'machine')} gave {counted(kinds, 'policy', 'policies')}"
    return f"{text}, which also stand for {unasked:,} more of the same kinds" if unasked else text


def _size_of(snapshot: Snapshot) -> str:
    return f"{counted(len(snapshot.slots), 'slot')} and {counted(len(snapshot.jobs), 'job')}"

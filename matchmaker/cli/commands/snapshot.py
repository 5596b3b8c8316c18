from __future__ import annotations

from pathlib import Path

import click

from classad.cli.terminal import counted, printable
from matchmaker.snapshot import capture


@click.command("snapshot")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "-pool", "collector", metavar="HOST[:PORT]", help="The collector of the HTCondor pool to capture."
)
def command(folder: Path, collector: str | None) -> None:
    """Capture a live pool into a new folder, through the condor_* tools on the PATH.

    The folder appears whole or not at all. Claim ids and job environments are left out.
    """
    snapshot = capture(folder, collector, lambda step: click.echo(printable(step), err=True))
    click.echo(
        f"{folder}: {counted(len(snapshot.slots), 'slot')} and {counted(len(snapshot.jobs), 'job')} of "
        f"{counted(len(snapshot.schedds), 'schedd')}, in the dialect of HTCondor {snapshot.dialect}"
    )

"""The arguments by which a command is given a snapshot."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

from classad.cli import progress
from matchmaker.config import DIALECTS
from matchmaker.snapshot import Snapshot

Command = TypeVar("Command", bound=Callable[..., Any])

format_option = click.option("--format", "format", type=click.Choice(["text", "json"]), default="text")


def snapshot_options(command: Command) -> Command:
    """Adds the keyword arguments of `read_snapshot`, other than the folder."""
    for add in (
        click.option(
            "--now", type=int, metavar="SECONDS", help="The clock. [default: the slots' newest MyCurrentTime]"
        ),
        click.option(
            "--htcondor",
            type=click.Choice(list(DIALECTS)),
            help="The dialect. [default: as captured, else 25.14]",
        ),
        click.option("--config", metavar="FILE", help="In place of the snapshot's condor_config."),
        *(
            click.option(f"--{part}", metavar="FILE", help=f"In place of the snapshot's {part}.ads.")
            for part in ("priorities", "jobs", "slots")
        ),
    ):
        command = add(command)
    return command


def read_snapshot(folder: str | None, **parts: Any) -> Snapshot:
    if folder is None and not (parts.get("slots") and parts.get("jobs")):
        raise click.UsageError("name a snapshot folder, or give both --slots and --jobs")
    with progress("Reading") as report:
        return Snapshot.read(folder, progress=report, **parts)

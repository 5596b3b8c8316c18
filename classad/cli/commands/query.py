"""`classad query`, which prints ads from files as `condor_status` does."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from classad.cli.condor_flags import CondorCommand, constraint_from, listing_from, listing_options
from classad.cli.terminal import progress
from classad.columnar import AdTable
from classad.model import Environment


@click.command("query", cls=CondorCommand)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@listing_options
@click.option("--now", type=int, metavar="SECONDS", help="What time() gives.")
def command(files: tuple[str, ...], constraint: tuple[str, ...], now: int | None, **options: Any) -> None:
    """Print ads from files, as `condor_status -ads FILE` does.

    A file may be in any format, gzipped, larger than memory, or - for standard input.
    """
    listing, wanted = listing_from(**options), constraint_from(constraint)
    listing.environment = Environment(now=now)

    def tables() -> Iterator[AdTable]:
        with progress("Reading") as report:
            for file in files:
                for table in AdTable.read_batches(file, progress=partial(report, file)):
                    yield table if wanted is None else table.filter(wanted, environment=listing.environment)

    listing.write(tables(), sys.stdout.buffer)

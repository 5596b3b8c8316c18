from __future__ import annotations

from typing import Any

import click

from classad.cli import CondorCommand, listing_options
from matchmaker.cli.pool_options import conjunction, open_pool, pool_options
from matchmaker.cli.queue_report import (
    in_order,
    print_jobs,
    take_listing,
    write_listing,
)


@click.command("history", cls=CondorCommand)
@click.argument("targets", nargs=-1, metavar="[JOB|CLUSTER|OWNER]...")
@click.option("-match", type=click.IntRange(0), help="The same as -limit.")
@listing_options
@pool_options
def command(targets: tuple[str, ...], constraint: tuple[str, ...], match: int | None, **options: Any) -> None:
    """List the jobs that have left the queue, the newest first."""
    listing = take_listing(options)
    listing.limit = listing.limit if match is None else match
    jobs = open_pool(**options).history(*targets, constraint=conjunction(constraint))
    if listing.is_chosen:
        write_listing(listing, jobs)
    else:
        print_jobs(in_order(listing, jobs), "history")

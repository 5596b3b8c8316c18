"""`matchmaker history` lists finished jobs, as `condor_history` does."""

from __future__ import annotations

from typing import Any

import click

from classad.cli import CondorCommand, listing_options
from matchmaker.cli.listing_options import limit_and_sort, pop_listing, write_listing
from matchmaker.cli.pool_options import combine_constraints, open_pool, pool_options, targets_argument
from matchmaker.cli.queue_report import print_jobs


@click.command("history", cls=CondorCommand)
@targets_argument
@click.option("-match", type=click.IntRange(0), help="The same as -limit.")
@listing_options
@pool_options
def command(targets: tuple[str, ...], constraint: tuple[str, ...], match: int | None, **options: Any) -> None:
    """List the jobs that have left the queue, the newest first."""
    listing = pop_listing(options)
    if match is not None:
        listing.limit = match
    jobs = open_pool(**options).history(*targets, constraint=combine_constraints(constraint))
    if listing.is_chosen:
        write_listing(listing, jobs)
    else:
        print_jobs(limit_and_sort(listing, jobs), "history")

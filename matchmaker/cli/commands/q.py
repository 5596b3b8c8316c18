"""`matchmaker q` lists the queue, as `condor_q` does."""

from __future__ import annotations

from typing import Any

import click

from classad._support import gc_paused
from classad.cli import CondorCommand, listing_options
from matchmaker.cli.listing_options import limit_and_sort, pop_listing, write_listing
from matchmaker.cli.pool_options import combine_constraints, open_pool, pool_options, targets_argument
from matchmaker.cli.queue_report import print_batches, print_jobs, print_totals
from matchmaker.scheduler import Status

_STATUSES_OF_VIEW = {"hold": {Status.HELD}, "run": {Status.RUNNING, Status.SUSPENDED}, "idle": {Status.IDLE}}


@click.command("q", cls=CondorCommand)
@targets_argument
@click.option("-nobatch", "--nobatch", is_flag=True, help="A line for each job, not for each batch.")
@click.option("-hold", "-held", "--hold", "view", flag_value="hold", help="Held jobs, with their reasons.")
@click.option("-run", "--run", "view", flag_value="run", help="Running jobs, with their slots.")
@click.option("-idle", "--idle", "view", flag_value="idle", help="Idle jobs.")
@click.option("-totals", "--totals", is_flag=True, help="Only the counts.")
@click.option(
    "-all", "-allusers", is_flag=True, expose_value=False, help="Every owner's jobs, as without it."
)
@listing_options
@pool_options
def command(
    targets: tuple[str, ...],
    constraint: tuple[str, ...],
    nobatch: bool,
    view: str | None,
    totals: bool,
    **options: Any,
) -> None:
    """List the jobs in the queue."""
    listing = pop_listing(options)
    statuses = _STATUSES_OF_VIEW.get(view or "", set(Status))
    matching = open_pool(**options).jobs(*targets, constraint=combine_constraints(constraint))
    found = (job for job in matching if job.status in statuses)
    with gc_paused():
        if listing.is_chosen:
            write_listing(listing, found)
            return
        jobs = limit_and_sort(listing, found)
        if not totals:
            if nobatch or view or listing.order:
                print_jobs(jobs, view or "")
            else:
                print_batches(jobs)
            click.echo()
        print_totals(jobs)

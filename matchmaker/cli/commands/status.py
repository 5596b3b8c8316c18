"""`matchmaker status` lists the slots, as `condor_status` does."""

from __future__ import annotations

from typing import Any

import click

from classad.cli import CondorCommand, listing_options
from matchmaker.cli.listing_options import limit_and_sort, pop_listing, write_listing
from matchmaker.cli.pool_options import combine_constraints, open_pool, pool_options
from matchmaker.cli.queue_report import print_slots


@click.command("status", cls=CondorCommand)
@click.argument("names", nargs=-1, metavar="[SLOT|MACHINE]...")
@click.option("-available", "-avail", "state", flag_value="Unclaimed", help="Only unclaimed slots.")
@click.option("-claimed", "-run", "state", flag_value="Claimed", help="Only claimed slots.")
@listing_options
@pool_options
def command(names: tuple[str, ...], constraint: tuple[str, ...], state: str | None, **options: Any) -> None:
    """List the slots."""
    listing = pop_listing(options)
    pool = open_pool(**options)
    if state:
        constraint += (f'State == "{state}"',)
    found = pool.slots(*names, constraint=combine_constraints(constraint))
    if not pool.has_daemon():
        click.echo("No daemon is up; these are the slots as the last one left them.", err=True)
    if listing.is_chosen:
        write_listing(listing, found)
    else:
        print_slots(limit_and_sort(listing, found))

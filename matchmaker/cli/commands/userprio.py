"""`matchmaker userprio` lists and sets the submitters' priorities, as `condor_userprio` does."""

from __future__ import annotations

from typing import Any

import click

from classad.cli import CondorCommand, constraint_from, listing_options, printable
from matchmaker.cli.listing_options import limit_and_sort, pop_listing, write_listing
from matchmaker.cli.pool_options import open_pool, pool_options
from matchmaker.cli.queue_report import print_priorities
from matchmaker.scheduler import Ad, PolicyEvaluator, WallClock


@click.command("userprio", cls=CondorCommand)
@click.option("-setfactor", type=(str, float), metavar="USER FACTOR", help="Set a priority factor.")
@click.option(
    "-setfloor", type=(str, int), metavar="USER WEIGHT", help="Set what a submitter is always given."
)
@click.option(
    "-setceiling", "-setceil", type=(str, int), metavar="USER WEIGHT", help="Set the most; -1 is no limit."
)
@click.option("-all", "-allusers", is_flag=True, expose_value=False, help="Every submitter, as without it.")
@listing_options
@pool_options
def command(constraint: tuple[str, ...], **options: Any) -> None:
    """List the submitters' priorities, the best first, or set one's factor, floor or ceiling."""
    changes = {name: given for name in ("factor", "floor", "ceiling") if (given := options.pop("set" + name))}
    listing = pop_listing(options)
    pool = open_pool(**options)
    for name, (user, value) in changes.items():
        submitter = pool.set_priority(user, **{name: value})
        click.echo(printable(f"The {name} of {submitter} is now {value:g}"))
    if changes:
        return
    condition = constraint_from(constraint)
    evaluator = PolicyEvaluator(WallClock())
    ads = [ad for ad in map(Ad, pool.priorities()) if condition is None or evaluator.holds(condition, ad)]
    if listing.is_chosen:
        write_listing(listing, ads)
    else:
        print_priorities(limit_and_sort(listing, ads))

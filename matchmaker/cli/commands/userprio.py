from __future__ import annotations

from typing import Any

import click

from classad.cli import CondorCommand, constraint_from, listing_options, print_table, printable
from matchmaker.cli.pool_options import open_pool, pool_options
from matchmaker.cli.queue_report import (
    in_order,
    take_listing,
    write_listing,
)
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
    listing, pool = take_listing(options), open_pool(**options)
    for name, (user, value) in changes.items():
        click.echo(printable(f"The {name} of {pool.set_priority(user, **{name: value})} is now {value:g}"))
    if changes:
        return
    test, probe = constraint_from(constraint), PolicyEvaluator(WallClock())
    ads = [ad for ad in map(Ad, pool.priorities()) if test is None or probe.holds(test, ad)]
    if listing.is_chosen:
        write_listing(listing, ads)
        return
    headings = [
        "User Name",
        "Effective Priority>",
        "Real Priority>",
        "Factor>",
        "In Use>",
        "Total Usage (hours)>",
    ]
    print_table(headings, map(_row, in_order(listing, ads)))


def _row(ad: Ad) -> list[str]:
    priority, factor, total = (
        ad.number(name) for name in ("Priority", "PriorityFactor", "WeightedAccumulatedUsage")
    )
    used = f"{ad.number('WeightedResourcesUsed'):g}"
    return [
        ad.text("Name"),
        f"{priority:.2f}",
        f"{priority / factor:.2f}",
        f"{factor:.2f}",
        used,
        f"{total / 3600:.2f}",
    ]

from __future__ import annotations

from collections import Counter
from typing import Any

import click

from classad.cli import CondorCommand, listing_options, print_table, printable
from matchmaker.cli.pool_options import conjunction, open_pool, pool_options
from matchmaker.cli.queue_report import (
    duration,
    in_order,
    take_listing,
    write_listing,
)


@click.command("status", cls=CondorCommand)
@click.argument("names", nargs=-1, metavar="[SLOT|MACHINE]...")
@click.option("-available", "-avail", "state", flag_value="Unclaimed", help="Only unclaimed slots.")
@click.option("-claimed", "-run", "state", flag_value="Claimed", help="Only claimed slots.")
@listing_options
@pool_options
def command(names: tuple[str, ...], constraint: tuple[str, ...], state: str | None, **options: Any) -> None:
    """List the slots."""
    listing, pool = take_listing(options), open_pool(**options)
    found = pool.slots(
        *names, constraint=conjunction(constraint + ((f'State == "{state}"',) if state else ()))
    )
    if not pool.has_daemon():
        click.echo("No daemon is up; these are the slots as the last one left them.", err=True)
    if listing.is_chosen:
        write_listing(listing, found)
        return
    slots = in_order(listing, found)
    rows = (
        [
            *(slot.text(name) for name in ("Name", "OpSys", "Arch", "State")),
            "Broken" if "SlotBrokenReason" in slot else slot.text("Activity"),
            *(slot.integer(name) for name in ("Cpus", "Memory")),
            duration(slot.integer("MyCurrentTime") - slot.integer("EnteredCurrentActivity")),
            *(slot.text(name) for name in ("JobId", "RemoteUser")),
        ]
        for slot in slots
    )
    print_table(
        ["Name", "OpSys", "Arch", "State", "Activity", "Cpus>", "Mem>", "ActvtyTime>", "Job", "User"], rows
    )
    states = Counter(slot.text("State") for slot in slots)
    click.echo(
        "\n" + ", ".join([f"Total {len(slots)}", *(f"{name} {n}" for name, n in sorted(states.items()))])
    )
    for slot in slots:
        if reason := slot.text("SlotBrokenReason"):
            click.echo(printable(f"{slot.text('Name')} is broken: {reason}"))

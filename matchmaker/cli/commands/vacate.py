from __future__ import annotations

import re
from typing import Any

import click

from matchmaker.cli.pool_options import action_options, chosen, open_pool, report


@click.command("vacate")
@click.option("-fast", "--fast", is_flag=True, help="Kill at once, with no retirement and no soft kill.")
@click.option(
    "-slot", "--slot", "slots", multiple=True, metavar="NAME", help="End the claims on a slot or a machine."
)
@action_options
def command(
    targets: tuple[str, ...],
    constraint: tuple[str, ...],
    everything: bool,
    format: str,
    fast: bool,
    slots: tuple[str, ...],
    **where: Any,
) -> None:
    """Send running jobs back to the queue, or end the claims on slots.

    A name such as slot1_2 or slot1_2@host is taken as a slot.
    """
    if slots or (targets and all(re.match(r"slot\d", target) for target in targets)):
        if (slots and targets) or constraint or everything:
            raise click.UsageError("vacate either jobs or slots")
        slots = slots or targets
        report(open_pool(**where).vacate_slots(*slots, fast=fast), "told to vacate", format, slots, "slot")
    else:
        test = chosen(targets, constraint, everything)
        report(
            open_pool(**where).vacate(*targets, constraint=test, fast=fast), "told to vacate", format, targets
        )

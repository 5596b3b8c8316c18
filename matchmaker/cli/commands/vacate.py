"""`matchmaker vacate` evicts running jobs."""

from __future__ import annotations

import re
from typing import Any

import click

from matchmaker.cli.action_options import ActionOptions, action_options


@click.command("vacate")
@click.option("-fast", "--fast", is_flag=True, help="Kill at once, with no retirement and no soft kill.")
@click.option(
    "-slot", "--slot", "slots", multiple=True, metavar="NAME", help="End the claims on a slot or a machine."
)
@action_options
def command(targets: tuple[str, ...], fast: bool, slots: tuple[str, ...], **options: Any) -> None:
    """Send running jobs back to the queue, or end the claims on slots.

    A name such as slot1_2 or slot1_2@host is taken as a slot.
    """
    if not slots and all(re.match(r"slot\d", target) for target in targets):
        slots, targets = targets, ()
    action = ActionOptions(targets=targets, **options)
    if slots:
        action.apply_to_slots(slots, lambda pool: pool.vacate_slots, "told to vacate", fast=fast)
    else:
        action.apply_to_jobs(lambda pool: pool.vacate, "told to vacate", fast=fast)

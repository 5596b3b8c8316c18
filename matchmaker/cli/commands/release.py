from __future__ import annotations

from typing import Any

import click

from matchmaker.cli.pool_options import action_options, chosen, open_pool, report


@click.command("release")
@click.option("-reason", "--reason", default="", metavar="TEXT", help="Recorded in the job.")
@click.option(
    "-slot", "--slot", "slots", multiple=True, metavar="NAME", help="Clear the fault of a broken slot."
)
@action_options
def command(
    targets: tuple[str, ...],
    constraint: tuple[str, ...],
    everything: bool,
    format: str,
    reason: str,
    slots: tuple[str, ...],
    **where: Any,
) -> None:
    """Let held jobs run again, or a broken slot take jobs again."""
    if slots:
        if targets or constraint or everything:
            raise click.UsageError("release either jobs or slots")
        report(open_pool(**where).mend_slots(*slots), "released", format, slots, "slot")
    else:
        test = chosen(targets, constraint, everything)
        report(
            open_pool(**where).release(*targets, constraint=test, reason=reason), "released", format, targets
        )

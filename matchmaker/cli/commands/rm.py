from __future__ import annotations

from typing import Any

import click

from matchmaker.cli.pool_options import action_options, chosen, open_pool, report


@click.command("rm")
@click.option("-reason", "--reason", default="", metavar="TEXT", help="Recorded in the job.")
@click.option(
    "-forcex", "--forcex", "force", is_flag=True, help="Drop removed jobs without waiting for their clean-up."
)
@action_options
def command(
    targets: tuple[str, ...],
    constraint: tuple[str, ...],
    everything: bool,
    format: str,
    reason: str,
    force: bool,
    **where: Any,
) -> None:
    """Remove jobs. Each goes to the history as soon as its processes have ended."""
    test = chosen(targets, constraint, everything)
    outcome = open_pool(**where).remove(*targets, constraint=test, reason=reason, force=force)
    report(outcome, "removed by force" if force else "removed", format, targets)

from __future__ import annotations

from typing import Any

import click

from matchmaker.cli.pool_options import action_options, chosen, open_pool, report


@click.command("hold")
@click.option("-reason", "--reason", default="", metavar="TEXT", help="Recorded in the job.")
@click.option(
    "-subcode",
    "--subcode",
    type=click.IntRange(-(2**31), 2**31 - 1),
    default=0,
    metavar="N",
    help="HoldReasonSubCode.",
)
@action_options
def command(
    targets: tuple[str, ...],
    constraint: tuple[str, ...],
    everything: bool,
    format: str,
    reason: str,
    subcode: int,
    **where: Any,
) -> None:
    """Stop jobs, and keep them from running until they are released."""
    test = chosen(targets, constraint, everything)
    report(
        open_pool(**where).hold(*targets, constraint=test, reason=reason, subcode=subcode),
        "held",
        format,
        targets,
    )

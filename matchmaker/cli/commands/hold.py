"""`matchmaker hold` puts jobs on hold."""

from __future__ import annotations

from typing import Any

import click

from matchmaker.cli.action_options import ActionOptions, action_options, reason_option


@click.command("hold")
@reason_option
@click.option(
    "-subcode",
    "--subcode",
    type=click.IntRange(-(2**31), 2**31 - 1),
    default=0,
    metavar="N",
    help="HoldReasonSubCode.",
)
@action_options
def command(reason: str, subcode: int, **options: Any) -> None:
    """Stop jobs, and keep them from running until they are released."""
    ActionOptions(**options).apply_to_jobs(lambda pool: pool.hold, "held", reason=reason, subcode=subcode)

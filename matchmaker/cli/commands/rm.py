"""`matchmaker rm` removes jobs from the queue."""

from __future__ import annotations

from typing import Any

import click

from matchmaker.cli.action_options import ActionOptions, action_options, reason_option


@click.command("rm")
@reason_option
@click.option(
    "-forcex", "--forcex", "force", is_flag=True, help="Drop removed jobs without waiting for their clean-up."
)
@action_options
def command(reason: str, force: bool, **options: Any) -> None:
    """Remove jobs. Each goes to the history as soon as its processes have ended."""
    done = "removed by force" if force else "removed"
    ActionOptions(**options).apply_to_jobs(lambda pool: pool.remove, done, reason=reason, force=force)

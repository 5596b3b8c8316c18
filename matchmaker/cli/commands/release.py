"""`matchmaker release` releases held jobs, or broken slots."""

from __future__ import annotations

from typing import Any

import click

from matchmaker.cli.action_options import ActionOptions, action_options, reason_option


@click.command("release")
@reason_option
@click.option(
    "-slot", "--slot", "slots", multiple=True, metavar="NAME", help="Clear the fault of a broken slot."
)
@action_options
def command(reason: str, slots: tuple[str, ...], **options: Any) -> None:
    """Let held jobs run again, or a broken slot take jobs again."""
    action = ActionOptions(**options)
    if slots:
        action.apply_to_slots(slots, lambda pool: pool.mend_slots, "released")
    else:
        action.apply_to_jobs(lambda pool: pool.release, "released", reason=reason)

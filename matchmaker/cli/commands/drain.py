"""`matchmaker drain` empties the pool's machine, as `condor_drain` does."""

from __future__ import annotations

from typing import Any

import click

from classad.cli import parse_flag_expression
from matchmaker.cli.action_options import report_outcome
from matchmaker.cli.options import format_option
from matchmaker.cli.pool_options import open_pool, pool_options
from matchmaker.machine import DRAIN_SCHEDULES


@click.command("drain")
@click.argument("machines", nargs=-1, metavar="[MACHINE]...")
@click.option("-graceful", "--graceful", is_flag=True, help="Honour retirement and vacate times. [default]")
@click.option("-quick", "--quick", is_flag=True, help="Honour only the vacate time.")
@click.option("-fast", "--fast", is_flag=True, help="Kill the jobs at once.")
@click.option("-start", "--start", metavar="EXPR", help="The START for the meantime, in a graceful drain.")
@click.option("-check", "--check", metavar="EXPR", help="Drain only if this is true of every slot.")
@click.option(
    "-resume-on-completion",
    "--resume-on-completion",
    "resume",
    is_flag=True,
    help="Take jobs again once empty.",
)
@click.option("-reason", "--reason", default="", metavar="TEXT", help="Advertised as DrainReason.")
@click.option("-cancel", "--cancel", is_flag=True, help="Stop draining, and take jobs again.")
@click.option(
    "-request-id", "--request-id", metavar="ID", help="Cancel only the drain of this DrainingRequestId."
)
@format_option
@pool_options
def command(
    machines: tuple[str, ...],
    start: str | None,
    check: str | None,
    resume: bool,
    reason: str,
    cancel: bool,
    request_id: str | None,
    format: str,
    **options: Any,
) -> None:
    """Empty the machine of jobs, and keep new ones off it until -cancel.

    Evicted jobs go back to the queue. A drain outlasts a restart of the daemon.
    """
    schedules = [schedule for schedule in DRAIN_SCHEDULES if options.pop(schedule)]
    if len(schedules) > 1:
        raise click.UsageError("give only one of -graceful, -quick and -fast")
    if cancel and (schedules or resume or reason or start is not None or check is not None):
        raise click.UsageError("-cancel goes only with -request-id")
    if request_id is not None and not cancel:
        raise click.UsageError("-request-id names the drain to -cancel")
    for flag, text in (("-start", start), ("-check", check)):
        if text is not None:
            parse_flag_expression(text, flag)
    pool = open_pool(**options)
    if cancel:
        outcome = pool.cancel_drain(*machines, request_id=request_id)
    else:
        schedule = schedules[0] if schedules else "graceful"
        outcome = pool.drain(
            *machines, schedule=schedule, start=start, check=check, resume_on_completion=resume, reason=reason
        )
    done = "told to stop draining" if cancel else "told to drain"
    report_outcome(outcome, "machine", done, named=tuple(outcome.refused), format=format)

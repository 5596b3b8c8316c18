from __future__ import annotations

import dataclasses
import json
from typing import Any

import click

from matchmaker.cli.snapshot_options import format_option, read_snapshot, snapshot_options
from matchmaker.cli.why_report import print_explanation
from matchmaker.explain import why


@click.command("why")
@click.argument("snapshot", required=False)
@click.argument("job", required=False)
@click.option(
    "--slot",
    metavar="NAME",
    help="With a job, show each part's value for this slot. Alone, ask about the slot.",
)
@snapshot_options
@format_option
def command(snapshot: str | None, job: str | None, slot: str | None, format: str, **parts: Any) -> None:
    """Say why a job stays idle, what it wins, or why it is evicted, in the next cycle.

    JOB is an id such as 12.0, or SCHEDD#12.0 where several schedds have one.
    """
    if job is None and parts["slots"] and parts["jobs"]:
        snapshot, job = None, snapshot
    if job is None and slot is None:
        raise click.UsageError("name a JOB, or a --slot")
    explanation = why(read_snapshot(snapshot, **parts), job, slot)
    if format == "json":
        click.echo(json.dumps(dataclasses.asdict(explanation)))
    else:
        print_explanation(explanation)

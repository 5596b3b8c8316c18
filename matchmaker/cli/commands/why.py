"""`matchmaker why` explains what the next cycle does with a job or a slot."""

from __future__ import annotations

import dataclasses
import json
import re
from typing import Any

import click

from matchmaker.cli.cycle_report import print_omissions
from matchmaker.cli.options import format_option
from matchmaker.cli.pool_options import open_pool, pool_options
from matchmaker.cli.snapshot_options import (
    apply_variant,
    read_snapshot,
    set_option,
    snapshot_options,
    variants_to_try,
)
from matchmaker.cli.why_report import print_explanation
from matchmaker.explain import why
from matchmaker.scheduler import Pool, why_in_pool
from matchmaker.snapshot import Omissions


@click.command("why")
@click.argument("snapshot", required=False)
@click.argument("job", required=False)
@click.option(
    "--slot",
    metavar="NAME",
    help="With a job, show each part's value for this slot. Alone, ask about the slot.",
)
@snapshot_options
@set_option
@pool_options
@format_option
def command(
    snapshot: str | None,
    job: str | None,
    slot: str | None,
    settings: tuple[str, ...],
    format: str,
    **parts: Any,
) -> None:
    """Say why a job stays idle, what it wins, or why it is evicted, in the next cycle.

    JOB is an id such as 12.0, or SCHEDD#12.0 where several schedds have one. With no SNAPSHOT, the live
    pool is asked, and also tells why the job's earlier runs were evicted.
    """
    pool_arguments = {name: parts.pop(name) for name in ("pool", "url", "token_file")}
    names_live_pool = pool_arguments["pool"] or pool_arguments["url"]
    names_parts = parts["slots"] and parts["jobs"]
    if job is None and (names_parts or names_live_pool or re.fullmatch(r"\d+\.\d+", snapshot or "")):
        snapshot, job = None, snapshot  # the only argument is the job
    if job is None and slot is None:
        raise click.UsageError("name a JOB, or a --slot")
    if snapshot is not None and names_live_pool:
        raise click.UsageError("name a SNAPSHOT or a live pool, not both")
    omitted, warnings = Omissions(), list[str]()
    if snapshot is not None or names_parts:
        pool = read_snapshot(snapshot, **parts)
        (variant,) = variants_to_try(pool, [None], settings, user="negotiator")
        pool, omitted = apply_variant(variant, pool)
        explanation, warnings = why(pool, job, slot), list(pool.warnings)
    elif settings or any(parts.values()):
        raise click.UsageError(
            "a live pool's parts cannot be replaced; take a `matchmaker snapshot` of it first"
        )
    else:
        live = open_pool(**pool_arguments)
        explanation = why_in_pool(live, job, slot) if isinstance(live, Pool) else live.why(job, slot)
    if format == "json":
        click.echo(json.dumps(dataclasses.asdict(explanation) | omitted.as_dict() | {"warnings": warnings}))
    else:
        print_explanation(explanation)
        print_omissions(omitted)

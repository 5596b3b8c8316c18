"""`matchmaker negotiate` runs one negotiation cycle on a snapshot."""

from __future__ import annotations

from typing import Any

import click

from classad._support import gc_paused
from classad.cli import print_json
from classad.columnar import ENGINES, Engine
from matchmaker.cli.cycle_report import (
    print_difference,
    print_matches,
    print_submitters,
    print_summary,
    print_warnings,
)
from matchmaker.cli.options import format_option
from matchmaker.cli.snapshot_options import (
    apply_variant,
    read_snapshot,
    set_option,
    snapshot_options,
    variants_to_try,
)
from matchmaker.negotiator import compare_cycles, negotiate


@click.command("negotiate")
@click.argument("snapshot", required=False)
@snapshot_options
@set_option
@click.option(
    "--diff",
    "other",
    metavar="OTHER.conf",
    help="Show who gains and loses with this config in place of the pool's.",
)
@click.option("--matches", "all_matches", is_flag=True, help="List every match.")
@click.option(
    "--engine", type=click.Choice(ENGINES), default="auto", help="auto spares a tiny pool the wait for Numba."
)
@format_option
@gc_paused()
def command(
    snapshot: str | None,
    settings: tuple[str, ...],
    other: str | None,
    all_matches: bool,
    engine: Engine,
    format: str,
    **parts: Any,
) -> None:
    """Run one negotiation cycle: who gets which slot, who is evicted, and who is refused.

    SNAPSHOT is a folder with slots.ads and jobs.ads, and optionally priorities.ads and condor_config.
    A startd knob in --set or --diff, such as RANK, replaces that attribute on every slot.
    """
    pool = read_snapshot(snapshot, **parts)
    variants = variants_to_try(pool, [None] if other is None else [None, other], settings, user="negotiator")
    result = negotiate(apply_variant(variants[0], pool), engine=engine)
    print_warnings(result)
    if other is not None:
        after = negotiate(apply_variant(variants[1], pool), engine=engine)
        change = compare_cycles(result, after)
        if format == "json":
            print_json(change.as_dict() | {"before": result.as_dict(), "after": after.as_dict()})
        else:
            print_difference(change, all_matches=all_matches)
    elif format == "json":
        print_json(result.as_dict())
    else:
        print_summary(result)
        print_submitters(result)
        if all_matches:
            click.echo()
            print_matches([*result.matches, *result.leftover_matches])

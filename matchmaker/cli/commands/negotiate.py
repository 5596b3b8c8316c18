from __future__ import annotations

from typing import Any

import click

from classad._support import gc_paused
from classad.cli import print_json, printable
from classad.columnar import ENGINES, Engine
from matchmaker.cli import cycle_report
from matchmaker.cli.snapshot_options import format_option, read_snapshot, snapshot_options
from matchmaker.config import Config
from matchmaker.negotiator import compare_cycles, negotiate
from matchmaker.snapshot import Snapshot, changed_knobs, what_if


@click.command("negotiate")
@click.argument("snapshot", required=False)
@snapshot_options
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="'KNOB = value'",
    help="As if the config ended with this line.",
)
@click.option(
    "--diff",
    "other",
    metavar="OTHER.conf",
    help="Show who gains and loses with this config in place of the pool's.",
)
@click.option("--matches", "everything", is_flag=True, help="List every match.")
@click.option(
    "--engine", type=click.Choice(ENGINES), default="auto", help="auto spares a tiny pool the wait for Numba."
)
@format_option
@gc_paused()
def command(
    snapshot: str | None,
    settings: tuple[str, ...],
    other: str | None,
    everything: bool,
    engine: Engine,
    format: str,
    **parts: Any,
) -> None:
    """Run one negotiation cycle: who gets which slot, who is evicted, and who is refused.

    SNAPSHOT is a folder with slots.ads and jobs.ads, and optionally priorities.ads and condor_config.
    A startd knob in --set or --diff, such as RANK, replaces that attribute on every slot.
    """
    pool = read_snapshot(snapshot, **parts)
    if settings:
        pool = _under(pool, pool.config.with_text("\n".join(settings), "--set"))
    result = negotiate(pool, engine=engine)
    cycle_report.print_warnings(result)
    if other is not None:
        after = negotiate(_under(pool, Config.read(other, pool.dialect)), engine=engine)
        change = compare_cycles(result, after)
        if format == "json":
            print_json(change.as_dict() | {"before": result.as_dict(), "after": after.as_dict()})
        else:
            cycle_report.print_difference(change, everything)
    elif format == "json":
        print_json(result.as_dict())
    else:
        cycle_report.print_summary(result)
        cycle_report.print_submitters(result)
        if everything:
            click.echo()
            cycle_report.print_matches([*result.matches, *result.leftover_matches])


def _under(pool: Snapshot, config: Config) -> Snapshot:
    changed, notes = what_if(pool, config, changed_knobs(pool.config, config))
    for note in notes:
        click.echo(f"note: {printable(note)}", err=True)
    return changed

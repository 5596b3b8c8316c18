"""`matchmaker negotiate` runs one negotiation cycle on a snapshot."""

from __future__ import annotations

from typing import Any, Final

import click

from classad._support import gc_paused
from classad.cli import print_json
from classad.columnar import ENGINES, Engine
from matchmaker.cli.cycle_report import (
    print_difference,
    print_matches,
    print_omissions,
    print_submitters,
    print_summary,
)
from matchmaker.cli.options import format_option
from matchmaker.cli.snapshot_options import (
    apply_variant,
    machine_changes,
    machine_options,
    read_snapshot,
    set_option,
    snapshot_options,
    variants_to_try,
)
from matchmaker.cli.warnings_report import print_warnings
from matchmaker.negotiator import Result, compare_cycles, negotiate
from matchmaker.snapshot import Omissions, Snapshot, Variant, omissions_of_change

_MAX_WARNINGS: Final = 20  # a cycle gives one for each ad that it skips
_AS_IT_IS: Final = "\0"  # what --diff is without a file; no path holds this character


@click.command("negotiate")
@click.argument("snapshot", required=False)
@snapshot_options
@machine_options
@set_option
@click.option(
    "--diff",
    "other",
    is_flag=False,
    flag_value=_AS_IT_IS,
    metavar="[OTHER.conf]",
    help="Show who gains and loses with this config in place of the pool's; without one, by the other options.",
)
@click.option("--matches", "all_matches", is_flag=True, help="List every match.")
@click.option(
    "--engine", type=click.Choice(ENGINES), default="auto", help="auto spares a tiny pool the wait for Numba."
)
@format_option
@gc_paused(then_freeze=True)
def command(
    snapshot: str | None,
    machine_files: tuple[str, ...],
    removals: tuple[str, ...],
    settings: tuple[str, ...],
    other: str | None,
    all_matches: bool,
    engine: Engine,
    format: str,
    **parts: Any,
) -> None:
    """Run one negotiation cycle: who gets which slot, who is evicted, and who is refused.

    SNAPSHOT is a folder with slots.ads and jobs.ads, and optionally priorities.ads and condor_config.
    A startd knob in --set or --diff, such as RANK, replaces that attribute on the slots.
    $(RANK) in its value is each slot's own.
    """
    machines = machine_changes(machine_files, removals)
    if other == _AS_IT_IS and not (settings or machines):
        raise click.UsageError("--diff needs a config, or --set, --machines or --remove-machines")
    pool = read_snapshot(snapshot, may_be_empty=bool(machines.added), **parts)
    files = [None] if other in (None, _AS_IT_IS) else [None, other]
    variants = variants_to_try(pool, files, settings, user="negotiator", machines=machines)
    if other == _AS_IT_IS:
        variants.insert(0, Variant.as_it_is(pool, machines))
    changed, omitted = apply_variant(variants[0], pool)
    result = negotiate(changed, engine=engine)
    print_warnings(result.warnings, _MAX_WARNINGS)
    if other is not None:
        changed, omitted_after = apply_variant(variants[1], pool)
        after = negotiate(changed, engine=engine)
        printed = set(result.warnings)
        print_warnings([warning for warning in after.warnings if warning not in printed], _MAX_WARNINGS)
        change = compare_cycles(result, after)
        unknown = omissions_of_change(variants[0].config, variants[1].config, "negotiator").not_modelled
        if format == "json":
            cycles = {
                "before": _as_dict(result, omitted, pool),
                "after": _as_dict(after, omitted_after, pool),
            }
            print_json(change.as_dict() | {"unknown_effects": unknown} | cycles)
        else:
            print_difference(change, unknown, all_matches=all_matches)
            print_omissions(omitted_after)
    elif format == "json":
        print_json(_as_dict(result, omitted, pool))
    else:
        print_summary(result)
        print_submitters(result)
        if all_matches and (matches := [*result.matches, *result.leftover_matches]):
            print_matches(
                "Matches, in the order in which they are made", matches, dict(result.refused_matches)
            )
        print_omissions(omitted)


def _as_dict(result: Result, omitted: Omissions, pool: Snapshot) -> dict[str, Any]:
    return result.as_dict() | omitted.as_dict() | {"warnings": [*pool.warnings, *result.warnings]}

"""Turns the arguments of `matchmaker compare` into the variants that it sets side by side."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from matchmaker.cli.simulation_options import outage, read_inputs
from matchmaker.cli.snapshot_options import machine_changes, variants_to_try
from matchmaker.simulator import Workload
from matchmaker.snapshot import MachineChanges, Snapshot, Variant


class ComparisonInputs(NamedTuple):
    """The pool, what to try on it, and the jobs that arrive."""

    snapshot: Snapshot
    variants: list[Variant]
    workload: Workload


def read_comparison(
    words: Sequence[str],
    sweeps: Sequence[str],
    *,
    is_search: bool,
    config: str | None,
    settings: Sequence[str],
    machine_files: Sequence[str],
    removals: Sequence[str],
    remove_at: int | None,
    restore_at: int | None,
    **options: Any,
) -> ComparisonInputs:
    """Read all that is named. An option about machines holds for every variant, unless it is given several times."""
    has_folder = bool(words) and not Path(words[0]).is_file()
    folder, files = (words[0], words[1:]) if has_folder else (None, words)
    if config is not None:
        files = [config, *files]
    period = outage(removals, remove_at, restore_at)
    alternatives: list[str | MachineChanges | None] = [
        machine_changes([file], []) if file.lower().endswith(".toml") else file for file in files
    ]
    shared = MachineChanges()
    for given in (
        [machine_changes([file], []) for file in machine_files],
        [machine_changes([], [constraint], period) for constraint in removals],
    ):
        if len(given) == 1:
            shared += given[0]
        else:
            alternatives += given
    other_machines = [each for each in alternatives if isinstance(each, MachineChanges)]
    adds = any(each.added for each in other_machines)
    pool, shared, workload = read_inputs(folder, shared, others_add_machines=adds, **options)

    is_swept = bool(sweeps) or is_search
    needs_baseline = bool(other_machines) or len(alternatives) < (1 if is_swept else 2)
    if needs_baseline and (len(pool.slots) or shared.added or not adds):
        alternatives.insert(0, None)
    variants = variants_to_try(pool, alternatives, settings, sweeps, user="simulator", machines=shared)
    if len(variants) == 1 and not is_search:
        if variants[0].is_as_it_is(pool):
            raise click.UsageError("name the configs or the machines to compare, or give --set or --sweep")
        variants.insert(0, Variant.as_it_is(pool, variants[0].machines))
    return ComparisonInputs(pool, variants, workload)

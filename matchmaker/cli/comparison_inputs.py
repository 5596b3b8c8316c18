"""Turns the arguments of `matchmaker compare` into the variants that it sets side by side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from matchmaker.cli.simulation_options import outage, read_inputs
from matchmaker.cli.snapshot_options import machine_changes, variants_to_try
from matchmaker.config import Config
from matchmaker.simulator import Workload
from matchmaker.snapshot import MachineChanges, Snapshot, Variant, with_users_of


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
    pool, shared, workload, config = read_inputs(folder, shared, may_be_empty=adds, **options)
    if config is not None:
        alternatives.insert(0, config)
    if not (len(pool.slots) or pool.config.origin("UID_DOMAIN")):
        pool = _with_users_of(pool, [each for each in alternatives if isinstance(each, str) and each])

    # Other machines are set beside the pool as it is, and so is a config that has none to be compared with.
    is_alone = len(alternatives) < (1 if sweeps or is_search else 2)
    has_pool = len(pool.slots) or shared.added or not adds
    if has_pool and (other_machines or is_alone):
        alternatives.insert(0, None)
    variants = variants_to_try(pool, alternatives, settings, sweeps, user="simulator", machines=shared)
    if len(variants) == 1 and not is_search:
        if variants[0].is_as_it_is(pool):
            raise click.UsageError("name the configs or the machines to compare, or give --set or --sweep")
        variants.insert(0, Variant.as_it_is(pool, variants[0].machines))
    return ComparisonInputs(pool, variants, workload)


def _with_users_of(pool: Snapshot, files: Sequence[str]) -> Snapshot:
    """Give a described pool the first `UID_DOMAIN` in these configs, so that every variant has the same users."""
    config = pool.config
    for file in files:
        config = with_users_of(Config.read(file, config.release), config)
    return replace(pool, config=config)

"""Applies another config to a snapshot, as if the pool's daemons had been reconfigured."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from classad._support import counted
from classad.columnar import AdTable
from classad.interpreter import references
from classad.model import Ref
from matchmaker.config import Config, ScheddPolicy
from matchmaker.snapshot.claimed_slots import DERIVED_FROM, recompute_claimed_slots
from matchmaker.snapshot.left_out import abridged, omissions_of_change
from matchmaker.snapshot.reconfiguration import Reconfiguration
from matchmaker.snapshot.slot_changes import changed_slots
from matchmaker.snapshot.snapshot import Snapshot


class WhatIf(NamedTuple):
    """A snapshot under another policy. `notes` tell the user what the change could not do, and why."""

    snapshot: Snapshot
    notes: list[str]


def what_if(snapshot: Snapshot, config: Config, changed: Iterable[str] | None = None) -> WhatIf:
    """Return the snapshot under `config`. Each startd knob among `changed` replaces its attribute on the slots.

    In the new value, `$(START)` and the like mean each slot's own. `changed` is by default every knob that
    `config` sets itself, as opposed to HTCondor's defaults.
    """
    names = config.for_subsystem("STARTD").explicit_names() if changed is None else [*map(str.upper, changed)]
    change = Reconfiguration(snapshot.config, config, names)
    slots, replaced, notes = changed_slots(snapshot, change)
    if "Start" in replaced and (count := _count_slots_ignoring_start(slots.take(replaced["Start"]))):
        notes.append(
            f"START changes nothing on {counted(count, 'slot')}, whose Requirements do not refer to it."
        )
    if replaced.keys() & DERIVED_FROM.values():
        slots, claim_notes = recompute_claimed_slots(dataclasses.replace(snapshot, slots=slots), replaced)
        notes += claim_notes
    config = with_users_of(snapshot.config, config)
    if dropped := _dropped_knobs(snapshot.config, config):
        notes.append(f"The config takes the place of the snapshot's own, which also set {abridged(dropped)}.")
    notes += omissions_of_change(snapshot.config, config, "simulator").notes
    changed_snapshot = dataclasses.replace(
        snapshot,
        slots=slots,
        config=config,
        schedd_configs={name: change.of_daemon(own) for name, own in snapshot.schedd_configs.items()},
        startd_configs={name: change.of_daemon(own) for name, own in snapshot.startd_configs.items()},
    )
    return WhatIf(changed_snapshot, notes)


def with_users_of(pool: Config, config: Config) -> Config:
    """Give a config the pool's `UID_DOMAIN` if it has none. That says who the users are, and is no policy."""
    domain = None if config.origin("UID_DOMAIN") else ScheddPolicy(pool).domain
    return config.with_values({"UID_DOMAIN": domain}) if domain else config


def changed_knobs(before: Config, after: Config) -> list[str]:
    """Return the knobs that `after` sets anew, or whose value it changes through a macro."""
    old, new = before.for_subsystem("STARTD"), after.for_subsystem("STARTD")
    return [
        name
        for name in new.explicit_names()
        if (new.origin(name), new.text(name).string) != (old.origin(name), old.text(name).string)
    ]


def _count_slots_ignoring_start(slots: AdTable) -> int:
    class_of_row, first_rows = slots.group_by(["Requirements"])
    ignores = [
        "start" not in references(Ref("Requirements"), slots.row(row)).internal for row in first_rows.tolist()
    ]
    return int(np.array(ignores, np.bool_)[class_of_row].sum())


def _dropped_knobs(before: Config, after: Config) -> list[str]:
    kept = set(after.explicit_names())
    return [name for name in before.explicit_names() if name not in kept]

"""A snapshot as it would be under another policy."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Final, NamedTuple

import numpy as np

from classad.columnar import MISSING, AdTable, Column, as_number, compile
from classad.interpreter import evaluate, outside_names, references
from classad.model import Attributes, Environment, Expr, Literal
from classad.syntax import parse
from matchmaker.config import Config, ScheddPolicy
from matchmaker.snapshot.snapshot import Snapshot

STARTD_KNOBS: Final = {
    "START": "Start",
    "RANK": "Rank",
    "MAXJOBRETIREMENTTIME": "MaxJobRetirementTime",
    "MACHINEMAXVACATETIME": "MachineMaxVacateTime",
    "SLOT_WEIGHT": "SlotWeight",
    "CLAIM_WORKLIFE": "ClaimWorklife",
    "IS_OWNER": "IsOwner",
    **{
        name: name
        for name in ("PREEMPT", "SUSPEND", "CONTINUE", "KILL", "WANT_SUSPEND", "WANT_VACATE", "WANT_HOLD")
    },
}
"""The knobs that a startd turns into attributes of its slots."""

_RUN_TIME: Final = parse("TotalJobRunTime ?: (time() - JobStart) ?: 0")
_CLAIMED: Final = compile('State == "Claimed" || State == "Preempting"')
_ABOUT_THE_JOB: Final = {
    "owner": parse("splitUserName(RemoteOwner ?: RemoteUser)[0]"),
    "user": parse("RemoteOwner ?: RemoteUser"),
}


class WhatIf(NamedTuple):
    """`notes` say what could not be worked out, and why."""

    snapshot: Snapshot
    notes: list[str]


def what_if(snapshot: Snapshot, config: Config, changed: Iterable[str] | None = None) -> WhatIf:
    """The snapshot under `config`. Each startd knob among `changed` replaces its attribute on every slot.

    `changed` is by default every knob that `config` sets itself, as opposed to the defaults.
    """
    if not config.origin("UID_DOMAIN") and (domain := ScheddPolicy(snapshot.config).domain):
        config = config.with_text(f"UID_DOMAIN = {domain}")  # it says who the users are, and is no policy
    startd = config.for_subsystem("STARTD")
    names = {name.upper() for name in (startd.explicit_names() if changed is None else changed)}
    attributes = {knob: attribute for knob, attribute in STARTD_KNOBS.items() if knob in names}
    attributes |= {name.upper(): name for name in startd.strings("STARTD_ATTRS") if name.upper() in names}
    trees: dict[str, Expr | None] = {
        attribute: startd.expression(knob) for knob, attribute in attributes.items()
    }
    if "Rank" in trees:
        trees["Rank"] = trees["Rank"] or Literal(0.0)
    slots = snapshot.slots.with_columns(
        {name: Column.constant(tree or MISSING, len(snapshot.slots)) for name, tree in trees.items()}
    )
    notes = []
    if "Start" in trees and (deaf := _deaf_to_start(slots)):
        notes.append(
            f"START changes nothing on {deaf:,} slot{'s' * (deaf > 1)}, whose Requirements do not refer to it."
        )
    if trees.keys() & {"Rank", "MaxJobRetirementTime"}:
        slots, more = _running_jobs_reassessed(dataclasses.replace(snapshot, slots=slots), trees)
        notes += more
    schedds = {name: _overlaid(own, config, names) for name, own in snapshot.schedd_configs.items()}
    kept = set(config.explicit_names())
    if dropped := [name for name in snapshot.config.explicit_names() if name not in kept]:
        more_names = f" and {len(dropped) - 5:,} more" if len(dropped) > 5 else ""
        names_dropped = ", ".join(dropped[:5]) + more_names
        notes.append(f"The config takes the place of the snapshot's own, which also set {names_dropped}.")
    return WhatIf(dataclasses.replace(snapshot, slots=slots, config=config, schedd_configs=schedds), notes)


def changed_knobs(before: Config, after: Config) -> list[str]:
    """Those that `after` sets to something new, or to which it gives a new meaning through a macro."""
    old, new = before.for_subsystem("STARTD"), after.for_subsystem("STARTD")
    return [
        name
        for name in new.explicit_names()
        if (new.origin(name), new.text(name).string) != (old.origin(name), old.text(name).string)
    ]


def _overlaid(own: Config, config: Config, names: Iterable[str]) -> Config:
    seen = config.for_subsystem("SCHEDD")
    return own.with_text(
        "".join(f"{name} = {' '.join((seen.get(name) or '').splitlines())}\n" for name in names)
    )


def _deaf_to_start(slots: AdTable) -> int:
    classes, firsts = slots.classes(["Requirements"])
    deaf = [
        "start" not in references(parse("Requirements"), slots.row(row)).internal for row in firsts.tolist()
    ]
    return int(np.array(deaf, np.bool_)[classes].sum())


def running_job_rows(snapshot: Snapshot) -> dict[int, int]:
    """For each claimed slot whose job is in the snapshot, that job's row."""
    jobs = snapshot.jobs
    running = np.flatnonzero(compile("member(JobStatus, {2, 6, 7})").evaluate(jobs).true)
    if not len(running):
        return {}
    found: dict[int, int] = {}
    for in_job, in_slot in (("RemoteHost", "Name"), ("GlobalJobId", "GlobalJobId")):
        keys = compile(in_job).evaluate(jobs.take(running)).datums
        rows = {key: row for key, row in zip(keys, running.tolist(), strict=True) if isinstance(key, str)}
        found |= {
            slot: rows[key]
            for slot, key in enumerate(compile(in_slot).evaluate(snapshot.slots).datums)
            if key in rows
        }
    return found


def startd_job_attrs(config: Config) -> list[str]:
    """Return the attributes that a startd copies from a running job into its slot's ad."""
    startd = config.for_subsystem("STARTD")
    return startd.strings("STARTD_JOB_ATTRS") + startd.strings("SYSTEM_STARTD_JOB_ATTRS")


class _JobFromSlot:
    """What a slot's ad tells of its job: whose it is, and the attributes that the startd copied."""

    def __init__(self, slot: Attributes, copied: set[str]) -> None:
        self._slot, self._copied = slot, copied
        self.unknown: set[str] = set()

    def get(self, name: str, /) -> Expr | None:
        if name in _ABOUT_THE_JOB and isinstance(value := evaluate(_ABOUT_THE_JOB[name], self._slot), str):
            return Literal(value)
        if name in self._copied:
            return self._slot.get(name)
        if name not in ("my", "target"):
            self.unknown.add(name)
        return None


def _running_jobs_reassessed(snapshot: Snapshot, trees: dict[str, Expr | None]) -> tuple[AdTable, list[str]]:
    slots, environment, job_rows = snapshot.slots, Environment(now=snapshot.now), running_job_rows(snapshot)
    copied = {"accountinggroup", *(name.lower() for name in startd_job_attrs(snapshot.config))}
    changes: dict[int, dict[str, object]] = {}
    unknown: dict[str, tuple[int, set[str]]] = {}
    for row in np.flatnonzero(_CLAIMED.evaluate(slots).true).tolist():
        slot = slots.row(row)
        for attribute, derived in (
            ("Rank", "CurrentRank"),
            ("MaxJobRetirementTime", "RetirementTimeRemaining"),
        ):
            if attribute not in trees:
                continue
            job = snapshot.jobs.row(job_rows[row]) if row in job_rows else _JobFromSlot(slot, copied)
            value = as_number(evaluate(trees[attribute] or Literal(0), slot, job, environment), 0.0)
            if isinstance(job, _JobFromSlot) and job.unknown:
                count, names = unknown.get(derived, (0, set()))
                spelled = {
                    name
                    for name in outside_names(trees[attribute] or Literal(0), slot)
                    if name.lower() in job.unknown
                }
                unknown[derived] = count + 1, names | spelled
            elif attribute == "Rank":
                changes.setdefault(row, {})[derived] = value
            else:
                own = evaluate(parse("MY.MaxJobRetirementTime"), job, slot, environment)
                allowed = min(value, as_number(own, value))
                left = max(0, int(allowed - as_number(evaluate(_RUN_TIME, slot, None, environment), 0.0)))
                changes.setdefault(row, {})[derived] = (
                    left if evaluate(parse('Activity =!= "Idle"'), slot) else 0
                )
    notes = [
        f"{derived} stays as it was on {count:,} claimed slot{'s' * (count > 1)}: working it out needs "
        f"{', '.join(sorted(names))} from the running jobs, which are not in the snapshot."
        for derived, (count, names) in unknown.items()
    ]
    return _told_to_parents(slots.with_changes(changes), changes), notes


def _told_to_parents(slots: AdTable, changes: dict[int, dict[str, object]]) -> AdTable:
    """A partitionable slot repeats these figures for its children, in lists."""
    if "ChildName" not in slots:
        return slots
    names = compile("Name").evaluate(slots).datums
    by_name = {names[row]: values for row, values in changes.items()}
    lists: dict[int, dict[str, object]] = {}
    for row in np.flatnonzero(slots.present("ChildName")).tolist():
        parent = slots.select(["ChildName", "ChildCurrentRank", "ChildRetirementTimeRemaining"])[row]
        children = parent["ChildName"] if isinstance(parent["ChildName"], list) else []
        for name in ("CurrentRank", "RetirementTimeRemaining"):
            old = parent.get(f"Child{name}")
            old = old if isinstance(old, list) and len(old) == len(children) else [None] * len(children)
            new = [
                by_name.get(str(child), {}).get(name, was) for child, was in zip(children, old, strict=True)
            ]
            lists.setdefault(row, {})[f"Child{name}"] = new
    return slots.with_changes(lists)

"""Works out what each slot advertises after a what-if, as its own startd would."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad import InputError
from classad._support import counted
from classad.columnar import MISSING, AdTable, Column, compile
from classad.model import Attributes, Expr, Literal
from classad.syntax import unparse
from matchmaker.config import SLOT_ATTRIBUTES, Config, dialect_named, find_knob, without_slot_prefix
from matchmaker.machine import SlotConfig, startd_name
from matchmaker.snapshot.reconfiguration import Reconfiguration
from matchmaker.snapshot.snapshot import Snapshot
from matchmaker.snapshot.torn_macros import torn_macro_notes

_STARTD_COLUMN: Final = "_StartdConfig"


class SlotChanges(NamedTuple):
    """The slots after a what-if. `replaced` has a mask of the rows for each attribute that was set anew."""

    slots: AdTable
    replaced: dict[str, NDArray[np.bool_]]
    notes: list[str]


@dataclass
class _Effect:
    """What a change does to the slots of one kind. An attribute that is None is taken away."""

    attributes: dict[str, Expr | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # in each, {} stands for a number of slots
    knobs_read: set[str] = field(default_factory=set)


def changed_slots(snapshot: Snapshot, change: Reconfiguration) -> SlotChanges:
    """Apply a change to every slot. Slots that agree in all that it reads are worked out once."""
    slots, startds = snapshot.slots, snapshot.startds
    kind_of_row, first_rows = _kinds_of_slot(snapshot, change)
    effect_on = cache(lambda *kind: _effect(change, *kind))
    effects = []
    for slot in map(slots.row, first_rows.tolist()):
        before = startds.of_slot(slot)
        has_own = before.config is not startds.of_startd("")
        effects.append(effect_on(before, has_own, tuple(_own_values(change, before, slot))))

    new_values: dict[str, dict[int, object]] = defaultdict(dict)  # by attribute and kind
    notes = Counter[str]()
    for kind, (effect, count) in enumerate(zip(effects, np.bincount(kind_of_row).tolist(), strict=True)):
        notes.update(dict.fromkeys(effect.notes, count))
        for attribute, tree in effect.attributes.items():
            new_values[attribute][kind] = tree or MISSING
    replaced = {}
    for attribute, by_kind in new_values.items():
        mask = replaced[attribute] = np.isin(kind_of_row, list(by_kind))
        if attribute == "Start":
            mask[_rows_with_draining_start(slots)] = False
        column = Column.of([by_kind.get(kind, MISSING) for kind in range(len(effects))]).take(kind_of_row)
        if not mask.all():
            column = slots.column(attribute).overlaid(np.flatnonzero(mask), column)
        slots = slots.with_columns({attribute: column})
    sentences = [note.replace("{}", counted(count, "slot")) for note, count in notes.items()]
    return SlotChanges(slots, replaced, [*sentences, *_unread_notes(change, effects)])


def _rows_with_draining_start(slots: AdTable) -> list[int]:
    """Return the slots whose `Start` is a drain's, for the meantime. A new config leaves that in force."""
    draining = np.flatnonzero(compile("Draining =?= true").evaluate(slots).true).tolist()
    return [row for row in draining if slots.row(row).get("requirements") != Literal(False)]


def _kinds_of_slot(snapshot: Snapshot, change: Reconfiguration) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Group the slots by their config, their ids, and the attributes that the change may refer to."""
    slots, knobs = snapshot.slots, map(without_slot_prefix, change.macros)
    if own := snapshot.startd_configs:
        numbers: dict[Config | None, int] = {}
        configs = (own.get(startd_name(name or "")) for name in slots.column("Name").strings())
        slots = slots.with_columns({_STARTD_COLUMN: [numbers.setdefault(c, len(numbers)) for c in configs]})
    attributes = [SLOT_ATTRIBUTES.get(knob, knob) for knob in knobs]
    return slots.group_by([_STARTD_COLUMN, "SlotTypeID", "SlotID", *attributes])


def _published(config: SlotConfig) -> dict[str, str]:
    """Return the attribute that the slot makes of each knob."""
    return config.startd_attrs | SLOT_ATTRIBUTES


def _own_values(change: Reconfiguration, config: SlotConfig, slot: Attributes) -> Iterator[tuple[str, Expr]]:
    """Yield each knob that the change refers to, and for which the slot advertises a value that its config lacks."""
    for macro in sorted(change.macros):
        knob = without_slot_prefix(macro)
        attribute = _published(config).get(knob)
        if not attribute or (tree := slot.get(attribute.lower())) is None or change.repeats_extension(macro):
            continue
        # A snapshot without the startd's config cannot show that the slot's value came from SLOT_TYPE_1_START.
        may_be_its_source = macro != knob and not config.config.origin(macro)
        if macro == config.knob_name(knob) or may_be_its_source:
            with suppress(InputError):
                # Where the config has the same, it keeps the macros that the value is made of.
                if (
                    config.config.expression(macro) == tree
                    and config.config.origin(macro)
                    and change.only_adds
                ):
                    continue
            yield macro, tree


def _effect(
    change: Reconfiguration, before: SlotConfig, has_own: bool, own_values: tuple[tuple[str, Expr], ...]
) -> _Effect:
    values = {macro: unparse(tree, old=True, exact=True) for macro, tree in own_values}
    after = before.under(change.of_slot(before.config if has_own else None, values).for_subsystem("STARTD"))
    changed = change.changed - change.repeated if has_own else change.changed
    lists_changed = any(without_slot_prefix(name) == "STARTD_ATTRS" for name in changed)
    effect = _Effect()
    if lists_changed and change.only_adds:
        effect.attributes = {
            name: None for knob, name in before.startd_attrs.items() if knob not in _published(after)
        }
    for knob, attribute in _published(after).items():
        name, old_name = after.knob_name(knob), before.knob_name(knob)
        effect.knobs_read.add(name)
        is_set = after.config.origin(name) is not None
        if (
            not changed.isdisjoint((name, old_name))
            or (is_set and lists_changed and knob not in _published(before))
            or (is_set and has_own and name not in values and _text(before, old_name) != _text(after, name))
        ):
            effect.attributes[attribute] = after.config.expression(name) or _if_empty(knob, after.config)
            effect.notes += _torn_macros(change, before, has_own, dict(own_values), name)
        elif knob in changed and without_slot_prefix(name) != name:
            effect.notes.append(f"{knob} does not reach {{}}, on which {name} wins.")
    return effect


def _text(config: SlotConfig, name: str) -> str:
    return config.config.text(name).string


def _if_empty(knob: str, config: Config) -> Expr | None:
    if knob == "START":
        if dialect_named(config.version).requires_start:
            raise config.error(knob, f"is empty, and a startd of HTCondor {config.version} then exits")
        return Literal(True)
    return Literal(0.0) if knob == "RANK" else None


def _torn_macros(
    change: Reconfiguration, before: SlotConfig, has_own: bool, own: Mapping[str, Expr], name: str
) -> list[str]:
    """Return a note for each of the slot's own policies that does not stay whole in the new value of `name`."""
    values = {}
    with suppress(InputError):  # a marker is no value for `if` or $INT
        for macro in sorted(change.macros):
            if without_slot_prefix(macro) in SLOT_ATTRIBUTES and not change.repeats_extension(macro):
                is_kept = has_own or change.only_adds
                if value := own.get(macro) or (before.config.expression(macro) if is_kept else None):
                    values[macro] = value
        if values and (marked := change.marked(before.config if has_own else None, *values).expression(name)):
            return list(torn_macro_notes(marked, values))
    return []


def _unread_notes(change: Reconfiguration, effects: list[_Effect]) -> Iterator[str]:
    """Name the knobs for one slot or one type of slot, such as SLOT2_RANK, that no slot takes."""
    read = set[str]().union(*(effect.knobs_read for effect in effects))
    for name in sorted(change.changed - read - change.macros):
        general = without_slot_prefix(name)
        if general != name and (knob := find_knob(general)) and knob.slot_attribute:
            if name.startswith("SLOT_TYPE_"):
                yield f"{name} is not applied: it is empty, or no slot has that SlotTypeID."
            elif general in ("START", "SLOT_WEIGHT"):
                yield f"{name} is not applied: a startd reads {general} for a type of slot, and not for one slot."
            else:
                yield f"{name} is not applied: no slot has that SlotID and {general} among its STARTD_ATTRS."

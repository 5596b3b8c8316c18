"""Rules for the division of a machine into slots."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from classad import InputError
from matchmaker.config import HOLE, SLOT_ATTRIBUTES, Definition, is_knob
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import MachineLayout
from matchmaker.lint.findings import Finding, Severity
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.macro_uses import unused_macros
from matchmaker.lint.near_misses import likely_meant
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import place_of_definition
from matchmaker.machine import SHARED_RESOURCES, Flaw, SlotConfig, SlotGroup, fits

_TYPE_KNOB: Final = re.compile(r"(?:NUM_SLOTS_TYPE|SLOT_TYPE)_(?P<id>\d{1,4})(?:_\w+)?")
_KNOB_FOR_SOME_SLOTS: Final = re.compile(r"SLOT(?P<of_type>_TYPE_)?(?P<id>\d{1,4})_(?P<knob>\w+)")
_ARITHMETIC_ON_HOLE: Final = re.compile(rf"{HOLE}\s*[-+*/]\s*\d[\d.]*")


@rule(
    "CA053",
    bad="NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = cpus=1, memory=60%",
    good="NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = cpus=1, memory=50%",
)
def slots_do_not_fit(context: LintContext) -> Iterator[Finding]:
    """The slots need more than the whole machine.

    A resource that a slot type does not name is `auto`, and each such slot needs some of what the others leave.
    Backfill slots share a second copy of the machine. Amounts are checked only against a NUM_CPUS, MEMORY, DISK
    or MACHINE_RESOURCE_<name> that the config gives.
    """
    if context.repeats("STARTD"):
        return
    layout = context.shared(MachineLayout)
    for groups in layout.competing_groups():
        short = (name for name, total in layout.totals.items() if not fits(groups, name, total))
        if resource := next(short, None):
            yield _shortage(context, layout, groups, resource)


def _shortage(context: LintContext, layout: MachineLayout, groups: list[SlotGroup], resource: str) -> Finding:
    total = layout.totals[resource]
    last = next(index for index in range(len(groups)) if not fits(groups[: index + 1], resource, total))
    groups = groups[: last + 1]
    knobs = [
        knob
        for group in reversed(groups)
        for knob in (layout.type_knob(group.type_id), context.knob(group.count_knob))
        if knob.is_given_a_value
    ]
    blamed = next((knob for knob in knobs if knob.is_authored), knobs[0])
    has = "" if total is None else f" of {total}"
    requests = ", ".join(_spell_request(group, resource) for group in groups)
    return Finding(
        blamed.place(),
        f"the slots need more than the machine's {resource}{has} ({requests}), so {layout.if_unmade}",
        "make fewer slots, or smaller ones",
        severity="error"
        if total is not None or resource in SHARED_RESOURCES
        else "warning",  # it may have none
        related=tuple(
            knob.place(label="this counts too") for knob in knobs if knob.place() != blamed.place()
        ),
    )


def _spell_request(group: SlotGroup, resource: str) -> str:
    share = group.shares.share_of(resource)
    if share is None:
        return f"{group.slots} x auto"
    amount = float(share.amount)
    return f"{group.slots} x {amount * 100:g}%" if share.is_fraction else f"{group.slots} x {amount:g}"


@rule(
    "CA054",
    bad="NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = cores=4",
    good="NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = cpus=4",
)
def malformed_slot_type(context: LintContext) -> Iterator[Finding]:
    """A slot type does not parse, names a resource that the machine lacks, or is not read as it was meant.

    An amount is no expression: the startd takes the number that it begins with, and a `/` makes it a fraction of
    the machine. Before HTCondor 25.4 a blank ends an item, and `memory=2G` is 2 MiB.
    """
    if context.repeats("STARTD"):
        return
    layout = context.shared(MachineLayout)
    for group in layout.groups:
        knob = layout.type_knob(group.type_id)
        if knob.undefined_macros:  # see `undefined_macro`
            continue
        # What follows an item that is refused is often the rest of the same mistake.
        findings = list(filter(None, (_flawed_item(layout, knob, flaw) for flaw in group.shares.flaws)))
        yield from [each for each in findings if each.severity == "error"][:1] or findings
        yield from _arithmetic_on_detected_amount(knob)
    for knob in map(context.knob, ("SLOT_TYPE_0", "NUM_SLOTS_TYPE_0")):
        if knob.is_given_a_value:
            effect = "exits" if layout.exits_on_failure else "ignores it"
            message = f"{knob.name} may not be set, so the startd {effect}"
            yield Finding(knob.place(), message, "number the slot types from 1", severity="error")


def _flawed_item(layout: MachineLayout, knob: KnobValue, flaw: Flaw) -> Finding | None:
    severity: Severity = "error" if flaw.outcome == "refused" else "warning"
    advice = flaw.advice
    if word := flaw.unknown_resource:
        meant = layout.resource_meant_by(word)
        is_certain = flaw.outcome == "refused" and layout.knows_all_resources
        if not meant and not is_certain:
            return None
        severity = "error" if is_certain else "warning"
        advice = f"write `{meant}`" if meant else f"declare it with MACHINE_RESOURCE_{word}"
    effect = {"refused": f", so {layout.if_unmade}", "ignored": ", so the startd ignores it", "misread": ""}
    item = knob.text.part(flaw.start, flaw.end).shown
    message = f"{knob.name} has `{item}`, {flaw.problem}{effect[flaw.outcome]}"
    return Finding(knob.place_between(flaw.start, flaw.end), message, advice, severity)


def _arithmetic_on_detected_amount(knob: KnobValue) -> Iterator[Finding]:
    """Report the likes of `$(DETECTED_CPUS) / 2`, which is wrong whatever number is detected."""
    for found in _ARITHMETIC_ON_HOLE.finditer(knob.text.string):
        if any(use.name.upper().startswith("DETECTED_") for use in knob.text.trace(found.start()).uses):
            yield Finding(
                knob.place_between(*found.span()),
                f"the startd does no arithmetic in {knob.name}, and takes `a/b` for a fraction of the machine",
                "put the expression in a macro, and write `$INT(MACRO)`",
            )


@rule(
    "CA055",
    bad="SLOT_TYPE_1 = cpus=1, memory=25%",
    good="SLOT_TYPE_1 = cpus=1, memory=25%\nNUM_SLOTS_TYPE_1 = 2",
)
def ignored_slot_knob(context: LintContext) -> Iterator[Finding]:
    """A knob for some slots has no effect: there are no such slots, or the startd does not look for it.

    A slot type needs NUM_SLOTS_TYPE_<n>, and a number no higher than MAX_SLOT_TYPES. Any slot type overrides
    NUM_SLOTS. SLOT<n>_START is never read, and SLOT<n>_RANK and the like only if STARTD_ATTRS lists them.
    """
    if context.repeats("STARTD") or not any("SLOT" in name for name in context.explicit_names("STARTD")):
        return
    layout, table = context.shared(MachineLayout), context.config_of("STARTD").table
    unused = {table.without_prefix(name).upper(): each for name, each in unused_macros(table).items()}
    settings = {name: each for name, each in unused.items() if each.value.string}
    yield from _overridden_num_slots(layout, settings.get("NUM_SLOTS"))
    yield from _never_looked_up(context, settings)
    if any(map(_TYPE_KNOB.fullmatch, settings)) and context.has_complete_config("STARTD"):
        yield from _types_without_slots(context, layout, settings)


def _overridden_num_slots(layout: MachineLayout, definition: Definition | None) -> Iterator[Finding]:
    """`NUM_SLOTS = 1` beside slot types is a habit, and does no harm. Nor does a count that agrees."""
    wanted, typed = layout.integer("NUM_SLOTS"), [group for group in layout.groups if group.type_id]
    if definition and typed and layout.knows_all_counts:
        made = sum(group.slots for group in typed)
        if wanted not in (None, 1, made):
            message = f"NUM_SLOTS is ignored, as {typed[0].count_knob} is set: the slot types make {made}"
            yield Finding(place_of_definition(definition), message, "remove it, or change the types' counts")


def _never_looked_up(context: LintContext, settings: dict[str, Definition]) -> Iterator[Finding]:
    config = context.config_of("STARTD")
    for name, definition in settings.items():
        found = _KNOB_FOR_SOME_SLOTS.fullmatch(name)
        if not found or found["knob"] not in SLOT_ATTRIBUTES or name.lower() in context.startd_attrs:
            continue
        knob, number = found["knob"], int(found["id"])
        if knob != "START" and not context.has_complete_config("STARTD"):
            continue
        slot = SlotConfig(config, number, 0) if found["of_type"] else SlotConfig(config, 0, number)
        with suppress(InputError):  # a list of attributes is unknown
            if slot.knob_name(knob) != name:
                if found["of_type"]:
                    advice = f"write SLOT_TYPE_{number}_{SLOT_ATTRIBUTES[knob]}"
                else:
                    advice = f"test `SlotID == {number}` in {knob}, or give the slot a type of its own"
                yield Finding(
                    place_of_definition(definition), f"the startd never reads {definition.name}", advice
                )


def _types_without_slots(
    context: LintContext, layout: MachineLayout, settings: dict[str, Definition]
) -> Iterator[Finding]:
    """Report each type that has knobs and no count, or too high a number. A count of 0 is a switch."""
    knobs_by_type: dict[int, list[str]] = {}
    for name in settings:
        if (found := _TYPE_KNOB.fullmatch(name)) and int(found["id"]):
            knobs_by_type.setdefault(int(found["id"]), []).append(name)
    strays = [name for name in settings if "SLOT" in name and not is_knob(name)]
    for type_id, names in knobs_by_type.items():
        count_knob, type_knob = f"NUM_SLOTS_TYPE_{type_id}", f"SLOT_TYPE_{type_id}"
        first, *others = (settings[name] for name in sorted(names, key=lambda name: name != type_knob))
        place = place_of_definition(first)
        related = tuple(place_of_definition(each, "nor has this") for each in others)
        if (layout.integer(count_knob) or 0) > 0 and not layout.may_have_type(type_id):
            highest = context.knob("MAX_SLOT_TYPES").source.strip()
            message = f"{first.name} has no effect: the startd looks for types up to {highest}"
            yield Finding(place, message, f"set `MAX_SLOT_TYPES = {type_id}`", related=related)
        elif not context.knob(count_knob).is_explicit and not likely_meant(count_knob, strays):
            message = f"{first.name} has no effect: no slot has that type, as {count_knob} is not set"
            yield Finding(place, message, f"set {count_knob}", related=related)
        elif names == [count_knob] and layout.integer(count_knob) and not context.knob(type_knob).is_explicit:
            message = f"{type_knob} is not set, so these slots are static, and share what other types leave"
            if not likely_meant(type_knob, strays):
                yield Finding(place, message, severity="note")

"""What a startd's config says of its machine and its slots. Nothing is taken from the computer that we run on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Final

from classad.interpreter import evaluate
from matchmaker.config import dialect_named
from matchmaker.lint.context import RESOURCE_KNOB, LintContext
from matchmaker.lint.instances import known_slot_counts
from matchmaker.lint.knob_usage import KnobUsage
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.near_misses import suggest_name
from matchmaker.machine import SlotGroup, SlotType, parse_slot_type

_TEXT: Final = KnobUsage("STARTD", "text")
_OTHER_WORDS: Final = {"core": "cpus", "cores": "cpus", "procs": "cpus"}


class MachineLayout:
    """The slots that a config asks for, and the resources that it gives the machine."""

    def __init__(self, context: LintContext) -> None:
        self._context = context
        self._dialect = dialect_named(context.config_of("STARTD").version)
        self._names = context.explicit_names("STARTD")

    def type_knob(self, type_id: int) -> KnobValue:
        return self._context.knob(f"SLOT_TYPE_{type_id}", _TEXT)

    def integer(self, name: str) -> int | None:
        """Return the number or the boolean that the config gives a knob, or None unless it surely gives one."""
        knob = self._context.knob(name, _TEXT)
        if not knob.is_explicit or knob.is_uncertain or not knob.known_tree:
            return None
        value = evaluate(knob.known_tree)
        with suppress(OverflowError, ValueError):
            return int(value) if isinstance(value, int | float) else None
        return None

    def _is_set(self, name: str) -> bool:
        return self._context.knob(name, _TEXT).is_given_a_value

    # The slots

    @cached_property
    def _counts(self) -> dict[int, int | None]:
        return known_slot_counts(self._context.config_of("STARTD"))

    def may_have_type(self, type_id: int) -> bool:
        return type_id in self._counts

    @property
    def knows_all_counts(self) -> bool:
        return None not in self._counts.values()

    @cached_property
    def groups(self) -> list[SlotGroup]:
        """The groups of slots that the startd may try to make. One whose count is unknown has no slots here."""
        return [
            SlotGroup(each, count or 0, self._shares(each) if each else SlotType())
            for each, count in self._counts.items()
            if each
            or self._context.has_complete_config("STARTD")  # a type elsewhere would override NUM_SLOTS
        ]

    def _shares(self, type_id: int) -> SlotType:
        return parse_slot_type(self.type_knob(type_id).text.string, self._dialect, self.totals)

    def competing_groups(self) -> Iterator[list[SlotGroup]]:
        """Yield the ordinary slots and then the backfill ones, less those whose needs are not sure."""
        sure = [group for group in self.groups if group.slots > 0 and self._has_sure_shares(group)]
        switches = [(group, f"SLOT_TYPE_{group.type_id}_BACKFILL") for group in sure]
        yield [group for group, knob in switches if not self._is_set(knob) or self.integer(knob) == 0]
        yield [group for group, knob in switches if self.integer(knob)]

    def _has_sure_shares(self, group: SlotGroup) -> bool:
        knob = self.type_knob(group.type_id)
        may_be_set_elsewhere = not knob.is_explicit and not self._context.has_complete_config("STARTD")
        is_flawed = any(flaw.outcome != "ignored" for flaw in group.shares.flaws) or knob.undefined_macros
        return not (may_be_set_elsewhere or is_flawed or knob.is_uncertain)

    # The machine

    @cached_property
    def totals(self) -> dict[str, int | None]:
        """The amount of each resource that the machine may have; None where the config does not give it."""
        memory, reserved = self.integer("MEMORY"), self.integer("RESERVED_MEMORY") or 0
        totals = {
            "Cpus": self.integer("NUM_CPUS") or None,
            "Memory": memory - reserved if memory else None,
            "Disk": self.integer("DISK") or None,
            "Swap": None,
            "GPUs": None,  # a startd looks for these by default
        }
        if any(re.fullmatch(r"SLOT\d+_EXECUTE", name) for name in self._names):
            del totals["Disk"]  # each volume is shared out on its own
        for found in filter(None, map(RESOURCE_KNOB.fullmatch, self._names)):
            name = "GPUs" if found[1] == "GPUS" else found[1].title()
            totals[name] = self._custom_total(f"MACHINE_RESOURCE_{found[1]}")
        return {name: None if total and total < 0 else total for name, total in totals.items()}

    def _custom_total(self, name: str) -> int | None:
        """Return a custom resource's count, or the number of its devices' ids."""
        knob, count = self._context.knob(name, _TEXT), self.integer(name)
        is_list_of_ids = re.fullmatch(r"[A-Za-z/][\w\-/.:, ]*", knob.text.string) and not knob.is_uncertain
        return len(self._context.string_list(name, "STARTD")) if count is None and is_list_of_ids else count

    @property
    def knows_all_resources(self) -> bool:
        return self._context.has_complete_config("STARTD")

    def resource_meant_by(self, word: str) -> str | None:
        known = [name.lower() for name in self.totals]
        return _OTHER_WORDS.get(word.lower()) or suggest_name(word, known, cutoff=0.75)

    # What the startd does about a slot that it cannot make

    @property
    def exits_on_failure(self) -> bool:
        if not self._dialect.survives_bad_slots:
            return True
        mode = self._context.knob("SLOT_CONFIG_FAILURE_MODE", _TEXT).source.strip().upper()
        return mode == "ABORT" or (not mode and self.integer("ENABLE_STARTD_DAEMON_AD") == 0)

    @property
    def if_unmade(self) -> str:
        return (
            "the startd exits"
            if self.exits_on_failure
            else "the startd leaves slots out, or marks them broken"
        )

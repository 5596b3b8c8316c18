"""Which config a slot is under: its own startd's where that is known, with the knobs for its type on top."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from classad.interpreter import evaluate
from classad.model import Attributes, Datum, Expr
from matchmaker.config import Config


class SlotConfig(NamedTuple):
    """A startd's config as one of its slots sees it. A dynamic slot has the ids of its partitionable one."""

    config: Config
    type_id: int
    slot_id: int

    def knob_name(self, knob: str) -> str:
        """Return the name that gives a knob its value for this slot, such as `SLOT_TYPE_2_START` for `START`."""
        typed = f"SLOT_TYPE_{self.type_id}_{knob}"
        return typed if self.config.origin(typed) else knob

    def expression(self, knob: str) -> Expr | None:
        return self.config.expression(self.knob_name(knob))


class StartdConfigs:
    """The configs of a pool's startds. `own` has those that are known, by `startd_name`; the rest have the pool's."""

    def __init__(self, pool_config: Config, own: Mapping[str, Config] | None = None) -> None:
        self._pool_config = pool_config
        self._own = own or {}

    def of_startd(self, name: str) -> Config:
        return self._own.get(name, self._pool_config).for_subsystem("STARTD")

    def of_slot(self, slot: Attributes) -> SlotConfig:
        type_id, slot_id = _value(slot, "slottypeid"), _value(slot, "slotid")
        return SlotConfig(
            self.of_startd(startd_name(str(_value(slot, "name")))),
            abs(type_id) if type(type_id) is int else 0,  # a dynamic slot advertises its type as negative
            slot_id if type(slot_id) is int else 0,
        )

    def distinct(self) -> list[Config]:
        """Return each config once, the pool's first."""
        configs = dict.fromkeys([self._pool_config, *self._own.values()])
        return [config.for_subsystem("STARTD") for config in configs]


def startd_name(slot_name: str) -> str:
    """Return the name of a slot's startd: `host` for `slot1_2@host`, and `pilot@host` for `slot1@pilot@host`."""
    _, at, rest = slot_name.partition("@")
    return rest if at else slot_name


def _value(slot: Attributes, key: str) -> Datum | None:
    tree = slot.get(key)
    return None if tree is None else evaluate(tree, slot)

"""Which config a slot is under: its own startd's where that is known, with the knobs for its type on top."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Final

from classad.interpreter import evaluate
from classad.model import Attributes, Datum, Expr, Literal
from matchmaker.config import SLOT_ATTRIBUTES, Config, Dialect, dialect_for, dialect_named

# Besides its policy and its STARTD_ATTRS, a slot type can have its own value of these.
_TYPED_KNOB: Final = re.compile(
    r"MODIFY_REQUEST_EXPR_\w+|CONSUMPTION_\w+|NUM_CLAIMS|STARTD_ATTRS|\w+_VANILLA"
)
# The startd sets these after the STARTD_ATTRS, so that a single slot's value is lost.
_NEVER_FOR_ONE_SLOT: Final = ("START", "SLOT_WEIGHT")
_TYPE_PREFIX: Final = re.compile(r"SLOT_TYPE_(\d{1,9})_")


class SlotConfig:
    """A startd's config as one of its slots sees it. A dynamic slot has the ids of its partitionable one."""

    def __init__(self, config: Config, type_id: int, slot_id: int) -> None:
        self.config = config
        self._ids = type_id, slot_id
        self._type_prefix, self._slot_prefix = f"SLOT_TYPE_{type_id}_", f"SLOT{slot_id}_"

    def under(self, config: Config) -> SlotConfig:
        """Return how the same slot sees another config."""
        return SlotConfig(config, *self._ids)

    @property
    def attribute_lists(self) -> list[str]:
        """The knobs that list its `startd_attrs`."""
        own = [f"{prefix}STARTD_ATTRS" for prefix in (self._type_prefix, self._slot_prefix)]
        return ["STARTD_ATTRS", "STARTD_EXPRS", "SYSTEM_STARTD_ATTRS", *own]

    @cached_property
    def startd_attrs(self) -> dict[str, str]:
        """The knobs that the slot advertises under their own names: each spelling, by the name in upper case."""
        return {name.upper(): name for knob in self.attribute_lists for name in self.config.strings(knob)}

    @cached_property
    def sets_rank(self) -> bool:
        """Whether the slot has a `RANK`, which has no default."""
        return self.config.explicit(self.knob_name("RANK")) is not None

    def knob_name(self, knob: str) -> str:
        """Return the name that gives a knob its value for this slot, such as `SLOT_TYPE_2_START` for `START`.

        `SLOT2_RANK` counts only if `RANK` is among the `STARTD_ATTRS`, and `SLOT2_START` never does.
        """
        config, knob = self.config, knob.upper()
        name = "ISOWNER" if knob == "IS_OWNER" else knob  # the startd looks for its attribute's name first
        single, typed = self._slot_prefix + name, self._type_prefix + name
        if config.origin(single) and config.text(single).string and self._is_listed(name):
            return single
        # An empty value takes an attribute or a modifier away, and leaves a policy as it is.
        if config.origin(typed) and (
            self._is_listed(name)
            or _TYPED_KNOB.fullmatch(name)
            or (knob in SLOT_ATTRIBUTES and config.text(typed).string)
        ):
            return typed
        return name if config.origin(name) else knob

    def _is_listed(self, name: str) -> bool:
        return name not in _NEVER_FOR_ONE_SLOT and name in self.startd_attrs

    def expression(self, knob: str) -> Expr | None:
        return self.config.expression(self.knob_name(knob))

    def boolean(self, knob: str) -> bool:
        return self.config.boolean(self.knob_name(knob), self.config.boolean(knob))


class StartdConfigs:
    """The configs of a pool's startds. `own` has those that are known, by `startd_name`; the rest have the pool's."""

    def __init__(self, pool_config: Config, own: Mapping[str, Config] | None = None) -> None:
        self._pool_config = pool_config
        self.own = own or {}
        self._slot_configs: dict[tuple[Config, int, int], SlotConfig] = {}

    def of_startd(self, name: str) -> Config:
        return self.own.get(name, self._pool_config).for_subsystem("STARTD")

    def of_slot(self, slot: Attributes) -> SlotConfig:
        """Return a slot's config. Slots that have the same ids under the same config get the same object."""
        config = self.of_startd(startd_name(str(_value(slot, "name"))) if self.own else "")
        type_id, slot_id = _value(slot, "slottypeid"), _value(slot, "slotid")
        # The dynamic slots of older startds advertise their type as negative.
        key = config, abs(type_id) if type(type_id) is int else 0, slot_id if type(slot_id) is int else 0
        return self._slot_configs.get(key) or self._slot_configs.setdefault(key, SlotConfig(*key))

    def distinct(self) -> list[Config]:
        """Return each config once, the pool's first."""
        configs = dict.fromkeys([self._pool_config, *self.own.values()])
        return [config.for_subsystem("STARTD") for config in configs]

    def of_each_slot_type(self) -> list[SlotConfig]:
        """Return, for each config, how a slot of no type sees it, and a slot of each type that has knobs of its own."""
        return [
            SlotConfig(config, type_id, 0)
            for config in self.distinct()
            for type_id in sorted({0, *_type_ids(config)})
        ]


def _type_ids(config: Config) -> set[int]:
    return {int(found[1]) for name in config.explicit_names() if (found := _TYPE_PREFIX.match(name))}


def startd_name(slot_name: str) -> str:
    """Return the name of a slot's startd: `host` for `slot1_2@host`, and `pilot@host` for `slot1@pilot@host`."""
    _, at, rest = slot_name.partition("@")
    return rest if at else slot_name


def startd_dialect(slot: Attributes, config: SlotConfig) -> Dialect:
    """Return the dialect of the version that a slot advertises, or else that of its config."""
    return _dialect(str(_value(slot, "condorversion")), config.config.version)


@lru_cache(maxsize=256)
def _dialect(condor_version: str, fallback: str) -> Dialect:
    return dialect_named(dialect_for(condor_version) or fallback)


def _value(slot: Attributes, key: str) -> Datum | None:
    tree = slot.get(key)
    return None if tree is None else tree.value if type(tree) is Literal else evaluate(tree, slot)

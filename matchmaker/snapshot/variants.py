"""What a what-if tries: the snapshot's own config or another, with other machines, settings and sweeps over it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple, Self

from classad import InputError
from matchmaker.config import SLOT_ATTRIBUTES, Component, Config
from matchmaker.snapshot.knob_checks import check_names, check_values
from matchmaker.snapshot.left_out import abridged
from matchmaker.snapshot.machines import Fleet, MachineChanges, groups_named, is_size_of_machines, resized
from matchmaker.snapshot.policy_change import WhatIf, changed_knobs, what_if, with_users_of
from matchmaker.snapshot.snapshot import Snapshot
from matchmaker.snapshot.sweeps import SWEEP_OPTION, Range, Sweep, parse_sweeps

MAX_VARIANTS: Final = 1000

_SET: Final = "--set"  # what errors and origins give as the file
_AS_IT_IS: Final = "as it is"
_SAME_MACHINES: Final = MachineChanges()


@dataclass(frozen=True)
class Variant:
    """A named config to try on a snapshot, once its `machines` have been added and removed.

    The startd knobs among `changed` replace their attributes on the slots. `point` has the values that sweeps gave it.
    Where the whole pool is only described, its machines are made under `pool_config`, if there is one.
    """

    name: str
    config: Config
    changed: tuple[str, ...] = ()
    machines: MachineChanges = _SAME_MACHINES
    point: Mapping[str, str] = field(default_factory=dict, compare=False)
    pool_config: Config | None = None

    @classmethod
    def of(cls, name: str, config: Config) -> Self:
        """Return a variant whose config replaces the snapshot's. Every knob that it sets counts as changed."""
        return cls(name, config, tuple(config.for_subsystem("STARTD").explicit_names()))

    @classmethod
    def as_it_is(cls, snapshot: Snapshot, machines: MachineChanges = _SAME_MACHINES) -> Self:
        """Return the pool unchanged. If the snapshot has no slots, it is the pool that `machines` describes."""
        own = _SAME_MACHINES if len(snapshot.slots) else replace(machines, removed=())
        return cls(_AS_IT_IS, snapshot.config, machines=own)

    def is_as_it_is(self, snapshot: Snapshot) -> bool:
        own = self.as_it_is(snapshot, self.machines)
        return (
            self.config is own.config and self.machines == own.machines and not (self.changed or self.point)
        )

    def with_lines(self, lines: Sequence[str], source: str) -> Variant:
        """Return this variant as if its config ended with these lines. Errors give `source` as their file."""
        config = self.config.with_text("\n".join(lines), source)
        changed = dict.fromkeys([*self.changed, *changed_knobs(self.config, config)])
        return replace(self, config=config, changed=tuple(changed))

    def at(self, point: Mapping[str, str], *, keep_name: bool = False) -> Variant:
        """Return this variant with a value for each swept knob, or for a size of its machines such as `gpu.count`."""
        machines, lines = self.machines, []
        for knob, value in point.items():
            if is_size_of_machines(knob):
                machines = resized(machines, knob, value)
            else:
                lines.append(f"{knob}={value}")
        names = [self.name] if keep_name else []
        names += [f"{knob}={value}" for knob, value in point.items()]
        variant = self.with_lines(lines, SWEEP_OPTION) if lines else self
        return replace(variant, name=", ".join(names), machines=machines, point={**self.point, **point})

    def has(self, knob: str) -> bool:
        """Return whether a sweep applies to it. That of a group's size does only if it has the group."""
        return not is_size_of_machines(knob) or bool(groups_named(self.machines, knob))

    def has_machines(self, snapshot: Snapshot) -> bool:
        return bool(len(snapshot.slots)) or any(group.count for group in self.machines.added)

    def applied_to(self, snapshot: Snapshot) -> WhatIf:
        """Return the pool that a cycle would see now."""
        return WhatIf(*self.over_time(snapshot).at_the_start())

    def over_time(self, snapshot: Snapshot) -> Fleet:
        """Return the pool with all the machines that it ever has. The new ones come under the changed knobs too."""
        knobs: Sequence[str] = self.changed
        if self.pool_config is not None:
            snapshot, knobs = (
                replace(snapshot, config=self.pool_config),
                changed_knobs(self.pool_config, self.config),
            )
        fleet = Fleet.of(snapshot, self.machines)
        if self.config is snapshot.config and not knobs:
            return fleet
        changed, notes = what_if(fleet.snapshot, self.config, knobs)
        for group in self.machines.added:
            own = {name.lower() for name, _ in group.attributes}
            if lost := [knob for knob in knobs if SLOT_ATTRIBUTES.get(knob.upper(), "").lower() in own]:
                notes.append(
                    f"The changed {abridged(lost)} replaces that of the machines `{group.name}` too."
                )
        return replace(fleet, snapshot=changed, notes=[*fleet.notes, *notes])


class CheckedVariants(NamedTuple):
    """The variants that a command was asked for, and warnings about the config files among them."""

    variants: list[Variant]
    warnings: list[str]


def read_variants(
    snapshot: Snapshot,
    alternatives: Sequence[str | MachineChanges | None] = (None,),
    settings: Sequence[str] = (),
    sweeps: Sequence[str] = (),
    user: Component = "simulator",
    machines: MachineChanges = _SAME_MACHINES,
) -> CheckedVariants:
    """Turn a command's config files, machines, `--set` and `--sweep` into variants, and check them.

    Each of the `alternatives` is a file that takes the place of the snapshot's config, or further changes to the
    machines, or None for neither. The `machines` and the `settings` are added to each, and the result is `swept`.
    If a sweep gives a single variant, the one without the sweep comes first, to compare it with. Raises
    `InputError` for a misspelt knob or an impossible value. `user` is the part that will run the variants.
    """
    for setting in settings:
        if not setting.strip() or setting.lstrip().startswith("#"):  # a config would pass over it in silence
            raise InputError(f"expected KNOB = value, not {setting[:60]!r}", _SET)
    bases = [_base_variant(snapshot, each, settings, machines) for each in alternatives]
    variants = swept(bases, sweeps)
    warnings = check_variants(
        snapshot, variants, [each for each in alternatives if isinstance(each, str)], user
    )
    return CheckedVariants(bases + variants if sweeps and len(variants) == 1 else variants, warnings)


def check_variants(
    snapshot: Snapshot, variants: Sequence[Variant], files: Sequence[str] = (), user: Component = "simulator"
) -> list[str]:
    """Raise `InputError` for a mistake in an option, and return warnings of those in the config `files`."""
    configs = [variant.config for variant in variants if variant.changed]
    warnings = check_names(configs, [_SET, SWEEP_OPTION], files, _startd_attrs(snapshot)) if configs else []
    for variant in variants:
        warnings += check_values(variant.config, variant.changed, [_SET, SWEEP_OPTION], user)
    for group in dict.fromkeys(
        replace(group, count=1) for variant in variants for group in variant.machines.added if group.config
    ):
        warnings += check_names(
            [group.with_own_config(snapshot.config)], [], [group.file], _startd_attrs(snapshot)
        )
    return list(dict.fromkeys(warnings))


def _startd_attrs(snapshot: Snapshot) -> set[str]:
    slot_configs = snapshot.startds.of_each_slot_type() if snapshot.startd_configs else []
    return {name for config in slot_configs for name in config.startd_attrs}


def _base_variant(
    snapshot: Snapshot, own: str | MachineChanges | None, settings: Sequence[str], machines: MachineChanges
) -> Variant:
    if own == "":
        raise InputError("the name of a config is empty")
    if isinstance(own, str):
        config = Config.read(own, snapshot.config.release)
        if len(snapshot.slots):
            variant = replace(Variant.of(own, config), machines=machines)
        else:
            config = with_users_of(snapshot.config, config)
            variant = replace(Variant.of(own, config), machines=machines, pool_config=config)
    elif own is not None:
        variant = Variant(", ".join(own.names), snapshot.config, machines=machines + own)
    else:
        pool = Variant.as_it_is(snapshot, machines).machines.names
        changes = [*(name for name in machines.names if name not in pool), *settings]
        variant = Variant("; ".join(changes) or _AS_IT_IS, snapshot.config, machines=machines)
    return variant.with_lines(settings, _SET) if settings else variant


def swept(variants: Sequence[Variant], sweeps: Sequence[str]) -> list[Variant]:
    """Return each variant under every combination of the values in sweeps such as `KNOB=0,1800,7200`."""
    axes = parse_sweeps(list(sweeps))
    count = len(variants) * math.prod(
        axis.size if isinstance(axis, Range) else len(axis.values) for axis in axes
    )
    if count > MAX_VARIANTS:
        hint = (
            "; give a range a :STEP, or search it with --minimize"
            if any(isinstance(axis, Range) for axis in axes)
            else ""
        )
        raise InputError(
            f"the grid has {count:,} points, and the limit is {MAX_VARIANTS:,}{hint}", SWEEP_OPTION
        )
    if not axes:
        return list(variants)
    points = []
    for variant in variants:
        # A sweep that applies to none is a mistake, which `at` names.
        own = [
            axis
            for axis in axes
            if variant.has(axis.knob) or not any(each.has(axis.knob) for each in variants)
        ]
        for values in itertools.product(*map(_values, own)):
            point = {axis.knob: value for axis, value in zip(own, values, strict=True)}
            points.append(variant.at(point, keep_name=len(variants) > 1))
    return points


def _values(axis: Sweep | Range) -> list[str]:
    return axis.values if isinstance(axis, Sweep) else list(map(axis.value, range(axis.size)))

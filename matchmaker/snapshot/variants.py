"""The policies that a what-if tries: the snapshot's own or another config, with settings and sweeps over it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple, Self

from classad import InputError
from matchmaker.config import Component, Config
from matchmaker.snapshot.knob_checks import check_names, check_values
from matchmaker.snapshot.policy_change import WhatIf, changed_knobs, what_if
from matchmaker.snapshot.snapshot import Snapshot
from matchmaker.snapshot.sweeps import parse_sweep

MAX_VARIANTS: Final = 1000

# What errors and origins give as the file, for a line that came from an option.
_SET: Final = "--set"
_SWEEP: Final = "--sweep"


@dataclass(frozen=True)
class Variant:
    """A named config to try on a snapshot. The startd knobs among `changed` replace their attributes on the slots."""

    name: str
    config: Config
    changed: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, config: Config) -> Self:
        """Return a variant whose config replaces the snapshot's. Every knob that it sets counts as changed."""
        return cls(name, config, tuple(config.for_subsystem("STARTD").explicit_names()))

    @classmethod
    def as_it_is(cls, snapshot: Snapshot) -> Self:
        return cls("as it is", snapshot.config)

    def with_lines(self, lines: Sequence[str], source: str, name: str | None = None) -> Variant:
        """Return this variant as if its config ended with these lines. Errors give `source` as their file."""
        config = self.config.with_text("\n".join(lines), source)
        changed = dict.fromkeys([*self.changed, *changed_knobs(self.config, config)])
        return Variant(name or self.name, config, tuple(changed))

    def applied_to(self, snapshot: Snapshot) -> WhatIf:
        if self.config is snapshot.config and not self.changed:
            return WhatIf(snapshot, [])
        return what_if(snapshot, self.config, self.changed)


class CheckedVariants(NamedTuple):
    """The variants that a command was asked for, and warnings about the config files among them."""

    variants: list[Variant]
    warnings: list[str]


def read_variants(
    snapshot: Snapshot,
    files: Sequence[str | None] = (None,),
    settings: Sequence[str] = (),
    sweeps: Sequence[str] = (),
    user: Component = "simulator",
) -> CheckedVariants:
    """Turn a command's config files, `--set` and `--sweep` into variants, and check them.

    Each of `files` takes the place of the snapshot's config, and None stands for that config itself. The
    `settings` are added to each, and the result is `swept`. If a sweep gives a single variant, the one without
    the sweep comes first, to compare it with. Raises `InputError` for a misspelt knob or an impossible value.
    `user` is the part that will run the variants.
    """
    for setting in settings:
        if not setting.strip() or setting.lstrip().startswith("#"):  # a config would pass over it in silence
            raise InputError(f"expected KNOB = value, not {setting[:60]!r}", _SET)
    bases = [_base_variant(snapshot, file, settings) for file in files]
    variants = swept(bases, sweeps)
    configs = [variant.config for variant in variants if variant.changed]
    warnings = []
    if configs:
        warnings = check_names(configs, [_SET, _SWEEP], [*filter(None, files)], _startd_attrs(snapshot))
    if sweeps and len(variants) == 1:
        variants = bases + variants
    for variant in variants:
        warnings += check_values(variant.config, variant.changed, [_SET, _SWEEP], user)
    return CheckedVariants(variants, list(dict.fromkeys(warnings)))


def _startd_attrs(snapshot: Snapshot) -> set[str]:
    slot_configs = snapshot.startds.of_each_slot_type() if snapshot.startd_configs else []
    return {name for config in slot_configs for name in config.startd_attrs}


def _base_variant(snapshot: Snapshot, file: str | None, settings: Sequence[str]) -> Variant:
    if file == "":
        raise InputError("the name of a config is empty")
    release = snapshot.config.release
    variant = Variant.of(file, Config.read(file, release)) if file else Variant.as_it_is(snapshot)
    return variant.with_lines(settings, _SET, file or "; ".join(settings)) if settings else variant


def swept(variants: Sequence[Variant], sweeps: Sequence[str]) -> list[Variant]:
    """Return each variant under every combination of the values in sweeps such as `KNOB=0,1800,7200`."""
    axes = [parse_sweep(sweep) for sweep in sweeps]
    if len({axis.knob.upper() for axis in axes}) < len(axes):
        raise InputError("a knob is swept twice", _SWEEP)
    if (count := len(variants) * math.prod(len(axis.values) for axis in axes)) > MAX_VARIANTS:
        raise InputError(f"the grid has {count:,} points, and the limit is {MAX_VARIANTS:,}", _SWEEP)
    if not axes:
        return list(variants)
    grid = []
    for variant in variants:
        for lines in itertools.product(*(axis.lines() for axis in axes)):
            name = ", ".join([variant.name, *lines] if len(variants) > 1 else lines)
            grid.append(variant.with_lines(lines, _SWEEP, name))
    return grid

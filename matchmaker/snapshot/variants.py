"""The policies to be tried: a snapshot's own, another config, or a grid of settings over either."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Self

from classad import InputError
from matchmaker.config import Config
from matchmaker.snapshot.snapshot import Snapshot
from matchmaker.snapshot.what_if import WhatIf, changed_knobs, what_if

MOST_VARIANTS: Final = 1000
_SHAPES_SLOTS: Final = re.compile(
    r"NUM_CPUS|MEMORY|RESERVED_MEMORY|NUM_SLOTS(_TYPE_\d+)?|SLOT_TYPE_\d+(_PARTITIONABLE)?|MACHINE_RESOURCE_\w+"
)
_TOKENS: Final = re.compile(r'"(?:\\.|[^"\\])*"|.', re.DOTALL)


@dataclass(frozen=True)
class Variant:
    """A named config. The startd knobs among `changed` replace their attributes on every slot."""

    name: str
    config: Config
    changed: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, config: Config) -> Self:
        """A config in place of the snapshot's: every startd knob that it sets counts."""
        return cls(name, config, tuple(config.for_subsystem("STARTD").explicit_names()))

    def with_lines(self, lines: Sequence[str], source: str, name: str | None = None) -> Variant:
        """As if the config ended with these."""
        config = self.config.with_text("\n".join(lines), source)
        changed = dict.fromkeys([*self.changed, *changed_knobs(self.config, config)])
        return Variant(name or self.name, config, tuple(changed))

    def applied_to(self, snapshot: Snapshot) -> WhatIf:
        if self.config is snapshot.config and not self.changed:
            return WhatIf(snapshot, [])
        result = what_if(snapshot, self.config, self.changed)
        before, after = (config.for_subsystem("STARTD") for config in (snapshot.config, self.config))
        result.notes.extend(
            f"{name} changes nothing: the slots are those of the snapshot."
            for name in self.changed
            if _SHAPES_SLOTS.fullmatch(name) and before.text(name).string != after.text(name).string
        )
        return result


def swept(variants: Sequence[Variant], sweeps: Sequence[str]) -> list[Variant]:
    """Each variant under every combination of the values in sweeps such as `KNOB=0,1800,7200`."""
    axes = [_settings(sweep) for sweep in sweeps]
    if len({axis[0].partition("=")[0].upper() for axis in axes}) < len(axes):
        raise InputError("a knob is swept twice", "--sweep")
    if (count := len(variants) * math.prod(map(len, axes))) > MOST_VARIANTS:
        raise InputError(f"the grid has {count:,} points, and the limit is {MOST_VARIANTS:,}", "--sweep")
    if not axes:
        return list(variants)
    return [
        variant.with_lines(lines, "--sweep", ", ".join([variant.name] * (len(variants) > 1) + list(lines)))
        for variant in variants
        for lines in itertools.product(*axes)
    ]


def _settings(sweep: str) -> list[str]:
    """A comma inside brackets or a string is part of a value."""
    found = re.fullmatch(r"\s*([\w.]+)\s*=(.*)", sweep)
    values, depth = [""], 0
    for token in _TOKENS.findall(found[2] if found else ""):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    if not found or not all(map(str.strip, values)):
        raise InputError(f"expected KNOB=VALUE,VALUE,..., not {sweep[:60]!r}", "--sweep")
    return [f"{found[1]}={value}" for value in dict.fromkeys(map(str.strip, values))]

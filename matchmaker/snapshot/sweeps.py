"""Parses sweeps such as `KNOB=0,1800,7200` and `KNOB=0..7200`, each of which is one axis of a space of settings."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Final, NamedTuple

from classad import InputError

SWEEP_OPTION: Final = "--sweep"

_STRING_OR_CHARACTER: Final = re.compile(r'"(?:\\.|[^"\\])*"|.', re.DOTALL)
_NUMBER: Final = r"\s*(-?[0-9]{1,15}(?:\.[0-9]{1,15})?)\s*"
_RANGE: Final = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?::{_NUMBER})?")
_REAL_STEPS: Final = 1000


class Sweep(NamedTuple):
    """A knob, and the distinct values to try for it."""

    knob: str
    values: list[str]


class Range(NamedTuple):
    """A knob, and the `size` numbers from `low` on that lie a `step` apart."""

    knob: str
    low: Decimal
    step: Decimal
    size: int

    def value(self, index: int) -> str:
        return f"{self.low + index * self.step:f}"

    def __str__(self) -> str:
        return f"{self.knob} from {self.value(0)} to {self.value(self.size - 1)}"


def parse_sweeps(texts: list[str]) -> list[Sweep | Range]:
    axes = list(map(_parse_sweep, texts))
    if len({axis.knob.upper() for axis in axes}) < len(axes):
        raise InputError("a knob is swept twice", SWEEP_OPTION)
    return axes


def _parse_sweep(text: str) -> Sweep | Range:
    found = re.fullmatch(r"\s*([\w.-]+)\s*=(.*)", text)
    if found and (ends := _RANGE.fullmatch(found[2])):
        return _range(found[1], Decimal(ends[1]), Decimal(ends[2]), Decimal(ends[3]) if ends[3] else None)
    is_bad_range = found and re.fullmatch(r"[^\"]*\.\.[^\"]*", found[2])
    if not found or is_bad_range or not all(values := _split_at_outer_commas(found[2])):
        forms = "KNOB=VALUE,VALUE,... or KNOB=LOW..HIGH[:STEP] in plain numbers"
        raise InputError(f"expected {forms}, not {text[:60]!r}", SWEEP_OPTION)
    return Sweep(found[1], list(dict.fromkeys(values)))


def _range(knob: str, low: Decimal, high: Decimal, step: Decimal | None) -> Range:
    """Whole ends give whole numbers, and others about a thousand steps of a power of ten."""
    if high <= low or (step is not None and not 0 < step <= high - low):
        raise InputError(f"the range of {knob} must rise, by a step that fits into it", SWEEP_OPTION)
    if step is None:
        is_whole = "." not in f"{low}{high}"
        step = Decimal(1) if is_whole else Decimal(1).scaleb(((high - low) / _REAL_STEPS).adjusted())
    return Range(knob, low, step, int((high - low) / step) + 1)


def _split_at_outer_commas(text: str) -> list[str]:
    """Split at the commas that are inside no brackets and no string."""
    values = [""]
    depth = 0
    for token in _STRING_OR_CHARACTER.findall(text):
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return [value.strip() for value in values]

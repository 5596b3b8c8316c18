"""Parses sweeps such as `KNOB=0,1800,7200`, each of which is one axis of a grid of settings."""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from classad import InputError

_STRING_OR_CHARACTER: Final = re.compile(r'"(?:\\.|[^"\\])*"|.', re.DOTALL)


class Sweep(NamedTuple):
    """A knob, and the distinct values to try for it."""

    knob: str
    values: list[str]

    def lines(self) -> list[str]:
        """Return an assignment for each value."""
        return [f"{self.knob}={value}" for value in self.values]


def parse_sweep(text: str) -> Sweep:
    found = re.fullmatch(r"\s*([\w.]+)\s*=(.*)", text)
    if not found or not all(values := _split_at_outer_commas(found[2])):
        raise InputError(f"expected KNOB=VALUE,VALUE,..., not {text[:60]!r}", "--sweep")
    return Sweep(found[1], list(dict.fromkeys(values)))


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

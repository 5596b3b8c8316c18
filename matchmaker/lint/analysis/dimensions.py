"""Inferring the unit of a formula's value from the units of the attributes in it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final, NamedTuple

from classad.model import Binary, Call, Conditional, Expr, ListExpr, Ref
from matchmaker.lint.analysis.attributes import STANDARD_JOB_ATTRS, standard_attribute
from matchmaker.lint.analysis.formulas import attribute_name
from matchmaker.lint.analysis.ranges import RangeAnalysis

_BYTES_IN: Final = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
_SECONDS_IN: Final = {"ms": 0.001, "s": 1, "minutes": 60, "hours": 3600, "days": 86400}
_UNIT_BY_LAST_WORD: Final = {
    word: unit
    for unit, words in {
        "bytes": "bytes",
        "KiB": "kb kib kbytes",
        "MiB": "mb mib mbs",
        "GiB": "gb gib",
        "ms": "ms msec millis",
        "s": "sec secs seconds",
        "minutes": "mins minutes",
        "hours": "hrs hours",
        "days": "days",
    }.items()
    for word in words.split()
}
_LAST_WORD: Final = re.compile(r"(?:(?<=[a-z\d])[A-Z][a-z]*|(?<=[a-z\d])[KMG]i?B|(?<=_)[A-Za-z]+)$")
_ROUNDING_FUNCTIONS: Final = ("int", "real", "floor", "ceiling", "round", "quantize")


class Unit(NamedTuple):
    """The unit of a formula's value: an attribute's unit, and the factor by which it has been multiplied."""

    name: str
    factor: float = 1

    @property
    def is_size(self) -> bool:
        return self.name in _BYTES_IN

    @property
    def is_duration(self) -> bool:
        return self.name in _SECONDS_IN

    def ratio_to(self, other: Unit) -> float | None:
        """Return how many of the smaller unit make the larger; None unless both are sizes or both durations."""
        for scale in (_BYTES_IN, _SECONDS_IN):
            if self.name in scale and other.name in scale:
                ratio = (scale[self.name] / self.factor) / (scale[other.name] / other.factor)
                return max(ratio, 1 / ratio)
        return None


TIMESTAMP: Final = Unit("timestamp")
SECONDS: Final = Unit("s")


def alternatives(formula: Expr) -> list[Expr]:
    """Return the formulas of which a guard, such as `? :`, `?:` or `max`, picks one; or else the formula itself."""
    match formula:
        case Conditional(_, first, second) | Binary("?:", first, second):
            return alternatives(first) + alternatives(second)
        case Call(name, (ListExpr(items),)) if name.lower() in ("min", "max") and items:
            return [each for item in items for each in alternatives(item)]
        case Call(name, (inner, *_)) if name.lower() in _ROUNDING_FUNCTIONS:
            return alternatives(inner)
    return [formula]


class UnitInference:
    """Works out the units of formulas. `spellings` has the custom attributes' names, which may end in a unit."""

    def __init__(self, ranges: RangeAnalysis, spellings: Mapping[str, str]) -> None:
        self._ranges = ranges
        self._spellings = spellings
        self._units: dict[Expr, Unit | None] = {}

    def constant_number(self, formula: Expr) -> float | None:
        constant = self._ranges.constant_of(formula)
        return constant.low if constant and constant.type in ("integer", "real") else None

    def unit_of(self, formula: Expr) -> Unit | None:
        """Return a formula's unit; None if it has none, or none can be told."""
        if formula not in self._units:
            self._units[formula] = next(filter(None, map(self._infer, alternatives(formula))), None)
        return self._units[formula]

    def _infer(self, formula: Expr) -> Unit | None:
        match formula:
            case Ref("now"):
                return TIMESTAMP
            case Ref(variable):
                return self._unit_of_attribute(variable)
            case Binary("*", left, right):
                return self._scaled(left, "*", right) or self._scaled(right, "*", left)
            case Binary("/", left, right):
                return self._scaled(left, "/", right)
            case Binary("-", left, right):
                return self._unit_of_difference(left, right)
            case Binary("+", left, right):
                first, second = self.unit_of(left), self.unit_of(right)
                return second if second == TIMESTAMP else first or second
        return None

    def _unit_of_attribute(self, variable: str) -> Unit | None:
        name = attribute_name(variable)
        # A slot has the job attributes that it copies, in the job's units.
        if attribute := standard_attribute(variable) or STANDARD_JOB_ATTRS.get(name):
            return Unit(attribute.unit) if attribute.unit else None
        word = _LAST_WORD.search(self._spellings.get(name, ""))
        unit = _UNIT_BY_LAST_WORD.get(word[0].lower()) if word else None
        return Unit(unit) if unit and "per" not in name[-12:] else None  # BytesPerSec is a rate

    def _scaled(self, quantity: Expr, op: str, scale: Expr) -> Unit | None:
        if (factor := self.constant_number(scale)) and (unit := self.unit_of(quantity)):
            return Unit(unit.name, abs(unit.factor * factor if op == "*" else unit.factor / factor))
        return None

    def _unit_of_difference(self, left: Expr, right: Expr) -> Unit | None:
        first, second = self.unit_of(left), self.unit_of(right)
        if first == TIMESTAMP and self.constant_number(right) is None:
            if second is None:  # it may be a timestamp or a length of time
                return None
            return SECONDS if second == TIMESTAMP else TIMESTAMP
        return None if second == TIMESTAMP else first or second

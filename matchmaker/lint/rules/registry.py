"""A rule is declared once: its check, its explanation, and configs on which it speaks and is silent."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from matchmaker.lint.context import Pool
from matchmaker.lint.findings import Finding

Check: TypeAlias = Callable[[Pool], Iterator[Finding]]


@dataclass(frozen=True)
class Rule:
    """`bad` is a config on which it fires, and `good` a near miss."""

    code: str
    check: Check
    bad: str
    good: str

    @property
    def name(self) -> str:
        return self.check.__name__.replace("_", "-")

    @property
    def explanation(self) -> str:
        return inspect.getdoc(self.check) or ""

    @property
    def title(self) -> str:
        return self.explanation.partition("\n")[0]


DECLARED: dict[str, Rule] = {}


def rule(code: str, *, bad: str, good: str) -> Callable[[Check], Check]:
    def declare(check: Check) -> Check:
        DECLARED[code] = Rule(code, check, bad, good)
        return check

    return declare


def nearest(name: str, names: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The name that was probably meant."""
    name = name.lower()
    spelled = {n.lower(): n for n in names if n[:2].lower() == name[:2] or n[-3:].lower() == name[-3:]}
    shuffled = [other for other in spelled if len(other) == len(name) and sorted(other) == sorted(name)]
    return next(
        (spelled[other] for other in shuffled or difflib.get_close_matches(name, spelled, 1, cutoff)), None
    )


def duration(seconds: float) -> str:
    for size, unit in ((365 * 86400, "year"), (86400, "day"), (3600, "hour"), (60, "minute"), (1, "second")):
        if abs(seconds) >= size or size == 1:
            count = round(seconds / size, 1)
            return f"{count:g} {unit}{'' if count == 1 else 's'}"
    raise AssertionError

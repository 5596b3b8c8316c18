"""What a rule reports, and where in the sources that is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from matchmaker.config import Definition, Origin, Text, Trace, Use

Severity: TypeAlias = Literal["error", "warning", "note"]


class Place(NamedTuple):
    """Part of a line; with no `width`, all the rest of it. `via` are the macro uses that led there."""

    file: str
    line: int
    column: int
    width: int = 0
    label: str = ""
    via: tuple[Place, ...] = ()


class Edit(NamedTuple):
    """Replaces the text at a place."""

    place: Place
    text: str


class Witness(NamedTuple):
    """Ads for which the claim holds, by their part in it, and who `confirmed` that."""

    ads: dict[str, dict[str, str]]
    confirmed: str


@dataclass(frozen=True)
class Finding:
    """`message` is the consequence and `help` the cure. `edits` are a fix that is safe to apply unseen."""

    place: Place
    message: str
    help: str = ""
    severity: Severity = "warning"
    witness: Witness | None = None
    related: tuple[Place, ...] = ()
    edits: tuple[Edit, ...] = ()
    rule: str = ""

    def __str__(self) -> str:
        return "{}:{}:{}: ".format(*self.place) + f"{self.severity} {self.rule}: {self.message}"

    def as_dict(self) -> dict[str, Any]:
        return {
            "rule": self.rule,
            "severity": self.severity,
            **_position(self.place),
            "message": self.message,
            "help": self.help,
            "related": [_position(p) | {"label": p.label} for p in (*self.place.via, *self.related)],
            "witness": self.witness._asdict() if self.witness else None,
            "fixable": bool(self.edits),
        }


def _position(place: Place) -> dict[str, Any]:
    return {"file": place.file, "line": place.line, "column": place.column}


def place_of(definition: Definition, label: str = "") -> Place:
    """The line that made a definition."""
    return Place(*(definition.line or Origin("<defaults>", 1, 1)), label=label)


def place_of_use(use: Use) -> Place | None:
    trace = use.trace
    if not trace.origin or trace.leaf.stock:
        return None
    return Place(*trace.origin, min(use.end - use.start, trace.length), f"through $({use.name})")


def locate(text: Text, start: int, end: int) -> Place | None:
    """The innermost line that holds all of a span, as text or as macros; None if HTCondor wrote them all."""
    first, last = text.trace(start), text.trace(max(start, end - 1))
    depth = 0
    while depth < min(len(first.uses), len(last.uses)) and first.uses[depth] is last.uses[depth]:
        depth += 1
    via = tuple(filter(None, map(place_of_use, first.uses[:depth])))
    begins, ends = _at_depth(first, depth), _at_depth(last, depth)
    if begins is None:
        return via[-1]._replace(label="", via=via[:-1]) if via else None
    one_line = ends is not None and ends[:2] == begins[:2] and ends.column >= begins.column
    width = ends.column + ends.width - begins.column if ends and one_line else 0
    return Place(*begins[:3], width, via=via)


def _at_depth(trace: Trace, depth: int) -> Place | None:
    if depth < len(trace.uses):
        return place_of_use(trace.uses[depth])
    return Place(*trace.origin, 1) if trace.origin and not trace.leaf.stock else None


def edit(text: Text, start: int, end: int, replacement: str) -> tuple[Edit, ...]:
    """No edit at all, unless the span stands in a file just as it does in the text."""
    trace = text.trace(start)
    if trace.origin and trace.leaf.verbatim and trace.length >= end - start:
        return (Edit(Place(*trace.origin, end - start), replacement),)
    return ()

"""The records that a rule reports: a finding, its place in the config, its witness and its fix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

Severity: TypeAlias = Literal["error", "warning", "note"]


class Place(NamedTuple):
    """A stretch of one line of a config file. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    width: int = 0
    """The number of characters; 0 stands for all the rest of the line."""
    label: str = ""
    """What to print beside the underline."""
    via: tuple[Place, ...] = ()
    """The uses of macros that brought this text into the knob, outermost first."""


class Edit(NamedTuple):
    """A replacement for the text at a place."""

    place: Place
    text: str


class Witness(NamedTuple):
    """Ads that show a finding to be real."""

    ads: dict[str, dict[str, str]]
    """The attributes that matter, as ClassAd text, for each ad, such as `slot` or `running job`."""
    confirmed: str
    """What checked these ads: `the evaluator` or `the negotiator`."""


@dataclass(frozen=True)
class Finding:
    """One fault that a rule found. `message` says what goes wrong, and `help` how to put it right."""

    place: Place
    message: str
    help: str = ""
    severity: Severity = "warning"
    witness: Witness | None = None
    related: tuple[Place, ...] = ()
    """Other lines that play a part, each with a label."""
    edits: tuple[Edit, ...] = ()
    """A fix that is safe to apply without review."""
    explains: Literal["", "line", "file"] = ""
    """Set if it is the cause of whatever else is found on its lines, or in its file, which is then left out."""
    rule: str = ""
    """The rule's code. The engine fills it in."""

    def __str__(self) -> str:
        place = self.place
        return f"{place.file}:{place.line}:{place.column}: {self.severity} {self.rule}: {self.message}"

    def as_dict(self) -> dict[str, Any]:
        """Return the finding as `--format json` prints it."""
        return {
            "rule": self.rule,
            "severity": self.severity,
            **_position(self.place),
            "message": self.message,
            "help": self.help,
            "related": [
                _position(place) | {"label": place.label} for place in (*self.place.via, *self.related)
            ],
            "witness": self.witness._asdict() if self.witness else None,
            "fixable": bool(self.edits),
        }


def _position(place: Place) -> dict[str, Any]:
    return {"file": place.file, "line": place.line, "column": place.column}

"""One row of the table of knobs."""

from __future__ import annotations

import math
import re
from functools import cache
from typing import Final, Literal, NamedTuple, TypeAlias

from matchmaker.config.dialects import DEFAULT_DIALECT, DIALECTS, knob_defaults, version_numbers

Component: TypeAlias = Literal["negotiator", "scheduler", "simulator"]
"""A part of this project that acts on a config. The negotiator is also what `negotiate` and `why` run."""

ValueType: TypeAlias = Literal["boolean", "integer", "real", "string", "list", "any"]
AdKind: TypeAlias = Literal["slot", "job", "submitter", "group", "schedd", "daemon", "token"]

_PLACEHOLDER: Final = re.compile(r"<(\w+)>")
_PLACEHOLDER_PATTERNS: Final = {"n": r"\d+", "any": r"\w*", "knob": r"\w+", "group": r".+", "set": r".*"}


class Ads(NamedTuple):
    """The ads that are `MY` and `TARGET` when a daemon evaluates a knob's expression. None is no ad."""

    my: AdKind | None
    target: AdKind | None = None


class Knob(NamedTuple):
    """A knob, or a family of knobs such as `GROUP_QUOTA_<group>`."""

    name: str
    """In upper case. In a family's name, `<n>` stands for a number, `<any>` for a word or for nothing,
    and any other placeholder for a name."""
    type: ValueType
    """What the value is; for an expression, what it must evaluate to."""
    daemon: str
    """The subsystem that reads it, such as `STARTD`. Empty if many do."""
    ads: Ads | None = None
    """Set for an expression, which the daemon keeps and evaluates against these ads."""
    if_unparsed: str = ""
    """What comes of an expression that does not parse, such as `the negotiator exits`."""
    may_be_text: bool = False
    """Whether sites also write it as plain text, such as a list of paths, where it is no expression."""
    takes_size: bool = False
    """Whether a size with a unit, such as `2G`, may stand in place of the expression."""
    default: str | None = None
    """Given only where HTCondor's recorded defaults lack the knob, because its daemon supplies the value.
    `$(OTHER)` means whatever that knob reads as."""
    our_default: str | None = None
    """What we take in place of HTCondor's default, where that does not suit us."""
    minimum: float = -math.inf
    maximum: float = math.inf
    """A number outside this range is refused."""
    raised_to: float = -math.inf
    """We raise a smaller number to this, before the range is checked."""
    unit: str = ""
    slot_attribute: str | None = None
    """The attribute of its slots that a startd makes of it."""
    shapes_slots: bool = False
    """Whether it decides how a machine is divided into slots."""
    since: str = ""
    """The release that brought it, such as `25.5`, if our oldest dialect lacks it."""
    honoured_by: tuple[Component, ...] = ()
    would_change: tuple[Component, ...] = ()
    """The parts that do not honour it, and whose answers it could change. They name it when a config sets it."""
    often_set: bool = False
    """Whether so many sites set it that a command says when a snapshot does not show its value."""
    refusal: str = ""
    """Why a cycle cannot be run at all under a config that sets it."""
    captured: bool = False
    """Whether a snapshot of a live pool keeps it. It must not if the value may be a secret, a path or a command."""
    also_read_by: tuple[str, ...] = ()
    """Other subsystems whose own value of it matters."""
    linted: bool = False
    """Whether it is part of the policy that the linter replays and judges even at its default.
    Any knob that a config sets is checked, with or without this."""

    @property
    def is_family(self) -> bool:
        return "<" in self.name

    @property
    def missing_in(self) -> tuple[str, ...]:
        """The dialects in which HTCondor does not have it."""
        if not self.since:
            return ()
        return tuple(name for name in DIALECTS if version_numbers(name) < version_numbers(self.since))

    def is_captured_from(self, subsystem: str) -> bool:
        return self.captured and subsystem in (self.daemon, *self.also_read_by)

    def match(self, name: str) -> re.Match[str] | None:
        """Match a name against this row, ignoring case. Each placeholder is a named group of the result."""
        return _pattern(self.name).fullmatch(name)

    def default_in(self, version: str) -> str | None:
        """Return the unexpanded default in a dialect: the recorded one, or else the table's."""
        recorded = knob_defaults(DEFAULT_DIALECT if version in self.missing_in else version)
        return recorded.get(self.name.lower()) or self.default

    def range_error(self, number: float) -> str | None:
        """Say what is wrong with a number outside the range, in words that follow the knob's name."""
        if self.minimum <= number <= self.maximum or (self.minimum, self.maximum) == (-math.inf, math.inf):
            return None
        if (self.minimum, self.maximum) == (0, 1):
            return "must be a fraction from 0 to 1"
        if number > self.maximum:
            return f"must be at most {self.maximum:,} {self.unit}".rstrip()
        if self.minimum == 0:
            return "cannot be negative"
        return f"must be at least {self.minimum:,} {self.unit}".rstrip()


@cache
def _pattern(name: str) -> re.Pattern[str]:
    def named_group(placeholder: re.Match[str]) -> str:
        pattern = _PLACEHOLDER_PATTERNS.get(placeholder[1], r"[\w.]+")
        return f"(?P{placeholder[0]}{pattern})"

    return re.compile(_PLACEHOLDER.sub(named_group, name), re.IGNORECASE | re.DOTALL)


def fixed_parts(family: Knob) -> list[str]:
    """Return the text around the placeholders in a family's name."""
    return _PLACEHOLDER.split(family.name)[::2]

"""The definitions that a config's sources made, and which of them a name means."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from matchmaker.config.dialects import defaults as stock
from matchmaker.config.dialects.dialect import DEFAULT_DIALECT
from matchmaker.config.language.text import Origin, Text


@dataclass(frozen=True)
class Setting:
    """Who reads a config, and what they take for granted.

    A `tolerant` reader lists what is wrong and goes on. In a `fragment`, whatever is not set is unknown, as
    are the macros that match a pattern in `external`. `facts` are what HTCondor detects of the machine.
    """

    version: str = DEFAULT_DIALECT
    subsystem: str = ""
    local_name: str = ""
    tolerant: bool = False
    reads_environment: bool = True
    fragment: bool = False
    external: tuple[str, ...] = ()
    facts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, eq=False)
class Definition:
    """One assignment. `value` has the knob's earlier value pasted in, and all other macros as `written`.

    `origin` is None for a default. `doubt` says why the assignment may not happen. `gaps` counts the unread
    parts before it, and `template` names the one that made it.
    """

    name: str
    written: Text
    value: Text
    origin: Origin | None = None
    line: Origin | None = None
    previous: Definition | None = None
    extends: bool = False
    conditional: bool = False
    template: str = ""
    doubt: str = ""
    gaps: int = 0
    from_file: bool = False

    @property
    def own(self) -> bool:
        """Whether the config's author wrote it."""
        return self.origin is not None and not self.template

    def history(self) -> list[Definition]:
        """The assignments to this name, oldest first."""
        chain = [self]
        while chain[-1].previous:
            chain.append(chain[-1].previous)
        return chain[::-1]


class Remark(NamedTuple):
    origin: Origin
    cause: str


@dataclass
class Table:
    """`gaps` are parts that HTCondor would read and we cannot; `absent` ones it would pass over too."""

    setting: Setting
    definitions: dict[str, Definition] = field(default_factory=dict)
    gaps: list[Remark] = field(default_factory=list)
    absent: list[Remark] = field(default_factory=list)
    problems: list[Remark] = field(default_factory=list)
    oddities: list[Remark] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    mentioned: set[str] = field(default_factory=set)

    def copy(self) -> Table:
        return replace(self, **{name: part.copy() for name, part in vars(self).items() if name != "setting"})

    @property
    def whole(self) -> bool:
        """Whether this is all of the config."""
        return not (self.setting.fragment or self.gaps or self.absent)

    @property
    def prefixes(self) -> list[str]:
        return [f"{prefix}." for prefix in (self.setting.local_name, self.setting.subsystem) if prefix]

    def bare(self, name: str) -> str:
        """In lower case, and without this reader's prefix."""
        name = name.lower()
        return next((name.removeprefix(p) for p in self.prefixes if name.startswith(p)), name)

    def find(self, name: str) -> Definition | None:
        keys = [prefix + name.lower() for prefix in (*self.prefixes, "")]
        for key in keys:
            if key in self.definitions:
                return self.definitions[key]
        value = self._stock(keys)
        return None if value is None else Definition(name, value, value)

    def _stock(self, keys: list[str]) -> Text | None:
        setting, name = self.setting, keys[-1]
        subsystem = setting.subsystem.upper() or "TOOL"
        if name in setting.facts:
            return Text(setting.facts[name], stock=True)
        if name in ("subsystem", "localname"):
            return Text((name == "localname" and setting.local_name.upper()) or subsystem, stock=True)
        if any(fnmatchcase(name, pattern.lower()) for pattern in setting.external):
            return Text.hole(f"{name.upper()} is declared external")
        defaults = stock.defaults(setting.version)
        for key in keys:
            if key in defaults:
                return Text(defaults[key], stock=True)
        if stock.DETECTED.fullmatch(name):
            return Text.hole(f"HTCondor detects {name.upper()} on the machine that it runs on")
        return None

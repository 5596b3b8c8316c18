"""The definitions that reading has made so far, and which of them a name means."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Final, NamedTuple

from matchmaker.config.dialects import (
    DEFAULT_DIALECT,
    DETECTED_NAMES,
    dialect_named,
    knob_defaults,
    release_number,
)
from matchmaker.config.language.errors import UnknowableError
from matchmaker.config.language.functions import MacroLookup, call_function
from matchmaker.config.language.text import Origin, TracedText

_ABOUT_THE_READER: Final = ("subsystem", "localname")


@dataclass(frozen=True)
class ReadOptions:
    """Who reads a config, and what they take for granted."""

    version: str = DEFAULT_DIALECT
    """A dialect's name, or a release such as `24.0.12`."""
    subsystem: str = ""
    local_name: str = ""
    """This and the subsystem are in lower case."""
    tolerant: bool = False
    """Whether to list errors and go on, as the linter does, in place of raising the first."""
    reads_environment: bool = True
    searches_checkout: bool = False
    """Whether a file that is not where the config says may stand beside the file that names it."""
    fragment: bool = False
    """Whether this is only part of a config, so that whatever it does not set is unknown."""
    external: tuple[str, ...] = ()
    """Patterns for the macros that are set somewhere else, and so are unknown."""
    from_elsewhere: frozenset[str] = frozenset()
    """More such macros, in lower case, which nobody declared. A definition that is read still counts."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What HTCondor would detect on the machine, by lower-case name."""

    @cached_property
    def prefixes(self) -> tuple[str, ...]:
        """What may stand before a name, strongest first: the local name, the subsystem, and nothing."""
        return (*(f"{name}." for name in (self.local_name, self.subsystem) if name), "")


@dataclass(frozen=True, slots=True, eq=False)
class Definition:
    """One assignment to a macro, or its default."""

    name: str
    written: TracedText
    value: TracedText
    """As `written`, with the macro's earlier value in place of each reference to itself."""
    origin: Origin | None = None
    """Where the value begins. None for a default."""
    line: Origin | None = None
    """Where the statement begins."""
    previous: Definition | None = None
    extends: bool = False
    """Whether it refers to its own earlier value."""
    conditional: bool = False
    """Whether the author put it inside an `if`."""
    template: str = ""
    """The template, as `category:name`, whose `use` made it."""
    uncertainty: str = ""
    """Why HTCondor may never carry it out. Empty if it will."""
    unread_before: int = 0
    """How many of the table's unread includes come before it. Any later one may override it."""
    from_file: bool = False
    """Whether all of it came from files. Only then may it read the environment."""

    @property
    def by_author(self) -> bool:
        """Whether the config's author wrote it, as opposed to a default or a template."""
        return self.origin is not None and not self.template

    def history(self) -> list[Definition]:
        """Return the assignments to this name, oldest first."""
        chain = [self]
        while chain[-1].previous:
            chain.append(chain[-1].previous)
        return chain[::-1]


class Remark(NamedTuple):
    """Something that was noticed about one line while it was read."""

    origin: Origin
    cause: str


@dataclass
class MacroTable:
    """Every macro's latest definition over HTCondor's defaults, and what else reading them found.

    A submit file's table overrides `find`, `default`, `getenv` and `call`.
    """

    options: ReadOptions
    definitions: dict[str, Definition] = field(default_factory=dict)
    """By lower-case name."""
    unread_includes: list[Remark] = field(default_factory=list)
    """The parts that HTCondor would read and we cannot, such as a command's output. Each may set anything."""
    missing_includes: list[Remark] = field(default_factory=list)
    """The optional parts that the real machine may have. They count as empty."""
    stand_ins: list[Remark] = field(default_factory=list)
    """The parts that were read from a checkout, and not from where the config says."""
    errors: list[Remark] = field(default_factory=list)
    """What HTCondor would refuse. Only a tolerant reader lists these."""
    warnings: list[Remark] = field(default_factory=list)
    """What HTCondor accepts, although it can hardly be what the author meant."""
    files: dict[str, str] = field(default_factory=dict)
    """The text of each source that was read."""
    templates: set[str] = field(default_factory=set)
    """Those of the `files` that have tags to be filled in."""
    mentioned: set[str] = field(default_factory=set)
    """The macros, in lower case, that reading itself needed: in conditions, and in the names of files."""
    sought: set[str] = field(default_factory=set)
    """Every name that has been looked up, in lower case."""

    def seen_by(self, subsystem: str) -> MacroTable | None:
        """Return the table as a daemon would have read it, or None if reading it again might give another."""
        prefix, defaults = f"{subsystem}.", knob_defaults(self.options.version)
        if (
            self.options.prefixes != ("",)
            or any(key.startswith(prefix) for key in self.definitions)
            or any(key in _ABOUT_THE_READER or prefix + key in defaults for key in self.sought.copy())
        ):
            return None
        return replace(self.copy(), options=replace(self.options, subsystem=subsystem))

    def copy(self) -> MacroTable:
        return replace(self, **{name: part.copy() for name, part in vars(self).items() if name != "options"})

    @property
    def is_complete(self) -> bool:
        """Whether this is all of the config."""
        return not (self.options.fragment or self.unread_includes)

    @property
    def may_be_set_elsewhere(self) -> bool:
        """Whether a macro with no definition counts as unknown. Only a tolerant reader is so cautious."""
        return self.options.tolerant and not self.is_complete

    def without_prefix(self, name: str) -> str:
        """Return a name in lower case, without this reader's local name or subsystem before it."""
        name = name.lower()
        if "." not in name:
            return name
        return next(name.removeprefix(prefix) for prefix in self.options.prefixes if name.startswith(prefix))

    def find(self, name: str) -> Definition | None:
        """Return what a name means: its local name's definition, its subsystem's, its own, or its default."""
        key = name.lower()
        self.sought.add(key)
        for prefix in self.options.prefixes:
            if prefix + key in self.definitions:
                return self.definitions[prefix + key]
        value = self.default(key)
        return None if value is None else Definition(name, value, value)

    def default(self, key: str) -> TracedText | None:
        """Return the value of a lower-case name that no source defines."""
        options = self.options
        if key in options.facts:
            return TracedText(options.facts[key], from_defaults=True)
        if key in _ABOUT_THE_READER:
            name = (key == "localname" and options.local_name) or options.subsystem or "tool"
            return TracedText(name.upper(), from_defaults=True)
        if key == "condor_version":
            return TracedText(".".join(map(str, release_number(options.version))), from_defaults=True)
        if options.external and any(fnmatchcase(key, pattern.lower()) for pattern in options.external):
            return TracedText.hole(f"{key.upper()} is declared external")
        defaults = knob_defaults(options.version)
        if key in options.from_elsewhere:
            return TracedText.hole(f"{key.upper()} is set elsewhere")
        for prefix in options.prefixes:
            if prefix + key in defaults:
                return TracedText(defaults[prefix + key], from_defaults=True)
        if DETECTED_NAMES.fullmatch(key):
            return TracedText.hole(f"HTCondor detects {key.upper()} on the machine that it runs on")
        return None

    def getenv(self, variable: str, *, from_file: bool) -> str | None:
        """Return an environment variable for `$ENV`. Text that came from no file may not see it."""
        if not (from_file and self.options.reads_environment):
            raise UnknowableError(f"it takes {variable} from the daemon's environment")
        return os.environ.get(variable)

    def call(self, function: str, body: str, lookup: MacroLookup) -> str:
        """Return the result of `$function(body)`."""
        return call_function(function, body, lookup, dialect_named(self.options.version))

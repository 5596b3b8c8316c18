"""A configuration: its sources, and the value of each knob over HTCondor's defaults."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Final, NamedTuple, Self, TypeAlias

from classad import InputError, ParseError
from classad.interpreter import evaluate
from classad.model import Expr
from classad.syntax import parse, parse_shared
from matchmaker.config.dialects import DEFAULT_DIALECT, dialect_named, knob_defaults
from matchmaker.config.knobs import find_knob
from matchmaker.config.language import (
    DOLLAR,
    ConfigLoader,
    Expander,
    FileCache,
    MacroTable,
    Origin,
    ReadOptions,
    TracedText,
    split_words,
)
from matchmaker.config.writer import config_text

_BOOLEANS: Final = {"true": True, "false": False}
_ONE_MACRO: Final = re.compile(r"\$\((\w+)\)")
_MACRO_NAME: Final = re.compile(r"\$\w*\((\w+)")
_NUMBER: Final = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class _Source(NamedTuple):
    """A path to read; or a text, with the name that messages give it."""

    file: str
    text: str | None = None


_State: TypeAlias = tuple[ReadOptions, FileCache, tuple[_Source, ...]]


class Config:
    """An HTCondor configuration. It is immutable: the `with_` and `for_` methods return another.

    Names ignore case, and a knob whose value is empty is unset. Only files may name other files or read the
    environment. Text never does, so it may come from anyone. No command is run: a value that would depend on
    one, or on a hole in a Jinja or ERB template, is refused when it is asked for.
    """

    def __init__(self, version: str = DEFAULT_DIALECT) -> None:
        self._options = ReadOptions(version)
        self._files = FileCache()
        self._sources: tuple[_Source, ...] = ()
        self.table = MacroTable(self._options)
        self._expander = Expander(self.table, strict_unknowns=True)
        self._views: dict[tuple[str, str], Self] = {}

    def __getstate__(self) -> _State:
        return self._options, self._files, self._sources

    def __setstate__(self, state: _State) -> None:
        self._options, self._files, self._sources = state
        self._load(MacroTable(self._options), self._sources)

    def __copy__(self) -> Self:
        # The default would go through __setstate__, and read every source again.
        config = object.__new__(type(self))
        vars(config).update(vars(self))
        return config

    @property
    def version(self) -> str:
        """The name of its dialect, such as `24.0`."""
        return dialect_named(self.release).name

    @property
    def release(self) -> str:
        """The version as it was given, such as `24.0.12`. This is what `if version` tests."""
        return self._options.version

    @property
    def subsystem(self) -> str:
        return self._options.subsystem

    @classmethod
    def read(cls, path: str | os.PathLike[str], version: str = DEFAULT_DIALECT) -> Self:
        """Read a root file with all that it names, a folder such as `config.d`, or `condor_config_val -dump`."""
        return cls(version).with_file(path)

    @classmethod
    def parse(cls, text: str, file: str = "<config>", version: str = DEFAULT_DIALECT) -> Self:
        """Read a text. `file` is what messages call it."""
        return cls(version).with_text(text, file)

    def with_file(self, path: str | os.PathLike[str]) -> Self:
        """Return a config that reads this file or folder after the present sources."""
        return self._with_source(_Source(os.fspath(path)))

    def with_text(self, text: str, file: str = "<config>") -> Self:
        """Return a config that reads these lines after the present sources."""
        return self._with_source(_Source(file, text))

    def with_values(self, values: Mapping[str, object], file: str = "<config>") -> Self:
        """Return a config in which these knobs have exactly these values, with no macro expanded."""
        return self.with_text(config_text(values), file)

    def extends(self, base: Config) -> bool:
        """Whether this config begins with all the sources of `base`."""
        return self._sources[: len(base._sources)] == base._sources

    def rebased(self, old_base: Config, new_base: Self) -> Self:
        """Return a config that reads `new_base`, and then the sources that this one adds to `old_base`."""
        config = copy.copy(new_base)
        added = self._sources[len(old_base._sources) :]
        config._sources, config._files = (*new_base._sources, *added), new_base._files.merged(self._files)
        config._load(new_base.table.copy(), added)
        return config

    def macros_used_after(self, base: Config) -> set[str]:
        """Return the macros, in upper case, to which the sources after those of `base` refer, directly or not."""
        pending: list[str] = []
        for key, last in self.table.definitions.items():
            earlier = base.table.definitions.get(key)
            pending += (
                each.written.string for each in last.history()[len(earlier.history()) if earlier else 0 :]
            )
        used: set[str] = set()
        while pending:
            for name in {name.upper() for name in _MACRO_NAME.findall(pending.pop())} - used:
                used.add(name)
                if definition := self.table.find(name):
                    pending.append(definition.value.string)
        return used

    def with_drafts(self, drafts: Mapping[str, str]) -> Self:
        """Return a config whose later sources find these texts at these paths, whatever is on disk."""
        config = copy.copy(self)
        config._files = self._files.copy(drafts)
        return config

    def reread(self, **changes: Any) -> Self:
        """Return a config of the same sources, read with these changes to the `ReadOptions`."""
        config = copy.copy(self)
        config._options = replace(self._options, **changes)
        config._load(MacroTable(config._options), self._sources)
        return config

    def for_version(self, version: str) -> Self:
        """Return the same sources as another version of HTCondor would read them."""
        return self if version == self.release else self.reread(version=version)

    def for_subsystem(self, subsystem: str, local_name: str = "") -> Self:
        """Return the config as one daemon sees it: for the `NEGOTIATOR`, `NEGOTIATOR.X` overrides `X`."""
        subsystem, local_name = key = subsystem.lower(), local_name.lower()
        if key == (self.subsystem, self._options.local_name):
            return self
        if key not in self._views:
            table = self.table.seen_by(subsystem) if subsystem and not local_name else None
            self._views[key] = (
                self._with_table(table) if table else self.reread(subsystem=subsystem, local_name=local_name)
            )
        return self._views[key]

    def _with_table(self, table: MacroTable) -> Self:
        config = copy.copy(self)
        config._options = replace(self._options, subsystem=table.options.subsystem)
        config._load(table, ())
        return config

    def _with_source(self, source: _Source) -> Self:
        config = copy.copy(self)
        config._sources, config._files = (*self._sources, source), self._files.copy()
        config._load(self.table.copy(), (source,))
        return config

    def _load(self, table: MacroTable, sources: tuple[_Source, ...]) -> None:
        """Read sources into a table, and make that the table of this config, which is not yet in use."""
        for file, text in sources:
            loader = ConfigLoader(table, self._files)
            if text is None:
                loader.load_path(file)
            else:
                loader.load_text(text, file)
        self.table = table
        self._expander = Expander(table, strict_unknowns=True)
        self._views = {}

    def explicit_names(self) -> list[str]:
        """Return the knobs that the sources set, in upper case, and without this subsystem's prefix."""
        names = (name for name, definition in self.table.definitions.items() if definition.origin)
        return list(dict.fromkeys(self.table.without_prefix(name).upper() for name in names))

    def origin(self, name: str) -> Origin | None:
        """Return where a knob was last set, or None if it has its default."""
        definition = self.table.find(name)
        return definition.origin if definition else None

    def error(self, name: str, cause: str) -> InputError:
        """Return an error that reads `name cause`, placed where the knob was set."""
        return InputError(f"{name} {cause}", *(self.origin(name) or ()))

    def text(self, name: str) -> TracedText:
        """Return the expanded value, with the origin of each character and with holes for what is unknown."""
        return self._expander.value(name) or TracedText("")

    def version_has(self, name: str) -> bool:
        """Whether this version of HTCondor has a knob, as far as the table of knobs says."""
        knob = find_knob(name)
        return not knob or self.version not in knob.missing_in

    def is_known(self, name: str) -> bool:
        return self.text(name).known

    def get(self, name: str) -> str | None:
        """Return the expanded value, or None if it is empty. Raise `InputError` if any of it is unknown."""
        text = self.text(name)
        if not text.known:
            raise self.error(name, f"is unknown: {text.why_unknown()}")
        return text.string.replace(DOLLAR, "$").strip() or None

    def strings(self, name: str) -> list[str]:
        """Return the items of a list, which blanks or commas part."""
        return split_words(self.get(name) or "")

    def expression(self, name: str) -> Expr | None:
        """Return the value as a ClassAd expression, or None if it is empty."""
        value = self.get(name)
        try:
            return parse_shared(value, old=True) if value else None
        except ParseError:
            # Parse again with nothing stripped, so that the error's offset leads to the macro that has it.
            text = self.text(name)
        try:
            return parse(text.string.replace(DOLLAR, "$"), old=True)
        except ParseError as error:
            origin = text.trace(error_offset(error, text.string)).origin or self.origin(name) or ()
            raise ParseError(f"in {name}: {error.cause}", *origin) from None

    def explicit(self, name: str) -> str | None:
        """Return the expanded value if the sources set the knob, and None if it has its default."""
        return self.get(name) if self.origin(name) else None

    def string(self, name: str) -> str:
        """Return the expanded value of a knob, or its default if it is unset or empty."""
        return self._value(name) or self._default(name)

    def expression_or_default(self, name: str) -> Expr:
        """Like `expression`, for a knob whose default also stands in for an empty value."""
        return self.expression(name) or parse_shared(self._default(name), old=True)

    def number(self, name: str, default: float | None = None) -> float:
        """Return a knob's value as a number, which must lie in the range that the table of knobs gives.

        Pass `default` only for a name that has none in the table, or if it has to be worked out.
        """
        text = self._value(name)
        if text is None and default is not None:
            return float(default)
        text = text or self._default(name)
        number = float(text) if _NUMBER.fullmatch(text) else self._evaluate(name, text, "a number")
        if knob := find_knob(name):
            number = float(max(number, knob.raised_to))
            if cause := knob.range_error(number):
                raise self.error(name, cause)
        return number

    def integer(self, name: str, default: int | None = None) -> int:
        """Like `number`, with any fraction dropped."""
        return int(self.number(name, default))

    def boolean(self, name: str, default: bool | None = None) -> bool:
        """Return a knob's value as a truth value. `default` is as for `number`."""
        text = self._value(name)
        if text is None and default is not None:
            return default
        text = text or self._default(name)
        if text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        return bool(self._evaluate(name, text, "True or False"))

    def _value(self, name: str) -> str | None:
        """Like `get`, except where the table of knobs puts a value of ours in place of HTCondor's default."""
        knob = find_knob(name)
        if knob and knob.our_default:
            return self.explicit(name) or knob.our_default
        return self.get(name)

    def _default(self, name: str) -> str:
        """Return the expanded default of a knob that is unset or empty."""
        knob = find_knob(name)
        default = knob_defaults(self.version).get(name.lower()) or (knob and knob.default_in(self.version))
        if not default:
            raise self.error(name, "is not set, and has no default")
        if other := _ONE_MACRO.fullmatch(default):
            return self.string(other[1])
        return self._expander.expand(TracedText(default)).string if "$" in default else default

    def _evaluate(self, name: str, text: str, kind: str) -> float:
        """Evaluate a knob whose value, `text`, is an expression that must give a number."""
        value = evaluate(self.expression(name) or parse_shared(text, old=True))
        if not isinstance(value, int | float):
            raise self.error(name, f"must be {kind}, not `{text}`")
        return float(value)


def error_offset(error: ParseError, text: str) -> int:
    """Return the offset at which parsing `text` failed; that of its last character if it ended too soon."""
    before = sum(len(row) + 1 for row in text.split("\n")[: (error.line or 1) - 1])
    return max(0, min(before + (error.column or 1) - 1, len(text.rstrip()) - 1))

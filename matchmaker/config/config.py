"""A configuration: its sources, and the value of each knob over HTCondor's defaults."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Final, NamedTuple, Self

from classad import InputError, ParseError
from classad.interpreter import evaluate
from classad.model import NUMBERS, Expr
from classad.syntax import parse, parse_shared
from matchmaker.config.dialects.dialect import DEFAULT_DIALECT
from matchmaker.config.language.file_cache import Disk
from matchmaker.config.knobs import find_knob
from matchmaker.config.language.expander import Expander
from matchmaker.config.language.loader import Reader
from matchmaker.config.dialects.defaults import defaults
from matchmaker.config.language.macro_table import Setting, Table
from matchmaker.config.language.text import DOLLAR, Origin, Text
from matchmaker.config.writer import config_text

_BOOLEANS: Final = {"true": True, "false": False}
_ONE_MACRO: Final = re.compile(r"\$\((\w+)\)")
_NUMBER: Final = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class _Source(NamedTuple):
    file: str
    text: str | None = None


class Config:
    """It never changes. Names ignore case, and a knob whose value is empty is unset.

    Only files may name other files or read the environment: text never does, so it may come from anyone.
    No command is run. A value that would depend on one, or on a template's hole, is refused when asked for.
    """

    def __init__(self, version: str = DEFAULT_DIALECT) -> None:
        self._setting, self._disk = Setting(version), Disk()
        self._sources: tuple[_Source, ...] = ()
        self._start(Table(self._setting))

    def _start(self, table: Table) -> None:
        self.table = table
        self._expander = Expander(table, wary=True)
        self._views: dict[tuple[str, str], Self] = {}

    def __getstate__(self) -> tuple[Setting, Disk, tuple[_Source, ...]]:
        return self._setting, self._disk, self._sources

    def __setstate__(self, state: tuple[Setting, Disk, tuple[_Source, ...]]) -> None:
        self._setting, self._disk, self._sources = state
        self._read(Table(self._setting), self._sources)

    def __copy__(self) -> Self:
        config = object.__new__(type(self))
        vars(config).update(vars(self))
        return config

    @property
    def version(self) -> str:
        return self._setting.version

    @property
    def subsystem(self) -> str:
        return self._setting.subsystem

    @classmethod
    def read(cls, path: str | os.PathLike[str], version: str = DEFAULT_DIALECT) -> Self:
        """A root file with all that it names, a folder such as `config.d`, or `condor_config_val -dump`."""
        return cls(version).with_file(path)

    @classmethod
    def parse(cls, text: str, file: str = "<config>", version: str = DEFAULT_DIALECT) -> Self:
        return cls(version).with_text(text, file)

    def with_file(self, path: str | os.PathLike[str]) -> Self:
        return self._with(_Source(os.fspath(path)))

    def with_text(self, text: str, file: str = "<config>") -> Self:
        """With more lines read after these."""
        return self._with(_Source(file, text))

    def with_values(self, values: Mapping[str, object], file: str = "<config>") -> Self:
        """Return a config in which these knobs have exactly these values, with no macro expanded."""
        return self.with_text(config_text(values), file)

    def with_drafts(self, drafts: Mapping[str, str]) -> Self:
        """From here on, these paths read as if they held these texts."""
        config = copy.copy(self)
        config._disk = self._disk.copy(drafts)
        return config

    def _with(self, source: _Source) -> Self:
        config = copy.copy(self)
        config._sources, config._disk = (*self._sources, source), self._disk.copy()
        config._read(self.table.copy(), (source,))
        return config

    def _read(self, table: Table, sources: tuple[_Source, ...]) -> None:
        for file, text in sources:
            reader = Reader(table, self._disk)
            if text is None:
                reader.read_path(file)
            else:
                reader.read_text(text, file)
        self._start(table)

    def reread(self, **changes: Any) -> Self:
        """The same sources, with other fields in their `Setting`."""
        config = copy.copy(self)
        config._setting = replace(self._setting, **changes)
        config._read(Table(config._setting), self._sources)
        return config

    def for_version(self, version: str) -> Self:
        """The same sources, read as another dialect would."""
        return self if version == self.version else self.reread(version=version)

    def for_subsystem(self, subsystem: str, local_name: str = "") -> Self:
        """As a daemon, such as `NEGOTIATOR`, sees it: `NEGOTIATOR.X` stands for `X`."""
        key = subsystem.lower(), local_name.lower()
        if key == (self.subsystem, self._setting.local_name):
            return self
        if key not in self._views:
            self._views[key] = self.reread(subsystem=key[0], local_name=key[1])
        return self._views[key]

    def explicit_names(self) -> list[str]:
        """The knobs that the sources set, in upper case, and without this subsystem's prefix."""
        names = (name for name, definition in self.table.definitions.items() if definition.origin)
        return list(dict.fromkeys(self.table.bare(name).upper() for name in names))

    def origin(self, name: str) -> Origin | None:
        """Where the value was last set; None for a default."""
        definition = self.table.find(name)
        return definition.origin if definition else None

    def error(self, name: str, cause: str) -> InputError:
        return InputError(f"{name} {cause}", *(self.origin(name) or ()))

    def text(self, name: str) -> Text:
        """The expanded value, with the origin of each character and with holes for what is unknown."""
        return self._expander.value(name) or Text("")

    def is_known(self, name: str) -> bool:
        return self.text(name).known

    def get(self, name: str) -> str | None:
        """The expanded value. Raises `InputError` if any of it is unknown."""
        text = self.text(name)
        if not text.known:
            raise self.error(name, f"is unknown: {text.why_unknown()}")
        return text.string.replace(DOLLAR, "$").strip() or None

    def strings(self, name: str) -> list[str]:
        return re.findall(r"[^\s,]+", self.get(name) or "")

    def expression(self, name: str) -> Expr | None:
        value = self.get(name)
        try:
            return parse_shared(value, old=True) if value else None
        except ParseError:
            text = self.text(name)
        try:
            return parse(text.string.replace(DOLLAR, "$"), old=True)
        except ParseError as error:
            place = text.trace(offset_of(error, text.string)).origin or self.origin(name) or ()
            raise ParseError(f"in {name}: {error.cause}", *place) from None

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
            number = float(max(number, knob.floor))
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
        if knob and knob.assumed:
            return self.explicit(name) or knob.assumed
        return self.get(name)

    def _default(self, name: str) -> str:
        """Return the expanded default of a knob that is unset or empty."""
        knob = find_knob(name)
        default = defaults(self.version).get(name.lower()) or (knob and knob.default_in(self.version))
        if not default:
            raise self.error(name, "is not set, and has no default")
        if other := _ONE_MACRO.fullmatch(default):
            return self.string(other[1])
        return self._expander.expand(Text(default)).string if "$" in default else default

    def _evaluate(self, name: str, text: str, kind: str) -> float:
        """Evaluate a knob whose value, `text`, is an expression that must give a number."""
        value = evaluate(self.expression(name) or parse_shared(text, old=True))
        if type(value) not in NUMBERS or not isinstance(value, int | float):
            raise self.error(name, f"must be {kind}, not `{text}`")
        return float(value)


def offset_of(error: ParseError, text: str) -> int:
    """The character at which parsing `text` failed; the last one, if it ended too soon."""
    before = sum(len(row) + 1 for row in text.split("\n")[: (error.line or 1) - 1])
    return max(0, min(before + (error.column or 1) - 1, len(text.rstrip()) - 1))

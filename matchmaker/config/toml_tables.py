"""Reads the TOML files that describe machines and jobs. Each value is checked, and each mistake gets its line."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import IO, Any, Final, NamedTuple, Self, TypeVar

from classad import InputError
from classad._support import format_duration, nearest_name, parse_duration
from classad.model import Expr, ListExpr, Literal
from classad.syntax import parse
from matchmaker.config.sizes import size_in

T = TypeVar("T")
_MAX_LENGTH: Final = 1 << 20


class Period(NamedTuple):
    """A span of a simulation, in seconds from its beginning. It includes `start`, and not `stop`."""

    start: int = 0
    stop: float = math.inf

    def __str__(self) -> str:
        start = f"after {format_duration(self.start)}" if self.start else "from the start"
        return start if self.stop == math.inf else f"{start}, until {format_duration(self.stop)}"


@dataclass(frozen=True)
class TomlTable:
    """One table of a file. Its methods return checked values, or raise an error at the key's line.

    tomllib keeps no positions, so a key is looked for in `lines`, from the `line` at which the table begins.
    """

    values: dict[str, Any]
    file: str
    lines: list[str]
    line: int = 1

    @classmethod
    def read(cls, text: IO[str], file: str, keys: Collection[str]) -> Self:
        """Return a file's outermost table, which may have these keys."""
        if len(content := text.read(_MAX_LENGTH + 1)) > _MAX_LENGTH:
            raise InputError("a TOML file is at most 1 MiB", file)
        return cls(_parse(content, file), file, content.split("\n")).checked(keys)

    def checked(self, keys: Collection[str], outer_keys: Collection[str] = ()) -> Self:
        """Return the table with its keys in lower case, once each is known to be among `keys`."""
        values = {}
        for key, value in self.values.items():
            if key.lower() in values:
                raise self.error(key, "is given twice")
            if key.lower() not in keys:
                raise self.error(key, self._why_unknown(key, keys, outer_keys))
            values[key.lower()] = value
        return type(self)(values, self.file, self.lines, self.line)

    def _why_unknown(self, key: str, keys: Collection[str], outer_keys: Collection[str]) -> str:
        if key.lower() in outer_keys:
            return "must come before the first table"
        close = nearest_name(key, keys, cutoff=0.6)
        return "is not known; " + (f"did you mean `{close}`?" if close else f"the keys are {', '.join(keys)}")

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def line_of(self, key: str) -> int:
        pattern = re.compile(rf"""(?:^|[\[{{,.])\s*["']?{re.escape(key)}["']?\s*[=\].]""", re.IGNORECASE)
        later = enumerate(self.lines[self.line - 1 :], self.line)
        return next((at for at, text in later if not _is_comment(text) and pattern.search(text)), self.line)

    def error(self, key: str, cause: str) -> InputError:
        return InputError(f"`{key}` {cause}", self.file, self.line_of(key), 1)

    def refusal(self, cause: str) -> InputError:
        """Return an error about the table as a whole."""
        return InputError(cause, self.file, self.line, 1)

    # Tables within it

    def table(self, key: str) -> TomlTable:
        """Return an inner table, which is empty if it is not given."""
        if not isinstance(values := self.values.get(key, {}), dict):
            raise self.error(key, "must be a table, such as { Name = 1 }")
        return TomlTable(values, self.file, self.lines, self.line_of(key))

    def tables(self, key: str) -> list[TomlTable]:
        """Return the tables of a list, each of which is headed `[[key]]` or written inline."""
        listed = self.values.get(key, [])
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            raise self.error(key, f"must be a list of tables: write [[{key}]]")
        places = zip(listed, self._heading_lines(key), strict=False)
        return [TomlTable(values, self.file, self.lines, line) for values, line in places]

    def _heading_lines(self, key: str) -> Iterator[int]:
        first = self.line_of(key)
        heading = re.compile(rf"""\s*\[\[[\w. ]*?["']?\b{key}["']?\s*\]""", re.IGNORECASE)
        later = list(enumerate(self.lines[first - 1 :], first))
        if heading.match(later[0][1]):
            found = (at for at, text in later if heading.match(text))
        else:
            found = (at for at, text in later if not _is_comment(text) for _ in range(text.count("{")))
        return itertools.chain(found, itertools.repeat(first))

    # Values

    def number(self, key: str, default: float, least: float, most: float, *, whole: bool = False) -> float:
        value = self.values.get(key, default)
        types = (int,) if whole else (int, float)
        if key in self and not (type(value) in types and least <= value <= most):
            kind = "a whole number" if whole else "a number"
            raise self.error(key, f"must be {kind} from {least:,} to {most:,}, not {repr(value)[:40]}")
        return float(value)

    def count(self, key: str, default: int, least: int, most: int) -> int:
        return int(self.number(key, default, least, most, whole=True))

    def size(self, key: str, unit: str) -> int:
        """Return a size in KiB or MiB, as the `unit` is `K` or `M`. The value may name a unit of its own."""
        if not (size := size_in(unit, str(self.values[key]))):
            raise self.error(
                key,
                f'must be a number of {unit}iB or a size such as "8GB", not {repr(self.values[key])[:40]}',
            )
        return size

    def text(self, key: str, pattern: str = r"(?s).*", what: str = "text in quotes") -> str:
        """Return a string that matches the pattern, or an empty one if the key is not given."""
        value = self.values.get(key, "")
        if key in self and not (isinstance(value, str) and re.fullmatch(pattern, value)):
            raise self.error(key, f"must be {what}")
        return str(value)

    def parsed(self, key: str, default: T, read: Callable[[str], T]) -> T:
        try:
            return read(str(self.values[key])) if key in self else default
        except InputError as error:
            raise self.error(key, f"is wrong: {error.cause}") from None

    def seconds(self, key: str) -> int:
        return math.ceil(self.parsed(key, 0.0, parse_duration))

    def period(self) -> Period:
        """Return the span between the keys `start` and `stop`."""
        period = Period(self.seconds("start"), self.seconds("stop") if "stop" in self else math.inf)
        if period.stop <= period.start:
            raise self.error("stop", "must come after `start`")
        return period

    # Attributes of an ad

    def ad(self) -> dict[str, Expr]:
        """Return what the inner tables `attributes` and `expressions` put into an ad."""
        attributes, expressions = self.table("attributes"), self.table("expressions")
        return attributes.literals() | {name: expressions.expression(name) for name in expressions._names()}

    def literals(self) -> dict[str, Expr]:
        """Return each of this table's values as a literal, or as a list of them."""
        return {name: self._literal(name, self.values[name]) for name in self._names()}

    def expression(self, key: str) -> Expr:
        try:
            value = self.values[key]
            return parse(value, old=True) if isinstance(value, str) else self._literal(key, value)
        except InputError as error:
            raise self.error(key, f"is no ClassAd expression: {error.cause}") from None

    def _names(self) -> Iterator[str]:
        for name in self.values:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise self.error(name, "is not the name of an attribute")
            yield name

    def _literal(self, key: str, value: object) -> Expr:
        if isinstance(value, list) and not any(isinstance(item, list) for item in value):
            return ListExpr(tuple(self._literal(key, item) for item in value))
        if not isinstance(value, int | float | str) or (isinstance(value, int) and abs(value) >= 2**63):
            raise self.error(key, "must be a string, a number, a boolean or a list of those")
        return Literal(value)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _parse(text: str, file: str) -> dict[str, Any]:
    import tomllib  # few commands need it

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError("the values are nested too deeply", file) from None
    except ValueError as error:
        lines = text.rstrip("\n").split("\n")
        cause = str(error).replace(
            "(at end of document)", f"(at line {len(lines)}, column {len(lines[-1]) + 1})"
        )
        found = re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", cause)
        place = (int(found[2]), int(found[3])) if found else ()
        raise InputError(f"this is not TOML: {found[1] if found else error}", file, *place) from None

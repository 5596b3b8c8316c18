"""Expanding macros, as late as HTCondor does."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final

from classad import InputError
from matchmaker.config.language import functions
from matchmaker.config.language.macro_table import Definition, Table
from matchmaker.config.language.text import DOLLAR, HOLE, Origin, Piece, Text, Use

MAX_LENGTH: Final = 1 << 20
MAX_DEPTH: Final = 100
MAX_WORK: Final = 1 << 27
"""In characters written, over all that one config expands."""

# A default may hold only these characters, outside parentheses; with any other, the text is no macro at all.
_DEFAULT: Final = rf"(?:[\w./$ ,\\:{HOLE}]|\([^)]{{0,4096}}+\)){{0,4096}}+"
MACRO: Final = re.compile(
    rf"(?<!\$)\$(?:\((?P<name>[\w./{HOLE}]*+)(?::(?P<default>{_DEFAULT}))?\)"
    rf"|(?P<function>{functions.NAMES})\((?P<body>[^)]*+)\)"
    rf"|ENV\((?P<variable>[\w./{HOLE}]*+)(?::(?P<fallback>{_DEFAULT}))?\))",
    re.ASCII,
)


def substitute(text: Text, value_of: Callable[[re.Match[str], Use], Text | None]) -> Text:
    """One pass. A macro for which there is no value stays; if all do, the result is `text` itself."""
    pieces, at, length = [], 0, len(text.string)
    for found in MACRO.finditer(text.string, 0, text.string.rfind(")") + 1):
        name = f"${found['function'] or 'ENV'}" if found["name"] is None else found["name"]
        use = Use(name, text, *found.span())
        if (value := value_of(found, use)) is not None:
            pieces += [Piece(text, at, use.start), value.whole(use)]
            at, length = use.end, length + len(value.string) - len(found[0])
            if length > MAX_LENGTH:
                raise InputError(f"this expands to more than {MAX_LENGTH:,} characters", *_place(use))
    return Text.join([*pieces, Piece(text, at, len(text.string))]) if pieces else text


def _place(use: Use) -> Origin | tuple[()]:
    return use.trace.origin or ()


class Expander:
    """Expands against one table, and remembers.

    To a `wary` one, whatever was set before a gap is unknown. `missing` lists the uses of undefined macros.
    """

    def __init__(self, table: Table, wary: bool) -> None:
        self.table, self.wary = table, wary
        self.missing: list[Use] = []
        self.used: set[str] = set()
        self._values: dict[str, Text | None] = {}
        self._open: list[str] = []
        self._work = 0

    def value(self, name: str, use: Use | None = None) -> Text | None:
        """None if nothing defines the name."""
        key = name.lower()
        if key not in self._values:
            definition, gaps = self.table.find(name), self.table.gaps
            if self.wary and gaps and (definition is None or definition.gaps < len(gaps)):
                origin, cause = gaps[-1]
                self._values[key] = Text.hole(f"it may be set at {origin}, where {cause}", origin)
            elif definition and definition.doubt:
                self._values[key] = Text.hole(definition.doubt, definition.origin)
            else:
                self._values[key] = self._expand_definition(definition, use) if definition else None
        return self._values[key]

    def _expand_definition(self, definition: Definition, use: Use | None) -> Text:
        name = definition.name.upper()
        if name in self._open:
            loop = " -> ".join([*self._open[self._open.index(name) :], name])
            place = definition.origin or (_place(use) if use else ())
            raise InputError(f"{name} refers to itself through other macros: {loop}", *place)
        self._open.append(name)
        try:
            return self.expand(definition.value, definition.from_file)
        finally:
            self._open.pop()

    def expand(self, text: Text, from_file: bool = False) -> Text:
        """Only what came `from_file` may read the environment."""
        # What one pass pastes together may be a macro, as in `$(SLOT_$(N))`.
        for _ in range(MAX_DEPTH):
            if "$" not in text.string:
                return text
            before, text = text, substitute(text, lambda found, use: self._replace(found, use, from_file))
            if text is before:
                return text
            self._work += len(text.string)
            if self._work > MAX_WORK:
                break
        raise InputError("the expansion of this runs away", *(text.trace(0).origin or ()))

    def _replace(self, found: re.Match[str], use: Use, from_file: bool) -> Text:
        if len(self._open) > MAX_DEPTH:
            raise InputError(f"macros are nested more than {MAX_DEPTH} deep", *_place(use))
        if found["name"] is None:
            return self._call(found, use, from_file)
        if HOLE in use.name:
            return use.within.part(*found.span("name")).part(use.name.index(HOLE), use.name.index(HOLE) + 1)
        if use.name.upper() == "DOLLAR":
            return Text(DOLLAR, use.trace.origin)
        self.used.add(use.name.lower())
        value, definition = self.value(use.name, use), self.table.find(use.name)
        if value is None and not self.table.whole and self.table.setting.tolerant:
            return Text.hole(f"{use.name} may be set elsewhere", use.trace.origin)
        if value is not None and (value.string or (definition and definition.value.string)):
            return value
        if found["default"] is not None:
            return use.within.part(*found.span("default"))
        if value is None and use.name:
            self.missing.append(use)
        return Text("")

    def _call(self, found: re.Match[str], use: Use, from_file: bool) -> Text:
        def argument(name: str) -> str | None:
            self.used.add(name.lower())
            value = self.value(name, use)
            if value is None and not self.table.whole and self.table.setting.tolerant and name.isidentifier():
                raise functions.Unknowable(f"{name} may be set elsewhere")
            if value and not value.known:
                raise functions.Unknowable(value.why_unknown())
            return value.string if value else None

        trace = use.trace
        try:
            if HOLE in found[0]:
                raise functions.Unknowable(use.within.part(use.start, use.end).why_unknown())
            if found["function"]:
                result = functions.call(
                    found["function"], found["body"], argument, self.table.setting.version
                )
            else:
                allowed = from_file and self.table.setting.reads_environment
                result = functions.environment(found["variable"], found["fallback"], allowed)
        except functions.Unknowable as reason:
            return Text.hole(str(reason), trace.origin)
        except functions.Misuse as reason:
            raise InputError(f"`{found[0]}` {reason}", *_place(use)) from None
        return Text(result, trace.origin, stock=trace.leaf.stock)

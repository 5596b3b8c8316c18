"""Expanding macros. As in HTCondor, that happens when a value is asked for, and not when it is assigned."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Final

from classad import InputError
from matchmaker.config.language.errors import LanguageError, UnknowableError
from matchmaker.config.language.functions import FUNCTION_NAMES
from matchmaker.config.language.macro_table import Definition, MacroTable
from matchmaker.config.language.text import DOLLAR, HOLE, MacroUse, Origin, Piece, TracedText

MAX_EXPANDED_LENGTH: Final = 1 << 20
MAX_MACRO_DEPTH: Final = 100
MAX_CHARACTERS_WRITTEN: Final = 1 << 27
"""A bound on the work of one expander, and on that of reading one source."""

# A default may hold only these characters, outside parentheses; with any other, the text is no macro at all.
_DEFAULT: Final = rf"(?:[\w./$ ,\\:{HOLE}]|\([^)]{{0,4096}}+\)){{0,4096}}+"
MACRO: Final = re.compile(
    rf"(?<!\$)\$(?:\((?P<name>[\w./{HOLE}]*+)(?::(?P<default>{_DEFAULT}))?\)"
    rf"|(?P<function>{FUNCTION_NAMES})\((?P<body>[^)]*+)\)"
    rf"|ENV\((?P<variable>[\w./{HOLE}]*+)(?::(?P<fallback>{_DEFAULT}))?\))",
    re.ASCII,
)
"""Matches `$(name:default)`, `$function(body)` or `$ENV(variable:fallback)`."""


def find_macros(text: str) -> Iterator[re.Match[str]]:
    """Yield each match of `MACRO`. Stopping at the last `)` keeps this linear in text with many unclosed calls."""
    return MACRO.finditer(text, 0, text.rfind(")") + 1)


def substitute(
    text: TracedText,
    value_of: Callable[[re.Match[str], MacroUse], TracedText | None],
    join: Callable[[list[Piece]], TracedText] = TracedText.join,
) -> TracedText:
    """Replace each macro once. One whose value is None stays; if all do, return `text` itself."""
    pieces, at, length = [], 0, len(text.string)
    for found in find_macros(text.string):
        name = f"${found['function'] or 'ENV'}" if found["name"] is None else found["name"]
        use = MacroUse(name, text, *found.span())
        if (value := value_of(found, use)) is not None:
            pieces += [Piece(text, at, use.start), value.as_piece(use)]
            at, length = use.end, length + value.length - len(found[0])
            if length > MAX_EXPANDED_LENGTH:
                cause = f"this expands to more than {MAX_EXPANDED_LENGTH:,} characters"
                raise InputError(cause, *_origin_of(use))
    return join([*pieces, Piece(text, at, len(text.string))]) if pieces else text


def _origin_of(use: MacroUse) -> Origin | tuple[()]:
    return use.trace.origin or ()


class Expander:
    """Expands macros against one table, which must not change meanwhile: each value is worked out once.

    With `strict_unknowns`, a macro is unknown unless it was set after the last include that we could not read.
    """

    def __init__(self, table: MacroTable, *, strict_unknowns: bool = False) -> None:
        self.table, self.strict_unknowns = table, strict_unknowns
        self.missing: list[MacroUse] = []
        """The uses so far of macros that have no definition and no default."""
        self.used: set[str] = set()
        """The names, in lower case, that have been referred to so far."""
        self._values: dict[str, TracedText | None] = {}
        self._expanding: list[str] = []
        self._characters_written = 0

    def value(self, name: str, use: MacroUse | None = None) -> TracedText | None:
        """Return the expanded value of a macro, or None if nothing defines it."""
        key = name.lower()
        if key not in self._values:
            definition, unread = self.table.find(name), self.table.unread_includes
            if self.strict_unknowns and len(unread) > (definition.unread_before if definition else 0):
                origin, cause = unread[-1]
                self._values[key] = TracedText.hole(f"it may be set at {origin}, where {cause}", origin)
            elif definition and definition.uncertainty:
                self._values[key] = self.uncertain_value(definition, use)
            else:
                self._values[key] = self.expand_definition(definition, use) if definition else None
        return self._values[key]

    def expand(self, text: TracedText, *, from_file: bool = False) -> TracedText:
        """Expand every macro in a text. Only one that came `from_file` may read the environment."""
        # What one pass puts together may be a macro again, as in `$(SLOT_$(N))`.
        for _ in range(MAX_MACRO_DEPTH):
            if "$" not in text.string:
                return text
            expanded = substitute(text, lambda found, use: self._replace(found, use, from_file))
            if expanded is text:
                return text
            text = expanded
            self._characters_written += len(text.string)
            if self._characters_written > MAX_CHARACTERS_WRITTEN:
                break
        raise InputError("the expansion of this runs away", *(text.trace(0).origin or ()))

    def uncertain_value(self, definition: Definition, use: MacroUse | None) -> TracedText:
        """Return the value of a macro whose last assignment HTCondor may never carry out."""
        return TracedText.hole(definition.uncertainty, definition.origin)

    def expand_definition(self, definition: Definition, use: MacroUse | None) -> TracedText:
        name = definition.name.upper()
        if name in self._expanding:
            loop = " -> ".join([*self._expanding[self._expanding.index(name) :], name])
            origin = definition.origin or (_origin_of(use) if use else ())
            raise InputError(f"{name} refers to itself through other macros: {loop}", *origin)
        self._expanding.append(name)
        try:
            return self.expand(definition.value, from_file=definition.from_file)
        finally:
            self._expanding.pop()

    def _replace(self, found: re.Match[str], use: MacroUse, from_file: bool) -> TracedText:
        """Return the text that takes the place of one macro or call."""
        if len(self._expanding) > MAX_MACRO_DEPTH:
            raise InputError(f"macros are nested more than {MAX_MACRO_DEPTH} deep", *_origin_of(use))
        if found["name"] is None:
            return self.call(found, use, from_file=from_file)
        if HOLE in use.name:
            hole = found.start("name") + use.name.index(HOLE)
            return use.within.part(hole, hole + 1)
        if use.name.upper() == "DOLLAR":
            return TracedText(DOLLAR, use.trace.origin)
        self.used.add(use.name.lower())
        value = self.value(use.name, use)
        if value is None and self.table.may_be_set_elsewhere:
            return TracedText.hole(f"{use.name} may be set elsewhere", use.trace.origin)
        # The default applies if the macro is empty as written, and not if it only expands to nothing.
        if value is not None and (value.string or self._is_written_with_text(use.name)):
            return value
        if found["default"] is not None:
            return use.within.part(*found.span("default"))
        if value is None and use.name:
            self.missing.append(use)
        return TracedText("")

    def _is_written_with_text(self, name: str) -> bool:
        definition = self.table.find(name)
        return bool(definition and definition.value.string)

    def call(self, found: re.Match[str], use: MacroUse, *, from_file: bool) -> TracedText:
        """Return the result of a function or of `$ENV`, or a hole if it cannot be known."""

        def argument(name: str) -> str | None:
            self.used.add(name.lower())
            value = self.value(name, use)
            if value is None and self.table.may_be_set_elsewhere and name.isidentifier():
                raise UnknowableError(f"{name} may be set elsewhere")
            if value and not value.known:
                raise UnknowableError(value.why_unknown())
            return value.string if value else None

        trace = use.trace
        try:
            if HOLE in found[0]:
                raise UnknowableError(use.within.part(use.start, use.end).why_unknown())
            if found["function"]:
                result = self.table.call(found["function"], found["body"], argument)
            elif (variable := self.table.getenv(found["variable"], from_file=from_file)) is not None:
                result = variable
            else:
                result = "UNDEFINED" if found["fallback"] is None else found["fallback"]
        except UnknowableError as reason:
            return TracedText.hole(str(reason), trace.origin)
        except LanguageError as reason:
            raise InputError(f"`{found[0]}` {reason}", *_origin_of(use)) from None
        return TracedText(result, trace.origin, from_defaults=trace.leaf.from_defaults)

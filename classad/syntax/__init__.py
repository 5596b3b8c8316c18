"""The syntax of the language: its tree, its parser and its printer."""

from classad.errors import ParseError
from classad.model import walk
from classad.syntax.caching_parser import parse_record, parse_shared
from classad.syntax.diagnostics import MAX_DEPTH, MAX_LENGTH, TOO_DEEP, TOO_LONG, excerpt, moved
from classad.syntax.line_breaking import laid_out, spacious
from classad.syntax.literals import name_order, read_number, read_string, spell_name, spell_real, spell_string
from classad.syntax.parser import parse
from classad.syntax.pretty_printer import indented
from classad.syntax.printer import sorted_bindings, unparse
from classad.syntax.printing import show
from classad.syntax.text_cache import Memory
from classad.syntax.times import (
    calendar_fields,
    local_offset,
    read_abstime,
    read_reltime,
    spell_abstime,
    spell_reltime,
)

__all__ = [
    "MAX_DEPTH",
    "MAX_LENGTH",
    "TOO_DEEP",
    "TOO_LONG",
    "Memory",
    "ParseError",
    "calendar_fields",
    "excerpt",
    "indented",
    "laid_out",
    "local_offset",
    "moved",
    "name_order",
    "parse",
    "parse_record",
    "parse_shared",
    "read_abstime",
    "read_number",
    "read_reltime",
    "read_string",
    "show",
    "sorted_bindings",
    "spacious",
    "spell_abstime",
    "spell_name",
    "spell_real",
    "spell_reltime",
    "spell_string",
    "unparse",
    "walk",
]

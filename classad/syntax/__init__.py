"""The syntax of the language: from text to trees, and back.

`parser` runs the Lark grammar, `builder` makes the nodes, and `diagnostics` words the errors.
`caching_parser` gives the same trees much faster for the repetitive text of ads. `printer` prints a tree on
one line, as HTCondor does; `pretty_printer`, `json_printer` and `line_breaking` build on it.

Old syntax, which `-long` files and configuration use, differs from new in that a backslash in a string is
plain unless a quote follows it. It also prints reals, `=?=` and `=!=` in its own way.
"""

from typing import TYPE_CHECKING

from classad._support import MAX_DEPTH, MAX_LENGTH, lazy_exports
from classad.errors import ParseError
from classad.model import walk
from classad.syntax.caching_parser import parse_record, parse_shared
from classad.syntax.diagnostics import TOO_DEEP, TOO_LONG, excerpt, line_and_column, relocated
from classad.syntax.line_breaking import break_lines, unparse_spaced
from classad.syntax.literals import (
    check_encodable,
    name_order,
    read_number,
    read_string,
    spell_name,
    spell_real,
    spell_string,
)
from classad.syntax.parser import parse
from classad.syntax.pretty_printer import unparse_pretty
from classad.syntax.printer import precedence, show, sorted_bindings, unparse
from classad.syntax.text_cache import TextCache
from classad.syntax.times import (
    calendar_fields,
    local_offset,
    read_abstime,
    read_reltime,
    spell_abstime,
    spell_reltime,
)

if TYPE_CHECKING:
    from classad.syntax.json_printer import json_text
else:  # so that importing `classad` does not load `json`
    __getattr__ = lazy_exports(__name__, {"json_printer": "json_text"})

__all__ = [
    "MAX_DEPTH",
    "MAX_LENGTH",
    "TOO_DEEP",
    "TOO_LONG",
    "ParseError",
    "TextCache",
    "break_lines",
    "calendar_fields",
    "check_encodable",
    "excerpt",
    "json_text",
    "line_and_column",
    "local_offset",
    "name_order",
    "parse",
    "parse_record",
    "parse_shared",
    "precedence",
    "read_abstime",
    "read_number",
    "read_reltime",
    "read_string",
    "relocated",
    "show",
    "sorted_bindings",
    "spell_abstime",
    "spell_name",
    "spell_real",
    "spell_reltime",
    "spell_string",
    "unparse",
    "unparse_pretty",
    "unparse_spaced",
    "walk",
]

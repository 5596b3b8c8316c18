"""The syntax of the language: its tree, its parser and its printer."""

from classad.errors import ParseError
from classad.syntax.parser import parse
from classad.syntax.printer import unparse
from classad.syntax.shared import parse_shared
from classad.syntax.tree import walk

__all__ = ["ParseError", "parse", "parse_shared", "unparse", "walk"]

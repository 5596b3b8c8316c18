"""The built-in functions. Each is declared once, for the evaluators, the linter and the manual."""

from classad.builtins import (  # noqa: F401  (importing a family declares its functions)
    arguments,
    contexts,
    host,
    lists,
    numbers,
    patterns,
    string_lists,
    strings,
    times,
    types,
    versions,
)
from classad.builtins.patterns import compiled, regexp, search
from classad.builtins.registry import BUILTINS, Builtin, lookup, register
from classad.builtins.string_lists import members

__all__ = ["BUILTINS", "Builtin", "compiled", "lookup", "members", "regexp", "register", "search"]

"""The ClassAd language: what HTCondor's `classad2` offers, and tables of ads with compiled expressions."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from classad.ads import ClassAd, ExprTree
from classad.errors import ClassAdException, InputError, ParseError
from classad.model import Environment, Value

if TYPE_CHECKING:
    from classad.builtins import register
    from classad.columnar import MISSING, AdTable, CompiledExpression, Values, compile, match
    from classad.parsing import (
        Parser,
        ParserType,
        lastError,
        parseAds,
        parseNext,
        parseOne,
        quote,
        unquote,
        version,
    )

__all__ = [
    "MISSING",
    "AdTable",
    "ClassAd",
    "ClassAdException",
    "CompiledExpression",
    "Environment",
    "ExprTree",
    "InputError",
    "ParseError",
    "Parser",
    "ParserType",
    "Value",
    "Values",
    "compile",
    "lastError",
    "match",
    "parseAds",
    "parseNext",
    "parseOne",
    "quote",
    "register",
    "unquote",
    "version",
]

# Imported on first use, so that a script with one ad waits for neither NumPy nor Numba.
_LAZY = {
    "builtins": "register",
    "columnar.compiled": "CompiledExpression compile",
    "columnar.matching": "match",
    "columnar.results": "Values",
    "columnar.table": "AdTable MISSING",
    "parsing": "Parser ParserType lastError parseAds parseNext parseOne quote unquote version",
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names.split():
            globals()[name] = getattr(importlib.import_module(f"classad.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'classad' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""The ClassAd language: what HTCondor's `classad2` offers, and tables of ads with compiled expressions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from classad.ads import ClassAd, ExprTree, register
from classad.errors import ClassAdException, InputError, ParseError
from classad.model import Environment, Value

if TYPE_CHECKING:
    from classad.classad2_functions import (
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
    from classad.columnar import MISSING, AdTable, CompiledExpression, Values, compile, match
else:  # so that a script with one ad waits for neither NumPy nor Numba
    __getattr__ = lazy_exports(
        __name__,
        {
            "columnar": "AdTable CompiledExpression MISSING Values compile match",
            "classad2_functions": "Parser ParserType lastError parseAds parseNext parseOne quote unquote version",
        },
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


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""The ClassAd language: what HTCondor's `classad2` offers, and tables of ads with compiled expressions.

The packages, each built on those before it:

- `model`: trees, values, operators and scopes.
- `syntax`: from text to trees, and back.
- `builtins`: the functions of the language.
- `interpreter`: evaluating one expression against one pair of ads.
- `ads`: `ClassAd` and `ExprTree`.
- `formats`: files of ads.
- `columnar`: tables of ads, and evaluating over all their rows at once.
- `cli`: the `classad` command.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from classad import columnar as columnar  # now, or threads that unpickle its classes may deadlock
from classad._support import lazy_exports
from classad.ads import ClassAd, ExprTree, register
from classad.errors import ClassAdException, ConversionError, InputError, ParseError
from classad.model import Environment, Value

if TYPE_CHECKING:
    from classad._version import __version__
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
            "_version": "__version__",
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
    "ConversionError",
    "Environment",
    "ExprTree",
    "InputError",
    "ParseError",
    "Parser",
    "ParserType",
    "Value",
    "Values",
    "__version__",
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

"""The built-in functions. Each is declared once, for the evaluators, the linter and the manual.

`registry` has the `@builtin` declaration, `coercions` the kinds of argument, and `traits` what a declaration
can tell the fast evaluators. Every other module is one family of functions; `strings` is a plain one to read.
"""

from classad.builtins import (  # noqa: F401  (importing a family declares its functions)
    contexts,
    host,
    job_arguments,
    lists,
    numbers,
    patterns,
    string_lists,
    strings,
    times,
    types,
    versions,
)
from classad.builtins.patterns import compile_regexp, regexp, replace_matches
from classad.builtins.registry import (
    ANY_ARITY,
    BUILTINS,
    Builtin,
    EvaluatedList,
    Strict,
    add_function,
    arity_of,
    call_fault,
    embedders_functions,
    guarded,
    lookup,
)
from classad.builtins.string_lists import string_list_members
from classad.builtins.traits import Intrinsic, RowKernel, StringKernel

__all__ = [
    "ANY_ARITY",
    "BUILTINS",
    "Builtin",
    "EvaluatedList",
    "Intrinsic",
    "RowKernel",
    "Strict",
    "StringKernel",
    "add_function",
    "arity_of",
    "call_fault",
    "compile_regexp",
    "embedders_functions",
    "guarded",
    "lookup",
    "regexp",
    "replace_matches",
    "string_list_members",
]

"""`register`, which makes an embedder's Python function callable from expressions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from classad.ads.conversion import to_python, to_tree
from classad.builtins import ANY_ARITY, Builtin, EvaluatedList, add_function, arity_of, guarded
from classad.model import Datum, constant_value

Function = TypeVar("Function", bound=Callable[..., Any])


def register(function: Function, name: str | None = None, *, pure: bool = True) -> Function:
    """Make a Python function callable from expressions, under `name` or else its own.

    It is given Python values, as `ExprTree.eval` returns them, and an exception in it gives `error`.
    A `pure` function is called once for each distinct input of a table; any other once for each row.
    """

    @guarded
    def body(*values: Any) -> Datum:
        return constant_value(to_tree(function(*map(_python_argument, values))))

    add_function(
        Builtin(name or function.__name__, body, _arity(function), reads_items=True, volatile=not pure)
    )
    return function


def _arity(function: Callable[..., Any]) -> range:
    try:
        return arity_of(inspect.signature(function, follow_wrapped=False).parameters.values())
    except ValueError:  # as for `max`, which has no one signature
        return ANY_ARITY


def _python_argument(value: Any) -> Any:
    return [to_python(item) for item in value] if type(value) is EvaluatedList else to_python(value)

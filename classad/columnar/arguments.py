"""What the public functions accept as an ad, a table or an expression. This imports no NumPy."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias

from classad.ads import ExprTree
from classad.model import Expr


class Parsed(Protocol):
    """An expression that has been parsed: an `ExprTree` or a `CompiledExpression`."""

    @property
    def tree(self) -> Expr: ...


class Table(Protocol):
    """An `AdTable`, or a frame of pandas, Polars, DuckDB or Arrow: anything that speaks Arrow's stream protocol."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Ad: TypeAlias = Mapping[str, Any]
Source: TypeAlias = str | Expr | Parsed


def tree_of_source(source: Source) -> Expr:
    """Return an expression's tree. Text is in new syntax, and raises `ParseError` if it is not an expression."""
    unwrapped: Any = getattr(source, "tree", source)
    return ExprTree(unwrapped).tree


def name_list(names: str | Iterable[str]) -> list[str]:
    """Return the names of attributes, of which one may be given alone."""
    return [names] if isinstance(names, str) else list(names)

"""What the public functions accept as an ad or as an expression. This imports no NumPy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

from classad.ads import ClassAd, ExprTree
from classad.model import Attributes, Expr


class Parsed(Protocol):
    """An expression that has been parsed: an `ExprTree` or a `CompiledExpression`."""

    @property
    def tree(self) -> Expr: ...


Ad: TypeAlias = Mapping[str, Any]
Source: TypeAlias = str | Expr | Parsed


def tree_of_source(source: Source) -> Expr:
    """Return an expression's tree. Text is in new syntax, and raises `ParseError` if it is not an expression."""
    unwrapped: Any = getattr(source, "tree", source)
    return ExprTree(unwrapped).tree


def attributes_of(ad: Ad | None) -> Attributes | None:
    """Return an ad in the form that the evaluators read."""
    if type(ad) is ClassAd:
        return ad.trees
    if ad is not None and not isinstance(ad, Mapping):
        raise TypeError(f"expected a ClassAd, a mapping or an AdTable, not a {type(ad).__name__}")
    return None if ad is None else ClassAd(ad).trees

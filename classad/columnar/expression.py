"""`compile`: an expression that is parsed once and evaluated on ads and tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from classad.ads import ClassAd, ExprTree, to_python
from classad.columnar.results import Values
from classad.interpreter import evaluate
from classad.model import DEFAULT_ENVIRONMENT, Attributes, Environment, Expr
from classad.syntax import unparse

if TYPE_CHECKING:
    from classad.columnar.engines import Engine
    from classad.columnar.table import AdTable

Ad: TypeAlias = Mapping[str, Any]
Source: TypeAlias = "str | ExprTree | Expr | CompiledExpression"


def compile(source: Source) -> CompiledExpression:
    """Raises `ParseError` if the text, which is in new syntax, is not an expression."""
    return source if isinstance(source, CompiledExpression) else CompiledExpression(ExprTree(source).tree)


def attributes_of(ad: Ad | None) -> Attributes | None:
    if type(ad) is ClassAd:
        return ad.trees
    if ad is not None and not isinstance(ad, Mapping):
        raise TypeError(f"expected a ClassAd, a mapping or an AdTable, not a {type(ad).__name__}")
    return None if ad is None else ClassAd(ad).trees


class CompiledExpression:
    """It never changes, so any number of threads may share it. What a table has worked out stays with it."""

    __slots__ = ("tree",)

    def __init__(self, tree: Expr) -> None:
        self.tree = tree

    def __repr__(self) -> str:
        return f"classad.compile({unparse(self.tree)!r})"

    def value(
        self,
        my: Ad | None = None,
        target: Ad | None = None,
        *,
        environment: Environment = DEFAULT_ENVIRONMENT,
    ) -> Any:
        """The value for one pair of ads. This needs neither Numba nor NumPy."""
        return to_python(evaluate(self.tree, attributes_of(my), attributes_of(target), environment))

    def evaluate(
        self,
        my: AdTable | Ad | None = None,
        target: AdTable | Ad | None = None,
        *,
        environment: Environment = DEFAULT_ENVIRONMENT,
        engine: Engine = "auto",
    ) -> Values:
        """One value for each row. Two tables are paired row by row, and two ads give one value.

        `engine` is `"compiled"`, `"reference"`, or `"auto"`, which spares a small table the wait for Numba.
        """
        if isinstance(my, Mapping | None) and isinstance(target, Mapping | None):
            return Values([evaluate(self.tree, attributes_of(my), attributes_of(target), environment)])
        from classad.columnar.engines import borrowed
        from classad.columnar.protocol import Side
        from classad.columnar.table import AdTable

        if isinstance(my, AdTable) and isinstance(target, AdTable):
            if len(my) != len(target):
                raise ValueError(f"tables of {len(my)} and {len(target)} rows do not pair; see classad.match")
            rows = range(len(my))
            return Values([evaluate(self.tree, my.row(i), target.row(i), environment) for i in rows])
        table, other, side = (my, target, Side.ROWS) if isinstance(my, AdTable) else (target, my, Side.OTHER)
        if not isinstance(table, AdTable):
            raise TypeError("each side must be a ClassAd, a mapping or an AdTable")
        assert not isinstance(other, AdTable)
        with borrowed(table, environment, engine, len(table)) as evaluator:
            return evaluator.against(attributes_of(other)).values(self.tree, side)

"""`compile`: an expression that is parsed once, and then evaluated on single ads and on tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from classad.ads import to_python
from classad.columnar.arguments import Ad, Source, attributes_of, tree_of_source
from classad.columnar.results import Values
from classad.interpreter import evaluate
from classad.model import DEFAULT_ENVIRONMENT, Environment, Expr
from classad.syntax import unparse

if TYPE_CHECKING:
    from classad.columnar.engines import Engine
    from classad.columnar.table import AdTable


def compile(source: Source) -> CompiledExpression:
    """Parse an expression in new syntax, for use on many ads. Text that is not one raises `ParseError`."""
    return source if isinstance(source, CompiledExpression) else CompiledExpression(tree_of_source(source))


class CompiledExpression:
    """A parsed expression. It never changes, so threads may share it; plans and results stay with each table."""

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
        """Return the value for one pair of ads. This needs neither Numba nor NumPy."""
        return to_python(evaluate(self.tree, attributes_of(my), attributes_of(target), environment))

    def evaluate(
        self,
        my: AdTable | Ad | None = None,
        target: AdTable | Ad | None = None,
        *,
        environment: Environment = DEFAULT_ENVIRONMENT,
        engine: Engine = "auto",
    ) -> Values:
        """Return one value for each row. Two tables are paired row by row, and two ads give one value.

        `engine` is `"compiled"`, `"reference"`, or `"auto"`, which spares a small table the wait for Numba.
        """
        if isinstance(my, Mapping | None) and isinstance(target, Mapping | None):
            return Values([evaluate(self.tree, attributes_of(my), attributes_of(target), environment)])
        from classad.columnar.table import evaluate_on_table

        return evaluate_on_table(self.tree, my, target, environment=environment, engine=engine)

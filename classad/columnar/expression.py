"""`compile`: an expression that is parsed once, and then evaluated on single ads and on tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from classad.ads import DictEvaluator, ExprTree, attributes_of, to_python
from classad.columnar.arguments import Ad, Source, Table, name_list, tree_of_source
from classad.columnar.results import Values
from classad.interpreter import (
    Unsupported,
    check_expression,
    evaluate,
    has_computed_refs,
    spelled_refs,
    why_no_value,
)
from classad.model import DEFAULT_ENVIRONMENT, Datum, Environment, Expr, is_true
from classad.syntax import unparse

if TYPE_CHECKING:
    from classad.columnar.engines import Engine


def compile(source: Source) -> CompiledExpression:
    """Parse an expression in new syntax, for use on many ads. Text that is not one raises `ParseError`."""
    if isinstance(source, CompiledExpression):
        return source
    return CompiledExpression(tree_of_source(source), source if isinstance(source, str) else None)


class CompiledExpression:
    """A parsed expression. It never changes, so threads may share it; plans and results stay with each table."""

    __slots__ = ("_on_dicts", "_text", "tree")

    def __init__(self, tree: Expr, text: str | None = None) -> None:
        self.tree, self._text = tree, text
        self._on_dicts: DictEvaluator | None = None

    def __repr__(self) -> str:
        return f"classad.compile({unparse(self.tree)!r})"

    @property
    def names(self) -> list[str]:
        """The attributes that it names in either ad, sorted, without `MY.` and `TARGET.`.

        Those may hold expressions, which name others in their turn.
        """
        return spelled_refs(self.tree)

    @property
    def computes_names(self) -> bool:
        """Whether it may read attributes that `names` lacks, as `eval(text)`, `MY[key]` and `size(MY)` do."""
        return has_computed_refs(self.tree)

    def check(
        self, names: Iterable[str] | None = None, *, environment: Environment = DEFAULT_ENVIRONMENT
    ) -> Self:
        """Return the expression, or raise `InputError`, with the line and column, for its first mistake.

        That is an unknown function, a wrong number of arguments, or an attribute that is not among `names`.
        """
        check_expression(
            self._text or unparse(self.tree), None if names is None else name_list(names), environment
        )
        return self

    def test(
        self,
        my: Ad | None = None,
        target: Ad | None = None,
        *,
        environment: Environment = DEFAULT_ENVIRONMENT,
    ) -> bool:
        """Return whether the value would let a match through: it is `true`, or a number other than 0."""
        value = self._evaluate(my, target, environment)
        return value if type(value) is bool else is_true(value)

    def value(
        self,
        my: Ad | None = None,
        target: Ad | None = None,
        *,
        environment: Environment = DEFAULT_ENVIRONMENT,
    ) -> Any:
        """Return the value for one pair of ads. This needs neither Numba nor NumPy."""
        value = self._evaluate(my, target, environment)
        return value if type(value) is bool else to_python(value)

    def why(
        self,
        my: Ad | None = None,
        target: Ad | None = None,
        *,
        environment: Environment = DEFAULT_ENVIRONMENT,
    ) -> str | None:
        """Say why the value is `undefined` or `error`, or return None if it is neither."""
        return why_no_value(self.tree, attributes_of(my), attributes_of(target), environment)

    def _evaluate(self, my: Ad | None, target: Ad | None, environment: Environment) -> Datum:
        if type(my) is dict and (target is None or type(target) is dict):
            if self._on_dicts is None:
                self._on_dicts = DictEvaluator(self.tree)
            try:
                return self._on_dicts.evaluate(my, target, environment)
            except Unsupported:
                pass
        return evaluate(self.tree, attributes_of(my), attributes_of(target), environment)

    def evaluate(
        self,
        my: Table | Iterable[Ad] | Ad | None = None,
        target: Table | Iterable[Ad] | Ad | None = None,
        *,
        environment: Environment = DEFAULT_ENVIRONMENT,
        engine: Engine = "auto",
    ) -> Values:
        """Return a value for each row of a table, a frame or a list. Two pair row by row, and two ads give one.

        `engine` is `"compiled"`, `"reference"`, or `"auto"`, which spares a small table the wait for Numba.
        """
        if isinstance(my, Mapping | None) and isinstance(target, Mapping | None):
            return Values([self._evaluate(my, target, environment)])
        from classad.columnar.table import evaluate_on_table

        return evaluate_on_table(self.tree, my, target, environment=environment, engine=engine)

    def to_classad2(self) -> Any:
        """Return a `classad2.ExprTree`, which `htcondor2` takes as a constraint."""
        return ExprTree(self.tree).to_classad2()

"""`ExprTree`: an expression, as `classad2` presents one."""

from __future__ import annotations

from operator import itemgetter
from typing import Any

from classad.ads import ad, conversion
from classad.interpreter import evaluate_or_raise
from classad.model import (
    DEFAULT_ENVIRONMENT,
    UNDEFINED,
    Datum,
    Environment,
    Expr,
    Literal,
    Record,
    fold,
    tree_of,
)
from classad.syntax import parse, unparse, unparse_pretty


class ExprTree:
    """An expression. It cannot change, and it does not remember which ad it came from."""

    __slots__ = ("_tree",)

    def __init__(self, expr: str | ExprTree | Expr | None = None) -> None:
        """Parse `expr`, which is in new syntax. None stands for `undefined`."""
        if isinstance(expr, ExprTree):
            expr = expr.tree
        elif expr is None:
            expr = Literal(UNDEFINED)
        self._tree: Expr = expr if isinstance(expr, Expr) else parse(str(expr))

    @property
    def tree(self) -> Expr:
        """The root node, which the rest of the library works on."""
        return self._tree

    def eval(
        self,
        scope: ad.ClassAd | None = None,
        target: ad.ClassAd | None = None,
        *,
        environment: Environment = DEFAULT_ENVIRONMENT,
    ) -> Any:
        """Return the value as a Python object, with `scope` as `MY` and `target` as `TARGET`."""
        return conversion.to_python(self._evaluate(scope, target, environment))

    def simplify(
        self,
        scope: ad.ClassAd | None = None,
        target: ad.ClassAd | None = None,
        *,
        environment: Environment = DEFAULT_ENVIRONMENT,
    ) -> ExprTree:
        """Evaluate as `eval` does, but return the value as an expression."""
        return ExprTree(tree_of(self._evaluate(scope, target, environment)))

    def _evaluate(self, scope: object, target: object, environment: Environment) -> Datum:
        return evaluate_or_raise(self._tree, _trees(scope, "scope"), _trees(target, "target"), environment)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExprTree) and same_as(self._tree, other._tree)

    __hash__ = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return ExprTree, (self._tree,)

    def __repr__(self) -> str:
        return unparse(self._tree)

    def __str__(self) -> str:
        return unparse_pretty(self._tree)


def _trees(scope: object, role: str) -> dict[str, Expr] | None:
    if scope is None:
        return None
    if not isinstance(scope, ad.ClassAd):
        raise TypeError(f"{role} must be a ClassAd")
    return scope.trees


def same_as(left: Expr, right: Expr) -> bool:
    """Compare two trees as HTCondor does, ignoring the order and the case of an ad's names."""
    return left == right or fold(left, _children, _canonical) == fold(right, _children, _canonical)


def _children(node: Expr) -> tuple[Expr, ...]:
    return node.children


def _canonical(node: Expr, children: list[Expr]) -> Expr:
    """Rebuild a node so that trees which HTCondor holds equal are equal here too."""
    if isinstance(node, Record):
        return Record.of(sorted(zip(map(str.lower, node.names), children, strict=True), key=itemgetter(0)))
    if isinstance(node, Literal) and type(node.value) is float:
        return Literal(node.value + 0.0)  # -0.0 becomes 0.0
    return node.with_children(tuple(children))

"""`ExprTree`: an expression, as `classad2` presents one."""

from __future__ import annotations

from operator import itemgetter
from typing import Any

from classad._support import import_extra, is_instance_from
from classad.ads import ad, conversion, from_classad2
from classad.interpreter import evaluate_or_raise
from classad.model import (
    DEFAULT_ENVIRONMENT,
    Datum,
    Environment,
    Expr,
    Literal,
    Record,
    Value,
    fold,
    tree_of,
    without_parens,
)
from classad.syntax import parse, unparse, unparse_pretty


class ExprTree:
    """An expression. It cannot change, and it does not remember which ad it came from."""

    __slots__ = ("_tree",)

    def __init__(self, expr: str | ExprTree | Expr | Value | None = None) -> None:
        """Parse `expr`, which is in new syntax. None stands for `undefined`."""
        if isinstance(expr, Expr | ExprTree | Value | None):
            self._tree: Expr = conversion.to_tree(expr)
        else:
            self._tree = from_classad2.tree_of_theirs(expr) or parse(str(expr))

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
        my = None if scope is None else ad.attributes_of_argument(scope, "scope")
        other = None if target is None else ad.attributes_of_argument(target, "target")
        return evaluate_or_raise(self._tree, my, other, environment)

    def to_classad2(self) -> Any:
        """Return a copy as a `classad2.ExprTree`, which is what `htcondor2` takes."""
        return import_extra("classad2", extra="htcondor").ExprTree(unparse(self._tree, exact=True))

    def __bool__(self) -> bool:
        """A literal, such as `simplify` returns, is as true as its value. Any other expression is simply there."""
        literal = without_parens(self._tree)
        return bool(literal.value) if isinstance(literal, Literal) else True

    def __eq__(self, other: object) -> bool:
        return is_expression(other) and same_as(self._tree, conversion.to_tree(other))

    __hash__ = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return ExprTree, (self._tree,)

    def __repr__(self) -> str:
        return unparse(self._tree)

    def __str__(self) -> str:
        return unparse_pretty(self._tree)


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


def is_expression(value: object) -> bool:
    """Return whether a value is an `ExprTree`, ours or that of `classad2`."""
    return isinstance(value, ExprTree) or is_instance_from("classad2", "ExprTree", value)

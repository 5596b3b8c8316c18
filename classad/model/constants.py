"""Converting between values and the constant expressions that stand for them."""

from __future__ import annotations

from collections.abc import Iterable

from classad.model.numeric import truncate
from classad.model.scope import detached_scope
from classad.model.tree import Expr, ListExpr, Literal, Record, walk
from classad.model.values import AdValue, Datum, ListValue, RelTime, Scalar


def literal_value(literal: Literal) -> Scalar:
    """Return what a literal evaluates to. In HTCondor 25.14, a relative time gives its seconds, as a real."""
    value = literal.value
    return value.seconds if type(value) is RelTime else value


def tree_of(value: Datum) -> Expr:
    """Return an expression that prints as `value` does. What a list or an ad holds stays unevaluated."""
    if isinstance(value, ListValue):
        return ListExpr(value.items)
    if isinstance(value, RelTime):
        return Literal(RelTime(float(truncate(value.seconds))))  # HTCondor drops the fraction here
    return value.scope.record() if isinstance(value, AdValue) else Literal(value)


def is_constant_list(tree: Expr) -> bool:
    """Return whether the tree is a list of literals, whose value is the same in any ad."""
    return type(tree) is ListExpr and tree.depth <= 2 and all(type(item) is Literal for item in tree.items)


def holds_only_literals(tree: Expr) -> bool:
    """Return whether the tree is a literal, or lists and ads that have nothing else in them."""
    return type(tree) is Literal or {Literal, ListExpr, Record}.issuperset(map(type, walk(tree)))


def computed_list(values: Iterable[Datum]) -> ListValue:
    """Make a list of values, marked as one that a function returned."""
    return ListValue(tuple([tree_of(value) for value in values]), computed=True)


def constant_value(tree: Expr) -> Datum:
    """Return the value of a tree that `tree_of` made."""
    if isinstance(tree, Literal):
        return literal_value(tree)
    if isinstance(tree, Record):
        return AdValue(detached_scope(tree))
    return ListValue(tree.children)

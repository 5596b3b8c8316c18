"""Between values and the constant expressions that stand for them."""

from __future__ import annotations

from collections.abc import Iterable

from classad.model.numeric import truncate
from classad.model.scope import detached
from classad.model.tree import Expr, ListExpr, Literal, Record
from classad.model.values import AdValue, Datum, ListValue, RelTime, Scalar


def literal_value(literal: Literal) -> Scalar:
    """In HTCondor 25.14 a relative time that is held as a literal evaluates to its seconds, a real."""
    value = literal.value
    return value.seconds if type(value) is RelTime else value


def tree_of(value: Datum) -> Expr:
    """An expression that prints as `value` does. What a list or an ad holds stays unevaluated."""
    if isinstance(value, ListValue):
        return ListExpr(value.items)
    if isinstance(value, RelTime):
        return Literal(RelTime(float(truncate(value.seconds))))  # HTCondor drops the fraction here
    return value.scope.record() if isinstance(value, AdValue) else Literal(value)


def is_constant_list(tree: Expr) -> bool:
    """Whether this is a list of literals, whose value is the same in any ad."""
    return type(tree) is ListExpr and tree.depth <= 2 and all(type(item) is Literal for item in tree.items)


def computed_list(values: Iterable[Datum]) -> ListValue:
    """A list as a function returns it."""
    return ListValue(tuple([tree_of(value) for value in values]), computed=True)


def constant_value(tree: Expr) -> Datum:
    """The value of what `tree_of` made."""
    if isinstance(tree, Literal):
        return literal_value(tree)
    if isinstance(tree, Record):
        return AdValue(detached(tree))
    return ListValue(tree.children)

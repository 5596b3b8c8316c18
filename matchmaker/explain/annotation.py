"""Showing an expression with the value of each of its parts, for one job and one slot."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Final

from classad.interpreter import evaluate
from classad.model import (
    Attributes,
    Environment,
    Expr,
    Literal,
    Record,
    Ref,
    Select,
    is_constant_list,
    side_named,
    walk,
    without_parens,
)
from classad.syntax import show, unparse_spaced
from matchmaker.explain.explanation import Part

_MAX_DEPTH: Final = 12
_MAX_PARTS: Final = 400


def annotate(tree: Expr, my: Attributes, target: Attributes, environment: Environment) -> list[Part]:
    """Return the expression and its parts as an outline. Under an attribute come the parts of its definition."""
    return list(itertools.islice(_parts(tree, my, target, environment, 0), _MAX_PARTS))


def _parts(
    tree: Expr, my: Attributes, target: Attributes, environment: Environment, depth: int
) -> Iterator[Part]:
    tree = without_parens(tree)
    if depth > _MAX_DEPTH or (depth and not any(isinstance(node, Ref) for node in walk(tree))):
        return  # a part with no attribute in it shows its value already
    yield Part(depth, unparse_spaced(tree), show(evaluate(tree, my, target, environment), old=True))
    side = side_named(tree.base) if isinstance(tree, Select) else None
    if isinstance(tree, Ref) or (isinstance(tree, Select) and side is not None):
        name = tree.name.lower()
        if side == "target" or (side is None and my.get(name) is None):
            my, target = target, my
        definition = my.get(name)
        if (
            definition is not None
            and not isinstance(definition, Literal)
            and not is_constant_list(definition)
        ):
            yield from _parts(definition, my, target, environment, depth + 1)
    elif not isinstance(tree, Record):
        for child in tree.children:
            yield from _parts(child, my, target, environment, depth + 1)

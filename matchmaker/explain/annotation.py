"""An expression with the value of each of its parts, for one job and one slot."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from classad.interpreter import evaluate
from classad.model import (
    Attributes,
    Environment,
    Expr,
    Literal,
    Paren,
    Record,
    Ref,
    Select,
    is_constant_list,
    side_named,
)
from classad.syntax import show, spacious, walk
from matchmaker.explain.explanation import Part

_DEEPEST: Final = 12
_MOST_PARTS: Final = 400


def annotated(tree: Expr, my: Attributes, target: Attributes, environment: Environment) -> list[Part]:
    parts = _parts(tree, my, target, environment, 0)
    return [part for part, _ in zip(parts, range(_MOST_PARTS), strict=False)]


def _parts(
    tree: Expr, my: Attributes, target: Attributes, environment: Environment, depth: int
) -> Iterator[Part]:
    while isinstance(tree, Paren):
        tree = tree.inner
    if depth > _DEEPEST or (depth and not any(isinstance(node, Ref) for node in walk(tree))):
        return
    yield Part(depth, spacious(tree), show(evaluate(tree, my, target, environment), old=True))
    side = side_named(tree.base) if isinstance(tree, Select) else None
    if not isinstance(tree, Ref | Select) or (isinstance(tree, Select) and side is None):
        for child in () if isinstance(tree, Record) else tree.children:
            yield from _parts(child, my, target, environment, depth + 1)
        return
    if side == "target" or (side is None and my.get(tree.name.lower()) is None):
        my, target = target, my
    body = my.get(tree.name.lower())
    if body is not None and not isinstance(body, Literal) and not is_constant_list(body):
        yield from _parts(body, my, target, environment, depth + 1)

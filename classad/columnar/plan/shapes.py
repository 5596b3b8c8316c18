"""Giving one plan to expressions that have the same shape, and so differ only in their literals.

A pool may have thousands of different `START` expressions, but usually only a few shapes of them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final, cast

from classad import thresholds
from classad.model import Expr, ListExpr, Literal, Record, walk

_HOLE: Final = Literal("")


@dataclass(frozen=True, slots=True, eq=False)
class LiftedLiteral(Expr):
    """Stands in a template for a literal in which its expressions differ. It is planned as a column."""

    column: str
    literals: Mapping[Expr, Literal]  # for each whole expression

    @property
    def label(self) -> object:
        return id(self.literals)


@dataclass(frozen=True, slots=True, eq=False)
class ColumnVariant:
    """Those of a column's expressions that share the plan of `template`. Without one, they are not planned."""

    expressions: frozenset[Expr]
    template: Expr | None


def has_lifted_literals(tree: Expr) -> bool:
    return any(isinstance(node, LiftedLiteral) for node in walk(tree))


def variants_by_shape(column: str, row_counts: Mapping[Expr, int]) -> list[ColumnVariant]:
    """Group a column's expressions by shape, commonest first. The rarest make one variant with no template."""
    by_shape = defaultdict(list)
    for tree in row_counts:
        by_shape[_shape(tree)].append(tree)
    groups = sorted(by_shape.values(), key=lambda trees: -sum(row_counts[tree] for tree in trees))
    common = groups[: thresholds.MAX_SHAPES]
    variants = [ColumnVariant(frozenset(trees), _template(column, trees, trees)) for trees in common]
    if len(groups) > thresholds.MAX_SHAPES:
        variants.append(
            ColumnVariant(frozenset(tree for trees in groups[len(common) :] for tree in trees), None)
        )
    return variants


def _shape(tree: Expr) -> Expr:
    """Return the tree with a hole for each literal, except for those inside lists and ads."""
    if isinstance(tree, Literal):
        return _HOLE
    if isinstance(tree, ListExpr | Record) or tree.depth > thresholds.MAX_SHAPE_DEPTH:
        return tree
    return tree.with_children(tuple([_shape(child) for child in tree.children]))


def _template(column: str, wholes: list[Expr], parts: list[Expr]) -> Expr:
    """Merge `parts`, which are the same place in each of `wholes`, lifting the literals in which they differ."""
    first = parts[0]
    if all(part == first for part in parts[1:]):
        return first
    if isinstance(first, Literal):
        return LiftedLiteral(column, dict(zip(wholes, cast(list[Literal], parts), strict=True)))
    children = zip(*(part.children for part in parts), strict=True)
    return first.with_children(tuple([_template(column, wholes, list(child)) for child in children]))

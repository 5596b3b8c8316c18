"""Giving one plan to expressions that have the same shape, and so differ only in their literals.

A pool may have thousands of different `START` expressions, but usually only a few shapes of them. If there are
many shapes too, they all get one plan, which runs a program for each: see `programs`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from classad import thresholds
from classad.model import Expr, ListExpr, Literal, Logical, Record, Ref, is_constant_list, walk


@dataclass(frozen=True, slots=True, eq=False)
class Lifted(Expr):
    """Stands in a template for a part in which the expressions of a column differ."""

    column: str
    parts: Mapping[Expr, Expr]  # for each whole expression

    def __post_init__(self) -> None:
        Expr.__post_init__(self)
        object.__setattr__(self, "depth", max(part.depth for part in self.parts.values()))

    @property
    def label(self) -> object:
        return id(self.parts)


class LiftedLiteral(Lifted):
    """Every part is a literal, or a list of them. It is planned as a column."""

    __slots__ = ()


class UnlikeExpressions(Lifted):
    """The parts may be anything. Each is compiled to a program."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, eq=False)
class ColumnVariant:
    """Those of a column's expressions that share the plan of `template`."""

    expressions: frozenset[Expr]
    template: Expr


@dataclass(frozen=True, slots=True, eq=False)
class Parameter(Expr):
    """Stands in a template for a literal of the other ad: the one with this `index` in the attribute `source`."""

    source: str
    index: int

    @property
    def label(self) -> object:
        return self.source, self.index


def is_constant(tree: Expr) -> bool:
    """Return whether a tree counts as a literal, as a list of literals does."""
    return type(tree) is Literal or is_constant_list(tree)


def has_lifted_parts(tree: Expr) -> bool:
    return any(isinstance(node, Lifted) for node in walk(tree))


def variants_by_shape(column: str, row_counts: Mapping[Expr, int]) -> list[ColumnVariant]:
    """Group a column's expressions by shape, commonest first. If they have many shapes, they make one group."""
    by_shape, shapes = defaultdict(list), _ShapesByClause()
    for tree in row_counts:
        by_shape[shapes.of(tree)].append(tree)
        if len(by_shape) > thresholds.MAX_SHAPES:
            unlike = UnlikeExpressions(column, {whole: whole for whole in row_counts})
            return [ColumnVariant(frozenset(row_counts), unlike)]
    groups = sorted(by_shape.values(), key=lambda trees: -sum(row_counts[tree] for tree in trees))
    return [ColumnVariant(frozenset(trees), _template(column, trees, trees)) for trees in groups]


class _ShapesByClause:
    """Gives keys that are equal just where `shape_of`'s are. A clause that many trees share is walked once."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._by_id: dict[int, int] = {}  # so the trees must outlive this

    def of(self, tree: Expr) -> Hashable:
        if type(tree) is not Logical or is_opaque(tree):
            return shape_of(tree)
        for clause in tree.operands:
            if id(clause) not in self._by_id:
                self._by_id[id(clause)] = self._numbers.setdefault(shape_of(clause), len(self._numbers))
        return tree.op, *map(self._by_id.__getitem__, map(id, tree.operands))


def is_opaque(tree: Expr) -> bool:
    """Return whether the literals inside a tree are part of its shape."""
    return type(tree) is ListExpr or type(tree) is Record or tree.depth > thresholds.MAX_SHAPE_DEPTH


def shape_of(tree: Expr, literals: list[Expr] | None = None) -> Hashable:
    """Return a key that is equal for trees that differ only in literals, and add those to `literals`."""
    kind = type(tree)
    if kind is Literal or (kind is ListExpr and is_constant_list(tree)):  # `is_constant`, without the call
        if literals is not None:
            literals.append(tree)
        return None
    if kind is Ref:
        return tree.label
    if is_opaque(tree):
        return tree
    key = [kind, tree.label]
    for child in tree.children:
        key.append(shape_of(child, literals))
    return tuple(key)


def _template(column: str, wholes: list[Expr], parts: list[Expr]) -> Expr:
    """Merge `parts`, which are the same place in each of `wholes`, lifting the literals in which they differ."""
    first = parts[0]
    if all(part is first or part == first for part in parts):
        return first
    if is_constant(first):
        return LiftedLiteral(column, dict(zip(wholes, parts, strict=True)))
    children = zip(*(part.children for part in parts), strict=True)
    return first.with_children(tuple([_template(column, wholes, list(child)) for child in children]))


def with_lifted_children(column: str, parts: Mapping[Expr, Expr]) -> Expr:
    """Merge parts that agree in all but their children, such as calls of one function, which may be unlike."""

    def merged(children: tuple[Expr, ...]) -> Expr:
        if children.count(children[0]) == len(children):
            return children[0]
        kind = LiftedLiteral if all(map(is_constant, children)) else UnlikeExpressions
        return kind(column, dict(zip(parts, children, strict=True)))

    by_place = zip(*(part.children for part in parts.values()), strict=True)
    return next(iter(parts.values())).with_children(tuple(map(merged, by_place)))

"""What a column holds besides plain values. A plan serves any column that has nothing beyond its layout."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final

import numpy as np

from classad.columnar import tags
from classad.columnar.storage.column import Column
from classad.model import Expr, ListExpr, Literal, Record, is_constant_list

FEW_EXPRESSIONS: Final = 16
MOST_SHAPES: Final = 256
_DEEPEST_SHAPE: Final = 100
_HOLE: Final = Literal("")


@dataclass(frozen=True, slots=True, eq=False)
class Lifted(Expr):
    """Stands for a literal in which the expressions of one shape differ; it is planned as a column."""

    column: str
    literals: Mapping[Expr, Literal]

    @property
    def label(self) -> object:
        return id(self.literals)


@dataclass(frozen=True, slots=True, eq=False)
class Plain(Expr):
    """A reference, `bare` or to `MY`, that matters only in the rows where the column holds no expression."""

    name: str
    bare: bool

    @property
    def label(self) -> object:
        return self.name, self.bare


@dataclass(frozen=True, slots=True, eq=False)
class Variant:
    """Expressions that share one plan, that of `tree`. With no tree, they are too rare to be planned."""

    members: frozenset[Expr]
    tree: Expr | None


def is_constant(tree: Expr) -> bool:
    return type(tree) is Literal or is_constant_list(tree)


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    absent: bool = True
    plain: bool = False
    expressions: Mapping[Expr, int] = field(default_factory=dict)  # and the rows that hold each

    @classmethod
    def of(cls, name: str, column: Column) -> Layout:
        if not column.dictionary.has_trees:
            present = int(np.count_nonzero(column.codes))
            return cls(name, present < len(column), present > 0)
        counts = np.bincount(column.codes, minlength=1)
        used = counts[1:].nonzero()[0] + 1
        expressions: Counter[Expr] = Counter()
        for code in used[column.dictionary.tags[used] == tags.TREE].tolist():
            tree = column.tree(code)
            if tree is not None and not is_constant(tree):
                expressions[tree] += int(counts[code])
        return cls(name, bool(counts[0]), len(column) > counts[0] + expressions.total(), expressions)

    @property
    def exists(self) -> bool:
        return self.plain or bool(self.expressions)

    def covers(self, column: Column) -> bool:
        if self.plain and not column.dictionary.has_trees:
            return self.absent or np.count_nonzero(column.codes) == len(column)
        other = Layout.of(self.name, column)
        flags = self.absent >= other.absent and self.plain >= other.plain
        return flags and other.expressions.keys() <= self.expressions.keys()

    def widened(self, other: Layout) -> Layout:
        """So that a column that goes to and fro does not need a new plan each time."""
        kept = self.expressions if len(self.expressions) < FEW_EXPRESSIONS else {}
        return Layout(
            self.name, self.absent or other.absent, self.plain or other.plain, {**kept, **other.expressions}
        )

    @cached_property
    def variants(self) -> list[Variant]:
        if len(self.expressions) <= FEW_EXPRESSIONS:
            return [Variant(frozenset({tree}), tree) for tree in self.expressions]
        by_shape = defaultdict(list)
        for tree in self.expressions:
            by_shape[_shape(tree)].append(tree)
        groups = sorted(by_shape.values(), key=lambda trees: -sum(self.expressions[tree] for tree in trees))
        variants = [Variant(frozenset(trees), self._template(trees, trees)) for trees in groups[:MOST_SHAPES]]
        rare = frozenset(tree for trees in groups[MOST_SHAPES:] for tree in trees)
        return [*variants, Variant(rare, None)] if rare else variants

    def _template(self, wholes: list[Expr], parts: list[Expr]) -> Expr:
        first = parts[0]
        if all(part == first for part in parts[1:]):
            return first
        if isinstance(first, Literal):
            return Lifted(self.name, dict(zip(wholes, parts, strict=True)))  # type: ignore[arg-type]
        children: Iterator[tuple[Expr, ...]] = zip(*(part.children for part in parts), strict=True)
        return first.with_children(tuple([self._template(wholes, list(child)) for child in children]))


def _shape(tree: Expr) -> Expr:
    if isinstance(tree, Literal):
        return _HOLE
    if isinstance(tree, ListExpr | Record) or tree.depth > _DEEPEST_SHAPE:
        return tree
    return tree.with_children(tuple([_shape(child) for child in tree.children]))

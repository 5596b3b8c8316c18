"""Expressions paired with the ads that they are evaluated against, and splitting the ads' own conditions at `&&`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from classad.columnar.plan import TemplatePlanner, expandable_name
from classad.columnar.storage import ColumnTable, Indices
from classad.model import Expr, and_operands, conjuncts


class Clauses(NamedTuple):
    """Pairs of an ad and a tree. The trees have one shape, and are often one and the same."""

    trees: list[Expr]
    tree_of: Indices  # for each pair, an index into `trees`
    ads: Indices  # for each pair, the ad's row

    @classmethod
    def of_one_tree(cls, tree: Expr, ads: Indices) -> Clauses:
        return cls([tree], np.zeros(len(ads), np.intp), ads)

    def take(self, pairs: Indices) -> Clauses:
        return Clauses(self.trees, self.tree_of.take(pairs), self.ads.take(pairs))


def own_clauses(expr: Expr, ads: ColumnTable, planner: TemplatePlanner) -> Iterator[Clauses]:
    """Split a condition, such as `MY.Requirements`, into the clauses that each ad has for it, sorted by shape."""
    name = None if "my" in ads else expandable_name(expr)
    if name is None:
        yield Clauses.of_one_tree(expr, np.arange(len(ads)))
        return
    column = ads.column(name)
    # Jobs that differ in one clause share the trees of the others, as the parser reads each clause once.
    expressions = column.expressions()
    operands = [(expr,), *(and_operands(tree) or (tree,) for _, tree in expressions)]
    written = list(itertools.chain.from_iterable(operands))
    distinct = dict(zip(map(id, written), written, strict=True))
    if any(map(and_operands, distinct.values())):
        operands = [(expr,), *(tuple(conjuncts(tree)) for _, tree in expressions)]
        written = list(itertools.chain.from_iterable(operands))
        distinct = dict(zip(map(id, written), written, strict=True))
    trees, number_of = list(distinct.values()), dict(zip(distinct, itertools.count()))
    numbers = np.fromiter(map(number_of.__getitem__, map(id, written)), np.intp, len(written))

    # An ad that holds a literal, or nothing, has `expr` itself as its one clause.
    list_of_code = np.zeros(column.max_distinct, np.intp)
    list_of_code[[code for code, _ in expressions]] = np.arange(1, len(operands))
    lengths = np.fromiter(map(len, operands), np.intp, len(operands))
    list_of_ad = list_of_code.take(column.codes)
    counts, ends = lengths.take(list_of_ad), lengths.cumsum().take(list_of_ad)
    places = (ends - counts.cumsum()).repeat(counts) + np.arange(counts.sum())
    pairs = Clauses(trees, numbers.take(places), np.arange(len(ads)).repeat(counts))

    shapes = np.array([planner.shaped(tree).shape for tree in trees])
    yield from map(pairs.take, members(np.unique(shapes, return_inverse=True)[1].take(pairs.tree_of)))


def members(groups: Indices) -> list[Indices]:
    """Return the places of each group's members, for the groups that have any."""
    counts = np.bincount(groups)
    if len(counts) == 1:
        return [np.arange(len(groups))]
    order = np.argsort(
        groups.astype(np.min_scalar_type(len(counts))), kind="stable"
    )  # a radix sort, if narrow
    bounds = [0, *counts.cumsum().tolist()]
    return [order[start:end] for start, end in itertools.pairwise(bounds) if start < end]

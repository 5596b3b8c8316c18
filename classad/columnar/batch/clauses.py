"""Expressions paired with the ads that they are evaluated against, and splitting the ads' own conditions at `&&`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from classad.columnar.batch.catalog import TreeCatalog
from classad.columnar.batch.other_ads import unless_all_equal
from classad.columnar.plan import expandable_name
from classad.columnar.storage import ColumnTable, Indices, joined_ranges
from classad.model import Expr


class Clauses(NamedTuple):
    """Pairs of an ad and a tree. The trees have one shape."""

    ads: Indices  # for each pair, the ad's row
    first: Expr
    trees: Indices | None = None  # for each pair, the tree's number in the catalog; None if all are `first`

    def take(self, pairs: Indices) -> Clauses:
        return Clauses(
            self.ads.take(pairs), self.first, None if self.trees is None else self.trees.take(pairs)
        )


def own_clauses(expr: Expr, ads: ColumnTable, catalog: TreeCatalog) -> Iterator[Clauses]:
    """Split a condition, such as `MY.Requirements`, into the clauses that each ad has for it, sorted by shape."""
    name = None if "my" in ads else expandable_name(expr)
    if name is None:
        yield Clauses(np.arange(len(ads)), expr)
        return
    column = ads.column(name)
    expressions = column.expressions()
    # An ad that holds a literal, or nothing, has `expr` itself as its one clause.
    lists = [[catalog.number(expr)], *[catalog.clauses(tree) for _, tree in expressions]]
    list_of_code = np.zeros(column.max_distinct, np.intp)
    list_of_code[[code for code, _ in expressions]] = np.arange(1, len(lists))
    list_of_ad, lengths = list_of_code.take(column.codes), np.fromiter(map(len, lists), np.intp, len(lists))
    counts, ends = lengths.take(list_of_ad), lengths.cumsum().take(list_of_ad)
    places = joined_ranges(ends, counts)
    trees = np.fromiter(itertools.chain.from_iterable(lists), np.intp, lengths.sum()).take(places)
    ad_of_pair = np.arange(len(ads)).repeat(counts)
    for pairs in members(catalog.shapes(trees)):
        of_shape = trees.take(pairs)
        yield Clauses(ad_of_pair.take(pairs), catalog.trees[of_shape[0]], unless_all_equal(of_shape))


def members(groups: Indices) -> list[Indices]:
    """Return the places of each group's members, for the groups that have any."""
    counts = np.bincount(groups)
    order = groups.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")  # a radix sort, when narrow
    bounds = [0, *counts[counts > 0].cumsum().tolist()]
    return [order[start:end] for start, end in itertools.pairwise(bounds)]

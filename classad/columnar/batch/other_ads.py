"""The other ads of a batch: grouping them by what an expression reads, and reading their literals as parameters."""

from __future__ import annotations

from collections.abc import Callable, Set
from typing import Any, Final, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from classad.columnar.batch.catalog import TreeCatalog
from classad.columnar.execute import ColumnReader
from classad.columnar.plan import Parameter
from classad.columnar.storage import ColumnTable, Indices, InternTable, Vector, group_rows
from classad.model import Expr

Result = TypeVar("Result")
Keys = NDArray[Any]

_NO_TREE: Final = -1
_WHOLE_VALUE: Final = -1  # the index of the parameter that stands for an attribute which is a literal


class OtherAds:
    """A table of ads, each of which is known by its row."""

    def __init__(self, table: ColumnTable, catalog: TreeCatalog, interned: InternTable) -> None:
        self.table, self._catalog = table, catalog
        self.names = frozenset(name.lower() for name in table.names)
        self._reader = ColumnReader(table, interned)
        self._literals: dict[str, Vector] = {}
        self._trees: dict[str, Indices | None] = {}
        self._shapes: dict[str, Keys | None] = {}
        self._values: dict[str, Keys | None] = {}

    def values(self, name: str) -> Keys | None:
        """Return numbers that are equal only for ads that agree in an attribute, or None if they all do."""
        if name not in self._values:
            self._values[name] = unless_all_equal(self.table.column(name).codes)
        return self._values[name]

    def shapes(self, name: str) -> Keys | None:
        """As `values`, for ads that agree in all but the attribute's literals."""
        if name not in self._shapes:
            keys: Keys = self.table.column(name).present()
            if (trees := self._tree_numbers(name)) is not None:
                keys = np.where(trees == _NO_TREE, keys, 2 + self._catalog.shapes(trees))
            self._shapes[name] = unless_all_equal(keys)
        return self._shapes[name]

    def _tree_numbers(self, name: str) -> Indices | None:
        """Return each ad's expression for an attribute, by its number in the catalog; or None, if none has one."""
        if name not in self._trees:
            column, self._trees[name] = self.table.column(name), None
            if expressions := column.expressions():
                by_code = np.full(column.max_distinct, _NO_TREE)
                by_code[[code for code, _ in expressions]] = [
                    self._catalog.number(tree) for _, tree in expressions
                ]
                self._trees[name] = by_code.take(column.codes)
        return self._trees[name]

    def template(self, name: str, ad: int) -> Expr | None:
        """Return an ad's attribute with parameters in place of its literals."""
        if name not in self.names or not self.table.column(name).codes.item(ad):
            return None
        trees = self._tree_numbers(name)
        if trees is None or trees.item(ad) == _NO_TREE:
            return Parameter(name, _WHOLE_VALUE)
        return self._catalog.template(trees.item(ad), name)

    def arguments(self, parameter: Parameter, ads: Indices) -> Vector:
        """Return what a parameter of their template is in each of these ads."""
        name = parameter.source
        if parameter.index != _WHOLE_VALUE and (trees := self._tree_numbers(name)) is not None:
            return self._catalog.literals(trees.take(ads), parameter.index)
        vector = self.literals(name)
        assert vector.codes is not None
        codes = vector.codes.take(ads)
        return Vector(vector.tags.take(codes), vector.bits.take(codes))

    def literals(self, name: str) -> Vector:
        """Return each ad's literal for an attribute, or `undefined`."""
        if name not in self._literals:
            self._literals[name] = self._reader.literals(name)
        return self._literals[name]

    def visit_distinct(
        self,
        ads: Indices,
        keys: list[Keys],
        keys_of: Callable[[str], Keys | None],
        visit: Callable[[int], tuple[Result, Set[str]]],
    ) -> tuple[Indices, list[Result], Set[str]]:
        """Call `visit` for one place in `ads` of each group that it cannot tell apart.

        `visit` also returns the attributes that it has read. Groups start out by `keys`, and are split by
        `keys_of` each such attribute, until no visit reads a new one. Return the groups, each one's result, and
        all that was read.
        """
        results: dict[int, Result] = {}
        all_read: Set[str] = frozenset()
        while True:
            groups, firsts = group_rows(keys, len(ads))
            places, reads = firsts.tolist(), set[frozenset[str]]()
            for place in places:
                if place not in results:
                    results[place], names = visit(place)
                    reads.add(frozenset(names))  # mostly one and the same, which may hold thousands
            newly_read = self.names.intersection(frozenset().union(*reads)) - all_read
            all_read |= newly_read
            new_keys = [key.take(ads) for name in newly_read if (key := keys_of(name)) is not None]
            if not new_keys or len(places) == len(ads):
                return groups, [results[place] for place in places], all_read
            keys = [groups, *new_keys] if keys else new_keys


class TemplateAd:
    """One of the other ads, with parameters in place of its literals."""

    __slots__ = ("_ad", "_ads")

    def __init__(self, ads: OtherAds, ad: int) -> None:
        self._ads, self._ad = ads, ad

    def get(self, name: str, /) -> Expr | None:
        return self._ads.template(name, self._ad)

    def spelled_trees(self) -> NoReturn:
        raise TypeError("a template is only planned against, and never interpreted")


def unless_all_equal(keys: Keys) -> Keys | None:
    return keys if np.count_nonzero(keys != keys[0]) else None

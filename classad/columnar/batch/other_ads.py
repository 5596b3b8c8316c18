"""The other ads of a batch: grouping them by what an expression reads, and reading their literals as parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Set
from typing import Any, Final, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from classad.columnar.execute import ColumnReader
from classad.columnar.plan import Parameter, Shaped, TemplatePlanner
from classad.columnar.storage import ColumnTable, Indices, InternTable, Vector, group_rows
from classad.columnar.tags import Codes
from classad.model import Expr, constant_value

Result = TypeVar("Result")

# An attribute's shape in an ad, unless that holds an expression for it. Those are numbered from `_EXPRESSION` up.
_ABSENT, _LITERAL, _EXPRESSION = range(3)
_WHOLE_VALUE: Final = -1


class OtherAds:
    """A table of ads, each of which is known by its row."""

    def __init__(self, table: ColumnTable, planner: TemplatePlanner, interned: InternTable) -> None:
        self.table, self._planner, self._interned = table, planner, interned
        self.names = frozenset(name.lower() for name in table.names)
        self._reader = ColumnReader(table, interned)
        self._held: dict[frozenset[str], frozenset[str]] = {}
        self._literals: dict[str, Vector] = {}
        self._shaped: dict[str, dict[int, Shaped]] = {}  # for each attribute, by code
        self._shapes: dict[str, Codes | None] = {}
        self._values: dict[str, Codes | None] = {}

    def held(self, names: Set[str]) -> frozenset[str]:
        """Return those of the names that some ad has. The thousands that programs read are sifted only once."""
        if not isinstance(names, frozenset):
            return self.names.intersection(names)
        if names not in self._held:
            self._held[names] = self.names & names
        return self._held[names]

    def values(self, name: str) -> Codes | None:
        """Return numbers that are equal only for ads that agree in an attribute, or None if they all do."""
        if name not in self._values:
            self._values[name] = _unless_all_equal(self.table.column(name).codes)
        return self._values[name]

    def shapes(self, name: str) -> Codes | None:
        """As `values`, for ads that agree in all but the attribute's literals."""
        if name not in self._shapes:
            column = self.table.column(name)
            shape_of_code = np.full(column.max_distinct, _LITERAL, np.int32)
            shape_of_code[0] = _ABSENT
            if shaped := self._expressions(name):
                shape_of_code[list(shaped)] = [_EXPRESSION + each.shape for each in shaped.values()]
            self._shapes[name] = _unless_all_equal(shape_of_code.take(column.codes))
        return self._shapes[name]

    def _expressions(self, name: str) -> dict[int, Shaped]:
        if name not in self._shaped:
            trees = self.table.column(name).expressions()
            self._shaped[name] = {code: self._planner.shaped(tree) for code, tree in trees}
        return self._shaped[name]

    def template(self, name: str, ad: int) -> Expr | None:
        """Return an ad's attribute with parameters in place of its literals."""
        code = self.table.column(name).codes.item(ad) if name in self.names else 0
        if not code:
            return None
        shaped = self._expressions(name).get(code)
        return Parameter(name, _WHOLE_VALUE) if shaped is None else self._planner.template(name, shaped)

    def arguments(self, parameter: Parameter, ads: Indices) -> Vector:
        """Return what a parameter of their template is in each of these ads."""
        name = parameter.source
        if parameter.index != _WHOLE_VALUE:
            shaped, codes = self._expressions(name), self.table.column(name).codes.take(ads)
            return literals_at(parameter.index, map(shaped.__getitem__, codes.tolist()), self._interned)
        if name not in self._literals:
            self._literals[name] = self._reader.literals(name)
        vector = self._literals[name]
        assert vector.codes is not None
        codes = vector.codes.take(ads)
        return Vector(vector.tags.take(codes), vector.bits.take(codes))

    def visit_distinct(
        self,
        ads: Indices,
        keys: list[NDArray[Any]],
        keys_of: Callable[[str], Codes | None],
        visit: Callable[[int], tuple[Result, Set[str]]],
    ) -> tuple[Indices, list[Result]]:
        """Call `visit` for one place in `ads` of each group that it cannot tell apart. Return groups and results.

        `visit` also returns the attributes that it has read. Groups start out by `keys`, and are split by
        `keys_of` each such attribute, until no visit reads a new one.
        """
        results: dict[int, Result] = {}
        known: set[str] = set()
        while True:
            groups, firsts = group_rows(keys, len(ads))
            places, reads = firsts.tolist(), set[str]()
            for place in places:
                if place not in results:
                    results[place], names = visit(place)
                    reads |= self.held(names)
            new_keys = [key.take(ads) for name in reads - known if (key := keys_of(name)) is not None]
            if not new_keys or len(places) == len(ads):
                return groups, [results[place] for place in places]
            keys, known = [groups, *new_keys], known | reads


class TemplateAd:
    """One of the other ads, with parameters in place of its literals."""

    __slots__ = ("_ad", "_ads")

    def __init__(self, ads: OtherAds, ad: int) -> None:
        self._ads, self._ad = ads, ad

    def get(self, name: str, /) -> Expr | None:
        return self._ads.template(name, self._ad)

    def spelled_trees(self) -> NoReturn:
        raise TypeError("a template is only planned against, and never interpreted")


def literals_at(index: int, trees: Iterable[Shaped], interned: InternTable) -> Vector:
    """Return the literal that each of some trees has at one place in the shape that they share."""
    return interned.vector([constant_value(shaped.literals[index]) for shaped in trees])


def _unless_all_equal(keys: Codes) -> Codes | None:
    return keys if (keys != keys[0]).any() else None

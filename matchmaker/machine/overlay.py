"""An ad as it would be with some attributes changed, without copying it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Final, TypeAlias

from classad.model import Attributes, Expr, Literal, Scalar, Scope

Changes: TypeAlias = dict[str, bool | int | float | str | Expr | None]
"""New values for an ad's attributes, by their names as HTCondor spells them. None removes one."""
Settled: TypeAlias = dict[str, bool | int | float | str | Expr]
"""A whole ad, in which no name comes twice in another case."""

_shared_literal: Final = lru_cache(maxsize=16_384, typed=True)(Literal)


def as_tree(value: Scalar | Expr) -> Expr:
    """Return a tree as it is, and a value as a literal. Finding a recent literal is quicker than making one."""
    if isinstance(value, Expr):
        return value
    if type(value) is float and value == 0 and math.copysign(1, value) < 0:  # the cache takes it for 0.0
        return Literal(value)
    return _shared_literal(value)


def merged(*layers: Mapping[str, bool | int | float | str | Expr | None]) -> Settled:
    """Return the ad that these changes make, one after another. A plain literal becomes its value."""
    latest = {name.lower(): (name, value) for layer in layers for name, value in layer.items()}
    return {
        name: value.value if type(value) is Literal and isinstance(value.value, int | float | str) else value
        for name, value in latest.values()
        if value is not None
    }


class Overlay:
    """A view of `ad` in which `values` replace, add to or (as None) hide its attributes, named in any case.

    It keeps what it has read of `ad`, so it holds only for as long as that does not change.
    """

    __slots__ = ("_ad", "_trees", "_values")

    def __init__(self, ad: Attributes, values: Mapping[str, Scalar | Expr | None]) -> None:
        self._ad = ad
        self._values: dict[str, Scalar | Expr | None] = {}
        # What is at hand below is copied, which costs far less than asking for it name by name.
        known = ad._trees if isinstance(ad, Overlay) else ad
        self._trees: dict[str, Expr | None] = dict.copy(known) if isinstance(known, dict) else {}
        self.update(values)

    def update(self, values: Mapping[str, Scalar | Expr | None]) -> None:
        for name, value in values.items():
            self._values[key := name.lower()] = value
            self._trees.pop(key, None)

    def get(self, name: str, /) -> Expr | None:
        trees = self._trees
        return trees[name] if name in trees else self._read(name)

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]:
        """List the attributes, as `size(MY)` needs. Those that `ad` lacks are spelled in lower case."""
        spellings = {name: name for name in self._values}
        spellings |= {name.lower(): name for name in Scope(self._ad).record().names}
        return ((name, tree) for key, name in spellings.items() if (tree := self.get(key)) is not None)

    def _read(self, name: str) -> Expr | None:
        if name not in self._values:
            tree = self._ad.get(name)
        else:
            tree = None if (value := self._values[name]) is None else as_tree(value)
        self._trees[name] = tree
        return tree

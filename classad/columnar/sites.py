"""Remembering a plan under just those attributes of the other ad that went into it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Any

from classad.columnar.protocol import EVERYTHING
from classad.syntax.tree import Expr
from classad.values import Attributes

_UNIQUE = itertools.count(-1, -1)


class Fingerprints(dict[str, int]):
    """For each name asked of the other ad, a number that is equal only for equal trees."""

    __slots__ = ("_numbers", "ad", "trees")

    def __init__(self, ad: Attributes | None, numbers: dict[Expr | None, int]) -> None:
        self.ad, self._numbers = ad, numbers
        self.trees: dict[str, Expr | None] = {}

    def __missing__(self, name: str) -> int:
        if name == EVERYTHING:
            number = next(_UNIQUE)
        else:
            tree = self.trees[name] = None if self.ad is None else self.ad.get(name)
            number = self._numbers.setdefault(tree, len(self._numbers))
        self[name] = number
        return number


def _no_key(_: Fingerprints) -> None:
    return None


class Site:
    """One expression's plans. `names` grows to all that any of them read."""

    __slots__ = ("key", "names", "plans")

    def __init__(self) -> None:
        self.names: frozenset[str] = frozenset()
        self.key: Callable[[Fingerprints], Hashable] = _no_key
        self.plans: dict[Hashable, Any] = {}

    def remember(self, other: Fingerprints, reads: set[str], plan: Any) -> None:
        if not reads <= self.names:
            self.names |= reads
            self.key, self.plans = itemgetter(*self.names), {}
        self.plans[self.key(other)] = plan

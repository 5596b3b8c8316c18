"""Remembering a plan under just those attributes of the other ad that went into it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Any

from classad.columnar.protocol import EVERYTHING
from classad.columnar.storage.keys import Key, KeyedAd, key_of_tree
from classad.columnar.table import Row
from classad.model import Attributes


class Fingerprints(dict[str, Key]):
    """The key of each attribute that has been asked of the other ad."""

    __slots__ = ("ad",)

    def __init__(self, ad: Attributes | None) -> None:
        self.ad = ad
        if type(ad) is Row and ad.read_ahead:
            self.update(ad.read_ahead)

    def __missing__(self, name: str) -> Key:
        ad = self.ad
        if name == EVERYTHING:
            key: Key = object()
        elif type(ad) is KeyedAd:
            key = ad.row[ad.places[name]] if name in ad.places else None
        elif type(ad) is Row:
            key = ad.key(name)
        else:
            key = None if ad is None else key_of_tree(ad.get(name))
        self[name] = key
        return key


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

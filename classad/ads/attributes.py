"""Any kind of ad, in the form that the evaluators read: ours, one of `classad2`, or a plain mapping."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from classad.ads.ad import ClassAd
from classad.ads.conversion import checked_name, to_tree
from classad.ads.from_classad2 import TheirAttributes, is_their_ad
from classad.model import Attributes, Expr


def attributes_of(ad: Mapping[str, Any] | None) -> Attributes | None:
    """Return a view of an ad, which serves while the ad does not change."""
    if ad is None:
        return None
    if type(ad) is not dict:
        if isinstance(ad, ClassAd):
            return ad.trees
        if is_their_ad(ad):
            return TheirAttributes(ad)
        if not isinstance(ad, Mapping):
            raise TypeError(f"expected a ClassAd or a mapping, not a {type(ad).__name__}")
    return _MappingAttributes(ad)


def items_of(ad: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    """Return each name of an ad, with its tree if it has one already, and otherwise with its Python value."""
    if type(ad) is not dict:
        if isinstance(ad, ClassAd):
            return ad.spelled_trees()
        if is_their_ad(ad):
            return TheirAttributes(ad).spelled_trees()
        if not isinstance(ad, Mapping):
            raise TypeError(f"expected a ClassAd or a mapping, not a {type(ad).__name__}")
    return ad.items()


@lru_cache(maxsize=256)  # a program's dicts come in a few shapes
def keys_by_lower_case(keys: tuple[Any, ...]) -> dict[str, str]:
    """Of two keys that differ only in case, the later wins. One that is no string cannot be read."""
    return {key.lower(): key for key in keys if isinstance(key, str)}


class _MappingAttributes:
    """Converts a mapping's values as they are read."""

    __slots__ = ("_keys", "_mapping", "_trees")

    def __init__(self, mapping: Mapping[str, Any]) -> None:
        self._mapping, self._keys = mapping, keys_by_lower_case(tuple(mapping))
        self._trees: dict[str, Expr] = {}  # a nested ad must stay one object

    def get(self, name: str, /) -> Expr | None:
        if (key := self._keys.get(name)) is None:
            return None
        if name not in self._trees:
            self._trees[name] = to_tree(self._mapping[key], key, defer=True)
        return self._trees[name]

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]:
        return ((checked_name(key), tree) for name, key in self._keys.items() if (tree := self.get(name)))

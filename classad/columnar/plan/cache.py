"""Caching a plan under only those attributes of the other ad that went into it.

Two jobs that differ only in attributes that an expression did not read share that expression's plan.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Set
from operator import itemgetter
from typing import Any, Final, Generic, TypeAlias, TypeVar, cast

from classad import thresholds
from classad.columnar.inputs import ALL_ATTRIBUTES, NO_OTHER_AD
from classad.columnar.storage import Key, KeyedAd, TableRow, key_of_tree
from classad.model import Attributes

Cached = TypeVar("Cached")

Read: TypeAlias = str | frozenset[str]
"""An attribute's name, or a set of names that are read together. Thousands of them then cost as little as one."""

NOT_CACHED: Final[Any] = object()


class BoundAttributes(dict[Read, Key]):
    """The other ad of a pairing, as a mapping from a lower-case name to that attribute's key.

    A key is fetched on first use, so the names in the mapping are those on which some answer may depend.
    The key of a set of names is the name and key of each of them that the ad has.
    """

    __slots__ = ("_has_sets", "ad")

    def __init__(self, ad: Attributes | None) -> None:
        self.ad, self._has_sets = ad, False
        if type(ad) is TableRow and ad.prefetched:
            self.update(ad.prefetched)

    def names_read(self, unions: dict[frozenset[Read], frozenset[str]]) -> Set[str]:
        """Return the names that have been read, alone or in sets. `unions` keeps those for other ads to share."""
        if not self._has_sets:
            return cast("Set[str]", self.keys())
        if (reads := frozenset(self)) not in unions:
            if len(unions) > thresholds.MAX_CACHED_UNIONS:
                unions.clear()
            unions[reads] = frozenset().union(*([read] if isinstance(read, str) else read for read in reads))
        return unions[reads]

    def keys_among(self, names: frozenset[str]) -> tuple[tuple[str, Key], ...]:
        """Return the name and key of each of these attributes that the ad has."""
        return cast("tuple[tuple[str, Key], ...]", self[names])

    def _fetch_set(self, names: frozenset[str]) -> tuple[tuple[str, Key], ...]:
        ad, self._has_sets = self.ad, True
        if ad is None:
            return ()
        if type(ad) is KeyedAd or type(ad) is TableRow:
            return ad.keys_among(names)
        return tuple([(name, key_of_tree(tree)) for name in names if (tree := ad.get(name)) is not None])

    def __missing__(self, name: Read) -> Key:
        ad = self.ad
        if not isinstance(name, str):
            key: Key = self._fetch_set(name)
        elif type(ad) is KeyedAd and name in ad.places:
            key = ad.row[ad.places[name]]
        elif name == ALL_ATTRIBUTES:
            key = object()  # equal to no other ad's
        elif name == NO_OTHER_AD:
            return ad is None  # not kept, as it is none of the ad's attributes
        elif ad is None or type(ad) is KeyedAd:
            key = None
        elif type(ad) is TableRow:
            key = ad.key(name)
        else:
            key = key_of_tree(ad.get(name))
        self[name] = key
        return key


def _no_key(_: BoundAttributes) -> None:
    return None


class PlanCache(Generic[Cached]):
    """What has been made of one expression for different other ads, keyed by their attributes in `names`.

    `names` grows to hold all that any entry has read. To look an ad up, write
    `cache.entries.get(cache.key(other), NOT_CACHED)`: this is a cycle's hottest line, and a method would slow it.
    """

    __slots__ = ("entries", "key", "names")

    def __init__(self) -> None:
        self.names: frozenset[Read] = frozenset()
        self.key: Callable[[BoundAttributes], Hashable] = _no_key
        self.entries: dict[Hashable, Cached] = {}

    def add(self, other: BoundAttributes, reads: Set[Read], entry: Cached) -> None:
        """Cache an entry that was made by reading `reads` of `other`. If that widens the key, the rest go."""
        if not reads <= self.names:
            self.names |= reads
            self.key, self.entries = itemgetter(*self.names), {}
        self.entries[self.key(other)] = entry

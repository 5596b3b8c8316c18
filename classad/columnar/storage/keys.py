"""Keys: unevaluated attributes in a form that Python hashes and compares quickly.

Two keys are equal only if their trees are, so `1`, `1.0` and `true` have three different keys.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Hashable, Iterator, Mapping, Set
from typing import Any, Final, TypeAlias

from classad.ads import to_tree
from classad.columnar import tags
from classad.model import MAX_INTEGER, MIN_INTEGER, Expr, Literal, Scalar

Key: TypeAlias = Hashable
"""An integer, a string or a tree is its own key. None is an absent attribute. Any other value is (tag, bits)."""
KeyTuple: TypeAlias = tuple[Key, ...]


class Missing(enum.Enum):
    """The type of `MISSING`."""

    MISSING = None  # so that where an attribute cannot be left out, it converts to `undefined`


MISSING: Final = Missing.MISSING
"""Stands for no attribute at all, which is not the same as one whose value is `undefined`."""


def key_of(value: Any, name: str = "", *, defer: bool = False) -> Key:
    """Return the key of a Python value, a tree or `MISSING`. The other arguments are for `to_tree`."""
    kind = type(value)
    if (kind is str and value.isascii()) or (kind is int and MIN_INTEGER <= value <= MAX_INTEGER):
        return value  # type: ignore[no-any-return]
    if kind is float or kind is bool:
        return tags.encode(value)
    if value is MISSING:
        return None
    return key_of_tree(value if isinstance(value, Expr) else to_tree(value, name, defer=defer))


def key_of_tree(tree: Expr | None) -> Key:
    if type(tree) is not Literal:
        return tree
    value = tree.value
    return value if type(value) is str or type(value) is int else tags.encode(value) or tree


def tree_of_key(key: Key) -> Expr | None:
    return key if key is None or isinstance(key, Expr) else _literal(key)


@functools.lru_cache(maxsize=4096)
def _literal(key: Any) -> Literal:
    return Literal(value_of_key(key))


def value_of_key(key: Any) -> Scalar:
    """Return the value of a key that is neither a tree nor None."""
    value: Scalar = tags.decode(*key) if type(key) is tuple else key
    return value


class KeyedAd(Mapping[str, Expr]):
    """An ad held as a tuple of keys, `row`. `places`, which many ads share, gives each attribute's index in it."""

    __slots__ = ("places", "row")

    def __init__(self, places: dict[str, int], row: KeyTuple) -> None:
        self.places, self.row = places, row

    def get(self, name: str, default: Any = None, /) -> Any:
        place = self.places.get(name)
        return default if place is None else tree_of_key(self.row[place]) or default

    def keys_among(self, names: Set[str]) -> tuple[tuple[str, Key], ...]:
        """Return the name and key of each of these attributes that the ad has."""
        row = self.row
        return tuple(
            [(name, row[at]) for name, at in self.places.items() if row[at] is not None and name in names]
        )

    def __getitem__(self, name: str) -> Expr:
        tree: Expr | None = self.get(name)
        if tree is None:
            raise KeyError(name)
        return tree

    def __iter__(self) -> Iterator[str]:
        return (name for name, place in self.places.items() if self.row[place] is not None)

    def __len__(self) -> int:
        return len(self.row) - self.row.count(None)

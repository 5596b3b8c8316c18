"""The scheduler's own ad: a few changing attributes laid over many shared ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Protocol, TypeAlias

from classad.ads import ClassAd
from classad.interpreter import evaluate
from classad.model import UNDEFINED, Datum, Expr, Literal
from classad.syntax import parse_shared, unparse

Plain: TypeAlias = bool | int | float | str
Entry: TypeAlias = Plain | Expr

_PLAIN_TYPES = frozenset((bool, int, float, str))
_literal = lru_cache(maxsize=4096, typed=True)(Literal)
_text_of: Callable[[Any], str] = lru_cache(maxsize=4096)(unparse)
_tree_of = lru_cache(maxsize=4096)(parse_shared)


class _Keys(dict[str, str]):
    """Names in lower case, so that ads share their keys. A lookup costs half of what `lru_cache` does."""

    def __missing__(self, name: str) -> str:
        if len(self) >= 4096:
            self.clear()
        key = self[name] = name.lower()
        return key


_keys = _Keys()


class Layer(Protocol):
    """What an `Ad` can lie over."""

    def get(self, name: str, /) -> Expr | None: ...

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]: ...


def as_entry(tree: Expr) -> Entry:
    if type(tree) is Literal and type(tree.value) in _PLAIN_TYPES:
        return tree.value  # type: ignore[return-value]
    return tree


def as_tree(entry: Entry) -> Expr:
    if isinstance(entry, Expr):
        return entry
    return Literal(entry) if type(entry) is float else _literal(entry)  # a cache would mix 0.0 and -0.0


def as_number(value: Datum) -> float | None:
    """A finite number, with a boolean as 0 or 1; None for any other value."""
    if type(value) is float:
        return value if math.isfinite(value) else None
    return value if type(value) in (int, bool) else None  # type: ignore[return-value]


def same(one: tuple[str, Entry | None], other: tuple[str, Entry | None] | None) -> bool:
    """Of two items of `Ad.own`. Python holds 1, 1.0 and True equal, and ClassAds do not."""
    return one is other or (other is not None and type(one[1]) is type(other[1]) and one[1] == other[1])


class RememberedLayer(dict[str, Expr | None]):
    """A layer that is slow to read, such as a table's row, with each answer kept."""

    __slots__ = ("_layer",)

    def __init__(self, layer: Layer) -> None:
        self._layer = layer

    def __missing__(self, key: str) -> Expr | None:
        tree = self[key] = self._layer.get(key)
        return tree

    get = dict.__getitem__  # type: ignore[assignment]

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]:
        return self._layer.spelled_trees()


class Ad:
    """Attributes by name, in any letter case. `ad["Owner"]` is the evaluated value.

    `own` maps a lower-case name to its spelling and entry; an entry of None hides the parent's attribute.
    """

    __slots__ = ("__weakref__", "own", "parent")

    def __init__(self, values: Mapping[str, Entry | None] | None = None, parent: Layer | None = None) -> None:
        self.own = {_keys[name]: (name, entry) for name, entry in values.items()} if values else {}
        self.parent = parent

    @staticmethod
    def from_trees(trees: Iterable[tuple[str, Expr]]) -> Ad:
        return Ad({name: as_entry(tree) for name, tree in trees})

    @staticmethod
    def from_json(data: Mapping[str, Any], parent: Layer | None = None) -> Ad:
        ad = Ad(None, parent)
        ad.own = {
            _keys[name]: (name, _tree_of(item[0]) if type(item) is list else item)
            for name, item in data.items()
        }
        return ad

    def to_json(self) -> dict[str, Any]:
        """This layer alone. An expression is a list that holds its text."""
        return {
            name: entry if entry is None or type(entry) in _PLAIN_TYPES else [_text_of(entry)]
            for name, entry in self.own.values()
        }

    def to_classad(self) -> ClassAd:
        return ClassAd.from_trees(self.spelled_trees())

    def entry(self, key: str) -> Entry | None:
        """The unevaluated attribute of this lower-case name."""
        if key in self.own:
            return self.own[key][1]
        layer = self.parent
        while isinstance(layer, Ad):
            if key in layer.own:
                return layer.own[key][1]
            layer = layer.parent
        tree = None if layer is None else layer.get(key)
        return None if tree is None else as_entry(tree)

    def get(self, key: str, /) -> Expr | None:
        found = self.own.get(key)
        if found is None:
            return None if self.parent is None else self.parent.get(key)
        return None if found[1] is None else as_tree(found[1])

    def entries(self) -> dict[str, tuple[str, Entry]]:
        """All layers as one, by lower-case name."""
        merged: dict[str, tuple[str, Entry]] = {}
        if isinstance(self.parent, Ad):
            merged = self.parent.entries()
        elif self.parent is not None:
            merged = {_keys[name]: (name, as_entry(tree)) for name, tree in self.parent.spelled_trees()}
        for key, (name, entry) in self.own.items():
            if entry is None:
                merged.pop(key, None)
            else:
                merged[key] = name, entry
        return merged

    def flattened(self) -> Ad:
        return Ad(dict(self.entries().values()))

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]:
        return ((name, as_tree(entry)) for name, entry in self.entries().values())

    def __contains__(self, name: str) -> bool:
        return self.entry(_keys[name]) is not None

    def __getitem__(self, name: str) -> Datum:
        if name not in self:
            raise KeyError(name)
        return self.value(name)

    def __repr__(self) -> str:
        return "[" + "; ".join(f"{name} = {unparse(tree)}" for name, tree in self.spelled_trees()) + "]"

    def value(self, name: str) -> Datum:
        entry = self.entry(_keys[name])
        if entry is None:
            return UNDEFINED
        return evaluate(entry, self) if isinstance(entry, Expr) else entry

    def text(self, name: str, default: str = "") -> str:
        value: Any = self.entry(_keys[name])
        if isinstance(value, Expr):
            value = evaluate(value, self)
        return value if type(value) is str else default

    def number(self, name: str, default: float = 0) -> float:
        entry = self.entry(_keys[name])
        if entry is None or type(entry) is int:
            return default if entry is None else entry
        number = as_number(self.value(name))
        return default if number is None else number

    def integer(self, name: str, default: int = 0) -> int:
        entry = self.entry(_keys[name])
        return default if entry is None else entry if type(entry) is int else int(self.number(name, default))

    def put(self, name: str, entry: Entry) -> None:
        self.own[_keys[name]] = name, entry

    def set(self, **entries: Entry) -> None:
        own = self.own
        for name, entry in entries.items():
            own[_keys[name]] = name, entry

    def add(self, name: str, amount: float = 1) -> None:
        self.put(name, self.number(name) + amount)

    def delete(self, *names: str) -> None:
        own, parent = self.own, self.parent
        for name in names:
            key = _keys[name]
            if parent is not None and parent.get(key) is not None:
                own[key] = name, None
            elif key in own:
                del own[key]

    def retire(self, *names: str) -> None:
        """Move each attribute X that is present to `LastX`."""
        for name in names:
            entry = self.entry(_keys[name])
            if entry is not None:
                self.put("Last" + name, entry)
                self.delete(name)

"""The scheduler's own ad: a few changing attributes laid over many shared ones.

A job lies over its cluster's ad, as in HTCondor, and a slot over the attributes that it was configured with.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Protocol, TypeAlias

from classad.ads import ClassAd
from classad.interpreter import evaluate
from classad.model import UNDEFINED, Datum, Expr, Literal, as_finite_number
from classad.syntax import parse_shared, unparse
from matchmaker.machine import as_tree

Entry: TypeAlias = bool | int | float | str | Expr
"""An attribute before evaluation. A plain literal is kept as its Python value, which is cheaper than a tree."""

_MAX_CACHED = 4096
_PLAIN_TYPES = frozenset((bool, int, float, str))
_text_of: Callable[[Any], str] = lru_cache(maxsize=_MAX_CACHED)(unparse)
_tree_of = lru_cache(maxsize=_MAX_CACHED)(parse_shared)


class _Keys(dict[str, str]):
    """Maps a name to its lower-case form, so that ads share their keys. It is twice as fast as `lru_cache`."""

    def __missing__(self, name: str) -> str:
        if len(self) >= _MAX_CACHED:
            self.clear()
        key = self[name] = name.lower()
        return key


class _Literals(dict[int | str, Literal]):
    """Maps a recent integer or string to its tree."""

    def __missing__(self, value: int | str) -> Literal:
        if len(self) >= _MAX_CACHED:
            self.clear()
        tree = self[value] = Literal(value)
        return tree


_keys, _literals = _Keys(), _Literals()


class Layer(Protocol):
    """The attributes that an `Ad` can lie over: another ad, or a table's row."""

    def get(self, name: str, /) -> Expr | None: ...

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]: ...


def as_entry(tree: Expr) -> Entry:
    """Return the value of a plain literal, and any other tree as it is."""
    if type(tree) is Literal and type(tree.value) in _PLAIN_TYPES:
        return tree.value  # type: ignore[return-value]
    return tree


def entries_from_json(items: Iterable[Any]) -> list[Entry | None]:
    """Return the entries that these values of `Ad.to_json` stand for."""
    return [_tree_of(item[0]) if type(item) is list else item for item in items]


def same_entry(one: tuple[str, Entry | None], other: tuple[str, Entry | None] | None) -> bool:
    """Return whether two values of `Ad.own` hold the same entry. Unlike `==`, this tells 1, 1.0 and True apart."""
    return one is other or (other is not None and type(one[1]) is type(other[1]) and one[1] == other[1])


class Ad:
    """A changeable ad, whose attributes are found by name in any letter case. `ad["Owner"]` is the evaluated value.

    `own` maps a lower-case name to its spelling and entry; an entry of None hides the parent's attribute.
    A parameter called `key` must be in lower case already.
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
        """Undo `to_json`."""
        ad = Ad(None, parent)
        ad.own = {
            _keys[name]: (name, _tree_of(item[0]) if type(item) is list else item)
            for name, item in data.items()
        }
        return ad

    def to_json(self) -> dict[str, Any]:
        """Return the ad's own attributes as they are stored. An expression becomes a list that holds its text."""
        return {
            name: entry if entry is None or type(entry) in _PLAIN_TYPES else [_text_of(entry)]
            for name, entry in self.own.values()
        }

    def to_classad(self) -> ClassAd:
        return ClassAd.from_trees(self.spelled_trees())

    # The next two are the scheduler's commonest calls by far, so each walks the layers itself.

    def entry(self, key: str) -> Entry | None:
        """Return an attribute without evaluating it, or None if it is absent."""
        own, below = self.own, self.parent
        while key not in own:
            if type(below) is not Ad:
                tree = None if below is None else below.get(key)
                return None if tree is None else as_entry(tree)
            own, below = below.own, below.parent
        return own[key][1]

    def get(self, key: str, /) -> Expr | None:
        """Return an attribute as a tree, or None if it is absent. The evaluator reads ads through this."""
        own, below = self.own, self.parent
        while key not in own:
            if type(below) is not Ad:
                return None if below is None else below.get(key)
            own, below = below.own, below.parent
        entry = own[key][1]
        if type(entry) is int or type(entry) is str:
            return _literals[entry]
        return None if entry is None else as_tree(entry)

    def may_have_any(self, keys: frozenset[str]) -> bool:
        """Return False if the ad is sure to have none of these attributes. This is quicker than asking for each."""
        layer: Layer | None = self
        while isinstance(layer, Ad) and keys.isdisjoint(layer.own):
            layer = layer.parent
        return layer is not None

    def entries(self) -> dict[str, tuple[str, Entry]]:
        """Return the spelling and the entry of each attribute in any layer, by lower-case name."""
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
        """Return a copy that has all the attributes as its own."""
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
        """Return the attribute's value if it is a string, and otherwise the default."""
        value: Any = self.entry(_keys[name])
        if isinstance(value, Expr):
            value = evaluate(value, self)
        return value if type(value) is str else default

    def number(self, name: str, default: float = 0) -> float:
        """Return the attribute's value if it is a finite number, and otherwise the default."""
        entry = self.entry(_keys[name])
        if entry is None or type(entry) is int:
            return default if entry is None else entry
        number = as_finite_number(evaluate(entry, self) if isinstance(entry, Expr) else entry)
        return default if number is None else number

    def integer(self, name: str, default: int = 0) -> int:
        """Like `number`, with any fraction dropped."""
        entry = self.entry(_keys[name])
        return default if entry is None else entry if type(entry) is int else int(self.number(name, default))

    def put(self, name: str, entry: Entry) -> None:
        self.own[_keys[name]] = name, entry

    def set(self, **entries: Entry) -> None:
        own = self.own
        for name, entry in entries.items():
            own[_keys[name]] = name, entry

    def update(self, entries: Mapping[str, Entry | None]) -> None:
        """Set these attributes, and delete those that are None."""
        for name, entry in entries.items():
            if type(entry) in _PLAIN_TYPES:
                self.own[_keys[name]] = name, entry
            elif entry is None:
                self.delete(name)
            else:
                self.own[_keys[name]] = name, as_entry(entry) if isinstance(entry, Expr) else entry

    def add(self, name: str, amount: float = 1) -> None:
        """Add to a number, which counts as 0 if it is absent."""
        self.own[_keys[name]] = name, self.number(name) + amount

    def delete(self, *names: str) -> None:
        """Remove attributes, and hide those of them that the parent has."""
        own, parent = self.own, self.parent
        for name in names:
            key = _keys[name]
            if parent is not None and parent.get(key) is not None:
                own[key] = name, None
            elif key in own:
                del own[key]

    def move_to_last(self, *names: str) -> None:
        """Rename each of these attributes that is present, as `HoldReason` becomes `LastHoldReason`."""
        for name in names:
            entry = self.entry(_keys[name])
            if entry is not None:
                self.put("Last" + name, entry)
                self.delete(name)

"""Scopes: how a name is resolved in an ad, in the ads around it, and in the other ad of a match."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from classad.model.tree import Call, Expr, Logical, Record, Ref, Select
from classad.model.values import Attributes, ListableAttributes

CURRENT_TIME: Final = Call("time", ())


class ResolvedAttribute(NamedTuple):
    """The attribute that a name stands for: the ad that holds it, its lower-case name, and its expression."""

    scope: Scope
    name: str
    tree: Expr


@dataclass(slots=True, eq=False)
class Scope:
    """An ad together with its surroundings, which decide what the names in it mean.

    `parent` is the ad around it. `alternate` is the other ad of a match, which supplies the bare names that
    this one lacks. `named_ads` are ads that go by a name here without being attributes, such as `LEFT`.
    """

    attributes: Attributes
    parent: Scope | None = None
    alternate: Scope | None = None
    named_ads: Mapping[str, Scope] = field(default_factory=dict)
    _nested: dict[int, tuple[Record, Scope]] = field(default_factory=dict, repr=False)

    @property
    def root(self) -> Scope:
        scope = self
        while scope.parent is not None:
            scope = scope.parent
        return scope

    def find(self, name: str) -> ResolvedAttribute | Scope | None:
        """Resolve `ad.name`: an attribute of this ad, a reserved name for an ad, or an attribute further out."""
        tree = self.attributes.get(name)
        if tree is not None:
            return ResolvedAttribute(self, name, tree)
        match name:
            case "my" | "self":
                return self
            case "parent":
                return self.parent
            case "root" | "toplevel":
                return self.root
            case "currenttime":
                return ResolvedAttribute(self, name, CURRENT_TIME)
        return self.named_ads.get(name) or (self.parent and self.parent.find(name))

    def find_bare(self, name: str) -> ResolvedAttribute | Scope | None:
        """Resolve a name that stands on its own: as `MY.name`, or failing that as `TARGET.name`."""
        return self.find(name) or (self.alternate and self.alternate.find(name))

    def nested(self, record: Record) -> Scope:
        """Return the scope of an ad written inside this one: always the same object, so that cycles are seen."""
        if id(record) not in self._nested:
            self._nested[id(record)] = record, Scope(_RecordAttributes(record), self)
        return self._nested[id(record)][1]

    @contextmanager
    def lent_alternate(self) -> Iterator[None]:
        """Let an ad that is written directly in one side of a match find bare names in the other, for a while."""
        own = self.alternate
        if self.parent in self.root.named_ads.values() and self.parent and self.parent.alternate:
            self.alternate = self.parent.alternate
        try:
            yield
        finally:
            self.alternate = own

    def record(self) -> Record:
        """Return the whole ad as a tree, unevaluated."""
        ad = self.attributes
        if isinstance(ad, ListableAttributes):
            trees = dict(ad.spelled_trees())
        elif isinstance(ad, Mapping):
            trees = dict(ad)
        else:
            raise TypeError(f"a {type(ad).__name__} cannot list its attributes")
        return Record(tuple(trees), tuple(trees.values()))


class EvalScope(NamedTuple):
    """The two scopes in which an expression is evaluated.

    Its names are looked for in `scope`. The lists and ads that it builds belong to `lexical_scope`, where it
    was written. The two differ only when a function evaluates a tree that it was handed, such as a list's item.
    """

    scope: Scope | None
    lexical_scope: Scope | None

    @staticmethod
    def inside(scope: Scope | None) -> EvalScope:
        """Return the usual case, in which an expression is evaluated where it was written."""
        return EvalScope(scope, scope)


class _RecordAttributes(dict[str, Expr]):
    """The attributes of a nested ad, by lower-case name."""

    def __init__(self, record: Record) -> None:
        super().__init__(zip(map(str.lower, record.names), record.values, strict=True))
        self._record = record

    def spelled_trees(self) -> zip[tuple[str, Expr]]:
        return zip(self._record.names, self._record.values, strict=True)


def detached_scope(record: Record) -> Scope:
    """Return the scope of an ad that is inside no other."""
    return Scope(_RecordAttributes(record))


def _side(mine: str, theirs: str) -> dict[str, Expr]:
    """Return the attributes of the ad that wraps one side of a match, and gives it `MY` and `TARGET`."""
    me, them = Ref(mine, absolute=True), Ref(theirs, absolute=True)
    return {"my": me, "ad": me, "target": them, "other": them}


_LEFT_SIDE: Final = _side("LEFT", "RIGHT")
_RIGHT_SIDE: Final = _side("RIGHT", "LEFT")
_LEFT_ACCEPTS: Final = Select(Ref("LEFT"), "requirements")
_RIGHT_ACCEPTS: Final = Select(Ref("RIGHT"), "requirements")
_MATCH: Final[dict[str, Expr]] = {
    "symmetricmatch": Logical("&&", (_RIGHT_ACCEPTS, _LEFT_ACCEPTS)),
    "leftmatchesright": _RIGHT_ACCEPTS,
    "rightmatchesleft": _LEFT_ACCEPTS,
    "leftrankvalue": Select(Ref("LEFT"), "rank"),
    "rightrankvalue": Select(Ref("RIGHT"), "rank"),
}

SCOPE_NAMES: Final = frozenset({"my", "self", "parent", "root", "toplevel"})
"""The names for ads that every ad knows, without asking those around it."""

RESERVED_NAMES: Final = frozenset(
    {
        *SCOPE_NAMES,
        "currenttime",
        "left",
        "right",
        "lctx",
        "rctx",
        *_LEFT_SIDE,
        *_MATCH,
    }
)
"""The names that mean something even in an ad that has no such attribute."""


def scope_of(my: Attributes | None, target: Attributes | None = None) -> Scope | None:
    """Return the scope of `my`, on its own or matched with `target`.

    A match is built as HTCondor's `MatchClassAd` is. Each ad sits in a wrapper that defines `MY` and `TARGET`,
    and the two wrappers sit in one outer ad, which knows the two ads as `LEFT` and `RIGHT`.
    """
    if target is None:
        return None if my is None else Scope(my)
    match = Scope(_MATCH)
    left_side, right_side = Scope(_LEFT_SIDE, match), Scope(_RIGHT_SIDE, match)
    left, right = Scope({} if my is None else my, left_side), Scope(target, right_side)
    left.alternate, right.alternate = right, left
    match.named_ads = {"left": left, "right": right, "lctx": left_side, "rctx": right_side}
    return left

"""Where a name is looked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from classad.model.tree import Call, Expr, Logical, Record, Ref, Select
from classad.model.values import Attributes, Enumerable

CURRENT_TIME: Final = Call("time", ())


class Binding(NamedTuple):
    """An attribute that was found: the ad that holds it, its lower-case name, and its expression."""

    scope: Scope
    name: str
    tree: Expr


@dataclass(slots=True, eq=False)
class Scope:
    """An ad in its place: inside `parent`, and with `alternate` to supply the bare names that it lacks."""

    attributes: Attributes
    parent: Scope | None = None
    alternate: Scope | None = None
    ads: Mapping[str, Scope] = field(default_factory=dict)
    _nested: dict[int, tuple[Record, Scope]] = field(default_factory=dict, repr=False)

    @property
    def root(self) -> Scope:
        scope = self
        while scope.parent is not None:
            scope = scope.parent
        return scope

    def find(self, name: str) -> Binding | Scope | None:
        """What `ad.name` means: an attribute of this ad, a name for an ad, or an attribute further out."""
        tree = self.attributes.get(name)
        if tree is not None:
            return Binding(self, name, tree)
        match name:
            case "my" | "self":
                return self
            case "parent":
                return self.parent
            case "root" | "toplevel":
                return self.root
            case "currenttime":
                return Binding(self, name, CURRENT_TIME)
        return self.ads.get(name) or (self.parent and self.parent.find(name))

    def find_bare(self, name: str) -> Binding | Scope | None:
        """What `name` means on its own: as `MY.name`, or failing that as `TARGET.name`."""
        return self.find(name) or (self.alternate and self.alternate.find(name))

    def nested(self, record: Record) -> Scope:
        """The scope of an ad written inside this one; the same one each time, so that cycles are seen."""
        if id(record) not in self._nested:
            self._nested[id(record)] = record, Scope(_RecordAttributes(record), self)
        return self._nested[id(record)][1]

    def with_outer_alternate(self) -> Scope:
        """This ad, but finding the bare names that it lacks where the ad around it would."""
        outer: Scope | None = self
        while outer is not None and outer.alternate is None:
            outer = outer.parent
        return Scope(self.attributes, self.parent, outer and outer.alternate)

    def record(self) -> Record:
        """The whole ad, unevaluated."""
        ad = self.attributes
        if isinstance(ad, Enumerable):
            trees = dict(ad.spelled_trees())
        elif isinstance(ad, Mapping):
            trees = dict(ad)
        else:
            raise TypeError(f"a {type(ad).__name__} cannot list its attributes")
        return Record(tuple(trees), tuple(trees.values()))


class EvalScope(NamedTuple):
    """Names are looked for in `scope`. Lists and ads belong to `lexical_scope`, where the expression was written.

    The two differ when a function evaluates an expression that it was handed, such as the item of a list.
    """

    scope: Scope | None
    lexical_scope: Scope | None

    @staticmethod
    def inside(scope: Scope | None) -> EvalScope:
        return EvalScope(scope, scope)


class _RecordAttributes(dict[str, Expr]):
    def __init__(self, record: Record) -> None:
        super().__init__(zip(map(str.lower, record.names), record.values, strict=True))
        self._record = record

    def spelled_trees(self) -> zip[tuple[str, Expr]]:
        return zip(self._record.names, self._record.values, strict=True)


def detached(record: Record) -> Scope:
    """The scope of an ad that is inside no other."""
    return Scope(_RecordAttributes(record))


def _side(mine: str, theirs: str) -> dict[str, Expr]:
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

RESERVED_NAMES: Final = frozenset(
    {
        "self",
        "parent",
        "root",
        "toplevel",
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
    """The scope of `my`. With a target, the two are placed in an outer ad that gives each a `TARGET`."""
    if target is None:
        return None if my is None else Scope(my)
    match = Scope(_MATCH)
    left_side, right_side = Scope(_LEFT_SIDE, match), Scope(_RIGHT_SIDE, match)
    left, right = Scope({} if my is None else my, left_side), Scope(target, right_side)
    left.alternate, right.alternate = right, left
    match.ads = {"left": left, "right": right, "lctx": left_side, "rctx": right_side}
    return left

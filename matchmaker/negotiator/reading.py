"""Which attributes the expressions of a table read, row by row, without evaluating any."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from classad.columnar import AdTable, Rows
from classad.interpreter import references
from classad.model import RESERVED_NAMES, Expr, ListExpr, Logical, Record, Ref, Select, side_named

_MOST_REMEMBERED: Final = 100_000


class Names(NamedTuple):
    """Lower-case names: those looked for in the ad itself first, and those asked of `TARGET`."""

    own: frozenset[str]
    target: frozenset[str]


class Mentions:
    """What each expression names. Jobs share clauses, so those are remembered one by one, by identity."""

    def __init__(self) -> None:
        self._known: dict[int, Names] = {}
        self._trees: list[Expr] = []  # holding a tree keeps its id its own
        self._joined: dict[frozenset[Names | None], Names] = {}

    def __getitem__(self, tree: Expr) -> Names:
        names = self._known.get(id(tree))
        if names is not None:
            return names
        if len(self._known) > _MOST_REMEMBERED:
            self._known, self._trees, self._joined = {}, [], {}
        if type(tree) is Logical and tree.depth < 100:
            parts = frozenset(map(self._known.get, map(id, tree.operands)))
            names = self._joined.get(parts) or self._join(frozenset(map(self.__getitem__, tree.operands)))
        else:
            names = _plain_names(tree) or _any_names(tree)
        self._known[id(tree)] = names
        self._trees.append(tree)
        return names

    def _join(self, parts: frozenset[Names]) -> Names:
        if parts not in self._joined:
            own, target = zip(*parts, strict=True)
            self._joined[parts] = Names(frozenset().union(*own), frozenset().union(*target))
        return self._joined[parts]


def _plain_names(tree: Expr) -> Names | None:
    """None if the expression has nested ads, or names for ads other than `MY` and `TARGET`."""
    found: dict[str | None, set[str]] = {"my": set(), "target": set()}
    pending = [tree]
    for node in pending:
        if type(node) is Ref or type(node) is Select:
            side, name = side_named(node.base) if type(node) is Select else "my", node.name.lower()
            if side is None or name in RESERVED_NAMES:
                return None
            found[side].add(name)
        elif type(node) is Record:
            return None
        elif node.depth > 1:
            pending += node.children
    return Names(frozenset(found["my"]), frozenset(found["target"]))


def _any_names(tree: Expr) -> Names:
    paths = [name.split(".") for name in references(tree, {}).external]
    scoped = [path for path in paths if path[0] in ("target", "other") and len(path) > 1]
    return Names(frozenset(p[0] for p in paths if p not in scoped), frozenset(p[1] for p in scoped))


@dataclass(slots=True)
class Reach:
    """For each attribute, the rows in which it is read; and the names that some row does not settle."""

    rows: dict[str, Rows] = field(default_factory=lambda: defaultdict(int))
    outside: set[str] = field(default_factory=set)


def reach(table: AdTable, roots: Mapping[str, Rows], mentions: Mentions) -> Reach:
    """Follow the references from some attributes of some rows."""
    found, pending = Reach(), dict(roots)
    with_expressions = table.names_with_expressions()
    present: dict[str, Rows] = {}
    while pending:
        name, rows = pending.popitem()
        if not (rows := rows & ~found.rows[name]):
            continue
        found.rows[name] |= rows
        if name not in with_expressions:
            continue
        column = table.column(name)
        codes_by_names: dict[Names, list[int]] = defaultdict(list)
        for code, tree in column.expressions(rows):
            codes_by_names[mentions[tree]].append(code)
        readers: dict[str, list[int]] = defaultdict(list)
        for names, codes in codes_by_names.items():
            found.outside |= names.target
            for read in names.own:
                readers[read] += codes
        for read, codes in readers.items():
            if read not in table:
                found.outside.add(read)
                continue
            if read not in present:
                present[read] = table.rows_with(read)
            holders = rows & column.rows_holding(tuple(codes))
            if holders & ~present[read]:
                found.outside.add(read)
            pending[read] = pending.get(read, 0) | holders & present[read]
    return found


def scalar_expressions(table: AdTable) -> Iterable[str]:
    """The attributes that hold expressions other than lists."""
    for name in table.names_with_expressions():
        if not all(type(tree) is ListExpr for _, tree in table.column(name).expressions()):
            yield name

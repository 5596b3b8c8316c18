"""Splitting a condition at `&&`, so that ads which share a clause share its rows.

A condition is true just where all its clauses are. Their order matters only to how it fails to be true.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple, TypeAlias

from classad.columnar.plan.cache import Site
from classad.columnar.plan.nodes import Node, Plan
from classad.columnar.plan.planner import UNKNOWN, Planner
from classad.columnar.plan.schema import FEW_EXPRESSIONS, Plain
from classad.columnar.protocol import Side
from classad.model import RESERVED_NAMES, Expr, Logical, Paren, Ref, Select, is_true, side_named

# A clause, and whether it must be a boolean: any that no `&&` has turned into one, if that was asked.
Clause: TypeAlias = tuple[Expr, bool]
Guard: TypeAlias = tuple[Node, ...]

_MOST_OPENED: Final = 200


@dataclass(slots=True)
class _RowClauses:
    """The clauses of an expression in the rows: each with the rows that have it, and a memory of its plans."""

    varying: list[tuple[Site, Clause, Plan]]
    settled: list[Node] = field(default_factory=list)


class _Role(NamedTuple):
    """Of a part of the other ad's condition. `name` is the attribute that it stands for, if the ad has that."""

    site: Site
    name: str | None
    tree: Expr


class Conditions:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._of_rows: dict[Clause, _RowClauses] = {}
        self._sites: dict[Clause, Site] = defaultdict(Site)
        # By identity, which is far quicker than by value. Holding the tree keeps its id its own.
        self._roles: tuple[dict[int, _Role], ...] = {}, {}
        self._opened = 0

    def nodes(self, expr: Expr, my: Side, strict: bool) -> list[Node]:
        """Nodes that are all true in just the rows where `expr` is, against the planner's other ad."""
        self._opened = 0
        return self._for_rows((expr, strict)) if my is Side.ROWS else self._for_other(expr, strict)

    def _for_other(self, expr: Expr, strict: bool) -> list[Node]:
        planner = self._planner
        nodes: list[Node] = []
        if self._gather((expr,), strict, nodes):
            return nodes
        return [self._node((expr, strict), True, Side.OTHER) or planner.node("all")]

    def _gather(self, trees: Iterable[Expr], strict: bool, nodes: list[Node]) -> bool:
        """False if there is no end to the attributes that have to be opened."""
        planner, roles = self._planner, self._roles[strict]
        other = planner.other
        for tree in trees:
            role = roles.get(id(tree))
            if role is None:
                inner = _unwrapped(tree)
                if type(inner) is Logical and inner.op == "&&":
                    if not self._may_open() or not self._gather(inner.operands, False, nodes):
                        return False
                    continue
                role = roles[id(tree)] = _Role(self._sites[inner, strict], _own_name(inner), tree)
                planner.remembered += 1
            site, name, _ = role
            if name and isinstance(body := other[name], Expr) and other["my"] is None:
                if not self._may_open() or not self._gather((body,), strict, nodes):
                    return False
                continue
            node = site.plans.get(site.key(other), UNKNOWN)
            if node is UNKNOWN:
                node = planner.remember(site, self._node, (tree, strict), True, Side.OTHER)
            if node is not None:
                nodes.append(node)
        return True

    def _for_rows(self, whole: Clause) -> list[Node]:
        planner, clauses = self._planner, self._of_rows.get(whole)
        if clauses is None:
            clauses = self._of_rows[whole] = self._prepare(whole)
        nodes, other = clauses.settled.copy(), planner.other
        for site, clause, guard in clauses.varying:
            node = site.plans.get(site.key(other), UNKNOWN)
            if node is UNKNOWN:
                node = planner.remember(site, self._node, clause, guard, Side.ROWS)
            if node is not None:
                nodes.append(node)
        return nodes

    def _prepare(self, whole: Clause) -> _RowClauses:
        planner = self._planner
        guards: dict[Clause, list[Guard]] = defaultdict(list)
        for clause, guard in self._split(*whole, ()):
            guards[clause].append(guard)
        if self._opened > _MOST_OPENED:  # a cycle, most likely
            guards = {whole: [()]}
        varying: list[tuple[Site, Clause, Plan]] = []
        settled = []
        for clause, places in guards.items():
            where = (
                planner.node("any", *(planner.node("all", *place) for place in places))
                if all(places)
                else True
            )
            site = Site()
            node = planner.remember(site, self._node, clause, where, Side.ROWS)
            if site.names:
                varying.append((site, clause, where))
            elif node is not None:
                settled.append(node)
        return _RowClauses(varying, [planner.node("all", *settled)] if settled else [])

    def _split(self, tree: Expr, strict: bool, guard: Guard) -> Iterator[tuple[Clause, Guard]]:
        tree = _unwrapped(tree)
        if type(tree) is Logical and tree.op == "&&":
            for operand in tree.operands:
                yield from self._split(operand, False, guard)
            return
        name, layout_of = _own_name(tree), self._planner.inputs.layout
        layout = layout_of(name) if name and not layout_of("my").exists else None
        if not layout or not 0 < len(layout.expressions) <= FEW_EXPRESSIONS or not self._may_open():
            yield (tree, strict), guard
            return
        holders = [self._planner.holds(layout.name, variant) for variant in layout.variants]
        everywhere = len(holders) == 1 and not layout.plain and not layout.absent
        for variant, holds in zip(layout.variants, holders, strict=True):
            assert variant.tree is not None
            yield from self._split(variant.tree, strict, guard if everywhere else (*guard, holds))
        if layout.plain or layout.absent:
            elsewhere = [self._planner.node("unary !", holds) for holds in holders]
            yield (Plain(layout.name, type(tree) is Ref), strict), (*guard, *elsewhere)

    def _may_open(self) -> bool:
        self._opened += 1
        return self._opened <= _MOST_OPENED

    def _node(self, clause: Clause, where: Plan, side: Side) -> Node | None:
        """None if the clause is true in every row."""
        planner, (tree, strict) = self._planner, clause
        plan = planner.whole(tree, side)
        if not isinstance(plan, Node):
            if plan is True if strict else is_true(plan):
                return None
            plan = planner.node("any")
        elif strict:
            plan = planner.node("strictly", plan)
        return plan if where is True else planner.node("only_in", where, plan)


def _unwrapped(tree: Expr) -> Expr:
    while type(tree) is Paren:
        tree = tree.inner
    return tree


def _own_name(tree: Expr) -> str | None:
    """The attribute that `tree` looks for in its own ad first, unless that has one named `MY`."""
    if (type(tree) is Ref and not tree.absolute) or (type(tree) is Select and side_named(tree.base) == "my"):
        return None if (name := tree.name.lower()) in RESERVED_NAMES else name
    return None

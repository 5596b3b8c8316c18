"""Planning a condition one conjunct at a time, so that ads which share a conjunct share its set of rows.

A condition is true just where all the operands of its `&&` are. Their order decides only whether it is
`false`, `undefined` or `error` elsewhere, and a match does not ask that.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from classad import thresholds
from classad.columnar.inputs import Side
from classad.columnar.plan.cache import NOT_CACHED, PlanCache
from classad.columnar.plan.nodes import AllOf, AnyOf, HoldsExpression, Implies, IsStrictlyTrue, Node, UnaryOp
from classad.columnar.plan.planner import LiteralRef, Planner
from classad.model import RESERVED_NAMES, Expr, Ref, and_operands, is_true, own_attribute, without_parens

# An expression, and whether it is strict: whether only `true` will do, and no number. An operand of `&&` is
# never strict, as the operator makes a boolean of it.
_Conjunct: TypeAlias = tuple[Expr, bool]
# Conditions that together pick the rows in whose own expression a conjunct appears.
_Guard: TypeAlias = tuple[Node, ...]
# The node of one conjunct, or None where it is true in every row.
_NodeCache: TypeAlias = PlanCache[Node | None]


class RowConjunct(NamedTuple):
    """A conjunct of a condition in the rows. With a `guard`, only the rows in which that is true have it."""

    tree: Expr
    strict: bool
    guard: Node | None


class _RowCondition(NamedTuple):
    """A condition that is written in the rows, split into its conjuncts."""

    fixed: list[Node]  # for those that read nothing of the other ad
    varying: list[tuple[_NodeCache, _Conjunct, Node | None]]  # the rest, each with its guard if it has one


class _OtherConjunct(NamedTuple):
    """A conjunct that is written in the other ad."""

    cache: _NodeCache
    attribute: str | None  # if it is just a name, whose expression may be split in its turn
    tree: Expr  # held so that its id is not reused


class ConjunctPlanner:
    """Splits conditions at `&&`, through the attributes that they refer to, and caches each conjunct's plan."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._row_conjuncts: dict[_Conjunct, list[RowConjunct]] = {}
        self._row_conditions: dict[_Conjunct, _RowCondition] = {}
        self._other_caches: dict[_Conjunct, _NodeCache] = defaultdict(PlanCache)
        # By strictness, and then by a tree's identity, which is far quicker to look up than its value.
        self._other_conjuncts: tuple[dict[int, _OtherConjunct], ...] = {}, {}
        self._expansions = 0

    def plan(self, expr: Expr, my: Side, strict: bool) -> list[Node]:
        """Return nodes that are all true in just the rows where `expr` is, against the planner's other ad."""
        self._expansions = 0
        return self._plan_in_rows((expr, strict)) if my is Side.ROWS else self._plan_in_other(expr, strict)

    def _plan_in_other(self, expr: Expr, strict: bool) -> list[Node]:
        nodes: list[Node] = []
        if self._gather((expr,), strict, nodes):
            return nodes
        whole = self._plan_conjunct((expr, strict), None, Side.OTHER)
        return [] if whole is None else [whole]

    def _gather(self, trees: Iterable[Expr], strict: bool, nodes: list[Node]) -> bool:
        """Add the nodes for the conjuncts of `trees` to `nodes`. Return False if they expand without end."""
        planner, known = self._planner, self._other_conjuncts[strict]
        other = planner.other
        for tree in trees:
            conjunct = known.get(id(tree))
            if conjunct is None:
                if operands := and_operands(tree):
                    if not self._may_expand() or not self._gather(operands, strict=False, nodes=nodes):
                        return False
                    continue
                inner = without_parens(tree)
                conjunct = _OtherConjunct(self._other_caches[inner, strict], expandable_name(inner), tree)
                known[id(tree)] = conjunct
                planner.plans_cached += 1
            cache, attribute, _ = conjunct
            if attribute and isinstance(body := other[attribute], Expr) and other["my"] is None:
                if not self._may_expand() or not self._gather((body,), strict, nodes):
                    return False
                continue
            node = cache.entries.get(cache.key(other), NOT_CACHED)
            if node is NOT_CACHED:
                node = planner.make_and_cache(cache, self._plan_conjunct, (tree, strict), None, Side.OTHER)
            if node is not None:
                nodes.append(node)
        return True

    def _plan_in_rows(self, whole: _Conjunct) -> list[Node]:
        planner, condition = self._planner, self._row_conditions.get(whole)
        if condition is None:
            condition = self._row_conditions[whole] = self._row_condition(whole)
        nodes, other = condition.fixed.copy(), planner.other
        for cache, conjunct, guard in condition.varying:
            node = cache.entries.get(cache.key(other), NOT_CACHED)
            if node is NOT_CACHED:
                node = planner.make_and_cache(cache, self._plan_conjunct, conjunct, guard, Side.ROWS)
            if node is not None:
                nodes.append(node)
        return nodes

    def in_rows(self, expr: Expr, strict: bool) -> list[RowConjunct]:
        """Return the conjuncts of a condition that is written in the rows."""
        whole, node = (expr, strict), self._planner.node
        if whole not in self._row_conjuncts:
            self._expansions = 0
            guards_of: dict[_Conjunct, list[_Guard]] = defaultdict(list)
            for conjunct, guard in self._split(expr, strict, guard=()):
                guards_of[conjunct].append(guard)
            if self._expansions > thresholds.MAX_EXPANSIONS_PER_CONDITION:  # a cycle, most likely
                guards_of = {whole: [()]}
            self._row_conjuncts[whole] = [
                RowConjunct(
                    *conjunct, node(AnyOf, *(node(AllOf, *each) for each in guards)) if all(guards) else None
                )
                for conjunct, guards in guards_of.items()
            ]
        return self._row_conjuncts[whole]

    def _row_condition(self, whole: _Conjunct) -> _RowCondition:
        planner, fixed, varying = self._planner, [], []
        for tree, strict, where in self.in_rows(*whole):
            conjunct = tree, strict
            cache: _NodeCache = PlanCache()
            node = planner.make_and_cache(cache, self._plan_conjunct, conjunct, where, Side.ROWS)
            if cache.names:
                varying.append((cache, conjunct, where))
            elif node is not None:
                fixed.append(node)
        return _RowCondition([planner.node(AllOf, *fixed)] if fixed else [], varying)

    def _split(self, tree: Expr, strict: bool, guard: _Guard) -> Iterator[tuple[_Conjunct, _Guard]]:
        """Yield the conjuncts of a condition in the rows. A column with few expressions is split through."""
        if operands := and_operands(tree):
            for operand in operands:
                yield from self._split(operand, strict=False, guard=guard)
            return
        tree, planner = without_parens(tree), self._planner
        name = expandable_name(tree)
        column = planner.schema[name] if name and not planner.schema["my"].exists else None
        if not (column and column.expressions and column.has_few_expressions and self._may_expand()):
            yield (tree, strict), guard
            return
        holders = [planner.node(HoldsExpression, column.name, each.expressions) for each in column.variants]
        has_other_rows = column.has_literals or column.may_be_absent
        needs_guard = has_other_rows or len(holders) > 1
        for variant, holds in zip(column.variants, holders, strict=True):
            yield from self._split(variant.template, strict, (*guard, holds) if needs_guard else guard)
        if has_other_rows:
            holds_none = [planner.node(UnaryOp, "!", holds) for holds in holders]
            yield (LiteralRef(column.name, bare=type(tree) is Ref), strict), (*guard, *holds_none)

    def _may_expand(self) -> bool:
        self._expansions += 1
        return self._expansions <= thresholds.MAX_EXPANSIONS_PER_CONDITION

    def _plan_conjunct(self, conjunct: _Conjunct, guard: Node | None, side: Side) -> Node | None:
        """Return the condition that a conjunct holds wherever `guard` does, or None if it always holds."""
        planner, (tree, strict) = self._planner, conjunct
        plan = planner.plan_top_level(tree, side)
        if not isinstance(plan, Node):
            if plan is True if strict else is_true(plan):
                return None
            plan = planner.node(AnyOf)
        elif strict:
            plan = planner.node(IsStrictlyTrue, plan)
        return plan if guard is None else planner.node(Implies, guard, plan)


def expandable_name(tree: Expr) -> str | None:
    """Return the attribute that `tree` looks for in its own ad first, provided that has none named `MY`."""
    name = own_attribute(tree)
    return None if name in RESERVED_NAMES else name

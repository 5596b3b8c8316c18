"""Partial evaluation: an expression, with one ad known, becomes what is left to do over a table's columns.

References are inlined, constants are folded, and branches that cannot be reached are dropped.
"""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Final, TypeVar

from classad import builtins
from classad import model as syntax
from classad.builtins import BUILTINS
from classad.columnar.execute.column_reader import Inputs
from classad.columnar.execute.fallback import Unplannable, Walker
from classad.columnar.kernels.opcodes import OPCODES
from classad.columnar.plan.cache import Fingerprints, Site
from classad.columnar.plan.devices import Counts
from classad.columnar.plan.nodes import CHANCE, SCOPED, Node, Nodes, Plan, is_scoped, stands_alone
from classad.columnar.plan.schema import Lifted, Plain, Variant
from classad.columnar.protocol import CLOCK, ENVIRONMENT, EVERYTHING, Side
from classad.columnar.storage.keys import tree_of_key, value_of_key
from classad.errors import EvaluationError
from classad.interpreter import constant_item
from classad.model import (
    ERROR,
    RESERVED_NAMES,
    UNDEFINED,
    Datum,
    Expr,
    ListValue,
    Value,
    binary,
    decides,
    int32,
    is_constant_list,
    literal_value,
    logical,
    side_named,
    truth,
    unary,
)

Made = TypeVar("Made")

ROWS, OTHER = Side.ROWS, Side.OTHER
OPPOSITE: Final = (OTHER, ROWS)
UNKNOWN: Final[Any] = object()

_DEEPEST_REFERENCE: Final = 100
_DEEPEST_TREE: Final = 1000
_LONGEST_FOLDED: Final = 1 << 14
_MOST_DRAWS: Final = 1000
_MOST_IN_A_CHAIN: Final = 8


class Planner:
    """`side` says which ad an expression is written in, and so which one is its `MY`."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.nodes = inputs, Nodes()
        self.node = self.nodes.node
        itself = weakref.proxy(
            self
        )  # with no cycle, old plans are freed at once and not by some late collection
        self.walker, self.counts = Walker(itself), Counts(itself)
        self.sites: tuple[dict[Expr, Site], ...] = (defaultdict(Site), defaultdict(Site))
        self.other = Fingerprints(None)
        self.reads: set[str] = set()
        self.remembered = 0
        self._open: set[tuple[Side, str]] = set()
        self._depth = 0
        self._simple: dict[str, Plan] = {}  # the columns that hold a literal in every row

    def whole(self, tree: Expr, side: Side) -> Plan:
        """The plan of an expression that no attribute is waiting for."""
        try:
            return _PLANS[type(tree)](self, tree, side)
        except Unplannable as problem:
            return self.nodes.unplanned(True, str(problem))

    def node_of(self, tree: Expr, side: Side) -> Node:
        site = self.sites[side][tree]
        plan = site.plans.get(site.key(self.other), UNKNOWN)
        if plan is UNKNOWN:
            plan = self.remember(site, self.whole, tree, side)
        return plan if isinstance(plan, Node) else self.node("constant", plan)

    def memoised(self, site: Site, make: Callable[..., Made], *arguments: Any) -> Made:
        """For a part of the plan that is being made."""
        plan: Made = site.plans.get(site.key(self.other), UNKNOWN)
        if plan is UNKNOWN:
            outer = self.reads
            try:
                plan = self.remember(site, make, *arguments)
            finally:
                outer |= self.reads
                self.reads = outer
        self.reads |= site.names
        return plan

    def remember(self, site: Site, make: Callable[..., Made], *arguments: Any) -> Made:
        """Make a plan that `site` lacks."""
        self.reads = set()
        plan = make(*arguments)
        site.remember(self.other, self.reads, plan)
        self.remembered += 1
        return plan

    def read(self, name: str) -> Expr | None:
        """An attribute of the other ad."""
        self.reads.add(name)
        return tree_of_key(self.other[name])

    def plan(self, tree: Expr, side: Side) -> Plan:
        return _PLANS[type(tree)](self, tree, side)

    def _literal(self, tree: syntax.Literal, side: Side) -> Plan:
        return literal_value(tree)

    def _lifted(self, tree: Lifted, side: Side) -> Plan:
        return self.node("lifted", detail=tree, reads=(tree.column,))

    def _paren(self, tree: syntax.Paren, side: Side) -> Plan:
        return _PLANS[type(tree.inner)](self, tree.inner, side)

    def _container(self, tree: Expr, side: Side) -> Plan:
        return ListValue(tree.children) if is_constant_list(tree) else SCOPED

    def _reference(self, tree: syntax.Ref, side: Side) -> Plan:
        name = tree.name.lower()
        if tree.absolute or (name in RESERVED_NAMES and name != "currenttime"):
            return self.walker.walk(tree, side)
        return self._attribute(name, side, bare=True)

    def _elsewhere(self, name: str, side: Side) -> Plan:
        """A bare name that the ad on `side` lacks."""
        if name == "currenttime":
            return self.node("clock", reads=(CLOCK,))
        return self._attribute(name, OPPOSITE[side])

    def owner(self, base: Expr, side: Side) -> Side | None:
        """The ad that `MY` or `TARGET` names, unless an attribute has taken the name."""
        word = side_named(base)
        if word is None or (self.inputs.layout(word).exists if side is ROWS else self.read(word) is not None):
            return None
        return side if word == "my" else OPPOSITE[side]

    def _select(self, tree: syntax.Select, side: Side) -> Plan:
        owner, name = self.owner(tree.base, side), tree.name.lower()
        if owner is None or name in RESERVED_NAMES:
            return self.walker.walk(tree, side)
        return self._attribute(name, owner)

    def _attribute(self, name: str, side: Side, bare: bool = False) -> Plan:
        if side is OTHER:
            self.reads.add(name)
            key = self.other[name]
            if key is None:
                return self._elsewhere(name, side) if bare else UNDEFINED
            if isinstance(key, Expr):
                return literal_value(key) if type(key) is syntax.Literal else self._inlined(name, key, side)
            return value_of_key(key)
        if name in self._simple:
            return self._simple[name]
        layout, plan = self.inputs.layout(name), self._column(name, bare)
        if not layout.absent and not layout.expressions:
            self._simple[name] = plan
        for index, variant in enumerate(layout.variants):
            branch = self._variant(name, variant)
            first = index == 0 and not layout.plain and not layout.absent
            plan = branch if first else self.node("choose", self.holds(name, variant), branch, plan)
        return plan

    def _column(self, name: str, bare: bool) -> Plan:
        """An attribute of the rows that hold a literal for it, or nothing."""
        layout = self.inputs.layout(name)
        missing = self._elsewhere(name, ROWS) if bare and layout.absent else UNDEFINED
        plan = self.node("column", detail=name, reads=(name,)) if layout.plain else missing
        if layout.plain and missing is not UNDEFINED:
            return self.node("choose", self.node("absent", detail=name, reads=(name,)), missing, plan)
        return plan

    def _plain(self, tree: Plain, side: Side) -> Plan:
        return self._column(tree.name, tree.bare)

    def holds(self, name: str, variant: Variant) -> Node:
        return self.node("holds", detail=(name, variant.members), reads=(name,))

    def _variant(self, name: str, variant: Variant) -> Plan:
        try:
            if variant.tree is None:
                raise Unplannable("an expression of a rare shape")
            return self._inlined(name, variant.tree, ROWS)
        except Unplannable as problem:
            return self.nodes.unplanned(self.holds(name, variant), str(problem))

    def _inlined(self, name: str, tree: Expr, side: Side) -> Plan:
        if (side, name) in self._open:
            raise Unplannable(f"{name} refers to itself")
        if len(self._open) >= _DEEPEST_REFERENCE or self._depth + tree.depth > _DEEPEST_TREE:
            raise Unplannable("a very long chain of references")
        self._open.add((side, name))
        self._depth += tree.depth
        try:
            plan = self.memoised(self.sites[side][tree], self.plan, tree, side)
            if type(plan) is Node and plan.draws > _MOST_DRAWS:
                raise Unplannable("very many calls of random()")
            return plan
        finally:
            self._open.remove((side, name))
            self._depth -= tree.depth

    def _unary(self, tree: syntax.Unary, side: Side) -> Plan:
        operand = self.plan(tree.operand, side)
        return (
            self.node(f"unary {tree.op}", operand) if isinstance(operand, Node) else unary(tree.op, operand)
        )

    def _binary(self, tree: syntax.Binary, side: Side) -> Plan:
        op, left = tree.op, self.plan(tree.left, side)
        if op == "?:" and type(left) is not Node:
            return self.plan(tree.right, side) if left is UNDEFINED else left
        right = self.plan(tree.right, side)
        if op == "=?=" or op == "=!=":
            containers = isinstance(left, Node | ListValue) and isinstance(right, Node | ListValue)
            if containers and (is_scoped(left) or is_scoped(right)):
                return self.walker.walk(tree, side)
            if right is UNDEFINED and isinstance(left, Node) and left.op == "column":
                left = self.node("types", detail=left.detail, reads=(left.detail,))  # numbers no strings
        if isinstance(left, Node) or isinstance(right, Node):
            return self.node(op, left, right)
        return binary(op, left, right)

    def _logical(self, tree: syntax.Logical, side: Side) -> Plan:
        op, neutral = tree.op, tree.op == "&&"
        known: Datum = neutral
        rest: list[Plan] = []
        for operand in tree.operands:
            plan = self.plan(operand, side)
            if isinstance(plan, Node):
                rest.append(plan)
                continue
            if not rest:
                known = logical(op, known, plan)
            elif truth(plan) is not neutral:
                rest.append(plan)
            if decides(op, plan):
                break
        if not rest:
            return known
        operands = rest if known is neutral else [known, *rest]
        return self.node("truth", *operands) if len(operands) == 1 else self._chain(op, operands)

    def _chain(self, op: str, operands: list[Plan]) -> Plan:
        """`&&` and `||` are associative, so a long run can be a shallow tree."""
        if len(operands) == 1:
            return operands[0]
        middle = len(operands) - 1 if len(operands) <= _MOST_IN_A_CHAIN else len(operands) // 2
        return self.node(op, self._chain(op, operands[:middle]), self._chain(op, operands[middle:]))

    def _conditional(self, tree: Expr, side: Side) -> Plan:
        test, then, otherwise = tree.children
        decided = self.plan(test, side)
        if isinstance(decided, Node):
            return self.node("choose", decided, self.plan(then, side), self.plan(otherwise, side))
        state = truth(decided)
        return state if isinstance(state, Value) else self.plan(then if state else otherwise, side)

    def _subscript(self, tree: syntax.Subscript, side: Side) -> Plan:
        owner, index = self.owner(tree.base, side), self.plan(tree.index, side)
        if owner is not None and isinstance(index, str):
            return self._attribute(index.lower(), owner)
        base = SCOPED if owner is not None else self.plan(tree.base, side)
        if is_scoped(base):
            return self.walker.walk(tree, side)
        if isinstance(base, Node) or isinstance(index, Node):
            return self.node("subscript", base, index)
        return self._folded(constant_item(base, index))

    def _call(self, tree: syntax.Call, side: Side) -> Plan:
        name = tree.name.lower()
        function = builtins.lookup(name, self.inputs.environment)
        if function is not None and len(tree.args) not in function.arity:
            return ERROR
        if name == "ifthenelse":
            return self._conditional(tree, side)
        if name == "time":
            return self.node("clock", reads=(CLOCK,))
        if function is not None and function.lazy:
            return self.counts.plan(tree, side) if name == "countmatches" else self.walker.walk(tree, side)
        args = [self.plan(argument, side) for argument in tree.args]
        varies = Node in map(type, args)
        if name in OPCODES and name in BUILTINS and varies:
            return self.node(name, *args)
        if any(map(is_scoped, args)):
            return self.walker.walk(tree, side)
        if function is not None and function.volatile:
            return self._random(name, args)
        if function is None or function.reads_environment or name in self.inputs.environment.functions:
            return self.node("call", *args, detail=name, reads=(ENVIRONMENT,))
        if varies:
            return self.node("call", *args, detail=name)
        try:
            return self._folded(function.apply(args, self.inputs.environment))  # type: ignore[arg-type]
        except EvaluationError as error:
            raise Unplannable(str(error)) from None

    def _random(self, name: str, args: list[Plan]) -> Plan:
        bound = args[0] if args else 1.0
        bound = int32(bound) if type(bound) is int else bound
        if name != "random" or type(bound) not in (int, float) or not bound > 0:  # type: ignore[operator]
            raise Unplannable(f"{name}() may answer differently each time")
        self.reads.add(EVERYTHING)  # so that no other ad shares the draw
        return Node("random", (), bound, frozenset({CHANCE}))

    def _folded(self, value: Datum) -> Plan:
        if isinstance(value, str) and len(value) > _LONGEST_FOLDED:
            raise Unplannable("a very long string")  # the reference evaluator counts what these cost
        return value if stands_alone(value) else SCOPED


_PLANS: Final[dict[type[Expr], Callable[[Planner, Any, Side], Plan]]] = {
    syntax.Literal: Planner._literal,
    Lifted: Planner._lifted,
    Plain: Planner._plain,
    syntax.Paren: Planner._paren,
    syntax.ListExpr: Planner._container,
    syntax.Record: Planner._container,
    syntax.Ref: Planner._reference,
    syntax.Select: Planner._select,
    syntax.Unary: Planner._unary,
    syntax.Binary: Planner._binary,
    syntax.Logical: Planner._logical,
    syntax.Conditional: Planner._conditional,
    syntax.Subscript: Planner._subscript,
    syntax.Call: Planner._call,
}

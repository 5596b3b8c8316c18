"""Partial evaluation: an expression, with one ad known, becomes the work that is left to do over a table.

References are inlined, constants are folded, and branches that cannot be reached are dropped.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final, TypeVar

from classad import builtins, thresholds
from classad.builtins import Builtin, Intrinsic
from classad.columnar.inputs import ALL_ATTRIBUTES, NO_OTHER_AD, Side
from classad.columnar.kernels import FUNCTION_OPCODES, IS_OBJECT_OPCODE
from classad.columnar.plan.cache import NOT_CACHED, BoundAttributes, PlanCache, Read
from classad.columnar.plan.devices import DeviceCatalog
from classad.columnar.plan.folding import fold_fragment
from classad.columnar.plan.nodes import (
    SCOPED,
    AllOf,
    AnyOf,
    BinaryOp,
    Choose,
    Constant,
    CountDevices,
    Draw,
    EnvironmentCall,
    Fragment,
    FunctionCall,
    HoldsExpression,
    Index,
    InexactRows,
    Interpret,
    IsAbsent,
    KernelCall,
    NeededOnlyIn,
    Node,
    NodeTable,
    Plan,
    ReadClock,
    ReadColumn,
    ReadLifted,
    ReadParameter,
    ReadTypes,
    RunPrograms,
    Truth,
    UnaryOp,
    Unplanned,
    is_self_contained,
    may_be_scoped,
)
from classad.columnar.plan.programs import Programs, compile_programs
from classad.columnar.plan.schema import TableSchema
from classad.columnar.plan.shapes import (
    ColumnVariant,
    LiftedLiteral,
    Parameter,
    UnlikeExpressions,
    has_lifted_parts,
)
from classad.columnar.storage import tree_of_key, value_of_key
from classad.errors import EvaluationError
from classad.interpreter import constant_item
from classad.model import (
    ERROR,
    RESERVED_NAMES,
    UNDEFINED,
    Binary,
    Call,
    Conditional,
    Datum,
    Environment,
    Expr,
    ListExpr,
    ListValue,
    Literal,
    Logical,
    Paren,
    Record,
    Ref,
    Select,
    Subscript,
    Unary,
    Unconvertible,
    Value,
    binary,
    int32,
    is_constant_list,
    literal_value,
    logical,
    short_circuits,
    side_named,
    truth,
    unary,
)

Cached = TypeVar("Cached")

_ROWS, _OTHER = Side.ROWS, Side.OTHER
_OPPOSITE: Final = (_OTHER, _ROWS)


@dataclass(frozen=True, slots=True, eq=False)
class LiteralRef(Expr):
    """A reference, `bare` or through `MY`, whose value matters only in the rows that hold no expression for it."""

    name: str
    bare: bool

    @property
    def label(self) -> object:
        return self.name, self.bare


class Unplannable(Exception):
    """Only the interpreter can evaluate this, and only as part of the whole. The message says why."""


class Planner:
    """Plans expressions against `other`, which its owner sets before each call, and caches the plans.

    A `side` argument says which ad an expression is written in, and so which one is its `MY`.
    """

    def __init__(
        self, schema: TableSchema, devices: DeviceCatalog, environment: Environment, nodes: NodeTable
    ) -> None:
        self.schema, self.devices, self.environment = schema, devices, environment
        self.other = BoundAttributes(None)
        self.nodes = nodes
        self.node = self.nodes.node
        self.plans_cached = 0
        self._caches: tuple[dict[Expr, PlanCache[Plan]], ...] = defaultdict(PlanCache), defaultdict(PlanCache)
        self._literal_columns: dict[str, Plan] = {}  # of the columns that hold a literal in every row
        self.programs: dict[UnlikeExpressions, Programs] = {}
        # The state of the plan that is being made.
        self._reads: set[Read] = set()  # in the other ad
        self._inlining: set[tuple[Side, str]] = set()
        self._inlined_depth = 0

    def root(self, tree: Expr, side: Side) -> Node:
        """Return the node that computes a top-level expression, from the cache if it is there."""
        cache = self._caches[side][tree]
        plan = cache.entries.get(cache.key(self.other), NOT_CACHED)
        if plan is NOT_CACHED:
            plan = self.make_and_cache(cache, self.plan_top_level, tree, side)
        return plan if isinstance(plan, Node) else self.node(Constant, plan)

    def plan_top_level(self, tree: Expr, side: Side) -> Plan:
        """Plan an expression. If it cannot be planned, return a node that sends every row to the interpreter."""
        try:
            return _PLANNERS[type(tree)](self, tree, side)
        except Unplannable as problem:
            return self.node(Unplanned, None, str(problem))

    def make_and_cache(
        self, cache: PlanCache[Cached], make: Callable[..., Cached], *arguments: Any
    ) -> Cached:
        """Call `make`, and cache its result under the attributes of the other ad that it read."""
        self._reads = set()
        plan = make(*arguments)
        cache.add(self.other, self._reads, plan)
        self.plans_cached += 1
        return plan

    def _plan(self, tree: Expr, side: Side) -> Plan:
        return _PLANNERS[type(tree)](self, tree, side)

    # Literals.

    def _literal(self, tree: Literal, side: Side) -> Plan:
        return literal_value(tree)

    def _lifted_literal(self, tree: LiftedLiteral, side: Side) -> Plan:
        return self.node(ReadLifted, tree)

    def _parameter(self, tree: Parameter, side: Side) -> Plan:
        return self.node(ReadParameter, tree)

    def _container(self, tree: Expr, side: Side) -> Plan:
        return ListValue(tree.children) if is_constant_list(tree) else SCOPED

    def _unconvertible(self, tree: Unconvertible, side: Side) -> Plan:
        raise Unplannable(tree.cause)  # the interpreter raises, if a row does come to read it

    # References.

    def _reference(self, tree: Ref, side: Side) -> Plan:
        name = tree.name.lower()
        if tree.absolute or (name in RESERVED_NAMES and name != "currenttime"):
            return self._interpret(tree, side)
        return self._attribute(name, side, bare=True)

    def _literal_reference(self, tree: LiteralRef, side: Side) -> Plan:
        return self._column_literals(tree.name, tree.bare)

    def _select(self, tree: Select, side: Side) -> Plan:
        owner, name = self._side_named(tree.base, side), tree.name.lower()
        if owner is None or name in RESERVED_NAMES:
            return self._interpret(tree, side)
        return self._attribute(name, owner)

    def _side_named(self, base: Expr, side: Side) -> Side | None:
        """Return the ad that `base` names, if it is `MY` or `TARGET` and no attribute has taken that name."""
        word = side_named(base)
        if word is None or (
            self.schema[word].exists if side is _ROWS else self._read_other(word) is not None
        ):
            return None
        return side if word == "my" else _OPPOSITE[side]

    def _read_other(self, name: str) -> Expr | None:
        self._reads.add(name)
        return tree_of_key(self.other[name])

    def _attribute(self, name: str, side: Side, bare: bool = False) -> Plan:
        """Plan an attribute of the ad on `side`. If that lacks it, a `bare` name is sought in the opposite ad."""
        if side is _OTHER:
            self._reads.add(name)
            key = self.other[name]
            if key is None:
                return self._missing_bare_name(name, side) if bare else UNDEFINED
            if isinstance(key, Expr):
                return literal_value(key) if type(key) is Literal else self._inline(name, key, side)
            return value_of_key(key)
        if name in self._literal_columns:
            return self._literal_columns[name]
        column, plan = self.schema[name], self._column_literals(name, bare)
        if not column.may_be_absent and not column.expressions:
            self._literal_columns[name] = plan
        for index, variant in enumerate(column.variants):
            branch = self._variant(name, variant)
            if index == 0 and not column.has_literals and not column.may_be_absent:
                plan = branch  # it serves the rows that no later variant takes
            else:
                plan = self.node(Choose, self.node(HoldsExpression, name, variant.expressions), branch, plan)
        return plan

    def _missing_bare_name(self, name: str, side: Side) -> Plan:
        return self.node(ReadClock) if name == "currenttime" else self._attribute(name, _OPPOSITE[side])

    def _column_literals(self, name: str, bare: bool) -> Plan:
        """Plan an attribute for the rows that hold a literal for it, or nothing."""
        column = self.schema[name]
        if_absent = self._missing_bare_name(name, _ROWS) if bare and column.may_be_absent else UNDEFINED
        if not column.has_literals:
            return if_absent
        literals = self.node(ReadColumn, name)
        if if_absent is UNDEFINED:
            return literals
        return self.node(Choose, self.node(IsAbsent, name), if_absent, literals)

    def _variant(self, name: str, variant: ColumnVariant) -> Plan:
        try:
            return self._inline(name, variant.template, _ROWS)
        except Unplannable as problem:
            return self._unplanned_rows(name, variant.expressions, str(problem))

    def _unplanned_rows(self, name: str, expressions: frozenset[Expr], reason: str) -> Node:
        return self.node(Unplanned, self.node(HoldsExpression, name, expressions), reason)

    def _inline(self, name: str, tree: Expr, side: Side) -> Plan:
        """Plan the expression `tree` in place of a reference to the attribute that holds it."""
        if (side, name) in self._inlining:
            raise Unplannable(f"{name} refers to itself")
        if (
            len(self._inlining) + 1 > thresholds.MAX_INLINED_REFERENCES
            or self._inlined_depth + tree.depth > thresholds.MAX_INLINED_DEPTH
        ):
            raise Unplannable("a very long chain of references")
        self._inlining.add((side, name))
        self._inlined_depth += tree.depth
        try:
            plan = self._plan_cached(tree, side)
        finally:
            self._inlining.remove((side, name))
            self._inlined_depth -= tree.depth
        if isinstance(plan, Node) and plan.draws > thresholds.MAX_PLANNED_DRAWS:
            raise Unplannable("very many calls of random()")
        return plan

    def _plan_cached(self, tree: Expr, side: Side) -> Plan:
        """Plan a part of an expression through that part's own cache. What it reads, the whole reads too."""
        cache = self._caches[side][tree]
        plan: Plan = cache.entries.get(cache.key(self.other), NOT_CACHED)
        if plan is NOT_CACHED:
            outer_reads = self._reads
            try:
                plan = self.make_and_cache(cache, _PLANNERS[type(tree)], self, tree, side)
            finally:
                outer_reads |= self._reads
                self._reads = outer_reads
        self._reads |= cache.names
        return plan

    # Columns whose expressions have many shapes.

    def _unlike_expressions(self, tree: UnlikeExpressions, side: Side) -> Plan:
        if tree not in self.programs:
            self.programs[tree] = compile_programs(tree, self.schema)
        return self._plan_programs(self.programs[tree])

    def _plan_programs(self, programs: Programs) -> Plan:
        """Plan the values that the programs need. Of the attributes that they name, the other ad has only a few."""
        values = {}
        self._reads.add(programs.other_names)
        for name, key in self.other.keys_among(programs.other_names):
            plan = self._inline(name, key, _OTHER) if isinstance(key, Expr) else value_of_key(key)
            values[programs.other_cells[name]] = plan
            if isinstance(plan, Node) and plan.draws:  # its cell would give one draw to every reference
                raise Unplannable(f"{name} may be different each time")
        for cell, part, users in programs.inputs:
            values[cell] = self._program_input(part, programs.column, users)
        plan = self.node(RunPrograms, programs, tuple(values), *values.values())
        if any(map(may_be_scoped, values.values())):
            plan = self._except_where(self.node(KernelCall, "isObject", IS_OBJECT_OPCODE, plan), plan)
        if programs.left_out:
            plan = self._except_where(self.node(HoldsExpression, programs.column, programs.left_out), plan)
        return plan

    def _program_input(self, part: Expr, column: str, users: frozenset[Expr]) -> Plan:
        """Plan a part of the expressions `users`. Whatever it cannot do must not hold up the column's other rows."""
        try:
            plan = self._plan_cached(part, _ROWS)
        except Unplannable as problem:
            return self._unplanned_rows(column, users, str(problem))
        if not isinstance(plan, Node) or not plan.fallback_rows:
            return plan
        holds = self.node(HoldsExpression, column, users)
        return self.node(NeededOnlyIn, self.node(AllOf, holds, self.node(AnyOf, *plan.fallback_rows)), plan)

    def _except_where(self, where: Node, plan: Plan) -> Node:
        return self.node(Choose, where, self.node(Unplanned, where, "more than a program can do"), plan)

    # Operators.

    def _paren(self, tree: Paren, side: Side) -> Plan:
        return _PLANNERS[type(tree.inner)](self, tree.inner, side)

    def _unary(self, tree: Unary, side: Side) -> Plan:
        operand = self._plan(tree.operand, side)
        return self.node(UnaryOp, tree.op, operand) if isinstance(operand, Node) else unary(tree.op, operand)

    def _binary(self, tree: Binary, side: Side) -> Plan:
        # This is the commonest kind of tree, so `_plan` is written out.
        op, left = tree.op, _PLANNERS[type(tree.left)](self, tree.left, side)
        if op == "?:" and not isinstance(left, Node):
            return self._plan(tree.right, side) if left is UNDEFINED else left
        right = _PLANNERS[type(tree.right)](self, tree.right, side)
        if op == "=?=" or op == "=!=":
            may_be_containers = isinstance(left, _NODE_OR_LIST) and isinstance(right, _NODE_OR_LIST)
            if may_be_containers and (may_be_scoped(left) or may_be_scoped(right)):
                return self._interpret(tree, side, is_scalar=True)
            if right is UNDEFINED and type(left) is ReadColumn:
                left = self.node(ReadTypes, left.name)
        if isinstance(left, Node) or isinstance(right, Node):
            return self.node(BinaryOp, op, left, right)
        return binary(op, left, right)

    def _logical(self, tree: Logical, side: Side) -> Plan:
        """Fold the leading constants, drop the neutral ones, and stop at one that decides the result.

        The operands before a deciding constant must stay: `x && false` is `error` where `x` is.
        """
        op, neutral = tree.op, tree.op == "&&"
        leading: Datum = neutral
        rest: list[Plan] = []
        for operand in tree.operands:
            plan = self._plan(operand, side)
            if isinstance(plan, Node):
                rest.append(plan)
                continue
            if not rest:
                leading = logical(op, leading, plan)
            elif truth(plan) is not neutral:
                rest.append(plan)
            if short_circuits(op, plan):
                break
        if not rest:
            return leading
        operands = rest if leading is neutral else [leading, *rest]
        return self.node(Truth, operands[0]) if len(operands) == 1 else self._chain(op, operands)

    def _chain(self, op: str, operands: list[Plan]) -> Plan:
        """Join operands by `&&` or `||`. They are associative, so a long run can be a shallow tree."""
        count = len(operands)
        if count == 1:
            return operands[0]
        middle = count - 1 if count <= thresholds.MAX_CHAINED_OPERANDS else count // 2
        return self.node(BinaryOp, op, self._chain(op, operands[:middle]), self._chain(op, operands[middle:]))

    def _conditional(self, tree: Expr, side: Side) -> Plan:
        test, then, otherwise = tree.children
        condition = self._plan(test, side)
        if isinstance(condition, Node):
            return self.node(Choose, condition, self._plan(then, side), self._plan(otherwise, side))
        state = truth(condition)
        return state if isinstance(state, Value) else self._plan(then if state else otherwise, side)

    def _subscript(self, tree: Subscript, side: Side) -> Plan:
        owner, index = self._side_named(tree.base, side), self._plan(tree.index, side)
        if owner is not None and isinstance(index, str):
            return self._attribute(index.lower(), owner)
        base = SCOPED if owner is not None else self._plan(tree.base, side)
        if may_be_scoped(base):
            return self._interpret(tree, side)
        if isinstance(base, Node) or isinstance(index, Node):
            return self.node(Index, base, index)
        return _constant(constant_item(base, index))

    # Calls. Each function's traits say how it is planned.

    def _call(self, tree: Call, side: Side) -> Plan:
        name = tree.name.lower()
        function = builtins.lookup(name, self.environment)
        if function is not None:
            if len(tree.args) not in function.arity:
                return ERROR
            if function.intrinsic is Intrinsic.CONDITIONAL:
                return self._conditional(tree, side)
            if function.intrinsic is Intrinsic.CLOCK:
                return self.node(ReadClock)
            if function.intrinsic is Intrinsic.COUNT_MATCHES:
                return self._count_devices(tree, side) or self._interpret(tree, side, is_scalar=True)
            if function.lazy:
                return self._interpret(tree, side)
        args = [self._plan(argument, side) for argument in tree.args]
        nodes = [arg for arg in args if isinstance(arg, Node)]
        if nodes and function is not None and function.row_kernel is not None:
            return self.node(KernelCall, name, FUNCTION_OPCODES[function.row_kernel], *args)
        if any(map(may_be_scoped, args)):
            return self._interpret(tree, side)
        if function is not None and function.volatile:
            return self._draw(function, args)
        if function is None or function.reads_environment or name in self.environment.functions:
            return self.node(EnvironmentCall, name, *args)
        if nodes:
            return self.node(FunctionCall, name, function.string_kernel, *args)
        try:
            return _constant(function.apply(args, self.environment))  # type: ignore[arg-type]
        except EvaluationError as error:
            raise Unplannable(str(error)) from None

    def _draw(self, function: Builtin, args: list[Plan]) -> Plan:
        """Plan a call of a volatile function. Only `random` with a constant, positive bound has a node."""
        bound: Any = args[0] if args else 1.0
        bound = int32(bound) if type(bound) is int else bound
        if function.intrinsic is not Intrinsic.RANDOM or type(bound) not in (int, float) or not bound > 0:
            raise Unplannable(f"{function.name.lower()}() may answer differently each time")
        self._reads.add(ALL_ATTRIBUTES)  # so that no other ad shares the draw
        return Draw(bound)

    def _count_devices(self, call: Call, side: Side) -> Node | None:
        """Plan `countMatches` over a table of devices, if its list is a column and all rows have one test."""
        test, listed = call.args
        if isinstance(test, Ref | Select):
            # Finding the test in the opposite ad would move the rest of the expression there.
            is_own = side is _OTHER and self._sole_owner(test, side) is _OTHER
            body = self._read_other(test.name.lower()) if is_own else None
        else:
            body = None if has_lifted_parts(test) else test
        if (
            body is None
            or not isinstance(listed, Ref | Select)
            or self._sole_owner(listed, side) is not _ROWS
        ):
            return None
        name = listed.name.lower()
        columns = self.devices.plan_count(body, name)
        return None if columns is None else self.node(CountDevices, body, name, columns)

    def _sole_owner(self, tree: Ref | Select, side: Side) -> Side | None:
        """Return the side on which a reference finds its attribute, if that is the same for every row."""
        name = tree.name.lower()
        if name in RESERVED_NAMES:
            return None
        if isinstance(tree, Select):
            return self._side_named(tree.base, side)
        if tree.absolute:
            return None
        if self._read_other(name) is None:
            return _ROWS
        return None if self.schema[name].exists else _OTHER

    # What only the interpreter can do.

    def _interpret(self, tree: Expr, side: Side, *, is_scalar: bool = False) -> Plan:
        """Plan a part that looks inside nested ads or lists. With `is_scalar`, its own value is neither."""
        if has_lifted_parts(tree):
            raise Unplannable("a nested ad or a list in expressions that differ from row to row")
        fragment = Fragment(tree, side)
        folded = fold_fragment(fragment, self.other.ad, self.schema, self.environment)
        if folded is None:
            return self.node(Interpret, self.node(InexactRows, fragment), is_scalar)
        self._reads |= folded.reads | {NO_OTHER_AD}
        return folded.value if is_self_contained(folded.value) else SCOPED


def _constant(value: Datum) -> Plan:
    """Return the plan for a value that has been folded."""
    if isinstance(value, str) and len(value) > thresholds.MAX_FOLDED_STRING:
        raise Unplannable("a very long string")
    return value if is_self_contained(value) else SCOPED


_NODE_OR_LIST: Final = (Node, ListValue)

_PLANNERS: Final[dict[type[Expr], Callable[[Planner, Any, Side], Plan]]] = {
    Literal: Planner._literal,
    LiftedLiteral: Planner._lifted_literal,
    UnlikeExpressions: Planner._unlike_expressions,
    Parameter: Planner._parameter,
    ListExpr: Planner._container,
    Record: Planner._container,
    Unconvertible: Planner._unconvertible,
    Ref: Planner._reference,
    LiteralRef: Planner._literal_reference,
    Select: Planner._select,
    Paren: Planner._paren,
    Unary: Planner._unary,
    Binary: Planner._binary,
    Logical: Planner._logical,
    Conditional: Planner._conditional,
    Subscript: Planner._subscript,
    Call: Planner._call,
}

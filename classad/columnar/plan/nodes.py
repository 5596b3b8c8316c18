"""The nodes of a plan, one class for each kind of operation over whole columns.

Nodes are interned by `NodeTable`, so equal work is one node and the executor computes it once. They never
change and hold no results.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Final, TypeAlias, TypeVar, TypeVarTuple

from classad import thresholds
from classad.builtins import BUILTINS, StringKernel
from classad.columnar.inputs import ALL_ATTRIBUTES, CLOCK, ENVIRONMENT, PARAMETERS, PER_ROW, VOLATILE, Side
from classad.columnar.kernels import BINARY_OPCODES, CHOOSE_OPCODE, TRUTH_OPCODE, UNARY_OPCODES, Opcode
from classad.columnar.plan.programs import Programs
from classad.columnar.plan.shapes import LiftedLiteral, Parameter
from classad.model import (
    DEFAULT_ENVIRONMENT,
    AbsTime,
    AdValue,
    Datum,
    Expr,
    ListValue,
    Ref,
    RelTime,
    binary,
    unary,
)

Fields = TypeVarTuple("Fields")
SomeNode = TypeVar("SomeNode", bound="Node")

SCOPED: Final = ListValue((Ref(""),))
"""Stands for a list or an ad whose meaning depends on the row that it is in. Only the interpreter looks inside."""

_NOTHING: Final[frozenset[Any]] = frozenset()


def is_self_contained(value: Datum) -> bool:
    """Return whether a value means the same in any row. Any other is held as `SCOPED`."""
    if isinstance(value, ListValue):
        return value.scope is None and all(
            item.depth == 1 and not isinstance(item, Ref) for item in value.items
        )
    return not isinstance(value, AdValue)


@dataclass(frozen=True, slots=True)
class Fragment:
    """A part of an expression that only the interpreter can evaluate, and the ad in which it is written."""

    tree: Expr
    side: Side


class Node:
    """An operation that gives a value for every row. These facts about it include those of its `args`:

    - `inputs`: the columns, and the names in `columnar.inputs`, on which its value depends.
    - `fallback_rows`: conditions. In a row where one is true the node's value means nothing, and the
      interpreter has to evaluate the whole expression.
    - `fragments`: what the interpreter evaluates for it. Only running those tells what they read.
    - `draws`: how often one evaluation calls `random()`. A node that does is never shared.
    - `height`: the length of the longest path from it to a leaf.
    """

    __slots__ = ("args", "draws", "fallback_rows", "fragments", "height", "inputs", "may_be_scoped")

    def __init__(self, args: tuple[Plan, ...] = (), inputs: frozenset[str] = _NOTHING) -> None:
        fallback_rows = fragments = _NOTHING
        draws = height = 0
        for arg in args:
            if isinstance(arg, Node):
                inputs = inputs | arg.inputs if inputs else arg.inputs
                draws += arg.draws
                if arg.height > height:
                    height = arg.height
                if arg.fallback_rows:
                    fallback_rows |= arg.fallback_rows
                if arg.fragments:
                    fragments |= arg.fragments
        self.args = args
        self.inputs: frozenset[str] = inputs
        self.fallback_rows: frozenset[Node] = fallback_rows
        self.fragments: frozenset[Fragment] = fragments
        self.draws: int = draws
        self.height: int = height + 1
        self.may_be_scoped = False


Plan: TypeAlias = Node | Datum
"""What planning an expression gives: a node, or a value if that is the same for all rows."""


def may_be_scoped(plan: Plan) -> bool:
    """Return whether a plan's value may be `SCOPED` in some row."""
    return plan.may_be_scoped if isinstance(plan, Node) else plan is SCOPED


# Reading the table and the environment.


class Constant(Node):
    """One value for all rows, where a whole expression has been folded."""

    __slots__ = ("value",)

    def __init__(self, value: Datum) -> None:
        super().__init__()
        self.value, self.may_be_scoped = value, value is SCOPED


class _ColumnNode(Node):
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        super().__init__(inputs=frozenset({name}))
        self.name = name


class ReadColumn(_ColumnNode):
    """A column's literals, and `undefined` in the rows that hold an expression or nothing."""

    __slots__ = ()


class ReadTypes(_ColumnNode):
    """As `ReadColumn`, but with every string empty. Where only the type matters, this saves interning them."""

    __slots__ = ()


class IsAbsent(_ColumnNode):
    """True in the rows that lack an attribute."""

    __slots__ = ()


class HoldsExpression(_ColumnNode):
    """True in the rows where an attribute is one of these expressions."""

    __slots__ = ("expressions",)

    def __init__(self, name: str, expressions: frozenset[Expr]) -> None:
        super().__init__(name)
        self.expressions = expressions


class ReadLifted(_ColumnNode):
    """The literal that each row's expression has at one place in the shape that they share."""

    __slots__ = ("literals",)

    def __init__(self, lifted: LiftedLiteral) -> None:
        super().__init__(lifted.column)
        self.literals = lifted.parts


class ReadParameter(Node):
    """A literal that differs among the other ads that share a plan."""

    __slots__ = ("parameter",)

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(inputs=frozenset({PARAMETERS}))
        self.parameter = parameter


class ReadClock(Node):
    """`time()` or `CurrentTime`."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__(inputs=frozenset({CLOCK}))


class Draw(Node):
    """`random(bound)`, drawn for each row. It is never interned, as two calls are two draws."""

    __slots__ = ("bound",)

    def __init__(self, bound: float) -> None:
        super().__init__(inputs=frozenset({VOLATILE}))
        self.bound, self.draws = bound, 1


class CountDevices(Node):
    """`countMatches(test, name)`, where the column `name` holds lists of ads of literals."""

    __slots__ = ("name", "test")

    def __init__(self, test: Expr, name: str, columns: frozenset[str]) -> None:
        super().__init__(inputs=columns | {PER_ROW})
        self.test, self.name = test, name


# Operations that kernels do.


class KernelNode(Node):
    """An operation that has a kernel."""

    __slots__ = ("opcode",)
    opcode: Opcode

    def apply(self, *values: Any) -> Datum:
        """Do the operation in Python, on values that the kernel has left undecided."""
        raise NotImplementedError


class UnaryOp(KernelNode):
    """A prefix operator."""

    __slots__ = ("op",)

    def __init__(self, op: str, operand: Plan) -> None:
        super().__init__((operand,))
        self.op, self.opcode = op, UNARY_OPCODES[op]

    def apply(self, *values: Any) -> Datum:
        return unary(self.op, *values)


class BinaryOp(KernelNode):
    """An infix operator. Both operands are computed, even those of `&&`, `||` and `?:`."""

    __slots__ = ("op",)

    def __init__(self, op: str, left: Plan, right: Plan) -> None:
        Node.__init__(self, (left, right))  # the commonest node, and `super()` is slow
        self.op, self.opcode = op, BINARY_OPCODES[op]
        if op == "?:":
            self.may_be_scoped = may_be_scoped(left) or may_be_scoped(right)

    def apply(self, *values: Any) -> Datum:
        return binary(self.op, *values)


class Truth(KernelNode):
    """A value as a logical operator sees it. It is what is left of `true && x`."""

    __slots__ = ()

    def __init__(self, operand: Plan) -> None:
        super().__init__((operand,))
        self.opcode = TRUTH_OPCODE


class Choose(KernelNode):
    """`test ? then : otherwise`."""

    __slots__ = ()

    def __init__(self, test: Node, then: Plan, otherwise: Plan) -> None:
        super().__init__((test, then, otherwise))
        self.opcode = CHOOSE_OPCODE
        self.may_be_scoped = may_be_scoped(then) or may_be_scoped(otherwise)


class KernelCall(KernelNode):
    """A call of a built-in that has a row kernel, such as `floor`."""

    __slots__ = ("name",)

    def __init__(self, name: str, opcode: Opcode, *args: Plan) -> None:
        super().__init__(args)
        self.name, self.opcode = name, opcode

    def apply(self, *values: Any) -> Datum:
        return BUILTINS[self.name].apply(values, DEFAULT_ENVIRONMENT)


class RunPrograms(Node):
    """What each row's program gives, when `cells` hold the values of `args`."""

    __slots__ = ("cells", "programs")

    def __init__(self, programs: Programs, cells: tuple[int, ...], *args: Plan) -> None:
        # Each node above this one copies its inputs, so they must be few.
        many = len(programs.columns) > thresholds.MAX_PROGRAM_COLUMNS
        super().__init__(args, frozenset({PER_ROW, *([ALL_ATTRIBUTES] if many else programs.columns)}))
        self.programs, self.cells = programs, cells


class RunProgramsForEach(Node):
    """`RunPrograms` in a plan that serves many other ads. Whoever runs it supplies each ad's arguments."""

    __slots__ = ("programs",)

    def __init__(self, programs: Programs) -> None:
        super().__init__(inputs=frozenset({PER_ROW, PARAMETERS}))
        self.programs = programs


# Operations that Python does, once for each distinct set of arguments.


class FunctionCall(Node):
    """A call of a function that has no row kernel. Its string kernel, if it has one, may serve instead."""

    __slots__ = ("name", "string_kernel")

    def __init__(self, name: str, string_kernel: StringKernel | None, *args: Plan) -> None:
        super().__init__(args)
        self.name, self.string_kernel = name, string_kernel


class EnvironmentCall(FunctionCall):
    """A call of a function that the environment defines, or that reads the environment, or that is unknown."""

    __slots__ = ()

    def __init__(self, name: str, *args: Plan) -> None:
        super().__init__(name, None, *args)
        self.inputs |= {ENVIRONMENT}


class Index(Node):
    """`base[index]`, where `base` is never `SCOPED`."""

    __slots__ = ()

    def __init__(self, base: Plan, index: Plan) -> None:
        super().__init__((base, index))


# What is left to the interpreter.


class _FragmentNode(Node):
    __slots__ = ("fragment",)

    def __init__(self, fragment: Fragment) -> None:
        super().__init__(inputs=frozenset({PER_ROW}))
        self.fragment, self.fragments = fragment, frozenset({fragment})


class InexactRows(_FragmentNode):
    """A condition: true where a fragment's value on its own may differ from its value within the whole."""

    __slots__ = ()


class Interpret(_FragmentNode):
    """A fragment's value, which the interpreter finds once for each distinct set of the values that it reads."""

    __slots__ = ()

    def __init__(self, inexact: InexactRows, is_scalar: bool) -> None:
        super().__init__(inexact.fragment)
        self.fallback_rows, self.may_be_scoped = frozenset({inexact}), not is_scalar


class Unplanned(Node):
    """Stands for what could not be planned, and makes fallback rows of those where `where` is true."""

    __slots__ = ("reason",)

    def __init__(self, where: Node | None, reason: str) -> None:
        super().__init__((where or True,))
        self.reason, self.fallback_rows = reason, frozenset({where or AllOf()})


class NeededOnlyIn(Node):
    """The value of `operand`, which only some rows use. So only those in `fallback` have to fall back for it."""

    __slots__ = ()

    def __init__(self, fallback: Node, operand: Node) -> None:
        super().__init__((operand,))
        self.fallback_rows, self.may_be_scoped = frozenset({fallback}), operand.may_be_scoped


# Conditions. They have no values, only the set of rows in which they are true.


class AllOf(Node):
    """True where all its conditions are, and so everywhere if it has none."""

    __slots__ = ()

    def __init__(self, *conditions: Node) -> None:
        super().__init__(conditions)


class AnyOf(Node):
    """True where any of its conditions is, and so nowhere if it has none."""

    __slots__ = ()

    def __init__(self, *conditions: Node) -> None:
        super().__init__(conditions)


class Implies(Node):
    """True where `condition` is, and in all the rows where `guard` is not."""

    __slots__ = ()

    def __init__(self, guard: Node, condition: Node) -> None:
        super().__init__((guard, condition))


class IsStrictlyTrue(Node):
    """True where a value is `true`, and not merely a number other than 0."""

    __slots__ = ()

    def __init__(self, operand: Node) -> None:
        super().__init__((operand,))


# Equal values of these types may still give different results, as 0.0 and -0.0 do.
_KEYED_BY_REPR: Final = frozenset({float, RelTime, AbsTime})


class NodeTable:
    """Interns nodes, so that equal work is one object."""

    def __init__(self) -> None:
        self._nodes: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def node(self, kind: Callable[[*Fields], SomeNode], *fields: *Fields) -> SomeNode:
        """Return `kind(*fields)`, or the node that an equal call returned before."""
        types = (*map(type, fields),)  # as Python holds that 1 == 1.0 == True
        key = kind, types, fields if _KEYED_BY_REPR.isdisjoint(types) else (*map(_exact, fields),)
        node: SomeNode | None = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = kind(*fields)
        return node


def _exact(field: object) -> object:
    return repr(field) if type(field) in _KEYED_BY_REPR else field

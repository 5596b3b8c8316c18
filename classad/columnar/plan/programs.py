"""Compiling a column's unlike expressions, once, into a short program for each.

Planning each of a thousand shapes against each job would cost far more than interpreting them. Programs do not
depend on the other ad, and one kernel runs them all, each on the rows that hold it.

A program works on numbered *cells*, each of which holds one value: a register, a literal, an attribute of the row,
an attribute of the other ad, or an *input*. An input is a part that no instruction can do, such as a call of
`regexp`. It is planned in the usual way, together with the like parts of the other expressions. The last two
kinds depend on the other ad, and are the programs' *arguments*.
"""

from __future__ import annotations

import enum
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad import thresholds
from classad.builtins import BUILTINS, Intrinsic
from classad.columnar.kernels import (
    BINARY_OPCODES,
    CHOOSE_OPCODE,
    FUNCTION_OPCODES,
    INSTRUCTION_FIELDS,
    UNARY_OPCODES,
)
from classad.columnar.plan.schema import ColumnSchema, TableSchema
from classad.columnar.plan.shapes import UnlikeExpressions, shape_of, with_lifted_children
from classad.model import (
    RESERVED_NAMES,
    UNDEFINED,
    Binary,
    Call,
    Conditional,
    Datum,
    Expr,
    ListExpr,
    Literal,
    Logical,
    Paren,
    Ref,
    Select,
    Unary,
    constant_value,
    is_constant_list,
    side_named,
)


class OfColumn(enum.Enum):
    """What a cell may take from a row's attribute."""

    LITERAL = enum.auto()
    IS_ABSENT = enum.auto()


RowQuestion: TypeAlias = OfColumn | Expr
"""An expression asks whether the attribute is that one."""

_LITERAL, _IS_ABSENT = OfColumn


class ProgramInput(NamedTuple):
    """A cell whose value is that of a tree, which is planned for each other ad."""

    cell: int
    tree: Expr
    users: frozenset[Expr]  # the whole expressions that read it


@dataclass(frozen=True, eq=False, kw_only=True)
class Programs:
    """The programs for one column, numbered from 1. Program 0 does nothing, and serves the rows that have none."""

    column: str
    numbers: dict[Expr, int]  # by whole expression
    instructions: NDArray[np.int32]  # program i's are those from `starts[i]` up to `starts[i + 1]`
    starts: NDArray[np.int32]
    results: NDArray[np.int32]  # the cell in which each program leaves its value
    cell_count: int
    literals: dict[int, Datum]  # by cell
    row_attributes: dict[int, tuple[str, RowQuestion]]  # by cell
    row_cells: list[list[int]]  # those that each program reads
    argument_cells: NDArray[np.int32]  # program i reads those from `argument_starts[i]` up to the next start
    argument_starts: NDArray[np.int32]
    columns: frozenset[str]  # all that are read
    other_cells: dict[str, int]  # by the attribute's name
    other_names: frozenset[str]
    inputs: list[ProgramInput]
    left_out: frozenset[Expr]  # the expressions that need an input for which there was no room


def compile_programs(unlike: UnlikeExpressions, schema: TableSchema) -> Programs:
    """Compile expressions that are written in the rows of a table with this schema."""
    return _Compiler(unlike, schema).compile()


class _Compiler:
    """Each method for a kind of tree emits its instructions, and returns the cell that then holds its value.

    It may use the registers from `register` up. They are the first cells.
    """

    def __init__(self, unlike: UnlikeExpressions, schema: TableSchema) -> None:
        self._unlike, self._schema = unlike, schema
        depth = unlike.depth + thresholds.MAX_INLINED_PER_PROGRAM * thresholds.MAX_SHAPE_DEPTH
        self._new_cells = itertools.count(2 * depth + 1)  # a level of a tree takes up to two more registers
        self._code: list[int] = []
        self._literals: dict[object, tuple[int, Datum]] = {}
        self._row_attributes: dict[tuple[str, RowQuestion], int] = defaultdict(self._new_cells.__next__)
        self._other_cells: dict[str, int] = defaultdict(self._new_cells.__next__)
        self._inputs: dict[Hashable, tuple[int, dict[Expr, Expr]]] = {}  # with each whole expression's part
        self._shapes_of_calls: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._row_count = sum(schema[unlike.column].expressions.values())
        self._undefined = self._literal(Literal(UNDEFINED), 0)
        self._neutral = {"&&": self._literal(Literal(True), 0), "||": self._literal(Literal(False), 0)}
        self._sides = {word for word in ("my", "target") if not schema[word].exists}
        # The state of the program that is being compiled.
        self._whole: Expr = unlike
        self._row_cells: set[int] = set()
        self._argument_cells: set[int] = set()
        self._inputs_used: Counter[Hashable] = Counter()
        self._inlined = 0

    def compile(self) -> Programs:
        column, parts = self._unlike.column, self._unlike.parts
        starts, results, row_cells = [0, 0], [self._undefined], [list[int]()]
        argument_cells, argument_starts = list[int](), [0, 0]
        for self._whole, part in parts.items():
            self._row_cells.clear()
            self._argument_cells.clear()
            self._inputs_used.clear()
            self._inlined = 0
            results.append(self._compile(part, 0))
            starts.append(len(self._code) // INSTRUCTION_FIELDS)
            row_cells.append([*self._row_cells])
            argument_cells += self._argument_cells
            argument_starts.append(len(argument_cells))
        inputs, dropped = sorted(self._inputs.values(), key=lambda each: -len(each[1])), []
        if len(inputs) > (room := thresholds.MAX_PROGRAM_INPUTS):
            inputs, dropped = inputs[:room], inputs[room:]
        return Programs(
            column=column,
            numbers={whole: number for number, whole in enumerate(parts, 1)},
            instructions=np.array(self._code, np.int32).reshape(-1, INSTRUCTION_FIELDS),
            starts=np.array(starts, np.int32),
            results=np.array(results, np.int32),
            cell_count=next(self._new_cells),
            literals=dict(self._literals.values()),
            row_attributes={cell: attribute for attribute, cell in self._row_attributes.items()},
            row_cells=row_cells,
            argument_cells=np.array(argument_cells, np.int32),
            argument_starts=np.array(argument_starts, np.int32),
            columns=frozenset({column, *(name for name, _ in self._row_attributes)}),
            other_cells=dict(self._other_cells),
            other_names=frozenset(self._other_cells),
            inputs=[
                ProgramInput(cell, with_lifted_children(column, users), frozenset(users))
                for cell, users in inputs
            ],
            left_out=frozenset(whole for _, users in dropped for whole in users),
        )

    def _compile(self, tree: Expr, register: int) -> int:
        while type(tree) is Paren:
            tree = tree.inner
        return _COMPILERS.get(type(tree), _Compiler._input)(self, tree, register)

    # Values.

    def _literal(self, tree: Expr, register: int) -> int:
        key = tree.label or tree  # a label is quicker to compare, but a list has none
        if key not in self._literals:
            self._literals[key] = next(self._new_cells), constant_value(tree)
        return self._literals[key][0]

    def _list(self, tree: ListExpr, register: int) -> int:
        return self._literal(tree, register) if is_constant_list(tree) else self._input(tree, register)

    def _reference(self, tree: Ref, register: int) -> int:
        name = tree.name.lower()
        if tree.absolute or name in RESERVED_NAMES:
            return self._input(tree, register)
        return self._attribute(tree, self._schema[name], register)

    def _select(self, tree: Select, register: int) -> int:
        side, name = side_named(tree.base), tree.name.lower()
        if side not in self._sides or name in RESERVED_NAMES:
            return self._input(tree, register)
        if side == "target":
            return self._of_other(name)
        return self._attribute(tree, self._schema[name], register)

    def _attribute(self, tree: Ref | Select, column: ColumnSchema, register: int) -> int:
        """Compile a reference that looks in the row first. A bare one goes on to the other ad."""
        if column.expressions and not self._should_inline(column):
            return self._input(tree, register)
        name = column.name
        cell = self._of_row(name, _LITERAL) if column.has_literals else self._undefined
        if column.may_be_absent and type(tree) is Ref:
            if column.has_literals:
                test = self._of_row(name, _IS_ABSENT)
                self._code += *CHOOSE_OPCODE, register, test, self._of_other(name), cell
            cell = register if column.has_literals else self._of_other(name)
        self._inlined += len(column.expressions)
        for expression in column.expressions:
            value = self._compile(expression, register + 1)
            self._code += *CHOOSE_OPCODE, register, self._of_row(name, expression), value, cell
            cell = register
        return cell

    def _should_inline(self, column: ColumnSchema) -> bool:
        """An attribute that many rows have is planned once, as an input. Each row may have a rare one, too."""
        return (
            self._inlined + len(column.expressions) <= thresholds.MAX_INLINED_PER_PROGRAM
            and sum(column.expressions.values()) * thresholds.MAX_SHAPES <= self._row_count
            and all(tree.depth <= thresholds.MAX_SHAPE_DEPTH for tree in column.expressions)
        )

    def _of_row(self, name: str, question: RowQuestion) -> int:
        cell = self._row_attributes[name, question]
        self._row_cells.add(cell)
        return cell

    def _of_other(self, name: str) -> int:
        self._argument_cells.add(cell := self._other_cells[name])
        return cell

    def _input(self, tree: Expr, register: int) -> int:
        """Share a cell with the parts of this shape in other expressions, or else with any call of the function."""
        kind = shape_of(tree)
        if type(tree) is Call and kind not in (shapes := self._shapes_of_calls[tree.name]):
            if len(shapes) + 1 > thresholds.MAX_SHAPES:
                kind = tree.name, len(tree.args)
            else:
                shapes.add(kind)
        self._inputs_used[kind] += 1
        key = kind, self._inputs_used[kind]
        cell, users = self._inputs.get(key) or self._inputs.setdefault(key, (next(self._new_cells), {}))
        users[self._whole] = tree
        self._argument_cells.add(cell)
        return cell

    # Operations.

    def _unary(self, tree: Unary, register: int) -> int:
        operand = self._compile(tree.operand, register)
        self._code += *UNARY_OPCODES[tree.op], register, operand, operand, 0
        return register

    def _binary(self, tree: Binary, register: int) -> int:
        left, right = self._compile(tree.left, register), self._compile(tree.right, register + 1)
        self._code += *BINARY_OPCODES[tree.op], register, left, right, 0
        return register

    def _logical(self, tree: Logical, register: int) -> int:
        """Join each operand to the result so far, and jump to the end once that is decided."""
        so_far, jumps = self._neutral[tree.op], []
        for operand in tree.operands:
            cell = self._compile(operand, register + 1)
            self._code += *BINARY_OPCODES[tree.op], register, so_far, cell, 0
            so_far = register
            jumps.append(len(self._code) - 1)
        for jump in jumps:
            self._code[jump] = len(self._code) // INSTRUCTION_FIELDS
        return register

    def _conditional(self, tree: Expr, register: int) -> int:
        cells = [self._compile(child, register + place) for place, child in enumerate(tree.children)]
        self._code += *CHOOSE_OPCODE, register, *cells
        return register

    def _call(self, tree: Call, register: int) -> int:
        function = BUILTINS.get(tree.name.lower())
        if function is not None and len(tree.args) in function.arity:
            if function.intrinsic is Intrinsic.CONDITIONAL:
                return self._conditional(tree, register)
            if function.row_kernel is not None:
                operand = self._compile(tree.args[0], register)
                self._code += *FUNCTION_OPCODES[function.row_kernel], register, operand, operand, 0
                return register
        return self._input(tree, register)


_COMPILERS: Final[dict[type[Expr], Callable[[_Compiler, Any, int], int]]] = {
    Literal: _Compiler._literal,
    ListExpr: _Compiler._list,
    Ref: _Compiler._reference,
    Select: _Compiler._select,
    Unary: _Compiler._unary,
    Binary: _Compiler._binary,
    Logical: _Compiler._logical,
    Conditional: _Compiler._conditional,
    Call: _Compiler._call,
}

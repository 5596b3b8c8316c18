"""Compiling a column's unlike expressions, once, into a short program for each.

Planning each of a thousand shapes against each job would cost far more than interpreting them. Programs do not
depend on the other ad, and one kernel runs them all, each on the rows that hold it.

A program works on numbered *cells*, each of which holds one value: a register, a literal, an attribute of the row,
an attribute of the other ad, or an *input*. An input is a part that no instruction can do, such as a call of
`regexp`. It is planned in the usual way, together with the like parts of the other expressions.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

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
from classad.columnar.plan.schema import TableSchema
from classad.columnar.plan.shapes import UnlikeExpressions, shape_of, with_lifted_children
from classad.model import (
    RESERVED_NAMES,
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

_TRUE, _FALSE = Literal(True), Literal(False)


class ProgramInput(NamedTuple):
    """A cell whose value is that of a tree, which is planned for each other ad."""

    cell: int
    tree: Expr
    users: frozenset[Expr]  # the whole expressions that read it


class RowAttribute(NamedTuple):
    """What a cell takes from the row: a column's literal, or whether the row lacks the attribute."""

    name: str
    is_absent: bool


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
    row_attributes: dict[int, RowAttribute]  # by cell
    row_cells: list[list[int]]  # those that each program reads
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
        self._cell_count = 2 * unlike.depth + 1  # a level of a tree takes up to two more registers
        self._code: list[int] = []
        self._literals: dict[Expr, int] = {}
        self._row_attributes: dict[RowAttribute, int] = {}
        self._other_cells: dict[str, int] = {}
        self._inputs: dict[Hashable, tuple[int, dict[Expr, Expr]]] = {}  # with each whole expression's part
        self._shapes_of_calls: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._sides = {word for word in ("my", "target") if not schema[word].exists}
        # The state of the program that is being compiled.
        self._whole: Expr = unlike
        self._row_cells: set[int] = set()
        self._inputs_used: Counter[Hashable] = Counter()

    def compile(self) -> Programs:
        column, parts = self._unlike.column, self._unlike.parts
        starts, results, row_cells = [0, 0], [self._literal(_FALSE, 0)], [list[int]()]
        for self._whole, part in parts.items():
            self._row_cells.clear()
            self._inputs_used.clear()
            results.append(self._compile(part, 0))
            starts.append(len(self._code) // INSTRUCTION_FIELDS)
            row_cells.append([*self._row_cells])
        inputs, dropped = sorted(self._inputs.values(), key=lambda each: -len(each[1])), []
        if len(inputs) > (room := thresholds.MAX_PROGRAM_INPUTS):
            inputs, dropped = inputs[:room], inputs[room:]
        return Programs(
            column=column,
            numbers={whole: number for number, whole in enumerate(parts, 1)},
            instructions=np.array(self._code, np.int32).reshape(-1, INSTRUCTION_FIELDS),
            starts=np.array(starts, np.int32),
            results=np.array(results, np.int32),
            cell_count=self._cell_count,
            literals={cell: constant_value(tree) for tree, cell in self._literals.items()},
            row_attributes={cell: attribute for attribute, cell in self._row_attributes.items()},
            row_cells=row_cells,
            columns=frozenset({column, *(attribute.name for attribute in self._row_attributes)}),
            other_cells=self._other_cells,
            other_names=frozenset(self._other_cells),
            inputs=[
                ProgramInput(cell, with_lifted_children(column, users), frozenset(users))
                for cell, users in inputs
            ],
            left_out=frozenset(whole for _, users in dropped for whole in users),
        )

    def _compile(self, tree: Expr, register: int) -> int:
        return _COMPILERS.get(type(tree), _Compiler._input)(self, tree, register)

    def _new_cell(self) -> int:
        self._cell_count += 1
        return self._cell_count - 1

    def _cell_for(self, key: Any, cells: dict[Any, int]) -> int:
        return cells.get(key) or cells.setdefault(key, self._new_cell())

    # Values.

    def _literal(self, tree: Expr, register: int) -> int:
        return self._cell_for(tree, self._literals)

    def _list(self, tree: ListExpr, register: int) -> int:
        return self._literal(tree, register) if is_constant_list(tree) else self._input(tree, register)

    def _reference(self, tree: Ref, register: int) -> int:
        name = tree.name.lower()
        if tree.absolute or name in RESERVED_NAMES or (column := self._schema[name]).expressions:
            return self._input(tree, register)
        if not column.exists:
            return self._cell_for(name, self._other_cells)
        own = self._row_attribute(name)
        if not column.may_be_absent:
            return own
        test, other = self._row_attribute(name, is_absent=True), self._cell_for(name, self._other_cells)
        self._code += *CHOOSE_OPCODE, register, test, other, own
        return register

    def _select(self, tree: Select, register: int) -> int:
        side, name = side_named(tree.base), tree.name.lower()
        if side not in self._sides or name in RESERVED_NAMES:
            return self._input(tree, register)
        if side == "target":
            return self._cell_for(name, self._other_cells)
        return self._input(tree, register) if self._schema[name].expressions else self._row_attribute(name)

    def _row_attribute(self, name: str, is_absent: bool = False) -> int:
        cell = self._cell_for(RowAttribute(name, is_absent), self._row_attributes)
        self._row_cells.add(cell)
        return cell

    def _input(self, tree: Expr, register: int) -> int:
        """Share a cell with the parts of this shape in other expressions, or else with any call of the function."""
        kind = shape_of(tree)
        if type(tree) is Call and kind is not tree:
            function = tree.name, len(tree.args)
            if kind not in (shapes := self._shapes_of_calls[function]):
                if len(shapes) + 1 > thresholds.MAX_SHAPES:
                    kind = function
                else:
                    shapes.add(kind)
        self._inputs_used[kind] += 1
        key = kind, self._inputs_used[kind]
        cell, users = self._inputs.get(key) or self._inputs.setdefault(key, (self._new_cell(), {}))
        users[self._whole] = tree
        return cell

    # Operations.

    def _paren(self, tree: Paren, register: int) -> int:
        return self._compile(tree.inner, register)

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
        so_far, jumps = self._literal(_TRUE if tree.op == "&&" else _FALSE, register), []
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
    Paren: _Compiler._paren,
    Unary: _Compiler._unary,
    Binary: _Compiler._binary,
    Logical: _Compiler._logical,
    Conditional: _Compiler._conditional,
    Call: _Compiler._call,
}

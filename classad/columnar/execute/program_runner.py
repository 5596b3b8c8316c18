"""Running a column's programs, each on the rows that hold its expression."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from classad.builtins import BUILTINS
from classad.columnar import kernels, tags
from classad.columnar.execute.column_reader import ColumnReader
from classad.columnar.execute.operations import apply_per_distinct, flattened
from classad.columnar.kernels import BINARY_OPCODES, FUNCTION_OPCODES, UNARY_OPCODES, Opcode
from classad.columnar.plan import SCOPED, Node, OfColumn, Programs, RunPrograms
from classad.columnar.storage import InternTable, Vector, run_bounds
from classad.columnar.tags import Bits, Codes, Tags
from classad.model import DEFAULT_ENVIRONMENT, Datum, Expr, binary, unary

_QUESTION_FIELDS: Final = 7
_NO_VECTORS: Final = np.empty((0, 0), np.uint8), np.empty((0, 0), np.int64)


class ProgramRunner:
    """Programs together with what they read of one table. It is stale once one of their `columns` changes."""

    def __init__(self, programs: Programs, columns: ColumnReader, interned: InternTable) -> None:
        self._programs, self._interned = programs, interned
        self._cells = Vector(np.zeros(programs.cell_count, np.uint8), np.zeros(programs.cell_count, np.int64))
        literals, places = interned.vector(programs.literals.values()), [*programs.literals]
        self._cells.tags[places], self._cells.bits[places] = literals.tags, literals.bits

        numbers = columns.per_expression(programs.column, programs.numbers)
        assert numbers.codes is not None
        number_of = numbers.bits.take(numbers.codes)
        self._rows = np.arange(len(number_of))
        cells_of_rows = list(map(programs.row_cells.__getitem__, number_of.tolist()))
        counts = np.fromiter(map(len, cells_of_rows), np.int64, len(cells_of_rows))
        self._load_cells = np.fromiter(itertools.chain.from_iterable(cells_of_rows), np.int32)
        self._loads = self._read_loads(self._rows.repeat(counts), columns)
        starts, ends = programs.starts, counts.cumsum()
        frames = starts[number_of], starts[number_of + 1], ends - counts, ends, programs.results[number_of]
        self._frames = np.stack(frames, axis=1).astype(np.int32)
        self._questions = np.empty((_QUESTION_FIELDS, len(number_of)), np.int64)

    def _read_loads(self, rows: NDArray[np.intp], columns: ColumnReader) -> Vector:
        """Return the attribute of the row that each load is of. No row holds any that its program does not read."""
        cells, loads = self._load_cells, Vector.empty(len(rows))
        by_cell = cells.argsort()
        for start, end in itertools.pairwise(run_bounds([cells.take(by_cell)], len(cells)).tolist()):
            places = by_cell[start:end]
            name, question = self._programs.row_attributes[cells.item(places[0])]
            if isinstance(question, Expr):
                vector = columns.per_expression(name, {question: True})
            else:
                vector = columns.literals(name) if question is OfColumn.LITERAL else columns.is_absent(name)
            assert vector.codes is not None
            codes = vector.codes.take(rows.take(places))
            loads.tags[places], loads.bits[places] = vector.tags.take(codes), vector.bits.take(codes)
        return loads

    def run(self, node: RunPrograms, vector_of: Callable[[Node], Vector]) -> Vector:
        """Return each row's result. An attribute of the other ad whose cell is given no value is `undefined`."""
        count, programs = len(self._rows), self._programs
        cell_tags, cell_bits, varying = self._cells.tags.copy(), self._cells.bits.copy(), {}
        for cell, arg in zip(node.cells, node.args, strict=True):
            if not isinstance(arg, Node):
                cell_tags[cell], cell_bits[cell] = self._interned.encode(arg)
            elif len((vector := vector_of(arg)).tags) == 1:
                cell_tags[cell], cell_bits[cell] = vector.tags[0], vector.bits[0]
            else:
                varying[cell] = flattened(vector)
        input_cells: Codes = np.fromiter(varying, np.int32, len(varying))
        result, rows, answers = Vector.empty(count), self._rows, list[Vector]()
        while asked := kernels.run_programs(
            programs.instructions,
            self._frames,
            self._load_cells,
            self._loads.tags,
            self._loads.bits,
            cell_tags,
            cell_bits,
            input_cells,
            *_stacked([*varying.values()]),
            rows,
            *_stacked(answers),
            result.tags,
            result.bits,
            self._questions,
        ):
            rows = self._answer(self._questions[:, :asked].copy(), answers, result)
        return result

    def _answer(self, questions: Bits, answers: list[Vector], result: Vector) -> Bits:
        """Do in Python what the kernel has left undecided, and add that to `answers`. Return the rows to run again.

        A row that asks about a list or an ad of its own gets that as its result, and is left to the interpreter.
        """
        rows, families, codes, left, a, right, b = questions
        integers = np.full(len(rows), tags.INTEGER, np.uint8)
        fields = (
            (integers, families),
            (integers, codes),
            (left.astype(np.uint8), a),
            (right.astype(np.uint8), b),
        )
        decided = flattened(
            apply_per_distinct(_apply, list(itertools.starmap(Vector, fields)), self._interned)
        )
        answers.append(answer := Vector.empty(len(self._rows)))
        for vector in (answer, result):
            vector.tags[rows], vector.bits[rows] = decided.tags, decided.bits
        tag, bits = self._interned.encode(SCOPED)
        pending: Bits = rows[(answer.tags[rows] != tag) | (answer.bits[rows] != bits)]
        return pending


def _stacked(vectors: Sequence[Vector]) -> tuple[Tags, Bits]:
    if not vectors:
        return _NO_VECTORS
    return np.array([vector.tags for vector in vectors]), np.array([vector.bits for vector in vectors])


def _apply(family: Any, code: Any, left: Datum, right: Datum) -> Datum:
    return SCOPED if left is SCOPED or right is SCOPED else _operations()[Opcode(family, code)](left, right)


@functools.cache
def _operations() -> dict[Opcode, Callable[[Datum, Datum], Datum]]:
    """Return each opcode's operation in Python. One with a single operand ignores the second."""
    operations: dict[Opcode, Callable[..., Datum]] = {}
    for op, opcode in BINARY_OPCODES.items():
        operations[opcode] = functools.partial(binary, op)
    for op, opcode in UNARY_OPCODES.items():
        operations[opcode] = lambda value, _, op=op: unary(op, value)
    for function in BUILTINS.values():
        if function.row_kernel is not None:
            opcode = FUNCTION_OPCODES[function.row_kernel]
            operations[opcode] = lambda value, _, apply=function.apply: apply([value], DEFAULT_ENVIRONMENT)
    return operations

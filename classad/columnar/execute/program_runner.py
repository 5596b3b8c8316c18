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
from classad.columnar.execute.program_arguments import PlacedArguments
from classad.columnar.kernels import BINARY_OPCODES, FUNCTION_OPCODES, UNARY_OPCODES, Opcode
from classad.columnar.plan import SCOPED, OfColumn, Plan, Programs, RunPrograms
from classad.columnar.storage import InternTable, Vector, run_bounds
from classad.columnar.tags import Bits, Tags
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
        bounds, ends = [number_of, number_of + 1], counts.cumsum()
        frames = (
            *programs.starts.take(bounds),
            *(ends - counts, ends),
            *programs.argument_starts.take(bounds),
            programs.results.take(number_of),
        )
        self._frames = np.stack(frames, axis=1).astype(np.int32)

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

    def run(self, node: RunPrograms, vector_of: Callable[[Plan], Vector]) -> Vector:
        """Return each row's result. An attribute of the other ad whose cell is given no value is `undefined`."""
        vectors = [flattened(vector_of(arg)) for arg in node.args]
        return self.run_for_each(PlacedArguments.of_one_ad(node.cells, vectors, self._programs.cell_count))

    def run_for_each(self, arguments: PlacedArguments) -> Vector:
        """Return the results of all the rows for the first of some ads, then those for the next, and so on."""
        programs, rows, answers = self._programs, self._rows, list[Vector]()
        result = Vector.empty(arguments.places.shape[1] * len(rows))
        questions = np.empty((len(result.tags), _QUESTION_FIELDS), np.int64)
        while asked := kernels.run_programs(
            programs.instructions,
            self._frames,
            self._cells.tags,
            self._cells.bits,
            self._load_cells,
            self._loads.tags,
            self._loads.bits,
            programs.argument_cells,
            arguments.places,
            arguments.values.tags,
            arguments.values.bits,
            rows,
            *_stacked(answers),
            result.tags,
            result.bits,
            questions,
        ):
            rows = np.unique(self._answer(questions[:asked], answers, result) % len(self._rows))
        return result

    def _answer(self, questions: Bits, answers: list[Vector], result: Vector) -> Bits:
        """Do in Python what the kernel has left undecided, and add that to `answers`. Return the pairs to run again.

        One that asks about a list or an ad of its row's own gets that as its result, and is left to the interpreter.
        """
        pairs, families, codes, left, a, right, b = questions.T.copy()
        integers = np.full(len(pairs), tags.INTEGER, np.uint8)
        fields = (
            (integers, families),
            (integers, codes),
            (left.astype(np.uint8), a),
            (right.astype(np.uint8), b),
        )
        decided = flattened(
            apply_per_distinct(_apply, list(itertools.starmap(Vector, fields)), self._interned)
        )
        answers.append(answer := Vector.empty(len(result.tags)))
        for vector in (answer, result):
            vector.tags[pairs], vector.bits[pairs] = decided.tags, decided.bits
        tag, bits = self._interned.encode(SCOPED)
        pending: Bits = pairs[(answer.tags[pairs] != tag) | (answer.bits[pairs] != bits)]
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

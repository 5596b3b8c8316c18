"""The kernel that runs a different program on each row. `plan.programs` says what a program is.

An instruction is an opcode's family and code, the cell for its result, and those of three operands. In `&&` and
`||`, the third is instead the instruction to jump to once the result is decided.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from classad.columnar.kernels import opcodes as op
from classad.columnar.kernels import rowwise
from classad.columnar.kernels.jit import inline, kernel
from classad.columnar.tags import BOOLEAN, INTEGER, UNDEFINED, Bits, Codes, Tags

_VECTOR, _VECTORS = "u1[::1], i8[::1]", "u1[:, ::1], i8[:, ::1]"


@inline
def _apply(family: int, code: int, left: int, a: int, right: int, b: int) -> rowwise.Cell:
    if family == op.COMPARE:
        if left == INTEGER and right == INTEGER:  # with constant tags, most of the code falls away
            return rowwise.compare(code, INTEGER, a, INTEGER, b)
        return rowwise.compare(code, left, a, right, b)
    if family == op.IDENTICAL:
        return rowwise.identical(code, left, a, right, b)
    if family == op.ARITHMETIC:
        return rowwise.arithmetic(code, left, a, right, b)
    if family == op.ELVIS:
        return rowwise.elvis(code, left, a, right, b)
    if family == op.UNARY:
        return rowwise.unary(code, left, a)
    if family == op.HAS_TAG:
        return rowwise.has_tag(code, left, a)
    return rowwise.bitwise(code, left, a, right, b)


@kernel(
    f"i8(i4[:, ::1], i4[:, ::1], i4[::1], {_VECTOR}, {_VECTOR}, i4[::1], {_VECTORS}, i8[::1], {_VECTORS},"
    f" {_VECTOR}, i8[:, ::1])"
)
def run_programs(
    instructions: Codes,
    frames: Codes,
    load_cells: Codes,
    load_tags: Tags,
    load_bits: Bits,
    tags: Tags,
    bits: Bits,
    input_cells: Codes,
    input_tags: Tags,
    input_bits: Bits,
    rows: Bits,
    answer_tags: Tags,
    answer_bits: Bits,
    result_tags: Tags,
    result_bits: Bits,
    questions: NDArray[np.int64],
) -> int:
    """Run the programs of `rows` on the cells `tags` and `bits`. Return how many stopped with a question.

    A row's frame is the bounds of its instructions, those of its loads, and the cell of its result. Its loads and
    its values of the inputs go into their cells first.

    Where an operation is undecided, a row takes its next answer. If it has none left, it stops, and adds a question:
    the row, the opcode, and the tags and bits of two operands.
    """
    asked = 0
    for signed_row in rows:
        row = np.uint64(signed_row)  # an unsigned index needs no test for being negative
        for load in range(frames[row, 2], frames[row, 3]):
            cell = np.uint64(load_cells[load])
            tags[cell], bits[cell] = load_tags[load], load_bits[load]
        for each in range(len(input_cells)):
            cell = np.uint64(input_cells[each])
            tags[cell], bits[cell] = input_tags[each, row], input_bits[each, row]
        step, end, answered = np.uint64(frames[row, 0]), np.uint64(frames[row, 1]), 0
        while step < end:
            family, code = int(instructions[step, 0]) + 0, int(instructions[step, 1]) + 0
            cell, first = np.uint64(instructions[step, 2]), np.uint64(instructions[step, 3])
            second, third = np.uint64(instructions[step, 4]), np.uint64(instructions[step, 5])
            left, a, right, b = int(tags[first]) + 0, bits[first], int(tags[second]) + 0, bits[second]
            step += np.uint64(1)
            if family == op.LOGICAL:  # the left operand has not decided it, or we would have jumped
                tag, value = (right, b) if right == BOOLEAN else rowwise.truth(right, b)
                if tag == BOOLEAN and value != code:
                    tag, value = left, a
                elif tag != UNDEFINED:
                    step = third
            elif family == op.CHOOSE:
                tag, value = rowwise.choose(code, left, a, right, b, int(tags[third]) + 0, bits[third])
            else:
                tag, value = _apply(family, code, left, a, right, b)
                if tag == op.UNDECIDED:
                    if answered == len(answer_tags):
                        for field, part in enumerate((signed_row, family, code, left, a, right, b)):
                            questions[field, asked] = part
                        asked += 1
                        break
                    tag, value = int(answer_tags[answered, row]) + 0, answer_bits[answered, row]
                    answered += 1
            tags[cell], bits[cell] = tag, value
        cell = np.uint64(frames[row, 4])
        result_tags[row], result_bits[row] = tags[cell], bits[cell]
    return asked

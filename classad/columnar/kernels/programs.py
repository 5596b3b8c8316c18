"""The kernel that runs a different program on each row. `plan.programs` says what a program is.

An instruction is an opcode's family and code, the cell for its result, and those of three operands. In `&&` and
`||`, the third is instead the instruction to jump to once the result is decided.
"""

from __future__ import annotations

import numpy as np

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


@inline
def _execute(
    instructions: Codes,
    start: int,
    end: int,
    tags: Tags,
    bits: Bits,
    answer_tags: Tags,
    answer_bits: Bits,
    pair: int,
) -> int:
    """Run instructions on the cells. Return the first that is undecided and has no answer, or else -1."""
    step, answered = np.uint64(start), 0  # an unsigned index needs no test for being negative
    while step < np.uint64(end):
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
                    return int(np.int64(step)) - 1
                tag, value = int(answer_tags[answered, pair]) + 0, answer_bits[answered, pair]
                answered += 1
        tags[cell], bits[cell] = tag, value
    return -1


@inline
def _ask(instruction: Codes, tags: Tags, bits: Bits, pair: int, question: Bits) -> None:
    family, code, first, second = instruction[0], instruction[1], instruction[3], instruction[4]
    question[0], question[1], question[2] = pair, family, code
    question[3], question[4], question[5], question[6] = tags[first], bits[first], tags[second], bits[second]


@kernel(
    f"i8(i4[:, ::1], i4[:, ::1], {_VECTOR}, i4[::1], {_VECTOR}, i4[::1], i8[:, ::1], {_VECTOR}, i8[::1],"
    f" {_VECTORS}, {_VECTOR}, i8[:, ::1])"
)
def run_programs(
    instructions: Codes,
    frames: Codes,
    tags: Tags,
    bits: Bits,
    load_cells: Codes,
    load_tags: Tags,
    load_bits: Bits,
    argument_cells: Codes,
    places: Bits,
    argument_tags: Tags,
    argument_bits: Bits,
    rows: Bits,
    answer_tags: Tags,
    answer_bits: Bits,
    result_tags: Tags,
    result_bits: Bits,
    questions: Bits,
) -> int:
    """Run the programs of `rows`, for each other ad, on the cells `tags` and `bits`. Return how many ask a question.

    A row's frame is the bounds of its instructions, of its loads and of its argument cells, and the cell of its
    result. `places[cell, ad]` is twice the index of an argument's value, plus 1 if each row has a value from there on.
    Results and answers are by pair, which is `ad * len(frames) + row`.

    Where an operation is undecided, a pair takes its next answer. If it has none left, it stops, and adds a question:
    the pair, the opcode, and the tags and bits of two operands.
    """
    asked = 0
    for row in rows:
        start, end, first_load, end_load, first_argument, end_argument, result = frames[row]
        for load in range(first_load, end_load):
            cell = np.uint64(load_cells[load])
            tags[cell], bits[cell] = load_tags[load], load_bits[load]
        has_result = False
        for ad in range(places.shape[1]):  # the inner loop, so that the processor learns a program's branches
            for argument in range(np.uint64(first_argument), np.uint64(end_argument)):
                cell = np.uint64(argument_cells[argument])
                place = np.uint64((places[cell, ad] >> 1) + (places[cell, ad] & 1) * row)
                has_result &= (tags[cell] == argument_tags[place]) & (bits[cell] == argument_bits[place])
                tags[cell], bits[cell] = argument_tags[place], argument_bits[place]
            pair = ad * len(frames) + row
            if not has_result:  # most ads agree in the few attributes that one program reads
                undecided = _execute(instructions, start, end, tags, bits, answer_tags, answer_bits, pair)
                has_result = undecided < 0
                if not has_result:
                    _ask(instructions[undecided], tags, bits, pair, questions[asked])
                    asked += 1
            result_tags[pair], result_bits[pair] = tags[np.uint64(result)], bits[np.uint64(result)]
    return asked

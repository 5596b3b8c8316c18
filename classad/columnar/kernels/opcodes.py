"""The operations that have kernels. The plan's nodes, the kernels and the code generator all read these tables."""

from __future__ import annotations

from typing import Final, NamedTuple

from classad.builtins import RowKernel
from classad.columnar import tags

UNDECIDED: Final = 9
"""The tag that a kernel writes where only Python can answer: for times, lists and the order of strings.

It is above all the others, so the highest tag of a result tells whether any is undecided.
"""

# The families of operations. Each is one function in `rowwise`.
COMPARE, IDENTICAL, LOGICAL, ARITHMETIC, BITWISE, ELVIS, UNARY, HAS_TAG, CHOOSE = range(9)

# The codes of COMPARE (the orderings that make it true, as bits), ARITHMETIC, BITWISE and UNARY.
LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8
ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO = range(5)
AND, OR, XOR, LEFT, RIGHT, RIGHT_IN_ZEROS = range(6)
NOT, TRUTH, PLUS, NEGATE, INVERT, TO_REAL, TO_INTEGER, FLOOR, CEILING, ROUND = range(10)


class Opcode(NamedTuple):
    """An operation that has a kernel: its family, and the code that picks it within that family."""

    family: int
    code: int = 0


INSTRUCTION_FIELDS: Final = 6
"""The length of an instruction in a program: an opcode, and four cells."""

IS_OBJECT_OPCODE: Final = Opcode(HAS_TAG, tags.OBJECT)
TRUTH_OPCODE: Final = Opcode(UNARY, TRUTH)
CHOOSE_OPCODE: Final = Opcode(CHOOSE)

UNARY_OPCODES: Final = {
    "!": Opcode(UNARY, NOT),
    "+": Opcode(UNARY, PLUS),
    "-": Opcode(UNARY, NEGATE),
    "~": Opcode(UNARY, INVERT),
}

BINARY_OPCODES: Final = {
    "<": Opcode(COMPARE, LESS),
    "<=": Opcode(COMPARE, LESS | EQUAL),
    ">": Opcode(COMPARE, GREATER),
    ">=": Opcode(COMPARE, GREATER | EQUAL),
    "==": Opcode(COMPARE, EQUAL),
    "!=": Opcode(COMPARE, LESS | GREATER | UNORDERED),
    "=?=": Opcode(IDENTICAL, 1),  # the code is the result for identical operands
    "=!=": Opcode(IDENTICAL, 0),
    "&&": Opcode(LOGICAL, 0),  # the code is the left operand that decides the result
    "||": Opcode(LOGICAL, 1),
    "?:": Opcode(ELVIS),
    "+": Opcode(ARITHMETIC, ADD),
    "-": Opcode(ARITHMETIC, SUBTRACT),
    "*": Opcode(ARITHMETIC, MULTIPLY),
    "/": Opcode(ARITHMETIC, DIVIDE),
    "%": Opcode(ARITHMETIC, MODULO),
    "&": Opcode(BITWISE, AND),
    "|": Opcode(BITWISE, OR),
    "^": Opcode(BITWISE, XOR),
    "<<": Opcode(BITWISE, LEFT),
    ">>": Opcode(BITWISE, RIGHT),
    ">>>": Opcode(BITWISE, RIGHT_IN_ZEROS),
}

FUNCTION_OPCODES: Final = {
    RowKernel.TO_REAL: Opcode(UNARY, TO_REAL),
    RowKernel.TO_INTEGER: Opcode(UNARY, TO_INTEGER),
    RowKernel.FLOOR: Opcode(UNARY, FLOOR),
    RowKernel.CEILING: Opcode(UNARY, CEILING),
    RowKernel.ROUND: Opcode(UNARY, ROUND),
    RowKernel.IS_UNDEFINED: Opcode(HAS_TAG, tags.UNDEFINED),
    RowKernel.IS_ERROR: Opcode(HAS_TAG, tags.ERROR),
    RowKernel.IS_BOOLEAN: Opcode(HAS_TAG, tags.BOOLEAN),
    RowKernel.IS_INTEGER: Opcode(HAS_TAG, tags.INTEGER),
    RowKernel.IS_REAL: Opcode(HAS_TAG, tags.REAL),
    RowKernel.IS_STRING: Opcode(HAS_TAG, tags.STRING),
}

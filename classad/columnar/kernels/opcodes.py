"""The operations that have kernels. The planner, the kernels and the generator all read this table."""

from __future__ import annotations

from typing import Final, NamedTuple

from classad.columnar import tags

UNDECIDED: Final = 9
"""The highest tag, which a kernel leaves where only Python can answer: for times, lists and the order of strings."""

COMPARE, IDENTICAL, LOGICAL, ARITHMETIC, BITWISE, FALLBACK, UNARY, HAS_TAG, CHOOSE = range(9)
ROW_FUNCTIONS: Final = (
    *("compare", "identical", "logical", "arithmetic", "bitwise", "fallback", "unary", "has_tag", "choose"),
)  # fmt: skip

LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8
ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO = range(5)
AND, OR, XOR, LEFT, RIGHT, RIGHT_IN_ZEROS = range(6)
NOT, TRUTH, PLUS, NEGATE, INVERT, TO_REAL, TO_INTEGER, FLOOR, CEILING, ROUND = range(10)


class Opcode(NamedTuple):
    """A row function, and the constant that picks its variant."""

    family: int
    code: int = 0


OPCODES: Final = {
    "<": Opcode(COMPARE, LESS),
    "<=": Opcode(COMPARE, LESS | EQUAL),
    ">": Opcode(COMPARE, GREATER),
    ">=": Opcode(COMPARE, GREATER | EQUAL),
    "==": Opcode(COMPARE, EQUAL),
    "!=": Opcode(COMPARE, LESS | GREATER | UNORDERED),
    "=?=": Opcode(IDENTICAL, 1),
    "=!=": Opcode(IDENTICAL, 0),
    "&&": Opcode(LOGICAL, 0),
    "||": Opcode(LOGICAL, 1),
    "?:": Opcode(FALLBACK),
    "choose": Opcode(CHOOSE),
    **{op: Opcode(ARITHMETIC, code) for code, op in enumerate("+-*/%")},
    **{op: Opcode(BITWISE, code) for code, op in enumerate(("&", "|", "^", "<<", ">>", ">>>"))},
    "unary !": Opcode(UNARY, NOT),
    "unary +": Opcode(UNARY, PLUS),
    "unary -": Opcode(UNARY, NEGATE),
    "unary ~": Opcode(UNARY, INVERT),
    "truth": Opcode(UNARY, TRUTH),
    "real": Opcode(UNARY, TO_REAL),
    "int": Opcode(UNARY, TO_INTEGER),
    "floor": Opcode(UNARY, FLOOR),
    "ceil": Opcode(UNARY, CEILING),
    "ceiling": Opcode(UNARY, CEILING),
    "round": Opcode(UNARY, ROUND),
    "isundefined": Opcode(HAS_TAG, tags.UNDEFINED),
    "iserror": Opcode(HAS_TAG, tags.ERROR),
    "isboolean": Opcode(HAS_TAG, tags.BOOLEAN),
    "isinteger": Opcode(HAS_TAG, tags.INTEGER),
    "isreal": Opcode(HAS_TAG, tags.REAL),
    "isstring": Opcode(HAS_TAG, tags.STRING),
}

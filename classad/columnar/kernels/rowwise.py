"""The operators on one row's tags and bits: `classad.model.operators` again, in the form that Numba compiles.

Each takes its opcode's code and then a tag and bits for each operand, as `left, a, right, b`, and returns a
tag and bits. Adding 0 to a tag makes Numba type it as a plain 64-bit integer.

The common ones do not branch on a row's values. Those are hard to predict, and a loop with no branch does
several rows with each instruction.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeAlias

import numpy as np

from classad.columnar.kernels import opcodes as op
from classad.columnar.kernels.instructions import (
    add,
    as_bits,
    as_real,
    multiply,
    quotient,
    remainder,
    select,
    shift_in_zeros,
    subtract,
)
from classad.columnar.kernels.jit import inline
from classad.columnar.kernels.opcodes import UNDECIDED
from classad.columnar.tags import BOOLEAN, ERROR, INTEGER, OBJECT, REAL, STRING, UNDEFINED
from classad.model import MAX_INTEGER, MIN_INTEGER

Cell: TypeAlias = tuple[int, int]  # one value's tag and bits


@inline
def is_number(tag: int) -> bool:
    return (tag >= BOOLEAN) & (tag <= REAL)


@inline
def real(tag: int, bits: int) -> float:
    return as_real(select(tag == REAL, bits, as_bits(float(bits))))


@inline
def nonzero(tag: int, bits: int) -> int:
    return int(select(tag == REAL, bits & MAX_INTEGER, bits) != 0)  # the mask drops the sign of -0.0


@inline
def _select_cell(test: bool, then: Cell, otherwise: Cell) -> Cell:
    return select(test, then[0], otherwise[0]), select(test, then[1], otherwise[1])


@inline
def truth(tag: int, bits: int) -> Cell:
    return _select_cell(
        is_number(tag), (BOOLEAN, nonzero(tag, bits)), (select(tag == UNDEFINED, tag, ERROR), 0)
    )


@inline
def _not_numbers(left: int, right: int) -> Cell:
    """Return the result of a strict operator whose operands are not both numbers."""
    tag = select((left == OBJECT) | (right == OBJECT), UNDECIDED, ERROR)
    tag = select((left == UNDEFINED) | (right == UNDEFINED), UNDEFINED, tag)
    return select((left == ERROR) | (right == ERROR), ERROR, tag), 0


@inline
def _order(x: float, y: float) -> int:
    return select(x < y, op.LESS, select(x == y, op.EQUAL, select(x > y, op.GREATER, op.UNORDERED)))


@inline
def compare(code: int, left: int, a: int, right: int, b: int) -> Cell:
    reals, strings = (left == REAL) | (right == REAL), (left == STRING) & (right == STRING)
    order = select(reals, _order(real(left, a), real(right, b)), _order(a, b))
    order = select(strings, select(shift_in_zeros(a ^ b, 32) == 0, op.EQUAL, op.UNORDERED), order)
    equality = (code == op.EQUAL) | (code & op.UNORDERED != 0)
    decided = is_number(left) & is_number(right) | strings & equality
    otherwise = _select_cell(strings, (UNDECIDED, 0), _not_numbers(left, right))
    return _select_cell(decided, (BOOLEAN, int(code & order != 0)), otherwise)


@inline
def identical(wanted: int, left: int, a: int, right: int, b: int) -> Cell:
    same = select(left == REAL, as_real(a) == as_real(b), a == b) & int(left == right)
    return _select_cell((left == OBJECT) & (right == OBJECT), (UNDECIDED, 0), (BOOLEAN, int(same == wanted)))


@inline
def logical(decisive: int, left: int, a: int, right: int, b: int) -> Cell:
    left, a = truth(left, a)
    right, b = truth(right, b)
    decided = (left == ERROR) | ((left == BOOLEAN) & (a == decisive))
    still_open = (left == UNDEFINED) & (right == BOOLEAN) & (b != decisive)
    return _select_cell(decided | still_open, (left, a), (right, b))


@inline
def arithmetic(code: int, left: int, a: int, right: int, b: int) -> Cell:
    x, y = real(left, a), real(right, b)
    if code == op.ADD:
        z, whole = x + y, (INTEGER + 0, add(a, b))
    elif code == op.SUBTRACT:
        z, whole = x - y, (INTEGER + 0, subtract(a, b))
    elif code == op.MULTIPLY:
        z, whole = x * y, (INTEGER + 0, multiply(a, b))
    else:
        z, whole = x / y, _divide(code, a, b)
    inexact = _select_cell((code == op.MODULO) | (z == np.inf), (ERROR, 0), (REAL, as_bits(z)))
    number = _select_cell((left == REAL) | (right == REAL), inexact, whole)
    return _select_cell(is_number(left) & is_number(right), number, _not_numbers(left, right))


@inline
def _divide(code: int, a: int, b: int) -> Cell:
    if b == 0:
        return ERROR, 0
    if b == -1:  # the processor would trap on the smallest integer
        return INTEGER, 0 if code == op.MODULO else MAX_INTEGER if a == MIN_INTEGER else -a
    return INTEGER, quotient(a, b) if code == op.DIVIDE else remainder(a, b)


@inline
def bitwise(code: int, left: int, a: int, right: int, b: int) -> Cell:
    if left != INTEGER or right != INTEGER:
        return _not_numbers(left, right)
    if code <= op.XOR:
        return INTEGER, a & b if code == op.AND else a | b if code == op.OR else a ^ b
    if code == op.LEFT:
        return INTEGER, multiply(a, 1 << (b & 63))
    if a >= 0:
        return INTEGER, a >> (b & 63)
    if code == op.RIGHT:
        return INTEGER, a >> min(max(b, 0), 63)
    return INTEGER, shift_in_zeros(a, 1) >> (subtract(b, 1) & 63)


@inline
def elvis(_: int, left: int, a: int, right: int, b: int) -> Cell:
    return _select_cell(left == UNDEFINED, (right, b), (left, a))


@inline
def _convert(code: int, tag: int, bits: int) -> Cell:
    if code == op.TO_REAL:
        return REAL, as_bits(real(tag, bits))
    if tag != REAL:
        return INTEGER, bits
    x = as_real(bits)
    if code == op.FLOOR:
        x = np.floor(x)
    elif code == op.CEILING:
        x = np.ceil(x)
    elif code == op.ROUND:
        x = np.rint(x)
    return INTEGER, int(x) if -(2.0**63) <= x < 2.0**63 else MIN_INTEGER


@inline
def unary(code: int, tag: int, bits: int) -> Cell:
    if code <= op.TRUTH:
        tag, bits = truth(tag, bits)
        return tag, bits ^ int((code == op.NOT) & (tag == BOOLEAN))
    if tag <= ERROR:
        return ERROR if code >= op.FLOOR else tag, 0
    if not is_number(tag):
        return UNDECIDED, 0
    if code >= op.TO_REAL:
        return _convert(code, tag, bits)
    if tag == BOOLEAN or (tag == REAL and code == op.INVERT):
        return ERROR, 0
    if code == op.NEGATE:
        return tag, bits ^ MIN_INTEGER if tag == REAL else subtract(0, bits)
    return tag, ~bits if code == op.INVERT else bits


@inline
def has_tag(wanted: int, tag: int, _: int) -> Cell:
    return BOOLEAN, int(tag == wanted)


@inline
def choose(_: int, test: int, t: int, then: int, a: int, otherwise: int, b: int) -> Cell:
    test, t = truth(test, t)
    return _select_cell(test == BOOLEAN, _select_cell(t != 0, (then, a), (otherwise, b)), (test, 0))


FUNCTIONS_BY_FAMILY: Final[dict[int, Callable[..., Cell]]] = {
    op.COMPARE: compare,
    op.IDENTICAL: identical,
    op.LOGICAL: logical,
    op.ARITHMETIC: arithmetic,
    op.BITWISE: bitwise,
    op.ELVIS: elvis,
    op.UNARY: unary,
    op.HAS_TAG: has_tag,
    op.CHOOSE: choose,
}

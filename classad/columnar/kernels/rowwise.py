"""The operators on one row's tags and bits: `classad.operators` again, in the form that Numba compiles."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from classad.columnar.kernels import opcodes as op
from classad.columnar.kernels.jit import inline
from classad.columnar.kernels.machine import (
    add,
    as_bits,
    as_real,
    multiply,
    quotient,
    remainder,
    shift_in_zeros,
    subtract,
)
from classad.columnar.kernels.opcodes import UNDECIDED
from classad.columnar.tags import BOOLEAN, ERROR, INTEGER, OBJECT, REAL, STRING, UNDEFINED
from classad.values import MAX_INTEGER, MIN_INTEGER

Cell: TypeAlias = tuple[int, int]


@inline
def is_number(tag: int) -> bool:
    return (tag >= BOOLEAN) & (tag <= REAL)


@inline
def real(tag: int, bits: int) -> float:
    return as_real(bits) if tag == REAL else float(bits)


@inline
def nonzero(tag: int, bits: int) -> int:
    return int((bits << (tag == REAL)) != 0)  # the shift drops the sign of -0.0


@inline
def truth(tag: int, bits: int) -> Cell:
    if is_number(tag):
        return BOOLEAN, nonzero(tag, bits)
    return UNDEFINED if tag == UNDEFINED else ERROR, 0


@inline
def _not_numbers(left: int, right: int) -> Cell:
    if left == ERROR or right == ERROR:
        return ERROR, 0
    if left == UNDEFINED or right == UNDEFINED:
        return UNDEFINED, 0
    return UNDECIDED if left == OBJECT or right == OBJECT else ERROR, 0


@inline
def compare(code: int, left: int, a: int, right: int, b: int) -> Cell:
    if is_number(left) & is_number(right):
        if (left == REAL) | (right == REAL):
            x, y = real(left, a), real(right, b)
            order = (x < y) * op.LESS + (x == y) * op.EQUAL + (x > y) * op.GREATER
            return BOOLEAN, int(code & (order or op.UNORDERED) != 0)
        return BOOLEAN, (code >> (int(a >= b) + int(a > b))) & 1
    if left == STRING and right == STRING:
        if code == op.EQUAL or code & op.UNORDERED:
            return BOOLEAN, int((a >> 32 == b >> 32) == (code == op.EQUAL))
        return UNDECIDED, 0
    return _not_numbers(left, right)


@inline
def identical(wanted: int, left: int, a: int, right: int, b: int) -> Cell:
    if (left == OBJECT) & (right == OBJECT):
        return UNDECIDED, 0
    same = as_real(a) == as_real(b) if left == REAL else a == b
    return BOOLEAN, int(int(same & (left == right)) == wanted)


@inline
def logical(decisive: int, left: int, a: int, right: int, b: int) -> Cell:
    left, a = truth(left, a)
    right, b = truth(right, b)
    if (left == ERROR) | ((left == BOOLEAN) & (a == decisive)):
        return left, a
    if (left == UNDEFINED) & (right == BOOLEAN) & (b != decisive):
        return UNDEFINED, 0
    return right, b


@inline
def arithmetic(code: int, left: int, a: int, right: int, b: int) -> Cell:
    if not is_number(left) & is_number(right):
        return _not_numbers(left, right)
    if (left == REAL) | (right == REAL):
        x, y = real(left, a), real(right, b)
        z = (
            x + y
            if code == op.ADD
            else x - y
            if code == op.SUBTRACT
            else x * y
            if code == op.MULTIPLY
            else x / y
        )
        return (ERROR, 0) if code == op.MODULO or z == np.inf else (REAL, as_bits(z))
    if code <= op.MULTIPLY:
        return INTEGER, add(a, b) if code == op.ADD else subtract(a, b) if code == op.SUBTRACT else multiply(
            a, b
        )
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
def fallback(_: int, left: int, a: int, right: int, b: int) -> Cell:
    return (right, b) if left == UNDEFINED else (left, a)


@inline
def _converted(code: int, tag: int, bits: int) -> Cell:
    if code == op.TO_REAL:
        return REAL, as_bits(real(tag, bits))
    if tag != REAL:
        return INTEGER, bits
    x = as_real(bits)
    x = (
        np.floor(x)
        if code == op.FLOOR
        else np.ceil(x)
        if code == op.CEILING
        else np.rint(x)
        if code == op.ROUND
        else x
    )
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
        return _converted(code, tag, bits)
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
    if test != BOOLEAN:
        return test, 0
    return (then, a) if t else (otherwise, b)

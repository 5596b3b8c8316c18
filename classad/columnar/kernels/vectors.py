"""Kernels over whole vectors. An operand of length 1 stands for every row."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from classad.columnar.kernels import opcodes as op
from classad.columnar.kernels import rowwise
from classad.columnar.kernels.jit import inline, kernel
from classad.columnar.kernels.machine import trailing_zeros
from classad.columnar.protocol import Numbers
from classad.columnar.tags import BOOLEAN, Bits, Codes, Tags

_VECTOR = "u1[::1], i8[::1]"
MOST_KEYS = 6


@inline
def _binary_loop(family: int, code: int, ta: Tags, a: Bits, tb: Tags, b: Bits, tags: Tags, bits: Bits) -> int:
    step_a, step_b, kinds = int(len(ta) > 1), int(len(tb) > 1), 0
    for row in range(len(tags)):
        i, j = np.uint64(row * step_a), np.uint64(row * step_b)
        left, x, right, y = int(ta[i]) + 0, a[i], int(tb[j]) + 0, b[j]
        if family == op.COMPARE:
            tag, value = rowwise.compare(code, left, x, right, y)
        elif family == op.IDENTICAL:
            tag, value = rowwise.identical(code, left, x, right, y)
        elif family == op.LOGICAL:
            tag, value = rowwise.logical(code, left, x, right, y)
        elif family == op.ARITHMETIC:
            tag, value = rowwise.arithmetic(code, left, x, right, y)
        elif family == op.BITWISE:
            tag, value = rowwise.bitwise(code, left, x, right, y)
        else:
            tag, value = rowwise.fallback(code, left, x, right, y)
        tags[row], bits[row] = tag, value
        kinds |= 1 << tag
    return kinds


@kernel(f"i8(i8, i8, {_VECTOR}, {_VECTOR}, {_VECTOR})")
def binary(family: int, code: int, ta: Tags, a: Bits, tb: Tags, b: Bits, tags: Tags, bits: Bits) -> int:
    """Like the next two, it returns a bit for each tag that it wrote. The common families get own loops."""
    if family == op.COMPARE:
        return _binary_loop(op.COMPARE, code, ta, a, tb, b, tags, bits)
    if family == op.IDENTICAL:
        return _binary_loop(op.IDENTICAL, code, ta, a, tb, b, tags, bits)
    if family == op.LOGICAL:
        return _binary_loop(op.LOGICAL, code, ta, a, tb, b, tags, bits)
    return _binary_loop(family, code, ta, a, tb, b, tags, bits)


@kernel(f"i8(i8, i8, {_VECTOR}, {_VECTOR})")
def unary(family: int, code: int, ta: Tags, a: Bits, tags: Tags, bits: Bits) -> int:
    kinds = 0
    for row in range(len(tags)):
        tag, value = int(ta[row]) + 0, a[row]
        tag, value = (
            rowwise.unary(code, tag, value) if family == op.UNARY else rowwise.has_tag(code, tag, value)
        )
        tags[row], bits[row] = tag, value
        kinds |= 1 << tag
    return kinds


@kernel(f"i8(i8, i8, {_VECTOR}, {_VECTOR}, {_VECTOR}, {_VECTOR})")
def ternary(
    _: int, code: int, tt: Tags, t: Bits, ta: Tags, a: Bits, tb: Tags, b: Bits, tags: Tags, bits: Bits
) -> int:
    step_t, step_a, step_b, kinds = int(len(tt) > 1), int(len(ta) > 1), int(len(tb) > 1), 0
    for row in range(len(tags)):
        h, i, j = np.uint64(row * step_t), np.uint64(row * step_a), np.uint64(row * step_b)
        tag, value = rowwise.choose(code, int(tt[h]) + 0, t[h], int(ta[i]) + 0, a[i], int(tb[j]) + 0, b[j])
        tags[row], bits[row] = tag, value
        kinds |= 1 << tag
    return kinds


@kernel(f"void({_VECTOR}, i4[::1], {_VECTOR})")
def spread(ta: Tags, a: Bits, codes: Codes, tags: Tags, bits: Bits) -> None:
    for row in range(len(codes)):
        code = np.uint64(codes[row])
        tags[row], bits[row] = ta[code], a[code]


@kernel(f"void({_VECTOR}, i4[::1], b1, u1[::1])")
def pack_truth(tags: Tags, bits: Bits, codes: Codes, strict: bool, packed: NDArray[np.uint8]) -> None:
    """Set a bit for each row that is true. With no `codes`, there is a tag for each row."""
    count = len(codes) or len(tags)
    true = np.zeros(len(tags) if len(codes) else 8 * len(packed), np.uint8)
    for at in range(len(tags)):
        tag = int(tags[at]) + 0
        true[at] = ((tag == BOOLEAN) if strict else rowwise.is_number(tag)) & rowwise.nonzero(tag, bits[at])
    if len(codes):
        distinct, true = true, np.zeros(8 * len(packed), np.uint8)
        for row in range(count):
            true[row] = distinct[np.uint64(codes[row])]
    words = true.view(np.uint64)
    for at in range(len(packed)):
        packed[at] = (words[at] * np.uint64(0x0102040810204080)) >> np.uint64(
            56
        )  # gathers the eight low bits


@kernel(f"void({_VECTOR}, f8, b1, f8[::1])")
def to_numbers(tags: Tags, bits: Bits, default: float, single: bool, numbers: Numbers) -> None:
    for row in range(len(tags)):
        tag = int(tags[row]) + 0
        number = rowwise.real(tag, bits[row])
        numbers[row] = (
            (np.float64(np.float32(number)) if single else number) if rowwise.is_number(tag) else default
        )


@inline
def _beats(keys: tuple[Numbers, ...], row: int, rival: int) -> bool:
    i, j = np.uint64(row), np.uint64(rival)
    for key in keys:
        if key[i] > key[j]:
            return True
        if key[i] < key[j]:
            return False
    return row < rival


@kernel(f"i8(Array(i8, 1, 'C', True), UniTuple(f8[::1], {MOST_KEYS}), i8[::1], i8)")
def best(words: Bits, keys: tuple[Numbers, ...], top: Bits, wanted: int) -> int:
    """Put the best `wanted` rows of a bit set into `top`, in order. Returns how many there are."""
    count, size = 0, 1
    while size < len(words):
        size *= 2
    # Keys often rise with the row, and then each row would displace the last. So the words come scattered.
    stride = int(size * 0.618) | 1
    for step in range(size):
        at = (size - 1 + step * stride) & (size - 1)
        word = words[at] if at < len(words) else 0
        while word:
            row, word = 64 * at + trailing_zeros(word), word & (word - 1)
            if count < wanted:
                count += 1
            elif not _beats(keys, row, top[count - 1]):
                continue
            place = count - 1
            while place and _beats(keys, row, top[place - 1]):
                top[place] = top[place - 1]
                place -= 1
            top[place] = row
    return count

"""Kernels over whole vectors, which are passed as arrays of tags and bits. The last arrays take the result.

An operand of length 1 stands for every row. The `apply_*` kernels return the highest tag that they wrote.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from classad.columnar.kernels import opcodes as op
from classad.columnar.kernels import rowwise
from classad.columnar.kernels.instructions import reals_above, reals_at, reals_below, trailing_zeros
from classad.columnar.kernels.jit import allocating, inline, kernel
from classad.columnar.tags import BOOLEAN, INTEGER, Bits, Codes, Numbers, Tags

_GATHER = np.uint64(0x0102040810204080)  # moves the low bits of eight bytes into the top one
_VECTOR = "u1[::1], i8[::1]"
_Operands = tuple[Tags, Bits, Tags, Bits, Tags, Bits]
MAX_SORT_KEYS = 6  # as many as `best_rows` has parameters for


@allocating
def _repeated(tags: Tags, bits: Bits, count: int) -> tuple[Tags, Bits]:
    """Expand a constant to `count` rows. That costs far less than a loop which cannot be vectorised."""
    if len(tags) == count:
        return tags, bits
    return np.full(count, tags[0], np.uint8), np.full(count, bits[0], np.int64)


@inline
def _highest(tags: Tags) -> int:
    highest = np.uint8(0)
    for row in range(len(tags)):
        highest = max(highest, tags[row])
    return int(highest)


@inline
def _loop(family: int, code: int, mask: int, vectors: _Operands) -> None:
    ta, a, tb, b, tags, bits = vectors
    for row in range(len(tags)):
        left, x, right, y = int(ta[row]) & mask, a[row], int(tb[row]) & mask, b[row]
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
            tag, value = rowwise.elvis(code, left, x, right, y)
        tags[row], bits[row] = tag, value


@inline
def _specialised_loop(family: int, code: int, vectors: _Operands) -> None:
    """Run `_loop`. If no tag is above `INTEGER`, the mask tells the compiler so, and most of the loop falls away."""
    if max(_highest(vectors[0]), _highest(vectors[2])) <= INTEGER:
        _loop(family, code, INTEGER, vectors)
    else:
        _loop(family, code, 0xFF, vectors)


@kernel(f"i8(i8, i8, {_VECTOR}, {_VECTOR}, {_VECTOR})")
def apply_binary(family: int, code: int, ta: Tags, a: Bits, tb: Tags, b: Bits, tags: Tags, bits: Bits) -> int:
    """Apply a binary operation. Each call below has constant arguments, and so compiles to a loop of its own."""
    vectors = (*_repeated(ta, a, len(tags)), *_repeated(tb, b, len(tags)), tags, bits)
    if family == op.COMPARE:
        _specialised_loop(op.COMPARE, code, vectors)
    elif family == op.IDENTICAL:
        _loop(op.IDENTICAL, code, 0xFF, vectors)
    elif family == op.LOGICAL:
        _specialised_loop(op.LOGICAL, code, vectors)
    elif family == op.ELVIS:
        _loop(op.ELVIS, code, 0xFF, vectors)
    elif family == op.BITWISE or code > op.MULTIPLY:
        _loop(family, code, 0xFF, vectors)
    elif code == op.ADD:
        _specialised_loop(op.ARITHMETIC, op.ADD, vectors)
    elif code == op.SUBTRACT:
        _specialised_loop(op.ARITHMETIC, op.SUBTRACT, vectors)
    else:
        _specialised_loop(op.ARITHMETIC, op.MULTIPLY, vectors)
    return _highest(tags)


@kernel(f"i8(i8, i8, {_VECTOR}, {_VECTOR})")
def apply_unary(family: int, code: int, ta: Tags, a: Bits, tags: Tags, bits: Bits) -> int:
    for row in range(len(tags)):
        tag, value = int(ta[row]) + 0, a[row]
        tags[row], bits[row] = (
            rowwise.unary(code, tag, value) if family == op.UNARY else rowwise.has_tag(code, tag, value)
        )
    return _highest(tags)


@kernel(f"i8(i8, i8, {_VECTOR}, {_VECTOR}, {_VECTOR}, {_VECTOR})")
def apply_ternary(
    _: int, code: int, tt: Tags, t: Bits, ta: Tags, a: Bits, tb: Tags, b: Bits, tags: Tags, bits: Bits
) -> int:
    tt, t = _repeated(tt, t, len(tags))
    (ta, a), (tb, b) = _repeated(ta, a, len(tags)), _repeated(tb, b, len(tags))
    for row in range(len(tags)):
        test, then, otherwise = int(tt[row]) + 0, int(ta[row]) + 0, int(tb[row]) + 0
        tags[row], bits[row] = rowwise.choose(code, test, t[row], then, a[row], otherwise, b[row])
    return _highest(tags)


@kernel(f"void({_VECTOR}, i4[::1], {_VECTOR})")
def expand_codes(ta: Tags, a: Bits, codes: Codes, tags: Tags, bits: Bits) -> None:
    """Write the value of each row's code."""
    for row in range(len(codes)):
        code = np.uint64(codes[row])
        tags[row], bits[row] = ta[code], a[code]


@inline
def _pack(words: NDArray[np.uint64], packed: NDArray[np.uint8]) -> None:
    for at in range(len(packed)):
        packed[at] = (words[at] * _GATHER) >> np.uint64(56)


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
    _pack(true.view(np.uint64), packed)


@kernel("void(i8, f8[::1], f8, u1[::1])")
def pack_comparison(code: int, numbers: Numbers, bound: float, packed: NDArray[np.uint8]) -> None:
    """Set a bit for each number for which the comparison with `bound` is true. It never is for NaN."""
    less, equal, greater = code & op.LESS != 0, code & op.EQUAL != 0, code & op.GREATER != 0
    whole = len(numbers) // 64
    words = packed[: 8 * whole].view(np.int64)
    for at in range(whole):
        words[at] = (
            (reals_below(numbers, 64 * at, bound) if less else 0)
            | (reals_at(numbers, 64 * at, bound) if equal else 0)
            | (reals_above(numbers, 64 * at, bound) if greater else 0)
        )
    packed[8 * whole :] = 0
    for row in range(64 * whole, len(numbers)):
        number = numbers[row]
        true = (less & (number < bound)) | (equal & (number == bound)) | (greater & (number > bound))
        packed[row >> 3] |= true << (row & 7)


@kernel(f"void({_VECTOR}, f8, b1, f8[::1])")
def to_numbers(tags: Tags, bits: Bits, default: float, single: bool, numbers: Numbers) -> None:
    """Write each value as a real, rounded to single precision if `single`, or `default` if it is no number."""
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


@kernel(f"i8(i8[::1], i8[::1], i8{', f8[::1]' * MAX_SORT_KEYS})")
def best_rows(
    words: Bits,
    top: Bits,
    wanted: int,
    a: Numbers,
    b: Numbers,
    c: Numbers,
    d: Numbers,
    e: Numbers,
    f: Numbers,
) -> int:
    """Put the best `wanted` rows of a bit set, by six keys, into `top`. Return how many there are."""
    keys = a, b, c, d, e, f  # Numba would take longer to accept them as a tuple than this takes to run
    count, size = 0, 1
    while size < len(words):
        size *= 2
    # Keys often rise with the row, and then each row would displace the last. So visit the words out of order.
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

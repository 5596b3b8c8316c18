"""Kernels over many sets of rows at once. Each set is a line of a two-dimensional array."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from classad.columnar.kernels.jit import kernel
from classad.columnar.kernels.vectors import pack_comparison, pack_truth
from classad.columnar.tags import Bits, Codes, Numbers, Tags


@kernel("void(u1[::1], i8[::1], i4[::1], b1, u1[:, ::1])")
def pack_truths(tags: Tags, bits: Bits, codes: Codes, strict: bool, packed: NDArray[np.uint8]) -> None:
    """Do `pack_truth` for each line of `packed`, on as many equal parts of a vector."""
    width = len(tags) // len(packed)
    for line in range(len(packed)):
        start, end = line * width, (line + 1) * width
        pack_truth(tags[start:end], bits[start:end], codes, strict, packed[line])


@kernel("void(i8, f8[::1], f8[::1], u1[:, ::1])")
def pack_comparisons(code: int, numbers: Numbers, bounds: Numbers, packed: NDArray[np.uint8]) -> None:
    """Do `pack_comparison` with each of the bounds."""
    for line in range(len(packed)):
        pack_comparison(code, numbers, bounds[line], packed[line])


@kernel("void(i8[:, ::1], i8[::1], i8[:, ::1], i8[::1])")
def intersect_lines(sets: Bits, lines: NDArray[np.intp], others: Bits, other_lines: NDArray[np.intp]) -> None:
    """Intersect each of the `lines` of `sets` with its line of `others`."""
    for at in range(len(lines)):
        words, other = sets[lines[at]], others[other_lines[at]]
        for word in range(len(words)):
            words[word] &= other[word]

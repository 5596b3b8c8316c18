"""Applying an operation to vectors: by a kernel, or by calling Python once for each distinct set of values."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from classad.columnar.kernels import UNDECIDED, apply_binary, apply_ternary, apply_unary, expand_codes
from classad.columnar.plan import KernelNode
from classad.columnar.storage import InternTable, Vector, group_rows
from classad.columnar.tags import Codes
from classad.model import Datum


def flattened(vector: Vector) -> Vector:
    """Return the vector without codes: with a value for each row, or one for all."""
    if vector.codes is None:
        return vector
    if len(vector.tags) == 1:
        return Vector(vector.tags, vector.bits)
    result = vector.flat
    if result is None:
        result = vector.flat = Vector.empty(len(vector.codes))
        expand_codes(vector.tags, vector.bits, vector.codes, result.tags, result.bits)
    return result


def _aligned(operands: Sequence[Vector]) -> tuple[Sequence[Vector], Codes | None, int]:
    """Return operands that are constant or of one length, the codes that they share if any, and that length."""
    varying = [operand for operand in operands if len(operand.tags) != 1]
    if not varying:
        return operands, None, 1
    first = varying[0]
    for operand in varying[1:]:
        if operand.codes is not first.codes or len(operand.tags) != len(first.tags):
            row_count = len(first.tags if first.codes is None else first.codes)
            return [flattened(operand) for operand in operands], None, row_count
    return operands, first.codes, len(first.tags)


def apply_kernel(node: KernelNode, operands: Sequence[Vector], interned: InternTable) -> Vector:
    """Run a node's kernel, and let Python fill in whatever that leaves undecided."""
    operands, codes, length = _aligned(operands)
    result = Vector.empty(length, codes)
    arrays = [array for operand in operands for array in (operand.tags, operand.bits)]
    arity = len(operands)
    kernel: Callable[..., int] = apply_binary if arity == 2 else apply_unary if arity == 1 else apply_ternary
    if kernel(*node.opcode, *arrays, result.tags, result.bits) == UNDECIDED:
        places = (result.tags == UNDECIDED).nonzero()[0]
        parts = [v if len(v.tags) == 1 else Vector(v.tags[places], v.bits[places]) for v in operands]
        decided = flattened(apply_per_distinct(node.apply, parts, interned))
        result.tags[places], result.bits[places] = decided.tags, decided.bits
    return result


def apply_per_distinct(
    function: Callable[..., Datum], operands: Sequence[Vector], interned: InternTable
) -> Vector:
    """Call a Python function once for each distinct combination of the operands' values."""
    varying = [operand for operand in operands if len(operand.tags) != 1]
    if not varying:
        return interned.vector([function(*(interned.values(v.tags, v.bits)[0] for v in operands))])
    shared = varying[0].codes
    if shared is not None and all(v.codes is shared and len(v.tags) == len(varying[0].tags) for v in varying):
        # Work on the codes' values. They may still repeat, if they came from an earlier operation.
        operands = [Vector(v.tags, v.bits) for v in operands]
        result = flattened(apply_per_distinct(function, operands, interned))
        return Vector(result.tags, result.bits, shared)
    keys = [array for operand in varying for array in _grouping_keys(operand)]
    groups, firsts = group_rows(keys, len(keys[0]))
    arguments = []
    for operand in operands:
        if len(operand.tags) == 1:
            places = np.zeros_like(firsts)
        else:
            places = firsts if operand.codes is None else operand.codes[firsts].astype(np.intp)
        arguments.append(interned.values(operand.tags[places], operand.bits[places]))
    return interned.vector(map(function, *arguments), groups.astype(np.int32))


def _grouping_keys(vector: Vector) -> list[Codes]:
    """Return arrays of small numbers that are equal only in rows where the vector's values are."""
    if vector.codes is not None and 4 * len(vector.tags) < len(vector.codes):
        return [vector.codes]
    keys = [vector.tags.astype(np.int32), np.unique(vector.bits, return_inverse=True)[1].astype(np.int32)]
    return keys if vector.codes is None else [array[vector.codes] for array in keys]

"""Applying an operation to vectors: by a kernel where there is one, and else once per distinct value."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Final

import numpy as np

from classad.builtins import BUILTINS
from classad.columnar.kernels import vectors as kernels
from classad.columnar.kernels.opcodes import OPCODES, UNDECIDED
from classad.columnar.storage.grouping import group_rows
from classad.columnar.storage.vector import Heap, Vector
from classad.columnar.tags import Codes
from classad.model import DEFAULT_ENVIRONMENT, Datum, binary, unary

_KERNELS: Final[dict[int, Callable[..., int]]] = {1: kernels.unary, 2: kernels.binary, 3: kernels.ternary}


def flat(vector: Vector) -> Vector:
    """With a value for each row, or one for all."""
    if vector.codes is None:
        return vector
    if len(vector.tags) == 1:
        return Vector(vector.tags, vector.bits)
    result = vector.flat
    if result is None:
        result = vector.flat = Vector.empty(len(vector.codes))
        kernels.spread(vector.tags, vector.bits, vector.codes, result.tags, result.bits)
    return result


def aligned(operands: Sequence[Vector]) -> tuple[Sequence[Vector], Codes | None, int]:
    """Operands of one length, or of length 1; the codes that they share, if they do; and that length."""
    varying = [operand for operand in operands if len(operand.tags) != 1]
    if not varying:
        return operands, None, 1
    first = varying[0]
    for operand in varying[1:]:
        if operand.codes is not first.codes or len(operand.tags) != len(first.tags):
            return (
                [flat(operand) for operand in operands],
                None,
                len(first.tags if first.codes is None else first.codes),
            )
    return operands, first.codes, len(first.tags)


def operate(op: str, operands: Sequence[Vector], heap: Heap) -> Vector:
    operands, codes, length = aligned(operands)
    result = Vector.empty(length, codes)
    arrays = [array for operand in operands for array in (operand.tags, operand.bits)]
    if _KERNELS[len(operands)](*OPCODES[op], *arrays, result.tags, result.bits) == UNDECIDED:
        return _settle(result, _in_python(op), operands, heap)
    return result


def _in_python(op: str) -> Callable[..., Datum]:
    if op in BUILTINS:
        return lambda *values: BUILTINS[op].apply(values, DEFAULT_ENVIRONMENT)
    return functools.partial(unary, op[-1]) if op.startswith("unary") else functools.partial(binary, op)


def _settle(result: Vector, function: Callable[..., Datum], operands: Sequence[Vector], heap: Heap) -> Vector:
    """Fill in the places of `result` that are undecided. The operands are aligned with it."""
    places = (result.tags == UNDECIDED).nonzero()[0]
    parts = [v if len(v.tags) == 1 else Vector(v.tags[places], v.bits[places]) for v in operands]
    settled = flat(per_distinct(function, parts, heap))
    result.tags[places], result.bits[places] = settled.tags, settled.bits
    return result


def _small_numbers(vector: Vector) -> list[Codes]:
    """Arrays that agree in just the rows where the vector's values do."""
    if vector.codes is not None and 4 * len(vector.tags) < len(vector.codes):
        return [vector.codes]
    numbered = [vector.tags.astype(np.int32), np.unique(vector.bits, return_inverse=True)[1].astype(np.int32)]
    return numbered if vector.codes is None else [array[vector.codes] for array in numbered]


def per_distinct(function: Callable[..., Datum], operands: Sequence[Vector], heap: Heap) -> Vector:
    varying = [operand for operand in operands if len(operand.tags) != 1]
    if not varying:
        return heap.vector([function(*(heap.values(v.tags, v.bits)[0] for v in operands))])
    shared = varying[0].codes
    if shared is not None and all(v.codes is shared and len(v.tags) == len(varying[0].tags) for v in varying):
        # Work on the dictionary; it may repeat values, if it came from an earlier operation.
        operands = [Vector(v.tags, v.bits) for v in operands]
        result = flat(per_distinct(function, operands, heap))
        return Vector(result.tags, result.bits, shared)
    numbered = [array for operand in varying for array in _small_numbers(operand)]
    classes, firsts = group_rows(numbered, len(numbered[0]))
    columns = []
    for operand in operands:
        places = np.zeros_like(firsts) if len(operand.tags) == 1 else firsts
        if operand.codes is not None and len(operand.tags) != 1:
            places = operand.codes[places].astype(np.intp)
        columns.append(heap.values(operand.tags[places], operand.bits[places]))
    return heap.vector(map(function, *columns), classes.astype(np.int32))

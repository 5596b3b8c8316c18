"""Generating, compiling and loading a fused kernel: one loop over the rows for several operations.

The generated source holds only our own names and small integers. Columns and literals are its arguments, so
nothing from an ad is ever run as code, and plans that differ only in those share one kernel.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

from classad._support import read_cached
from classad.columnar.kernels import rowwise
from classad.columnar.kernels.jit import cached_name, kernel
from classad.columnar.kernels.opcodes import UNDECIDED, Opcode


class FusedStep(NamedTuple):
    """One operation of a fused kernel. An operand from 0 up is an earlier step; one from -1 down is an input."""

    opcode: Opcode
    operands: tuple[int, ...]


class KernelShape(NamedTuple):
    """All that decides a fused kernel's code. `varying` says for each input whether it differs from row to row."""

    steps: tuple[FusedStep, ...]
    varying: tuple[bool, ...]


def is_on_disk(shape: KernelShape) -> bool:
    """Return whether the kernel was compiled before, so that it has only to be loaded."""
    return read_cached(cached_name(f"{_module_name(shape)}.fused", _signature(shape))) is not None


def load_fused_kernel(shape: KernelShape) -> Callable[..., int]:
    """Return the kernel for a shape, compiling it if no earlier run has.

    It takes the tags and bits of each input and then of the result, and returns nonzero if any step was
    undecided in any row.
    """
    name = _module_name(shape)
    module = sys.modules[name] = ModuleType(name)  # Numba looks for it there when it loads the code
    exec(compile(_source(shape), f"<{name}>", "exec"), vars(module))
    fused: Callable[..., int] = module.fused
    return fused


def _module_name(shape: KernelShape) -> str:
    return f"classad_fused_{hashlib.sha256(_source(shape).encode()).hexdigest()[:24]}"


def _signature(shape: KernelShape) -> str:
    return f"i8({', '.join(['u1[::1], i8[::1]'] * (len(shape.varying) + 1))})"


def _variables(operand: int) -> str:
    """Return the names of the two variables that hold an operand's tag and bits."""
    return f"t{operand}, b{operand}" if operand >= 0 else f"in_t{-operand}, in_b{-operand}"


def _source(shape: KernelShape) -> str:
    parameters: list[str] = []
    before_loop: list[str] = []
    in_loop: list[str] = []
    for number, varies in enumerate(shape.varying, 1):
        parameters.append(f"tags{number}, bits{number}")
        row = "row" if varies else "0"
        read = f"{_variables(-number)} = int(tags{number}[{row}]) + 0, bits{number}[{row}]"
        (in_loop if varies else before_loop).append(read)
    for number, (opcode, operands) in enumerate(shape.steps):
        function = rowwise.FUNCTIONS_BY_FAMILY[opcode.family].__name__
        arguments = ", ".join(map(_variables, operands))
        in_loop.append(f"{_variables(number)} = rowwise.{function}({opcode.code}, {arguments})")
    undecided = " | ".join(f"(t{number} == {UNDECIDED})" for number in range(len(shape.steps)))
    lines = [
        f"import {rowwise.__name__} as rowwise",
        f"from {kernel.__module__} import {kernel.__name__} as kernel",
        f'@kernel("{_signature(shape)}", quietly=True)',
        f"def fused({', '.join(parameters)}, tags, bits):",
        "    undecided = 0",
        *(f"    {line}" for line in before_loop),
        "    for row in range(len(tags)):",
        *(f"        {line}" for line in in_loop),
        f"        tags[row], bits[row] = {_variables(len(shape.steps) - 1)}",
        f"        undecided |= int({undecided})",
        "    return undecided",
    ]
    return "\n".join(lines) + "\n"

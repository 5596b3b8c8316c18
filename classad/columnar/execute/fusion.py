"""One generated kernel for a whole shape of plan, made once running it step by step has cost as much.

The generated source holds only our own names and small integers. Columns and literals are its arguments.
"""

from __future__ import annotations

import hashlib
import importlib.util
import math
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal, TypeAlias

from cachetools import LRUCache

from classad._support import replacing
from classad.columnar.execute.operations import flat
from classad.columnar.kernels.jit import machine_code_folder
from classad.columnar.kernels.opcodes import OPCODES, ROW_FUNCTIONS, UNDECIDED, Opcode
from classad.columnar.plan.nodes import Node, Plan
from classad.columnar.storage.vector import Vector

Fusion: TypeAlias = Literal["auto", "always", "never"]
# Each step names its operands: from 0 up an earlier step, from -1 down a leaf. A leaf varies by row or not.
Steps: TypeAlias = tuple[tuple[Opcode, tuple[int, ...]], ...]
Shape: TypeAlias = tuple[Steps, tuple[bool, ...]]

FEWEST_ROWS: Final = 2000
_FEWEST_ROW_STEPS: Final = 40_000  # below this, finding the shape costs more than a kernel could save
_MOST_STEPS: Final = 24
# In seconds, as measured on a small cloud machine.
_SAVED_PER_ROW_AND_STEP: Final = 1.5e-9
_TO_COMPILE, _TO_COMPILE_PER_STEP, _TO_LOAD = 0.5, 0.05, 0.01


@dataclass(slots=True)
class _Candidate:
    spent: float = 0.0  # what a kernel would have saved so far
    cost: float | None = None
    kernel: Callable[..., int] | None = None
    useless: bool = False


_candidates: LRUCache[Shape, _Candidate] = LRUCache(1024)
_lock = threading.Lock()


def fused(node: Node, vector_of: Callable[[Plan], Vector], count: int, fusion: Fusion) -> Vector | None:
    """The node's values, or None if it is to be run step by step."""
    eager = fusion == "always"
    slight = count < FEWEST_ROWS or count * (node.weight - 1) < _FEWEST_ROW_STEPS or len(node.inputs) < 2
    if not eager and (fusion == "never" or slight):
        return None
    steps, leaves = _region(node, eager)
    if len(steps) < 2:
        return None
    operands = [vector_of(leaf) for leaf in leaves]
    candidate = _candidate((steps, tuple(len(v.tags) != 1 for v in operands)), count, eager)
    if candidate.kernel is None or (candidate.useless and not eager):
        return None
    result = Vector.empty(count)
    arrays = [array for operand in map(flat, operands) for array in (operand.tags, operand.bits)]
    candidate.useless = candidate.kernel(*arrays, result.tags, result.bits) != 0
    return None if candidate.useless else result


def _region(root: Node, eager: bool) -> tuple[Steps, list[Plan]]:
    """Work on one column is left out, since that is done once for each distinct value and not each row."""
    steps: list[tuple[Opcode, tuple[int, ...]]] = []
    leaves: list[Plan] = []
    placed: dict[Node, int] = {}
    room = _MOST_STEPS

    def place(plan: Plan) -> int:
        nonlocal room
        if isinstance(plan, Node) and plan in placed:
            return placed[plan]
        fits = isinstance(plan, Node) and plan.op in OPCODES and plan.vector is None and room > 0
        if isinstance(plan, Node) and fits and (eager or len(plan.inputs) > 1):
            room -= 1
            steps.append((OPCODES[plan.op], tuple([place(arg) for arg in plan.args])))
            number = len(steps) - 1
        else:
            leaves.append(plan)
            number = -len(leaves)
        if isinstance(plan, Node):
            placed[plan] = number
        return number

    place(root)
    return tuple(steps), leaves


def _candidate(shape: Shape, count: int, eager: bool) -> _Candidate:
    with _lock:
        candidate = _candidates.get(shape) or _candidates.setdefault(shape, _Candidate())
        candidate.spent += _SAVED_PER_ROW_AND_STEP * count * len(shape[0])
        if candidate.cost is None and candidate.spent > _TO_LOAD:
            compiling = _TO_COMPILE + _TO_COMPILE_PER_STEP * len(shape[0])
            candidate.cost = _TO_LOAD if _path(shape).exists() else compiling
        if candidate.kernel is None and (eager or candidate.spent > (candidate.cost or math.inf)):
            candidate.kernel = _load(shape)
        return candidate


def _path(shape: Shape) -> Path:
    return machine_code_folder() / f"fused_{hashlib.sha256(source_of(shape).encode()).hexdigest()[:24]}.py"


def _load(shape: Shape) -> Callable[..., int]:
    path = _path(shape)
    if not path.exists():  # Numba's cache goes by the file's time, so it is never written twice
        with replacing(path) as file:
            file.write(source_of(shape).encode())
    spec = importlib.util.spec_from_file_location(f"classad_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    kernel: Callable[..., int] = module.fused
    return kernel


def source_of(shape: Shape) -> str:
    steps, varying = shape

    def cell(number: int) -> str:
        return f"t{number}, b{number}" if number >= 0 else f"lt{-number}, lb{-number}"

    reads = [
        (varies, f"{cell(-leaf)} = int(tags{leaf}[{at}]) + 0, bits{leaf}[{at}]")
        for leaf, varies in enumerate(varying, 1)
        for at in ["row" if varies else "0"]
    ]
    work = [
        f"{cell(number)} = rowwise.{ROW_FUNCTIONS[family]}({code}, {', '.join(map(cell, args))})"
        for number, ((family, code), args) in enumerate(steps)
    ]
    last, parameters = len(steps) - 1, [f"tags{leaf}, bits{leaf}" for leaf in range(1, len(varying) + 1)]
    undecided = " | ".join(f"(t{number} == {UNDECIDED})" for number in range(len(steps)))
    lines = [
        "from classad.columnar.kernels import rowwise",
        "from classad.columnar.kernels.jit import kernel",
        f'@kernel("i8({", ".join(["u1[::1], i8[::1]"] * (len(varying) + 1))})", quietly=True)',
        f"def fused({', '.join(parameters)}, tags, bits):",
        "    undecided = 0",
        *(f"    {read}" for varies, read in reads if not varies),
        "    for row in range(len(tags)):",
        *(f"        {read}" for varies, read in reads if varies),
        *(f"        {line}" for line in work),
        f"        tags[row], bits[row] = {cell(last)}",
        f"        undecided |= int({undecided})",
        "    return undecided",
    ]
    return "\n".join(lines) + "\n"

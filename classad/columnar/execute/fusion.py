"""Running several operations of a plan as one fused kernel, once that is worth the time to compile it.

Each shape of plan keeps count of the time that a fused kernel would have saved. It gets its kernel when that
count passes the cost of compiling, so fusion never costs much more than it saves.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Literal, TypeAlias

from cachetools import LRUCache

from classad import thresholds
from classad._support import KERNEL_LOCK, STATE_LOCK
from classad.columnar.execute.operations import flattened
from classad.columnar.kernels import FusedStep, KernelShape, is_on_disk, load_fused_kernel
from classad.columnar.plan import KernelNode, Node, Plan
from classad.columnar.storage import Vector

Fusion: TypeAlias = Literal["auto", "always", "never"]


@dataclass(slots=True)
class _ShapeAccount:
    """What is known of one shape of plan, for all the tables and threads of the process."""

    seconds_forgone: float = 0.0  # what its kernel would have saved so far
    seconds_to_get: float | None = None  # what compiling or loading it would take, once that has been asked
    kernel: Callable[..., int] | None = None
    left_undecided: bool = False  # if so, the plan has to be run step by step after all


_accounts: LRUCache[KernelShape, _ShapeAccount] = LRUCache(maxsize=1024)


def run_fused(
    node: KernelNode,
    vector_of: Callable[[Plan], Vector],
    cached: Container[object],
    row_count: int,
    fusion: Fusion,
) -> Vector | None:
    """Return the node's values, or None if it is to be run step by step. `cached` nodes are not run again."""
    always = fusion == "always"
    if not always and (
        fusion == "never"
        or row_count < thresholds.MIN_FUSED_ROWS
        or row_count * (node.height - 1) < thresholds.MIN_FUSED_ROW_STEPS
        or len(node.inputs) < 2
    ):
        return None
    steps, inputs = _fusable_region(node, cached, always)
    if len(steps) < 2:
        return None
    operands = [vector_of(plan) for plan in inputs]
    account = _charge(KernelShape(steps, tuple(len(v.tags) != 1 for v in operands)), row_count, always)
    if account.kernel is None or (account.left_undecided and not always):
        return None
    result = Vector.empty(row_count)
    arrays = [array for operand in map(flattened, operands) for array in (operand.tags, operand.bits)]
    undecided = account.left_undecided = account.kernel(*arrays, result.tags, result.bits) != 0
    return None if undecided else result


def _fusable_region(
    root: KernelNode, cached: Container[object], always: bool
) -> tuple[tuple[FusedStep, ...], list[Plan]]:
    """Return the steps from `root` down that one kernel can do, and the plans that are their inputs.

    Work on a single column is left out, since that is done once for each distinct value and not for each row.
    """
    steps: list[FusedStep] = []
    inputs: list[Plan] = []
    numbers: dict[Node, int] = {}
    step_count = 0

    def number_of(plan: Plan) -> int:
        nonlocal step_count
        if isinstance(plan, Node) and plan in numbers:
            return numbers[plan]
        if (
            isinstance(plan, KernelNode)
            and (always or len(plan.inputs) > 1)
            and plan not in cached
            and step_count + 1 <= thresholds.MAX_FUSED_STEPS
        ):
            step_count += 1
            steps.append(FusedStep(plan.opcode, tuple([number_of(arg) for arg in plan.args])))
            number = len(steps) - 1
        else:
            inputs.append(plan)
            number = -len(inputs)
        if isinstance(plan, Node):
            numbers[plan] = number
        return number

    number_of(root)
    cached = ()  # `number_of` refers to itself, and would keep those vectors until the garbage collector ran
    return tuple(steps), inputs


def _charge(shape: KernelShape, row_count: int, always: bool) -> _ShapeAccount:
    """Add one run to a shape's account, and get its kernel if the account now pays for that."""
    with STATE_LOCK:
        account = _accounts.get(shape) or _accounts.setdefault(shape, _ShapeAccount())
        account.seconds_forgone += thresholds.FUSION_SECONDS_SAVED_PER_ROW_STEP * row_count * len(shape.steps)
    if account.seconds_to_get is None and account.seconds_forgone > thresholds.FUSION_SECONDS_TO_LOAD:
        account.seconds_to_get = _seconds_to_get(shape)
    pays = account.seconds_to_get is not None and account.seconds_forgone > account.seconds_to_get
    if account.kernel is None and (always or pays):
        with KERNEL_LOCK:
            account.kernel = account.kernel or load_fused_kernel(shape)
    return account


def _seconds_to_get(shape: KernelShape) -> float:
    if is_on_disk(shape):
        return thresholds.FUSION_SECONDS_TO_LOAD
    return thresholds.FUSION_SECONDS_TO_COMPILE + thresholds.FUSION_SECONDS_TO_COMPILE_PER_STEP * len(
        shape.steps
    )

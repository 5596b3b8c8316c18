"""A plan as numbered steps in words, for `classad plan`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

from classad.columnar.compiled_evaluator import CompiledEvaluator, CompiledPairing
from classad.columnar.execute import PlanExecutor
from classad.columnar.inputs import Side
from classad.columnar.plan import (
    SCOPED,
    BinaryOp,
    Choose,
    Constant,
    CountDevices,
    Draw,
    FunctionCall,
    HoldsExpression,
    Index,
    Interpret,
    IsAbsent,
    KernelCall,
    KernelNode,
    NeededOnlyIn,
    Node,
    Plan,
    ReadClock,
    ReadColumn,
    ReadLifted,
    ReadTypes,
    RunPrograms,
    Truth,
    UnaryOp,
    Unplanned,
)
from classad.model import Attributes, Datum, Expr
from classad.syntax import show, unparse

_WIDTH: Final = 70


class PlanStep(NamedTuple):
    """One node of a plan: its name, what it computes, and how and on how many values that is done."""

    step: str
    work: str
    method: str


def plan_steps(
    evaluator: CompiledEvaluator, expr: Expr, other: Attributes | None, my: Side
) -> Iterator[PlanStep]:
    """Plan and run an expression, and yield its steps, each after those that it uses. The last is the result."""
    pairing = evaluator.against(other)
    names: dict[Node, str] = {}

    def name_of(plan: Plan) -> str:
        return names[plan] if isinstance(plan, Node) else _describe_value(plan)

    pending = [pairing.plan(expr, my)]
    while pending:
        node = pending[-1]
        unlisted = [arg for arg in node.args if isinstance(arg, Node) and arg not in names]
        if unlisted:
            pending += reversed(unlisted)
        elif pending.pop() not in names:
            names[node] = f"%{len(names) + 1}"
            work = _shortened(_describe_work(node, [name_of(arg) for arg in node.args]))
            yield PlanStep(names[node], work, _describe_method(node, pairing, evaluator.executor))


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDTH else text[: _WIDTH - 3] + "..."


def _describe_value(value: Datum) -> str:
    return "<a list or ad of the row>" if value is SCOPED else _shortened(show(value, old=True))


def _describe_work(node: Node, args: list[str]) -> str:
    match node:
        case Constant():
            return _describe_value(node.value)
        case ReadColumn():
            return f"column {node.name}"
        case ReadTypes():
            return f"types {node.name}"
        case IsAbsent():
            return f"absent {node.name}"
        case HoldsExpression():
            first, *alike = node.expressions
            return f"{node.name} is " + (f"one of {len(node.expressions)} alike" if alike else unparse(first))
        case ReadLifted():
            return f"a literal that varies in {node.name}"
        case RunPrograms():
            return f"{len(node.programs.numbers):,} programs of {node.programs.column}({', '.join(args)})"
        case ReadClock():
            return "time()"
        case Draw():
            return "random()"
        case CountDevices():
            return f"count of {node.name} where {unparse(node.test)}"
        case UnaryOp():
            return node.op + args[0]
        case BinaryOp():
            return f" {node.op} ".join(args)
        case Truth():
            return f"truth({args[0]})"
        case Choose():
            return "{} ? {} : {}".format(*args)
        case Index():
            return "{}[{}]".format(*args)
        case KernelCall() | FunctionCall():
            return f"{node.name}({', '.join(args)})"
        case Interpret():
            return f"walk {unparse(node.fragment.tree)}"
        case NeededOnlyIn():
            return f"{args[0]}, for the rows that use it"
        case Unplanned():
            return f"no plan: {node.reason}"
    raise AssertionError(f"{type(node).__name__} is a condition, and has no values to list")


def _describe_method(node: Node, pairing: CompiledPairing, executor: PlanExecutor) -> str:
    if isinstance(node, Unplanned):
        return f"reference evaluator on {pairing.fallback_rows([node]).bit_count():,} rows"
    vector = pairing.execute(executor.vector, node)
    count = len(vector.tags)
    extent = "once" if count == 1 else f"{count:,} rows" if vector.codes is None else f"{count:,} distinct"
    match node:
        case KernelNode() | RunPrograms():
            return f"kernel, {extent}"
        case FunctionCall() if pairing.execute(executor.uses_string_kernel, node):
            return f"string kernel, {extent}"
        case FunctionCall() | Index():
            return f"Python, {extent}"
        case Interpret():
            return f"reference evaluator, {extent}"
    return f"read, {extent}"

"""A plan in words, for `classad plan`."""

from __future__ import annotations

from collections.abc import Iterator

from classad.columnar.compiled_evaluator import CompiledEvaluator
from classad.columnar.kernels.opcodes import OPCODES
from classad.columnar.plan.nodes import SCOPED, Node, Plan
from classad.columnar.protocol import Side
from classad.model import Attributes, Expr
from classad.syntax import show, unparse

_LONGEST = 70


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."


def _wording(node: Node, args: list[str]) -> str:
    match node.op:
        case "column" | "absent" | "types":
            return f"{node.op} {node.detail}"
        case "holds":
            name, members = node.detail
            which = unparse(next(iter(members))) if len(members) == 1 else f"one of {len(members)} alike"
            return f"{name} is {which}"
        case "lifted":
            return f"a literal that varies in {node.detail.column}"
        case "fixed":
            return str(node.detail[1])
        case "unplanned":
            return f"no plan: {node.detail}"
        case "clock":
            return "time()"
        case "choose":
            return "{} ? {} : {}".format(*args)
        case "subscript":
            return "{}[{}]".format(*args)
        case "constant":
            return args[0]
    if len(args) == 2 and node.op in OPCODES:
        return f" {node.op} ".join(args)
    if node.op.startswith("unary"):
        return node.op[-1] + args[0]
    return f"{node.detail if node.op == 'call' else node.op}({', '.join(args)})"


def _method(node: Node, evaluator: CompiledEvaluator) -> str:
    if node.op == "unplanned":
        rows = sum(evaluator.executor.true_rows(doubt).bit_count() for doubt in node.doubts)
        return f"reference evaluator on {rows:,} rows"
    vector = evaluator.executor.vector(node)
    count = len(vector.tags)
    extent = "once" if count == 1 else f"{count:,} rows" if vector.codes is None else f"{count:,} distinct"
    if node.op == "fixed" and node.detail[1].startswith("walk"):
        return f"reference evaluator, {extent}"
    way = "kernel" if node.op in OPCODES else "Python" if node.op in ("call", "subscript") else "read"
    return f"{way}, {extent}"


def plan_steps(
    evaluator: CompiledEvaluator, expr: Expr, other: Attributes | None, my: Side
) -> Iterator[tuple[str, str, str]]:
    """Each step's name, its work, and how that is done. The last step gives the result."""
    names: dict[Node, str] = {}

    def name_of(plan: Plan) -> str:
        if isinstance(plan, Node):
            return names[plan]
        return "<a list or ad of the row>" if plan is SCOPED else _short(show(plan, old=True))

    pending = [evaluator.against(other).plan(expr, my)]
    while pending:
        node = pending[-1]
        waiting = [arg for arg in node.args if isinstance(arg, Node) and arg not in names]
        if waiting:
            pending += reversed(waiting)
        elif pending.pop() not in names:
            names[node] = f"%{len(names) + 1}"
            yield names[node], _short(_wording(node, list(map(name_of, node.args)))), _method(node, evaluator)

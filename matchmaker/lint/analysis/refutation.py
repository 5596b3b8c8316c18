"""Proving that a formula is never true, by cases.

A term that is compared with constants has only a few cases that matter: each constant, and a value on either
side of it. Each case fixes those comparisons, and the ranges of the rest decide.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, Final

from classad.interpreter import evaluate
from classad.model import NUMBERS, Binary, Call, Expr, ListExpr, binary
from classad.syntax import walk
from matchmaker.lint.analysis.formulas import COMPARISONS
from matchmaker.lint.analysis.ranges import OTHER, YES, Cell, Range, Ranges, cell_of, constant, truths

_MOST_STEPS: Final = 20_000  # in nodes visited; past it, the formula counts as possible
_MOST_COMPARISONS: Final = 40
Case = dict[Expr, Range]


def impossible(tree: Expr) -> bool:
    ranges = Ranges()
    if YES not in truths(ranges.of(tree)):
        return True
    nodes = list(walk(tree))
    if any(type(node) is Call and node.name.lower() == "random" for node in nodes):
        return False
    splits = list(_splits(nodes, ranges))
    pending: list[tuple[int, Case]] = [(0, {})]
    for _ in range(_MOST_STEPS // len(nodes)):
        if not pending:
            return True
        depth, assumed = pending.pop()
        if YES in truths(Ranges(assumed).of(tree)):
            if depth == len(splits):
                return False
            pending += [(depth + 1, assumed | case) for case in splits[depth]]
    return False


def _splits(nodes: list[Expr], ranges: Ranges) -> Iterator[list[Case]]:
    tests: dict[Expr, list[tuple[Binary, Any, bool]]] = {}
    others: dict[Expr, int] = {}
    for node in nodes:
        if type(node) is Binary and node.op in COMPARISONS:
            left, right = constant(ranges.of(node.left)), constant(ranges.of(node.right))
            if right and not left:
                tests.setdefault(node.left, []).append((node, right.low, False))
            elif left and not right:
                tests.setdefault(node.right, []).append((node, left.low, True))
            else:
                others[node] = others.get(node, 0) + 1
    for term, compared in tests.items():
        ordered_text = any(type(value) is str and n.op[0] in "<>" for n, value, _ in compared)
        if 1 < len(compared) <= _MOST_COMPARISONS and not ordered_text:
            constants = [value for _, value, _ in compared]
            outcomes = {
                tuple(
                    cell_of(binary(n.op, *((c, value) if flipped else (value, c))))
                    for n, c, flipped in compared
                )
                for cell in ranges.of(term)
                for value in _representatives(cell, constants)
            }
            yield [
                {node: frozenset([cell]) for (node, _, _), cell in zip(compared, outcome, strict=True)}
                for outcome in sorted(outcomes, key=repr)
            ]
    for node, count in others.items():
        if count > 1:
            yield [{node: frozenset([cell])} for cell in sorted(ranges.of(node), key=repr)]


def _representatives(cell: Cell, constants: list[Any]) -> list[Any]:
    if cell.exact:
        return [cell.low]
    if cell == OTHER:
        return [evaluate(ListExpr(()))]
    if cell.kind == "string":
        words = [value for value in constants if type(value) is str]
        return ["\0", *words, *(word.swapcase() for word in words), *(word.title() for word in words)]
    numbers = [value for value in (0, cell.low, cell.high, *constants) if type(value) in NUMBERS]
    numbers = [number for number in numbers if math.isfinite(number)]
    if cell.kind == "integer":
        near: list[float] = [math.floor(number) + step for number in numbers for step in (-1, 0, 1)]
    else:
        near = [math.nextafter(number, way) for number in numbers for way in (-math.inf, number, math.inf)]
    return [value for value in near if cell.low <= value <= cell.high]

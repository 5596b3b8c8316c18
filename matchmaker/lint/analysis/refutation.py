"""Proving that a formula is never true, by range analysis and case splits.

Ranges alone miss that `x > 5 && x < 2` is false, since they treat each comparison by itself. But a term that is
compared with constants has only a few values that matter: each constant, and one on either side of it. Each such
case fixes the outcomes of all those comparisons at once, and the ranges of the rest then decide.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, Final, NamedTuple, TypeAlias

from classad.interpreter import evaluate
from classad.model import NUMBERS, Binary, Expr, ListExpr, binary
from classad.syntax import walk
from matchmaker.lint.analysis.formulas import COMPARISON_OPS, ORDERING_OPS, is_volatile_call
from matchmaker.lint.analysis.ranges import (
    ANY_OTHER,
    ONLY_TRUE,
    Interval,
    RangeAnalysis,
    ValueSet,
    interval_of,
    truth_values,
)

MAX_NODE_VISITS: Final = 20_000
"""The budget of one proof."""
MAX_COMPARISONS: Final = 40
"""A term that is compared with more constants is not split on."""

_Case: TypeAlias = dict[Expr, ValueSet]
"""The outcomes that are assumed for some comparisons."""


class _ConstantComparison(NamedTuple):
    """A comparison of some term with a constant."""

    node: Binary
    constant: Any
    constant_is_left: bool

    def outcome(self, term_value: Any) -> Interval:
        left, right = (self.constant, term_value) if self.constant_is_left else (term_value, self.constant)
        return interval_of(binary(self.node.op, left, right))


def is_unsatisfiable(formula: Expr) -> bool:
    """Return True if the formula is proved never to be true. False means only that no proof was found."""
    ranges = RangeAnalysis()
    if not _may_be_true(formula, ranges):
        return True
    nodes = list(walk(formula))
    if any(map(is_volatile_call, nodes)):  # equal subtrees need not have equal values
        return False
    splits = list(_case_splits(nodes, ranges))
    pending: list[tuple[int, _Case]] = [(0, {})]
    for _ in range(MAX_NODE_VISITS // len(nodes)):
        if not pending:
            return True
        depth, assumed = pending.pop()
        if _may_be_true(formula, RangeAnalysis(assumed)):
            if depth == len(splits):
                return False
            pending += [(depth + 1, assumed | case) for case in splits[depth]]
    return False


def _may_be_true(formula: Expr, ranges: RangeAnalysis) -> bool:
    return ONLY_TRUE in truth_values(ranges.values_of(formula))


def _case_splits(nodes: list[Expr], ranges: RangeAnalysis) -> Iterator[list[_Case]]:
    """Yield the ways to split a formula, each a list of cases that covers every possibility.

    There is one for each term that is compared with several constants, and one for each other comparison that
    occurs more than once.
    """
    by_term: dict[Expr, list[_ConstantComparison]] = {}
    other_comparisons: list[Expr] = []
    for node in nodes:
        if type(node) is Binary and node.op in COMPARISON_OPS:
            left, right = ranges.constant_of(node.left), ranges.constant_of(node.right)
            if right and not left:
                comparison = _ConstantComparison(node, right.low, constant_is_left=False)
                by_term.setdefault(node.left, []).append(comparison)
            elif left and not right:
                comparison = _ConstantComparison(node, left.low, constant_is_left=True)
                by_term.setdefault(node.right, []).append(comparison)
            else:
                other_comparisons.append(node)
    for term, comparisons in by_term.items():
        orders_strings = any(
            type(each.constant) is str and each.node.op in ORDERING_OPS for each in comparisons
        )
        if 1 < len(comparisons) <= MAX_COMPARISONS and not orders_strings:
            yield _cases_of_term(ranges.values_of(term), comparisons)
    for node, count in Counter(other_comparisons).items():
        if count > 1:
            yield [{node: frozenset([outcome])} for outcome in sorted(ranges.values_of(node), key=repr)]


def _cases_of_term(term_values: ValueSet, comparisons: list[_ConstantComparison]) -> list[_Case]:
    """Return each combination of outcomes that some value of the term gives its comparisons."""
    constants = [comparison.constant for comparison in comparisons]
    combinations = {
        tuple(comparison.outcome(value) for comparison in comparisons)
        for interval in term_values
        for value in _representatives(interval, constants)
    }
    return [
        {each.node: frozenset([outcome]) for each, outcome in zip(comparisons, outcomes, strict=True)}
        for outcomes in sorted(combinations, key=repr)
    ]


def _representatives(interval: Interval, constants: list[Any]) -> list[Any]:
    """Return enough values of an interval to give every outcome of comparing it with the constants."""
    if interval.is_point:
        return [interval.low]
    if interval == ANY_OTHER:
        return [evaluate(ListExpr(()))]
    if interval.type == "string":
        # One that equals no constant; then each constant, also in other cases, which only `=?=` tells apart.
        strings = [value for value in constants if type(value) is str]
        return ["\0", *strings, *map(str.swapcase, strings), *map(str.title, strings)]
    bounds = (0, interval.low, interval.high, *constants)
    numbers = [value for value in bounds if type(value) in NUMBERS and math.isfinite(value)]
    if interval.type == "integer":
        nearby: list[float] = [math.floor(number) + step for number in numbers for step in (-1, 0, 1)]
    else:
        nearby = [
            math.nextafter(number, towards) for number in numbers for towards in (-math.inf, number, math.inf)
        ]
    return [value for value in nearby if interval.low <= value <= interval.high]

"""How an expression groups, and where that cuts across the macros that were pasted into it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Final

from classad.model import Binary, Conditional, Expr, Logical, Span
from matchmaker.config import MacroUse
from matchmaker.lint.analysis import ARITHMETIC_OPS
from matchmaker.lint.findings import Finding
from matchmaker.lint.holes import parses
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.source_map import place_of_macro_use, place_of_span

_HARMLESS_REGROUPINGS: Final = (("+", "+"), ("+", "-"), ("*", "*"), ("*", "/"), ("-", "*"), ("-", "/"))
"""The operator before a macro and the one inside it, where `a + (b - c)` is as good as `(a + b) - c`."""
_CHANGES_NOTHING: Final = re.compile(r"(?i)(true&&)*_(&&true)*|(1\*)?_([*/]1)?")
"""Matches a macro, as `_`, among operands that leave any value as it is, such as START's default."""


def torn_macros(knob: KnobValue, tree: Expr) -> Iterator[Finding]:
    """Report each operator that tears a macro apart once, for the shortest such macro."""
    reported: set[int] = set()
    for use, pasted in sorted(_pasted_macros(knob), key=lambda each: each[1].end - each[1].start):
        span = _without_blanks(knob.source, pasted)
        operator = _tearing_operator(tree, span) if span.start < span.end else None
        if operator is None or id(operator) in reported or not _needs_parentheses(knob, span, operator):
            continue
        if not parses(knob.source[pasted.start : pasted.end]):  # it was never meant to stand alone
            continue
        reported.add(id(operator))
        definition = place_of_span(knob.text, *span)
        if not (place := place_of_macro_use(use) or definition):
            continue
        related = []
        if definition and (definition.file, definition.line) != (place.file, place.line):
            related.append(definition._replace(label="pasted from here", via=()))
        yield Finding(
            place,
            f"$({use.name}) is pasted without parentheses, so {knob.name} groups as {show_grouping(knob, operator)}",
            f"write `($({use.name}))`, or put the parentheses in its definition",
            related=tuple(related),
        )


def _pasted_macros(knob: KnobValue) -> Iterator[tuple[MacroUse, Span]]:
    return ((use, Span(start, end)) for use, start, end in knob.text.pastes())


def _without_blanks(source: str, span: Span) -> Span:
    text = source[span.start : span.end]
    return Span(span.start + len(text) - len(text.lstrip()), span.start + len(text.rstrip()))


def _tearing_operator(tree: Expr, span: Span) -> Expr | None:
    """Return the smallest node around a span, if one of its operands lies partly inside and partly outside it."""
    while True:
        first, last = _operand_at(tree, span.start), _operand_at(tree, span.end - 1)
        if first is None or first is not last:
            is_torn = (first and span_of(first).start < span.start) or (last and span_of(last).end > span.end)
            return tree if is_torn else None
        tree = first


def _operand_at(tree: Expr, offset: int) -> Expr | None:
    index = bisect_right(tree.children, offset, key=lambda child: span_of(child).start) - 1
    return tree.children[index] if index >= 0 and offset < span_of(tree.children[index]).end else None


def span_of(node: Expr) -> Span:
    return node.span or Span(0, 0)


def _needs_parentheses(knob: KnobValue, span: Span, operator: Expr) -> bool:
    """Return whether tearing a macro is a mistake. It is not if the macro starts with a sign, to be appended."""
    if knob.source[span.start] in "+-" or not knob.text.part(*span).known:
        return False
    whole = span_of(operator)
    beside = knob.source[whole.start : span.start] + "_" + knob.source[span.end : whole.end]
    if _CHANGES_NOTHING.fullmatch(re.sub(r"[\s()]", "", beside)):
        return False
    if type(operator) is not Binary:
        return True
    before = knob.source[: span.start].rstrip()[-1:]
    return (before, operator.op) not in _HARMLESS_REGROUPINGS


def show_grouping(knob: KnobValue, node: Expr) -> str:
    """Quote a node with parentheses around each operand that is an operation itself."""
    operands = [
        f"({knob.excerpt(child)})" if type(child) in (Binary, Logical) else knob.excerpt(child)
        for child in node.children
    ]
    if isinstance(node, Binary | Logical):
        shown = operands if len(operands) < 5 else [*operands[:2], "...", operands[-1]]
        return "`" + f" {node.op} ".join(shown) + "`"
    return "`{} ? {} : {}`".format(*operands) if type(node) is Conditional else knob.quote(node)


def not_from_torn_macros(knob: KnobValue, findings: list[Finding]) -> list[Finding]:
    """Return the findings about how a knob groups, unless `macro_without_parentheses` has their cause."""
    return [] if findings and knob.tree and any(torn_macros(knob, knob.tree)) else findings


def is_earlier_value(knob: KnobValue, part: Expr, whole: Expr) -> bool:
    """Return whether `part` is what the knob held before, as `$(START)` is, and the end of `whole` is added to it."""
    return any(
        use.name.upper() == knob.name.upper()
        and pasted.start < span_of(part).end
        and span_of(part).start < pasted.end < span_of(whole).end
        for use, pasted in _pasted_macros(knob)
    )


def is_whole_macro(knob: KnobValue, node: Expr) -> bool:
    return any(_without_blanks(knob.source, pasted) == node.span for _, pasted in _pasted_macros(knob))


def is_calculation(node: Expr) -> bool:
    return type(node) is Binary and node.op in ARITHMETIC_OPS

"""Rules for expressions whose operators do not group as they seem to."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from typing import Final

from classad.builtins import Intrinsic
from classad.model import Binary, Call, Conditional, Expr, Literal, Logical, Ref, Span, Unary, without_parens
from matchmaker.config import MacroUse
from matchmaker.lint.analysis import (
    ARITHMETIC_OPS,
    COMPARISON_OPS,
    ONLY_ERROR,
    ONLY_UNDEFINED,
    ORDERING_OPS,
    all_of,
    builtin_called,
    is_unsatisfiable,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue, parses
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import place_of_macro_use, place_of_span

_HARMLESS_REGROUPINGS: Final = (("+", "+"), ("+", "-"), ("*", "*"), ("*", "/"))
"""The operator before a macro and the one inside it, where `a + (b - c)` is as good as `(a + b) - c`."""
_NO_VALUE: Final = frozenset({ONLY_ERROR, ONLY_UNDEFINED})


@rule(
    "CA023",
    bad="SYSTEM_PERIODIC_REMOVE = RunSecs > Cap is undefined ? 7200 : Cap * 60",
    good="SYSTEM_PERIODIC_REMOVE = RunSecs > (Cap is undefined ? 7200 : Cap * 60)",
)
def condition_is_a_number(context: LintContext) -> Iterator[Finding]:
    """`? :` swallows a comparison, or `?:` takes less than it seems to.

    `? :` binds loosest of all, so the knob becomes a number, and any number but 0 is true. `?:` binds
    tighter than `*`, so `Cap ?: 60 * 60` is 600 when Cap is 10.
    """
    for knob in context.expressions:
        if knob.value_type == "boolean" and knob.known_tree:
            yield from _number_as_condition(context, knob, knob.known_tree)
    for knob, node in context.each_node():
        match node:
            case Binary(op, Binary("?:", _, Literal(fallback)) as left, Literal()):
                if op in ARITHMETIC_OPS and fallback and knob.is_checkable(node):
                    yield Finding(
                        knob.place(node),
                        f"`?:` binds tighter than `{op}`, so this is `({knob.excerpt(left)}) {op} ...`",
                        "put parentheses around the fallback, or around the `?:` if that is meant",
                    )


def _number_as_condition(context: LintContext, knob: KnobValue, tree: Expr) -> Iterator[Finding]:
    branches = _branches(tree)
    if quantities := [branch for branch in branches if _is_quantity(context, knob, branch)]:
        swallowed_comparison = type(without_parens(tree)) is Conditional and len(quantities) == len(branches)
        yield Finding(
            knob.place(tree if swallowed_comparison else quantities[0]),
            f"{knob.name} can be the number {knob.quote(quantities[0])} and not a comparison, "
            "and any number but 0 counts as true",
            "put parentheses around the whole `a ? b : c`, and compare the result",
            severity="error" if swallowed_comparison else "warning",
        )


def _branches(tree: Expr) -> list[Expr]:
    """Return the subtrees that may give a tree its value, through any `? :`, `?:` and `ifThenElse`."""
    match node := without_parens(tree):
        case Conditional(_, then, otherwise) | Binary("?:", then, otherwise):
            return _branches(then) + _branches(otherwise)
        case Call(_, (_, then, otherwise)) if builtin := builtin_called(node):
            if builtin.intrinsic is Intrinsic.CONDITIONAL:
                return _branches(then) + _branches(otherwise)
    return [node]


def _is_quantity(context: LintContext, knob: KnobValue, node: Expr) -> bool:
    """Return whether a node is a literal or arithmetic, and can be a number outside 0 to 1."""
    values = context.possible_values(knob, node)
    is_calculation = type(node) is Literal or (type(node) is Binary and node.op in ARITHMETIC_OPS)
    return (
        is_calculation
        and knob.is_checkable(node)
        and any(each.type in ("integer", "real") and (each.low < 0 or each.high > 1) for each in values)
    )


@rule(
    "CA024",
    bad="LOCALS = IsStaff || IsStudent\nSTART = $(LOCALS) && NodeOk",
    good="LOCALS = IsStaff || IsStudent\nSTART = ($(LOCALS)) && NodeOk",
)
def macro_without_parentheses(context: LintContext) -> Iterator[Finding]:
    """A macro's text is torn apart by the operator beside it.

    A macro is pasted as text. `$(A) && c` with `A = a || b` is `a || (b && c)`.
    """
    for knob in context.expressions:
        if knob.tree and not context.is_constant(knob):
            yield from _torn_macros(knob, knob.tree)


def _torn_macros(knob: KnobValue, tree: Expr) -> Iterator[Finding]:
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
            place._replace(label=""),
            f"$({use.name}) is pasted without parentheses, so {knob.name} groups as {_show_grouping(knob, operator)}",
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
            is_torn = (first and _span_of(first).start < span.start) or (
                last and _span_of(last).end > span.end
            )
            return tree if is_torn else None
        tree = first


def _operand_at(tree: Expr, offset: int) -> Expr | None:
    index = bisect_right(tree.children, offset, key=lambda child: _span_of(child).start) - 1
    return tree.children[index] if index >= 0 and offset < _span_of(tree.children[index]).end else None


def _span_of(node: Expr) -> Span:
    return node.span or Span(0, 0)


def _needs_parentheses(knob: KnobValue, span: Span, operator: Expr) -> bool:
    """Return whether tearing a macro is a mistake. It is not if the macro starts with a sign, to be appended."""
    if knob.source[span.start] in "+-" or not knob.text.part(*span).known:
        return False
    if type(operator) is not Binary:
        return True
    before = knob.source[: span.start].rstrip()[-1:]
    return (before, operator.op) not in _HARMLESS_REGROUPINGS


def _show_grouping(knob: KnobValue, node: Expr) -> str:
    """Quote a node with parentheses around each operand that is an operation itself."""
    operands = [
        f"({knob.excerpt(child)})" if type(child) in (Binary, Logical) else knob.excerpt(child)
        for child in node.children
    ]
    if isinstance(node, Binary | Logical):
        shown = operands if len(operands) < 5 else [*operands[:2], "...", operands[-1]]
        return "`" + f" {node.op} ".join(shown) + "`"
    return "`{} ? {} : {}`".format(*operands) if type(node) is Conditional else knob.quote(node)


@rule("CA025", bad='RANK = (TARGET.Lab =?= "optics" * 100)', good='RANK = (TARGET.Lab =?= "optics") * 100')
def always_error_or_constant(context: LintContext) -> Iterator[Finding]:
    """Part of an expression is always an error, or always the same.

    Arithmetic and `!` bind tighter than a comparison, comparisons do not chain, and each side of `||` must
    be a whole test.
    """
    for knob, node in context.each_node():
        if not isinstance(node, Binary | Unary | Logical) or not knob.is_checkable(node):
            continue
        if isinstance(node, Logical):
            yield from _strings_as_tests(knob, node)
            if node.op == "||" and _inequalities_cover_everything(knob, node):
                message = f"{knob.quote(node)} is true for every value: nothing equals both"
                yield Finding(knob.place(node), message, "join the tests with `&&`")
        elif _is_chained_comparison(node):
            message = f"comparisons do not chain: this is {_show_grouping(knob, node)}, which compares true or false"
            yield Finding(knob.place(node), message, "write two comparisons, joined by `&&`")
        elif _is_source_of_error(context, knob, node) and not _compares_attribute_with_literal(knob, node):
            yield Finding(
                knob.place(node),
                f"{knob.quote(node)} is always an error: `{node.op}` cannot take these operands",
                "arithmetic and `!` bind tighter than a comparison, so put the comparison in parentheses",
                severity="error",
            )


def _strings_as_tests(knob: KnobValue, chain: Logical) -> Iterator[Finding]:
    for operand in chain.operands:
        if type(literal := without_parens(operand)) is Literal and type(literal.value) is str:
            yield Finding(
                knob.place(operand),
                f"{knob.quote(operand)} is no test, so `{chain.op}` gives error when it comes to it",
                'repeat the comparison: `x == "A" || x == "B"`',
                severity="error",
            )


def _inequalities_cover_everything(knob: KnobValue, chain: Logical) -> bool:
    """Return whether an `||` has tests like `x != 1 || x != 2`, of which one is always true."""
    inequalities = [
        test
        for test in map(knob.formula, chain.operands)
        if type(test) is Binary and test.op in ("!=", "=!=") and type(test.right) is Literal
    ]
    tests_a_term_twice = len({test.left for test in inequalities}) < len(inequalities)
    if len(set(inequalities)) < 2 or not tests_a_term_twice:
        return False
    return is_unsatisfiable(all_of(*(Unary("!", test) for test in inequalities)))


def _is_chained_comparison(node: Expr) -> bool:
    return (
        type(node) is Binary
        and node.op in ORDERING_OPS
        and type(node.left) is Binary
        and node.left.op in ORDERING_OPS
    )


def _is_source_of_error(context: LintContext, knob: KnobValue, node: Expr) -> bool:
    """Return whether a node is an error whenever it is not undefined, although its operands can have values."""
    values = context.possible_values(knob, node)
    if ONLY_ERROR not in values or not values <= _NO_VALUE:
        return False
    return not any(context.possible_values(knob, child) <= _NO_VALUE for child in node.children)


def _compares_attribute_with_literal(knob: KnobValue, node: Binary | Unary) -> bool:
    """Return whether this is a comparison for `wrong_constant` to report."""
    return node.op in COMPARISON_OPS and {type(knob.formula(child)) for child in node.children} == {
        Ref,
        Literal,
    }

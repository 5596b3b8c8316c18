"""Rules for operators that get operands which they cannot use."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from classad.model import (
    UNDEFINED,
    Binary,
    Expr,
    Literal,
    Logical,
    Ref,
    Unary,
    without_parens,
)
from matchmaker.lint.analysis import (
    COMPARISON_OPS,
    EQUALITY_OPS,
    ONLY_ERROR,
    ONLY_UNDEFINED,
    ORDERING_OPS,
    all_of,
    is_unsatisfiable,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import (
    is_calculation,
    show_grouping,
)
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.rules.registry import rule

_NO_VALUE: Final = frozenset({ONLY_ERROR, ONLY_UNDEFINED})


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
            message = (
                f"comparisons do not chain: this is {show_grouping(knob, node)}, which compares true or false"
            )
            yield Finding(knob.place(node), message, "write two comparisons, joined by `&&`")
        elif (operand := _takes_operand_of_comparison(node)) and not _is_source_of_error(
            context, knob, operand
        ):
            message = f"`{operand.op}` binds tighter than `{node.op}`, so this compares {knob.quote(operand)}"
            yield Finding(knob.place(node), message, "put the comparison in parentheses")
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


def _takes_operand_of_comparison(node: Expr) -> Binary | Unary | None:
    """Return the operand of a test such as `10 * x =?= True`, `x =?= True * 10` or `!x == 2` that makes no sense."""
    match node:
        case Binary(op, Unary("!") as negation, Literal(value)) if op in COMPARISON_OPS:
            return negation if type(value) is not bool and value not in (0, 1) else None
        case Binary(op, Binary() as left, Literal(bool())) if op in EQUALITY_OPS and is_calculation(left):
            return left
        case Binary(op, _, Binary(_, Literal(value)) as right) if op in EQUALITY_OPS:
            is_keyword = type(value) is bool or value is UNDEFINED
            return right if is_keyword and is_calculation(right) else None
    return None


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

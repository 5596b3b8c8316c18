"""Rules for expressions whose operators do not group as they seem to."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from classad.builtins import Intrinsic
from classad.model import (
    Binary,
    Call,
    Conditional,
    Expr,
    Literal,
    Logical,
    Paren,
    Ref,
    Unary,
    without_parens,
)
from matchmaker.lint.analysis import (
    ARITHMETIC_OPS,
    ONLY_UNDEFINED,
    UNDEFINED_LITERAL,
    builtin_called,
    variables,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import (
    is_calculation,
    is_earlier_value,
    is_whole_macro,
    not_from_torn_macros,
    span_of,
    torn_macros,
)
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.rules.registry import rule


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
        findings = [*_numbers_as_conditions(context, knob), *_swallowed_by_conditional(knob)]
        findings += _fallbacks_cut_short(knob)
        yield from not_from_torn_macros(knob, findings)


def _conditions(knob: KnobValue) -> Iterator[Expr]:
    """Yield each node that is taken for true or false."""
    if knob.tree and knob.value_type == "boolean":
        yield knob.tree
    for node in knob.nodes:
        match node:
            case Logical(_, operands):
                yield from operands
            case Unary("!", test) | Conditional(test, _, _):
                yield test


def _numbers_as_conditions(context: LintContext, knob: KnobValue) -> Iterator[Finding]:
    for condition in _conditions(knob):
        branches = _branches(condition)
        if not (quantities := [branch for branch in branches if _is_quantity(context, knob, branch)]):
            continue
        is_conditional = type(without_parens(condition)) is Conditional
        swallowed_comparison = is_conditional and len(quantities) == len(branches)
        subject = f"{knob.name} can be" if condition is knob.tree else f"a condition in {knob.name} can be"
        yield Finding(
            knob.place(condition if is_conditional else quantities[0]),
            f"{subject} the number {knob.quote(quantities[0])} and not a comparison, "
            "and any number but 0 counts as true",
            "put parentheses around the whole `a ? b : c`, and compare the result"
            if is_conditional
            else "compare it with a limit, or put parentheses around the condition that is part of it",
            severity="error" if swallowed_comparison else "warning",
        )


def _swallowed_by_conditional(knob: KnobValue) -> Iterator[Finding]:
    """Report a `? :` whose test takes in what should stand beside it, as in `a && x is undefined ? ...`."""
    for node in knob.nodes:
        if type(node) is not Conditional or type(test := node.test) is not Logical:
            continue
        first, last = test.operands[0], test.operands[-1]
        read_later = {*variables(knob.formula(node.then)), *variables(knob.formula(node.otherwise))}
        guards_branch = _guarded_variable(knob.formula(last)) in read_later
        is_unrelated = read_later.isdisjoint(variables(knob.formula(first)))
        gives_truth = all(map(_is_test, _branches(node)))
        is_suspect = (guards_branch and is_unrelated) or is_earlier_value(knob, first, node)
        if gives_truth and is_suspect and knob.is_checkable(last):
            yield Finding(
                knob.place(last),
                f"`? :` binds loosest of all, so its test is the whole of {knob.quote(test)}, and "
                f"{knob.quote(first)} only picks a branch",
                f"put parentheses around `{knob.excerpt(last)} ? ... : ...`",
            )


def _guarded_variable(formula: Expr) -> str | None:
    """Return `x` for a test of whether x is undefined."""
    match formula:
        case Unary("!", inner):
            return _guarded_variable(inner)
        case Binary("=?=" | "=!=", Ref(variable), right) if right == UNDEFINED_LITERAL:
            return variable
    return None


def _is_test(node: Expr) -> bool:
    if type(node) is Literal:
        return type(node.value) is bool
    return not is_calculation(node)


def _fallbacks_cut_short(knob: KnobValue) -> Iterator[Finding]:
    for node in knob.nodes:
        match node:
            case Binary(op, Binary("?:", _, Literal(fallback)) as left, Literal()):
                if op in ARITHMETIC_OPS and fallback and knob.is_checkable(node):
                    yield Finding(
                        knob.place(node),
                        f"`?:` binds tighter than `{op}`, so this is `({knob.excerpt(left)}) {op} ...`",
                        "put parentheses around the fallback, or around the `?:` if that is meant",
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
    if type(node) is Binary and is_calculation(node):
        # A remainder, and a sum of tests, are used as conditions on purpose.
        if node.op == "%" or all(
            type(each) is Paren and not is_calculation(each.inner) for each in node.children
        ):
            return False
    elif type(node) is not Literal:
        return False
    values = context.possible_values(knob, node)
    return knob.is_checkable(node) and any(
        each.type in ("integer", "real") and (each.low < 0 or each.high > 1) for each in values
    )


@rule(
    "CA070",
    bad="SYSTEM_PERIODIC_HOLD = MemoryUsage > (Cap * 9 / 10 ?: RequestMemory)",
    good="SYSTEM_PERIODIC_HOLD = MemoryUsage > ((Cap * 9 / 10) ?: RequestMemory)",
)
def dead_fallback(context: LintContext) -> Iterator[Finding]:
    """The left side of `?:` is never undefined, so its fallback is never used.

    `?:` binds tighter than arithmetic and comparisons: in `x / 10 ?: y` the fallback belongs to the 10.
    """
    for knob in context.expressions:
        operands = {id(node.right) for node in knob.nodes if type(node) is Binary and node.op != "?:"}
        for node in knob.nodes:
            if type(node) is not Binary or node.op != "?:" or not knob.is_checkable(node.left):
                continue
            is_operand = id(node) in operands
            # A macro that holds a constant here may hold an attribute elsewhere.
            is_pasted = knob.macro_uses(node.left) != knob.text.trace(span_of(node.left).end).uses
            if (is_operand or not is_pasted) and ONLY_UNDEFINED not in context.possible_values(
                knob, node.left
            ):
                yield Finding(
                    knob.place(node),
                    f"`?:` applies to {knob.quote(node.left)} alone, which is never undefined, "
                    f"so {knob.quote(node.right)} is never used",
                    "put parentheses around all that may be undefined"
                    if is_operand
                    else "put the attribute first",
                )


@rule(
    "CA071",
    bad='START = TARGET.Lab =?= "a" || TARGET.Lab =?= "b" && TARGET.RequestCpus == 1',
    good='START = (TARGET.Lab =?= "a" || TARGET.Lab =?= "b") && TARGET.RequestCpus == 1',
)
def and_beside_or(context: LintContext) -> Iterator[Finding]:
    """`&&` and `||` meet with no parentheses, where the `&&` seems meant for both sides of the `||`.

    `&&` binds tighter. This is reported where the tests beside the `||` are of one attribute and the rest is
    not, where a test of JobStatus comes first, and where the `&&` adds to the knob's earlier value.
    """
    for knob in context.expressions:
        chains = (node for node in knob.nodes if type(node) is Logical and node.op == "||")
        yield from not_from_torn_macros(knob, [each for chain in chains for each in _loose_ands(knob, chain)])


def _loose_ands(knob: KnobValue, chain: Logical) -> Iterator[Finding]:
    for left, right in pairwise(chain.operands):
        if (type(left) is Logical) == (type(right) is Logical):
            continue
        alone, conjunction = (right, left) if type(left) is Logical else (left, right)
        *rest, beside = conjunction.children if conjunction is left else reversed(conjunction.children)
        if type(without_parens(alone)) is Logical or not knob.is_checkable(alone):
            continue
        read = set(variables(knob.formula(alone)))
        others = [set(variables(knob.formula(each))) for each in rest]
        are_alternatives = read == set(variables(knob.formula(beside))) and all(map(read.isdisjoint, others))
        is_guard = conjunction is left and others[0] == {"job.jobstatus"} and "job.jobstatus" not in read
        is_appended = conjunction is left and is_earlier_value(knob, left, left)
        if read and (are_alternatives or is_guard or is_appended) and not is_whole_macro(knob, conjunction):
            yield Finding(
                knob.place(alone),
                f"`&&` binds tighter than `||`, so {knob.quote(alone)} is enough without {knob.quote(rest[0])}",
                "put parentheses around the `||`, or around the `&&` if that is meant",
                severity="note",
            )
            return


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
        if knob.tree and not (knob.value_type == "boolean" and context.is_constant(knob)):
            yield from torn_macros(knob, knob.tree)

"""Rules for tests of an attribute that may be absent, or against a value that it never has."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Final, NamedTuple

from classad.model import UNDEFINED, Binary, Expr, Literal, Ref, Unary, binary, without_parens
from classad.syntax import unparse
from matchmaker.lint.analysis import (
    COMPARISON_OPS,
    EQUALITY_OPS,
    IDENTITY_OPS,
    TRUE_LITERAL,
    UNDEFINED_LITERAL,
    StandardAttribute,
    attribute_name,
    find_model,
    interval_of,
    is_custom,
    is_unsatisfiable,
    parse_formula,
    replace_subtree,
    standard_attribute,
    substitute,
    variables,
    while_busy,
    while_idle,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding, Severity
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import suggest_name
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.witnesses import build_witness

MAX_NEGATIONS: Final = 20
"""Only so many negated tests of one knob are examined, as each takes two proofs."""

_IDENTITY_OP_FOR: Final = {"==": "=?=", "!=": "=!="}
_EFFECT_OF_UNDEFINED: Final = {"START": "such a job never matches", "CONTINUE": "such a job is never resumed"}


@rule(
    "CA026",
    bad="SYSTEM_PERIODIC_HOLD = NumJobStarts > 10 && Exempt != True",
    good="SYSTEM_PERIODIC_HOLD = NumJobStarts > 10 && Exempt =!= True",
)
def absent_attribute(context: LintContext) -> Iterator[Finding]:
    """`!=`, `==` or `!` meets an attribute that may be absent.

    The result is then undefined, which does nothing; `x == undefined` is never true. An undefined WANT_VACATE
    or IS_OWNER makes the startd exit.
    """
    yield from _comparisons_with_undefined(context)
    for knob in context.expressions:
        if knob.value_type == "boolean" and knob.known_tree:
            yield from _negations_of_absent_attributes(context, knob)
    yield from _undefined_stops_startd(context, "WANT_VACATE", while_busy)
    yield from _undefined_stops_startd(context, "IS_OWNER", _while_idle_with_no_job)


def _comparisons_with_undefined(context: LintContext) -> Iterator[Finding]:
    for knob, node in context.each_node():
        if type(node) is not Binary or node.op not in _IDENTITY_OP_FOR:
            continue
        if UNDEFINED_LITERAL in map(without_parens, node.children) and knob.is_checkable(node):
            message = f"{knob.quote(node)} is never true, whatever the attribute holds"
            yield Finding(knob.place(node), message, f"write `{_IDENTITY_OP_FOR[node.op]}`")


class _Negation(NamedTuple):
    """A test such as `x != 1` or `!x`, which reads as if it were true when the attribute is absent."""

    node: Expr
    variable: str
    advice: str


def _negations(knob: KnobValue) -> Iterator[_Negation]:
    for node in knob.nodes:
        match knob.formula(node) if isinstance(node, Binary | Unary) else None:
            case Binary("!=", Ref(variable), Literal(value)) if value is not UNDEFINED:
                advice = "write `=!=`, which is true for an absent attribute but minds the case of letters"
                yield _Negation(node, variable, advice)
            case Unary("!", Ref(variable) | Binary("==", Ref(variable), Literal())):
                yield _Negation(node, variable, "write `Name =!= True`, or `Name =!= value`")


def _negations_of_absent_attributes(context: LintContext, knob: KnobValue) -> Iterator[Finding]:
    """Report each negation that alone keeps the knob from being true for a job that lacks the attribute."""
    is_scoped = {each.variable: bool(each.scope) or knob.my_ad == "job" for each in knob.references()}
    suspects = (
        each
        for each in _negations(knob)
        if each.variable in is_scoped
        and context.ordinary_job_lacks(each.variable, scoped=is_scoped[each.variable])
    )
    for node, variable, advice in islice(suspects, MAX_NEGATIONS):
        absent = {variable: UNDEFINED}
        if not is_unsatisfiable(substitute(knob.formula(), absent)):
            continue
        as_meant = replace_subtree(knob.formula(), knob.formula(node), TRUE_LITERAL)
        if not is_unsatisfiable(substitute(as_meant, absent)):
            spelling = context.spellings[attribute_name(variable)]
            effect = _EFFECT_OF_UNDEFINED.get(knob.name, f"{knob.name} is never true for it")
            message = f"{knob.quote(node)} is undefined for a job without {spelling}, so {effect}"
            yield Finding(knob.place(node), message, advice, witness=build_witness(context, absent))


def _undefined_stops_startd(
    context: LintContext, name: str, when_read: Callable[[Expr], Expr]
) -> Iterator[Finding]:
    """Report a knob that can be undefined. `when_read` specialises it to the state in which the startd reads it."""
    knob = context.knob(name)
    if not (knob.is_authored and knob.is_determined and knob.tree):
        return
    formula = when_read(context.effective_formula(name))
    if not context.knows_all_slot_attrs and any(map(is_custom, variables(knob.formula()))):
        return
    if (model := find_model(parse_formula("value =?= undefined", value=formula))) is not None:
        yield Finding(
            knob.place(knob.tree),
            f"{name} can be undefined, and the startd exits when it is",
            f"write `{name} = (...) =?= True`",
            severity="error",
            witness=build_witness(context, model),
        )


def _while_idle_with_no_job(formula: Expr) -> Expr:
    of_the_job = (name for name in variables(formula) if name.startswith("job."))
    return substitute(while_idle(formula), dict.fromkeys(of_the_job, UNDEFINED))


@rule("CA027", bad='START = MY.OpSys =?= "Linux"', good='START = MY.OpSys == "Linux"')
def wrong_constant(context: LintContext) -> Iterator[Finding]:
    """An attribute is compared with a value that it never has.

    `=?=` minds the case of letters and the type, so `1.0`, `1`, `true` and `"True"` all differ. JobStatus is
    a number, and RemoteUser has a domain. A condition or a rank in quotes is a string.
    """
    for knob in context.expressions:
        tree = without_parens(knob.known_tree) if knob.known_tree else None
        if knob.value_type in ("boolean", "number") and type(tree) is Literal and type(tree.value) is str:
            message = f"{knob.name} is a string, where HTCondor needs a {knob.value_type}"
            yield Finding(knob.place(tree), message, "remove the quotes", severity="error")
    for knob, node in context.each_node():
        if type(node) is not Binary or node.op not in COMPARISON_OPS or not knob.is_checkable(node):
            continue
        left, right = knob.formula(node.left), knob.formula(node.right)
        if mismatch := _mismatch(context, left, node.op, right) or _mismatch(context, right, node.op, left):
            message = f"{knob.quote(node)} {mismatch.effect}"
            yield Finding(knob.place(node), message, mismatch.advice, severity=mismatch.severity)


class _Mismatch(NamedTuple):
    """What is wrong with a comparison. `effect` ends a sentence that starts with the comparison's text."""

    effect: str
    advice: str = ""
    severity: Severity = "warning"


def _mismatch(context: LintContext, subject: Expr, op: str, constant: Expr) -> _Mismatch | None:
    """Check a comparison of `subject` with `constant`, if that is a literal."""
    if type(constant) is not Literal or constant.value is UNDEFINED:
        return None
    if type(subject) is Ref and (macro := context.startd_attrs.get(subject.name.removeprefix("slot."))):
        subject = without_parens(macro.tree) if macro.tree and macro.is_determined else UNDEFINED_LITERAL
    if type(subject) is Literal:
        return _mismatch_of_literals(subject, op, constant)
    if type(subject) is Ref and (attribute := standard_attribute(subject.name)):
        return _mismatch_of_type(attribute, op, constant.value) or _mismatch_of_value(
            attribute, op, constant.value
        )
    return None


def _fixed_outcome(op: str) -> str:
    """Say what an equality test gives when its sides are never equal."""
    return "is always true" if "!" in op else "is always false"


def _mismatch_of_literals(subject: Literal, op: str, constant: Literal) -> _Mismatch | None:
    first, second = subject.value, constant.value
    look_alike = binary("==", first, second) is True or str(first).lower() == str(second).lower()
    if op in IDENTITY_OPS and look_alike and binary("=?=", first, second) is False:
        effect = f"{_fixed_outcome(op)}: `{op}` tells {unparse(subject)} from {unparse(constant)}"
        return _Mismatch(effect, "give both one spelling")
    return None


def _mismatch_of_type(attribute: StandardAttribute, op: str, value: Any) -> _Mismatch | None:
    value_type, types = interval_of(value).type, " or ".join(attribute.types)
    reason, advice = f"{attribute.name} is of type {types}", f"compare it with a value of type {types}"
    if op in IDENTITY_OPS:
        return None if value_type in attribute.types else _Mismatch(f"{_fixed_outcome(op)}: {reason}", advice)
    if (value_type == "string") != ("string" in attribute.types):
        return _Mismatch(f"is an error: {reason}", advice, severity="error")
    return None


def _mismatch_of_value(attribute: StandardAttribute, op: str, value: Any) -> _Mismatch | None:
    if op not in EQUALITY_OPS:
        return None
    name, outcome = attribute.name, _fixed_outcome(op)
    if type(value) is int and not attribute.low <= value <= attribute.high:
        return _Mismatch(f"{outcome}: {name} lies between {attribute.low} and {attribute.high}")
    if type(value) is not str:
        return None
    if attribute.choices and value not in attribute.choices:
        meant = suggest_name(value, attribute.choices, cutoff=0.6)
        if op in IDENTITY_OPS or not meant or meant.lower() != value.lower():  # `==` ignores case
            advice = f'write "{meant}"' if meant else ""
            return _Mismatch(f"{outcome}: {name} is one of {', '.join(attribute.choices)}", advice)
    if name in ("RemoteUser", "RemoteOwner", "User") and value and "@" not in value:
        return _Mismatch(f"{outcome}: {name} has a domain", f'write "{value}@DOMAIN"')
    if name == "Owner" and "@" in value:
        return _Mismatch(f"{outcome}: Owner has no domain", "compare User")
    return None

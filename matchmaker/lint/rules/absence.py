"""Rules for tests of an attribute that may be absent, where undefined does not act as false would."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Final, NamedTuple

from classad.model import (
    UNDEFINED,
    Binary,
    Conditional,
    Expr,
    Literal,
    Logical,
    Ref,
    Unary,
    substituted,
    without_parens,
)
from classad.syntax import unparse
from matchmaker.lint.analysis import (
    ARITHMETIC_OPS,
    ORDERING_OPS,
    TRUE_LITERAL,
    UNDEFINED_LITERAL,
    ResolvedReference,
    all_of,
    coerce_to_number,
    fails,
    find_model,
    is_custom,
    parse_formula,
    standard_attribute,
    substitute,
    variables,
    while_busy,
    while_idle,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import Vocabulary, build_witness, ends_jobs
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_usage import POLICY_KNOBS
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.rules.registry import rule

MAX_SUSPECTS: Final = 8
"""Only so many attributes of one knob are examined, as each takes a search."""

_IDENTITY_OP_FOR: Final = {"==": "=?=", "!=": "=!="}
_CHECKED_AS_A_WHOLE: Final = ("RANK", "MAXJOBRETIREMENTTIME", "WANT_VACATE", "IS_OWNER")
"""Whether these can be undefined at all is asked elsewhere."""


@rule(
    "CA026",
    bad="SYSTEM_PERIODIC_HOLD = NumJobStarts > 10 && Exempt != True",
    good="SYSTEM_PERIODIC_HOLD = NumJobStarts > 10 && Exempt =!= True",
)
def absent_attribute(context: LintContext) -> Iterator[Finding]:
    """`!=`, `==` or `!` meets an attribute that may be absent.

    The result is then undefined, which stays undefined under `!`, takes neither branch of `? :`, and spoils a sum.
    `x == undefined` is never true. An undefined WANT_VACATE or IS_OWNER makes the startd exit.
    """
    yield from _comparisons_with_undefined(context)
    for knob in context.expressions:
        is_checked_elsewhere = knob.daemon == "STARTD" and knob.name.upper() in _CHECKED_AS_A_WHOLE
        if knob.value_type in ("boolean", "number") and knob.tree and not is_checked_elsewhere:
            yield from _tests_of_absent_attributes(context, knob)
    yield from _undefined_stops_startd(context, "WANT_VACATE", while_busy)
    yield from _undefined_stops_startd(context, "IS_OWNER", _while_idle_with_no_job)


def _comparisons_with_undefined(context: LintContext) -> Iterator[Finding]:
    for knob, node in context.each_node():
        if type(node) is not Binary or node.op not in _IDENTITY_OP_FOR:
            continue
        if any(
            knob.is_checkable(each) and without_parens(each) == UNDEFINED_LITERAL for each in node.children
        ):
            message = f"{knob.quote(node)} is never true, whatever the attribute holds"
            yield Finding(knob.place(node), message, f"write `{_IDENTITY_OP_FOR[node.op]}`")


class _Suspect(NamedTuple):
    """A test that is undefined when its attribute is absent, and reads as if it were then `meant`."""

    test: Expr
    variable: str
    meant: bool


def _suspects(formula: Expr, *, false_matters: bool) -> Iterator[_Suspect]:
    """Yield the tests for which undefined may not do. It does for false, unless `false_matters`."""
    match formula:
        case Ref(variable) if false_matters:
            yield _Suspect(formula, variable, meant=False)
        case Binary("==" | "!=" as op, Ref(variable), Literal(value)) | Binary(
            "==" | "!=" as op, Literal(value), Ref(variable)
        ):
            # An absent attribute reads as False, 0 or "", so it equals those and no other value.
            meant = (op == "==") == (value in (0, ""))
            if value is not UNDEFINED and (meant or false_matters):
                yield _Suspect(formula, variable, meant)
        case Logical(_, operands):
            for operand in operands:
                yield from _suspects(operand, false_matters=false_matters)
        case Unary("!", operand):
            yield from _suspects(operand, false_matters=True)
        case Conditional(test, then, otherwise):
            yield from _suspects(test, false_matters=True)
            for branch in (then, otherwise):
                yield from _suspects(branch, false_matters=false_matters and type(branch) is not Ref)
        case Binary(op, left, right) if op in ARITHMETIC_OPS or op in ORDERING_OPS:
            for operand in (left, right):
                yield from _suspects(operand, false_matters=type(operand) is not Ref)


def _may_be_absent(context: LintContext, knob: KnobValue, reference: ResolvedReference, test: Expr) -> bool:
    """Return whether ordinary ads lack an attribute, as far as the config and the way it is tested show."""
    name, vocabulary = reference.name, context.shared(Vocabulary)
    if name in vocabulary.of_jobs or name in vocabulary.of_slots or vocabulary.near_miss(reference):
        return False
    is_sites_own = is_custom(reference.variable) and name.upper() not in POLICY_KNOBS
    # Someone who knew that every ad has a flag would not compare it with True in this way.
    if (
        is_sites_own
        and reference.ad != "other"
        and type(test) is Binary
        and test.op == "!="
        and TRUE_LITERAL in test.children
    ):
        return True
    if reference.ad == "job":
        is_scoped = bool(reference.scope) or "slot" not in (knob.my_ad, knob.target_ad)
        return context.ordinary_job_lacks(reference.variable, scoped=is_scoped)
    if attribute := standard_attribute(reference.variable):
        return attribute.optional
    return is_sites_own and reference.ad == knob.my_ad == "slot" and context.knows_all_slot_attrs


def _tests_of_absent_attributes(context: LintContext, knob: KnobValue) -> Iterator[Finding]:
    """Report each attribute whose absence gives the knob another outcome than its tests read as."""
    by_variable: dict[str, list[_Suspect]] = {}
    for suspect in _suspects(knob.formula(), false_matters=False):
        by_variable.setdefault(suspect.variable, []).append(suspect)
    references = {each.variable: each for each in knob.references()} if by_variable else {}
    absent = (
        (references[variable], suspects)
        for variable, suspects in by_variable.items()
        if variable in references and _may_be_absent(context, knob, references[variable], suspects[0].test)
    )
    for reference, suspects in islice(absent, MAX_SUSPECTS):
        without_it = {reference.variable: UNDEFINED}
        differ = substitute(_outcomes_differ(knob, suspects), without_it)
        if find_model(differ) is None and find_model(while_idle(differ)) is None:
            continue
        test = suspects[0].test
        node = next((each for each in knob.nodes if knob.formula(each) is test), reference.node)
        ad = (
            reference.ad
            if reference.scope or knob.my_ad != "slot" or knob.target_ad != "job"
            else "job or slot"
        )
        spelling = context.spellings[reference.name]
        caveat = f"if it is to act on every {ad} without {spelling}, " if ends_jobs(knob) else ""
        yield Finding(
            knob.place(node),
            f"{knob.quote(node)} is undefined, and not {str(suspects[0].meant).lower()}, for a {ad} without "
            f"{spelling}, so {_effect(knob)}",
            caveat + _advice(test, knob.excerpt(reference.node)),
            witness=build_witness(context, without_it),
        )


def _outcomes_differ(knob: KnobValue, suspects: list[_Suspect]) -> Expr:
    """Return a formula that is true where the knob would do something else if the tests gave what they read as."""
    meant = {id(each.test): Literal(each.meant) for each in suspects}
    as_written = knob.formula()
    as_meant = substituted(as_written, lambda node: meant.get(id(node)))
    if knob.value_type == "boolean":
        return all_of(as_meant, fails(as_written))
    return parse_formula(
        "written != meant", written=coerce_to_number(as_written), meant=coerce_to_number(as_meant)
    )


def _effect(knob: KnobValue) -> str:
    if knob.value_type == "number":
        return f"all of {knob.name} is undefined"
    if knob.name.upper().startswith("SUBMIT_REQUIREMENT"):
        return "the schedd refuses the job"
    if knob.name.upper().endswith("START") or (knob.my_ad, knob.target_ad) == ("job", "slot"):
        return f"{knob.name} refuses the match"
    return f"{knob.name} is not true where it was meant to be"


def _advice(test: Expr, attribute: str) -> str:
    if type(test) is not Binary:
        return f"write `({attribute} =?= True)`"
    value = next(each.value for each in test.children if type(each) is Literal)
    if value in (0, ""):
        return f"give it a default, as in `({attribute} ?: {unparse(Literal(value))})`"
    caveat = ", which also minds the case of letters" if type(value) is str else ""
    return f"write `{attribute} {_IDENTITY_OP_FOR[test.op]} {unparse(Literal(value))}`{caveat}"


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

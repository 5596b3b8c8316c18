"""Rules for tests of an attribute against a value that it never has."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Final, NamedTuple

from classad.model import UNDEFINED, Binary, Expr, Literal, Ref, binary, without_parens
from classad.syntax import unparse
from matchmaker.lint.analysis import (
    COMPARISON_OPS,
    EQUALITY_OPS,
    IDENTITY_OPS,
    NAMED_NUMBERS,
    UNDEFINED_LITERAL,
    StandardAttribute,
    attribute_name,
    interval_of,
    standard_attribute,
    variables,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding, Severity
from matchmaker.lint.near_misses import suggest_name
from matchmaker.lint.rules.registry import rule

_HOLD_CODES: Final = {
    3: "a job's own periodic_hold",
    21: "WANT_HOLD",
    26: "SYSTEM_PERIODIC_HOLD",
    34: "a job that ran out of memory",
    46: "allowed_job_duration",
    47: "allowed_execute_duration",
}
"""The hold codes that policies most often test."""
_UNUSED_HOLD_CODES: Final = range(100, 1000)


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
    """Check a comparison of `subject` with `constant`, if that is a literal or a word that stands for one."""
    if type(subject) is Ref and type(constant) is Ref:
        return _word_for_number(context, subject.name, attribute_name(constant.name))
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


def _word_for_number(context: LintContext, variable: str, word: str) -> _Mismatch | None:
    attribute = standard_attribute(variable)
    if not attribute or not (number := NAMED_NUMBERS.get(attribute.name, {}).get(word)):
        return None
    if context.adds_attribute(word) or context.knob(word).is_explicit:
        return None  # for a macro that lacks its `$( )`, see `macro_or_attribute`
    effect = (
        f"takes {context.spellings[word]} for an attribute, which is undefined: {attribute.name} is a number"
    )
    return _Mismatch(effect, f"write `{number}`")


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


@rule(
    "CA067",
    bad="SYSTEM_PERIODIC_REMOVE = HoldReasonSubCode == 26",
    good="SYSTEM_PERIODIC_REMOVE = HoldReasonCode == 26",
)
def hold_code_mixed_up(context: LintContext) -> Iterator[Finding]:
    """HoldReasonSubCode is tested for a value of HoldReasonCode, or the other way round.

    HTCondor chooses the code: 26 for SYSTEM_PERIODIC_HOLD, 21 for WANT_HOLD, 3 for the job's own policy. The
    subcode is what the knob ending in _SUBCODE gives, and otherwise 0.
    """
    subcodes = {
        node.value
        for knob in context.expressions
        if knob.name.upper().endswith("_SUBCODE")
        for node in knob.nodes
        if type(node) is Literal
    }
    for knob, node in context.each_node():
        match knob.formula(node) if type(node) is Binary and node.op in EQUALITY_OPS else None:
            case Binary(_, Ref("job.holdreasonsubcode"), Literal(int(code))):
                is_alone = "job.holdreasoncode" not in variables(knob.formula())
                if code in _HOLD_CODES and code not in subcodes and is_alone and knob.is_checkable(node):
                    message = f"{code} is the HoldReasonCode of {_HOLD_CODES[code]}, and no subcode that is set here"
                    yield Finding(knob.place(node), message, "test HoldReasonCode", severity="note")
            case Binary(_, Ref("job.holdreasoncode"), Literal(int(code))):
                if code in subcodes and code in _UNUSED_HOLD_CODES and knob.is_checkable(node):
                    message = f"{code} is a subcode that this config sets, and none of HTCondor's hold codes"
                    yield Finding(knob.place(node), message, "test HoldReasonSubCode")

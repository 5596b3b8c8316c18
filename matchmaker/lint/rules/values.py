"""Tests against values that the attribute does not take, or lacks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from classad.model import UNDEFINED, Binary, Expr, Literal, Ref, Unary, binary
from classad.syntax import unparse
from matchmaker.lint.analysis.attributes import Attribute, describe, is_custom
from matchmaker.lint.analysis.formulas import (
    ABSENT,
    COMPARISONS,
    EQUALITIES,
    TRUE,
    bare,
    formula,
    given,
    variables,
    while_busy,
    while_idle,
)
from matchmaker.lint.analysis.ranges import cell_of
from matchmaker.lint.analysis.refutation import impossible
from matchmaker.lint.analysis.search import find, witness
from matchmaker.lint.context import Knob, Pool
from matchmaker.lint.findings import Finding
from matchmaker.lint.rules.ineffective_preemption import may_lack, replaced
from matchmaker.lint.rules.registry import nearest, rule

_STRICT = {"==": "=?=", "!=": "=!="}
_WHEN_UNDEFINED = {"START": "such a job never matches", "CONTINUE": "such a job is never resumed"}


@rule(
    "CA026",
    bad="SYSTEM_PERIODIC_HOLD = NumJobStarts > 10 && Exempt != True",
    good="SYSTEM_PERIODIC_HOLD = NumJobStarts > 10 && Exempt =!= True",
)
def absent_attribute(pool: Pool) -> Iterator[Finding]:
    """`!=`, `==` or `!` meets an attribute that may be absent.

    The result is then undefined, which does nothing; `x == undefined` is never true. An undefined WANT_VACATE
    or IS_OWNER makes the startd exit.
    """
    for knob, node in pool.each_node():
        if (
            type(node) is Binary
            and node.op in _STRICT
            and ABSENT in map(bare, node.children)
            and knob.is_written(node)
        ):
            message = f"{knob.quote(node)} is never true, whatever the attribute holds"
            yield Finding(knob.place(node), message, f"write `{_STRICT[node.op]}`")
    for knob in pool.expressions:
        if knob.role.kind == "boolean" and knob.tree and knob.text.known:
            yield from _negations(pool, knob)
    for name, state in (("WANT_VACATE", while_busy), ("IS_OWNER", while_idle)):
        knob = pool.knob(name)
        if knob.own and knob.settled and knob.tree:
            tree = state(pool.formula(name))
            if name == "IS_OWNER":  # there is no job to ask
                tree = given(tree, {each: ABSENT for each in variables(tree) if each.startswith("job.")})
            unsure = not pool.knows_slots and any(map(is_custom, variables(knob.formula())))
            if not unsure and (world := find(formula("value =?= undefined", value=tree))) is not None:
                yield Finding(
                    knob.place(knob.tree),
                    f"{name} can be undefined, and the startd exits when it is",
                    f"write `{name} = (...) =?= True`",
                    "error",
                    witness(world, pool.spelling),
                )


def _negations(pool: Pool, knob: Knob) -> Iterator[Finding]:
    scopes = {
        variable: scope or ("my" if knob.role.my == "job" else "")
        for _, scope, _, variable in knob.references()
    }
    whole, budget = knob.formula(), 20
    for node in knob.nodes:
        match knob.formula(node) if isinstance(node, Binary | Unary) else None:
            case Binary("!=", Ref(name), Literal(value)) as test if value is not UNDEFINED:
                cure = "write `=!=`, which is true for an absent attribute but minds the case of letters"
            case Unary("!", Ref(name) | Binary("==", Ref(name), Literal())) as test:
                cure = "write `Name =!= True`, or `Name =!= value`"
            case _:
                continue
        if name not in scopes or not may_lack(pool, scopes[name], name) or (budget := budget - 1) < 0:
            continue
        lacking = {name: ABSENT}
        if impossible(given(whole, lacking)) and not impossible(given(replaced(whole, test, TRUE), lacking)):
            yield Finding(
                knob.place(node),
                f"{knob.quote(node)} is undefined for a job without {pool.spelling[name.partition('.')[2]]}, "
                f"so {_WHEN_UNDEFINED.get(knob.name, f'{knob.name} is never true for it')}",
                cure,
                witness=witness({name: UNDEFINED}, pool.spelling),
            )


@rule("CA027", bad='START = MY.OpSys =?= "Linux"', good='START = MY.OpSys == "Linux"')
def wrong_constant(pool: Pool) -> Iterator[Finding]:
    """An attribute is compared with a value that it never has.

    `=?=` minds the case of letters and the type, so `1.0`, `1`, `true` and `"True"` all differ. JobStatus is
    a number, and RemoteUser has a domain. A condition or a rank in quotes is a string.
    """
    for knob in pool.expressions:
        whole = bare(knob.tree) if knob.tree and knob.text.known else None
        if knob.role.kind in ("boolean", "number") and type(whole) is Literal and type(whole.value) is str:
            message = f"{knob.name} is a string, where HTCondor needs a {knob.role.kind}"
            yield Finding(knob.place(whole), message, "remove the quotes", "error")
    for knob, node in pool.each_node():
        if type(node) is not Binary or node.op not in COMPARISONS or not knob.is_written(node):
            continue
        sides = knob.formula(node.left), knob.formula(node.right)
        for subject, other in (sides, sides[::-1]):
            if type(other) is not Literal or other.value is UNDEFINED:
                continue
            fault = _fault(pool, subject, node.op, other.value)
            if fault:
                broken = fault[0].startswith("is an error")
                yield Finding(
                    knob.place(node),
                    f"{knob.quote(node)} {fault[0]}",
                    fault[1],
                    "error" if broken else "warning",
                )
                break


def _fault(pool: Pool, subject: Expr, op: str, value: Any) -> tuple[str, str] | None:
    never = f"is always {'true' if '!' in op else 'false'}"
    if type(subject) is Ref and (source := pool.published.get(subject.name.removeprefix("slot."))):
        subject = bare(source.tree) if source.tree and source.settled else ABSENT
    if type(subject) is Literal:
        own = subject.value
        alike = binary("==", own, value) is True or str(own).lower() == str(value).lower()
        if op in ("=?=", "=!=") and alike and binary("=?=", own, value) is False:
            return (
                f"{never}: `{op}` tells {unparse(subject)} from {unparse(Literal(value))}",
                "give both one spelling",
            )
    elif type(subject) is Ref and (attribute := describe(subject.name)):
        return _fault_with(attribute, op, value, never)
    return None


def _fault_with(attribute: Attribute, op: str, value: Any, never: str) -> tuple[str, str] | None:
    name, kind, strict = attribute.name, cell_of(value).kind, op in ("=?=", "=!=")
    holds = " or ".join(attribute.kinds)
    if (kind == "string") != ("string" in attribute.kinds) and not strict:
        return f"is an error: {name} is of type {holds}", f"compare it with a value of type {holds}"
    if strict and kind not in attribute.kinds:
        return f"{never}: {name} is of type {holds}", f"compare it with a value of type {holds}"
    if op not in EQUALITIES:
        return None
    if kind == "string" and attribute.values and value not in attribute.values:
        meant = nearest(value, attribute.values, 0.6)
        if strict or not meant or meant.lower() != value.lower():
            return (
                f"{never}: {name} is one of {', '.join(attribute.values)}",
                f'write "{meant}"' if meant else "",
            )
    if kind == "string" and name in ("RemoteUser", "RemoteOwner", "User") and "@" not in value and value:
        return f"{never}: {name} has a domain", f'write "{value}@DOMAIN"'
    if kind == "string" and name == "Owner" and "@" in value:
        return f"{never}: Owner has no domain", "compare User"
    if kind == "integer" and not attribute.low <= value <= attribute.high:
        return f"{never}: {name} lies between {attribute.low} and {attribute.high}", ""
    return None

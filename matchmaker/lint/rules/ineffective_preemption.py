"""Preemption that never happens."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from classad.model import NUMBERS, UNDEFINED, Binary, Expr, Literal, Logical, Ref
from matchmaker.lint import knobs
from matchmaker.lint.analysis.attributes import describe, is_custom
from matchmaker.lint.analysis.formulas import (
    ABSENT,
    bare,
    every,
    formula,
    given,
    rewritten,
    variables,
    while_busy,
)
from matchmaker.lint.analysis.ranges import MISSING, NO, YES, Ranges, constant, truths
from matchmaker.lint.analysis.refutation import impossible
from matchmaker.lint.analysis.search import usual, value_in, witness
from matchmaker.lint.context import Knob, Pool
from matchmaker.lint.findings import Finding
from matchmaker.lint.rules.registry import duration, rule

_EVICTING = ("PREEMPT", "SUSPEND", "WANT_SUSPEND", "KILL")
_BY_PRIORITY = "RemoteUserPrio > 2 * SubmitterUserPrio"


def _is_exemption(test: Expr) -> bool:
    return type(test := bare(test)) is Binary and test.op == "=!="


def is_live(knob: Knob) -> bool:
    """Whether the author's RANK can tell two jobs apart, or their condition can be true."""
    if not knob.own or not knob.tree:
        return False
    if knob.role.kind == "boolean":
        return not impossible(knob.formula())
    return constant(knob.values()) is None


@rule(
    "CA008",
    bad=f"PREEMPTION_REQUIREMENTS = $(PREEMPTION_REQUIREMENTS) && {_BY_PRIORITY}",
    good="START = $(START) && TARGET.RequestCpus < 8",
)
def appended_to_a_constant(pool: Pool) -> Iterator[Finding]:
    """A term is added to a value that has already decided the result.

    PREEMPTION_REQUIREMENTS and PREEMPT start as False, START as True, and RANK as nothing. A macro that
    serves as an on-off switch is left alone, and so is an exemption from an eviction that is off anyway.
    """
    for knob in pool.expressions:
        tree = bare(knob.tree) if knob.tree and knob.text.known else None
        if type(tree) is Logical:
            decisive = {YES if tree.op == "||" else NO}
            live = [operand for operand in tree.operands if variables(knob.formula(operand))]
            if knob.name in _EVICTING and tree.op == "&&" and all(map(_is_exemption, live)):
                continue
            for operand in tree.operands:
                if truths(knob.values(operand)) == decisive and live and operand.span:
                    uses = knob.text.trace((bare(operand).span or operand.span).start).uses
                    if not variables(knob.formula(operand)) and all(
                        u.name.upper() == knob.name for u in uses
                    ):
                        yield Finding(
                            knob.place(live[0]),
                            f"{knob.name} is {knob.quote()}, which {knob.quote(operand)} decides: "
                            f"the rest never counts",
                            f"assign {knob.name} afresh, or join with `{'&&' if tree.op == '||' else '||'}`",
                        )
                    break
        elif (
            tree
            and knob.definition
            and knob.definition.extends
            and not knob.definition.previous
            and knob.source.lstrip()[0] in "+-"
            and constant(knob.values())
        ):
            yield Finding(
                knob.place(),
                f"{knob.name} had no value to add to, so it is the constant {knob.quote()}",
                f"give {knob.name} a value before this line",
            )


@rule(
    "CA009",
    bad=f"use POLICY : Always_Run_Jobs\nPREEMPTION_REQUIREMENTS = {_BY_PRIORITY}",
    good="use POLICY : Always_Run_Jobs\nPREEMPTION_REQUIREMENTS = False",
)
def preemption_switched_off(pool: Pool) -> Iterator[Finding]:
    """A preemption knob is set, but NEGOTIATOR_CONSIDER_PREEMPTION is False.

    `use POLICY : Always_Run_Jobs` switches it off too. For RANK this is a note, since it still steers jobs to slots.
    """
    if pool.considers_preemption:
        return
    switch = (pool.knob("NEGOTIATOR_CONSIDER_PREEMPTION").place(label="switched off here"),)
    cure = "set `NEGOTIATOR_CONSIDER_PREEMPTION = True` after that line, if jobs are meant to be evicted"
    for name in ("PREEMPTION_REQUIREMENTS", "ALLOW_PSLOT_PREEMPTION", "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION"):
        if (knob := pool.knob(name)).own and knob.tree and not impossible(knob.formula()):
            message = f"{name} has no effect, as the negotiator considers no preemption"
            yield Finding(knob.place(), message, cure, related=switch)
    if is_live(rank := pool.knob("RANK")):
        message = (
            "RANK steers jobs to idle slots but evicts nobody, as the negotiator considers no preemption"
        )
        yield Finding(rank.place(), message, cure, "note", related=switch)


@rule(
    "CA010",
    bad=f"MAXJOBRETIREMENTTIME = 7200\nPREEMPTION_REQUIREMENTS = TotalJobRunTime < 900 && {_BY_PRIORITY}",
    good=f"MAXJOBRETIREMENTTIME = 600\nPREEMPTION_REQUIREMENTS = TotalJobRunTime < 900 && {_BY_PRIORITY}",
)
def retirement_hides_the_window(pool: Pool) -> Iterator[Finding]:
    """PREEMPTION_REQUIREMENTS holds only while the job still has retirement time.

    The negotiator drops such slots before it matches, unless NEGOTIATOR_CONSIDER_EARLY_PREEMPTION is True.
    """
    knob = pool.knob("PREEMPTION_REQUIREMENTS")
    if (
        not is_live(knob)
        or not pool.considers_preemption
        or pool.number("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION")
    ):
        return
    owed, tree = pool.number("MAXJOBRETIREMENTTIME"), pool.formula(knob.name)
    clocks = (
        "slot.totaljobruntime",
        "slot.totalclaimruntime",
        "now - slot.jobstart",
        "now - slot.enteredcurrentstate",
    )
    if owed > 0 and impossible(every(tree, *(formula(f"{clock} >= owed", owed=owed) for clock in clocks))):
        yield Finding(
            knob.place(knob.tree),
            f"this holds only in a job's first {duration(owed)}, when its retirement time hides the slot from the "
            "negotiator: nobody is preempted by priority",
            "shorten MAXJOBRETIREMENTTIME, or set `NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = True`",
            related=(pool.knob("MAXJOBRETIREMENTTIME").place(label="the retirement time"),),
        )


@rule(
    "CA011",
    bad='RANK = TARGET.Lab =?= "optics"',
    good='use FEATURE : StaticSlots\nRANK = TARGET.Lab =?= "optics"',
)
def dynamic_slots_not_merged(pool: Pool) -> Iterator[Finding]:
    """On a partitionable slot, a job can only evict one that is at least its size.

    Several dynamic slots are merged only with ALLOW_PSLOT_PREEMPTION. Slots are partitionable by default.
    """
    live = [knob for knob in map(pool.knob, ("RANK", "PREEMPTION_REQUIREMENTS")) if is_live(knob)]
    if not live or not pool.is_whole("STARTD") or not pool.considers_preemption:
        return
    names = pool.names("STARTD")
    types = [
        name.removeprefix("NUM_SLOTS_TYPE_") for name in names if re.fullmatch(r"NUM_SLOTS_TYPE_\d+", name)
    ]
    carved = (
        any(pool.number(f"SLOT_TYPE_{n}_PARTITIONABLE") for n in types) if types else "NUM_SLOTS" not in names
    )
    if carved and not pool.number("ALLOW_PSLOT_PREEMPTION"):
        yield Finding(
            live[0].place(),
            "the slots are partitionable, so a large job cannot preempt several small ones",
            "set `ALLOW_PSLOT_PREEMPTION = True` if it should",
            "note",
        )


@rule("CA012", bad="RANK = TARGET.Boost", good="RANK = TARGET.Boost ?: 0")
def rank_undefined(pool: Pool) -> Iterator[Finding]:
    """RANK is undefined for a job that has only the standard attributes.

    The startd takes that for 0, but the negotiator does not: the job cannot preempt by priority, and the
    default NEGOTIATOR_PRE_JOB_RANK sorts the slot last.
    """
    knob = pool.knob("RANK")
    if not knob.own or not knob.tree or not knob.text.known:
        return
    absent = {
        variable: node for node, scope, _, variable in knob.references() if may_lack(pool, scope, variable)
    }
    rank = given(knob.formula(), dict.fromkeys(absent, ABSENT))
    if (
        absent
        and MISSING in Ranges().of(rank)
        and not any(map(is_custom, variables(rank)))
        and value_in(rank, {}) is UNDEFINED
        and value_in(knob.formula(), dict.fromkeys(absent, UNDEFINED)) is UNDEFINED
    ):
        lacking = ", ".join(pool.spelling[name.partition(".")[2]] for name in absent)
        yield Finding(
            knob.place(next(iter(absent.values()))),
            f"RANK is undefined for a job without {lacking}: it cannot preempt by priority, and "
            f"this slot sorts last for it",
            f"give it a fallback, as in `({knob.quote(next(iter(absent.values())))[1:-1]} ?: 0)`, "
            f"or compare with `=?=`",
            witness=witness(dict.fromkeys(absent, UNDEFINED), pool.spelling),
        )


def may_lack(pool: Pool, scope: str, variable: str) -> bool:
    """Whether this is an attribute that an ordinary job does not have, nor its slot."""
    ad, _, name = variable.partition(".")
    if ad != "job" or name in pool.supplied or not (scope or pool.knows_slots):
        return False
    return is_custom(variable) or name in ("acctgroup", "acctgroupuser", "accountinggroup", "requestgpus")


@rule(
    "CA016",
    bad="STARTD_JOB_ATTRS = JobPrio\nPREEMPTION_REQUIREMENTS = TARGET.JobPrio > MY.JobPrio",
    good=f"PREEMPTION_REQUIREMENTS = TARGET.User != MY.RemoteUser && {_BY_PRIORITY}",
)
def preempting_oneself(pool: Pool) -> Iterator[Finding]:
    """PREEMPTION_REQUIREMENTS expects a user's job to displace another of their own.

    The negotiator refuses the same submitter before it reads the expression. What is left of a test on
    JobPrio is that anyone can evict others by choosing a large one.
    """
    knob = pool.knob("PREEMPTION_REQUIREMENTS")
    if not is_live(knob):
        return
    whole = knob.formula()
    for node in knob.nodes:
        test = knob.formula(node) if type(node) is Binary and knob.is_written(node) else None
        if type(test) is not Binary or type(test.left) is not Ref or type(test.right) is not Ref:
            continue
        pair = " ".join(sorted([test.left.name, test.right.name]))
        if pair == "job.jobprio slot.jobprio":
            yield Finding(
                knob.place(node),
                "a user never preempts their own job, so this only lets anyone evict others by "
                "choosing a large JobPrio",
                "go by RemoteUserPrio and SubmitterUserPrio, which users cannot set",
            )
        elif (
            test.op in ("==", "=?=")
            and re.fullmatch(r"job\.(user|owner) slot\.(remote)?(user|owner)", pair)
            and impossible(replaced(whole, test, Literal(False)))
        ):
            yield Finding(
                knob.place(node),
                "this asks for the same user, whom the negotiator has already refused: it never preempts",
                "to let a user's urgent job displace their own, use RANK",
            )


def replaced(whole: Expr, part: Expr, by: Expr) -> Expr:
    return rewritten(whole, lambda node: by if node == part else None)


@rule(
    "CA021",
    bad="PREEMPTION_RANK = 1000000 * RemoteUserPrio - TotalJobRunTime",
    good="PREEMPTION_RANK = -TotalJobRunTime",
)
def rank_term_rounded_away(pool: Pool) -> Iterator[Finding]:
    """A term of a negotiator's rank is smaller than what a 32-bit float can tell apart.

    The negotiator cuts its three ranks to 32 bits. Beside 1,000,000 times a priority of 50,000 they move in
    steps of 4,096, and a timestamp moves in steps of 128.
    """
    for knob in map(pool.knob, knobs.NEGOTIATOR_RANKS):
        if not knob.own or not knob.tree or not knob.text.known:
            continue
        tree = given(while_busy(knob.formula()), {"slot.rank": 0})
        world = {name: 50_000 if name.endswith("userprio") else usual(name) for name in variables(tree)}
        for node, _, name, variable in knob.references():
            attribute = describe(variable)
            if not attribute or not variable.startswith("slot.") or attribute.unit not in ("s", "timestamp"):
                continue
            younger = given(tree, {variable: formula("time - 30", time=Ref(variable))})
            first, second = value_in(tree, world), value_in(younger, world)
            if {type(first), type(second)} <= NUMBERS and first != second:
                step = 2.0 ** (math.frexp(first)[1] - 24) * 30 / abs(first - second)
                if step > 60:
                    yield Finding(
                        knob.place(node),
                        f"{knob.name} is cut to a 32-bit float, so at about {first:.3g} it sees "
                        f"{pool.spelling[name]} in steps of {duration(step)}",
                        "use smaller weights, and ages in place of timestamps",
                        "note",
                        witness(world, pool.spelling),
                    )

"""Rules for a policy that acts on every job, or on none."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Final

from classad.model import UNDEFINED, Binary, Expr, Literal, Logical, Ref, substituted, without_parens
from classad.syntax import walk
from matchmaker.lint.analysis import (
    NOW,
    ONLY_TRUE,
    ORDERING_OPS,
    TRUE_LITERAL,
    RangeAnalysis,
    ValueSet,
    interval_of,
    is_custom,
    truth_values,
    variables,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import build_witness
from matchmaker.lint.findings import Finding
from matchmaker.lint.rules.causes import has_plainer_cause
from matchmaker.lint.rules.registry import rule

_PERIODIC_KNOB: Final = re.compile(r"(?i)(?:(?P<system>SYSTEM_)|\+)?PERIODIC_?(?P<action>HOLD|REMOVE|VACATE)")
_ADMITTING_KNOB: Final = re.compile(
    r"(?i)(SLOT\w+_)?START|APPEND_REQ\w+|SUBMIT_REQUIREMENT_\w+|\+?REQUIREMENTS"
)
_PAST_PARTICIPLE: Final = {"HOLD": "held", "REMOVE": "removed", "VACATE": "evicted"}


def _job(absent: str = "", **values: Any) -> dict[str, Any]:
    return {
        f"job.{name}": value for name, value in (dict.fromkeys(absent.split(), UNDEFINED) | values).items()
    }


_NEVER_RAN: Final = _job(
    "numshadowstarts jobruncount numjobmatches numholds numshadowexceptions jobstartdate jobcurrentstartdate "
    "memoryusage residentsetsize lastremotehost holdreasoncode lastholdreasoncode",
    numjobstarts=0,
    numrestarts=0,
    remotewallclocktime=0.0,
)
"""What every job has, and lacks, until it first runs."""

_JUST_SUBMITTED: Final = {
    **_NEVER_RAN,
    **_job(jobstatus=1, jobuniverse=5, qdate=NOW - 1, enteredcurrentstatus=NOW - 1),
    "now": NOW,
}
_JUST_STARTED: Final = {
    **_JUST_SUBMITTED,
    **_job(jobstatus=2, numjobstarts=1, numshadowstarts=1, jobruncount=1, numjobmatches=1),
    **_job(jobstartdate=NOW - 1, jobcurrentstartdate=NOW - 1, jobcurrentstartexecutingdate=NOW - 1),
}
_SIZES: Final = (
    (
        _job(requestcpus=1, requestmemory=1024, requestdisk=1 << 20, diskusage=1 << 17),
        _job(memoryusage=500, residentsetsize=500 << 10),
    ),
    (
        _job(requestcpus=8, requestmemory=16384, requestdisk=20 << 20, diskusage=8 << 20),
        _job(memoryusage=12000, residentsetsize=12000 << 10),
    ),
)
"""A small job and a large one that keep to their requests: what each asks for, and what it uses once it runs."""


def _assuming(model: dict[str, Any]) -> RangeAnalysis:
    assumed: dict[Expr, ValueSet] = {
        Ref(name): frozenset([interval_of(value)]) for name, value in model.items()
    }
    return RangeAnalysis(assumed)


def _clauses(node: Expr, op: str) -> Iterator[Expr]:
    """Split a node at each `&&`, or at each `||`."""
    if type(inner := without_parens(node)) is Logical and inner.op == op:
        for operand in inner.operands:
            yield from _clauses(operand, op)
    else:
        yield inner


@rule(
    "CA063",
    bad="SYSTEM_PERIODIC_REMOVE = NumJobStarts < 25",
    good="SYSTEM_PERIODIC_REMOVE = NumJobStarts > 25",
)
def acts_on_every_job(context: LintContext) -> Iterator[Finding]:
    """A periodic rule holds, removes or evicts every ordinary job, as soon as it is queued or starts.

    An ordinary job is a vanilla one, small or large, that keeps to its requests. A rule that demands an
    attribute of all jobs, or that singles out some users, is not reported.
    """
    stages = {
        "is queued": [_JUST_SUBMITTED | asked for asked, _ in _SIZES],
        "starts": [_JUST_STARTED | asked | used for asked, used in _SIZES],
    }
    ranges = {stage: [*map(_assuming, jobs)] for stage, jobs in stages.items()}
    # A submit file says how large its own jobs are.
    of_any_size = {"is queued": [_assuming(_JUST_SUBMITTED)], "starts": [_assuming(_sizeless(_JUST_STARTED))]}
    for knob in context.expressions:
        if not (kind := _PERIODIC_KNOB.match(knob.name)) or knob.value_type != "boolean" or not knob.tree:
            continue
        for clause in _clauses(knob.tree, "||"):
            formula = _without_exemptions(knob.formula(clause))
            for stage, analyses in (ranges if kind["system"] else of_any_size).items():
                is_true = all(truth_values(each.values_of(formula)) == {ONLY_TRUE} for each in analyses)
                if is_true and knob.is_checkable(clause) and not has_plainer_cause(context, knob, clause):
                    job = stages[stage][0]
                    yield Finding(
                        knob.place(clause),
                        f"{knob.quote(clause)} is true for every ordinary job, so each is "
                        f"{_PAST_PARTICIPLE[kind['action'].upper()]} soon after it {stage}",
                        "check which way its comparisons point, and that each `&&` and `||` is the one meant",
                        witness=build_witness(
                            context, {name: job[name] for name in variables(formula) if name in job}
                        ),
                    )
                    break


def _sizeless(job: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in job.items() if name not in _SIZES[0][1]}


def _without_exemptions(clause: Expr) -> Expr:
    """Take each `Exempt =!= True` for true, if it qualifies a limit and so is not the point of the clause."""
    if not any(type(node) is Binary and node.op in ORDERING_OPS for node in walk(clause)):
        return clause

    def as_true(node: Expr) -> Expr | None:
        match node:
            case Binary("=!=", Ref(variable), Literal(True)) if is_custom(variable):
                return TRUE_LITERAL
        return None

    return substituted(clause, as_true)


@rule("CA064", bad="START = TARGET.JobRunCount < 5", good="START = (TARGET.JobRunCount ?: 0) < 5")
def refuses_new_jobs(context: LintContext) -> Iterator[Finding]:
    """START, a job's requirements or a submit requirement asks for what no job has until it has run.

    A new job lacks JobRunCount, NumHolds, MemoryUsage and LastRemoteHost, so any comparison with them is
    undefined, and it never gets its first start.
    """
    new_job = _assuming(_NEVER_RAN)
    for knob in context.expressions:
        if not _ADMITTING_KNOB.fullmatch(knob.name) or knob.value_type != "boolean" or not knob.tree:
            continue
        for clause in _clauses(knob.tree, "&&"):
            formula = knob.formula(clause)
            names = [name for name in variables(formula) if name in _NEVER_RAN]
            if (
                not names
                or ONLY_TRUE in truth_values(new_job.values_of(formula))
                or not knob.is_checkable(clause)
            ):
                continue
            if ONLY_TRUE not in truth_values(context.ranges.values_of(formula)) or has_plainer_cause(
                context, knob, clause
            ):
                continue
            is_absent = _NEVER_RAN[names[0]] is UNDEFINED
            yield Finding(
                knob.place(clause),
                f"{knob.quote(clause)} is not true for a job that has never run, so {knob.name} refuses every new job",
                "allow for the absent attribute, with `?:`, `=!=` or `isUndefined`"
                if is_absent
                else "check which way the comparison points",
                witness=build_witness(context, {name: _NEVER_RAN[name] for name in names}),
            )


@rule(
    "CA065",
    bad="BY_SITE = False\nBY_TEAM = False\nPREEMPT = $(BY_SITE) && $(BY_TEAM) && KeyboardIdle < 60",
    good="BY_SITE = False\nBY_TEAM = False\nPREEMPT = $(BY_SITE) || $(BY_TEAM) || KeyboardIdle < 60",
)
def switches_joined_wrongly(context: LintContext) -> Iterator[Finding]:
    """Several macros that are False are joined by `&&`, or several that are True by `||`.

    Such macros are usually hooks, each for someone to fill in. Joined like this, the one that is filled in
    has no effect until all the others are too.
    """
    for knob, chain in context.each_node():
        if type(chain) is not Logical:
            continue
        deciding = Literal(chain.op == "||")
        literals = (inner for each in chain.operands if (inner := without_parens(each)) == deciding)
        names = {uses[-1].name: None for each in literals if (uses := knob.macro_uses(each))}
        if len(names) > 1 and knob.is_checkable(chain):
            other = "||" if chain.op == "&&" else "&&"
            yield Finding(
                knob.place(chain),
                f"{' and '.join(names)} are {chain.op == '||'} and joined by `{chain.op}`, so no one of its "
                "parts can change this condition",
                f"if each is meant to be enough, join them with `{other}`",
                severity="note",
            )

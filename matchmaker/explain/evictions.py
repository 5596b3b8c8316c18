"""Explaining a preemption: which rule allowed it, which were never asked, and what would have prevented it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

from classad.interpreter import evaluate
from classad.model import Attributes, Environment, Expr, Literal, as_finite_number
from classad.syntax import parse, show, unparse_spaced
from matchmaker.explain.explanation import Eviction
from matchmaker.explain.startd_policy import startd_setting
from matchmaker.machine import job_run_time, own_amount
from matchmaker.negotiator import CycleTrace, Match, negotiate
from matchmaker.snapshot import Snapshot, what_if

_CLAIM_AGE: Final = parse("int(time() - EnteredCurrentState)")
_RANK: Final = parse("MY.Rank")
DAY: Final = 86400

# A logged eviction is explained in the same words.
PREEMPT_COVERS: Final = "evictions that the slot starts by itself"
PREEMPTION_REQUIREMENTS_COVERS: Final = "jobs that the slot ranks equally"
EQUAL_RANK: Final = "RANK = 0, or any RANK that is equal for both jobs: PREEMPTION_REQUIREMENTS then decides."
NO_PRIORITY_PREEMPTION: Final = (
    "PREEMPTION_REQUIREMENTS = False, or any value that is not true for these two jobs."
)
NO_PREEMPTION: Final = "NEGOTIATOR_CONSIDER_PREEMPTION = False: the negotiator then never evicts anyone."


def was_not_asked(setting: str, covers: str) -> str:
    return f"{setting} was not asked: it covers only {covers}."


class _Preemption(NamedTuple):
    """A match that evicts, with the ads that the negotiator judged it by."""

    match: Match
    slot_ad: Attributes
    request_ad: Attributes
    priority: float
    victim_priority: float | None


def explain_eviction(snapshot: Snapshot, trace: CycleTrace, match: Match) -> Eviction:
    """Explain one of the traced cycle's matches, which must be a preemption."""
    assert match.preemption is not None
    noted, slot = trace.preemptions[match], trace.survey.slots.row(trace.slots.names.index(match.slot))
    traced = _Preemption(match, slot, noted.request_ad, noted.priority, noted.victim_priority)
    job = None if match.job is None else snapshot.jobs.row(trace.jobs.row_of_match(match))
    because, not_asked = (_by_rank if match.preemption == "rank" else _by_priority)(trace, traced)
    if match.preemption == "rank" and job is not None and (remark := _handed_on(trace, traced, job)):
        because = f"{remark} {because}"
    return Eviction(
        slot=match.slot,
        victim=", ".join(match.dslots) or str(match.preempted),
        winner=match.job or match.request,
        cause=match.preemption,
        because=because,
        not_asked=[_preempt_was_not_asked(snapshot, traced.slot_ad), *not_asked],
        protections=list(_protections(snapshot, trace, traced)),
    )


def _by_rank(trace: CycleTrace, traced: _Preemption) -> tuple[str, list[str]]:
    """Return the cause of a rank preemption, and what had no say in it."""
    ranks = _ranks(trace, traced)
    because = f"The slot's RANK caused the eviction: it {ranks}, and a higher rank always takes the slot."
    if rank := traced.slot_ad.get("rank"):
        because += f" RANK = {unparse_spaced(rank)}"
    requirements = trace.policy.preemption_requirements
    ignored = was_not_asked(_preemption_requirements(trace), PREEMPTION_REQUIREMENTS_COVERS)
    # Usage changes with each match, and the trace has it only as it was before the first.
    if requirements and not traced.match.dslots and "inuse" not in unparse_spaced(requirements).lower():
        ignored += f" It would have given {_value(requirements, trace, traced)}."
    return because, [
        ignored,
        "The users' priorities were not compared, and the new job's share did not matter.",
    ]


def _handed_on(trace: CycleTrace, traced: _Preemption, job: Attributes) -> str | None:
    """Say so if the schedd gives the slot to a job that it ranks lower than the one that won it."""
    match, slot = traced.match, traced.slot_ad
    given, won = (
        as_finite_number(evaluate(_RANK, slot, ad, trace.survey.environment)) or 0
        for ad in (job, traced.request_ad)
    )
    if match.job == match.request or given >= won:
        return None
    return (
        f"Job {match.request} wins the slot, and its schedd gives it to job {match.job}, which is ahead in the same "
        f"submitter's queue and which the slot ranks at only {given:g}. Below, the new job is {match.request}."
    )


def _by_priority(trace: CycleTrace, traced: _Preemption) -> tuple[str, list[str]]:
    """Return the cause of a priority preemption, and what had no say in it."""
    allowed = (
        "allowed it" if trace.policy.preemption_requirements else "has no value, which allows every eviction"
    )
    because = (
        f"{_preemption_requirements(trace)} {allowed}, and the slot's RANK did not object: "
        f"it {_ranks(trace, traced)}."
    )
    if traced.victim_priority is None:
        return because, []
    match = traced.match
    return because, [
        f"The negotiator itself does not compare priorities ({traced.priority:,.0f} for {match.submitter}, "
        f"{traced.victim_priority:,.0f} for {match.preempted}; lower is better). Only that expression can."
    ]


def _preempt_was_not_asked(snapshot: Snapshot, slot: Attributes) -> str:
    if setting := startd_setting("PREEMPT", slot, snapshot):
        return was_not_asked(f"PREEMPT = {setting}", PREEMPT_COVERS)
    return f"{was_not_asked('PREEMPT', PREEMPT_COVERS)} The snapshot does not show its value on this slot."


def _preemption_requirements(trace: CycleTrace) -> str:
    tree = trace.policy.preemption_requirements
    return f"PREEMPTION_REQUIREMENTS = {unparse_spaced(tree)}" if tree else "PREEMPTION_REQUIREMENTS"


def _ranks(trace: CycleTrace, traced: _Preemption) -> str:
    """Say how the slot ranks the jobs. Dynamic slots each have a rank of their own, which is left out."""
    words = f"gives the new job {_value(_RANK, trace, traced)}"
    if not traced.match.dslots:
        words += f" and the running one {_value(parse('MY.CurrentRank'), trace, traced)}"
    return words


def _value(tree: Expr, trace: CycleTrace, traced: _Preemption) -> str:
    value = evaluate(tree, traced.slot_ad, traced.request_ad, trace.survey.environment)
    return show(value, old=True).removesuffix(".0")


def _protections(snapshot: Snapshot, trace: CycleTrace, traced: _Preemption) -> Iterator[str]:
    """Yield changes of policy that protect the running job. Each is checked by running the cycle with it."""
    match = traced.match

    def spared_by(knob: str, value: object) -> bool:
        changed, _ = what_if(snapshot, snapshot.config.with_text(f"{knob} = {value}"), [knob])
        return not any(other.slot == match.slot and other.preemption for other in negotiate(changed).matches)

    seconds, age = _victims_age(trace, traced)
    granted = seconds + int(own_amount(traced.slot_ad, "RetirementTimeRemaining", trace.survey.environment))
    retirement = (granted // DAY + 1) * DAY
    setting = f"MAXJOBRETIREMENTTIME = {retirement} on the slot"
    if spared_by("MAXJOBRETIREMENTTIME", retirement):
        yield f"{setting}: no job is evicted before it has run that long{age}."
    elif trace.policy.early_preemption:
        yield f"{setting}: the match stands, but waits for the job{age}."
    if match.preemption == "rank" and spared_by("RANK", 0):
        yield EQUAL_RANK
    if match.preemption == "priority" and spared_by("PREEMPTION_REQUIREMENTS", False):
        yield NO_PRIORITY_PREEMPTION
    if spared_by("NEGOTIATOR_CONSIDER_PREEMPTION", False):
        yield NO_PREEMPTION


def _victims_age(trace: CycleTrace, traced: _Preemption) -> tuple[int, str]:
    """Return how long the oldest victim may have run, and a remark that says so; 0 and none if no ad tells."""
    ages = [_job_age(slot, trace.survey.environment) for slot in _victims_slots(trace, traced)]
    seconds, is_bound = max(ages, default=(0, False))
    if not seconds:
        return 0, ""
    who = "this one" if len(ages) == 1 else "the oldest of these"
    return seconds, f" ({who} has run for {'at most ' if is_bound else ''}{seconds:,} s)"


def _victims_slots(trace: CycleTrace, traced: _Preemption) -> Iterator[Attributes]:
    """Yield the ad of each slot that loses its job. Of a dynamic slot with none, its parent's lists tell a little."""
    if not traced.match.dslots:
        yield traced.slot_ad
    names, since = (traced.slot_ad.get(f"child{name}") for name in ("name", "enteredcurrentstate"))
    listed = dict(zip(names.children, since.children, strict=False)) if names and since else {}
    for name in traced.match.dslots:
        if name in trace.slots.names:
            yield trace.survey.slots.row(trace.slots.names.index(name))
        else:
            yield {"enteredcurrentstate": listed[Literal(name)]} if Literal(name) in listed else {}


def _job_age(slot: Attributes, environment: Environment) -> tuple[int, bool]:
    """Return how long a slot's job has run, and whether that is only a bound: a claim may have run others first."""
    if (run_time := job_run_time(slot, environment)) is not None:
        return int(run_time), False
    claim_age = evaluate(_CLAIM_AGE, slot, None, environment)
    return claim_age if type(claim_age) is int else 0, True

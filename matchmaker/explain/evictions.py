"""Which rule let a match evict a job, which were never asked, and what would have stopped it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from classad.interpreter import evaluate
from classad.model import Expr
from classad.syntax import parse, show, spacious
from matchmaker.explain.explanation import Eviction
from matchmaker.explain.witness import Taking, Witness
from matchmaker.negotiator import Match, negotiate
from matchmaker.snapshot import Snapshot, what_if

_RUN_TIME: Final = parse("int(TotalJobRunTime ?: (time() - JobStart) ?: (time() - EnteredCurrentState) ?: 0)")
_DAY: Final = 86400


def eviction(snapshot: Snapshot, witness: Witness, match: Match, taking: Taking) -> Eviction:
    assert match.preemption is not None
    cycle, slot = witness.cycle, taking.slots.row(taking.row)

    def value(tree: Expr) -> str:
        return show(evaluate(tree, slot, taking.job, cycle.environment), old=True).removesuffix(".0")

    rank, permits = slot.get("rank"), cycle.policy.preemption_requirements
    ranks = f"gives the new job {value(parse('MY.Rank'))}"
    ranks += "" if match.dslots else f" and the running one {value(parse('MY.CurrentRank'))}"
    setting = f"PREEMPTION_REQUIREMENTS = {spacious(permits)}" if permits else "PREEMPTION_REQUIREMENTS"
    preempt = snapshot.config.for_subsystem("STARTD").get("PREEMPT") or "False"
    not_asked = [
        f"PREEMPT = {preempt} was not asked: it covers only evictions that the slot starts by itself."
    ]
    if match.preemption == "rank":
        because = f"The slot's RANK caused the eviction: it {ranks}, and a higher rank always takes the slot."
        because += f" RANK = {spacious(rank)}" if rank else ""
        would = f" It would have given {value(permits)}." if permits and not match.dslots else ""
        not_asked.append(f"{setting} was not asked: it covers only jobs that the slot ranks equally.{would}")
        not_asked.append("The users' priorities were not compared, and the new job's share did not matter.")
    else:
        because = (
            f"{setting} allowed it" if permits else f"{setting} has no value, which allows every eviction"
        )
        because += f", and the slot's RANK did not object: it {ranks}."
        if not match.dslots:
            theirs, ours = (
                cycle.accountant[name].priority for name in (str(match.preempted), match.submitter)
            )
            not_asked.append(
                f"The negotiator itself does not compare priorities ({ours:,.0f} for {match.submitter}, "
                f"{theirs:,.0f} for {match.preempted}; lower is better). Only that expression can."
            )
    seconds = evaluate(_RUN_TIME, slot, None, cycle.environment)
    protections = list(
        _protections(snapshot, match, seconds if type(seconds) is int else 0, cycle.policy.early_preemption)
    )
    victim = ", ".join(match.dslots) or str(match.preempted)
    return Eviction(
        match.slot, victim, match.job or match.request, match.preemption, because, not_asked, protections
    )


def _spared(snapshot: Snapshot, match: Match, knob: str, value: object) -> bool:
    changed, _ = what_if(snapshot, snapshot.config.with_text(f"{knob} = {value}"), [knob])
    return not any(other.slot == match.slot and other.preemption for other in negotiate(changed).matches)


def _protections(snapshot: Snapshot, match: Match, run_time: int, early: bool) -> Iterator[str]:
    """Each is given only if a cycle with that change leaves the slot alone."""
    retirement = (run_time // _DAY + 1) * _DAY
    age = f" (this one has run for {run_time:,} s)" if run_time else ""
    if _spared(snapshot, match, "MAXJOBRETIREMENTTIME", retirement):
        yield f"MAXJOBRETIREMENTTIME = {retirement} on the slot: no job is evicted before it has run that long{age}."
    elif early:
        yield f"MAXJOBRETIREMENTTIME = {retirement} on the slot: the match stands, but waits for the job{age}."
    if match.preemption == "rank" and _spared(snapshot, match, "RANK", 0):
        yield "RANK = 0, or any RANK that is equal for both jobs: PREEMPTION_REQUIREMENTS then decides."
    if match.preemption == "priority" and _spared(snapshot, match, "PREEMPTION_REQUIREMENTS", False):
        yield "PREEMPTION_REQUIREMENTS = False, or any value that is not true for these two jobs."
    if _spared(snapshot, match, "NEGOTIATOR_CONSIDER_PREEMPTION", False):
        yield "NEGOTIATOR_CONSIDER_PREEMPTION = False: the negotiator then never evicts anyone."

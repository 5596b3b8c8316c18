"""Taking over a job that was already running when the scheduler started, as a simulation does."""

from __future__ import annotations

from typing import NamedTuple

from classad.syntax import parse, unparse
from matchmaker.scheduler.model import (
    Claim,
    DaemonEvent,
    Slot,
)
from matchmaker.scheduler.startd.startd import Startd


class Placement(NamedTuple):
    """The slot on which a job was already running when the scheduler started, and what its ad said of the job.

    `elapsed` and `retirement_left` are in seconds. `rank` is the slot's `CurrentRank`, if it had one.
    """

    slot: str
    elapsed: int
    claimed_at: int
    rank: float | None
    retirement_left: int


def adopt_claim(startd: Startd, claim: Claim, placement: Placement) -> list[DaemonEvent]:
    """Grant a claim without asking the slot, with the age and the retirement time that the slot advertised.

    The real startd computed the retirement time from the job's whole ad, and we may have less of it.
    """
    slot, job = startd.slots[placement.slot], claim.job
    assert job is not None
    if placement.retirement_left > 0 and startd.policy.retirement_time(slot, job) <= placement.elapsed:
        promised = placement.elapsed + placement.retirement_left
        usual = unparse(startd.policy.expression("MAXJOBRETIREMENTTIME", slot) or parse("0"))
        slot.put("MaxJobRetirementTime", parse(f'MY.JobId =?= "{job.id}" ? {promised} : ({usual})'))
    events = startd.grant(slot, claim, job)
    claim.granted_at = placement.claimed_at
    slot.set(EnteredCurrentState=placement.claimed_at)
    return events


def backdate_activation(slot: Slot, placement: Placement, now: float) -> None:
    """Give an adopted claim, once it is activated, the start time and the rank that its slot advertised."""
    del slot.own["acceptedwhiledraining"]  # so that the ad's own shows
    slot.set(EnteredCurrentActivity=int(now - placement.elapsed))
    if placement.rank is not None and slot.claim is not None:
        slot.claim.rank = slot.claim.first_rank = placement.rank
        slot.set(CurrentRank=placement.rank)

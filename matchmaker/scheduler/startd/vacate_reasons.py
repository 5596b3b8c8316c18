"""Why a slot's job has to go."""

from __future__ import annotations

from matchmaker.scheduler.model import (
    Claim,
    Slot,
    VacateCode,
    VacateReason,
)


def retires_for_drain(slot: Slot) -> bool:
    """Return whether the slot's job is one that its machine's drain waits for."""
    return slot.machine.drain is not None and not slot.accepted_while_draining


def vacate_reason(slot: Slot) -> VacateReason:
    """Return why a slot's job has to retire."""
    assert slot.claim is not None
    if slot.claim.vacate_reason is not None:
        return slot.claim.vacate_reason
    drain = slot.machine.drain
    if drain is not None and (slot.preempting_claim is None or drain.request.schedule != "graceful"):
        return drain.vacate_reason()
    assert slot.preempting_claim is not None
    return preemption_reason(slot.preempting_claim, slot.claim.rank)


def preemption_reason(preempting: Claim, current_rank: float) -> VacateReason:
    """Say why a claim displaces another. As in HTCondor, a higher rank means rank preemption and any other priority."""
    submitter = preempting.submitter
    details = {
        "by": submitter,
        "rank": preempting.rank,
        "current_rank": current_rank,
        "by_job": str(preempting.job.id) if preempting.job else "",
    }
    if preempting.rank > current_rank:
        return VacateReason(
            VacateCode.RANK, f"Preempted for a job of {submitter} that the slot ranks higher", details
        )
    text = f"Preempted for {submitter}, who has a better priority"
    if preempting.won_by is not None:
        details |= {"won_by_job": str(preempting.won_by), "won_by_rank": preempting.won_by_rank}
    if preempting.won_by_rank:  # no priorities were compared, but the startd cannot know that
        text = f"Preempted for {submitter}, who won the slot by rank for one job and gave it to another"
    return VacateReason(VacateCode.PRIORITY, text, details)

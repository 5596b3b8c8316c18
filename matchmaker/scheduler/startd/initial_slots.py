"""Turns slot ads into the slots with which a startd begins."""

from __future__ import annotations

from classad import InputError
from classad.columnar import AdTable
from matchmaker.machine import parent_slot_name, resource_names
from matchmaker.scheduler.model import CachedLayer, Slot

# What a slot advertises only while it has a claim, a job, or a preempting claim.
CLAIM_ATTRIBUTES = ("RemoteUser", "RemoteOwner", "AccountingGroup", "ConcurrencyLimits", "PublicClaimId")
JOB_ATTRIBUTES = ("JobId", "GlobalJobId", "JobStart", "JobRunOrigin", "JobRetirementEnds", "TotalJobRunTime")
PREEMPTING_ATTRIBUTES = tuple(
    f"Preempting{name}" for name in ("User", "Owner", "Rank", "JobId", "AccountingGroup", "ConcurrencyLimits")
)


def unclaimed_slots(ads: AdTable, now: int) -> dict[str, Slot]:
    """Return a slot for each ad, by name. Every one starts as Unclaimed/Idle, whatever its ad says."""
    slots: dict[str, Slot] = {}
    for row in range(len(ads)):
        slot = Slot(CachedLayer(ads.row(row)))
        if not slot.name or slots.setdefault(slot.name, slot) is not slot:
            raise InputError(f"slot {row} has no Name of its own", *(ads.origin(row) or ()))
    for slot in slots.values():
        slot.delete(*CLAIM_ATTRIBUTES, *JOB_ATTRIBUTES, *PREEMPTING_ATTRIBUTES)
        if slot.text("State") != "Unclaimed" or "EnteredCurrentState" not in slot:
            slot.set(EnteredCurrentState=now, EnteredCurrentActivity=now)
        slot.set(State="Unclaimed", Activity="Idle", CurrentRank=0.0, RetirementTimeRemaining=0)
        pslot = slots.get(parent_slot_name(slot.name))
        if slot.value("DynamicSlot") is True and pslot is not None and pslot.partitionable:
            slot.pslot = pslot
            slot.size = {name: slot.number(name) for name in resource_names(pslot)}
            pslot.children[slot.name] = slot
    return slots

"""Which cycles the compiled turn can serve."""

from __future__ import annotations

from matchmaker.negotiator.matching import ConsumptionPolicies
from matchmaker.negotiator.slots import SlotPool


def suits_compiled_turns(slots: SlotPool, consumption: ConsumptionPolicies) -> bool:
    """Return whether a match does no more than take its slot away, and the kernel knows all that the policy asks."""
    policy = slots.policy
    changes_slots = consumption.rows or slots.rematchable or (policy.pslot_preemption and policy.preemption)
    return bool(slots.count) and not (
        changes_slots
        or slots.table.column("ConcurrencyLimits").expressions()
        or policy.global_job_priorities
        or policy.ignores_job_ranks
        or not policy.request_counts
    )

"""What a `VacateReasonCode` says of an eviction, in an event or in a job's ad."""

from __future__ import annotations

from typing import Final

from matchmaker.logs.evictions import EvictionCause
from matchmaker.machine import VacateCode

_CODES: Final = {
    EvictionCause.RANK: [VacateCode.RANK],
    EvictionCause.PRIORITY: [VacateCode.PRIORITY],
    EvictionCause.POLICY: [VacateCode.PREEMPT, VacateCode.HELD_BY_STARTD],
    EvictionCause.DRAIN: [VacateCode.DRAIN],
    EvictionCause.VACATE: [VacateCode.SLOT_VACATED, VacateCode.USER_VACATED, VacateCode.VACATED],
    EvictionCause.SHUTDOWN: [VacateCode.SHUTDOWN, VacateCode.HIBERNATE],
    EvictionCause.JOB_POLICY: [VacateCode.JOB_POLICY, VacateCode.SYSTEM_POLICY],
    EvictionCause.LOST: [VacateCode.LOST],
    EvictionCause.ERROR: [
        VacateCode.START_FAILED,
        VacateCode.STARTER_ERROR,
        VacateCode.STARTD_EXCEPTION,
        VacateCode.VM_ERROR,
        VacateCode.CONTAINER_ERROR,
        VacateCode.SCRATCH_ERROR,
    ],
}
_CAUSES: Final[dict[int | None, EvictionCause]] = {code: cause for cause in _CODES for code in _CODES[cause]}
_NO_EVICTIONS: Final = {
    VacateCode.REMOVED,
    VacateCode.NOT_STARTED,
    VacateCode.ACTIVATION_FAILED,
    VacateCode.CHECKPOINTED,
    *range(VacateCode.FIRST_ACTIVATION_REFUSAL, VacateCode.LAST_ACTIVATION_REFUSAL + 1),
}

HOLD_OR_REMOVAL_SECONDS: Final = 2
"""A job that is held or removed this soon after it was stopped was stopped for that, unless a code says otherwise."""


def cause_of(code: int | None) -> EvictionCause | None:
    return _CAUSES.get(code)


def is_eviction(code: int | None) -> bool:
    """Return False for the codes of holds, removals, checkpoints and runs that never began."""
    return not code or code in _CAUSES or (code >= VacateCode.JOB_POLICY and code not in _NO_EVICTIONS)

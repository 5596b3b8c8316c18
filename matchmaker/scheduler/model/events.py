"""All that the startd, the schedd and the timers have to say. They return these, and the core routes them.

They are not the events of a job's log, which are `job.Event`.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from matchmaker.machine import DrainRequest, Refusal
from matchmaker.scheduler.model.job import Job, VacateReason
from matchmaker.scheduler.model.slot import Claim, Machine, Slot

# From the schedd


class RequestClaim(NamedTuple):
    """The dedicated scheduler asks for a slot for the claim's job."""

    claim: Claim
    slot: Slot


class ActivateClaims(NamedTuple):
    """The schedd wants an idle job run on slots whose claims are idle: on one, unless the job is parallel."""

    job: Job
    slots: list[Slot]


class ReleaseClaim(NamedTuple):
    """The schedd gives up a claim that is running nothing, whether or not it has been granted yet."""

    claim: Claim


# From the startd


class ClaimRefused(NamedTuple):
    """The startd turned down a request as soon as it was made."""

    claim: Claim
    reason: Refusal


class ClaimDropped(NamedTuple):
    """A claim that was waiting for a slot's job to go will not be granted after all."""

    claim: Claim


class ClaimGranted(NamedTuple):
    """The claim has its slot, which is now Claimed/Idle."""

    claim: Claim


class ClaimIdle(NamedTuple):
    """The claim's job has ended, and it may run another."""

    claim: Claim


class ClaimReleased(NamedTuple):
    """A claim that had been granted has ended."""

    claim: Claim


class SlotFreed(NamedTuple):
    """There is more to match: the slot is unclaimed, or was dynamic and has given its resources back."""

    slot: Slot


class SlotPolicyApplied(NamedTuple):
    """The slot's policy wants nothing more until `next_due`, which may be infinity, or until an ad changes.

    If it `needs_polling`, it may also change its mind by itself.
    """

    slot: Slot
    next_due: float
    needs_polling: bool


class TaskSuspended(NamedTuple):
    """The slot's policy has suspended its task."""

    task: str


class TaskResumed(NamedTuple):
    """A suspended task is to go on, if only so that it can be evicted."""

    task: str


class TaskEvicted(NamedTuple):
    """The slot throws its task out. It has `vacate_time` seconds to end before it is killed."""

    task: str
    reason: VacateReason
    vacate_time: float


# From condor_defrag


class StartDrain(NamedTuple):
    """The machine is to drain, unless it does already."""

    machine: Machine
    request: DrainRequest


class CancelDrain(NamedTuple):
    """The machine is to take jobs again."""

    machine: Machine


# From the timers, which also hold a `ReleaseClaim` for each claim that is running nothing


class CycleDue(NamedTuple):
    """It is time for a negotiation cycle."""


class ParallelJobsDue(NamedTuple):
    """The dedicated scheduler may be able to start a job on claims that it already holds."""


class JobPolicyDue(NamedTuple):
    """It is time to evaluate the jobs' periodic policy."""


class SlotPolicyDue(NamedTuple):
    """It is time to evaluate the slot's policy again."""

    slot: Slot


class PollDue(NamedTuple):
    """It is time to evaluate the policy of the slots that are polled at this interval."""

    interval: float


class HardKillDue(NamedTuple):
    """The task's vacate time is over."""

    task: str


class DrainDue(NamedTuple):
    """A slot of this draining machine has changed, so its drain may have come further."""

    machine: Machine


class DefragDue(NamedTuple):
    """It is time to choose machines to drain."""


DaemonEvent: TypeAlias = (
    RequestClaim
    | ActivateClaims
    | ReleaseClaim
    | ClaimRefused
    | ClaimDropped
    | ClaimGranted
    | ClaimIdle
    | ClaimReleased
    | SlotFreed
    | SlotPolicyApplied
    | TaskSuspended
    | TaskResumed
    | TaskEvicted
    | CycleDue
    | ParallelJobsDue
    | JobPolicyDue
    | SlotPolicyDue
    | PollDue
    | HardKillDue
    | StartDrain
    | CancelDrain
    | DrainDue
    | DefragDue
)

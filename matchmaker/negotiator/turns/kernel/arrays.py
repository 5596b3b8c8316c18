"""A cycle as the kernel sees it: arrays, and records of numbers. A set of slots is an array of 64-bit words."""

from __future__ import annotations

from typing import Annotated, Any, Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.columnar import Array, word_count
from matchmaker.negotiator.jobs import SPAN
from matchmaker.negotiator.results import RejectionReason

NONE: Final = -1  # in place of any index

# How a turn ends.
LEAVES, STAYS, NEEDS_MORE_REQUESTS = range(3)

REASONS: Final = (
    RejectionReason.NO_MATCH,
    RejectionReason.SUBMITTER_LIMIT,
    RejectionReason.PREEMPTION_REQUIREMENTS,
    RejectionReason.CONCURRENCY_LIMIT,
)
NO_MATCH, SUBMITTER_LIMIT, PREEMPTION_REQUIREMENTS, CONCURRENCY_LIMIT = range(len(REASONS))


def _record(*integers: str, reals: tuple[str, ...] = (), flags: tuple[str, ...] = ()) -> np.dtype[np.void]:
    kinds = (integers, np.int64), (reals, np.float64), (flags, np.bool_)
    return np.dtype([(name, kind) for names, kind in kinds for name in names], align=True)


# A job is known by its position in the cycle's order. `request` is that of a request's first job, in `span`.
OFFER: Final = _record("span", "request", "count")
MATCH: Final = _record("queue", "span", "request", "slot", "job", "limits", flags=("by_rank",))
REJECTION: Final = _record("queue", "request", "reason", "full_limit", flags=("adds_to_last",))

STATE: Final = _record(
    *("turns", "matches", "rejections"),  # in the cycle
    *("list_autocluster", "list_head", "list_sorted", "list_batch"),
    reals=("used", "used_free"),
    flags=("rank_only", "list_rank_only", "refused_by_policy", "over_limit", "limits_are_stale"),
)

Record: TypeAlias = Any  # one item of an array of records, whose fields Numba makes attributes
Integers: TypeAlias = Annotated[NDArray[np.int64], Array(np.int64)]
Reals: TypeAlias = Annotated[NDArray[np.float64], Array(np.float64)]
SlotSet: TypeAlias = Integers


class Slots(NamedTuple):
    """The slots. Submitters and strings of concurrency limits are known by their numbers."""

    weights: Reals
    max_weight: float
    name_order: Reals
    occupant: Integers
    payer: Integers  # `NONE`, unless HTCondor would charge nothing for a match to the payer
    limits: Integers
    occupied: SlotSet
    offline: SlotSet
    preemption: bool
    weighs_slots: bool
    depth_first: bool
    requirements_stable: bool
    caches_matches: bool


class SlotSets(NamedTuple):
    """A set of slots for each request, as in `Answers`."""

    distinct: Annotated[NDArray[np.int64], Array(np.int64, dimensions=2)]
    of_request: Integers


class SlotNumbers(NamedTuple):
    """For each request, a number for each slot."""

    distinct: Annotated[NDArray[np.float64], Array(np.float64, dimensions=2)]
    of_request: Integers


class Requests(NamedTuple):
    """A batch of resource requests, and what every slot makes of each. `ResourceRequest` says what these are."""

    limits: Integers  # `NONE` if the request has none, and so borrows the slot's
    matching: SlotSets
    outranks: SlotSets
    may_preempt: SlotSets
    ranks_no_lower: SlotSets
    matching_in_schedd: SlotSets
    rank_allows_reuse: SlotSets
    pre_job_rank: SlotNumbers
    job_rank: SlotNumbers
    post_job_rank: SlotNumbers
    preemption_rank: SlotNumbers
    jobs_that_fit: SlotNumbers


class Limits(NamedTuple):
    """Concurrency limits. String `i` asks for `amounts` of `names`, from `bounds[i]` up to `bounds[i + 1]`."""

    bounds: Integers
    names: Integers
    amounts: Reals
    maximum: Reals  # by name
    in_use: Reals


class Queue(NamedTuple):
    """One submitter's jobs, and what its schedd allows."""

    number: int
    spans: Annotated[NDArray[np.void], Array(SPAN)]
    requests: Integers  # of the first spans, as far as they have been evaluated
    as_occupant: int
    as_payer: int
    sends_counts: bool
    reuse_considers_limits: bool
    reuse_sees_slot_limits: bool


class TurnLimits(NamedTuple):
    """The limits of a `Turn`, and the jobs that the schedd may offer in it and may still start."""

    limit: float
    free_limit: float
    ceiling_left: float
    ignore_submitter_limit: bool
    jobs_offered: float
    room: float


class Log(NamedTuple):
    """Where the kernel writes its decisions. Its `STATE` counts them."""

    matches: Annotated[NDArray[np.void], Array(MATCH)]
    rejections: Annotated[NDArray[np.void], Array(REJECTION)]


# The lines of `Workspace.sets`.
HELD_BY_OTHERS, WITHIN_FREE_LIMIT, WITHIN_LIMIT, ENTRIES, PASSING, BY_RANK = _SETS = range(6)


class Workspace(NamedTuple):
    """The memory that a turn works in, as a kernel that allocates none is the faster for it."""

    state: Annotated[NDArray[np.void], Array(STATE)]
    remaining: SlotSet  # the slots that are open to the turn's schedd, and that it has not been given
    sets: Annotated[NDArray[np.int64], Array(np.int64, dimensions=2)]
    best: Integers  # the sorted part of the match list
    offers: Annotated[NDArray[np.void], Array(OFFER)]
    rejected_in_turn: Integers  # by autocluster

    @classmethod
    def for_cycle(cls, *, slots: int, spans: int, autoclusters: int) -> Workspace:
        return cls(
            state=np.zeros(1, STATE),
            remaining=np.zeros(word_count(slots), np.int64),
            sets=np.zeros((len(_SETS), word_count(slots)), np.int64),
            best=np.empty(slots, np.int64),
            offers=np.empty(spans, OFFER),
            rejected_in_turn=np.zeros(autoclusters, np.int64),
        )

"""Finding the best slot for one request, in a kernel."""

from __future__ import annotations

from typing import Final

from classad.columnar import inline
from matchmaker.negotiator.turns.kernel.arrays import (
    BY_RANK,
    ENTRIES,
    HELD_BY_OTHERS,
    NONE,
    PASSING,
    WITHIN_FREE_LIMIT,
    WITHIN_LIMIT,
    Limits,
    Requests,
    Slots,
    TurnLimits,
    Workspace,
)
from matchmaker.negotiator.turns.kernel.match_list import SortKeys, pop
from matchmaker.negotiator.turns.kernel.slot_sets import (
    answer,
    contains,
    find_within_limit,
    is_empty,
    passes_limit,
)

_MAX_FIRST_BATCH: Final = 32  # a limit often stops a request long before it has all that it asks for


@inline
def first_full(limits: Limits, string: int) -> int:
    """Return the first limit in a `ConcurrencyLimits` string that has no room for its amount."""
    for at in range(limits.bounds[string], limits.bounds[string + 1]):
        name: int = limits.names[at]
        if limits.in_use[name] + limits.amounts[at] > limits.maximum[name]:
            return name
    return NONE


@inline
def charge_limits(limits: Limits, string: int) -> None:
    for at in range(limits.bounds[string], limits.bounds[string + 1]):
        limits.in_use[limits.names[at]] += limits.amounts[at]


@inline
def _refresh_limit_sets(slots: Slots, turn: TurnLimits, work: Workspace) -> None:
    state, weights, heaviest = work.state[0], slots.weights, slots.max_weight
    if state.limits_are_stale:
        state.limits_are_stale = False
        find_within_limit(weights, heaviest, state.used_free, turn.free_limit, work.sets[WITHIN_FREE_LIMIT])
        if slots.preemption:
            find_within_limit(weights, heaviest, state.used, turn.limit, work.sets[WITHIN_LIMIT])


@inline
def scan(
    slots: Slots, requests: Requests, request: int, wanted: int, turn: TurnLimits, work: Workspace
) -> bool:
    """Make a new match list from the remaining slots, and return whether it has any entry."""
    _refresh_limit_sets(slots, turn, work)
    state = work.state[0]
    matching, outranks = answer(requests.matching, request), answer(requests.outranks, request)
    may_preempt = answer(requests.may_preempt, request)
    ranks_no_lower = answer(requests.ranks_no_lower, request)
    held_by_others, entries, by_rank = work.sets[HELD_BY_OTHERS], work.sets[ENTRIES], work.sets[BY_RANK]
    within_free_limit, within_limit = work.sets[WITHIN_FREE_LIMIT], work.sets[WITHIN_LIMIT]
    any_but_by_rank = 0 if state.rank_only else -1
    found = refused_by_policy = over_limit = 0
    for at in range(len(entries)):
        offered = work.remaining[at] & matching[at]
        occupied = offered & slots.occupied[at]
        by_rank[at] = outranked = occupied & outranks[at]
        free = (offered ^ occupied) & any_but_by_rank
        of_others = (occupied ^ outranked) & held_by_others[at] & any_but_by_rank
        by_priority = of_others & may_preempt[at] & ranks_no_lower[at]
        refused_by_policy |= of_others & ~may_preempt[at]
        passing = free & within_free_limit[at] | by_priority & within_limit[at]
        over_limit |= (free | by_priority) ^ passing
        entries[at] = passing | outranked
        found |= passing | outranked
    state.refused_by_policy, state.over_limit = refused_by_policy != 0, over_limit != 0
    state.list_head = state.list_sorted = 0
    state.list_batch = min(wanted, _MAX_FIRST_BATCH) if slots.caches_matches else 1
    return found != 0


@inline
def take_from_list(slots: Slots, keys: SortKeys, is_new: bool, turn: TurnLimits, work: Workspace) -> int:
    """Return the best entry. Unless the list `is_new`, it must pass the limits, even if it preempts by rank."""
    state = work.state[0]
    while True:
        row = pop(keys, work)
        if row == NONE or is_new:
            return row
        weight = slots.weights[row]
        if passes_limit(weight, state.used_free, turn.free_limit) or (
            contains(slots.occupied, row) and passes_limit(weight, state.used, turn.limit)
        ):
            return row
        state.over_limit = True
        _drop_over_limit(slots, turn, work)


@inline
def _drop_over_limit(slots: Slots, turn: TurnLimits, work: Workspace) -> None:
    """Drop at once the entries that fail the limits, which only tighten within a turn.

    If `PREEMPTION_REQUIREMENTS` is not stable an empty list leads to a new scan, so it must not empty early.
    """
    _refresh_limit_sets(slots, turn, work)
    entries, passing = work.sets[ENTRIES], work.sets[PASSING]
    for at in range(len(entries)):
        within = work.sets[WITHIN_FREE_LIMIT, at] | work.sets[WITHIN_LIMIT, at] & slots.occupied[at]
        passing[at] = entries[at] & within
    if slots.requirements_stable or is_empty(passing):
        for at in range(len(entries)):
            entries[at] = passing[at]

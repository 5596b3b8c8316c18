"""The match list in a kernel: the set `ENTRIES`, of which only the next few are put in order."""

from __future__ import annotations

from typing import NamedTuple

from classad.columnar import inline, trailing_zeros
from matchmaker.negotiator.turns.kernel.arrays import (
    BY_RANK,
    ENTRIES,
    NONE,
    Integers,
    Reals,
    Requests,
    Slots,
    SlotSet,
    Workspace,
)
from matchmaker.negotiator.turns.kernel.slot_sets import answer, contains, remove


class SortKeys(NamedTuple):
    """What slots are compared by, for one request."""

    pre_job_rank: Reals
    job_rank: Reals
    post_job_rank: Reals
    occupied: SlotSet
    by_rank: SlotSet
    preemption_rank: Reals
    name_order: Reals


@inline
def sort_keys(slots: Slots, requests: Requests, request: int, work: Workspace) -> SortKeys:
    return SortKeys(
        answer(requests.pre_job_rank, request),
        answer(requests.job_rank, request),
        answer(requests.post_job_rank, request),
        slots.occupied,
        work.sets[BY_RANK],
        answer(requests.preemption_rank, request),
        slots.name_order,
    )


@inline
def _differ(key: Reals, row: int, rival: int) -> bool:
    return bool((key[row] > key[rival]) | (key[row] < key[rival]))


@inline
def _beats(keys: SortKeys, row: int, rival: int) -> bool:
    if _differ(keys.pre_job_rank, row, rival):
        return bool(keys.pre_job_rank[row] > keys.pre_job_rank[rival])
    if _differ(keys.job_rank, row, rival):
        return bool(keys.job_rank[row] > keys.job_rank[rival])
    if _differ(keys.post_job_rank, row, rival):
        return bool(keys.post_job_rank[row] > keys.post_job_rank[rival])
    if contains(keys.occupied, row) != contains(keys.occupied, rival):
        return contains(keys.occupied, rival)
    if contains(keys.by_rank, row) != contains(keys.by_rank, rival):
        return contains(keys.by_rank, row)
    if _differ(keys.preemption_rank, row, rival):
        return bool(keys.preemption_rank[row] > keys.preemption_rank[rival])
    return bool(keys.name_order[row] > keys.name_order[rival])


@inline
def _replace_worst(keys: SortKeys, heap: Integers, size: int, row: int) -> None:
    """Put a slot in place of the worst one, which is at the top of a heap."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _beats(keys, heap[child], heap[child + 1]):
            child += 1
        if not _beats(keys, row, heap[child]):
            break
        heap[place], place = heap[child], child
    heap[place] = row


@inline
def _sort_best(keys: SortKeys, entries: SlotSet, wanted: int, best: Integers) -> int:
    """Put the best `wanted` entries into `best`, in order, and return how many there are."""
    count, size = 0, 1
    while size < len(entries):
        size *= 2
    # Keys often rise with the row, and then each slot would displace another. So visit the words out of order.
    stride = int(size * 0.618) | 1
    for step in range(size):
        at = (size - 1 + step * stride) & (size - 1)
        word = entries[at] if at < len(entries) else 0
        while word:
            row, word = 64 * at + trailing_zeros(word), word & (word - 1)
            if count < wanted:
                place, count = count, count + 1
                while place and _beats(keys, best[(place - 1) // 2], row):
                    best[place], place = best[(place - 1) // 2], (place - 1) // 2
                best[place] = row
            elif _beats(keys, row, best[0]):
                _replace_worst(keys, best, count, row)
    for last in range(count - 1, 0, -1):
        row, best[last] = best[last], best[0]
        _replace_worst(keys, best, last, row)
    return count


@inline
def pop(keys: SortKeys, work: Workspace) -> int:
    """Take the best entry off the list. Each time the sorted ones run out, it sorts four times as many."""
    state, entries = work.state[0], work.sets[ENTRIES]
    while True:
        if state.list_head == state.list_sorted:
            state.list_head, state.list_sorted = 0, _sort_best(keys, entries, state.list_batch, work.best)
            state.list_batch = min(4 * state.list_batch, len(work.best))
            if not state.list_sorted:
                return NONE
        row: int = work.best[state.list_head]
        state.list_head += 1
        if contains(entries, row):  # it may have been dropped since it was sorted
            remove(entries, row)
            return row

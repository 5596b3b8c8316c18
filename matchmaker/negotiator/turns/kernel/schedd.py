"""The schedd's part in a turn, in a kernel: listing its requests, and picking a job for each slot."""

from __future__ import annotations

from classad.columnar import inline
from matchmaker.negotiator.turns.kernel.arrays import NONE, Queue, Record, Requests, Slots, Workspace
from matchmaker.negotiator.turns.kernel.slot_sets import answer, contains


@inline
def list_offers(queue: Queue, jobs_offered: float, work: Workspace) -> int:
    """Put the turn's requests into `work.offers`, and return their number; or `NONE`, if one is not evaluated."""
    count, last_autocluster = 0, NONE
    for number in range(len(queue.spans)):
        span = queue.spans[number]
        if jobs_offered <= 0:
            break
        if span.next < span.end and span.offered:
            if number >= len(queue.requests):
                return NONE
            jobs = int(min(span.end - span.next, jobs_offered))
            jobs_offered -= jobs
            if span.autocluster == last_autocluster and queue.sends_counts:
                work.offers[count - 1].count += jobs
            else:
                offer, count, last_autocluster = work.offers[count], count + 1, span.autocluster
                offer.span, offer.request, offer.count = number, span.next, jobs
    return count


@inline
def _may_reuse(slots: Slots, requests: Requests, queue: Queue, request: int, match: Record) -> bool:
    """The schedd's test for giving a slot to a job other than the one that it was matched for."""
    limits = requests.limits[request]
    if limits == NONE:
        limits = slots.limits[match.slot] if queue.reuse_sees_slot_limits else 0
    return (
        contains(answer(requests.matching_in_schedd, request), match.slot)
        and contains(answer(requests.rank_allows_reuse, request), match.slot)
        and (limits == match.limits or not queue.reuse_considers_limits)
    )


@inline
def pick_jobs(slots: Slots, requests: Requests, queue: Queue, room: float, matches: Record) -> bool:
    """Give each of a turn's matches its job. If that needs a request that is not evaluated, give none.

    The schedd's choice has no bearing on the rest of the turn, so it can be made for all the matches at the end.
    """
    spans, first_waiting = queue.spans, 0
    for at in range(len(matches)):
        match = matches[at]
        if room <= 0 or contains(slots.offline, match.slot):
            continue
        if spans[match.span].next != match.request:  # the job that the match names has a slot already
            while first_waiting < len(spans) and spans[first_waiting].next == spans[first_waiting].end:
                first_waiting += 1
            match.span = _first_that_fits(slots, requests, queue, first_waiting, match)
        if match.span >= len(queue.requests):
            _take_back_jobs(queue, matches[:at])
            return False
        if match.span != NONE:
            match.job = spans[match.span].next
            spans[match.span].next += 1
            room -= 1
    return True


@inline
def _first_that_fits(slots: Slots, requests: Requests, queue: Queue, start: int, match: Record) -> int:
    """Return the first span whose next job may have the slot, or is not evaluated."""
    for number in range(start, len(queue.spans)):
        if queue.spans[number].next < queue.spans[number].end and (
            number >= len(queue.requests) or _may_reuse(slots, requests, queue, queue.requests[number], match)
        ):
            return number
    return NONE


@inline
def _take_back_jobs(queue: Queue, matches: Record) -> None:
    for at in range(len(matches)):
        if matches[at].job != NONE:
            queue.spans[matches[at].span].next -= 1

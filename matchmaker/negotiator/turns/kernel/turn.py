"""One submitter's turn, in a kernel."""

from __future__ import annotations

from pathlib import Path

from classad.columnar import annotated_kernel, inline
from matchmaker.negotiator.turns.kernel.arrays import (
    BY_RANK,
    CONCURRENCY_LIMIT,
    ENTRIES,
    HELD_BY_OTHERS,
    LEAVES,
    NEEDS_MORE_REQUESTS,
    NO_MATCH,
    NONE,
    PREEMPTION_REQUIREMENTS,
    STAYS,
    SUBMITTER_LIMIT,
    Limits,
    Log,
    Queue,
    Record,
    Requests,
    Slots,
    TurnLimits,
    Workspace,
)
from matchmaker.negotiator.turns.kernel.match_list import sort_keys
from matchmaker.negotiator.turns.kernel.schedd import list_offers, pick_jobs
from matchmaker.negotiator.turns.kernel.search import charge_limits, first_full, scan, take_from_list
from matchmaker.negotiator.turns.kernel.slot_sets import answer, contains, find_other_than, is_empty, remove


@inline
def _claim(
    slots: Slots,
    limits: Limits,
    queue: Queue,
    own_limits: int,
    offer: Record,
    row: int,
    work: Workspace,
    log: Log,
) -> None:
    state = work.state[0]
    match = log.matches[state.matches]
    state.matches += 1
    match.queue, match.span, match.request = queue.number, offer.span, offer.request
    match.slot, match.job = row, NONE
    match.by_rank = contains(work.sets[BY_RANK], row)
    match.limits = slots.limits[row] if own_limits == NONE else own_limits
    if slots.payer[row] == NONE or slots.payer[row] != queue.as_payer:
        charge_limits(limits, match.limits)
    state.used += slots.weights[row]
    if not contains(slots.occupied, row):
        state.used_free += slots.weights[row]
    state.limits_are_stale = True
    remove(work.remaining, row)


@inline
def _reject(
    queue: Queue, offer: Record, full_limit: int, last_full_limit: int, work: Workspace, log: Log
) -> None:
    state = work.state[0]
    rejection = log.rejections[state.rejections]
    state.rejections += 1
    rejection.queue, rejection.request = queue.number, offer.request
    rejection.full_limit, rejection.adds_to_last = full_limit, last_full_limit != NONE
    if full_limit != NONE:
        rejection.reason = CONCURRENCY_LIMIT
    elif state.refused_by_policy:
        rejection.reason = PREEMPTION_REQUIREMENTS
    else:
        rejection.reason = SUBMITTER_LIMIT if state.over_limit else NO_MATCH


@inline
def _serve_requests(
    slots: Slots,
    requests: Requests,
    limits: Limits,
    queue: Queue,
    offers: int,
    turn: TurnLimits,
    work: Workspace,
    log: Log,
) -> bool:
    """Go through the offers, and return whether the submitter stays."""
    state = work.state[0]
    # HTCondor keeps these two notes from one search to the next: see `SearchResult`.
    full_limit, search_met_limit = NONE, False
    met_submitter_limit = False
    for number in range(offers):
        offer = work.offers[number]
        autocluster, request = queue.spans[offer.span].autocluster, queue.requests[offer.span]
        while offer.count > 0 and work.rejected_in_turn[autocluster] != state.turns:
            state.rank_only = state.used >= turn.limit
            if (state.rank_only and not turn.ignore_submitter_limit) or state.used >= turn.ceiling_left:
                return True

            row, last_full_limit = NONE, full_limit
            full_limit = (
                NONE if requests.limits[request] == NONE else first_full(limits, requests.limits[request])
            )
            if full_limit == NONE:
                has_list = autocluster == state.list_autocluster and state.rank_only == state.list_rank_only
                has_list = has_list and (slots.requirements_stable or not is_empty(work.sets[ENTRIES]))
                is_new = not has_list and scan(slots, requests, request, offer.count, turn, work)
                if has_list or is_new:
                    row = take_from_list(slots, sort_keys(slots, requests, request, work), is_new, turn, work)
                if not has_list:
                    state.list_autocluster = autocluster if is_new and slots.caches_matches else NONE
                    state.list_rank_only = state.rank_only
                if not has_list or row == NONE:
                    search_met_limit = state.over_limit

            if row == NONE:
                _reject(queue, offer, full_limit, last_full_limit, work, log)
                work.rejected_in_turn[autocluster] = state.turns
                if search_met_limit and not slots.preemption and not slots.weighs_slots:
                    return True
                met_submitter_limit |= search_met_limit
                break
            _claim(slots, limits, queue, requests.limits[request], offer, row, work, log)
            fitting = answer(requests.jobs_that_fit, request)[row] if slots.depth_first else 1.0
            offer.count -= int(min(max(fitting, 0.0), offer.count))
    return met_submitter_limit or bool(state.used >= min(turn.limit, turn.ceiling_left))


@annotated_kernel(sources=Path(__file__).parent)
def serve_turn(
    slots: Slots,
    requests: Requests,
    limits: Limits,
    queue: Queue,
    turn: TurnLimits,
    work: Workspace,
    log: Log,
) -> tuple[int, int, int]:
    """Run a turn. Return how it has ended, the number of its matches, and the number of jobs that they start.

    After `NEEDS_MORE_REQUESTS` the turn has not happened, but for `work.remaining` and `limits.in_use`.
    """
    offers = list_offers(queue, turn.jobs_offered, work)
    if offers == NONE:
        return NEEDS_MORE_REQUESTS, 0, 0
    state = work.state[0]
    state.turns += 1
    state.used = state.used_free = 0.0
    state.list_autocluster, state.limits_are_stale = NONE, True
    if slots.preemption:
        find_other_than(slots.occupant, queue.as_occupant, work.sets[HELD_BY_OTHERS])

    matches_before, rejections_before = state.matches, state.rejections
    stays = _serve_requests(slots, requests, limits, queue, offers, turn, work, log)
    matches = log.matches[matches_before : state.matches]
    if not pick_jobs(slots, requests, queue, turn.room, matches):
        state.matches, state.rejections = matches_before, rejections_before
        return NEEDS_MORE_REQUESTS, 0, 0
    started = 0
    for at in range(len(matches)):
        started += matches[at].job != NONE
    return STAYS if stays else LEAVES, len(matches), started

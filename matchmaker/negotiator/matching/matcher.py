"""Finding the best slot for one request: the symmetric match, then preemption, then the limits, then rank."""

from __future__ import annotations

import numpy as np

from classad.columnar import Numbers, RowSet, to_mask, to_row_set
from matchmaker.negotiator.accountant import CycleAccountant
from matchmaker.negotiator.jobs import SubmitterQueue
from matchmaker.negotiator.matching.concurrency import ConcurrencyLimits
from matchmaker.negotiator.matching.consumption import ConsumptionPolicies
from matchmaker.negotiator.matching.expressions import (
    POST_JOB_RANK_KEY,
    PRE_JOB_RANK_KEY,
    PREEMPTION_RANK_KEY,
    MatchExpressions,
)
from matchmaker.negotiator.matching.match_list import MatchList
from matchmaker.negotiator.matching.pslot_preemption import PslotPreemption
from matchmaker.negotiator.matching.requests import ResourceRequest
from matchmaker.negotiator.matching.search import NO_LIMITS, Candidates, SearchResult, Turn
from matchmaker.negotiator.slots import Occupants, SlotPool


class Matcher:
    """Searches the remaining slots for a request's best one.

    A *scan* looks at every slot, and leaves a match list. As in HTCondor, the next request takes from that list
    if it has the same autocluster and submitter. The list's entries are not matched again, and only some of
    the limits are checked again, which can change the outcome.
    """

    def __init__(
        self,
        slots: SlotPool,
        occupants: Occupants,
        accountant: CycleAccountant,
        concurrency: ConcurrencyLimits,
        consumption: ConsumptionPolicies,
        expressions: MatchExpressions,
    ) -> None:
        self._slots, self._occupants, self._accountant = slots, occupants, accountant
        self._concurrency, self._consumption = concurrency, consumption
        self._policy = policy = slots.policy
        preempts_dslots = policy.pslot_preemption and policy.preemption
        self._pslot_preemption = PslotPreemption(slots, occupants, expressions) if preempts_dslots else None
        self._lists_evaluate_nothing = (
            policy.requirements_stable and policy.rank_stable and not consumption.rows
        )
        self._match_list: MatchList | None = None
        self._list_key: tuple[int, SubmitterQueue, bool] | None = None  # whom the list may serve again

    def find(self, request: ResourceRequest, turn: Turn, previous: SearchResult) -> SearchResult:
        """Search for the request's best slot. `previous` is the turn's last result."""
        if request.constant_limits and (full := self._concurrency.first_full(request.constant_limits)):
            return SearchResult(
                None, Candidates(), previous.full_limits | {full}, previous.met_submitter_limit
            )
        key, match_list = (request.autocluster, turn.queue, turn.rank_only), self._match_list
        has_list = key == self._list_key
        if self._accountant.usage_is_read and not (
            has_list and self._lists_evaluate_nothing and not request.has_limits
        ):
            self._occupants.refresh_usage()
        if request.submitter_attrs is not turn.submitter_attrs:
            request.set_submitter_attrs(turn.submitter_attrs)

        if has_list and match_list is not None and self._still_valid(match_list, request):
            row, full_limits = self._take_from_list(match_list, request, turn)
            candidates = match_list.candidates
            met_limit = candidates.over_limit != 0 if row is None else previous.met_submitter_limit
            return SearchResult(row, candidates, full_limits, met_limit)

        candidates = self._scan(request, turn)
        met_limit = candidates.over_limit != 0
        if not (candidates.free or candidates.by_rank or candidates.by_priority):
            self._list_key = None
            return SearchResult(None, candidates, frozenset(candidates.full_limits), met_limit)
        self._match_list = MatchList(
            candidates, self._sort_keys(request, candidates), self._slots.evaluator.best
        )
        self._list_key = key if self._policy.caches_matches else None
        return SearchResult(self._match_list.pop(), candidates, NO_LIMITS, met_limit)

    def forget_match_list(self) -> None:
        self._list_key = None

    def relist_carved(self, row: int, request: ResourceRequest) -> None:
        """Put a slot that a consumption policy has just carved back on the match list, if it still matches."""
        if (
            self._list_key
            and self._match_list is not None
            and self._consumption.offer(request).matching >> row & 1
        ):
            self._match_list.put_back(row, request.sort_keys())

    def costs(self, candidates: Candidates, request: ResourceRequest) -> Numbers:
        """Return what the submitter would be charged for each slot. For most that is the slot's weight."""
        costs = self._consumption.offer(request).costs if self._consumption.rows else self._slots.weights
        if candidates.pslots:
            costs = costs.copy()
            for row, pslot in candidates.pslots.items():
                costs[row] = (
                    self._consumption.cost_after_preempting(row, request, pslot.resources)
                    if self._consumption.rows >> row & 1
                    else pslot.weight
                )
        return costs

    def matching(self, request: ResourceRequest) -> RowSet:
        """Return all the slots that match a request, of which those with a consumption policy have room for it."""
        if not self._consumption.rows:
            return request.matching()
        return request.matching() & ~self._consumption.rows | self._consumption.offer(request).matching

    def candidates(self, request: ResourceRequest, queue: SubmitterQueue, *, rank_only: bool) -> Candidates:
        """Return which of the remaining slots match, and on what grounds each could be had, limits aside."""
        slots = self._slots
        offered = slots.remaining & slots.open_to(queue.schedd.name)
        candidates = self._classify(request, offered, queue.name, rank_only=rank_only)
        if self._pslot_preemption is not None:
            too_small = offered & slots.partitionable & ~candidates.matching
            candidates.pslots = self._pslot_preemption.find(
                request, too_small, queue.name, rank_only=rank_only
            )
            for row, pslot in candidates.pslots.items():
                candidates.matching |= 1 << row
                if pslot.by_rank:
                    candidates.by_rank |= 1 << row
                else:
                    candidates.by_priority |= 1 << row
        return candidates

    def _classify(
        self, request: ResourceRequest, offered: RowSet, submitter: str, *, rank_only: bool
    ) -> Candidates:
        """Sort the offered slots as they are. Each `and` spares an evaluation when no slot is left to decide on."""
        occupants = self._occupants
        matching = offered and offered & self.matching(request)
        occupied = matching & occupants.occupied
        by_rank = occupied and occupied & request.outranks()
        if rank_only:
            return Candidates(matching, by_rank=by_rank)
        held_by_others = occupied and (occupied ^ by_rank) & occupants.not_held_by(submitter)
        allowed = held_by_others and held_by_others & request.may_preempt()
        by_priority = allowed and allowed & request.ranks_no_lower()
        free, refused_by_policy = matching ^ occupied, held_by_others ^ allowed
        return Candidates(matching, free, by_rank, by_priority, refused_by_policy)

    # A scan of all the slots.

    def _scan(self, request: ResourceRequest, turn: Turn) -> Candidates:
        candidates = self.candidates(request, turn.queue, rank_only=turn.rank_only)
        if candidates.free or candidates.by_priority or candidates.by_rank:
            self._apply_limits(candidates, request, turn)
        if self._policy.ignores_job_ranks and candidates.matching:
            self._stop_early(candidates, request, turn)
        if self._pslot_preemption is not None:
            for pslot in candidates.pslots.values():
                self._pslot_preemption.reserve(pslot)
        return candidates

    def _apply_limits(self, candidates: Candidates, request: ResourceRequest, turn: Turn) -> None:
        """Drop the candidates that the submitter's limit or a concurrency limit bars.

        The submitter's limit does not apply to rank preemption.
        """
        free, by_priority = candidates.free, candidates.by_priority
        if free:
            candidates.free &= self._within_limit(candidates, request, turn.used_free, turn.free_limit)
        if by_priority:
            candidates.by_priority &= self._within_limit(candidates, request, turn.used, turn.limit)
        candidates.over_limit = (free ^ candidates.free) | (by_priority ^ candidates.by_priority)
        if request.has_limits and request.constant_limits is None:
            for name, rows in self._concurrency.full_by_slot(request).items():
                if barred := rows & (candidates.free | candidates.by_rank | candidates.by_priority):
                    candidates.full_limits[name] = barred
                    candidates.free &= ~barred
                    candidates.by_rank &= ~barred
                    candidates.by_priority &= ~barred

    def _within_limit(
        self, candidates: Candidates, request: ResourceRequest, used: float, limit: float
    ) -> RowSet:
        """Return `SlotPool.within_limit`, but by the slots' costs where those are not their weights."""
        if (self._consumption.rows or candidates.pslots) and not used <= 0 < limit:
            return to_row_set(used + self.costs(candidates, request) <= limit)
        return self._slots.within_limit(used, limit)

    def _stop_early(self, candidates: Candidates, request: ResourceRequest, turn: Turn) -> None:
        """Forget the slots that HTCondor's scan does not reach under `NEGOTIATOR_IGNORE_JOB_RANKS`.

        It goes through the slots by pre-job and post-job rank, and stops once the candidates outweigh the limit.
        """
        slots, keys = self._slots, request.sort_keys()
        slot_keys = keys[PRE_JOB_RANK_KEY], keys[POST_JOB_RANK_KEY], slots.name_order
        order = slots.evaluator.best(candidates.matching, slot_keys, candidates.matching.bit_count())
        is_candidate = to_mask(candidates.free | candidates.by_rank | candidates.by_priority, slots.count)
        weights = slots.numbers("SlotWeight", 1.0).copy()
        weights[list(candidates.pslots)] = [pslot.weight for pslot in candidates.pslots.values()]
        weight_so_far = np.cumsum((weights * is_candidate)[order])
        count = np.searchsorted(weight_so_far, max(turn.limit, 0), side="right") + 1
        reached = sum(1 << row for row in order[:count])
        candidates.free &= reached
        candidates.by_rank &= reached
        candidates.by_priority &= reached
        candidates.refused_by_policy &= reached
        candidates.over_limit &= reached
        candidates.pslots = {row: pslot for row, pslot in candidates.pslots.items() if reached >> row & 1}

    def _sort_keys(self, request: ResourceRequest, candidates: Candidates) -> tuple[Numbers, ...]:
        """Return the request's sort keys, with each pslot ranked as if it had its victims' resources."""
        keys = request.sort_keys()
        if candidates.pslots:
            keys = tuple(key.copy() for key in keys)
            for row, pslot in candidates.pslots.items():
                for key, value in zip(keys, pslot.sort_keys, strict=False):
                    key[row] = value
        return keys

    # Taking from the match list.

    def _still_valid(self, match_list: MatchList, request: ResourceRequest) -> bool:
        """Return whether the list can be used again. It always can, if both preemption knobs are stable."""
        policy, candidates = self._policy, match_list.candidates
        if policy.requirements_stable and policy.rank_stable:
            return True
        head = match_list.head()
        if head is None:
            return policy.requirements_stable
        head_bit = 1 << head
        if (
            not policy.requirements_stable
            and candidates.by_priority & head_bit
            and not request.may_preempt() & head_bit
        ):
            return False
        # A pslot candidate was ranked with its victims' resources, so the table's rank is no guide to it.
        if policy.rank_stable or candidates.free & head_bit or head in candidates.pslots:
            return True
        return bool(
            request.sort_keys()[PREEMPTION_RANK_KEY][head] == match_list.sort_keys[PREEMPTION_RANK_KEY][head]
        )

    def _take_from_list(
        self, match_list: MatchList, request: ResourceRequest, turn: Turn
    ) -> tuple[int | None, frozenset[str]]:
        """Return the best entry that passes the limits, and the full concurrency limits that were met on the way.

        The submitter's limit is tested by another rule than in a scan: rank preemption is not exempt from it.
        """
        candidates = match_list.candidates
        preempting = candidates.by_rank | candidates.by_priority
        passing = self._within_limit(candidates, request, turn.used_free, turn.free_limit)
        passing |= preempting and preempting & self._within_limit(candidates, request, turn.used, turn.limit)
        barred = (
            self._concurrency.full_by_slot(request)
            if request.has_limits and request.constant_limits is None
            else {}
        )
        for rows in barred.values():
            passing &= ~rows
        row, skipped = match_list.pop_first_of(passing)
        full_limits = frozenset(name for name, rows in barred.items() if rows & skipped)
        for rows in barred.values():
            skipped &= ~rows
        candidates.over_limit |= skipped
        return row, full_limits

"""Making a match: the schedd picks the job for the slot, and the accountant and the limits are charged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from classad.interpreter import evaluate
from classad.model import Scalar
from classad.syntax import parse
from matchmaker.machine import Overlay, concurrency_limits
from matchmaker.negotiator.accountant import CycleAccountant
from matchmaker.negotiator.jobs import JobOrder, JobSpan, SubmitterQueue
from matchmaker.negotiator.matching.concurrency import ConcurrencyLimits
from matchmaker.negotiator.matching.consumption import ConsumptionPolicies
from matchmaker.negotiator.matching.decisions import Decisions, PslotMatch
from matchmaker.negotiator.matching.expressions import JOBS_THAT_FIT
from matchmaker.negotiator.matching.matcher import Matcher
from matchmaker.negotiator.matching.requests import ResourceRequest, ResourceRequests
from matchmaker.negotiator.matching.search import Candidates, Turn
from matchmaker.negotiator.results import DYNAMIC_SLOT_USERS, Match
from matchmaker.negotiator.slots import Occupants, SlotPool

_MATCH_COUNTERS: Final = {name: parse(f"({name} ?: 0) + 1") for name in ("CurMatches", "MachineMatchCount")}


class Claims:
    """Turns the slots that the matcher finds into matches.

    Every match names its request's first job. Once that job has a slot, the schedd gives each further one to the
    first job in the submitter's queue that can use it, which may be of another autocluster.
    """

    def __init__(
        self,
        slots: SlotPool,
        occupants: Occupants,
        accountant: CycleAccountant,
        concurrency: ConcurrencyLimits,
        consumption: ConsumptionPolicies,
        matcher: Matcher,
        requests: ResourceRequests,
        order: JobOrder,
        decisions: Decisions,
    ) -> None:
        self._slots, self._occupants, self._accountant = slots, occupants, accountant
        self._concurrency, self._consumption, self._matcher = concurrency, consumption, matcher
        self._requests, self._order, self._decisions = requests, order, decisions

    def claim(
        self,
        row: int,
        candidates: Candidates,
        request: ResourceRequest,
        turn: Turn,
        span: JobSpan,
        position: int,
    ) -> float:
        """Match one of the candidates to a request, add it to what the turn has used, and return its cost.

        The request's first job is at `position` in `span`.
        """
        slots, queue, bit = self._slots, turn.queue, 1 << row
        pslot, carved = candidates.pslots.get(row), bool(bit & self._consumption.rows)
        resources = pslot.resources if pslot else {} if carved else None
        cost = (slots.weights if resources is None else self._matcher.costs(candidates, request)).item(row)
        limits = ""
        if request.has_limits or self._concurrency.slots_have_limits:
            limits = concurrency_limits(request.ad, slots.table.row(row), slots.environment)

        served: JobSpan | None = span  # the span whose next job gets the slot
        if bit & slots.offline or queue.schedd.room <= 0:
            served = None  # requests are fetched ahead, so a schedd can be sent more than it may run
        elif span.next != position:
            served = self._first_that_fits(queue, row, limits, resources)

        victim = DYNAMIC_SLOT_USERS if pslot else self._occupants.occupant_of[row]
        match = Match(
            job=self._order.job_at(served.next) if served else None,
            slot=slots.names[row],
            submitter=queue.name,
            preemption=None if victim is None else "rank" if bit & candidates.by_rank else "priority",
            preempted=victim,
            request=self._order.job_at(position),
            schedd=queue.schedd.name,
            cost=cost,
            dslots=pslot.victims if pslot else (),
            offline=bool(bit & slots.offline),
            dslot_users=self._occupants.users_of_children(row, pslot.victims) if pslot else (),
        )
        self._decisions.matches.append(match)
        if served:
            if bit & slots.may_refuse:
                matched = PslotMatch(
                    match, row, queue, served.next, resources or {}, bool(bit & slots.partitionable)
                )
                self._decisions.pslot_matches.append(matched)
            served.next += 1
            queue.schedd.room -= 1

        turn.used += cost
        if victim is None:
            turn.used_free += cost
        payer = None if carved else self._occupants.credited_for[row]
        self._accountant.transfer(queue.name, [(payer, slots.weights.item(row), cost)])
        if limits and payer != queue.name:
            self._concurrency.charge(limits)
        self._use_up(row, request)
        return cost

    def _use_up(self, row: int, request: ResourceRequest) -> None:
        """Take a matched slot out of the cycle, unless it is of a kind that stays."""
        slots = self._slots
        if self._consumption.rows >> row & 1:
            self._consumption.carve(row, request)
            self._matcher.relist_carved(row, request)
        elif slots.rematchable >> row & 1:
            ad = slots.table.row(row)
            slots.set_row(row, {name: evaluate(tree, ad) for name, tree in _MATCH_COUNTERS.items()})
        else:
            slots.remaining ^= 1 << row

    def discard_if_out_of_claim_ids(self, row: int) -> bool:
        """Take a chosen slot out of the cycle if it has no claim id left, and return whether that was so."""
        if not self._consumption.rows >> row & 1 or self._consumption.has_claim_id(row):
            return False
        self._slots.remaining ^= 1 << row
        return True

    def jobs_served(self, row: int, candidates: Candidates, request: ResourceRequest) -> int:
        """Return how many jobs a match counts for: one or, under `NEGOTIATOR_DEPTH_FIRST`, all that would fit.

        That goes for a slot of any kind, and may be 0. A slot that stays in the cycle counts for at least 1.
        """
        slots, pslot = self._slots, candidates.pslots.get(row)
        if not slots.policy.depth_first:
            return 1
        slot = Overlay(slots.table.row(row), pslot.resources if pslot else {})
        count = evaluate(JOBS_THAT_FIT, request.ad, slot, slots.environment)
        minimum = 1 if slots.rematchable >> row & 1 else 0
        return max(minimum, count) if type(count) is int else 1

    def _first_that_fits(
        self, queue: SubmitterQueue, row: int, limits: str, resources: Mapping[str, Scalar] | None
    ) -> JobSpan | None:
        """Return the span of the submitter's first job that passes the schedd's test for reusing a claim.

        The claim was charged to `limits`. `resources` replace the slot's own, and are None for a usual slot.
        """
        bit, reuse, slot = 1 << row, queue.schedd.claim_reuse, self._slots.table.row(row)
        for span in queue.spans:
            if span.next < span.end:
                request = self._requests[span.autocluster]
                if resources is not None:
                    fits = reuse.allows(Overlay(slot, resources), request.job_ad, limits)
                elif not request.reusable() & bit:
                    fits = False
                else:
                    may_have_limits = limits or request.has_limits or self._concurrency.slots_have_limits
                    fits = not may_have_limits or reuse.limits_agree(slot, request.job_ad, limits)
                if fits:
                    return span
        return None

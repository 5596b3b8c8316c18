"""Making a match: the schedd picks the job for the slot, and the accountant and the limits are charged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final, NamedTuple

from classad.columnar import RowSet
from classad.interpreter import evaluate
from classad.model import Scalar
from classad.syntax import parse
from matchmaker.machine import Overlay, concurrency_limits
from matchmaker.negotiator.accountant import CycleAccountant
from matchmaker.negotiator.jobs import JobOrder, JobSpan, SubmitterQueue
from matchmaker.negotiator.matching.concurrency import ConcurrencyLimits
from matchmaker.negotiator.matching.consumption import ConsumptionPolicies
from matchmaker.negotiator.matching.matcher import Matcher
from matchmaker.negotiator.matching.requests import ResourceRequest, ResourceRequests
from matchmaker.negotiator.matching.search import Candidates, Turn
from matchmaker.negotiator.results import DYNAMIC_SLOT_USERS, Match, new_match
from matchmaker.negotiator.slots import Occupants, SlotPool

_JOBS_THAT_FIT: Final = parse(
    "min({int(TARGET.Cpus) / int(MY.RequestCpus), int(TARGET.Memory) / int(MY.RequestMemory)})"
)
_MATCH_COUNTERS: Final = {name: parse(f"({name} ?: 0) + 1") for name in ("CurMatches", "MachineMatchCount")}


class PslotMatch(NamedTuple):
    """A match on a partitionable slot, whose leftovers the schedd may use after the cycle.

    One on any other slot is among them only if that drains, since its startd may then refuse it.
    """

    match: Match
    slot_row: int
    queue: SubmitterQueue
    position: int  # of the matched job
    resources: Mapping[str, Scalar]  # replace the slot's own, if it preempts dynamic slots
    is_partitionable: bool


class Claims:
    """Turns the slots that the matcher finds into `matches`.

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
    ) -> None:
        self._slots, self._occupants, self._accountant = slots, occupants, accountant
        self._concurrency, self._consumption, self._matcher = concurrency, consumption, matcher
        self._requests, self._order = requests, order
        self._credits_victims = slots.policy.dialect.credits_victims
        self.may_run_out_of_claim_ids = bool(consumption.rows)  # only a slot that is carved here can
        self._offline = slots.where("Offline")
        self._rematchable = slots.where("WantAdRevaluate")  # these stay in the cycle when they are matched
        self._may_refuse = slots.partitionable | slots.where("Draining")
        self._unusual = consumption.rows | self._offline | self._rematchable
        # The last answer of `_slots_for_next_job`, with the span and the slots' version that it is for.
        self._next_job_cache: tuple[JobSpan | None, object, RowSet] = None, None, 0
        self.matches: list[Match] = []
        self.pslot_matches: list[PslotMatch] = []

    def claim(
        self,
        rows: list[int],
        candidates: Candidates,
        request: ResourceRequest,
        turn: Turn,
        span: JobSpan,
        position: int,
        first_job: str,
    ) -> list[float]:
        """Match some of the candidates to a request, add them to what the turn has used, and return their costs.

        The request's first job has the id `first_job`, and is at `position` in `span`.
        """
        slots, occupants, queue = self._slots, self._occupants, turn.queue
        schedd, submitter = queue.schedd, queue.name
        may_have_limits = request.has_limits or self._concurrency.slots_have_limits
        costs = []
        for row in rows:
            bit, pslot = 1 << row, candidates.pslots.get(row)
            carved = offline = rematchable = False
            if bit & self._unusual:
                carved = bool(bit & self._consumption.rows)
                offline, rematchable = bool(bit & self._offline), bool(bit & self._rematchable)
            resized = carved or pslot is not None  # so the slot is not as the table has it
            cost = (self._matcher.costs(candidates, request) if resized else slots.weights).item(row)
            limits = ""
            if may_have_limits:
                limits = concurrency_limits(request.ad, slots.table.row(row), slots.environment)

            served: JobSpan | None  # the span whose next job gets the slot
            if offline or schedd.room <= 0:
                served = None  # requests are fetched ahead, so a schedd can be sent more than it may run
            elif span.next == position or (
                not may_have_limits and not resized and self._slots_for_next_job(queue, span) & bit
            ):
                served = span
            else:
                resources = pslot.resources if pslot else {}
                served = self._first_that_fits(queue, row, limits, resources if resized else None)

            job = served and (first_job if served.next == position else self._order.job_at(served.next))
            victim = DYNAMIC_SLOT_USERS if pslot else occupants.occupant_of[row]
            cause = None if victim is None else "rank" if candidates.by_rank & bit else "priority"
            name, dslots = slots.names[row], pslot.victims if pslot else ()
            users = occupants.users_of_children(row, dslots) if dslots else ()
            match = new_match(
                (job, name, submitter, cause, victim, first_job, schedd.name, cost, dslots, offline, users)
            )
            self.matches.append(match)
            if served:
                if self._may_refuse & bit:
                    resources, divides = pslot.resources if pslot else {}, bool(slots.partitionable & bit)
                    self.pslot_matches.append(PslotMatch(match, row, queue, served.next, resources, divides))
                served.next += 1
                schedd.room -= 1

            costs.append(cost)
            turn.used += cost
            if victim is None:
                turn.used_free += cost
            if carved or not self._credits_victims or occupants.credit_payer(row, submitter):
                self._accountant.charge(submitter, cost)
                if limits:
                    self._concurrency.charge(limits)

            if carved:
                self._consumption.carve(row, request)
                self._matcher.relist_carved(row, request)
            elif rematchable:
                self._count_match(row)
            else:
                slots.remaining ^= bit
        return costs

    def discard_if_out_of_claim_ids(self, row: int) -> bool:
        """Take a chosen slot out of the cycle if it has no claim id left, and return whether that was so."""
        if not self._consumption.rows >> row & 1 or self._consumption.has_claim_id(row):
            return False
        self._slots.remaining ^= 1 << row
        return True

    def jobs_served_depth_first(self, row: int, candidates: Candidates, request: ResourceRequest) -> int:
        """Return how many jobs a match counts for under `NEGOTIATOR_DEPTH_FIRST`: all that would fit the slot.

        That goes for a slot of any kind, and may be 0. A slot that stays in the cycle counts for at least 1.
        """
        slots, pslot = self._slots, candidates.pslots.get(row)
        slot = Overlay(slots.table.row(row), pslot.resources if pslot else {})
        count = evaluate(_JOBS_THAT_FIT, request.ad, slot, slots.environment)
        minimum = 1 if self._rematchable >> row & 1 else 0
        return max(minimum, count) if type(count) is int else 1

    def _count_match(self, row: int) -> None:
        ad = self._slots.table.row(row)
        self._slots.set_row(row, {name: evaluate(tree, ad) for name, tree in _MATCH_COUNTERS.items()})

    def _slots_for_next_job(self, queue: SubmitterQueue, span: JobSpan) -> RowSet:
        """Return the slots that a span's next job can use and no job ahead of it can, concurrency limits aside.

        Most matches are of this kind, which spares them `_first_that_fits`.
        """
        if span.next == span.end:
            return 0
        cached_span, version, rows = self._next_job_cache
        if cached_span is not span or version is not self._slots.version:
            rows = self._requests[span.autocluster].reusable()
            for ahead in queue.spans:
                if ahead is span:
                    break
                if ahead.next < ahead.end:
                    rows ^= rows & self._requests[ahead.autocluster].reusable()
            self._next_job_cache = span, self._slots.version, rows
        return rows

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

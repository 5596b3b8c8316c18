"""Making a match: the schedd picks the job, and the accountant and the limits are charged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from classad.columnar import Rows
from classad.interpreter import evaluate
from classad.model import Scalar
from classad.syntax import parse
from matchmaker.machine import Overlay, concurrency_limits
from matchmaker.negotiator.accountant import Accountant
from matchmaker.negotiator.jobs.queues import Queues
from matchmaker.negotiator.jobs.submitter_queue import Queue, Run
from matchmaker.negotiator.matching.concurrency import Concurrency
from matchmaker.negotiator.matching.consumption import Consumption
from matchmaker.negotiator.matching.expressions import Demands, ResourceRequest
from matchmaker.negotiator.matching.matcher import Matcher, Turn
from matchmaker.negotiator.matching.pslot_preemption import Enlarged
from matchmaker.negotiator.results import DYNAMIC_SLOT_USERS, Match, match_of
from matchmaker.negotiator.slots.occupants import Occupants
from matchmaker.negotiator.slots.pool import Slots

_JOBS_THAT_FIT = parse(
    "min({int(TARGET.Cpus) / int(MY.RequestCpus), int(TARGET.Memory) / int(MY.RequestMemory)})"
)
_TIMES_MATCHED = {name: parse(f"({name} ?: 0) + 1") for name in ("CurMatches", "MachineMatchCount")}


class PslotMatch(NamedTuple):
    """A match on a partitionable slot, whose leftovers the schedd may use after the cycle.

    `place` is the matched job's in `Queues.order`. `resources` replace the slot's own if it preempts dynamic slots.
    """

    match: Match
    slot_row: int
    queue: Queue
    place: int
    resources: Mapping[str, Scalar]


def _resources(enlarged: Enlarged | None) -> Mapping[str, Scalar]:
    return enlarged.resources if enlarged else {}


class Claims:
    def __init__(
        self,
        slots: Slots,
        occupants: Occupants,
        accountant: Accountant,
        concurrency: Concurrency,
        consumption: Consumption,
        queues: Queues,
        matcher: Matcher,
        demands: Demands,
    ) -> None:
        self._slots, self._occupants, self._accountant = slots, occupants, accountant
        self._concurrency, self._consumption, self._queues = concurrency, consumption, queues
        self._matcher, self._demands, self._dialect = matcher, demands, slots.policy.dialect
        self._offline, self._staying = slots.where("Offline"), slots.where("WantAdRevaluate")
        self._unusual = consumption.rows | self._offline | self._staying
        self._line: tuple[Run | None, object, Rows] = None, None, 0
        self.matches: list[Match] = []
        self.pslot_matches: list[PslotMatch] = []

    def is_spent(self, row: int) -> bool:
        """A slot with no claim id left is thrown away when it is next chosen."""
        spent = bool(self._consumption.rows >> row & 1) and not self._consumption.has_claim(row)
        if spent:
            self._slots.remaining ^= 1 << row
        return spent

    def jobs_served(self, row: int, demand: ResourceRequest) -> int:
        """Depth first, one slot, of any kind, stands for as many jobs as would fit into it."""
        slots = self._slots
        enlarged = self._matcher.scan.enlarged.get(row)
        slot = Overlay(slots.table.row(row), _resources(enlarged))
        count = evaluate(_JOBS_THAT_FIT, demand.ad, slot, slots.environment)
        return max(self._staying >> row & 1, count) if type(count) is int else 1

    def claim(
        self, rows: list[int], demand: ResourceRequest, turn: Turn, run: Run, place: int, request: str
    ) -> list[float]:
        """Give slots to the request whose first job, named `request`, is at `place`. Returns their costs."""
        slots, scan, queue, occupants = self._slots, self._matcher.scan, turn.queue, self._occupants
        schedd, submitter, job_at = queue.schedd, queue.name, self._queues.job_at
        limited, costs = demand.has_limits or self._concurrency.slots_hold_tokens, []
        for row in rows:
            bit, enlarged = 1 << row, scan.enlarged.get(row)
            carved, offline, staying = self._kind(row) if bit & self._unusual else (False, False, False)
            changed = carved or enlarged is not None
            cost = (self._matcher.costs(scan, demand) if changed else slots.weights).item(row)
            limits = concurrency_limits(demand.ad, slots.table.row(row), slots.environment) if limited else ""
            # Requests are fetched ahead, so a schedd can be sent a slot after it has reached MAX_JOBS_RUNNING.
            served = None if offline or schedd.room <= 0 else run
            if (
                served
                and run.next != place
                and (limited or changed or not self._next_in_line(queue, run) & bit)
            ):
                served = self._first_that_fits(queue, row, limits, _resources(enlarged), changed)
            job = served and (request if served.next == place else job_at(served.next))
            victim, victims = (
                (DYNAMIC_SLOT_USERS, enlarged.victims) if enlarged else (occupants.by_row[row], ())
            )
            cause = None if victim is None else "rank" if scan.by_rank & bit else "priority"
            match = match_of(
                (
                    job,
                    slots.names[row],
                    submitter,
                    cause,
                    victim,
                    request,
                    schedd.name,
                    cost,
                    victims,
                    offline,
                )
            )
            self.matches.append(match)
            costs.append(cost)
            turn.used += cost
            if victim is None:
                turn.used_free += cost
            if served:
                if slots.partitionable & bit and not carved:
                    self.pslot_matches.append(
                        PslotMatch(match, row, queue, served.next, _resources(enlarged))
                    )
                served.next += 1
                schedd.room -= 1
            if carved or not self._dialect.credits_victims or occupants.release(row, submitter):
                self._accountant.charge(submitter, cost)
                if limits:
                    self._concurrency.take(limits)
            if carved:
                self._consumption.carve(row, demand)
                self._matcher.reconsider(row, demand)
            elif staying:
                self._count_match(row)
            else:
                slots.remaining ^= bit
        return costs

    def _kind(self, row: int) -> tuple[bool, bool, bool]:
        carved, offline, staying = self._consumption.rows, self._offline, self._staying
        return bool(carved >> row & 1), bool(offline >> row & 1), bool(staying >> row & 1)

    def _count_match(self, row: int) -> None:
        ad = self._slots.table.row(row)
        self._slots.set_row(row, {name: evaluate(tree, ad) for name, tree in _TIMES_MATCHED.items()})

    def _next_in_line(self, queue: Queue, run: Run) -> Rows:
        """Slots that this run's next job would take, and that no job ahead of it would: the usual case."""
        if run.next == run.end:
            return 0
        if self._line[0] is not run or self._line[1] is not self._slots.version:
            rows = self._demands[run.autocluster].reusable()
            for ahead in queue.runs:
                if ahead is run:
                    break
                if ahead.next < ahead.end:
                    rows ^= rows & self._demands[ahead.autocluster].reusable()
            self._line = run, self._slots.version, rows
        return self._line[2]

    def _first_that_fits(
        self, queue: Queue, row: int, limits: str, resources: Mapping[str, Scalar], changed: bool
    ) -> Run | None:
        """The request's first job has a slot already, so this one goes to the first job that can use it."""
        slots, bit = self._slots, 1 << row
        reuse, slot = queue.schedd.claim_reuse, slots.table.row(row)
        for run in queue.runs:
            if run.next < run.end:
                demand = self._demands[run.autocluster]
                if changed:
                    fits = reuse.allows(Overlay(slot, resources), demand.own_ad, limits)
                else:  # the same test, but answered for all slots at once
                    limited = limits or demand.has_limits or self._concurrency.slots_hold_tokens
                    fits = bool(demand.reusable() & bit) and (
                        not limited or reuse.limits_agree(slot, demand.own_ad, limits)
                    )
                if fits:
                    return run
        return None

"""Finding the best slot for one request: feasibility, then preemption, then the limits, then rank."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from classad.columnar import Keys, Numbers, Rows, to_mask, to_rows
from classad.syntax import parse
from matchmaker.negotiator.accountant import Accountant
from matchmaker.negotiator.jobs.submitter_queue import Queue
from matchmaker.negotiator.matching.concurrency import Concurrency
from matchmaker.negotiator.matching.consumption import Consumption
from matchmaker.negotiator.matching.expressions import Questions, ResourceRequest
from matchmaker.negotiator.matching.match_list import MatchList, Scan
from matchmaker.negotiator.matching.pslot_preemption import Children
from matchmaker.negotiator.results import NO_MATCH, OVER_SHARE, REFUSED_BY_POLICY
from matchmaker.negotiator.slots.occupants import Occupants
from matchmaker.negotiator.slots.pool import Slots

_MOST_SORTED_AT_ONCE = 24


@dataclass(slots=True)
class Turn:
    """One submitter's turn. `limit` bounds all its matches, and `free_limit` those to unoccupied slots."""

    queue: Queue
    limit: float
    free_limit: float
    headroom: float
    lenient: bool
    group: str | None
    told: Keys
    used: float = 0.0
    used_free: float = 0.0
    rank_only: bool = False
    full_limits: set[str] = field(default_factory=set)


class Matcher:
    """After `find`, `scan` tells how the slots fared and, if none was found, `reason` why."""

    def __init__(
        self,
        slots: Slots,
        occupants: Occupants,
        accountant: Accountant,
        concurrency: Concurrency,
        consumption: Consumption,
        questions: Questions,
    ) -> None:
        self._slots, self._policy, self._occupants = slots, slots.policy, occupants
        self._accountant, self._concurrency, self._consumption = accountant, concurrency, consumption
        takes_children = slots.policy.pslot_preemption and slots.policy.preemption
        self._children = Children(slots, occupants, questions) if takes_children else None
        self._rolled_up = (
            slots.where("DynamicSlot && PslotRollupInformation") if slots.policy.pslot_preemption else 0
        )
        self._barred: dict[str, Rows] = {}
        # Where the head of the list matters, or an entry may pass later, entries are dropped only as they come up.
        self._in_strict_order = bool(consumption.rows) or not (
            slots.policy.requirements_stable and slots.policy.rank_stable
        )
        self._heaviest = (
            math.inf if consumption.rows or takes_children else float(slots.weights.max(initial=0))
        )
        self._list: MatchList | None = None
        self._listed_for: tuple[int, Queue, bool] | None = None
        self.scan = Scan()
        self._stable = slots.policy.requirements_stable and slots.policy.rank_stable
        self._most_sorted = _MOST_SORTED_AT_ONCE if slots.policy.caches_matches else 1
        # A request that fails on a constant concurrency limit leaves this as the turn's last scan set it.
        self.met_limit = False

    def forget_list(self) -> None:
        self._listed_for = None

    def find(self, demand: ResourceRequest, turn: Turn, wanted: int) -> int | None:
        if demand.constant_limits and (full := self._concurrency.first_full(demand.constant_limits)):
            turn.full_limits.add(full)
            self.scan = Scan()
            return None
        if turn.full_limits:
            turn.full_limits.clear()
        if self._accountant.is_watched:
            self._occupants.refresh()
        if demand.told is not turn.told:
            demand.tell(turn.told)
        if wanted > self._most_sorted:
            wanted = self._most_sorted
        key, candidates = (demand.number, turn.queue, turn.rank_only), self._list
        if (
            key == self._listed_for
            and candidates is not None
            and (self._stable or self._still_valid(candidates, demand))
        ):
            self.scan = candidates.scan
            unlimited = turn.used_free + self._heaviest <= turn.free_limit and not demand.has_limits
            row = (
                candidates.pop(wanted)
                if unlimited
                else self._take_from_list(candidates, demand, turn, wanted)
            )
            if row is None:
                self.met_limit = bool(self.scan.over_share)
            return row
        self.scan = scan = self._scan(demand, turn)
        self.met_limit = bool(scan.over_share)
        if not (scan.free or scan.by_rank or scan.by_priority):
            self._listed_for = None
            turn.full_limits.update(scan.full_limits)
            return None
        self._list = MatchList(scan, self._keys(demand, scan), self._slots.evaluator.best)
        self._listed_for = key if self._policy.caches_matches else None
        return self._list.pop(wanted)

    def find_more(self, demand: ResourceRequest, turn: Turn, wanted: int) -> list[int]:
        """After a `find` that succeeded: what the next would give, for as long as no limit could be near."""
        settled = self._stable and not demand.has_limits and not self._accountant.is_watched
        if self._listed_for is None or self._list is None or not settled:
            return []
        room = min(turn.limit - turn.used, turn.headroom - turn.used, turn.free_limit - turn.used_free)
        if not 3 * self._heaviest < room:
            return []
        return self._list.pop_many(
            wanted if (wanted + 2) * self._heaviest < room else int(room / self._heaviest) - 2
        )

    def would_repeat(self, demand: ResourceRequest) -> bool:
        """After a `find` that failed: whether it would fail just so for a request that looks the same to it."""
        plain = self._children is None and not self._consumption.rows and not demand.has_limits
        return plain and self._listed_for is None

    def reason(self, turn: Turn) -> str:
        if full := turn.full_limits or self.scan.full_limits:
            return f"concurrency limit {', '.join(sorted(full))} reached"
        if self.scan.refused_by_policy:
            return REFUSED_BY_POLICY
        return OVER_SHARE if self.scan.over_share else NO_MATCH

    def _scan(self, demand: ResourceRequest, turn: Turn) -> Scan:
        slots = self._slots
        offered = slots.remaining & self.open_to(turn.queue.schedd.name)
        scan = self.classify(demand, turn, offered)
        if self._children is not None:
            self._add_enlarged(
                self._children, scan, offered & slots.partitionable & ~scan.matching, demand, turn
            )
        if scan.free or scan.by_priority or scan.by_rank:
            self._apply_limits(scan, demand, turn)
        if self._policy.ignores_job_ranks and scan.matching:
            self._stop_early(scan, demand, turn)
        if self._children is not None:
            for enlarged in scan.enlarged.values():
                self._children.promise(enlarged)
        return scan

    def classify(self, demand: ResourceRequest, turn: Turn, offered: Rows) -> Scan:
        """Which of `offered` match, and on what grounds each could be had. This changes nothing."""
        occupants = self._occupants
        matching = offered and offered & (
            self._carvable(demand) if self._consumption.rows else demand.accepted()
        )
        occupied = matching & occupants.occupied
        by_rank = occupied and occupied & demand.outranks()
        if turn.rank_only:
            return Scan(matching, 0, by_rank)
        rivals = occupied and (occupied ^ by_rank) & occupants.not_held_by(turn.queue.name)
        allowed = rivals and rivals & demand.permitted()
        by_priority = allowed and allowed & demand.ranks_no_lower()
        return Scan(matching, matching ^ occupied, by_rank, by_priority, rivals ^ allowed)

    def open_to(self, schedd: str) -> Rows:
        """All slots but those that another schedd has claimed, and those that their parents speak for."""
        if schedd not in self._barred:
            slots, barred = self._slots, self._rolled_up
            if slots.partitionable and "RemoteScheddName" in slots.table:
                names, numbers = slots.labels(parse("RemoteScheddName"), slots.partitionable)
                barred |= to_rows(
                    (numbers >= 0) & (numbers != (names.index(schedd) if schedd in names else -1))
                )
            self._barred[schedd] = slots.everyone & ~barred
        return self._barred[schedd]

    def _carvable(self, demand: ResourceRequest) -> Rows:
        return demand.accepted() & ~self._consumption.rows | self._consumption.offer(demand).accepted

    def _add_enlarged(
        self, children: Children, scan: Scan, parents: Rows, demand: ResourceRequest, turn: Turn
    ) -> None:
        scan.enlarged = children.enlarge(demand, parents, turn.queue.name, turn.rank_only)
        for row, enlarged in scan.enlarged.items():
            scan.matching |= 1 << row
            if enlarged.by_rank:
                scan.by_rank |= 1 << row
            else:
                scan.by_priority |= 1 << row

    def _apply_limits(self, scan: Scan, demand: ResourceRequest, turn: Turn) -> None:
        free = scan.free and scan.free & self._affordable(scan, demand, turn.used_free, turn.free_limit)
        by_priority = scan.by_priority and scan.by_priority & self._affordable(
            scan, demand, turn.used, turn.limit
        )
        scan.over_share = (scan.free ^ free) | (scan.by_priority ^ by_priority)
        scan.free, scan.by_priority = free, by_priority
        if demand.has_limits and demand.constant_limits is None:
            for name, rows in self._concurrency.full_by_slot(demand).items():
                if rows := rows & (scan.free | scan.by_rank | scan.by_priority):
                    scan.full_limits[name] = rows
                    scan.free, scan.by_rank, scan.by_priority = (
                        scan.free & ~rows,
                        scan.by_rank & ~rows,
                        scan.by_priority & ~rows,
                    )

    def costs(self, scan: Scan, demand: ResourceRequest) -> Numbers:
        costs = self._consumption.offer(demand).costs if self._consumption.rows else self._slots.weights
        if scan.enlarged:
            costs = costs.copy()
            costs[list(scan.enlarged)] = [enlarged.weight for enlarged in scan.enlarged.values()]
        return costs

    def _affordable(self, scan: Scan, demand: ResourceRequest, used: float, limit: float) -> Rows:
        if (self._consumption.rows or scan.enlarged) and not used <= 0 < limit:
            return to_rows(used + self.costs(scan, demand) <= limit)
        return self._slots.affordable(used, limit)

    def _keys(self, demand: ResourceRequest, scan: Scan) -> tuple[Numbers, ...]:
        keys = demand.keys()
        if scan.enlarged:
            keys = tuple(key.copy() for key in keys)
            for row, enlarged in scan.enlarged.items():
                for key, value in zip(keys, enlarged.keys, strict=False):
                    key[row] = value
        return keys

    def _stop_early(self, scan: Scan, demand: ResourceRequest, turn: Turn) -> None:
        """With job ranks ignored, the scan goes through slots sorted by keys 1 and 3, and stops at enough."""
        pre_job, _, post_job, *_, names = demand.keys()
        order = self._slots.evaluator.best(
            scan.matching, (pre_job, post_job, names), scan.matching.bit_count()
        )
        candidates = to_mask(scan.free | scan.by_rank | scan.by_priority, self._slots.count)
        weights = self._slots.numbers("SlotWeight", 1.0).copy()
        weights[list(scan.enlarged)] = [enlarged.weight for enlarged in scan.enlarged.values()]
        count = (
            np.searchsorted(np.cumsum((weights * candidates)[order]), max(turn.limit, 0), side="right") + 1
        )
        seen = sum(1 << row for row in order[:count])
        for name in ("free", "by_rank", "by_priority", "refused_by_policy", "over_share"):
            setattr(scan, name, getattr(scan, name) & seen)
        scan.enlarged = {row: enlarged for row, enlarged in scan.enlarged.items() if seen >> row & 1}

    def _still_valid(self, candidates: MatchList, demand: ResourceRequest) -> bool:
        policy = self._policy
        head, scan = candidates.head(_MOST_SORTED_AT_ONCE), candidates.scan
        if head is None:
            return policy.requirements_stable
        if (
            not policy.requirements_stable
            and scan.by_priority >> head & 1
            and not demand.permitted() >> head & 1
        ):
            return False
        # An enlarged slot stays as it was ranked, which is not how the table has it.
        settled = policy.rank_stable or bool(scan.free >> head & 1) or head in scan.enlarged
        return settled or demand.keys()[4][head] == candidates.keys[4][head]

    def _take_from_list(
        self, candidates: MatchList, demand: ResourceRequest, turn: Turn, wanted: int
    ) -> int | None:
        """Only the limits are tested again, and by another rule: rank preemption loses its exemption."""
        scan = candidates.scan
        passing = self._affordable(scan, demand, turn.used_free, turn.free_limit)
        if passing is not self._slots.everyone:
            passing |= self._affordable(scan, demand, turn.used, turn.limit) & (
                scan.by_rank | scan.by_priority
            )
        by_slot = demand.has_limits and demand.constant_limits is None
        if not self._in_strict_order and not by_slot:
            if passing is not self._slots.everyone:
                scan.over_share |= candidates.keep_only(passing)
            return candidates.pop(wanted)
        full = self._concurrency.full_by_slot(demand) if by_slot else {}
        while (row := candidates.pop(_MOST_SORTED_AT_ONCE)) is not None:
            if name := next((name for name, rows in full.items() if rows >> row & 1), None):
                turn.full_limits.add(name)
            elif passing >> row & 1:
                return row
            else:
                scan.over_share |= 1 << row
                candidates.sort_all()
        return None

    def reconsider(self, row: int, demand: ResourceRequest) -> None:
        """A slot that was just carved goes back on the list if it still matches."""
        if (
            self._listed_for
            and self._list is not None
            and self._consumption.offer(demand).accepted >> row & 1
        ):
            self._list.put_back(row, demand.keys())

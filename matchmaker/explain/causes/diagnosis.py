"""Finding the one obstacle of each idle job. One job and a whole queue are judged by the same code."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from classad.columnar import RowSet, to_indices, to_mask
from matchmaker.explain.causes.devices import DeviceCensus
from matchmaker.explain.causes.faults import fault_in
from matchmaker.explain.causes.machines import EmptyMachines
from matchmaker.explain.causes.obstacles import Obstacle
from matchmaker.negotiator import (
    LimitTrace,
    Match,
    QueueTrace,
    RejectionReason,
    RequestTrace,
    TurnTrace,
    trace_cycle,
)
from matchmaker.snapshot import Snapshot


class Finding(NamedTuple):
    """A job's obstacle, with what it was found from."""

    obstacle: Obstacle
    turn: TurnTrace | None = None  # the submitter's last one that left a slot which the job could have had
    fault: str = ""  # what is wrong with a broken job


class Diagnosis:
    """Runs the next cycle on a snapshot, and tells what keeps any of these jobs that is idle from starting."""

    def __init__(self, snapshot: Snapshot, jobs: RowSet) -> None:
        self.snapshot = snapshot
        self.trace = trace = trace_cycle(snapshot, jobs)
        row_of, count = trace.jobs.row_of_match, len(snapshot.jobs)
        self.starts = {row_of(match): match for match in trace.result.starts}
        self.refusals = {row_of(each.match): each for each in trace.result.refused_matches}
        self._ready, self._offered = to_mask(trace.jobs.ready, count), to_mask(trace.jobs.offered, count)
        self._of_machines: dict[tuple[int, int], Finding | None] = {}
        self._of_cycle: dict[int, Finding] = {}
        self._won: dict[QueueTrace, RowSet] = {}

    @cached_property
    def machines(self) -> EmptyMachines:
        return EmptyMachines(self.snapshot, self.trace)

    @cached_property
    def devices(self) -> DeviceCensus:
        return DeviceCensus(self.machines)

    @cached_property
    def slot_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.trace.slots.names)}

    def request(self, row: int) -> RequestTrace:
        return self.trace.survey.request(row)

    def queue(self, row: int) -> QueueTrace:
        return self.trace.queues[self.trace.jobs.queue_of.item(row)]

    def limits(self, row: int) -> tuple[LimitTrace, ...]:
        """Return the concurrency limits that a job needs on some slot that would take it."""
        limits = self.trace.limits[self.trace.survey.request_of.item(row)]
        suitable = self._suitable_slots(row) if limits else 0
        return tuple(limit for limit in limits if limit.slots & suitable)

    def _suitable_slots(self, row: int) -> RowSet:
        """Return the snapshot's slots that match a job, as they are or if empty."""
        return self.request(row).fitting | self.machines.in_snapshot(self.machines.request(row).fitting)

    def is_past_cap(self, row: int) -> bool:
        """Return whether more jobs are ahead of this one than its schedd offers in a turn."""
        cap = self.queue(row).jobs_per_turn
        return cap is not None and self.trace.jobs.ahead_of.item(row) >= cap

    def slots_of(self, matches: list[Match]) -> RowSet:
        return sum({1 << self.slot_rows[match.slot] for match in matches})

    def finding(self, row: int) -> Finding:
        """Return the obstacle of an idle job. The machines are judged first, then its limits, and then its turns."""
        if row in self.starts:
            return Finding(Obstacle.NONE)
        request = self.trace.survey.request_of.item(row)
        if (kind := (request, self.machines.survey.request_of.item(row))) not in self._of_machines:
            self._of_machines[kind] = self._among_machines(row)
        of_machines = self._of_machines[kind]
        if of_machines and of_machines.obstacle.leaves_no_machine:
            return of_machines
        if unseen := self._unseen(row):
            return Finding(unseen)
        if of_machines:
            return of_machines
        if not self._ready[row]:
            return Finding(Obstacle.NOT_READY)
        if request not in self._of_cycle:
            self._of_cycle[request] = self._in_cycle(row)
        found = self._of_cycle[request]
        if row in self.refusals and found.obstacle is not Obstacle.CONCURRENCY_LIMIT:
            return Finding(Obstacle.CLAIM_REFUSED)
        return self._in_turn(row, found) if found.obstacle is Obstacle.PASSED_OVER else found

    def _among_machines(self, row: int) -> Finding | None:
        """Return None if a machine that the negotiator sees, and that is not draining, would take the job."""
        machines, job = self.machines, self.snapshot.jobs.row(row)
        matching = machines.request(row).fitting
        if machines.any_takes(matching & machines.open, job):
            return None
        if machines.any_takes(matching & machines.draining, job):
            return Finding(Obstacle.DRAIN)
        if self._could_claim_now(row):
            return None
        if machines.any_takes(matching & machines.hidden, job):
            return Finding(Obstacle.SLOT_CONSTRAINT)
        if fault := fault_in(job, machines, self.devices, machines.request(row).ad):
            return Finding(Obstacle.BAD_EXPRESSION, fault=fault)
        return Finding(Obstacle.NO_MACHINE)

    def _could_claim_now(self, row: int) -> bool:
        """Return whether a slot takes the job as it is. A job that wants a partly used machine is one such."""
        machines, slots, job = self.machines, self.snapshot.slots, self.snapshot.jobs.row(row)
        obtainable = self.request(row).candidates.obtainable
        if not obtainable:
            return False
        here = machines.from_snapshot(obtainable)
        if here.bit_count() < obtainable.bit_count() or here & (~machines.partitionable | machines.inferred):
            return True
        untried = machines.pool.rows[to_indices(here & ~machines.request(row).fitting)].tolist()
        return any(machines.carver.size_for(slots.row(at), job) for at in untried)

    def _unseen(self, row: int) -> Obstacle | None:
        queue = self.queue(row)
        if not queue.negotiates and len(queue.submitter.split()) != 1:
            return Obstacle.BAD_SUBMITTER_NAME
        if self._ready[row] and not self._offered[row]:
            return Obstacle.JOB_CONSTRAINT
        return None if queue.negotiates else Obstacle.SUBMITTER_CONSTRAINT

    def _in_cycle(self, row: int) -> Finding:
        """Return what holds back all the jobs of this one's request, or `PASSED_OVER` if each is to be looked at."""
        request, queue = self.request(row), self.queue(row)
        obtainable = request.candidates.obtainable
        full = [limit for limit in self.limits(row) if limit.is_full]
        unbarred = obtainable or (self._suitable_slots(row) if full else 0)
        for limit in full:
            unbarred &= ~limit.slots
        if full and not unbarred:
            return Finding(Obstacle.CONCURRENCY_LIMIT)
        if not obtainable:
            return Finding(Obstacle.QUOTA if self._has_no_quota(queue) else Obstacle.NO_ROOM)
        if queue.schedd.is_full:
            return Finding(Obstacle.SCHEDD_FULL)
        if not obtainable & ~self.trace.slots.offline:
            return Finding(Obstacle.OFFLINE)
        if not queue.turns:
            return Finding(Obstacle.QUOTA if self.trace.policy.has_groups else Obstacle.SHARE)
        # A slot that goes to one of the submitter's other jobs, in any turn, is not lost to a share.
        lost = unbarred & ~self._slots_won_by(queue) | unbarred & self.trace.slots.unmatched
        turn = next((turn for turn in reversed(queue.turns) if turn.remaining & lost), None)
        if turn is None:
            return Finding(Obstacle.TAKEN)
        if turn.used >= turn.ceiling_left or turn.ceiling_left < self.trace.slots.min_weight:
            return Finding(Obstacle.CEILING, turn)
        if turn.skipped or turn.used >= turn.limit or not _can_afford(request, turn, turn.remaining & lost):
            return self._share_or_quota(request, turn)
        return Finding(Obstacle.PASSED_OVER, turn)

    def _in_turn(self, row: int, found: Finding) -> Finding:
        """Return why a job got none of the slots that were left in a turn, although its submitter could pay."""
        turn = found.turn
        assert turn is not None
        if rejection := turn.rejections.get(self.trace.jobs.autocluster_of.item(row)):
            if rejection.reason == RejectionReason.SUBMITTER_LIMIT.value:
                return self._share_or_quota(self.request(row), turn)
            return Finding(Obstacle.TAKEN, turn)  # earlier matches have changed the slots, or usage
        if self.is_past_cap(row):
            return Finding(Obstacle.PER_TURN_CAP, turn)
        return found

    def _share_or_quota(self, request: RequestTrace, turn: TurnTrace) -> Finding:
        if turn.group is not None:
            cheapest = request.costs[to_indices(request.candidates.obtainable & turn.remaining)].min()
            room = turn.quota - self.trace.groups[turn.group].usage_after
            if room <= 0 or room < cheapest:
                return Finding(Obstacle.QUOTA, turn)
        return Finding(Obstacle.SHARE, turn)

    def _has_no_quota(self, queue: QueueTrace) -> bool:
        """Return whether a submitter's group would get nothing even of an empty pool."""
        policy = self.trace.policy.groups[queue.group]
        return not (policy.accepts_surplus or policy.autoregroup) and self.trace.groups[queue.group].quota < 1

    def _slots_won_by(self, queue: QueueTrace) -> RowSet:
        if queue not in self._won:
            self._won[queue] = self.slots_of([match for turn in queue.turns for match in turn.matches])
        return self._won[queue]


def _can_afford(request: RequestTrace, turn: TurnTrace, slots: RowSet) -> bool:
    """Return whether the submitter, at the end of its turn, could still have taken one of these slots."""

    def cheapest(some: RowSet) -> float:
        return float(request.costs[to_indices(some)].min())

    candidates = request.candidates
    free, by_priority = slots & candidates.free, slots & candidates.by_priority
    return bool(
        slots & candidates.by_rank
        or (free and turn.could_pay(cheapest(free), free=True))
        or (by_priority and turn.could_pay(cheapest(by_priority), free=False))
    )

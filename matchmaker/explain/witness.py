"""Watching a cycle on behalf of one job."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass

from classad.columnar import AdTable, Rows
from classad.model import Expr
from matchmaker.negotiator.cycle import Cycle
from matchmaker.negotiator.fairshare.spins import Pass
from matchmaker.negotiator.jobs.submitter_queue import Queue
from matchmaker.negotiator.matching.expressions import ResourceRequest
from matchmaker.negotiator.matching.match_list import Scan
from matchmaker.negotiator.matching.matcher import Turn


@dataclass(frozen=True)
class Attempt:
    """A request for the job's autocluster. `remaining` are the slots that nobody had been given by then."""

    turn: Turn
    scan: Scan
    remaining: Rows
    reason: str | None


@dataclass(frozen=True)
class Taking:
    """The two ads as the negotiator saw them when it chose a slot."""

    slots: AdTable
    row: int
    job: dict[str, Expr]


class Witness:
    """`opening` tells how the slots stood for the job before anyone's turn, shares aside."""

    def __init__(self, job_row: int | None) -> None:
        self._row = job_row
        self.queue: Queue | None = None
        self.attempts: list[Attempt] = []
        self.turns: list[Turn] = []
        self.takings: list[Taking] = []
        self.job: dict[str, Expr] = {}
        self.opening = Scan()

    def started(self, cycle: Cycle) -> None:
        self.cycle, self.slots, queues = cycle, cycle.slots.table, cycle.queues
        self.usage, self.group_usage = dict(cycle.accountant.usage), dict(cycle.accountant.group_usage)
        if self._row is None or not queues.idle >> self._row & 1:
            return
        self.queue = queue = queues.all[queues.queue_of[self._row]]
        self.autocluster = queues.autoclusters.of_job.item(self._row)
        told = Pass(cycle, group=cycle.accountant[queue.name].group).told(queue.name)
        demand = cycle.demands[self.autocluster]
        demand.tell(told)
        self.job, self.offered = (
            dict(demand.ad),
            cycle.slots.matchable & cycle.matcher.open_to(queue.schedd.name),
        )
        self.opening = cycle.matcher.classify(
            demand, Turn(queue, math.inf, math.inf, math.inf, True, None, told), self.offered
        )

    def attempted(
        self, cycle: Cycle, turn: Turn, demand: ResourceRequest, place: int, row: int | None
    ) -> None:
        if row is not None:
            self.takings.append(Taking(cycle.slots.table, row, dict(demand.ad)))
        if turn.queue is self.queue and demand.number == self.autocluster:
            reason = cycle.matcher.reason(turn) if row is None else None
            self.attempts.append(
                Attempt(copy.copy(turn), copy.copy(cycle.matcher.scan), cycle.slots.remaining, reason)
            )

    def turn_ended(self, cycle: Cycle, turn: Turn, stays: bool) -> None:
        if turn.queue is self.queue:
            self.turns.append(turn)

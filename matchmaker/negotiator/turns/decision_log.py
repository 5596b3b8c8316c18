"""Turning what the kernel has logged into matches and rejections, many turns' worth at a time."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, Final, TypeVar

import numpy as np
from numpy.typing import NDArray

from classad.columnar import run_bounds, to_mask
from matchmaker.negotiator.jobs import ScheddQueues
from matchmaker.negotiator.matching import Decisions, PslotMatch
from matchmaker.negotiator.results import Match, Rejection, RejectionReason
from matchmaker.negotiator.slots import Occupants, SlotPool
from matchmaker.negotiator.turns.kernel import MATCH, NONE, REASONS, REJECTION, Log

Record = TypeVar("Record", Match, PslotMatch, Rejection)

_CAUSES: Final = np.array([None, "priority", "rank"], object)
_REASON_TEXTS: Final = np.array([reason.value for reason in REASONS], object)


class DecisionLog:
    """The kernel's `Log`, which has room for every slot and for two rejections of every span."""

    def __init__(
        self,
        slots: SlotPool,
        occupants: Occupants,
        queues: ScheddQueues,
        limit_names: list[str],
        decisions: Decisions,
    ) -> None:
        self._slots, self._occupants, self._queues = slots, occupants, queues
        self._limit_names, self._decisions = limit_names, decisions
        self.arrays = Log(np.empty(slots.count, MATCH), np.empty(2 * len(queues.span_records), REJECTION))
        self._submitters = np.array([queue.name for queue in queues.all], object)
        self._schedds = np.array([queue.schedd.name for queue in queues.all], object)

    def decode(self, matches: int, rejections: int) -> None:
        """Add so many of the log's first entries to the cycle's decisions."""
        if matches:
            self._decode_matches(self.arrays.matches[:matches])
        if rejections:
            self._decode_rejections(self.arrays.rejections[:rejections])

    def _decode_matches(self, log: NDArray[np.void]) -> None:
        slots, order, rows, positions = self._slots, self._queues.order, log["slot"], log["job"]
        jobs: list[str | None] = [*order.jobs_at(positions)]
        for at in np.flatnonzero(positions == NONE).tolist():
            jobs[at] = None
        runs = run_bounds([log["request"]], len(log))
        occupants = self._occupants.occupants
        occupant = occupants.indices.take(rows)
        columns: list[Any] = [
            jobs,
            slots.names_of(rows),
            self._submitters.take(log["queue"]).tolist(),
            _CAUSES.take((occupant != NONE) * (1 + log["by_rank"])).tolist(),
            np.array([*occupants.strings, None], object).take(occupant).tolist(),
            np.array(order.jobs_at(log["request"].take(runs[:-1])), object).repeat(np.diff(runs)).tolist(),
            self._schedds.take(log["queue"]).tolist(),
            slots.weights.take(rows).tolist(),
            itertools.repeat(()),
            to_mask(slots.offline, slots.count).take(rows).tolist(),
            itertools.repeat(()),
        ]
        matches = _records(Match, columns)
        self._decisions.matches += matches

        may_refuse = to_mask(slots.may_refuse, slots.count).take(rows) & (positions != NONE)
        log = log[may_refuse]
        columns = [
            itertools.compress(matches, may_refuse.tolist()),
            log["slot"].tolist(),
            map(self._queues.all.__getitem__, log["queue"].tolist()),
            log["job"].tolist(),
            itertools.repeat({}),
            to_mask(slots.partitionable, slots.count).take(log["slot"]).tolist(),
        ]
        self._decisions.pslot_matches += _records(PslotMatch, columns)

    def _decode_rejections(self, log: NDArray[np.void]) -> None:
        reasons, full = _REASON_TEXTS.take(log["reason"]), set[str]()
        for at in np.flatnonzero(log["full_limit"] != NONE).tolist():
            full = {self._limit_names[log["full_limit"][at]], *(full if log["adds_to_last"][at] else ())}
            reasons[at] = RejectionReason.CONCURRENCY_LIMIT.text(full)
        columns = (reasons, self._schedds.take(log["queue"]), self._submitters.take(log["queue"]))
        jobs = self._queues.order.jobs_at(log["request"])
        self._decisions.rejections += _records(Rejection, [jobs, *(each.tolist() for each in columns)])


def _records(kind: type[Record], columns: list[Iterable[Any]]) -> list[Record]:
    """Make named tuples from a column for each field. This is three times as fast as calling the class."""
    return list(map(tuple.__new__, itertools.repeat(kind), zip(*columns, strict=False)))

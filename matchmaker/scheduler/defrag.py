"""The policy of condor_defrag: it drains a few machines at a time, so that jobs which need a whole one can start."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from random import Random
from typing import NamedTuple, Self

from classad.model import Expr, Literal, Logical
from classad.syntax import parse, unparse
from matchmaker.config import Config, lists_defrag
from matchmaker.machine import DRAIN_SCHEDULES, DrainRequest
from matchmaker.scheduler.model import (
    Ad,
    CancelDrain,
    DaemonEvent,
    DefragDue,
    Machine,
    PolicyEvaluator,
    Slot,
    StartDrain,
    Timers,
)

DEFRAG_REASONS = "^Defrag( [^ ]*)?$"
"""Matches the `DrainReason` of any condor_defrag. A real one ends in its host, which a snapshot need not name."""

_HOUR, _DAY = 3600, 86400
_ROUNDING_SLACK = 1e-5
_ONLINE_PSLOT = "PartitionableSlot && Offline =!= true"
_NO_AD = Ad()


class DrainingRate(NamedTuple):
    """A rate as whole machines: some at every poll, and more at the first poll of each hour and of each UTC day."""

    interval: int
    per_poll: int
    per_hour: int
    per_day: int

    @classmethod
    def of(cls, machines_per_hour: float, interval: int) -> Self:
        if interval > _HOUR:  # condor_defrag then takes the rate for 0
            return cls(interval, 0, 0, 0)
        exact = machines_per_hour / _HOUR * interval
        per_poll = math.floor(exact + _ROUNDING_SLACK)
        hourly_rest = (exact - per_poll) / interval * _HOUR
        per_hour = math.floor(hourly_rest + _ROUNDING_SLACK)
        return cls(interval, per_poll, per_hour, max(0, math.floor((hourly_rest - per_hour) * 24 + 0.5)))

    def machines_due(self, now: int, last_poll: int | None) -> int:
        """Return how many to drain at a poll. One that comes late in its hour or day gets only a part of those."""
        due = self.per_poll
        for period, count in ((_HOUR, self.per_hour), (_DAY, self.per_day)):
            if last_poll is not None and now // period != last_poll // period:
                part_left = (period - now % period + self.interval) / period
                due += min(count, math.floor(count * part_left + 0.5))
        return due


def runs_defrag(config: Config) -> bool:
    """Return whether the pool has a condor_defrag that polls."""
    return lists_defrag(config) and config.for_subsystem("DEFRAG").integer("DEFRAG_INTERVAL") > 0


def defrag_request(config: Config) -> DrainRequest:
    """Return what condor_defrag asks of each machine that it picks."""
    config = config.for_subsystem("DEFRAG")
    name = config.string("DEFRAG_DRAINING_SCHEDULE")
    schedule = next((schedule for schedule in DRAIN_SCHEDULES if schedule == name.lower()), None)
    if schedule is None:
        raise config.error("DEFRAG_DRAINING_SCHEDULE", f"must be graceful, quick or fast, not `{name}`")
    reason = f"Defrag {config.get('DEFRAG_NAME') or ''}".rstrip()
    start = config.expression("DEFRAG_DRAINING_START_EXPR")
    return DrainRequest(schedule, reason, start, resume_on_completion=True)


class Defrag:
    """Looks at the partitionable slots now and every `DEFRAG_INTERVAL`, and says which machines to drain.

    It counts and cancels only its own drains. `slots` and the `absent` machines are live views of the pool, and
    `seed` breaks ties of rank.
    """

    def __init__(
        self,
        config: Config,
        slots: Mapping[str, Slot],
        absent: Set[Machine],
        evaluator: PolicyEvaluator,
        timers: Timers[DaemonEvent],
        seed: int | None,
    ) -> None:
        config = config.for_subsystem("DEFRAG")
        self._evaluator = evaluator
        self._timers = timers
        self._random = Random(seed)
        self._slots = slots
        self._absent = absent
        self._pslots = [slot for slot in slots.values() if slot.partitionable]
        self._request = defrag_request(config)
        self._rate = DrainingRate.of(
            config.number("DEFRAG_DRAINING_MACHINES_PER_HOUR"), config.integer("DEFRAG_INTERVAL")
        )
        self._max_draining = config.integer("DEFRAG_MAX_CONCURRENT_DRAINING")
        self._max_whole = config.integer("DEFRAG_MAX_WHOLE_MACHINES")
        self._rank = config.expression("DEFRAG_RANK")

        own_reasons = (
            f"^{re.escape(self._request.reason)}(@.*)?$" if config.get("DEFRAG_NAME") else DEFRAG_REASONS
        )
        is_ours = f"(DrainReason is undefined || regexp({unparse(Literal(own_reasons))}, DrainReason))"
        whole = unparse(config.expression_or_default("DEFRAG_WHOLE_MACHINE_EXPR"))
        cancel = unparse(config.expression("DEFRAG_CANCEL_REQUIREMENTS") or Literal(False))
        requirements = unparse(config.expression("DEFRAG_REQUIREMENTS") or Literal(True))
        self._is_draining = parse(f"{_ONLINE_PSLOT} && Draining && {is_ours}")
        self._is_done = parse(f"{_ONLINE_PSLOT} && Draining && {is_ours} && ({cancel})")
        self._is_candidate = parse(f"{_ONLINE_PSLOT} && Draining =!= true && ({requirements})")
        # condor_defrag puts this one in no parentheses, so under `a || b` any slot with `a` makes a machine whole.
        self._is_whole = parse(f"{whole} && {_ONLINE_PSLOT} && {is_ours}")

        self._last_poll: int | None = None
        timers.set(self, evaluator.clock.now, DefragDue())

    def poll(self) -> Iterator[DaemonEvent]:
        """Cancel the drains that have done enough, and start those that are due.

        The limits decide only whether any start, so one poll may overshoot them.
        """
        now = self._evaluator.clock.now
        self._timers.set(self, now + self._rate.interval, DefragDue())
        due, self._last_poll = self._rate.machines_due(int(now), self._last_poll), int(now)
        draining = [slot for slot in self._pslots if slot.machine.drain is not None]
        done = self._machines_where(self._is_done, draining)
        chosen = self._choose(due, draining) if due else []
        yield from (CancelDrain(machine) for machine in done)
        yield from (StartDrain(machine, self._request) for machine in chosen)

    def _choose(self, count: int, draining: list[Slot]) -> list[Machine]:
        """Return the best machines to drain that are not whole already; none if a limit has been reached."""
        if 0 <= self._max_draining <= len(self._machines_where(self._is_draining, draining)):
            return []
        only_pslots = isinstance(self._is_whole, Logical) and self._is_whole.op == "&&"
        whole = self._machines_where(self._is_whole, self._pslots if only_pslots else self._slots.values())
        if 0 <= self._max_whole <= len(whole):
            return []
        evaluator = self._evaluator
        candidates = [
            slot
            for slot in self._present(self._pslots)
            if slot.machine not in whole and evaluator.holds(self._is_candidate, slot)
        ]
        self._random.shuffle(candidates)
        candidates.sort(key=lambda slot: -(evaluator.number(self._rank, _NO_AD, slot) or 0))
        return list(dict.fromkeys(slot.machine for slot in candidates))[:count]

    def _machines_where(self, condition: Expr, slots: Iterable[Slot]) -> dict[Machine, None]:
        """Return, as an ordered set, the machines of those slots for which the condition holds."""
        return dict.fromkeys(
            slot.machine for slot in self._present(slots) if self._evaluator.holds(condition, slot)
        )

    def _present(self, slots: Iterable[Slot]) -> Iterator[Slot]:
        return (slot for slot in slots if slot.machine not in self._absent)

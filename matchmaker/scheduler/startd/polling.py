"""Decides when each slot's policy is evaluated again.

A real startd polls every slot. Here one is polled only while its policy reads the clock, draws a number or looks at
other slots, and it sleeps through the polls at which the answer is sure to be the same.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Final

from matchmaker.scheduler.model import (
    DaemonEvent,
    PolicyEvaluator,
    PollDue,
    Slot,
    SlotPolicyApplied,
    SlotPolicyDue,
    SlotState,
    Timers,
    next_tick,
)
from matchmaker.scheduler.startd.slot_policy import SlotPolicy

_LATE_TIMER_SECONDS: Final = 0.25  # on a real clock, a timer never fires just on time
_POLLS_AFTER_VAIN_FORECAST: Final = 30
"""A forecast costs several polls, and one that fails tends to fail again."""


@dataclass(slots=True, eq=False)
class _Round:
    """The slots that are polled at each multiple of one interval."""

    interval: float
    members: int = 0
    awake: dict[Slot, None] = field(default_factory=dict)
    alarms: Timers[Slot] = field(default_factory=Timers)


@dataclass(slots=True)
class _Member:
    """A slot's place in a round. A lower `turn` is polled first, however long either slot has slept."""

    round: _Round
    turn: tuple[float, int]
    deadline: float = math.inf
    next_forecast: float = 0.0


class SlotPolls:
    """Sets the timers for the slots' policy. Slots are polled in the order in which timers of their own would fire.

    A slot has such a timer only for a deadline, such as the end of retirement, and for the poll at which it joins
    its round.
    """

    def __init__(self, policy: SlotPolicy, evaluator: PolicyEvaluator, timers: Timers[DaemonEvent]) -> None:
        self._policy = policy
        self._clock = evaluator.clock
        self._timers = timers
        self._rounds: dict[float, _Round] = {}
        self._members: dict[Slot, _Member] = {}
        self._serials = itertools.count()

    def schedule(self, applied: SlotPolicyApplied) -> None:
        """Arrange a slot's next evaluation, now that it has had one."""
        slot, deadline, needs_polling = applied
        if needs_polling:
            interval = self._policy.polling_interval(slot)
            tick = next_tick(self._clock.now, interval)
            if deadline >= tick and (member := self._place(slot, interval, tick)):
                member.deadline = deadline
                self._timers.cancel(slot)
                self.wake([slot])
                return
            deadline = min(deadline, tick)
        self._leave(slot)
        if deadline == math.inf:
            self._timers.cancel(slot)
        else:
            self._timers.set(slot, deadline, SlotPolicyDue(slot))

    def _place(self, slot: Slot, interval: float, tick: float) -> _Member | None:
        """Return a slot's place in the round that next comes at `tick`. One can join only at the time of a poll."""
        now, member = self._clock.now, self._members.get(slot)
        polls = self._rounds.get(interval) or self._rounds.setdefault(interval, _Round(interval))
        goes_first = self._timers.when(polls) <= now  # it is evaluated before all those that are about to be
        if member and member.round is polls and (not goes_first or member.turn[0] == -now):
            return member
        if now - (tick - interval) >= _LATE_TIMER_SECONDS:
            return None
        self._leave(slot)
        member = self._members[slot] = _Member(polls, (-now if goes_first else now, next(self._serials)))
        polls.members += 1
        if polls.members == 1:
            self._timers.set(polls, tick, PollDue(interval))
        return member

    def _leave(self, slot: Slot) -> None:
        if member := self._members.pop(slot, None):
            polls = member.round
            polls.awake.pop(slot, None)
            polls.alarms.cancel(slot)
            polls.members -= 1
            if not polls.members:
                self._timers.cancel(polls)

    def due(self, interval: float) -> Iterator[Slot]:
        """Yield in turn the slots of a round that are awake, or whose alarms have rung."""
        polls, now, members = self._rounds[interval], self._clock.now, self._members
        self._timers.set(polls, next_tick(now, interval), PollDue(interval))
        while (slot := polls.alarms.pop_due(now)) is not None:
            polls.awake[slot] = None
        for slot in sorted(polls.awake, key=lambda slot: members[slot].turn):
            if slot in polls.awake and members[slot].turn[0] != -now:
                yield slot

    def let_sleep(self, slot: Slot, polled_at: float) -> None:
        """Leave out the polls that would find the same as the one that has just left a slot as it was.

        The forecast is from when that poll began. On a real clock, a limit may have been reached since.
        """
        member, now = self._members.get(slot), self._clock.now
        # Drains and idle claims have limits that are in no expression.
        if member is None or slot.machine.drain is not None or slot.state is SlotState.CLAIMED_IDLE:
            return
        if now < member.next_forecast:
            return
        polls = member.round
        if (until := self._policy.steady_until(slot, polled_at)) <= now:
            member.next_forecast = now + _POLLS_AFTER_VAIN_FORECAST * polls.interval
        else:
            del polls.awake[slot]
            polls.alarms.set(slot, min(until, member.deadline - polls.interval), slot)

    def wake(self, slots: Iterable[Slot]) -> None:
        """Have these slots take part in their next polls, since their ads or their jobs' have changed."""
        for slot in slots if self._members else ():
            if member := self._members.get(slot):
                member.round.alarms.cancel(slot)
                member.round.awake[slot] = None

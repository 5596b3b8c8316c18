"""When a negotiation cycle runs, and how its matches become claims."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from classad.columnar import AdTable, Engine
from matchmaker.negotiator import Match, Negotiator
from matchmaker.scheduler.model.clock import next_tick
from matchmaker.scheduler.model.job import JobId
from matchmaker.scheduler.schedd.dedicated import Dedicated
from matchmaker.snapshot import Snapshot

if TYPE_CHECKING:
    from matchmaker.scheduler.core import Scheduler

_PRIORITY_FIGURES = ("Name", "Priority", "PriorityFactor", "Floor", "Ceiling")
_NONE = AdTable()
_SHORTEST_INTERVAL = 0.05


class Matchmaking:
    """Cycles run every `NEGOTIATOR_INTERVAL` while a job is idle, and never while none is."""

    def __init__(self, core: Scheduler, engine: Engine, cycle_delay: float | None) -> None:
        self._core, self._delay = core, cycle_delay
        self._negotiator = Negotiator(engine=engine, environment=core.probe.environment)
        self._interval = core.policy.config.number("NEGOTIATOR_INTERVAL", 60)
        if not self._interval >= _SHORTEST_INTERVAL:
            raise core.policy.config.error(
                "NEGOTIATOR_INTERVAL", f"must be at least {_SHORTEST_INTERVAL} seconds"
            )
        self._origin, self._last = core.clock.now, -math.inf
        self.dedicated = Dedicated(core)

    def hurry(self) -> None:
        """Something has changed that could let an idle job run."""
        core, now = self._core, self._core.clock.now
        if not (core.job_table.idle or self.dedicated.idle) or core.draining:
            return
        if self._delay is not None:
            when = max(now, self._last + self._delay)
        elif core.timers.when(self) < math.inf:
            return
        else:
            when = now if self._last < now == self._origin else next_tick(now, self._interval, self._origin)
        if when < core.timers.when(self):
            core.timers.set(self, when, self.cycle)

    def cycle(self) -> None:
        core = self._core
        if core.draining:
            return
        self._last = now = core.clock.now
        self.dedicated.schedule(acquire=True)
        if core.job_table.idle and core.slots and (core.cycle_listeners or self._could_match()):
            result = self._negotiator.cycle(self._snapshot())
            waiting = len(core.job_table.idle)
            for match in (*result.matches, *result.leftover_matches):
                self._claim(match)
            if len(core.job_table.idle) < waiting:
                self.hurry()  # a schedd asks for only so many slots in one cycle
            for listener in core.cycle_listeners:
                listener(result)
        if core.job_table.idle or self.dedicated.idle or core.schedd.matched:
            when = min(core.timers.when(self), next_tick(now, self._interval, self._origin))
            core.timers.set(self, when, self.cycle)

    def _could_match(self) -> bool:
        """A full pool without preemption has nothing to give. Only a listener would want to hear why."""
        return self._core.policy.preemption or any(slot.claim is None for slot in self._core.slots.values())

    def _snapshot(self) -> Snapshot:
        core = self._core
        if core.policy.pslot_preemption:
            for slot in core.slots.values():
                if slot.partitionable:
                    slot.list_children(core.probe.environment)
                    core.touch(slot)
        ads = core.accountant.ads()
        figures = {name: [ad[name] for ad in ads] for name in _PRIORITY_FIGURES}
        priorities = AdTable.from_columns(figures)
        slots, jobs, now = (
            core.slot_table.table(),
            core.job_table.table(),
            int(core.clock.now),
        )
        return Snapshot(slots, jobs, priorities, core.config, now, _NONE, _NONE)

    def _claim(self, match: Match) -> None:
        core = self._core
        if match.job is None or (slot := core.slots.get(match.slot)) is None:
            return
        job = core.jobs[JobId.parse(match.job)]
        if job.id in core.job_table.idle:
            victims = [slot.children[name] for name in match.dslots if name in slot.children]
            core.schedd.claim(slot, job, match.submitter, victims)

"""Takes a machine through a drain: from the request, until it is cancelled or the machine resumes."""

from __future__ import annotations

from matchmaker.machine import DrainRequest, StartdConfigs
from matchmaker.scheduler.model import (
    DRAINED_STATES,
    DaemonEvent,
    Drain,
    DrainDue,
    Machine,
    PolicyEvaluator,
    Slot,
    SlotFreed,
    SlotState,
    SlotTrigger,
    Timers,
)
from matchmaker.scheduler.startd.drain_attributes import advertise_drain
from matchmaker.scheduler.startd.startd import Startd


class Drainer:
    """Sets and lifts `Machine.drain`. What that means for each slot and its claim is for the `Startd` to say."""

    def __init__(
        self, startd: Startd, startds: StartdConfigs, evaluator: PolicyEvaluator, timers: Timers[DaemonEvent]
    ) -> None:
        self._startd = startd
        self._clock = evaluator.clock
        self._timers = timers
        # These are read now, so that a mistake in one stops the scheduler from starting and not in mid-run.
        self._default_starts = {
            config: config.expression("DEFAULT_DRAINING_START_EXPR") for config in startds.distinct()
        }

    def start(self, machine: Machine, request: DrainRequest) -> list[DaemonEvent]:
        """Begin a drain, unless the machine is in one already."""
        if machine.drain is not None:
            return []
        machine.drain_history.last_id += 1
        machine.drain_history.last_start = int(self._clock.now)
        config = next(iter(machine.slots.values())).config.config
        start = request.start or self._default_starts[config]
        return self.carry_on(
            machine, Drain(request._replace(start=start if request.schedule == "graceful" else None))
        )

    def show_history(self, machine: Machine) -> None:
        """Have the slots of a machine that drained under an earlier scheduler say when that was."""
        if machine.drain_history.last_start:
            for slot in machine.slots.values():
                advertise_drain(slot)

    def carry_on(self, machine: Machine, drain: Drain) -> list[DaemonEvent]:
        """Put a drain into effect, which may have begun before the scheduler did."""
        startd, slots = self._startd, list(machine.slots.values())
        machine.drain, drain.has_first_jobs = drain, bool(_first_jobs(machine))
        machine.drain_history.last_start = machine.drain_history.last_start or int(self._clock.now)
        for slot in slots:
            advertise_drain(slot)  # first, since a retirement time may depend on it
        self._follow_retirement(machine, drain)
        events = []
        for slot in slots:
            if slot.claim is not None and (slot.task is None or drain.request.schedule == "fast"):
                events += startd.vacate(slot, drain.vacate_reason(), fast=True)
            else:
                events += startd.apply_policy(slot)
        return events + self.advance(machine)

    def cancel(self, machine: Machine) -> list[DaemonEvent]:
        """Have the machine take jobs again. Jobs that were only retiring go on, if the drain was graceful."""
        drain, history, now = machine.drain, machine.drain_history, self._clock.now
        if drain is None:
            return []
        machine.drain, history.last_stop = None, int(now)
        history.count_unclaimed(0, now)
        events: list[DaemonEvent] = []
        for slot in list(machine.slots.values()):
            advertise_drain(slot)
            if slot.claim is not None and drain.request.schedule != "graceful":
                slot.claim.vacate_reason = slot.claim.vacate_reason or drain.vacate_reason()
            if slot.state in DRAINED_STATES:
                slot.transition(SlotTrigger.DRAIN_STOPPED, now)
                events.append(SlotFreed(slot))
            events += self._startd.apply_policy(slot)
        return events

    def slot_changed(self, machine: Machine) -> None:
        """If the machine drains, have `advance` called, once for all that happens to it at this moment."""
        if machine.drain is not None:
            self._timers.set(machine, self._clock.now, DrainDue(machine))

    def advance(self, machine: Machine) -> list[DaemonEvent]:
        """Follow the first jobs' retirement, close the machine when they have gone, and notice when it is empty."""
        drain, now, slots = machine.drain, self._clock.now, list(machine.slots.values())
        if drain is None:
            return []
        unclaimed = [slot for slot in slots if slot.claim is None]
        machine.drain_history.count_unclaimed(sum(slot.number("Cpus", 1) for slot in unclaimed), now)
        is_empty = len(unclaimed) == len(slots)
        if is_empty and drain.request.resume_on_completion:
            return self.cancel(machine)

        idle = [slot for slot in slots if slot.state is SlotState.CLAIMED_IDLE]
        concerned = slots if self._follow_retirement(machine, drain) else idle
        if drain.has_first_jobs and not _first_jobs(machine):
            drain.has_first_jobs, drain.is_closed, concerned = False, True, slots
            for slot in slots:
                advertise_drain(slot)
        for slot in slots:
            if is_empty and slot.state is SlotState.DRAINING:
                slot.transition(SlotTrigger.DRAIN_COMPLETED, now)
                concerned = slots
        return [event for slot in concerned for event in self._startd.apply_policy(slot)]

    def _follow_retirement(self, machine: Machine, drain: Drain) -> bool:
        """Work out how long a graceful drain waits for its first jobs, and return whether that has changed."""
        if drain.request.schedule != "graceful":
            return False
        ends = suspended = 0.0
        for slot in _first_jobs(machine):
            retirement = self._startd.retirement_time(slot)
            if slot.suspended_at is None:
                ends = max(ends, slot.number("JobRunOrigin") + retirement)
            else:
                suspended = max(suspended, retirement - slot.run_time(self._clock.now))
        has_changed = (ends, suspended) != (drain.retirement_ends, drain.suspended_retirement)
        drain.retirement_ends, drain.suspended_retirement = ends, suspended
        return has_changed


def _first_jobs(machine: Machine) -> list[Slot]:
    """Return the slots that run a job which they did not take during a drain."""
    return [slot for slot in machine.slots.values() if slot.job and not slot.accepted_while_draining]

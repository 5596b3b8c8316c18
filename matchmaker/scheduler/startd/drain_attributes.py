"""What slots advertise about draining: the drain in progress, the totals so far, and what another would cost."""

from __future__ import annotations

from collections.abc import Iterable

from classad.columnar import AdTable
from matchmaker.machine import DRAINING_ESTIMATES, RunningJob, draining_estimates
from matchmaker.scheduler.model import Ad, DrainHistory, Machine, PolicyEvaluator, Slot
from matchmaker.scheduler.startd.initial_slots import MachineAttributes

_TOTALS = ("TotalMachineDrainingBadput", "TotalMachineDrainingUnclaimedTime")


def advertise_drain(slot: Slot) -> None:
    """Have a slot show its machine's drain, or that the last one is over."""
    drain, history = slot.machine.drain, slot.machine.drain_history
    slot.set(LastDrainStartTime=history.last_start)
    if history.last_stop:
        slot.set(LastDrainStopTime=history.last_stop)
    if drain is None:
        slot.delete("Draining", "DrainingRequestId", "DrainReason")
    else:
        slot.set(Draining=True, DrainingRequestId=str(history.last_id), DrainReason=drain.request.reason)
    if drain is None or drain.request.start is None:
        slot.own.pop("start", None)
    else:
        slot.put("Start", drain.request.start)
    slot.update_requirements()


def recall_drains(ads: AdTable, slots: Iterable[Slot], now: int) -> None:
    """Give each machine the history that its first ad tells of. `slots` are the rows of `ads`, in order."""
    first_rows: dict[Machine, int] = {}
    for row, slot in enumerate(slots):
        first_rows.setdefault(slot.machine, row)
    for machine, row in first_rows.items():
        ad = Ad(None, ads.row(row))
        request_id = ad.text("DrainingRequestId")
        machine.drain_history = DrainHistory(
            last_id=int(request_id) if request_id.isdecimal() and len(request_id) < 19 else 0,
            last_start=ad.integer("LastDrainStartTime"),
            last_stop=ad.integer("LastDrainStopTime"),
            badput=ad.number("TotalMachineDrainingBadput"),
            unclaimed_time=ad.number("TotalMachineDrainingUnclaimedTime"),
            last_job_end=min(now, ad.integer("ExpectedMachineQuickDrainingCompletion", now)),
        )


def draining_costs(
    jobs: Iterable[tuple[Ad, float]], history: DrainHistory, evaluator: PolicyEvaluator
) -> dict[str, int]:
    """Return a machine's estimates, and those of its totals that are not 0.

    `jobs` has the ad of each slot that runs one, with that job's vacate time.
    """
    now = evaluator.clock.now
    running = [
        RunningJob(
            slot.number("Cpus", 1),
            evaluator.number(slot.get("totaljobruntime"), slot) or 0,
            _retirement_left(slot, evaluator),
            vacate_time,
        )
        for slot, vacate_time in jobs
    ]
    totals = zip(_TOTALS, (int(history.badput), int(history.unclaimed_time_at(now))), strict=True)
    return draining_estimates(running, now, history.last_job_end) | {name: n for name, n in totals if n}


def advertised_vacate_time(slot: Slot, evaluator: PolicyEvaluator) -> float:
    """Return the time to vacate that the slot's job would get now, or 0 if it has no job."""
    return 0 if slot.job is None else slot.vacate_time(slot.job, evaluator, _retirement_left(slot, evaluator))


def _retirement_left(slot: Ad, evaluator: PolicyEvaluator) -> float:
    return evaluator.number(slot.get("retirementtimeremaining"), slot) or 0


class DrainingCosts:
    """Works out `draining_costs` only when one is read."""

    def __init__(self, evaluator: PolicyEvaluator) -> None:
        self._evaluator = evaluator
        self._is_reading = False
        self.attributes = MachineAttributes((*DRAINING_ESTIMATES, *_TOTALS), self._read)

    def _read(self, asking: Slot) -> dict[str, int]:
        if self._is_reading:  # a job's vacate time may itself refer to an estimate
            return {}
        machine, evaluator, self._is_reading = asking.machine, self._evaluator, True
        try:
            jobs = [
                (slot, advertised_vacate_time(slot, evaluator)) for slot in machine.slots.values() if slot.job
            ]
            return draining_costs(jobs, machine.drain_history, evaluator)
        finally:
            self._is_reading = False

"""What a slot's policy says should happen to it next. Nothing here changes a slot."""

from __future__ import annotations

from classad.model import Expr
from classad.syntax import unparse
from matchmaker.config import Config
from matchmaker.machine import retirement_time
from matchmaker.scheduler.model.ad import Ad, as_number
from matchmaker.scheduler.model.clock import PolicyEvaluator
from matchmaker.scheduler.model.job import VANILLA, Cause, HoldCode, Job
from matchmaker.scheduler.model.slot import Phase, Slot, Stop

# The knob, its attribute in a slot ad, and its value if neither is there.
_TESTS = {
    "IS_OWNER": ("IsOwner", False),
    **{knob: (knob, False) for knob in ("PREEMPT", "SUSPEND", "WANT_SUSPEND", "KILL", "WANT_HOLD")},
    **{knob: (knob, True) for knob in ("CONTINUE", "WANT_VACATE")},
}
KNOB_ATTRIBUTES = {
    **{knob: attribute for knob, (attribute, _) in _TESTS.items()},
    "MAXJOBRETIREMENTTIME": "MaxJobRetirementTime",
    "MachineMaxVacateTime": "MachineMaxVacateTime",
    "WANT_HOLD_REASON": "WANT_HOLD_REASON",
    "WANT_HOLD_SUBCODE": "WANT_HOLD_SUBCODE",
}
_KEYS = {knob: attribute.lower() for knob, attribute in KNOB_ATTRIBUTES.items()}
_BY_UNIVERSE = ("PREEMPT", "SUSPEND", "WANT_SUSPEND", "KILL", "CONTINUE", "WANT_VACATE")


class SlotPolicy:
    """An expression in the slot's ad wins over the config's."""

    def __init__(self, config: Config, probe: PolicyEvaluator) -> None:
        self._probe = probe
        config = config.for_subsystem("STARTD")
        self._knobs = {knob: config.expression(knob) for knob in KNOB_ATTRIBUTES}
        self._vanilla = {knob: config.expression(knob + "_VANILLA") for knob in _BY_UNIVERSE}
        self.polling = max(0.05, config.number("POLLING_INTERVAL", 5))
        self.idle_polling = max(0.05, config.number("UPDATE_INTERVAL", 300))
        self.work_life = config.number("CLAIM_WORKLIFE", 1200)
        self.job_attributes = [
            *config.strings("STARTD_JOB_ATTRS"),
            *config.strings("SYSTEM_STARTD_JOB_ATTRS"),
        ]

    def expression(self, knob: str, slot: Ad) -> Expr | None:
        return slot.get(_KEYS[knob]) or self._knobs[knob]

    def says(self, knob: str, slot: Slot) -> bool:
        job, variant = slot.job, self._vanilla.get(knob)
        if variant is not None and job is not None and job.universe == VANILLA:
            answer = self._probe.number(variant, slot, job)
            if answer is not None:
                return bool(answer)
        tree = self.expression(knob, slot)
        return _TESTS[knob][1] if tree is None else self._probe.holds(tree, slot, job)

    def rank(self, slot: Ad, job: Ad) -> float:
        return float(self._probe.number(slot.get("rank"), slot, job) or 0)

    def retirement(self, slot: Slot, job: Job) -> float:
        granted = self.expression("MAXJOBRETIREMENTTIME", slot)
        return retirement_time(granted, slot, job, self._probe.environment)

    def vacate_limit(self, slot: Slot, job: Job) -> float:
        limit = self._probe.number(self.expression("MachineMaxVacateTime", slot), slot, job)
        return 600 if limit is None else max(0, limit)

    def vacate_time(self, slot: Slot, job: Job, remainder: float = 0) -> float:
        """From the soft kill to the hard one. What is left of the retirement time may stretch it."""
        asked = self._probe.number(job.get("jobmaxvacatetime") or job.get("killsigtimeout"), job, slot)
        return slot.vacate_limit if asked is None else max(0, min(asked, max(slot.vacate_limit, remainder)))

    def preempts(self, slot: Slot) -> bool:
        if slot.phase is not Phase.SUSPENDED and self.says("WANT_SUSPEND", slot):
            return False
        return self.says("PREEMPT", slot)

    def preemption(self, slot: Slot) -> Stop:
        """For a slot whose `PREEMPT` is true."""
        tree = self.expression("PREEMPT", slot)
        details = {"preempt": "" if tree is None else unparse(tree)}
        return Stop(Cause.PREEMPT, "The slot's PREEMPT expression became true", details)

    def with_hold(self, stop: Stop, slot: Slot) -> Stop:
        if stop.cause is not Cause.PREEMPT or not self.says("WANT_HOLD", slot):
            return stop
        reason, subcode = (
            self._probe.value(self.expression(knob, slot), slot, slot.job)
            for knob in ("WANT_HOLD_REASON", "WANT_HOLD_SUBCODE")
        )
        return stop._replace(
            reason=reason if type(reason) is str and reason else "The slot's WANT_HOLD expression was true",
            hold=HoldCode.StartdHeldJob,
            subcode=int(as_number(subcode) or 0),
        )

"""Evaluates the startd's policy expressions for a slot. Nothing here changes a slot."""

from __future__ import annotations

from classad.model import Expr
from classad.syntax import unparse
from matchmaker.config import KNOBS, SLOT_ATTRIBUTES, Config, startd_job_attrs
from matchmaker.machine import StartdConfigs, retirement_time
from matchmaker.scheduler.model import (
    VANILLA,
    HoldCode,
    Job,
    PolicyEvaluator,
    Slot,
    SlotState,
    VacateCode,
    VacateReason,
)

_KNOBS_WITH_DEFAULTS = """IS_OWNER PREEMPT WANT_SUSPEND SUSPEND CONTINUE WANT_VACATE KILL WANT_HOLD
    MAXJOBRETIREMENTTIME MACHINEMAXVACATETIME""".split()
_OPTIONAL_KNOBS = ("WANT_HOLD_REASON", "WANT_HOLD_SUBCODE")
_ATTRIBUTE_KEYS = {knob: attribute.lower() for knob, attribute in SLOT_ATTRIBUTES.items()}
_HAVE_VANILLA_VARIANT = [
    knob.name.removesuffix("_VANILLA") for knob in KNOBS if knob.ads and knob.name.endswith("_VANILLA")
]


class SlotPolicy:
    """The policy of a pool's slots. An expression in a slot's own ad wins over the config's.

    Knobs are named in upper case, and evaluated with the slot as `MY` and its job as `TARGET`.
    """

    def __init__(self, startds: StartdConfigs, evaluator: PolicyEvaluator) -> None:
        config = startds.distinct()[0]
        self._evaluator = evaluator
        self._expressions = {
            **{knob: config.expression_or_default(knob) for knob in _KNOBS_WITH_DEFAULTS},
            **{knob: config.expression(knob) for knob in _OPTIONAL_KNOBS},
        }
        self._default_vacate_time = Config().integer("MACHINEMAXVACATETIME")
        self._vanilla_variants = {
            knob: config.expression(f"{knob}_VANILLA") for knob in _HAVE_VANILLA_VARIANT
        }
        self._polling_interval = config.number("POLLING_INTERVAL")
        self._update_interval = config.number("UPDATE_INTERVAL")
        self._claim_work_life = config.number("CLAIM_WORKLIFE")
        self._job_attributes = startd_job_attrs(config)

    def polling_interval(self, slot: Slot) -> float:
        """Return the seconds between two evaluations of the slot's policy."""
        return self._update_interval if slot.claim is None else self._polling_interval

    def claim_work_life(self, slot: Slot) -> float:
        """Return the age past which a claim starts no further job. A negative one is no limit."""
        return self._claim_work_life

    def job_attributes(self, slot: Slot) -> list[str]:
        """Return the attributes that the slot copies from its job."""
        return self._job_attributes

    def expression(self, knob: str, slot: Slot) -> Expr | None:
        """Return the expression that the knob has for this slot."""
        return slot.get(_ATTRIBUTE_KEYS[knob]) or self._expressions[knob]

    def is_true(self, knob: str, slot: Slot) -> bool:
        """Evaluate a knob such as `PREEMPT`. For a vanilla job its `_VANILLA` variant wins, if that has a value."""
        job, variant = slot.job, self._vanilla_variants.get(knob)
        if variant is not None and job is not None and job.universe == VANILLA:
            answer = self._evaluator.number(variant, slot, job)
            if answer is not None:
                return bool(answer)
        return self._evaluator.holds(self.expression(knob, slot), slot, job)

    def retirement_time(self, slot: Slot, job: Job) -> float:
        """Return how long the job may run, counted from its start, before the slot can evict it."""
        granted = self.expression("MAXJOBRETIREMENTTIME", slot)
        return retirement_time(granted, slot, job, self._evaluator.environment)

    def max_vacate_time(self, slot: Slot, job: Job) -> float:
        """Return the slot's `MachineMaxVacateTime` for the job, or HTCondor's default if that is no number."""
        limit = self._evaluator.number(self.expression("MACHINEMAXVACATETIME", slot), slot, job)
        return self._default_vacate_time if limit is None else max(0, limit)

    def preemption(self, slot: Slot) -> VacateReason | None:
        """Return the reason to give if `PREEMPT` fires. While `WANT_SUSPEND` holds, a job is suspended first."""
        if slot.state is not SlotState.SUSPENDED and self.is_true("WANT_SUSPEND", slot):
            return None
        if not self.is_true("PREEMPT", slot):
            return None
        tree = self.expression("PREEMPT", slot)
        details = {"preempt": "" if tree is None else unparse(tree)}
        return VacateReason(VacateCode.PREEMPT, "The slot's PREEMPT expression became true", details)

    def with_hold(self, reason: VacateReason, slot: Slot) -> VacateReason:
        """Turn an eviction by `PREEMPT` into a hold if `WANT_HOLD` is true. Return any other reason as it is."""
        if reason.code is not VacateCode.PREEMPT or not self.is_true("WANT_HOLD", slot):
            return reason
        text = self._evaluator.value(self.expression("WANT_HOLD_REASON", slot), slot, slot.job)
        subcode = self._evaluator.number(self.expression("WANT_HOLD_SUBCODE", slot), slot, slot.job)
        return reason._replace(
            text=text if type(text) is str and text else "The slot's WANT_HOLD expression was true",
            hold_code=HoldCode.StartdHeldJob,
            hold_subcode=int(subcode or 0),
        )

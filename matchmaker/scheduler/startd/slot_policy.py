"""Evaluates the startd's policy expressions for a slot. Nothing here changes a slot."""

from __future__ import annotations

import math
from typing import NamedTuple

from classad.interpreter import steady_until
from classad.model import Expr, Literal
from classad.syntax import unparse
from matchmaker.config import KNOBS, SLOT_ATTRIBUTES, Config, startd_job_attrs
from matchmaker.machine import SlotConfig, StartdConfigs, retirement_time
from matchmaker.scheduler.model import (
    VANILLA,
    Ad,
    HoldCode,
    Job,
    PolicyEvaluator,
    Slot,
    SlotState,
    VacateCode,
    VacateReason,
)

_KNOBS_WITH_DEFAULTS = """IS_OWNER PREEMPT WANT_SUSPEND SUSPEND CONTINUE WANT_VACATE KILL WANT_HOLD
    MAXJOBRETIREMENTTIME MACHINEMAXVACATETIME CLAIM_WORKLIFE""".split()
_OPTIONAL_KNOBS = ("WANT_HOLD_REASON", "WANT_HOLD_SUBCODE")
_ATTRIBUTE_KEYS = {knob: attribute.lower() for knob, attribute in SLOT_ATTRIBUTES.items()}
_VANILLA_KEYS = {
    knob.name.removesuffix("_VANILLA"): knob.name.lower()
    for knob in KNOBS
    if knob.ads and knob.daemon == "STARTD" and knob.name.endswith("_VANILLA")
}
_POLLED_IF_FREE = [_ATTRIBUTE_KEYS["IS_OWNER"]]
_POLLED_IF_BUSY = [
    key
    for knob in ("WANT_SUSPEND", "PREEMPT", "SUSPEND", "CONTINUE", "KILL", "MAXJOBRETIREMENTTIME")
    for key in (_ATTRIBUTE_KEYS[knob], _VANILLA_KEYS.get(knob))
    if key is not None
]
_POLLED_IN_JOB = ["maxjobretirementtime", "jobmaxvacatetime", "killsigtimeout"]


def policy_attributes(config: SlotConfig) -> dict[str, Expr]:
    """Return the policy that a startd keeps in its own copy of a slot's ad, by lower-case attribute."""
    trees = {
        _ATTRIBUTE_KEYS[knob]: config.expression(knob) for knob in (*_KNOBS_WITH_DEFAULTS, *_OPTIONAL_KNOBS)
    }
    trees |= {key: config.expression(key) for key in _VANILLA_KEYS.values()}
    defaults = {
        _ATTRIBUTE_KEYS[knob]: config.config.expression_or_default(knob) for knob in _KNOBS_WITH_DEFAULTS
    }
    return defaults | {key: tree for key, tree in trees.items() if tree is not None}


def _forecasts(keys: list[str], my: Ad, target: Ad | None, now: int) -> list[float]:
    """Return when each of these attributes that is an expression could first change its value."""
    trees = [tree for tree in map(my.get, keys) if tree is not None and type(tree) is not Literal]
    return [steady_until(tree, my, target, now) for tree in trees]


class _StartdSettings(NamedTuple):
    """The knobs that are the same for all the slots of a startd."""

    polling_interval: float
    update_interval: float
    job_attributes: dict[str, str]
    draining_activation_delay: float


class SlotPolicy:
    """The policy of a pool's slots. It is in their ads, which have their configs' where they advertised none.

    Knobs are named in upper case, and evaluated with the slot as `MY` and its job as `TARGET`.
    """

    def __init__(self, startds: StartdConfigs, evaluator: PolicyEvaluator) -> None:
        self._evaluator = evaluator
        self._default_vacate_time = Config().integer("MACHINEMAXVACATETIME")
        self._settings = {
            config: _StartdSettings(
                config.number("POLLING_INTERVAL"),
                config.number("UPDATE_INTERVAL"),
                {name.lower(): name for name in startd_job_attrs(config)},
                config.number("MAX_DRAINING_ACTIVATION_DELAY"),
            )
            for config in startds.distinct()
        }

    def polling_interval(self, slot: Slot) -> float:
        """Return the seconds between two evaluations of the slot's policy."""
        settings = self._settings[slot.config.config]
        return settings.update_interval if slot.claim is None else settings.polling_interval

    def claim_work_life(self, slot: Slot) -> float:
        """Return the age past which a claim starts no further job. A negative one is no limit."""
        # It is evaluated without the job.
        seconds = self._evaluator.number(self.expression("CLAIM_WORKLIFE", slot), slot)
        return -1 if seconds is None else seconds

    def draining_activation_delay(self, slot: Slot) -> float:
        """Return the age up to which a claim may start jobs while its machine drains."""
        return self._settings[slot.config.config].draining_activation_delay

    def job_attributes(self, slot: Slot) -> dict[str, str]:
        """Return the attributes that the slot copies from its job, by lower-case name."""
        return self._settings[slot.config.config].job_attributes

    def expression(self, knob: str, slot: Slot) -> Expr | None:
        """Return the expression that the knob has for this slot."""
        return slot.get(_ATTRIBUTE_KEYS[knob])

    def is_true(self, knob: str, slot: Slot) -> bool:
        """Evaluate a knob such as `PREEMPT`. For a vanilla job its `_VANILLA` variant wins, if that has a value."""
        job = slot.job
        if job is not None and (key := _VANILLA_KEYS.get(knob)) and (variant := slot.get(key)):
            answer = self._evaluator.number(variant, slot, job) if job.universe == VANILLA else None
            if answer is not None:
                return bool(answer)
        return self._evaluator.holds(slot.get(_ATTRIBUTE_KEYS[knob]), slot, job)

    def retirement_time(self, slot: Slot, job: Job) -> float:
        """Return how long the job may run, counted from its start, before the slot can evict it."""
        granted = self.expression("MAXJOBRETIREMENTTIME", slot)
        return retirement_time(granted, slot, job, self._evaluator.environment)

    def max_vacate_time(self, slot: Slot, job: Job) -> float:
        """Return the slot's `MachineMaxVacateTime` for the job, or HTCondor's default if that is no number."""
        limit = self._evaluator.number(self.expression("MACHINEMAXVACATETIME", slot), slot, job)
        return self._default_vacate_time if limit is None else max(0, limit)

    def steady_until(self, slot: Slot, since: float) -> float:
        """Return when an expression that is polled for this slot could first change, if its ad and its job's do not."""
        job, evaluator = slot.job, self._evaluator
        now, evaluator.needs_polling = int(since), False
        forecasts = _forecasts(_POLLED_IF_FREE if job is None else _POLLED_IF_BUSY, slot, job, now)
        if job is not None:
            forecasts += _forecasts(_POLLED_IN_JOB, job, slot, now)
        return now if evaluator.needs_polling else min(forecasts, default=math.inf)  # it read other slots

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

"""Confirming a preemption: a model becomes a pool of one or two slots, and the real negotiator runs a cycle on it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from classad import ExprTree, InputError
from classad.model import UNDEFINED
from matchmaker.config import Config
from matchmaker.lint.analysis import (
    NEGOTIATOR_ONLY,
    NOW,
    RUN_TIME,
    STANDARD_JOB_ATTRS,
    STANDARD_SLOT_ATTRS,
    Model,
    attribute_name,
    coerce_to_number,
    evaluate_in,
    rename_ad,
    typical_value,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts.preemption import retirement_formula
from matchmaker.lint.knob_usage import NEGOTIATOR_RANK_KNOBS, SWITCH_KNOBS
from matchmaker.lint.knob_value import KnobValue

if TYPE_CHECKING:
    from matchmaker.negotiator import Match

_Ad: TypeAlias = dict[str, Any]

_NEGOTIATOR_KNOBS: Final = ("PREEMPTION_REQUIREMENTS", *NEGOTIATOR_RANK_KNOBS, *SWITCH_KNOBS)
_IDLE: Final = 1
_RUNNING: Final = 2


def replay(context: LintContext, model: Model, *, with_idle_slot: bool = False) -> Match | None:
    """Return the match that the negotiator gives a model's new job while its `running` job holds the slot."""
    # Most configs need no replay, and these load NumPy.
    from matchmaker.negotiator import negotiate
    from matchmaker.snapshot import Snapshot

    running_job, new_job = _job_ad(model, "running", cluster=1), _job_ad(model, "job", cluster=2)
    busy_slot = _busy_slot_ad(context, model, running_job)
    slots = [busy_slot, _idle_slot_ad(context, model)] if with_idle_slot else [busy_slot]
    jobs = [
        running_job | {"jobstatus": _RUNNING, "remotehost": busy_slot["name"]},
        new_job | {"jobstatus": _IDLE},
    ]
    priorities = [
        _priority_ad(running_job, _value(model, "slot.remoteuserprio")),
        _priority_ad(new_job, _value(model, "job.submitteruserprio")),
    ]
    usable = (
        knob for knob in map(context.knob, _NEGOTIATOR_KNOBS) if knob.is_determined and not knob.parse_error
    )
    snapshot = Snapshot(slots, jobs, priorities, config_with_only(context, usable), NOW)
    try:
        return next(iter(negotiate(snapshot, engine="reference").matches), None)
    except InputError:  # a knob that stops the negotiator has a finding of its own
        return None


def config_with_only(context: LintContext, values: Iterable[KnobValue]) -> Config:
    """Return a config that sets these knobs to their expanded values, and nothing else."""
    return Config(context.configs["NEGOTIATOR"].version).with_values(
        {knob.name: knob.source for knob in values}
    )


def _value(model: Model, variable: str) -> Any:
    return model.get(variable, typical_value(variable))


def _attributes(model: Model, ad: str, standard_names: Iterable[str]) -> _Ad:
    """Return one ad of a model, filled up with typical values, without what the negotiator inserts itself."""
    values = {name: typical_value(f"{ad}.{name}") for name in standard_names}
    values |= {attribute_name(each): value for each, value in model.items() if each.startswith(f"{ad}.")}
    return {
        name: value
        for name, value in values.items()
        if value is not UNDEFINED and not NEGOTIATOR_ONLY.fullmatch(name)
    }


def _job_ad(model: Model, ad: str, cluster: int) -> _Ad:
    job = _attributes(model, ad, STANDARD_JOB_ATTRS)
    if f"{ad}.user" not in model:
        job["user"] = f"{job['owner']}@pool"
    return job | {"clusterid": cluster, "procid": 0, "requirements": True, "rank": 0.0, "maxhosts": 1}


def _priority_ad(job: _Ad, priority: float) -> _Ad:
    return {"Name": job["user"], "Priority": float(priority), "PriorityFactor": 1.0}


def _slot_ad(context: LintContext, model: Model, ad: str) -> _Ad:
    slot: _Ad = {"start": True, "rank": 0.0, "currentrank": 0.0, "requirements": ExprTree("START")}
    for knob in (*context.startd_attrs.values(), context.knob("START"), context.knob("RANK")):
        if knob.is_determined and knob.tree:
            slot[knob.name.lower()] = ExprTree(knob.tree)
    return slot | _attributes(model, ad, STANDARD_SLOT_ATTRS)


def _busy_slot_ad(context: LintContext, model: Model, job: _Ad) -> _Ad:
    run_time = _value(model, RUN_TIME)
    rank = coerce_to_number(rename_ad(context.effective_formula_or("RANK", 0), "job", "running"))
    return {
        **{name: job[name] for name in context.startd_job_attrs if name in job},
        **_slot_ad(context, model, "slot"),
        **dict.fromkeys(("jobstart", "enteredcurrentstate", "enteredcurrentactivity"), NOW - run_time),
        **dict.fromkeys(("remoteuser", "remoteowner"), job["user"]),
        "totalclaimruntime": run_time,
        "currentrank": float(evaluate_in(rank, model)),
        "retirementtimeremaining": max(0, evaluate_in(retirement_formula(context), model) - run_time),
    }


def _idle_slot_ad(context: LintContext, model: Model) -> _Ad:
    unclaimed = {
        name: value
        for name, value in _slot_ad(context, model, "idle").items()
        if name not in STANDARD_SLOT_ATTRS or not STANDARD_SLOT_ATTRS[name].claimed_only
    }
    return unclaimed | {"name": "slot1@idle", "state": "Unclaimed", "activity": "Idle"}

"""Putting a witness before our negotiator, as a pool of one or two slots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final

from classad import ExprTree, InputError
from classad.model import UNDEFINED, Expr
from matchmaker.config import Config
from matchmaker.lint import knobs
from matchmaker.lint.analysis.attributes import JOB, NEGOTIATOR_ONLY, NOW, SLOT
from matchmaker.lint.analysis.formulas import formula, moved, while_busy, while_idle
from matchmaker.lint.analysis.search import RUN_TIME, World, usual, value_in
from matchmaker.lint.context import Knob, Pool

if TYPE_CHECKING:
    from matchmaker.negotiator import Match

FOR_EVER: Final = 10 * 365 * 86400
_NEGOTIATOR_KNOBS: Final = ("PREEMPTION_REQUIREMENTS", *knobs.NEGOTIATOR_RANKS, *knobs.SWITCHES)


def as_number(tree: Expr) -> Expr:
    """As the startd reads a rank or a time."""
    return formula("ifThenElse(isError(value * 1), 0, (value ?: 0) * 1)", value=tree)


def retirement(pool: Pool, ad: str = "old") -> Expr:
    return as_number(while_busy(moved(pool.formula_or("MAXJOBRETIREMENTTIME", 0), "job", ad)))


def may_be_taken(pool: Pool) -> Expr:
    """The slot accepted the `old` job, would accept the new one, and owes the old one no more time."""
    start = pool.formula_or("START", True)
    return formula(
        "earlier && later && slot.totaljobruntime >= owed && owed < for_ever && job.owner != old.owner",
        earlier=while_idle(moved(start, "job", "old")),
        later=while_busy(start),
        owed=0 if pool.number("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION") else retirement(pool),
        for_ever=FOR_EVER,
    )


def config_of(settled: list[Knob], version: str) -> Config:
    """A config that sets these knobs to their expanded values, and nothing else."""
    values = ((knob.name, " ".join(knob.source.split("\n")).replace("$", "$(DOLLAR)")) for knob in settled)
    return Config.parse("".join(f"{name} = {value}\n\n" for name, value in values), version=version)


def negotiated(pool: Pool, world: World, with_idle_slot: bool = False) -> Match | None:
    """What the negotiator gives the new job, when the `old` one runs on the slot."""
    from matchmaker.negotiator import negotiate
    from matchmaker.snapshot import Snapshot

    old, new = _job(world, "old", 1), _job(world, "job", 2)
    ran, rank = world.get(RUN_TIME, usual(RUN_TIME)), pool.formula_or("RANK", 0)
    busy = {name: old[name] for name in pool.copied if name in old} | _slot(pool, world, "slot")
    busy |= dict.fromkeys(("jobstart", "enteredcurrentstate", "enteredcurrentactivity"), NOW - ran)
    busy |= dict.fromkeys(("remoteuser", "remoteowner"), old["user"]) | {
        "totalclaimruntime": ran,
        "currentrank": float(value_in(as_number(moved(rank, "job", "old")), world)),
        "retirementtimeremaining": max(0, value_in(retirement(pool), world) - ran),
    }
    idle = {k: v for k, v in _slot(pool, world, "idle").items() if k not in SLOT or not SLOT[k].claimed_only}
    idle |= {"name": "slot1@idle", "state": "Unclaimed", "activity": "Idle"}
    priorities = [
        {"Name": job["user"], "Priority": float(world.get(name, usual(name))), "PriorityFactor": 1.0}
        for job, name in ((old, "slot.remoteuserprio"), (new, "job.submitteruserprio"))
    ]
    settled = [
        knob for knob in map(pool.knob, _NEGOTIATOR_KNOBS) if knob.settled and (knob.tree or not knob.error)
    ]
    snapshot = Snapshot(
        [busy, idle] if with_idle_slot else [busy],
        [old | {"jobstatus": 2, "remotehost": busy["name"]}, new | {"jobstatus": 1}],
        priorities,
        config_of(settled, pool.configs["NEGOTIATOR"].version),
        NOW,
    )
    try:
        return next(iter(negotiate(snapshot, engine="reference").matches), None)
    except InputError:  # a knob that stops the negotiator has a finding of its own
        return None


def _ad(world: World, ad: str, names: list[str]) -> dict[str, Any]:
    values = {name: usual(f"{ad}.{name}") for name in names}
    values |= {name.partition(".")[2]: value for name, value in world.items() if name.startswith(f"{ad}.")}
    return {k: v for k, v in values.items() if v is not UNDEFINED and not NEGOTIATOR_ONLY.fullmatch(k)}


def _job(world: World, ad: str, cluster: int) -> dict[str, Any]:
    job = _ad(world, ad, list(JOB))
    if f"{ad}.user" not in world:
        job["user"] = f"{job['owner']}@pool"
    return job | {"clusterid": cluster, "procid": 0, "requirements": True, "rank": 0.0, "maxhosts": 1}


def _slot(pool: Pool, world: World, ad: str) -> dict[str, Any]:
    slot: dict[str, Any] = {"start": True, "rank": 0.0, "currentrank": 0.0, "requirements": ExprTree("START")}
    for knob in (*pool.published.values(), *map(pool.knob, ("START", "RANK"))):
        if knob.settled and knob.tree:
            slot[knob.name.lower()] = ExprTree(knob.tree)
    return slot | _ad(world, ad, list(SLOT))

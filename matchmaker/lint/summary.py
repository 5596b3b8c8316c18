"""Every way in which a running job can lose its slot."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from classad._support import stack_headroom
from classad.model import Literal
from matchmaker.lint import knobs
from matchmaker.lint.analysis.formulas import TRUE, variables
from matchmaker.lint.analysis.refutation import impossible
from matchmaker.lint.context import Knob, Pool, Unknown
from matchmaker.lint.replay import FOR_EVER
from matchmaker.lint.rules.registry import duration


class Way(NamedTuple):
    """`state` is `on`, `off` or `unknown`. `where` is the line that decides, if the config has one."""

    way: str
    state: str
    condition: str
    where: str
    retirement: str
    vacate: str
    then: str


def _shown(knob: Knob) -> str:
    value = " ".join(knob.text.shown.split())
    if not knob.settled and not knob.own:
        return f"{knob.name} may be set elsewhere"
    return f"{knob.name} = {value}" if value else f"{knob.name} is not set"


def _time(pool: Pool, name: str) -> str:
    try:
        seconds = pool.number(name)
    except Unknown:
        return _shown(pool.knob(name))
    return duration(seconds) if seconds > 0 else "none"


def _state(is_on: Callable[[], bool]) -> str:
    try:
        return "on" if is_on() else "off"
    except Unknown:
        return "unknown"


def _blocker(pool: Pool) -> Knob | None:
    """The knob that stops both kinds of preemption by the negotiator."""
    if _state(lambda: pool.considers_preemption) == "off":
        return pool.knob("NEGOTIATOR_CONSIDER_PREEMPTION")
    if _state(lambda: pool.number("MAXJOBRETIREMENTTIME") < FOR_EVER) == "off":
        return pool.knob("MAXJOBRETIREMENTTIME")
    return None


def ways(pool: Pool) -> list[Way]:
    with stack_headroom():
        return _ways(pool)


def _ways(pool: Pool) -> list[Way]:
    retirement, vacate = _time(pool, "MAXJOBRETIREMENTTIME"), _time(pool, "MACHINEMAXVACATETIME")

    def way(name: str, knob: Knob, state: str, then: str, lead: str = "", retires: str = retirement) -> Way:
        origin = knob.definition and knob.definition.line
        if state == "off":
            return Way(name, state, _shown(knob), str(origin or ""), "", "", "")
        return Way(name, state, lead + _shown(knob), str(origin or ""), retires, vacate, then)

    def can_hold(name: str, unset: bool = False) -> str:
        return _state(lambda: not impossible(pool.formula(name, Literal(unset))))

    def ranks_jobs() -> bool:
        return bool(variables(pool.formula("RANK", TRUE)) or "random" in pool.knob("RANK").source.lower())

    found, blocker = [], _blocker(pool)
    unsure = _state(lambda: pool.considers_preemption) == "unknown"
    for name, knob, state, lead in (
        ("rank", "RANK", _state(ranks_jobs), "a waiting job scores higher on "),
        (
            "priority",
            "PREEMPTION_REQUIREMENTS",
            can_hold("PREEMPTION_REQUIREMENTS", True),
            "another user has share left, and ",
        ),
    ):
        state = "off" if blocker else "unknown" if unsure and state == "on" else state
        found.append(way(name, blocker or pool.knob(knob), state, "the job goes back to idle", lead))
    hold, special = pool.knob("WANT_HOLD"), pool.knob("PREEMPT_VANILLA")
    then = "the job goes back to idle" + f", or is held if {_shown(hold)}" * (can_hold("WANT_HOLD") != "off")
    masks = "WANT_SUSPEND is false or the job is suspended, and " * (can_hold("WANT_SUSPEND") != "off")
    preempt = way(
        "PREEMPT", special if special.own else pool.knob("PREEMPT"), can_hold("PREEMPT"), then, masks
    )
    if preempt.state != "off":
        soft, kill = pool.knob("WANT_VACATE"), pool.knob("KILL")
        limits = [f"none unless {_shown(soft)}"] * (soft.source.strip().lower() != "true")
        limits += [f"cut short if {_shown(kill)}"] * (can_hold("KILL") == "on")
        preempt = preempt._replace(vacate="; ".join([vacate, *limits]))
    found.append(preempt)
    for family, then in zip(knobs.SYSTEM_POLICY, ("the job is held", "the job is removed"), strict=False):
        for name in (family, *(f"{family}_{tag}" for tag in pool.words(f"{family}_NAMES", "SCHEDD"))):
            found.append(
                way(
                    f"system {family.rpartition('_')[2].lower()}",
                    pool.knob(name),
                    can_hold(name),
                    then,
                    "",
                    "none",
                )
            )
    if "DEFRAG" in map(str.upper, pool.words("DAEMON_LIST", "NEGOTIATOR")):
        drains = pool.knob("DEFRAG_DRAINING_MACHINES_PER_HOUR", knobs.Role("NEGOTIATOR", "text"))
        state = (
            "unknown"
            if not drains.tree or not drains.settled
            else "off"
            if impossible(drains.formula())
            else "on"
        )
        found.append(
            way("draining", drains, state, "the job goes back to idle", "condor_defrag picks the machine: ")
        )
    return found

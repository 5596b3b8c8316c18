"""`lint --summary`: every way in which a running job can lose its slot, and whether the config leaves it open."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Final, NamedTuple

from classad import InputError
from classad._support import stack_headroom
from classad.model import Literal
from matchmaker.lint.analysis import TRUE_LITERAL, is_unsatisfiable, is_volatile_call, variables
from matchmaker.lint.context import LintContext, UndeterminedKnob
from matchmaker.lint.inputs import StrPath, build_contexts, read_machines
from matchmaker.lint.knob_usage import KnobUsage
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import spell_duration
from matchmaker.lint.options import Options
from matchmaker.lint.preemption import ENDLESS_RETIREMENT

_BACK_TO_IDLE: Final = "the job goes back to idle"
_SYSTEM_PERIODIC_PATHS: Final = (
    ("system hold", "SYSTEM_PERIODIC_HOLD", "the job is held"),
    ("system remove", "SYSTEM_PERIODIC_REMOVE", "the job is removed"),
)


class EvictionPath(NamedTuple):
    """One way in which a running job can lose its slot. The fields are the keys of the JSON output."""

    way: str
    """Its name, such as `rank` or `system hold`."""
    state: str
    """`on`, `off` or `unknown`. If it is off, the last three fields are empty."""
    condition: str
    where: str
    """The file and line of the knob that decides; empty if that is a default."""
    retirement: str = ""
    """The run time that the job is owed first."""
    vacate: str = ""
    """The time that the job then has to exit."""
    then: str = ""
    """What becomes of the job."""


def summarise_evictions(paths: Sequence[StrPath], options: Options) -> list[EvictionPath]:
    """Return the eviction paths of all the machines that `paths` configure. A syntax error is an `InputError`."""
    contexts = list(build_contexts(read_machines(paths, options), options.samples))
    for context in contexts:
        if errors := context.configs["STARTD"].table.errors:
            origin, cause = errors[0]
            raise InputError(cause, *origin)
    return list(dict.fromkeys(path for context in contexts for path in eviction_paths(context)))


def eviction_paths(context: LintContext) -> list[EvictionPath]:
    """Return every way in which a running job can lose its slot under one context's config."""
    with stack_headroom():
        summary = _Summary(context)
        return [*summary.by_negotiator(), summary.by_startd(), *summary.by_schedd(), *summary.by_defrag()]


class _Summary:
    """Works out the eviction paths, by the daemon that sets each off."""

    def __init__(self, context: LintContext) -> None:
        self._context = context
        self._retirement = _describe_time(context, "MAXJOBRETIREMENTTIME")
        self._vacate = _describe_time(context, "MACHINEMAXVACATETIME")

    def by_negotiator(self) -> list[EvictionPath]:
        """Return the paths of rank preemption and of priority preemption."""
        context = self._context
        considered = _state_of(lambda: context.considers_preemption)
        blocker = None
        if considered == "off":
            blocker = context.knob("NEGOTIATOR_CONSIDER_PREEMPTION")
        elif _state_of(lambda: context.number("MAXJOBRETIREMENTTIME") < ENDLESS_RETIREMENT) == "off":
            blocker = context.knob("MAXJOBRETIREMENTTIME")

        def path(name: str, knob_name: str, state: str, lead_in: str) -> EvictionPath:
            if blocker:
                return self._path(name, blocker, "off")
            if considered == "unknown" and state == "on":
                state = "unknown"
            return self._path(name, context.knob(knob_name), state, lead_in=lead_in)

        by_rank = _state_of(self._rank_tells_jobs_apart)
        by_priority = self._state_of_condition("PREEMPTION_REQUIREMENTS", if_empty=True)
        return [
            path("rank", "RANK", by_rank, "a waiting job scores higher on "),
            path("priority", "PREEMPTION_REQUIREMENTS", by_priority, "another user has share left, and "),
        ]

    def _rank_tells_jobs_apart(self) -> bool:
        formula = self._context.effective_formula("RANK", if_empty=TRUE_LITERAL)
        return bool(variables(formula)) or any(map(is_volatile_call, self._context.knob("RANK").nodes))

    def by_startd(self) -> EvictionPath:
        """Return the path of PREEMPT, with the knobs that can mask it, hold the job or shorten its vacate time."""
        context = self._context
        want_hold, vanilla = context.knob("WANT_HOLD"), context.knob("PREEMPT_VANILLA")
        then = _BACK_TO_IDLE
        if self._state_of_condition("WANT_HOLD") != "off":
            then += f", or is held if {_describe(want_hold)}"
        may_suspend = self._state_of_condition("WANT_SUSPEND") != "off"
        path = self._path(
            "PREEMPT",
            vanilla if vanilla.is_authored else context.knob("PREEMPT"),
            self._state_of_condition("PREEMPT"),
            then=then,
            lead_in="WANT_SUSPEND is false or the job is suspended, and " if may_suspend else "",
        )
        return path if path.state == "off" else path._replace(vacate="; ".join(self._vacate_terms()))

    def _vacate_terms(self) -> Iterator[str]:
        yield self._vacate
        want_vacate, kill = self._context.knob("WANT_VACATE"), self._context.knob("KILL")
        if want_vacate.source.strip().lower() != "true":
            yield f"none unless {_describe(want_vacate)}"
        if self._state_of_condition("KILL") == "on":
            yield f"cut short if {_describe(kill)}"

    def by_schedd(self) -> Iterator[EvictionPath]:
        """Yield a path for each periodic hold and remove expression. These give no retirement time."""
        for path_name, family, then in _SYSTEM_PERIODIC_PATHS:
            tags = self._context.string_list(f"{family}_NAMES", "SCHEDD")
            for name in (family, *(f"{family}_{tag}" for tag in tags)):
                path = self._path(
                    path_name, self._context.knob(name), self._state_of_condition(name), then=then
                )
                yield path if path.state == "off" else path._replace(retirement="none")

    def by_defrag(self) -> Iterator[EvictionPath]:
        """Yield the path of draining, if the central manager runs condor_defrag."""
        if "DEFRAG" not in map(str.upper, self._context.string_list("DAEMON_LIST", "NEGOTIATOR")):
            return
        rate = self._context.knob("DEFRAG_DRAINING_MACHINES_PER_HOUR", KnobUsage("NEGOTIATOR", "text"))
        state = "unknown"
        if rate.tree and rate.is_determined:
            state = "off" if is_unsatisfiable(rate.formula()) else "on"
        yield self._path("draining", rate, state, lead_in="condor_defrag picks the machine: ")

    def _state_of_condition(self, name: str, *, if_empty: bool = False) -> str:
        return _state_of(
            lambda: not is_unsatisfiable(self._context.effective_formula(name, Literal(if_empty)))
        )

    def _path(
        self, name: str, knob: KnobValue, state: str, *, then: str = _BACK_TO_IDLE, lead_in: str = ""
    ) -> EvictionPath:
        """Describe a path that `knob` decides. `lead_in` stands before the knob's value in the condition."""
        where = str(knob.definition.line) if knob.definition and knob.definition.line else ""
        if state == "off":
            return EvictionPath(name, state, _describe(knob), where)
        return EvictionPath(
            name, state, lead_in + _describe(knob), where, self._retirement, self._vacate, then
        )


def _state_of(is_on: Callable[[], bool]) -> str:
    try:
        return "on" if is_on() else "off"
    except UndeterminedKnob:
        return "unknown"


def _describe(knob: KnobValue) -> str:
    if not knob.is_determined and not knob.is_authored:
        return f"{knob.name} may be set elsewhere"
    value = " ".join(knob.text.shown.split())
    return f"{knob.name} = {value}" if value else f"{knob.name} is not set"


def _describe_time(context: LintContext, name: str) -> str:
    try:
        seconds = context.number(name)
    except UndeterminedKnob:
        return _describe(context.knob(name))
    return spell_duration(seconds) if seconds > 0 else "none"

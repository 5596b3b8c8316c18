"""`lint --summary`: every way in which a running job can lose its slot, and whether the config leaves it open."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Final, NamedTuple

from classad import InputError
from classad._support import stack_headroom
from classad.model import Literal
from matchmaker.lint.analysis import TRUE_LITERAL, is_unsatisfiable, is_volatile_call, variables
from matchmaker.lint.context import LintContext, UndeterminedKnob
from matchmaker.lint.facts import ENDLESS_RETIREMENT
from matchmaker.lint.inputs import StrPath, build_contexts, read_machines
from matchmaker.lint.instances import is_started
from matchmaker.lint.knob_usage import DAEMONS, KnobUsage
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import spell_duration
from matchmaker.lint.options import Options
from matchmaker.lint.submit import sort_paths

_BACK_TO_IDLE: Final = "the job goes back to idle"
_SYSTEM_PERIODIC_PATHS: Final = (
    ("system hold", "SYSTEM_PERIODIC_HOLD", "the job is held"),
    ("system remove", "SYSTEM_PERIODIC_REMOVE", "the job is removed"),
    ("system vacate", "SYSTEM_PERIODIC_VACATE", _BACK_TO_IDLE),
)
_SHUTDOWN_KNOBS: Final = ("DAEMON_SHUTDOWN", "DAEMON_SHUTDOWN_FAST")
_UNLABELLED: Final = {"STARTD": "other slots", "NEGOTIATOR": "NEGOTIATOR", "SCHEDD": "SCHEDD"}


class EvictionPath(NamedTuple):
    """One way in which a running job can lose its slot. The fields are the keys of the JSON output."""

    way: str
    """Its name, such as `rank` or `system hold`."""
    state: str
    """`on`, `off` or `unknown`. If it is off, the retirement, the vacate time and what follows are empty."""
    condition: str
    where: str
    """The file and line of the knob that decides; empty if that is a default."""
    retirement: str = ""
    """The run time that the job is owed first."""
    vacate: str = ""
    """The time that the job then has to exit."""
    then: str = ""
    """What becomes of the job."""
    applies_to: str = ""
    """The slot types or local names that it is true of; empty if it is true of all."""


def summarise_evictions(paths: Sequence[StrPath], options: Options) -> list[EvictionPath]:
    """Return the eviction paths of all the machines that `paths` configure. A syntax error is an `InputError`."""
    if not (configs := sort_paths(paths, options).configs) and paths:
        raise InputError("a summary needs a config, and this is none", str(paths[0]))
    contexts = list(build_contexts(read_machines(configs, options), options.samples, combined=True))
    for context in contexts:
        if errors := context.configs["STARTD"].table.errors:
            origin, cause = errors[0]
            raise InputError(cause, *origin)
    contexts_of: dict[EvictionPath, list[LintContext]] = {}
    for context in contexts:
        for path in eviction_paths(context):
            contexts_of.setdefault(path, []).append(context)
    ways = list(dict.fromkeys(path.way for path in contexts_of))
    labelled = (path._replace(applies_to=_label(where, contexts)) for path, where in contexts_of.items())
    return sorted(labelled, key=lambda path: ways.index(path.way))


def _label(some: list[LintContext], contexts: list[LintContext]) -> str:
    """Name the instances that some contexts have, for each daemon that has others too."""
    parts = []
    for daemon in DAEMONS:
        labels = dict.fromkeys(context.labels[daemon] for context in some)
        if any(context.labels[daemon] not in labels for context in contexts):
            parts.append(" and ".join(label or _UNLABELLED[daemon] for label in labels))
    return ", ".join(parts)


def eviction_paths(context: LintContext) -> list[EvictionPath]:
    """Return every way in which a running job can lose its slot under one context's config."""
    with stack_headroom():
        summary = _Summary(context)
        return [
            *summary.by_negotiator(),
            summary.by_startd(),
            *summary.by_schedd(),
            summary.by_defrag(),
            *summary.by_shutdown(),
        ]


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
        """Yield a path for each periodic hold, remove and vacate expression. These give no retirement time."""
        for path_name, family, then in _SYSTEM_PERIODIC_PATHS:
            tags = self._context.string_list(f"{family}_NAMES", "SCHEDD")
            names = [f"{family}_{tag}" for tag in tags]
            if self._context.knob(family).is_explicit or not (tags or family.endswith("VACATE")):
                names.insert(0, family)
            for name in names:
                path = self._path(
                    path_name, self._context.knob(name), self._state_of_condition(name), then=then
                )
                yield path if path.state == "off" else path._replace(retirement="none")

    def by_defrag(self) -> EvictionPath:
        """Return the path of draining by condor_defrag, whose schedule says which of a job's times it honours."""
        context = self._context
        started = is_started("DEFRAG", context.config_of("DEFRAG"))
        rate, schedule = map(context.knob, ("DEFRAG_DRAINING_MACHINES_PER_HOUR", "DEFRAG_DRAINING_SCHEDULE"))
        state = _state_of(lambda: context.number(rate.name) > 0)
        if started is False and context.has_complete_config("DEFRAG"):
            return EvictionPath(
                "draining", "off", "DAEMON_LIST has no DEFRAG, so only condor_drain drains", ""
            )
        path = self._path(
            "draining",
            rate,
            "unknown" if state == "on" and not started else state,
            lead_in="condor_defrag picks the machine, at " if rate.is_explicit else "",
        )
        if path.state == "off":
            return path
        if (requirements := context.knob("DEFRAG_REQUIREMENTS")).is_authored:
            path = path._replace(condition=f"{path.condition}, among those where {_describe(requirements)}")
        match schedule.source.strip().lower() if schedule.is_determined else None:
            case "graceful":
                return path
            case "quick":
                return path._replace(retirement=f"none, as {_describe(schedule)}")
            case "fast":
                return path._replace(retirement=f"none, as {_describe(schedule)}", vacate="none")
        return path._replace(retirement=f"{path.retirement}, if the drain is graceful")

    def by_shutdown(self) -> Iterator[EvictionPath]:
        """Yield a path for each expression on which the startd shuts itself down, if it is set."""
        for name in _SHUTDOWN_KNOBS:
            knob = self._context.knob(name, KnobUsage("STARTD", "boolean"))
            if knob.is_given_a_value:
                state = "unknown"
                if knob.is_determined and knob.tree:
                    state = "off" if is_unsatisfiable(knob.formula()) else "on"
                path = self._path("shutdown", knob, state)
                is_fast = name.endswith("FAST") and state != "off"
                yield path._replace(retirement="none", vacate="none") if is_fast else path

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
    return f"{knob.spelling} = {value}" if value else f"{knob.name} is not set"


def _describe_time(context: LintContext, name: str) -> str:
    try:
        seconds = context.number(name)
    except UndeterminedKnob:
        return _describe(context.knob(name))
    return spell_duration(seconds) if seconds > 0 else "none"

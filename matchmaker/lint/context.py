"""`LintContext`, through which every rule reads the config."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final, TypeVar, cast

from classad.interpreter import evaluate
from classad.model import NUMBERS, Expr, Literal
from matchmaker.config import HOLE, Config, MacroTable, without_attribute_prefix
from matchmaker.lint.analysis import (
    UNDEFINED_LITERAL,
    NameResolver,
    RangeAnalysis,
    ResolvedReference,
    ValueSet,
    as_constant,
    is_custom,
    parse_formula,
    standard_attribute,
    variables,
)
from matchmaker.lint.daemon_configs import DaemonConfigs
from matchmaker.lint.knob_usage import (
    EXPRESSION_KNOBS,
    KNOBS_WITH_VANILLA_VARIANT,
    TAGGED_KNOBS,
    KnobUsage,
    expression_knob_named,
    is_plain_text,
)
from matchmaker.lint.knob_value import MAX_TREE_DEPTH, KnobValue
from matchmaker.lint.transforms import Transform, attributes_set_by, read_transforms, transform_expressions

if TYPE_CHECKING:
    from classad.columnar import AdTable

_T = TypeVar("_T")

RESOURCE_KNOB: Final = re.compile(r"MACHINE_RESOURCE_(?!NAMES$)(?:INVENTORY_)?(\w+)")
"""Matches a knob that declares a custom resource. Group 1 is the resource's name."""

_USAGE_BY_ATTRIBUTE_LIST: Final = {
    "SUBMIT": KnobUsage("SCHEDD", "any", "job", "slot", "no job gets it"),
    **{
        daemon: KnobUsage(daemon, "any", if_unparsed=f"the {daemon.lower()} leaves it out of its ad")
        for daemon in ("SCHEDD", "NEGOTIATOR", "COLLECTOR", "MASTER")
    },
}


class UndeterminedKnob(Exception):
    """A rule asked for a value that the input does not determine. The engine ends that rule, silently."""


@dataclass(frozen=True)
class Samples:
    """Real ads from the pool, which some rules need and others use to be more exact."""

    slots: AdTable | None = None
    jobs: AdTable | None = None
    priorities: AdTable | None = None


class LintContext(DaemonConfigs):
    """One policy of a config, with caches for all that rules ask of it.

    A config may hold several policies, and each has a context. `labels` name this one's instance of each
    daemon. What it shares with an `earlier` context is not checked again.
    """

    def __init__(
        self,
        configs: Mapping[str, Config],
        running_daemons: frozenset[str],
        samples: Samples,
        *,
        labels: Mapping[str, str] | None = None,
        own_knobs: Mapping[str, str] | None = None,
        earlier: LintContext | None = None,
    ) -> None:
        super().__init__(configs, running_daemons, own_knobs or {})
        self.samples, self.labels, self.earlier = samples, labels or {}, earlier
        self.withheld: list[str] = []
        """What the present rule asked for and was not told, as it is unknown. The engine empties it."""
        self.rules_not_applied: dict[str, list[str]] = {}
        """The same for each rule so far, by its code."""
        self.ranges = RangeAnalysis()
        self._shared: dict[object, object] = {}
        self._effective_formulas: dict[str, Expr] = {}

    def shared(self, analysis: Callable[[LintContext], _T]) -> _T:
        """Return an analysis of the whole config that several rules need. It is made only once."""
        if analysis not in self._shared:
            self._shared[analysis] = analysis(self)
        return cast("_T", self._shared[analysis])

    @cached_property
    def tables(self) -> list[MacroTable]:
        """One table of definitions for each machine. Daemons that read the same files share a machine."""
        if self.earlier:
            return []
        return list({tuple(config.table.files): config.table for config in self.configs.values()}.values())

    def repeats(self, daemon: str) -> bool:
        """Return whether the earlier context has the same view of a daemon's config, and so has checked it."""
        return self.earlier is not None and self.earlier.configs[daemon] is self.configs[daemon]

    def has_complete_config(self, daemon: str) -> bool:
        """Return whether the daemon runs and all of its config was read, so that what is not set is unset."""
        is_complete = self.config_of(daemon).table.is_complete
        if self.runs(daemon) and not is_complete:
            self.withheld.append("the whole config")
        return self.runs(daemon) and is_complete

    # Expressions as they are written

    @cached_property
    def expressions(self) -> list[KnobValue]:
        """Every value that the config's author wrote and that a daemon may parse as an expression."""
        last_values = {name.upper(): self.knob(name) for name in self._expression_names()}
        for knob in (*self.startd_attrs.values(), *self._macros_in_other_ads()):
            last_values.setdefault(knob.name.upper(), knob)
        knobs = (knob for knob in last_values.values() if not self._was_checked(knob))
        values = (each for knob in knobs for each in self.branch_values(knob))
        if self.repeats("SCHEDD"):
            return [value for value in values if value.is_authored]
        in_transforms = (self.value_of(*each) for each in transform_expressions(self.transforms))
        return [value for value in (*values, *in_transforms) if value.is_authored]

    def _was_checked(self, knob: KnobValue) -> bool:
        """Return whether the earlier context has the same text from the same line."""
        if not self.earlier or not knob.definition:
            return False
        twin = self.earlier.knob(knob.name, knob.usage)
        return twin.definition is not None and (twin.definition.line, twin.source) == (
            knob.definition.line,
            knob.source,
        )

    @cached_property
    def transforms(self) -> list[Transform]:
        """The job transforms and the routes that a daemon may use."""
        if self.earlier and self.repeats("SCHEDD"):
            return self.earlier.transforms
        return read_transforms(self.config_of)

    def _expression_names(self) -> Iterator[str]:
        yield from EXPRESSION_KNOBS
        shared = (name for name in self.all_explicit_names if name not in self._own_knobs.values())
        names = filter(None, map(expression_knob_named, shared))
        yield from (name for name in names if not is_plain_text(name, self.knob(name).source))
        for family in TAGGED_KNOBS:
            for tag in self.string_list(f"{family}_NAMES", "SCHEDD"):
                yield from (f"{family}_{tag}{suffix}" for suffix in ("", "_REASON", "_SUBCODE"))

    def _macros_in_other_ads(self) -> Iterator[KnobValue]:
        """Yield the macros that SUBMIT_ATTRS puts in each job's ad, and SCHEDD_ATTRS and its like in a daemon's."""
        for owner, usage in _USAGE_BY_ATTRIBUTE_LIST.items():
            for knob in (f"{owner}_ATTRS", f"{owner}_EXPRS"):
                for name in self.string_list(knob, usage.daemon):
                    yield self.knob(without_attribute_prefix(name), usage)

    def each_node(self) -> Iterator[tuple[KnobValue, Expr]]:
        """Yield every node of `expressions`. Test `knob.is_checkable(node)` before reporting one."""
        return ((knob, node) for knob in self.expressions for node in knob.nodes)

    def each_reference(self) -> Iterator[tuple[KnobValue, ResolvedReference]]:
        """Yield every reference to an attribute that the config's author wrote."""
        return ((knob, reference) for knob in self.expressions for reference in knob.references())

    def possible_values(self, knob: KnobValue, node: Expr | None = None) -> ValueSet:
        """Return an over-approximation of the values that a node, or a whole knob, can take."""
        return self.ranges.values_of(knob.formula(node))

    def is_constant(self, knob: KnobValue) -> bool:
        return as_constant(self.possible_values(knob)) is not None

    # Knobs as the daemons will have them. These raise `UndeterminedKnob` if the input leaves that open.

    def determined_knob(self, name: str) -> KnobValue:
        knob = self.knob(name)
        if not knob.is_determined:
            if self.runs(knob.daemon):
                self.withheld.append(name)
            raise UndeterminedKnob(name)
        return knob

    def require_determined(self, name: str) -> None:
        """End the calling rule unless a knob's value is determined."""
        self.determined_knob(name)

    def effective_formula(self, name: str, if_empty: Expr = UNDEFINED_LITERAL) -> Expr:
        """Return the formula that a daemon evaluates for a knob and a vanilla job.

        `NAME_VANILLA` takes precedence, and the attributes that the config puts in the slot's ad are inlined.
        """
        knob = self.determined_knob(name)
        if knob.is_empty:
            return if_empty
        if name not in self._effective_formulas:
            if knob.tree is None:
                raise UndeterminedKnob(name)
            formula = NameResolver(knob, self, inline=True).resolve(knob.tree)
            if name in KNOBS_WITH_VANILLA_VARIANT and not self.knob(f"{name}_VANILLA").is_empty:
                vanilla = self.effective_formula(f"{name}_VANILLA")
                formula = parse_formula("vanilla ?: plain", vanilla=vanilla, plain=formula)
            if formula.depth > MAX_TREE_DEPTH or any(
                each.startswith("unknown.") for each in variables(formula)
            ):
                raise UndeterminedKnob(name)
            self._effective_formulas[name] = formula
        return self._effective_formulas[name]

    def effective_formula_or(self, name: str, fallback: float) -> Expr:
        """Return `effective_formula`, or a constant if the knob is empty or may be set elsewhere.

        This suits a finding that holds if the pool has any ordinary slot, whatever this config says of its own.
        """
        constant = Literal(fallback)
        return self.effective_formula(name, if_empty=constant) if self.knob(name).is_determined else constant

    def number(self, name: str, if_empty: float = 0) -> float:
        """Return the value of a knob that holds a number or a boolean."""
        knob = self.determined_knob(name)
        if knob.is_empty:
            return float(if_empty)
        value: Any = evaluate(knob.tree) if knob.tree else None
        if type(value) not in NUMBERS:
            raise UndeterminedKnob(name)
        return float(value)

    @property
    def considers_preemption(self) -> bool:
        return bool(self.number("NEGOTIATOR_CONSIDER_PREEMPTION", if_empty=True))

    # The attributes that the config adds to ads, by their names in lower case

    @cached_property
    def custom_resources(self) -> set[str]:
        """The resources that the config gives the machine, such as `gpus` and `scratch_lic`."""
        knobs = filter(None, map(RESOURCE_KNOB.fullmatch, self.explicit_names("STARTD")))
        listed = self.string_list("MACHINE_RESOURCE_NAMES", "STARTD")
        return {name.lower() for name in (*(knob[1] for knob in knobs), *listed)}

    @cached_property
    def possibly_added_attrs(self) -> set[str]:
        """The attributes that job transforms, routes, SUBMIT_ATTRS or machine resources may add."""
        from_transforms = attributes_set_by(self.transforms, self.config_of("SCHEDD").table)
        return from_transforms | self.job_attrs | self.custom_resources

    def adds_attribute(self, name: str) -> bool:
        """Return whether the config may add an attribute to a slot's or a job's ad, by any of those means."""
        return name in self.startd_attrs or name in self.startd_job_attrs or name in self.possibly_added_attrs

    @cached_property
    def knows_all_slot_attrs(self) -> bool:
        """Whether the config names every attribute that it adds to its slots. A cron job may add any."""
        has_cron_jobs = bool(self.string_list("STARTD_CRON_JOBLIST", "STARTD"))
        has_unknown_names = any(HOLE in name for name in (*self.startd_attrs, *self.startd_job_attrs))
        return self.has_complete_config("STARTD") and not has_cron_jobs and not has_unknown_names

    def ordinary_job_lacks(self, variable: str, *, scoped: bool) -> bool:
        """Return whether a variable is a job attribute that an ordinary job does not have.

        Unless it is HTCondor's, or was `scoped` to the job's ad, the slot must be known not to have it either.
        """
        ad, _, name = variable.partition(".")
        if ad != "job" or name in self.possibly_added_attrs:
            return False
        if attribute := standard_attribute(variable):
            return attribute.optional
        return (scoped or self.knows_all_slot_attrs) and is_custom(variable)

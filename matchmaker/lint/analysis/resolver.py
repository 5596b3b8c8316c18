"""Name resolution: turning a knob's syntax tree into a formula, by deciding which ad each name is found in."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Final, NamedTuple, Protocol

from classad.builtins import Builtin, Intrinsic, RowKernel
from classad.model import Binary, Call, Conditional, Expr, Literal, Paren, Record, Ref, Select, Subscript
from matchmaker.lint.analysis.attributes import (
    IN_BOTH_ADS,
    STANDARD_JOB_ATTRS,
    STANDARD_SLOT_ATTRS,
)
from matchmaker.lint.analysis.formulas import UNDEFINED_LITERAL, builtin_called
from matchmaker.lint.analysis.names import NAMES_BY_AD, is_named_like_slot_attribute

MAX_INLINED_KNOBS: Final = 200
MAX_INLINING_DEPTH: Final = 6

_POLICY_IN_SLOT_AD: Final = frozenset(
    "start rank maxjobretirementtime want_hold preempt suspend continue kill want_suspend want_vacate".split()
)
"""The knobs that the startd puts in its slots' ads, whether or not STARTD_ATTRS lists them."""
_RANKS_OF_TARGET_SLOT: Final = ("DEFRAG_RANK", "ROOSTER_UNHIBERNATE_RANK")
"""These are evaluated in an ad that has nothing else, with the slot as TARGET."""
_STARTDS_SHUTDOWN_KNOBS: Final = ("DAEMON_SHUTDOWN", "STARTD.DAEMON_SHUTDOWN")
"""The startd evaluates knobs that start like this in each slot's ad that it sends."""


class ParsedKnob(Protocol):
    """What the resolver needs to know of a knob. `KnobValue` provides it, and describes each member."""

    name: str
    daemon: str
    my_ad: str
    target_ad: str

    @property
    def tree(self) -> Expr | None: ...
    @property
    def is_empty(self) -> bool: ...
    @property
    def is_determined(self) -> bool: ...
    def is_known(self, node: Expr) -> bool: ...


class SymbolTable(Protocol):
    """What the resolver needs to know of the rest of the config. `LintContext` provides it."""

    spellings: dict[str, str]

    @property
    def startd_attrs(self) -> Mapping[str, ParsedKnob]: ...
    @property
    def startd_job_attrs(self) -> Collection[str]: ...
    @property
    def job_attrs(self) -> Collection[str]: ...
    def knob(self, name: str) -> ParsedKnob: ...


class ResolvedReference(NamedTuple):
    """A reference to an attribute in a knob's tree, and the variable that it became."""

    node: Expr
    scope: str
    """`my` or `target`, or empty if the name stands alone."""
    name: str
    """The attribute's name, in lower case."""
    variable: str

    @property
    def ad(self) -> str:
        """The ad in which the name is looked up: `slot`, `job` or `other`."""
        return self.variable.partition(".")[0]


class NameResolver:
    """Turns the nodes of one knob's tree into formulas, and lists the `references` that it meets.

    With `inline`, a slot attribute that the startd takes from the config is replaced by its own formula.
    `outer` is the resolver that this knob is being inlined into.
    """

    def __init__(
        self, knob: ParsedKnob, symbols: SymbolTable, *, inline: bool, outer: NameResolver | None = None
    ) -> None:
        self.references: list[ResolvedReference] = []
        self._knob = knob
        self._symbols = symbols
        self._inline = inline
        self._inlining_stack: tuple[str, ...] = (*(outer._inlining_stack if outer else ()), knob.name.lower())
        self._all_inlined: list[str] = (
            outer._all_inlined if outer else []
        )  # shared, as the limit is on the whole
        self._formulas: dict[int, Expr] = {}

    def resolve(self, node: Expr) -> Expr:
        if id(node) not in self._formulas:
            self._formulas[id(node)] = self._resolve_node(node)
        return self._formulas[id(node)]

    def _resolve_node(self, node: Expr) -> Expr:
        match node:
            case Literal() | Ref() | Select() | Record() if not self._knob.is_known(node):
                return self._unknown_variable(node)
            case Paren(inner):
                return self.resolve(inner)
            case Ref(name):
                return self._resolve_reference(node, "", name)
            case Select(Ref(scope), name) if scope.lower() in ("my", "target"):
                return self._resolve_reference(node, scope.lower(), name)
            case Select(Ref(scope), name) if scope.lower() == "job" and self._is_submit_requirement:
                return self._resolve_reference(node, "target", name)
            case Subscript(Ref(scope), _) if scope.lower() in ("my", "target"):
                return self._unknown_variable(node)
            case Record():
                return self._unknown_variable(node)
            case Call() if builtin := builtin_called(node):
                return self._resolve_call(node, builtin)
        return node.with_children(tuple(map(self.resolve, node.children)))

    @property
    def _is_submit_requirement(self) -> bool:
        """Whether the knob sees the schedd's ad and a job's, which it may also call SCHEDD and JOB."""
        return (self._knob.my_ad, self._knob.target_ad) == ("other", "job")

    def _unknown_variable(self, node: Expr) -> Expr:
        """Return a variable of its own for a node whose value the analysis cannot follow."""
        return Ref(f"unknown.{self._knob.name.lower()}.{node.span.start if node.span else 0}")

    def _resolve_call(self, node: Call, builtin: Builtin) -> Expr:
        """Resolve a call. One that means the same as an operator becomes that, for range analysis to follow."""
        if builtin.lazy and builtin.intrinsic is not Intrinsic.CONDITIONAL:
            # Like `eval`, it may look its arguments' names up elsewhere, or not at all.
            return self._unknown_variable(node)
        resolved = tuple(map(self.resolve, node.args))
        match builtin.intrinsic or builtin.row_kernel, resolved:
            case Intrinsic.CLOCK, ():
                return Ref("now")
            case Intrinsic.IDENTITY, (inner,):
                return inner
            case Intrinsic.CONDITIONAL, (test, then, otherwise):
                return Conditional(test, then, otherwise)
            case RowKernel.IS_UNDEFINED, (inner,):
                return Binary("=?=", inner, UNDEFINED_LITERAL)
        return node.with_children(resolved)

    def _resolve_reference(self, node: Expr, scope: str, spelling: str) -> Expr:
        name = spelling.lower()
        if name == "currenttime":
            return Ref("now")
        self._symbols.spellings.setdefault(name, spelling)
        ad = self._ad_of(scope, name)
        variable = f"{ad}.{name}" if ad in ("slot", "job") else f"other.{scope}_{name}"
        self.references.append(ResolvedReference(node, scope, name, variable))
        if (
            self._inline
            and self._knob.daemon == "STARTD"
            and ad == "slot"
            and name not in STANDARD_SLOT_ATTRS
        ):
            source = (
                self._symbols.knob(name)
                if name in _POLICY_IN_SLOT_AD
                else self._symbols.startd_attrs.get(name)
            )
            if source and not source.is_empty:
                return self._inline_knob(node, source)
        return Ref(variable)

    def _inline_knob(self, node: Expr, source: ParsedKnob) -> Expr:
        self._all_inlined.append(source.name)
        too_many = (
            len(self._all_inlined) > MAX_INLINED_KNOBS or len(self._inlining_stack) > MAX_INLINING_DEPTH
        )
        circular = source.name.lower() in self._inlining_stack
        if too_many or circular or not source.is_determined or not source.tree:
            return self._unknown_variable(node)
        return NameResolver(source, self._symbols, inline=True, outer=self).resolve(source.tree)

    def _ad_of(self, scope: str, name: str) -> str:
        """Return the ad that a name is found in. A name with no scope is the slot's if the slot has it."""
        knob, symbols = self._knob, self._symbols
        if knob.name in _RANKS_OF_TARGET_SLOT:
            return "other" if scope == "my" else "slot"
        if scope == "target":
            return knob.target_ad
        if knob.name.startswith(_STARTDS_SHUTDOWN_KNOBS) and name in STANDARD_SLOT_ATTRS:
            return "slot"
        if knob.my_ad == "job" and knob.target_ad == "slot" and not scope:
            job_has_it = name in STANDARD_JOB_ATTRS or name in IN_BOTH_ADS or name in symbols.job_attrs
            return "slot" if self._slot_has(name) and not job_has_it else "job"
        if self._is_submit_requirement and not scope:
            return "job" if name in STANDARD_JOB_ATTRS or name not in NAMES_BY_AD["daemon"] else "other"
        if knob.my_ad != "slot":
            return knob.my_ad
        if name in symbols.startd_job_attrs and name not in symbols.startd_attrs:
            # The slot has a copy from its running job. That job is also the startd's TARGET, except in RANK,
            # which weighs a newcomer.
            return "job" if knob.daemon == "STARTD" and not knob.name.upper().endswith("RANK") else "slot"
        return "slot" if scope == "my" or knob.target_ad != "job" or self._slot_has(name) else "job"

    def _slot_has(self, name: str) -> bool:
        return (
            name in STANDARD_SLOT_ATTRS
            or name in IN_BOTH_ADS
            or name in _POLICY_IN_SLOT_AD
            or name in self._symbols.startd_attrs
            or is_named_like_slot_attribute(name)
        )

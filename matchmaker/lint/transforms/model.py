"""What is known of a transform once it has been read."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple

from matchmaker.config import Definition, TracedText
from matchmaker.lint.findings import Finding, Severity
from matchmaker.lint.knob_usage import KnobUsage
from matchmaker.lint.source_map import place_of_span


class TransformKind(NamedTuple):
    """One use of the transform language, and what its daemon does about a fault."""

    prefix: str
    """What stands before the tag in a knob's name."""
    lists: tuple[str, ...]
    """The knobs that list the tags in use."""
    daemon: str
    reader: str
    """What messages call the daemon."""
    if_unloadable: str
    """What comes of a fault that is found when the config is read."""
    if_failing: str
    """What comes of a fault that is found when a job is transformed."""


JOB_TRANSFORM: Final = TransformKind(
    "JOB_TRANSFORM_",
    ("JOB_TRANSFORM_NAMES",),
    "SCHEDD",
    "the schedd",
    if_unloadable="the schedd ignores the whole transform",
    if_failing="the schedd refuses every job that gets this far",
)
ROUTE: Final = TransformKind(
    "JOB_ROUTER_ROUTE_",
    ("JOB_ROUTER_ROUTE_NAMES",),
    "JOB_ROUTER",
    "the router",
    if_unloadable="the router ignores the route",
    if_failing="the route takes no job",
)
ROUTER_TRANSFORM: Final = TransformKind(
    "JOB_ROUTER_TRANSFORM_",
    ("JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES", "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES"),
    "JOB_ROUTER",
    "the router",
    if_unloadable="the router routes no job at all",
    if_failing="no job that gets this far is routed",
)


class Expression(NamedTuple):
    """An expression in a transform, as if it were a knob of its own."""

    name: str
    usage: KnobUsage
    definition: Definition


@dataclass
class Transform:
    """One knob's transform or route. In JOB_ROUTER_ENTRIES, it is all of the routes."""

    kind: TransformKind
    definition: Definition
    is_classad: bool = False
    """Whether it is written in the old syntax, as a ClassAd."""
    expressions: list[Expression] = field(default_factory=list)
    faults: list[Finding] = field(default_factory=list)
    """What is wrong with it, besides what is wrong inside its expressions."""
    sets: list[TracedText] = field(default_factory=list)
    r"""The attributes that it sets. One that a regular expression names, such as `orig_\0`, has a backslash."""
    takes: list[TracedText] = field(default_factory=list)
    """The attributes that it copies, renames or deletes by name."""
    macros: dict[str, Definition] = field(default_factory=dict)
    """Its temporary macros, by their names in lower case."""
    may_have_requirements: bool = False

    @property
    def name(self) -> str:
        return self.definition.name

    def add_expression(self, statement: str, text: TracedText, usage: KnobUsage) -> None:
        """Add the expression of a statement such as `SET Site`. Its macros have been expanded."""
        if text.string:
            line = text.trace(0).origin or self.definition.line
            alone = replace(
                self.definition, written=text, value=text, line=line, previous=None, extends=False
            )
            self.expressions.append(Expression(f"{statement} in {self.name}", usage, alone))

    def stored_usage(self, if_unparsed: str) -> KnobUsage:
        """Return the usage of an expression that is put in the job's ad, and so may later meet a slot."""
        return KnobUsage(self.kind.daemon, "any", "job", "slot", if_unparsed)

    def add_fault(
        self, text: TracedText, message: str, advice: str = "", severity: Severity = "error"
    ) -> None:
        """Add a fault in some text, unless HTCondor wrote that."""
        if place := place_of_span(text, 0, len(text.string)):
            self.faults.append(Finding(place, message, advice, severity))

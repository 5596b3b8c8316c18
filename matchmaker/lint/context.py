"""What the rules see: each daemon's config, and its knobs as text, as trees and as formulas."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Final

from classad import InputError, ParseError
from classad.interpreter import evaluate
from classad.model import NUMBERS, Expr, Literal, Record, Ref
from classad.syntax import parse, walk
from matchmaker.config import DOLLAR, HOLE, Config, Definition, Expander, Text
from matchmaker.lint import knobs
from matchmaker.lint.analysis.formulas import ABSENT, formula, variables
from matchmaker.lint.analysis.ranges import Range, Ranges
from matchmaker.lint.analysis.resolver import Resolver
from matchmaker.lint.findings import Place, locate, place_of
from matchmaker.lint.knobs import Role

if TYPE_CHECKING:
    from classad.columnar import AdTable

MAX_DEPTH: Final = 150
"""An expression that is nested deeper is parsed, and not analysed."""


class Unknown(Exception):
    """A rule asked for what the input does not settle. That silences the rule."""


@dataclass(frozen=True)
class Samples:
    """Real ads from the pool."""

    slots: AdTable | None = None
    jobs: AdTable | None = None
    priorities: AdTable | None = None


class Knob:
    """`tree` is None if the knob is empty, does not parse (`error`), or cannot be expanded (`refusal`)."""

    def __init__(
        self, name: str, role: Role, config: Config, pool: Pool, earlier: Definition | None = None
    ) -> None:
        self.name, self.role, self.config, self.pool = name, role, config, pool
        self.definition = earlier or config.table.find(name)
        self.refusal: InputError | None = None
        self.error: ParseError | None = None
        expander = Expander(config.table, wary=False)
        try:
            self.text = expander.expand(self.definition.value) if self.definition else Text("")
        except InputError as error:
            self.text, self.refusal = Text.hole(error.cause), error
        self.missing = expander.missing
        self.source = self.text.string.replace(HOLE, "_").replace(DOLLAR, "$")

    @cached_property
    def tree(self) -> Expr | None:
        try:
            tree = parse(self.source, old=True) if self.source.strip() else None
        except ParseError as error:
            self.error, tree = error, None
        return tree if tree and tree.depth <= MAX_DEPTH else None

    @cached_property
    def own(self) -> bool:
        """Whether the config's author wrote it, and not just a number that HTCondor's own text uses."""
        if not self.definition or not self.definition.origin:
            return False
        return self.definition.own or any(
            not run.leaf.stock and re.search("[A-Za-z]", self.source[at : at + run.length])
            for at, run in self.text.runs()
        )

    @property
    def settled(self) -> bool:
        """Whether this is the value that the daemon will have."""
        table, definition = self.config.table, self.definition
        if self.role.daemon not in self.pool.daemons or not self.text.known:
            return False
        if definition and definition.origin:
            return not definition.doubt and definition.gaps == len(table.gaps)
        return table.whole

    def alternatives(self) -> Iterator[Knob]:
        """The earlier values that stand if a branch of unknown condition is not taken."""
        later = self.definition
        while later and later.doubt and later.previous:
            pasted, later = later.extends and not later.previous.doubt, later.previous
            if not pasted:
                yield Knob(self.name, self.role, self.config, self.pool, later)

    def place(self, node: Expr | None = None, label: str = "") -> Place:
        found = locate(self.text, *node.span) if node and node.span else None
        if found is None and self.definition is None:
            return Place("<defaults>", 1, 1)
        return found._replace(label=label) if found else place_of(self.definition, label)  # type: ignore[arg-type]

    def quote(self, node: Expr | None = None) -> str:
        text = " ".join((self.text.part(*node.span) if node and node.span else self.text).shown.split())
        return f"`{text if len(text) <= 90 else text[:87] + '...'}`"

    def is_known(self, node: Expr) -> bool:
        return not node.span or self.text.string.find(HOLE, *node.span) < 0

    def is_written(self, node: Expr) -> bool:
        """Whether the config's author wrote some of it, and none of it is unknown."""
        if not node.span or not self.is_known(node):
            return False
        return self.text.authors.find(b"o", *node.span) >= 0

    @cached_property
    def nodes(self) -> list[Expr]:
        """All but MY, TARGET and those in nested ads, whose names mean something else."""
        nodes = list(walk(self.tree)) if self.tree else []
        nested = {id(inner) for node in nodes if type(node) is Record for inner in walk(node)}
        nested |= {id(node) for node in nodes if type(node) is Ref and node.name.lower() in ("my", "target")}
        return [node for node in nodes if id(node) not in nested]

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self, inline=False)

    def formula(self, node: Expr | None = None) -> Expr:
        """Of a node or of the whole, with the slot's published attributes left as variables."""
        return self.resolver.resolve(node or self.tree or ABSENT)

    def values(self, node: Expr | None = None) -> Range:
        return self.pool.ranges.of(self.formula(node))

    def references(self) -> Iterator[tuple[Expr, str, str, str]]:
        """Each that the author wrote: its node, `my`, `target` or no scope, its name, and its variable."""
        self.formula()
        for node, scope, name, variable in list(self.resolver.references):
            if self.is_written(node):
                yield node, scope, name, variable


@dataclass
class Pool:
    """`configs` has each daemon's view of its machine's config. Only `daemons` are known to run."""

    configs: Mapping[str, Config]
    daemons: frozenset[str]
    samples: Samples = field(default_factory=Samples)
    spelling: dict[str, str] = field(default_factory=dict)
    ranges: Ranges = field(default_factory=Ranges)
    _knobs: dict[tuple[str, Role], Knob] = field(default_factory=dict)
    _formulas: dict[str, Expr] = field(default_factory=dict)

    def knob(self, name: str, role: Role | None = None) -> Knob:
        role = role or knobs.role_of(name)
        if (key := (name.upper(), role)) not in self._knobs:
            self._knobs[key] = Knob(name, role, self.configs[role.daemon], self)
        return self._knobs[key]

    def words(self, name: str, daemon: str) -> list[str]:
        return re.findall(r"[^\s,]+", self.knob(name, Role(daemon, "text")).text.string)

    def names(self, daemon: str) -> list[str]:
        return self._names[daemon]

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        return {daemon: config.explicit_names() for daemon, config in self.configs.items()}

    def is_whole(self, daemon: str) -> bool:
        return daemon in self.daemons and self.configs[daemon].table.whole

    def settled(self, name: str) -> Knob:
        knob = self.knob(name)
        if not knob.settled:
            raise Unknown(name)
        return knob

    def formula(self, name: str, unset: Expr = ABSENT) -> Expr:
        """What the daemon evaluates for a vanilla job, with the slot's published attributes filled in."""
        knob = self.settled(name)
        if not knob.source.strip():
            return unset
        if name not in self._formulas:
            if knob.tree is None:
                raise Unknown(name)
            tree = Resolver(knob, inline=True).resolve(knob.tree)
            if name in knobs.WITH_VANILLA and self.knob(f"{name}_VANILLA").source.strip():
                tree = formula("first ?: second", first=self.formula(f"{name}_VANILLA"), second=tree)
            if tree.depth > MAX_DEPTH or any(each.startswith("unknown.") for each in variables(tree)):
                raise Unknown(name)
            self._formulas[name] = tree
        return self._formulas[name]

    def formula_or(self, name: str, otherwise: float) -> Expr:
        """For a claim that needs only some slot or other, whatever this config says of its own."""
        return self.formula(name, Literal(otherwise)) if self.knob(name).settled else Literal(otherwise)

    def number(self, name: str, unset: float = 0) -> float:
        knob = self.settled(name)
        value = evaluate(knob.tree) if knob.tree else None if knob.source.strip() else unset
        if type(value) not in NUMBERS:
            raise Unknown(name)
        return float(value)  # type: ignore[arg-type]

    @property
    def considers_preemption(self) -> bool:
        return bool(self.number("NEGOTIATOR_CONSIDER_PREEMPTION", True))

    @cached_property
    def published(self) -> dict[str, Knob]:
        """The macros that the startd puts in its slots' ads, by name in lower case."""
        lists = [
            n for n in self.names("STARTD") if re.fullmatch(r"(SLOT\w+_)?STARTD_(ATTRS|EXPRS|LATCH_EXPRS)", n)
        ]
        names = (name for each in (*lists, "SYSTEM_STARTD_ATTRS") for name in self.words(each, "STARTD"))
        return {name.lower(): self.knob(name, Role("STARTD", "any", "slot", "job")) for name in names}

    @cached_property
    def copied(self) -> set[str]:
        """What the startd copies from a running job into its slot's ad."""
        lists = ("STARTD_JOB_ATTRS", "SYSTEM_STARTD_JOB_ATTRS", "STARTD_JOB_EXPRS")
        return {name.lower() for each in lists for name in self.words(each, "STARTD")}

    @cached_property
    def supplied(self) -> set[str]:
        """Every word in the knobs that may add attributes to jobs, or resources to slots."""
        adds = re.compile(r"JOB_TRANSFORM_|JOB_ROUTER_|SUBMIT_(ATTRS|EXPRS)|MACHINE_RESOURCE_NAMES")
        texts = [self.words(n, "SCHEDD") for n in self.names("SCHEDD") if adds.match(n)]
        texts += [[n.rpartition("_")[2]] for n in self.names("STARTD") if n.startswith("MACHINE_RESOURCE_")]
        words = re.findall(r"\w+", " ".join(word for text in texts for word in text).lower())
        return {re.sub(r"^(eval_)?set_", "", word) for word in words}

    @cached_property
    def knows_slots(self) -> bool:
        """Whether the config names every attribute that it adds to its slots."""
        hooks = self.words("STARTD_CRON_JOBLIST", "STARTD")
        listed = (*self.published, *self.copied)
        return self.is_whole("STARTD") and not hooks and not any(HOLE in name for name in listed)

    @cached_property
    def expressions(self) -> list[Knob]:
        """Every knob that the config sets and that a daemon parses as an expression."""
        names = [*knobs.EXPRESSIONS]
        names += [n for n in self.names("STARTD") if (m := knobs.OF_A_SLOT.fullmatch(n)) and m[1] in names]
        for family in (*knobs.SYSTEM_POLICY, "SUBMIT_REQUIREMENT"):
            for tag in self.words(f"{family}_NAMES", "SCHEDD"):
                names += [f"{family}_{tag}{part}" for part in ("", "_REASON", "_SUBCODE")]
        found = {name.upper(): self.knob(name) for name in names}
        for name, knob in self.published.items():
            found.setdefault(name.upper(), knob)
        return [each for knob in found.values() for each in (*knob.alternatives(), knob) if each.own]

    def each_node(self) -> Iterator[tuple[Knob, Expr]]:
        return ((knob, node) for knob in self.expressions for node in knob.nodes)

    def each_reference(self) -> Iterator[tuple[Knob, Expr, str, str, str]]:
        return ((knob, *reference) for knob in self.expressions for reference in knob.references())

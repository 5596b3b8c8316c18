"""One knob as the rules see it: its expanded text, its syntax tree, its formula, and where each part was written."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Final

from classad import InputError, ParseError
from classad.model import Call, Expr, Record, Ref
from classad.syntax import walk
from matchmaker.config import Config, Definition, MacroUse, TracedText, error_offset
from matchmaker.lint.analysis import UNDEFINED_LITERAL, NameResolver, ResolvedReference, SymbolTable
from matchmaker.lint.findings import Place
from matchmaker.lint.holes import (
    STRING_LITERAL,
    BranchExpander,
    bracket_fault,
    parse_around_holes,
    parses,
    touches_hole,
    unmatched_bracket,
)
from matchmaker.lint.knob_usage import PUBLISHED_MACRO, KnobUsage
from matchmaker.lint.source_map import DEFAULTS_PLACE, place_of_definition, place_of_macro_use, place_of_span

MAX_TREE_DEPTH: Final = 150
"""An expression that is nested deeper is parsed, and not analysed."""
MAX_QUOTE_LENGTH: Final = 90


class KnobValue:
    """The value that one definition gives a knob, as the daemon that reads the knob expands it.

    Parts of the text may be unknown, such as a template's placeholder or the output of a command. So is a
    macro that is set under an unknown condition, unless `branch` picks one of its values.
    """

    def __init__(
        self,
        name: str,
        usage: KnobUsage,
        definition: Definition | None,
        config: Config,
        symbols: SymbolTable,
        *,
        daemon_runs: bool,
        branch: int | None = None,
    ) -> None:
        self.name = name
        self.usage = usage
        self.daemon, self.value_type = usage.daemon, usage.value_type
        self.my_ad, self.target_ad = usage.my_ad, usage.target_ad
        self.definition = definition
        self.config = config
        self._daemon_runs = daemon_runs
        self._resolver = NameResolver(self, symbols, inline=False)

        self.expansion_error: InputError | None = None
        expander = BranchExpander(config.table, branch)
        try:
            self.text = expander.expand(definition.value) if definition else TracedText("")
        except InputError as error:
            self.text = TracedText.hole(error.cause)
            self.expansion_error = error
        self.undefined_macros = expander.missing
        self.branch_count = expander.branch_count
        self._has_no_hole = self.text.known
        self.source = self.text.parsable
        """The text that is parsed. Each unknown character is `_`, so offsets are the same as in `text`."""

    # Who wrote it, and how much of it is known

    @property
    def spelling(self) -> str:
        """Its name with the prefix, if any, under which it was set, such as `SLOT_TYPE_1_RANK` for `RANK`."""
        written = self.definition.name if self.definition else self.name
        return written if len(written) > len(self.name) else self.name

    @property
    def is_empty(self) -> bool:
        return not self.source.strip()

    @property
    def is_published_macro(self) -> bool:
        """Whether it is read as an attribute that STARTD_ATTRS lists, and not as one of HTCondor's knobs."""
        return self.usage == PUBLISHED_MACRO

    @property
    def is_explicit(self) -> bool:
        """Whether a line of the config sets it, itself or through `use`, so that it is not the default."""
        return self.definition is not None and self.definition.origin is not None

    @property
    def is_given_a_value(self) -> bool:
        """Whether a line of the config sets it, and not to nothing."""
        return self.is_explicit and not self.is_empty

    @property
    def is_uncertain(self) -> bool:
        """Whether it was set under a condition whose outcome is unknown."""
        return bool(self.definition and self.definition.uncertainty)

    @cached_property
    def is_authored(self) -> bool:
        """Whether the config's author wrote some of it. A number passed to a template does not count."""
        if not self.definition or not self.is_explicit:
            return False
        return self.definition.by_author or any(
            not run.leaf.from_defaults and re.search("[A-Za-z]", self.source[start : start + run.length])
            for start, run in self.text.runs()
        )

    @property
    def is_determined(self) -> bool:
        """Whether the daemon is sure to have this value: it runs, and nothing unread can change the knob."""
        table, definition = self.config.table, self.definition
        if not self._daemon_runs or not self.text.known or self.branch_count:
            return False
        if definition and definition.origin:
            return not definition.uncertainty and definition.unread_before == len(table.unread_includes)
        return table.is_complete

    def is_known(self, node: Expr) -> bool:
        """Return whether none of a node's text is unknown."""
        return not node.span or self._has_no_hole or not touches_hole(self.text.string, *node.span)

    def is_checkable(self, node: Expr) -> bool:
        """Return whether a rule may report a node: all of it is known, and the config's author wrote some of it."""
        if not node.span or not self.is_known(node):
            return False
        return self.text.has_own_text(*node.span)

    def macro_uses(self, node: Expr) -> tuple[MacroUse, ...]:
        """Return the uses of macros that brought the start of a node into the text, outermost first."""
        return self.text.trace(node.span.start).uses if node.span else ()

    # Its syntax

    @cached_property
    def _parsed(self) -> Expr | ParseError | None:
        return None if self.is_empty or self.usage.is_size(self.source) else parse_around_holes(self.text)

    @cached_property
    def tree(self) -> Expr | None:
        """The syntax tree; None if the knob is empty, does not parse, or is too deep to analyse."""
        parsed = self._parsed
        return parsed if isinstance(parsed, Expr) and parsed.depth <= MAX_TREE_DEPTH else None

    @property
    def known_tree(self) -> Expr | None:
        """The syntax tree, but only if none of the text is unknown."""
        return self.tree if self.text.known else None

    @property
    def parse_error(self) -> ParseError | None:
        """Why it does not parse; None too if unknown text can be to blame."""
        return self._parsed if isinstance(self._parsed, ParseError) else None

    @property
    def stray_dollar(self) -> re.Match[str] | None:
        """The first `$` that expansion left outside a string. Group 1 is the name after it."""
        found = re.finditer(rf"{STRING_LITERAL}|\$+(\w*)\(?", self.source)
        return next((match for match in found if match[0].startswith("$")), None)

    @cached_property
    def nodes(self) -> list[Expr]:
        """The tree's nodes, but for `MY`, `TARGET` and the insides of nested ads, whose names mean other things."""
        nodes = list(walk(self.tree)) if self.tree else []
        skipped = {id(inner) for node in nodes if type(node) is Record for inner in walk(node)}
        skipped |= {id(node) for node in nodes if type(node) is Ref and node.name.lower() in ("my", "target")}
        return [node for node in nodes if id(node) not in skipped]

    # Its meaning

    def formula(self, node: Expr | None = None) -> Expr:
        """Return the formula of a node, or of the whole tree, as it is written.

        Unlike in `LintContext.effective_formula`, attributes that other knobs define stay variables.
        """
        return self._resolver.resolve(node or self.tree or UNDEFINED_LITERAL)

    def references(self) -> Iterator[ResolvedReference]:
        """Yield each reference to an attribute that the config's author wrote."""
        self.formula()  # resolving the tree is what collects them
        return (each for each in list(self._resolver.references) if self.is_checkable(each.node))

    # How a finding shows it

    def place(self, node: Expr | None = None, label: str = "") -> Place:
        """Return where a node was written; with no node, the line that sets the knob."""
        if (
            node
            and node.span
            and not self._stands_for_the_line(node)
            and (place := place_of_span(self.text, *node.span))
        ):
            return place._replace(label=label)
        return place_of_definition(self.definition, label) if self.definition else DEFAULTS_PLACE

    def _stands_for_the_line(self, node: Expr) -> bool:
        """Return whether a node is the whole of a value that several lines built, or that only names a constant."""
        if node is not self.tree or not self.definition:
            return False
        is_named_constant = self.macro_uses(node) and not any(
            type(each) in (Ref, Call) for each in walk(node)
        )
        return self.definition.extends or bool(is_named_constant)

    def place_between(self, start: int, end: int) -> Place:
        """Return where the characters between two offsets were written, or else the line that sets the knob."""
        return place_of_span(self.text, start, end) or self.place()

    @cached_property
    def located_parse_error(self) -> tuple[Place, str] | None:
        """The place and the cause of a syntax error, on the line that must change."""
        if not self.parse_error:
            return None
        offset, cause = error_offset(self.parse_error, self.source), self.parse_error.cause
        pastes = sorted(self.text.pastes(), key=lambda paste: paste[2] - paste[1])
        if unmatched_bracket(self.source):
            for _, start, end in pastes:
                if bracket := unmatched_bracket(self.source[start:end]):
                    offset = start + bracket.start()
                    return self.place_between(offset, offset + 1), bracket_fault(bracket)
        # A macro that is sound by itself is not to blame for what stands beside it.
        for use, start, end in reversed(pastes):
            is_around = start <= offset < end and use.name.upper() != self.spelling.upper()
            if is_around and parses(self.source[start:end]) and (place := place_of_macro_use(use)):
                return place, cause
        return self.place_between(offset, offset + 1), cause

    def excerpt(self, node: Expr | None = None) -> str:
        """Return the text of a node, or of the whole value, on one line and cut short if it is long."""
        text = " ".join((self.text.part(*node.span) if node and node.span else self.text).shown.split())
        return text if len(text) <= MAX_QUOTE_LENGTH else text[: MAX_QUOTE_LENGTH - 3] + "..."

    def quote(self, node: Expr | None = None) -> str:
        """Return `excerpt` in backticks, for a message."""
        return f"`{self.excerpt(node)}`"

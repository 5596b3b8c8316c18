"""A fast parser for the text of ads, where a million lines repeat a few clauses with other literals in them.

A text is split at `&&`. A clause that has been seen before gives the same node again. A clause that differs
from an earlier one only in its numbers and strings is built from that one's template. So Lark sees each
shape of clause once. Whatever these short cuts are unsure of goes to `parse` whole, so trees and errors are
always the same as from `parse`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from classad import thresholds
from classad._support import MAX_DEPTH, MAX_LENGTH, cached_property
from classad.errors import ParseError
from classad.model import Conditional, Expr, ListExpr, Literal, Logical, Paren, Record, Scalar, walk
from classad.syntax.literals import CONSTANTS, is_plain_name, read_number, read_string
from classad.syntax.parser import parse
from classad.syntax.text_cache import TextCache

Template = Callable[[Sequence[Scalar]], Expr]  # builds a tree from the values of its literals

# Each table of patterns is keyed by `old`.
_NUMBER = r"[0-9]++(?:\.[0-9]++)?+(?:[eE][+-]?[0-9]++)?+(?![\w.])"
_STRINGS = {False: r'"(?:[^"\\]++|\\.)*+"', True: r'"(?:[^"\\]++|\\"(?!\n|\Z)|\\)*+"'}
_FLAGS = re.ASCII | re.DOTALL
_SCALARS = {old: rf"{string}|-?{_NUMBER}|(?i:{'|'.join(CONSTANTS)})" for old, string in _STRINGS.items()}
_SCALAR = {old: re.compile(scalar, _FLAGS) for old, scalar in _SCALARS.items()}
_FLAT_LIST = {
    old: re.compile(rf"\{{ *(?:(?:{s}) *(?:, *(?:{s}) *)*+)?\}}", _FLAGS) for old, s in _SCALARS.items()
}
_LITERAL = {
    old: re.compile(rf'((?=["0-9])(?:{s}|(?<![\w.]){_NUMBER}))', _FLAGS) for old, s in _STRINGS.items()
}
_QUOTE_OR_COMMENT = re.compile(r"""["']|/[/*]""")  # where these stand, a quote may not start a string
_PARENTHESIS = re.compile(r"[()]")

_BRACKETS = rf"""\[(?:[^"'\[\]/]++|{_STRINGS[False]})*+\]"""
_ATTRIBUTE = re.compile(
    rf"""\s*+(\w++)\s*+=\s*+((?:[^"';\[\]/]++|/(?![/*])|{_STRINGS[False]}|{_BRACKETS})++)(?:;|(?=\]))""",
    _FLAGS,
)


class _NeedsFullParse(Exception):
    """The short cuts cannot be trusted with this text."""


@dataclass
class _FirstOfShape:
    """A clause that Lark has parsed. Its template is made only if another of its shape turns up."""

    tree: Expr
    parts: list[str]

    @cached_property
    def template(self) -> Template | None:
        return _make_template(self.tree, self.parts)


class _CachingParser:
    """The caches of whole expressions, of clauses and of templates, for old syntax or for new."""

    def __init__(self, old: bool) -> None:
        self.old = old
        self.expressions: TextCache[Expr] = TextCache(max_characters=8_000_000)
        self.clauses: TextCache[Expr] = TextCache(max_characters=4_000_000)
        self.templates: TextCache[_FirstOfShape] = TextCache(max_characters=1_000_000)

    def parse(self, text: str) -> Expr:
        tree = self.expressions.get(text)
        if tree is not None:
            return tree
        if len(text) <= MAX_LENGTH:
            try:
                if _SCALAR[self.old].fullmatch(text):
                    return Literal(self._scalar(text))
                tree = self._compound(text)
            except (_NeedsFullParse, ParseError):
                pass
        if tree is None or tree.depth > MAX_DEPTH:
            tree = parse(text, old=self.old)
        return self.expressions.put(text, tree, text)

    def _scalar(self, spelling: str) -> Scalar:
        if spelling[0] == '"':
            return read_string(spelling, self.old)
        return CONSTANTS[spelling.lower()] if spelling[0].isalpha() else read_number(spelling)

    def _compound(self, text: str) -> Expr:
        if _FLAT_LIST[self.old].fullmatch(text):
            return ListExpr(tuple(Literal(self._scalar(item)) for item in _SCALAR[self.old].findall(text)))
        return self._conjunction(text, 0)

    def _conjunction(self, text: str, nesting: int) -> Expr:
        """Parse by splitting at each `&&` outside parentheses. A wrong split leaves a part that does not parse."""
        clauses = []
        pieces = iter(text.split("&&"))
        for piece in pieces:
            clause = self.clauses.get(piece.strip(" ")) or self._clause(
                _join_until_balanced(piece, pieces), nesting
            )
            clauses.append(clause)
        if len(clauses) == 1:
            return clauses[0]
        if not {Logical, Conditional}.isdisjoint(map(type, clauses)):
            return self._from_template(text)  # an operator looser than && spans the clauses
        return Logical("&&", tuple(clauses))

    def _clause(self, text: str, nesting: int) -> Expr:
        """Parse and cache one clause. If it is a run of `&&` in parentheses, that is split in its turn."""
        if self.old and text.endswith('\\"'):
            raise _NeedsFullParse  # whether this quote ends its string depends on what follows
        if "&&" in text:
            if known := self.clauses.get(text):
                return known
            if nesting < thresholds.MAX_NESTED_CONJUNCTIONS and _is_parenthesised(text):
                return self.clauses.put(text, Paren(self._conjunction(text[1:-1], nesting + 1)), text)
        return self.clauses.put(text, self._from_template(text), text)

    def _from_template(self, text: str) -> Expr:
        """Fill in the template for text of this shape. If there is none, parse the text and make one."""
        parts = _LITERAL[self.old].split(text)  # other text and literals, by turns
        spellings = parts[1::2]
        key = (*parts[::2], *[spelling[0] == '"' for spelling in spellings])
        first = self.templates.get(key)
        if first and first.template:
            return first.template([self._scalar(spelling) for spelling in spellings])
        if _QUOTE_OR_COMMENT.search(" ".join(parts[::2])):
            raise _NeedsFullParse
        tree = parse(text, old=self.old)
        if spellings:
            self.templates.put(key, _FirstOfShape(tree, parts), text)
        return tree


def _join_until_balanced(piece: str, rest: Iterator[str]) -> str:
    """Join `piece` with as many of the pieces after it as close its parentheses."""
    pieces = [piece]
    unclosed = piece.count("(") - piece.count(")")
    while unclosed > 0 and (more := next(rest, None)) is not None:
        pieces.append(more)
        unclosed += more.count("(") - more.count(")")
    return "&&".join(pieces).strip(" ")


def _is_parenthesised(text: str) -> bool:
    """Return whether the text starts with a parenthesis that its last character closes."""
    if text[0] != "(":
        return False
    unclosed = 0
    for match in _PARENTHESIS.finditer(text):
        unclosed += 1 if match[0] == "(" else -1
        if unclosed == 0:
            return match.end() == len(text)
    return False


def _make_template(tree: Expr, parts: list[str]) -> Template | None:
    """Make a template from a tree and its text, in which the odd `parts` are the literals.

    Return None unless each of those became a node of its own. The string in `absTime("...")` does not.
    """
    if tree.depth > thresholds.MAX_TEMPLATE_DEPTH:
        return None
    holes, offset = {}, 0
    for index, part in enumerate(parts):
        if index % 2:
            holes[offset, offset + len(part)] = index // 2
        offset += len(part)
    spans = {node.span for node in walk(tree) if type(node) is Literal}
    return _node_template(tree, holes) if spans >= holes.keys() else None


def _node_template(node: Expr, holes: dict[tuple[int, int], int]) -> Template | None:
    """Return a template for one node, or None if nothing under it varies and it can be shared as it is.

    `holes` maps the span of each literal to its index among the template's values.
    """
    if node.span in holes:
        index = holes[node.span]
        return lambda values: Literal(values[index])
    children = [(child, _node_template(child, holes)) for child in node.children]
    if not any(build for _, build in children):
        return None
    rebuild = node.with_children
    return lambda values: rebuild(tuple([build(values) if build else child for child, build in children]))


_PARSERS = {old: _CachingParser(old) for old in (False, True)}


def parse_record(text: str) -> Record:
    """Parse one ad in its brackets, such as `[a = 1; b = 2]`."""
    record = _parse_plain_record(text) or parse(text)
    assert isinstance(record, Record)
    return record


def _parse_plain_record(text: str) -> Record | None:
    """Use `parse_shared` for each value. Return None if the ad is too unusual for that, or wrong."""
    bindings, at = [], 1
    while match := _ATTRIBUTE.match(text, at):
        try:
            bindings.append((match[1], parse_shared(match[2].rstrip(" \t\r\n"))))
        except ParseError:
            return None
        at = match.end()
    plain = text[at:].lstrip(" \t\r\n") == "]" and all(is_plain_name(name) for name, _ in bindings)
    return Record.of(bindings) if plain else None


def parse_shared(text: str, *, old: bool = False) -> Expr:
    """Parse as `parse` does, but faster. Equal clauses are one shared node, so the spans mean nothing."""
    return _PARSERS[old].parse(text)

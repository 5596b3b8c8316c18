"""Parsing for text from ads, where a million lines repeat a few clauses with other literals in them.

Lark sees each shape of clause once. Whatever a shortcut is unsure of goes to `parse` whole, so trees and
errors are always the same as from `parse`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from classad.errors import ParseError
from classad.model import Conditional, Expr, ListExpr, Literal, Logical, Paren, Record, Scalar, walk
from classad.syntax.diagnostics import MAX_DEPTH, MAX_LENGTH
from classad.syntax.literals import CONSTANTS, is_plain_name, read_number, read_string
from classad.syntax.parser import parse
from classad.syntax.text_cache import Memory

Shape = Callable[[Sequence[Scalar]], Expr]  # builds a tree from the values of its literals

_NUMBER = r"[0-9]++(?:\.[0-9]++)?+(?:[eE][+-]?[0-9]++)?+(?![\w.])"
_STRINGS = {False: r'"(?:[^"\\]++|\\.)*+"', True: r'"(?:[^"\\]++|\\"(?!\n|\Z)|\\)*+"'}
_FLAGS = re.ASCII | re.DOTALL
_SCALARS = {old: rf"{string}|-?{_NUMBER}|(?i:{'|'.join(CONSTANTS)})" for old, string in _STRINGS.items()}
_SCALAR = {old: re.compile(scalar, _FLAGS) for old, scalar in _SCALARS.items()}
_FLAT_LIST = {
    old: re.compile(rf"\{{ *(?:(?:{s}) *(?:, *(?:{s}) *)*+)?\}}", _FLAGS) for old, s in _SCALARS.items()
}
_HOLE = {old: re.compile(rf'((?=["0-9])(?:{s}|(?<![\w.]){_NUMBER}))', _FLAGS) for old, s in _STRINGS.items()}
_UNSURE = re.compile(r"""["']|/[/*]""")  # outside literals: text in which a quote may not start a string
_PARENTHESIS = re.compile(r"[()]")

_BRACKETS = rf"""\[(?:[^"'\[\]/]++|{_STRINGS[False]})*+\]"""
_SETTING = re.compile(
    rf"""\s*+(\w++)\s*+=\s*+((?:[^"';\[\]/]++|/(?![/*])|{_STRINGS[False]}|{_BRACKETS})++)(?:;|(?=\]))""",
    _FLAGS,
)

_MAX_SHAPE_DEPTH = 60  # shapes are built by recursion
_MAX_NESTED_RUNS = 8  # each level reads its text again


class _Unsure(Exception):
    """A shortcut does not apply."""


class _SharingParser:
    def __init__(self, old: bool) -> None:
        self.old = old
        self.wholes: Memory[Expr] = Memory(8_000_000)
        self.clauses: Memory[Expr] = Memory(4_000_000)
        self.shapes: Memory[Shape] = Memory(1_000_000)

    def parse(self, text: str) -> Expr:
        tree = self.wholes.get(text)
        if tree is not None:
            return tree
        if len(text) <= MAX_LENGTH:
            try:
                if _SCALAR[self.old].fullmatch(text):
                    return Literal(self._scalar(text))
                tree = self._compound(text)
            except (_Unsure, ParseError):
                pass
        if tree is None or tree.depth > MAX_DEPTH:
            tree = parse(text, old=self.old)
        return self.wholes.put(text, tree, text)

    def _scalar(self, spelling: str) -> Scalar:
        if spelling[0] == '"':
            return read_string(spelling, self.old)
        return CONSTANTS[spelling.lower()] if spelling[0].isalpha() else read_number(spelling)

    def _compound(self, text: str) -> Expr:
        if _FLAT_LIST[self.old].fullmatch(text):
            return ListExpr(tuple(Literal(self._scalar(item)) for item in _SCALAR[self.old].findall(text)))
        return self._run(text, 0)

    def _run(self, text: str, nesting: int) -> Expr:
        """Split at each `&&` outside parentheses. A wrong split leaves a part that does not parse."""
        clauses = []
        pieces = iter(text.split("&&"))
        for piece in pieces:
            clause = self.clauses.get(piece.strip(" ")) or self._clause(_balanced(piece, pieces), nesting)
            clauses.append(clause)
        if len(clauses) == 1:
            return clauses[0]
        if not {Logical, Conditional}.isdisjoint(map(type, clauses)):
            return self._from_shape(text)  # an operator looser than && spans the clauses
        return Logical("&&", tuple(clauses))

    def _clause(self, text: str, nesting: int) -> Expr:
        if self.old and text.endswith('\\"'):
            raise _Unsure  # whether this quote ends its string depends on what follows
        if "&&" in text:
            if known := self.clauses.get(text):
                return known
            if nesting < _MAX_NESTED_RUNS and _is_parenthesised(text):
                return self.clauses.put(text, Paren(self._run(text[1:-1], nesting + 1)), text)
        return self.clauses.put(text, self._from_shape(text), text)

    def _from_shape(self, text: str) -> Expr:
        parts = _HOLE[self.old].split(text)
        spellings = parts[1::2]
        key = (*parts[::2], *[spelling[0] == '"' for spelling in spellings])
        if shape := self.shapes.get(key):
            return shape([self._scalar(spelling) for spelling in spellings])
        if _UNSURE.search(" ".join(parts[::2])):
            raise _Unsure
        tree = parse(text, old=self.old)
        if spellings and (shape := _shape_of(tree, parts)):
            self.shapes.put(key, shape, text)
        return tree


def _balanced(piece: str, rest: Iterator[str]) -> str:
    """`piece`, and as many of those after it as close its parentheses."""
    pieces = [piece]
    unclosed = piece.count("(") - piece.count(")")
    while unclosed > 0 and (more := next(rest, None)) is not None:
        pieces.append(more)
        unclosed += more.count("(") - more.count(")")
    return "&&".join(pieces).strip(" ")


def _is_parenthesised(text: str) -> bool:
    if text[0] != "(":
        return False
    unclosed = 0
    for match in _PARENTHESIS.finditer(text):
        unclosed += 1 if match[0] == "(" else -1
        if unclosed == 0:
            return match.end() == len(text)
    return False


def _shape_of(tree: Expr, parts: list[str]) -> Shape | None:
    """None unless each odd one of `parts` became a literal node. The string in `absTime("")` does not."""
    if tree.depth > _MAX_SHAPE_DEPTH:
        return None
    holes, offset = {}, 0
    for index, part in enumerate(parts):
        if index % 2:
            holes[offset, offset + len(part)] = index // 2
        offset += len(part)
    spans = {node.span for node in walk(tree) if type(node) is Literal}
    return _builder(tree, holes) if spans >= holes.keys() else None


def _builder(node: Expr, holes: dict[tuple[int, int], int]) -> Shape | None:
    """None if nothing under `node` varies, so that it can be shared as it is."""
    if node.span in holes:
        index = holes[node.span]
        return lambda values: Literal(values[index])
    children = [(child, _builder(child, holes)) for child in node.children]
    if not any(build for _, build in children):
        return None
    rebuild = node.with_children
    return lambda values: rebuild(tuple([build(values) if build else child for child, build in children]))


_PARSERS = {old: _SharingParser(old) for old in (False, True)}


def parse_record(text: str) -> Record | None:
    """`[a = 1; b = 2]`, sharing each value. None if it is less plain than that, or wrong."""
    bindings, at = [], 1
    while match := _SETTING.match(text, at):
        try:
            bindings.append((match[1], parse_shared(match[2].rstrip(" \t\r\n"))))
        except ParseError:
            return None
        at = match.end()
    plain = text[at:].lstrip(" \t\r\n") == "]" and all(is_plain_name(name) for name, _ in bindings)
    return Record.of(bindings) if plain else None


def parse_shared(text: str, *, old: bool = False) -> Expr:
    """As `parse`, but equal clauses are one node, and the spans mean nothing."""
    return _PARSERS[old].parse(text)

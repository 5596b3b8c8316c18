"""Reading the known text of a value around its unknown parts, so that those hide no fault outside them."""

from __future__ import annotations

import re
from typing import Final

from classad import ParseError
from classad.model import Expr
from classad.syntax import parse
from matchmaker.config import (
    HOLE,
    IRREGULAR,
    Definition,
    Expander,
    MacroTable,
    MacroUse,
    TracedText,
    error_offset,
)

MAX_ATTEMPTS: Final = 12
"""A value with holes is parsed at most this often."""

STRING_LITERAL: Final = r'"(?:\\"(?!\s*$)|[^"])*"'
"""A pattern for a string in old ClassAd syntax, in which a backslash escapes any quote but the last."""

_STAND_INS: Final = ("_", " ", "|")
"""What a hole may be: an operand; nothing, or a clause with its own operator; or an operator."""
_HOLES: Final = re.compile(rf"\s*({HOLE}(?:[{HOLE}\s]*{HOLE})?)\s*")
_STRING_OR_BRACKET: Final = re.compile(rf"{STRING_LITERAL}|[(){{}}\[\]\"]")


class BranchExpander(Expander):
    """Expands a macro that is set in branches of unknown outcome as one of them sets it, counted from the last."""

    def __init__(self, table: MacroTable, branch: int | None) -> None:
        super().__init__(table)
        self._branch = branch
        self.branch_count = 0
        """The most branches that any macro so far has had."""

    def uncertain_value(self, definition: Definition, use: MacroUse | None) -> TracedText:
        branches = [definition]
        while branches[-1].uncertainty and branches[-1].previous:
            branches.append(branches[-1].previous)
        self.branch_count = max(self.branch_count, len(branches))
        if self._branch is None:
            return super().uncertain_value(definition, use)
        return self.expand_definition(branches[min(self._branch, len(branches) - 1)], use)


def parse_around_holes(text: TracedText) -> Expr | ParseError | None:
    """Parse a value with a stand-in for each hole. An error is one that no hole explains; None, one that a hole may.

    A hole is taken to close every bracket and quote that it opens.
    """
    result = _parse_with_stand_ins(text.string, text.parsable)
    if isinstance(result, ParseError) and not text.known:
        return None if any(run.leaf.cause == IRREGULAR for _, run in text.runs()) else result
    return result


def _parse_with_stand_ins(text: str, source: str) -> Expr | ParseError | None:
    holes, tried = list(_HOLES.finditer(text)) if HOLE in text else [], dict[int, int]()
    if isinstance(result := _parse(source), Expr):
        return result
    for _ in range(MAX_ATTEMPTS):
        offset = error_offset(result, source)
        hole = next((each for each in holes if each.start() - 1 <= offset <= each.end()), None)
        if hole is None:
            return result
        start, end = hole.span(1)
        tried[start] = tried.get(start, 0) + 1
        if tried[start] == len(_STAND_INS):
            break
        source = source[:start] + _STAND_INS[tried[start]].ljust(end - start) + source[end:]
        if isinstance(result := _parse(source), Expr):
            return result
    bracket = unmatched_bracket(source)
    return _error_at(bracket) if bracket else None


def touches_hole(text: str, start: int, end: int) -> bool:
    """Return whether a span has a hole in it, or beside it with only blanks between, which may be part of it."""
    while start > 0 and text[start - 1].isspace():
        start -= 1
    while text[end : end + 1].isspace():
        end += 1
    return text.find(HOLE, max(0, start - 1), end + 1) >= 0


def parses(source: str) -> bool:
    """Return whether a daemon could parse some text as an expression."""
    return isinstance(_parse(source), Expr)


def _parse(source: str) -> Expr | ParseError:
    try:
        return parse(source, old=True)
    except ParseError as error:
        return error


def unmatched_bracket(source: str) -> re.Match[str] | None:
    """Find the first quote with no partner or bracket that closes nothing, or else the last that is never closed."""
    still_open: list[re.Match[str]] = []
    for token in _STRING_OR_BRACKET.finditer(source):
        if token[0] == '"':
            return token
        if token[0] in "({[":
            still_open.append(token)
        elif token[0] in ")}]":
            if not still_open:
                return token
            still_open.pop()
    return still_open[-1] if still_open else None


def bracket_fault(bracket: re.Match[str]) -> str:
    return f"this `{bracket[0]}` {'closes nothing' if bracket[0] in ')}]' else 'is never closed'}"


def _error_at(bracket: re.Match[str]) -> ParseError:
    *rows_above, row = bracket.string[: bracket.start()].split("\n")
    return ParseError(bracket_fault(bracket), None, len(rows_above) + 1, len(row) + 1)

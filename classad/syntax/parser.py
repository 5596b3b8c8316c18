"""Parsing text into a tree with spans, by the Lark grammar."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING, Any

from classad._support import MAX_DEPTH, MAX_LENGTH
from classad.model import Expr
from classad.syntax.diagnostics import (
    CLOSERS,
    TOO_DEEP,
    TOO_LONG,
    OffsetError,
    call_at_offset,
    diagnose,
    parse_error_at,
)
from classad.syntax.literals import read_string

if TYPE_CHECKING:
    from lark import Lark, Token, UnexpectedInput

# No level of nesting keeps more than five symbols on the stack, so a taller one can be refused at once.
_MAX_STACK = 5 * (MAX_DEPTH + 1)
_QUOTED = ("STRING", "QUOTED_NAME")
# In old syntax a backslash is plain, but for one before a quote that is not the last thing on its line.
_OLD_BACKSLASH = re.compile(r"""\\(?:["'](?!\n|\Z))?""")


@functools.cache
def _lark() -> Lark:
    """Build the parser on first use, since importing Lark and compiling the grammar are slow."""
    from classad.syntax.lark_tables import make_parser

    return make_parser()


def parse(text: str, *, old: bool = False) -> Expr:
    """Parse one expression. `old` reads strings as -long files and configuration write them.

    Raises `ParseError`, with the line and column in `text`.
    """
    if len(text) > MAX_LENGTH:
        raise parse_error_at(text, 0, TOO_LONG)
    try:
        return _run_parser(text, old)
    except OffsetError as problem:
        raise parse_error_at(text, problem.offset, problem.cause) from None


def _run_parser(text: str, old: bool) -> Expr:
    """Feed Lark one token at a time, to decode strings and to refuse deep nesting early."""
    from lark import UnexpectedInput

    # The grammar knows only new syntax. Masking old backslashes keeps every offset as it is in `text`.
    lexed = _OLD_BACKSLASH.sub(lambda match: "#" * len(match[0]), text) if old else text
    parser = _lark().parse_interactive(lexed)
    stack = parser.parser_state.value_stack
    previous = token = None
    try:
        for token in parser.lexer_thread.lex(parser.parser_state):  # type: ignore[no-untyped-call]
            if token.type in _QUOTED:
                token.value = _decode_quoted(text, token, old)
            parser.feed_token(token)
            if len(stack) > _MAX_STACK:
                raise OffsetError(TOO_DEEP, token.start_pos)
            previous = token
        tree: Expr = parser.feed_eof(token)  # type: ignore[no-untyped-call]
    except UnexpectedInput as error:
        raise _diagnose_lark_error(text, error, previous, parser) from None
    return tree


def _decode_quoted(text: str, token: Any, old: bool) -> str:
    """Return the value of a string or a quoted name. Only new syntax joins neighbouring strings."""
    if old and (close := token.index(token[0], 1)) < len(token) - 1:
        raise OffsetError("expected an operator between these two strings", token.start_pos + close + 1)
    return call_at_offset(token.start_pos, read_string, text[token.start_pos : token.end_pos], old)


def _diagnose_lark_error(
    text: str, error: UnexpectedInput, previous: Token | None, parser: Any
) -> OffsetError:
    token = getattr(error, "token", None)
    if token is None:
        start = error.pos_in_stream or 0
        end = start + 1
    elif token.type == "$END":
        start = end = len(text.rstrip())
    else:
        start, end = token.start_pos, token.end_pos
    stack = parser.parser_state.value_stack
    # Brackets that are closed, but not yet reduced, are still on the stack.
    brackets: list[int] = []
    for symbol in (symbol for symbol in stack if isinstance(symbol, str)):
        if symbol in CLOSERS:
            brackets.append(symbol.start_pos)  # type: ignore[attr-defined]
        elif symbol in CLOSERS.values():
            brackets.pop()
    before = "" if previous is None else text[previous.start_pos : previous.end_pos]
    return diagnose(text, start, text[start:end], before, _expected_terminals(parser), brackets)


def _expected_terminals(parser: Any) -> set[str]:
    """Return the terminals that could come next. Lark's own `accepts` would build a node at each reduction."""
    table = parser.parser_state.parse_conf.states

    def shifts(terminal: str) -> bool:
        states = list(parser.parser_state.state_stack)
        while terminal in table[states[-1]]:
            _, rule = table[states[-1]][terminal]
            if isinstance(rule, int):
                return True
            del states[len(states) - len(rule.expansion) :]
            states.append(table[states[-1]][rule.origin.name][1])
        return False

    return {terminal for terminal in parser.choices() if terminal.isupper() and shifts(terminal)}

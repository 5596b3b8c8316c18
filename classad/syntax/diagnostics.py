"""The parser's limits, and what is wrong with a text in plain words."""

from __future__ import annotations

from collections.abc import Callable, Set
from typing import TypeVar

from classad.errors import ParseError

MAX_DEPTH = 1000
MAX_LENGTH = 8_000_000

TOO_DEEP = f"the expression is nested more than {MAX_DEPTH:,} levels deep"
TOO_LONG = f"the expression is longer than {MAX_LENGTH:,} characters"

CLOSERS = {"(": ")", "[": "]", "{": "}"}

T = TypeVar("T")


class Problem(Exception):
    """A cause and an offset, raised where the whole text is not at hand."""

    def __init__(self, cause: str, offset: int) -> None:
        self.cause, self.offset = cause, offset


def problem_at(offset: int, read: Callable[..., T], *arguments: object) -> T:
    try:
        return read(*arguments)
    except ParseError as error:
        raise Problem(error.cause, offset) from None


def error_in(text: str, offset: int, cause: str) -> ParseError:
    return ParseError(cause, None, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))


def moved(error: ParseError, file: str | None, line: int, column: int = 1) -> ParseError:
    """The same error, for a text that begins at `line` and `column` of `file`."""
    lines_down = (error.line or 1) - 1
    start = 1 if lines_down else column
    return ParseError(error.cause, file, line + lines_down, start + (error.column or 1) - 1)


def excerpt(text: str) -> str:
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:30])
    return f"`{shown}...`" if len(text) > 30 else f"`{shown}`"


def describe(
    text: str, offset: int, found: str, previous: str, expected: Set[str], brackets: list[int]
) -> Problem:
    """Why `found` (empty at the end of the text) cannot follow `previous`.

    `expected` names the terminals that could, and `brackets` are the offsets of those still open.
    """
    rest = text[offset : offset + 2]
    if previous == "/" and text[offset - 1 : offset + 1] == "/*":
        return Problem("this comment is never closed", offset - 1)
    if cause := _bad_token(rest, found, previous, adjacent=text.endswith(previous, 0, offset)):
        return Problem(cause, offset)
    after = f" after {excerpt(previous)}" if previous else ""
    instead = f"found {excerpt(found)}" if found else "the text ends"
    if not previous and not found:
        return Problem("the expression is empty", 0)
    if "NUMBER" in expected:
        hint = "; put it in parentheses" if previous.startswith("?") and found in tuple("+-!~") else ""
        return Problem(f"expected a value{after}, but {instead}{hint}", offset)
    if "NAME" in expected:
        return Problem(f"expected an attribute's name{after}, but {instead}", offset)
    if expected == {"EQUAL"}:
        return Problem(f"expected `=`{after}, but {instead}", offset)
    return _after_operand(text, offset, found, after, instead, expected, brackets)


def _bad_token(rest: str, found: str, previous: str, adjacent: bool) -> str | None:
    if rest == "/*":
        return "this comment is never closed"
    if found in ('"', "'"):
        return "this string is never closed" if found == '"' else "this quoted name is never closed"
    if rest in ("$(", "$$"):
        return "a `$(...)` macro is not ClassAd syntax; it has to be expanded first"
    if found and found in "\u201c\u201d\u2018\u2019":
        return 'a curly quote is not ClassAd syntax; write `"`'
    if len(found) == 1 and found.isdigit() and found.isascii() and rest[1:] in tuple("0123456789.eE"):
        return "a decimal point must have digits after it, and a number has only one"
    if adjacent and previous[-1:].isdigit() and previous[0] in "-.0123456789" and rest[:1].isalpha():
        return "a number cannot have letters in it, such as a unit or `0x`"
    return None


def _after_operand(
    text: str, offset: int, found: str, after: str, instead: str, expected: Set[str], brackets: list[int]
) -> Problem:
    if found == "=":
        return Problem("`=` does not compare; write `==`", offset)
    if "COLON" in expected and found in ("", ")", "]", "}", ",", ";"):
        return Problem(f"expected the `:` that goes with `?`, but {instead}", offset)
    opener = text[brackets[-1]] if brackets else None
    if opener and not found:
        return Problem(f"this `{opener}` is never closed", brackets[-1])
    if found in CLOSERS.values():
        cause = f"expected `{CLOSERS[opener]}`, but {instead}" if opener else f"this `{found}` closes nothing"
        return Problem(cause, offset)
    separator = " or `,`" if "COMMA" in expected else " or `;`" if "SEMICOLON" in expected else ""
    return Problem(f"expected an operator{separator}{after}, but {instead}", offset)

"""Syntax errors: saying in plain words what is wrong with a text, and where."""

from __future__ import annotations

from collections.abc import Callable, Set
from typing import TypeVar

from classad._support import MAX_DEPTH, MAX_LENGTH
from classad.errors import ParseError

TOO_DEEP = f"the expression is nested more than {MAX_DEPTH:,} levels deep"
TOO_LONG = f"the expression is longer than {MAX_LENGTH:,} characters"

CLOSERS = {"(": ")", "[": "]", "{": "}"}

T = TypeVar("T")


class OffsetError(Exception):
    """A syntax error at an offset. `parse`, which has the whole text, turns it into a `ParseError`."""

    def __init__(self, cause: str, offset: int) -> None:
        self.cause, self.offset = cause, offset


def call_at_offset(offset: int, read: Callable[..., T], *arguments: object) -> T:
    """Call a function that reads one token, and give any `ParseError` from it the token's offset."""
    try:
        return read(*arguments)
    except ParseError as error:
        raise OffsetError(error.cause, offset) from None


def parse_error_at(text: str, offset: int, cause: str) -> ParseError:
    """Make a `ParseError` with the line and the column of an offset in `text`."""
    return ParseError(cause, None, *line_and_column(text, offset))


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


def relocated(error: ParseError, file: str | None, line: int, column: int = 1) -> ParseError:
    """Return the error with its place in a file, given that the parsed text began at `line` and `column`."""
    lines_down = (error.line or 1) - 1
    start = 1 if lines_down else column
    return ParseError(error.cause, file, line + lines_down, start + (error.column or 1) - 1)


def excerpt(text: str, length: int = 30) -> str:
    """Quote the start of some text for a message, with unprintable characters escaped."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:length])
    return f"`{shown}...`" if len(text) > length else f"`{shown}`"


def diagnose(
    text: str, offset: int, found: str, previous: str, expected: Set[str], brackets: list[int]
) -> OffsetError:
    """Explain why the token `found`, which is empty at the end of the text, cannot follow `previous`.

    `expected` names the terminals that could, and `brackets` are the offsets of the brackets still open.
    """
    rest = text[offset : offset + 2]
    if previous == "/" and text[offset - 1 : offset + 1] == "/*":
        return OffsetError("this comment is never closed", offset - 1)
    if cause := _diagnose_token(rest, found, previous, adjacent=text.endswith(previous, 0, offset)):
        return OffsetError(cause, offset)
    after = f" after {excerpt(previous)}" if previous else ""
    instead = f"found {excerpt(found)}" if found else "the text ends"
    if not previous and not found:
        return OffsetError("the expression is empty", 0)
    if "NUMBER" in expected:
        hint = "; put it in parentheses" if previous.startswith("?") and found in tuple("+-!~") else ""
        return OffsetError(f"expected a value{after}, but {instead}{hint}", offset)
    if "NAME" in expected:
        return OffsetError(f"expected an attribute's name{after}, but {instead}", offset)
    if expected == {"EQUAL"}:
        return OffsetError(f"expected `=`{after}, but {instead}", offset)
    return _diagnose_after_operand(text, offset, found, after, instead, expected, brackets)


def _diagnose_token(rest: str, found: str, previous: str, adjacent: bool) -> str | None:
    """Name a mistake inside one token, if there is one. `rest` is the next two characters of the text."""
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


def _diagnose_after_operand(
    text: str, offset: int, found: str, after: str, instead: str, expected: Set[str], brackets: list[int]
) -> OffsetError:
    """Explain a token that stands where an operator, a separator or a closing bracket is due."""
    if found == "=":
        return OffsetError("`=` does not compare; write `==`", offset)
    if "COLON" in expected and found in ("", ")", "]", "}", ",", ";"):
        return OffsetError(f"expected the `:` that goes with `?`, but {instead}", offset)
    opener = text[brackets[-1]] if brackets else None
    if opener and not found:
        return OffsetError(f"this `{opener}` is never closed", brackets[-1])
    if found in CLOSERS.values():
        cause = f"expected `{CLOSERS[opener]}`, but {instead}" if opener else f"this `{found}` closes nothing"
        return OffsetError(cause, offset)
    separator = " or `,`" if "COMMA" in expected else " or `;`" if "SEMICOLON" in expected else ""
    return OffsetError(f"expected an operator{separator}{after}, but {instead}", offset)

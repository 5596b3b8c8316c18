"""The arguments in `use CATEGORY : Template(a, b)`, and how the template's text refers to them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from matchmaker.config.language.errors import LanguageError
from matchmaker.config.language.lines import LogicalLine
from matchmaker.config.language.text import Origin, TracedText
from matchmaker.config.language.words import trim

_NAME: Final = re.compile(r"[\s,]*([^\s,(]+)\s*", re.ASCII)
_STRING_OR_PUNCTUATION: Final = re.compile(r'"[^"]*"|[()\[\]{},]')
_PARAMETER: Final = re.compile(
    r"\$\((?P<index>\d+)(?P<mark>[?#+]?)(?::(?P<default>(?:[^()]|\([^()]*\))*))?\)"
)


def template_calls(text: str) -> Iterator[tuple[str, str]]:
    """Yield each name in `A, B(x, y)`, with the text between its parentheses."""
    at = 0
    while found := _NAME.match(text, at):
        at, arguments = found.end(), ""
        if text.startswith("(", at):
            end = next((offset for offset, depth in _punctuation(text, at) if depth == 0), None)
            if end is None:
                raise LanguageError(f"the arguments of {found[1]} lack their `)`")
            at, arguments = end + 1, text[at + 1 : end]
        yield found[1], arguments


def template_lines(template: str, arguments: str, origin: Origin) -> list[LogicalLine]:
    """Return the lines that a `use` at `origin` stands for."""
    rows = map(trim, fill_in_arguments(template, arguments).split("\n"))
    texts = (TracedText(row, origin, from_defaults=True) for row in rows if row and row[0] != "#")
    return [LogicalLine(text, origin) for text in texts]


def fill_in_arguments(template: str, arguments: str) -> str:
    """Return a template's text with its parameters replaced.

    `$(2)` is the second argument, `$(2+)` all from there on, and `$(2?)` whether it is given. `$(0)` is all
    of them, and `$(0#)` their number. An empty argument does not count.
    """
    commas = [at for at, depth in _punctuation(arguments) if depth == 0 and arguments[at] == ","]
    bounds = zip([0, *(at + 1 for at in commas)], [*commas, len(arguments)], strict=True)
    spans = [(start, end) for start, end in bounds if trim(arguments[start:end])]

    def value_of(parameter: re.Match[str]) -> str:
        index, mark = int(parameter["index"]), parameter["mark"]
        if mark == "#":
            return str(len(spans))
        if index == 0:
            value = arguments
        elif index > len(spans):
            value = ""
        else:
            start, end = spans[index - 1]
            value = arguments[start:] if mark == "+" else arguments[start:end]
        if mark == "?":
            return "1" if trim(value) else "0"
        return trim(value) or parameter["default"] or ""

    return _PARAMETER.sub(value_of, template)


def _punctuation(text: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the offset of each bracket and comma outside strings, with the depth of brackets after it."""
    depth = 0
    for found in _STRING_OR_PUNCTUATION.finditer(text, start):
        if not found[0].startswith('"'):
            depth += (found[0] in "([{") - (found[0] in ")]}")
            yield found.start(), depth

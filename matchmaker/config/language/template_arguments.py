"""The names and arguments after `use CATEGORY :`, and pasting the arguments into a template."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from matchmaker.config.language.functions import Misuse

_NAME: Final = re.compile(r"[\s,]*([^\s,(]+)\s*")
_PARAMETER: Final = re.compile(r"\$\((\d+)([?#+]?)(?::((?:[^()]|\([^()]*\))*))?\)")


def calls(text: str) -> Iterator[tuple[str, str]]:
    """Each name in `A, B(x, y)`, with the text between its parentheses."""
    at = 0
    while found := _NAME.match(text, at):
        at, arguments = found.end(), ""
        if text.startswith("(", at):
            end = next((i for i, depth in _outside_quotes(text, at) if depth == 0), None)
            if end is None:
                raise Misuse(f"the arguments of {found[1]} lack their `)`")
            at, arguments = end + 1, text[at + 1 : end]
        yield found[1], arguments


def _outside_quotes(text: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """The place of each bracket and comma, and the depth after it."""
    depth = 0
    for found in re.compile(r'"[^"]*"|[()\[\]{},]').finditer(text, start):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if len(found[0]) == 1:
            yield found.start(), depth


def with_arguments(template: str, arguments: str) -> str:
    """`$(2)` is the second, `$(2+)` all from there on, `$(2?)` whether it is given, `$(0#)` their number."""
    commas = [at for at, depth in _outside_quotes(arguments) if depth == 0 and arguments[at] == ","]
    bounds = zip([0, *(at + 1 for at in commas)], [*commas, len(arguments)], strict=True)
    spans = [(start, end) for start, end in bounds if arguments[start:end].strip()]  # an empty one is none
    count = len(spans)

    def paste(found: re.Match[str]) -> str:
        index, mark, value = int(found[1]), found[2], arguments
        if index > count:
            value = ""
        elif index:
            value = arguments[spans[index - 1][0] : None if mark == "+" else spans[index - 1][1]]
        if mark in ("?", "#"):
            return str(count if mark == "#" else int(bool(value.strip())))
        return value.strip() or found[3] or ""

    return _PARAMETER.sub(paste, template)

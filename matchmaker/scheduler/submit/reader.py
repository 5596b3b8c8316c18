"""From a submit file's text to its assignments and `queue` statements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from classad import InputError

MAX_CHARACTERS = 1 << 26
_ASSIGNMENT = re.compile(r"(\+?[\w.]+)\s*=\s*(.*)", re.ASCII | re.DOTALL)
_KEYWORD = re.compile(r"(queue|if|elif|else|endif)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_OPEN_LIST = re.compile(r"\b(in|from|matching)\b[^(]*?(?<!\$)\((?!.*\)$)", re.IGNORECASE)


class Place(NamedTuple):
    file: str
    line: int
    column: int


class Statement(NamedTuple):
    """A `keyword` of "=" is an assignment to `name`. `place` is where the text begins."""

    keyword: str
    name: str
    text: str
    place: Place


def _lines(text: str, file: str) -> Iterator[tuple[Place, str]]:
    pieces: list[str] = []
    place = Place(file, 1, 1)
    for number, row in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        content = row.strip()
        if content.startswith("#") or not (content or pieces):
            continue
        if not pieces:
            place = Place(file, number, len(row) - len(row.lstrip()) + 1)
        if "\0" in content:
            raise InputError("this is not text: it holds a zero byte", *place)
        pieces.append(content.removesuffix("\\"))
        if not content.endswith("\\"):
            if line := "".join(pieces).strip():
                yield place, line
            pieces = []


def statements(text: str, file: str) -> Iterator[Statement]:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a submit file holds at most {MAX_CHARACTERS:,} characters", file)
    lines = _lines(text.removeprefix("\ufeff"), file)
    for place, line in lines:
        if found := _ASSIGNMENT.fullmatch(line):
            name = "MY." + found[1][1:] if found[1].startswith("+") else found[1]
            yield Statement("=", name, found[2], place._replace(column=place.column + found.start(2)))
        elif found := _KEYWORD.fullmatch(line):
            keyword, rest = found[1].lower(), found[2] or ""
            if keyword == "queue" and _OPEN_LIST.search(rest[:4096] + rest[4096:][-1:]):
                rest = "\n".join([rest, *_list_rows(lines, place), ")"])
            yield Statement(keyword, "", rest, place)
        elif found := re.match(r"(include|use|error|warning)\b[\w ]*:", line, re.IGNORECASE):
            raise InputError(f"{found[1]} is not supported in a submit file", *place)
        else:
            raise InputError("expected `command = value`, or `queue`", *place)


def _list_rows(lines: Iterator[tuple[Place, str]], start: Place) -> Iterator[str]:
    for _, line in lines:
        if line.startswith(")"):
            return
        yield line
    raise InputError("this list is never closed by a `)` on a line of its own", *start)

"""The `queue` statement: how many jobs, and with which values of its variables."""

from __future__ import annotations

import glob
import re
from pathlib import Path
from typing import NamedTuple

from classad import InputError, ParseError
from classad.interpreter import evaluate
from classad.syntax import parse
from matchmaker.scheduler.submit.macros import Macros
from matchmaker.scheduler.submit.reader import MAX_CHARACTERS, Place, Statement

_KEYWORD = re.compile(r"(?<!\S)(in|from|matching)(?![^\s(\[])", re.IGNORECASE)
_SLICE = re.compile(r"\[\s*(-?\d{0,9})\s*:\s*(-?\d{0,9})\s*(?::\s*(\d{0,9})\s*)?\]")
_NAME = re.compile(r"[A-Za-z_][\w.]*")
_SEPARATOR = re.compile(r"\s*,\s*|\s+")


class Items(NamedTuple):
    """`steps` jobs for each row. A row is its index before any slice was taken, and its text."""

    steps: int
    names: list[str]
    rows: list[tuple[int, str]]

    def values(self, row: str) -> dict[str, str]:
        """The last variable takes the rest of the row."""
        fields = _SEPARATOR.split(row, len(self.names) - 1) if len(self.names) > 1 else [row]
        return dict.fromkeys(self.names, "") | dict(zip(self.names, fields, strict=False))


def items_of(statement: Statement, macros: Macros) -> Items:
    place, keyword = statement.place, _KEYWORD.search(statement.text)
    if keyword is None:
        return Items(_count(macros.expand(statement.text, place), place), [], [(0, "")])
    words = macros.expand(statement.text[: keyword.start()], place).replace(",", " ").split()
    names: list[str] = []
    while words and _NAME.fullmatch(words[-1]):
        names.insert(0, words.pop().lower())
    rest, chosen, kind = statement.text[keyword.end() :].strip(), slice(None), ""
    if keyword[1].lower() == "matching" and (found := re.match(r"(files|dirs|any)\s+", rest, re.IGNORECASE)):
        kind, rest = found[1].lower(), rest[found.end() :]
    if found := _SLICE.match(rest):
        start, stop, step = (int(part) if part and part != "-" else None for part in found.groups())
        chosen, rest = slice(start, stop, step or None), rest[found.end() :].strip()
    rows = _rows(keyword[1].lower(), rest, kind, macros, place)
    return Items(_count(" ".join(words), place), names or ["item"], list(enumerate(rows))[chosen])


def _count(text: str, place: Place) -> int:
    try:
        count = evaluate(parse(text)) if text else 1
    except ParseError:
        count = -1
    if type(count) is not int or count < 0:
        raise InputError(f"expected a number of jobs after queue, not `{text[:80]}`", *place)
    return count


def _rows(keyword: str, text: str, kind: str, macros: Macros, place: Place) -> list[str]:
    inline = text.startswith("(") and text.endswith(")")
    text = text[1:-1] if inline else macros.expand(text, place)
    if keyword == "in":
        return re.findall(r"[^\s,]+", text)
    if macros.submitter.is_isolated and (keyword == "matching" or not inline):
        raise InputError(f"queue {keyword} cannot read files in a submission from another machine", *place)
    home = Path(macros.submitter.directory)
    if keyword == "matching":
        patterns = re.findall(r"[^\s,]+", text)
        found = (name for pattern in patterns for name in sorted(glob.glob(pattern, root_dir=home)))  # noqa: PTH207
        wanted = {"files": (False,), "dirs": (True,)}.get(kind, (False, True))
        return list(
            dict.fromkeys(
                name.rstrip("/") + "/" * is_dir
                for name in found
                if (is_dir := (home / name).is_dir()) in wanted
            )
        )
    if not inline:
        if text.endswith("|"):
            raise InputError("queue from a command is not supported; write its output to a file", *place)
        try:
            text = read_text(home / text)
        except OSError as error:
            raise InputError(f"cannot read {text}: {error.strerror}", *place) from None
    return [row for line in re.split(r"[\r\n]", text) if (row := line.strip())]


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_CHARACTERS + 1)
    if len(data) > MAX_CHARACTERS:
        raise InputError(f"the file is longer than {MAX_CHARACTERS:,} bytes", str(path))
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return data.decode("utf-16", "replace")
    return data.decode("utf-8-sig", "surrogateescape")

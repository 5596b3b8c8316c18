"""The `queue` statement: how many jobs it makes, and with which values of its variables."""

from __future__ import annotations

import glob
import math
import re
from collections import Counter
from pathlib import Path
from typing import Final, NamedTuple

from classad import InputError, ParseError
from classad.interpreter import evaluate
from classad.syntax import parse
from matchmaker.config import HOLE, Origin, Remark, split_words, trim
from matchmaker.scheduler.submit.macros import SubmitTable

_KEYWORD: Final = re.compile(r"(?<!\S)(in|from|matching)(?![^\s(\[])", re.IGNORECASE | re.ASCII)
_KIND_OF_FILE: Final = re.compile(r"(files|dirs|any)\s+", re.IGNORECASE | re.ASCII)
_SLICE: Final = re.compile(r"\[\s*(-?\d{0,9})\s*(?::\s*(-?\d{0,9})\s*(?::\s*(\d{0,9})\s*)?)?\]", re.ASCII)
_VARIABLE: Final = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
_FIELD_SEPARATOR: Final = re.compile(r"[ \t]*,[ \t]*|[ \t]+")
_UNIT_SEPARATOR: Final = "\x1f"


class QueueStatement(NamedTuple):
    """What follows the word `queue`. Its first line has been expanded, and the rows of a list have not."""

    arguments: str
    origin: Origin


class Items(NamedTuple):
    """The jobs that a `queue` statement asks for: `steps` of them for each row."""

    steps: int
    variables: list[str]
    """In lower case."""
    rows: list[tuple[int, str]]
    """Each row's index before any slice was taken, and its text."""

    def values(self, row: str) -> dict[str, str]:
        """Divide a row among the variables. The last one takes all that is left.

        A row that holds a unit separator is divided only at those, so that its fields may hold commas.
        """
        splits = len(self.variables) - 1
        if splits < 1:
            fields = [row]
        elif _UNIT_SEPARATOR in row:
            fields = list(map(trim, row.split(_UNIT_SEPARATOR, splits)))
        else:
            fields = _FIELD_SEPARATOR.split(row, splits)
        return dict.fromkeys(self.variables, "") | dict(zip(self.variables, fields, strict=False))


def opens_list(arguments: str) -> bool:
    """Whether the first line of a `queue` statement has a `(` whose rows are on the lines below."""
    keyword = _KEYWORD.search(arguments)
    if keyword is None:
        return False
    source = _split_options(keyword[1].lower(), trim(arguments[keyword.end() :])).source
    return source.startswith("(") and not source.endswith(")")


class _Options(NamedTuple):
    kind: str
    chosen: slice
    source: str


def _split_options(keyword: str, source: str) -> _Options:
    """Take the kind of file and the slice, where they are given, off what follows the keyword."""
    kind, chosen = "any", slice(None)
    if keyword == "matching" and (found := _KIND_OF_FILE.match(source)):
        kind, source = found[1].lower(), source[found.end() :]
    if found := _SLICE.match(source):
        start, stop, step = (int(part) if part and part != "-" else None for part in found.groups())
        chosen, source = slice(start, stop, step or None), trim(source[found.end() :])
    return _Options(kind, chosen, source)


def items_of(statement: QueueStatement, table: SubmitTable) -> Items:
    """Work out `queue [COUNT] [VARIABLES] [in|from|matching [SLICE] ITEMS]`. This may add to the warnings."""
    submitter, warnings = table.submitter, table.warnings
    arguments, origin = statement
    found = _KEYWORD.search(arguments)
    if found is None:
        return Items(_count(arguments, origin), variables=[], rows=[(0, "")])
    keyword, source = found[1].lower(), trim(arguments[found.end() :])
    words = split_words(arguments[: found.start()])
    variables: list[str] = []
    while words and _VARIABLE.fullmatch(words[-1]):
        variables.insert(0, words.pop().lower())

    kind, chosen, source = _split_options(keyword, source)
    if keyword != "matching" and source.startswith("["):
        raise InputError("expected a slice such as [1:5] or [::2]", *origin)
    is_inline = source.startswith("(") and source.endswith(")")
    if is_inline:
        source = source[1:-1]

    if keyword == "in":
        rows = split_words(source)
    elif keyword == "from" and is_inline:
        rows = _nonblank_lines(source)
    elif not table.reads_items:
        rows, chosen = [HOLE], slice(None)
    elif submitter.is_isolated:
        raise InputError(f"queue {keyword} cannot read files in a submission from another machine", *origin)
    elif keyword == "from" and source.endswith("|") and submitter.is_trial:
        warnings.append(
            Remark(origin, "the command is not run: we do not know its items, and try an empty one")
        )
        rows, chosen = [""], slice(None)
    elif keyword == "from":
        rows = _rows_of_file(source, table, origin)
    else:
        names = _matching_names(split_words(source), kind, Path(submitter.directory))
        rows = list(dict.fromkeys(names))
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            warnings.append(
                Remark(origin, f"{repeated[0]} matches more than one pattern, and is queued once")
            )
    return Items(_count(" ".join(words), origin), variables or ["item"], list(enumerate(rows))[chosen])


def _count(text: str, origin: Origin) -> int:
    try:
        count = evaluate(parse(text)) if text and HOLE not in text else 1
    except ParseError:
        count = -1
    if not (type(count) is int or (type(count) is float and math.isfinite(count))) or count < 0:
        raise InputError(f"expected a number of jobs after queue, not `{text[:80]}`", *origin)
    return int(count)


def _nonblank_lines(text: str) -> list[str]:
    return [row for line in re.split(r"[\r\n]", text) if (row := trim(line))]


def _rows_of_file(name: str, table: SubmitTable, origin: Origin) -> list[str]:
    if name.endswith("|"):
        raise InputError("queue from a command is not supported; write its output to a file", *origin)
    try:
        text = table.read_text(Path(table.submitter.directory, name))
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}", *origin) from None
    if "\0" in text:
        raise InputError(
            "this is not text: it holds a zero byte", name, text.count("\n", 0, text.index("\0")) + 1
        )
    return _nonblank_lines(text)


def _matching_names(patterns: list[str], kind: str, directory: Path) -> list[str]:
    """Return the names that match each pattern. `kind` is `files`, `dirs` or `any`, and a folder ends in `/`."""
    names = []
    for pattern in patterns:
        for name in sorted(glob.glob(pattern, root_dir=directory)):  # noqa: PTH207
            is_folder = (directory / name).is_dir()
            if kind in ("any", "dirs" if is_folder else "files"):
                names.append(name.rstrip("/") + "/" if is_folder else name)
    return names

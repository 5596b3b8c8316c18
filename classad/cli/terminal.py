"""Printing paragraphs, tables, JSON and progress bars. Rich is imported only when there is a bar to draw."""

from __future__ import annotations

import io
import json
import logging
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, Any, cast

import click

_PROGRESS_DELAY_SECONDS = 0.5
_JSON_BATCH_ITEMS = 1000
_MIN_WIDTH = 80
_MIN_WRAPPED_COLUMN = 20
# Control codes, the characters that override the direction of text, and the stand-ins for undecodable bytes.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LAYOUT = "\n\t"


def printable(text: str, keep: str = "") -> str:
    """Escape whatever a terminal would obey in text that came from an ad, but for the characters in `keep`."""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """Like `printable`, for text that has line breaks and tabs of its own."""
    return printable(text, keep=_LAYOUT)


def _escape_as_json(found: re.Match[str]) -> str:
    return found[0] if found[0] in _LAYOUT else f"\\u{ord(found[0]):04x}"


class _EscapingStream(io.RawIOBase):
    """Passes UTF-8 on to a terminal with its control codes escaped, in a form that keeps JSON valid.

    Each write must end on a whole character.
    """

    def __init__(self, terminal: IO[bytes]) -> None:
        self._terminal = terminal

    def write(self, data: Any) -> int:
        text = bytes(data).decode(errors="surrogateescape")
        self._terminal.write(_UNSAFE.sub(_escape_as_json, text).encode())
        return len(data)


def escaping(stream: IO[bytes]) -> IO[bytes]:
    """Return a stream for ads: a pipe or a file as it is, and a terminal with its control codes escaped."""
    return cast(IO[bytes], _EscapingStream(stream)) if stream.isatty() else stream


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def log_to_stderr() -> None:
    """Have Python's fallback handler print every warning, and the notes of `classad`, with control codes escaped."""
    assert logging.lastResort is not None
    logging.lastResort.setFormatter(_EscapingFormatter())
    logging.lastResort.setLevel(logging.INFO)
    logging.getLogger("classad").setLevel(logging.INFO)


@contextmanager
def progress(verb: str) -> Iterator[Callable[[str, float, float | None], None]]:
    """Yield a function `report(what, done, total)`. Bars appear on a terminal's stderr if the work is slow."""
    started = time.monotonic()
    tasks: dict[str, Any] = {}
    bars: Any = None

    def report(what: str, done: float, total: float | None) -> None:
        nonlocal bars
        if bars is None and sys.stderr.isatty() and time.monotonic() - started > _PROGRESS_DELAY_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bars = stack.enter_context(
                Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
        if bars is not None:
            if what not in tasks:
                from rich.markup import escape

                tasks[what] = bars.add_task(escape(printable(f"{verb} {what}")), total=total)
            bars.update(tasks[what], completed=done)

    with ExitStack() as stack:
        yield report


def terminal_width() -> int:
    """Return how many columns a report may fill. In a pipe or a file that is 80, as for a mail."""
    return max(_MIN_WIDTH, shutil.get_terminal_size((_MIN_WIDTH, 0)).columns)


def _wrapped(text: str, width: int) -> list[str]:
    """Break at blanks only, so that a slot's name or a path can still be copied."""
    if len(text) <= width:
        return [text.rstrip()]
    return textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False) or [""]


def _hanging(text: str, prefix: str, width: int) -> list[str]:
    """Return the lines of a paragraph. A word that is too long for its place moves left, on a line of its own."""
    first, *rest = _wrapped(text, width - len(prefix))
    if len(first) <= width < len(prefix + first):
        first, rest = "", [first, *rest]
    lines = [(prefix + first).rstrip()] if (prefix + first).strip() else []
    return lines + [" " * min(len(prefix), width - len(line)) + line for line in rest]


def print_paragraph(text: str, prefix: str = "", *, bold: bool = False, err: bool = False) -> None:
    """Print text in the terminal's width. Its later lines hang under the end of the prefix."""
    lines = _hanging(printable(text), printable(prefix), terminal_width())
    click.secho("\n".join(lines), bold=bold, err=err)


def print_list(title: str, items: Iterable[str], *, err: bool = False) -> None:
    """Print a blank line, a title and a paragraph for each item; or nothing, if there is no item."""
    if items := list(items):
        click.echo(err=err)
        print_paragraph(title, bold=True, err=err)
        for item in items:
            print_paragraph(item, "  - ", err=err)


def print_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    indent: int = 0,
    *,
    wrap: bool = False,
    fold: bool = False,
) -> None:
    """Print aligned columns. A heading that ends in `>` aligns its column right.

    No cell is cut. With `wrap`, the last column is broken into lines that fit the terminal. With `fold`, a first
    cell that would push its row past the terminal's edge goes above the rest of the row, as in `df`.
    """
    right = [heading.endswith(">") for heading in headings]
    cells = [[printable(f"{cell:,}" if type(cell) is int else str(cell)) for cell in row] for row in rows]
    titles = [printable(heading.removesuffix(">")) for heading in headings]
    widths = [max(map(len, column)) for column in zip(titles, *cells, strict=True)]
    margin, terminal = " " * indent, terminal_width()
    if fold:
        widths[0] = max(0, min(widths[0], terminal - indent - sum(width + 2 for width in widths[1:])))
    start_of_last = indent + sum(width + 2 for width in widths[:-1])
    room = max(_MIN_WRAPPED_COLUMN, terminal - start_of_last)

    def line(row: list[str]) -> str:
        if len(row[0]) > widths[0]:
            return "\n".join([*_hanging(row[0], margin, terminal), line(["", *row[1:]])])
        if wrap and len(row[-1]) > room:
            row = [*row[:-1], ("\n" + " " * start_of_last).join(_wrapped(row[-1], room))]
        padded = (c.rjust(w) if r else c.ljust(w) for c, w, r in zip(row, widths, right, strict=True))
        return margin + "  ".join(padded).rstrip()

    click.echo("\n".join([click.style(line(titles), bold=True), *map(line, cells)]))


def print_titled_table(
    title: str, headings: Sequence[str], rows: Sequence[Sequence[object]], key: str = ""
) -> None:
    """Print a blank line, a title, a folded table and the key to its words; or nothing, if there is no row."""
    if rows:
        click.echo()
        print_paragraph(title, bold=True)
        print_table(headings, rows, indent=2, fold=True)
        if key:
            click.echo()
            print_paragraph(key, "  ")


def print_json(fields: Mapping[str, Any]) -> None:
    """Print an object on one line. Long lists go out in pieces, as the encoder needs ten times their text."""
    for number, (name, value) in enumerate(fields.items()):
        sys.stdout.write(f"{', ' if number else '{'}{json.dumps(name)}: ")
        if isinstance(value, list) and value:
            for at in range(0, len(value), _JSON_BATCH_ITEMS):
                items = json.dumps(value[at : at + _JSON_BATCH_ITEMS])[1:-1]
                sys.stdout.write((", " if at else "[") + items)
            sys.stdout.write("]")
        else:
            sys.stdout.write(json.dumps(value))
    sys.stdout.write("}\n")

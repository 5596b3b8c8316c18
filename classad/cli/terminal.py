"""Printing paragraphs, tables, JSON and progress bars. Rich is imported only when there is a bar to draw."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import click

_PROGRESS_DELAY_SECONDS = 0.5
_JSON_BATCH_ITEMS = 1000
_MIN_WIDTH = 80
_MIN_WRAPPED_COLUMN = 20


def printable(text: str) -> str:
    """Escape whatever a terminal would obey in text that came from an ad."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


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
    return textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False) or [""]


def print_paragraph(text: str, prefix: str = "", *, bold: bool = False, err: bool = False) -> None:
    """Print text in the terminal's width. Its later lines hang under the end of the prefix."""
    lines = _wrapped(printable(text), terminal_width() - len(prefix))
    click.secho(prefix + ("\n" + " " * len(prefix)).join(lines), bold=bold, err=err)


def print_list(title: str, items: Iterable[str]) -> None:
    """Print a blank line, a title and a paragraph for each item; or nothing, if there is no item."""
    if items := list(items):
        click.echo()
        print_paragraph(title, bold=True)
        for item in items:
            print_paragraph(item, "  - ")


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], indent: int = 0, *, wrap: bool = False
) -> None:
    """Print aligned columns. A heading that ends in `>` aligns its column right.

    No cell is cut. With `wrap`, the last column is broken into lines that fit the terminal.
    """
    right = [heading.endswith(">") for heading in headings]
    cells = [[printable(f"{cell:,}" if type(cell) is int else str(cell)) for cell in row] for row in rows]
    titles = [heading.removesuffix(">") for heading in headings]
    widths = [max(map(len, column)) for column in zip(titles, *cells, strict=True)]
    start_of_last = indent + sum(width + 2 for width in widths[:-1])
    room = max(_MIN_WRAPPED_COLUMN, terminal_width() - start_of_last)

    def line(row: list[str]) -> str:
        if wrap and len(row[-1]) > room:
            row = [*row[:-1], ("\n" + " " * start_of_last).join(_wrapped(row[-1], room))]
        padded = (c.rjust(w) if r else c.ljust(w) for c, w, r in zip(row, widths, right, strict=True))
        return " " * indent + "  ".join(padded).rstrip()

    click.echo("\n".join([click.style(line(titles), bold=True), *map(line, cells)]))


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

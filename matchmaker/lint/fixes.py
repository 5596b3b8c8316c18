"""Applying the safe fixes, and leaving every other byte as it was."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final, NamedTuple

from classad import InputError
from classad._support import replacing
from matchmaker.lint.engine import Options, Report, lint_paths

_MOST_ROUNDS: Final = 5


class Change(NamedTuple):
    file: str
    before: str
    after: str


def changes(paths: Sequence[str], options: Options, report: Report) -> list[Change]:
    """One fix may uncover another, so this goes on until none is left. Nothing is written."""
    drafts: dict[str, str] = {}
    latest = report
    for _ in range(_MOST_ROUNDS):
        if not (edited := _edited(latest)):
            break
        drafts |= edited
        latest = lint_paths(paths, replace(options, drafts=drafts))
    return [
        Change(file, report.sources[file], text) for file, text in drafts.items() if file in report.sources
    ]


def _edited(report: Report) -> dict[str, str]:
    edits = sorted({edit for finding in report.findings for edit in finding.edits}, reverse=True)
    rows = {place.file: report.sources[place.file].split("\n") for place, _ in edits}
    done: dict[tuple[str, int], int] = {}
    for (file, line, column, width, *_), text in edits:
        row = rows[file][line - 1]
        start = column - 1 + (line == 1 and row.startswith("\ufeff"))
        if start + width <= done.get((file, line), len(row)):
            rows[file][line - 1], done[file, line] = row[:start] + text + row[start + width :], start
    return {file: "\n".join(lines) for file, lines in rows.items()}


def write(change: Change) -> None:
    path = Path(change.file)
    if path.read_bytes() != change.before.encode("utf-8", "surrogateescape"):
        raise InputError("this file changed while it was being checked, so it is left as it is", change.file)
    with replacing(path) as output:
        output.write(change.after.encode("utf-8", "surrogateescape"))


def diff(change: Change) -> str:
    rows = difflib.unified_diff(_rows(change.before), _rows(change.after), change.file, change.file)
    return "".join(row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def _rows(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [f"{row}\n" for row in whole] + [last] * bool(last)

"""Applying the safe fixes, and leaving every other byte as it was."""

from __future__ import annotations

import difflib
from pathlib import Path

from classad.atomic import replacing
from classad.errors import InputError
from matchmaker.lint.engine import Report


def fixed(report: Report) -> dict[str, str]:
    """The new text of each file that a fix changes."""
    edits = sorted({edit for finding in report.findings for edit in finding.edits}, reverse=True)
    rows = {place.file: report.sources[place.file].split("\n") for place, _ in edits}
    done: dict[tuple[str, int], int] = {}
    for (file, line, column, width, *_), text in edits:
        row = rows[file][line - 1]
        start = column - 1 + (line == 1 and row.startswith("\ufeff"))
        if start + width <= done.get((file, line), len(row)):
            rows[file][line - 1], done[file, line] = row[:start] + text + row[start + width :], start
    return {file: "\n".join(lines) for file, lines in rows.items()}


def write(report: Report) -> None:
    for file, text in fixed(report).items():
        if Path(file).read_bytes() != report.sources[file].encode("utf-8", "surrogateescape"):
            raise InputError("this file changed while it was being checked, so it is left as it is", file)
        with replacing(Path(file)) as output:
            output.write(text.encode("utf-8", "surrogateescape"))


def diff(report: Report) -> str:
    rows = (
        row
        for file, text in fixed(report).items()
        for row in difflib.unified_diff(_rows(report.sources[file]), _rows(text), file, file)
    )
    return "".join(row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def _rows(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [f"{row}\n" for row in whole] + [last] * bool(last)

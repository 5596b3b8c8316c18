"""Applying the safe fixes, and leaving every other byte as it was."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final, NamedTuple

from classad import InputError
from classad._support import replacing
from matchmaker.lint.engine import Report, lint_paths
from matchmaker.lint.options import Options

MAX_ROUNDS: Final = 5


class FixedFile(NamedTuple):
    """A file's text before and after its fixes."""

    file: str
    before: str
    after: str

    def write(self) -> None:
        """Replace the file atomically, with its owner and mode, unless it has changed since it was read."""
        path = Path(self.file)
        if path.read_bytes() != self.before.encode("utf-8", "surrogateescape"):
            raise InputError(
                "this file changed while it was being checked, so it is left as it is", self.file
            )
        with replacing(path, keep_owner=True) as output:
            output.write(self.after.encode("utf-8", "surrogateescape"))

    def diff(self) -> str:
        """Return the fixes as a patch, in unified format."""
        lines = difflib.unified_diff(
            _lines_with_ends(self.before), _lines_with_ends(self.after), self.file, self.file
        )
        return "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
        )


def plan_fixes(paths: Sequence[str], options: Options, report: Report) -> list[FixedFile]:
    """Work out what the safe fixes in a report on `paths` make of each file. Nothing is written.

    One fix may uncover another, so the fixed texts are linted again until none is left.
    """
    drafts: dict[str, str] = {}
    latest = report
    for _ in range(MAX_ROUNDS):
        if not (edited := _apply_edits(latest)):
            break
        drafts |= edited
        latest = lint_paths(paths, replace(options, drafts=drafts))
    return [
        FixedFile(file, report.sources[file], text) for file, text in drafts.items() if file in report.sources
    ]


def _apply_edits(report: Report) -> dict[str, str]:
    """Return the new text of each file that a report has edits for. Of two that overlap, one waits a round."""
    # From right to left, so that an edit does not move those that are still to come.
    edits = sorted({edit for finding in report.findings for edit in finding.edits}, reverse=True)
    files = {edit.place.file: report.sources[edit.place.file].split("\n") for edit in edits}
    edited_from: dict[tuple[str, int], int] = {}
    for place, text in edits:
        lines = files[place.file]
        line = lines[place.line - 1]
        start = place.column - 1
        if place.line == 1 and line.startswith("\ufeff"):  # columns do not count a byte order mark
            start += 1
        end = start + place.width
        if end <= edited_from.get((place.file, place.line), len(line)):
            lines[place.line - 1] = line[:start] + text + line[end:]
            edited_from[place.file, place.line] = start
    return {file: "\n".join(lines) for file, lines in files.items()}


def _lines_with_ends(text: str) -> list[str]:
    """Split at `\\n` alone, as `patch` does and `str.splitlines` does not."""
    *complete, last = text.split("\n")
    lines = [f"{line}\n" for line in complete]
    return [*lines, last] if last else lines

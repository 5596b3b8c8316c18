"""The comments that silence rules: `# matchmaker: ignore CA003` and `# matchmaker: ignore-file CA003`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Final

from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.rules import RULES
from matchmaker.lint.source_map import source_lines

_DIRECTIVE: Final = re.compile(
    r"\s*#\s*matchmaker:\s*ignore(?P<file>-file)?\b[ =]*(?P<rules>.*)", re.IGNORECASE
)
_CODE_OR_NAME: Final = re.compile(r"CA\d{3}|[a-z]+(?:-[a-z]+)+", re.IGNORECASE)


class Suppressions:
    """The `ignore` comments in a config's files, which are given as their texts by name."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        self._lines = {file: source_lines(text) for file, text in sources.items()}
        self._file_wide = {file: _ignored_rules(lines, file_wide=True) for file, lines in self._lines.items()}

    def cover(self, finding: Finding) -> bool:
        """Return whether a finding's rule is silenced at its place, or at a macro use that leads there."""
        rule = RULES[finding.rule]
        places = (finding.place, *finding.place.via)
        return any(rule.matches(name) for place in places for name in self._ignored_at(place))

    def _ignored_at(self, place: Place) -> list[str]:
        comments = _comments_before_statement(self._lines.get(place.file, []), place.line)
        return self._file_wide.get(place.file, []) + _ignored_rules(comments, file_wide=False)


def _comments_before_statement(lines: list[str], line_number: int) -> list[str]:
    """Return the comment lines just before the statement that a line starts or continues."""
    end = min(line_number - 1, len(lines))
    while end > 0 and lines[end - 1].rstrip().endswith("\\"):
        end -= 1
    start = end
    while start > 0 and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return lines[start:end]


def _ignored_rules(lines: Iterable[str], *, file_wide: bool) -> list[str]:
    """Return the codes and names that these lines' directives of one kind list."""
    return [
        name
        for directive in map(_DIRECTIVE.match, lines)
        if directive and bool(directive["file"]) == file_wide
        for name in _CODE_OR_NAME.findall(directive["rules"])
    ]

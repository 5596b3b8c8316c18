"""The linter's findings on a comparison's configs, each only once."""

from __future__ import annotations

import re
from collections import Counter
from typing import Final, NamedTuple

from matchmaker.lint import Finding, lint_config
from matchmaker.simulator.report.labels import variant_letter
from matchmaker.simulator.study import Comparison
from matchmaker.snapshot import abridged

_NUMBER: Final = re.compile(r"\b\d[\d,.]*( (second|minute|hour|day)s?\b)?")


class SharedFinding(NamedTuple):
    """A finding, all its `places`, and the configs that have it if `only` some do.

    If its numbers differ from one config to the next, as in a sweep, they are those of the `example`.
    """

    finding: Finding
    places: str
    only: str
    example: str


def shared_findings(comparison: Comparison) -> list[SharedFinding]:
    found: dict[tuple[str, str, int], dict[str, Finding]] = {}
    for index, variant in enumerate(comparison.variants):
        seen = Counter[tuple[str, str]]()  # like findings in one config stay apart
        for finding in lint_config(variant.config).findings:
            kind = finding.rule, _NUMBER.sub("", finding.message)
            seen[kind] += 1
            found.setdefault((*kind, seen[kind]), {})[variant_letter(index)] = finding
    return [_merged(by_config, len(comparison.variants)) for by_config in found.values()]


def _merged(by_config: dict[str, Finding], configs: int) -> SharedFinding:
    letters, findings = list(by_config), list(by_config.values())
    return SharedFinding(
        findings[0],
        places=abridged(list(dict.fromkeys(f"{each.place.file}:{each.place.line}" for each in findings))),
        only=abridged(letters) if len(letters) < configs else "",
        example=letters[0] if len({each.message for each in findings}) > 1 else "",
    )

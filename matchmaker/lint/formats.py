"""Printing a report: as text, JSON, SARIF or GitHub's workflow annotations."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Final
from urllib.parse import quote

import click

from classad.cli import counted, printable
from matchmaker.lint.engine import Report
from matchmaker.lint.findings import Finding, Place, Severity
from matchmaker.lint.rule_docs import explain_rule
from matchmaker.lint.rules import RULES, Rule
from matchmaker.lint.source_map import source_lines

MAX_LINE_WIDTH: Final = 140
"""Of a longer line of the config, only this many characters are shown."""
MAX_MACRO_USES: Final = 3
"""Of the macro uses that lead to a finding, only the innermost are shown."""

_COLUMNS_BEFORE_PLACE: Final = 40  # that are shown of a line that is cut
_COLOURS: Final[dict[Severity, str]] = {"error": "red", "warning": "yellow", "note": "cyan"}
_SARIF_SCHEMA: Final = "https://json.schemastore.org/sarif-2.1.0.json"


def count_findings(report: Report) -> str:
    """Return the line that ends a run, such as `1 error, 2 notes in 3 files.`"""
    counts = Counter(finding.severity for finding in report.findings)
    found = ", ".join(counted(counts[severity], severity) for severity in _COLOURS if counts[severity])
    sentence = f"{found or 'No findings'} in {counted(len(report.sources), 'file')}."
    fixable = sum(1 for finding in report.findings if finding.edits)
    return f"{sentence} --fix repairs {fixable}." if fixable else sentence


def _ad_on_one_line(ad: Mapping[str, str]) -> str:
    return "; ".join(f"{name} = {value}" for name, value in ad.items())


def _full_message(finding: Finding) -> str:
    """Return a finding's message, witness and help as one text, for the formats that have one field for it."""
    lines = [finding.message]
    if finding.witness:
        lines += [f"{label}: {_ad_on_one_line(ad)}" for label, ad in finding.witness.ads.items()]
    if finding.help:
        lines.append(f"Fix: {finding.help}")
    return "\n".join(lines)


# Text


def _as_text(report: Report) -> str:
    files = {file: source_lines(text) for file, text in report.sources.items()}
    return "".join("\n".join(_finding_lines(finding, files)) + "\n\n" for finding in report.findings)


def _finding_lines(finding: Finding, files: Mapping[str, list[str]]) -> Iterator[str]:
    place, colour = finding.place, _COLOURS[finding.severity]
    heading = click.style(f"{finding.severity} {finding.rule}", colour, bold=True)
    yield f"{printable(place.file)}:{place.line}:{place.column}: {heading}: {printable(finding.message)}"
    yield from _underline(place, files, "^", colour)
    for other in (*reversed(place.via[-MAX_MACRO_USES:]), *finding.related):
        if other.file != place.file:
            yield f"      : {printable(other.file)}"
        yield from _underline(other, files, "-", "blue")
    if finding.witness and finding.witness.ads:
        yield f"      = witness, confirmed by {finding.witness.confirmed}:"
        for label, ad in finding.witness.ads.items():
            yield printable(f"          {label + ':':<13} {_ad_on_one_line(ad)}")
    if finding.help:
        yield f"      = fix: {printable(finding.help)}"


def _underline(place: Place, files: Mapping[str, list[str]], mark: str, colour: str) -> Iterator[str]:
    """Yield a place's line of the config, and a line of marks under the place; nothing, if it is in no file."""
    if place.line > len(files.get(place.file, ())):
        return
    line = files[place.file][place.line - 1].rstrip().replace("\t", " ")
    start = place.column - 1
    window_start = max(0, start - _COLUMNS_BEFORE_PLACE) if len(line) > MAX_LINE_WIDTH else 0
    window_end = window_start + MAX_LINE_WIDTH
    cut_left = "..." if window_start else ""
    cut_right = "..." if len(line) > window_end else ""
    yield f"{place.line:>5} | {cut_left}{printable(line[window_start:window_end])}{cut_right}"
    indent = " " * len(cut_left + printable(line[window_start:start]))
    marks = mark * max(1, len(printable(line[start:window_end][: place.width or None])))
    yield f"      | {indent}" + click.style(f"{marks} {printable(place.label)}".rstrip(), colour)


# JSON


def _as_json(report: Report) -> str:
    return json.dumps([finding.as_dict() for finding in report.findings], indent=2) + "\n"


# GitHub's workflow annotations


def _as_github(report: Report) -> str:
    return "".join(map(_github_annotation, report.findings))


def _github_annotation(finding: Finding) -> str:
    place = finding.place
    level = "notice" if finding.severity == "note" else finding.severity
    file = _github_escape(place.file, also=":,")
    properties = (
        f"file={file},line={place.line},col={place.column},title={finding.rule} {RULES[finding.rule].name}"
    )
    return f"::{level} {properties}::{_github_escape(_full_message(finding))}\n"


def _github_escape(text: str, also: str = "") -> str:
    return "".join(f"%{ord(char):02X}" if char in "%\r\n" + also else printable(char) for char in text)


# SARIF


def _as_sarif(report: Report) -> str:
    run = {
        "tool": {"driver": {"name": "matchmaker lint", "rules": list(map(_sarif_rule, RULES.values()))}},
        "columnKind": "unicodeCodePoints",
        "results": list(map(_sarif_result, report.findings)),
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _sarif_rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.title},
        "help": {"text": explain_rule(rule)},
    }


def _sarif_result(finding: Finding) -> dict[str, Any]:
    related = (*finding.place.via, *finding.related)
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": _sarif_escape(_full_message(finding))},
        "locations": [_sarif_location(finding.place)],
        "relatedLocations": [_sarif_location(place) | {"id": index} for index, place in enumerate(related)],
    }


def _sarif_escape(text: str) -> str:
    """Escape brackets and braces, since SARIF reads `[a](b)` as a link and `{0}` as a placeholder."""
    return re.sub(r"[\[\]]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")


def _sarif_location(place: Place) -> dict[str, Any]:
    path = Path(place.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {"startLine": place.line, "startColumn": place.column}
    if place.width:
        region["endColumn"] = place.column + place.width
    location: dict[str, Any] = {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
    if place.label:
        location["message"] = {"text": place.label}
    return location


FORMATS: Final[dict[str, Callable[[Report], str]]] = {
    "text": _as_text,
    "json": _as_json,
    "sarif": _as_sarif,
    "github": _as_github,
}
"""The function that prints a report, for each value of `--format`."""

"""A report as text, JSON, SARIF or GitHub's annotations; and the rules' own documentation."""

from __future__ import annotations

import json
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Final
from urllib.parse import quote

import click

from classad.cli import counted, printable
from matchmaker.lint.engine import Report
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.rules import FAMILIES, RULES
from matchmaker.lint.rules.registry import Rule

_COLOURS: Final = {"error": "red", "warning": "yellow", "note": "cyan"}
_WIDEST: Final = 140
_MOST_MACROS: Final = 3


def as_text(report: Report) -> str:
    rows = {file: text.removeprefix("\ufeff").split("\n") for file, text in report.sources.items()}
    return "".join("\n".join(_described(finding, rows)) + "\n\n" for finding in report.findings)


def tally(report: Report) -> str:
    counts = Counter(finding.severity for finding in report.findings)
    found = ", ".join(counted(counts[severity], severity) for severity in _COLOURS if counts[severity])  # type: ignore[index]
    fixable = sum(bool(finding.edits) for finding in report.findings)
    return (
        f"{found or 'No findings'} in {counted(len(report.sources), 'file')}."
        + f" --fix repairs {fixable}." * bool(fixable)
    )


def _described(finding: Finding, rows: dict[str, list[str]]) -> Iterator[str]:
    place, colour = finding.place, _COLOURS[finding.severity]
    heading = click.style(f"{finding.severity} {finding.rule}", colour, bold=True)
    yield f"{printable(place.file)}:{place.line}:{place.column}: {heading}: {printable(finding.message)}"
    yield from _underlined(place, rows, "^", colour)
    for other in (*place.via[::-1][:_MOST_MACROS], *finding.related):
        if other.file != place.file:
            yield f"      : {printable(other.file)}"
        yield from _underlined(other, rows, "-", "blue")
    if finding.witness and finding.witness.ads:
        yield f"      = witness, confirmed by {finding.witness.confirmed}:"
        for part, ad in finding.witness.ads.items():
            yield printable(f"          {part + ':':<13} " + "; ".join(f"{k} = {v}" for k, v in ad.items()))
    if finding.help:
        yield f"      = fix: {printable(finding.help)}"


def _underlined(place: Place, rows: dict[str, list[str]], mark: str, colour: str) -> Iterator[str]:
    if place.line > len(rows.get(place.file, ())):
        return
    row = rows[place.file][place.line - 1].rstrip().replace("\t", " ")
    start = place.column - 1
    first = max(0, start - 40) if len(row) > _WIDEST else 0
    lead, shown = "..." * bool(first), row[first : first + _WIDEST]
    marked = printable(shown[start - first :][: place.width or None])
    yield f"{place.line:>5} | {lead}{printable(shown)}{'...' * (len(row) > first + _WIDEST)}"
    indent = " " * len(lead + printable(shown[: start - first]))
    yield f"      | {indent}" + click.style(
        f"{mark * max(1, len(marked))} {printable(place.label)}".rstrip(), colour
    )


def as_json(report: Report) -> str:
    return json.dumps([finding.as_dict() for finding in report.findings], indent=2) + "\n"


def _sentence(finding: Finding) -> str:
    ads = finding.witness.ads.items() if finding.witness else ()
    shown = [f"{part}: " + "; ".join(f"{k} = {v}" for k, v in ad.items()) for part, ad in ads]
    return "\n".join([finding.message, *shown, *[f"Fix: {finding.help}"] * bool(finding.help)])


def as_github(report: Report) -> str:
    def escaped(text: str, more: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in "%\r\n" + more else printable(c) for c in text)

    return "".join(
        f"::{'notice' if f.severity == 'note' else f.severity} file={escaped(f.place.file, ':,')},"
        f"line={f.place.line},col={f.place.column},title={f.rule} {RULES[f.rule].name}::{escaped(_sentence(f))}\n"
        for f in report.findings
    )


def _location(place: Place) -> dict[str, Any]:
    path = Path(place.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {"startLine": place.line, "startColumn": place.column}
    region |= {"endColumn": place.column + place.width} if place.width else {}
    where = {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
    return where | ({"message": {"text": place.label}} if place.label else {})


def as_sarif(report: Report) -> str:
    rules = [
        {
            "id": rule.code,
            "name": rule.name,
            "shortDescription": {"text": rule.title},
            "help": {"text": explained(rule)},
        }
        for rule in RULES.values()
    ]
    results = [
        {
            "ruleId": finding.rule,
            "level": finding.severity,
            # SARIF reads `{0}` as a placeholder, and `[a](b)` as a link.
            "message": {
                "text": re.sub(r"[\[\]]", r"\\\g<0>", _sentence(finding))
                .replace("{", "{{")
                .replace("}", "}}")
            },
            "locations": [_location(finding.place)],
            "relatedLocations": [
                _location(place) | {"id": at}
                for at, place in enumerate((*finding.place.via, *finding.related))
            ],
        }
        for finding in report.findings
    ]
    run = {
        "tool": {"driver": {"name": "matchmaker lint", "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


FORMATS: Final[dict[str, Callable[[Report], str]]] = {
    "text": as_text,
    "json": as_json,
    "sarif": as_sarif,
    "github": as_github,
}


def explained(rule: Rule) -> str:
    bad, good = (textwrap.indent(text, "    ") for text in (rule.bad, rule.good))
    return f"{rule.explanation}\n\nReported:\n\n{bad}\n\nNot reported:\n\n{good}\n"


def reference() -> str:
    """The text of docs/lint-rules.md."""
    parts = ["# Lint rules\n\nGenerated by `matchmaker lint --explain all`. See [the linter](lint.md).\n"]
    for family in FAMILIES:
        parts.append(f"## {(family.__doc__ or '').rstrip('.')}\n")
        own = (rule for rule in RULES.values() if rule.check.__module__ == family.__name__)
        parts += [f"### {rule.code} {rule.name}\n\n{explained(rule)}" for rule in own]
    return "\n".join(parts)

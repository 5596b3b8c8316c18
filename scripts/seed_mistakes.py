"""Measures what the linter catches: it puts one-line mistakes into sound configs, one at a time.

    python -m scripts.seed_mistakes [--seed N] [--each N] [--show-missed] CONFIG...

A CONFIG is a path, or several joined by commas. No file is changed. docs/lint.md has the method and the figures.
"""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Final, Literal, NamedTuple, TypeAlias

import click

from classad import ClassAd, ExprTree, InputError
from matchmaker.config import DOLLAR, HOLE, Ads, find_knob, is_knob, logical_lines
from matchmaker.lint import Finding, Options, lint_paths
from matchmaker.lint.analysis import standard_attribute
from matchmaker.lint.holes import BranchExpander
from matchmaker.lint.inputs import read_machines

_TRIAL_ADS: Final = 200
_NOT_CODE: Final = re.compile(r'"(?:\\"|[^"])*"|\$+\w*\([^)]*\)|<%.*?%>|\{[{%].*?[%}]\}|[$%]\{.*?\}')
_TAG: Final = re.compile(r"<%.*?%>|\{[{%].*?[%}]\}|[$%]\{.*?\}")
_ASSIGNED: Final = re.compile(r"\s*([\w.]+)\s*@?=")
_COMMAND: Final = re.compile(r"\s*(requirements|(eval_?)?(set|macro)\s+\w+|default\s+\w+|\w+\s*=(?!=))", re.I)
_OPERATOR: Final = re.compile(r"&&|\|\||=[?!]=|[=!]=|[<>]|\b(ifThenElse|quantize|strcat)\(", re.I)
_ATTRIBUTE: Final = re.compile(
    r"(?<![\w.])(?P<scope>(MY|TARGET)\.)?(?P<name>[A-Za-z]\w{3,})(?![\w.]|\s*\()", re.I
)
_KEYWORDS: Final = ("true", "false", "undefined", "error", "isnt")
_IN_EVERY_AD: Final = ("mytype", "condorversion")
_SIZE: Final = re.compile(r"memory|disk|imagesize|residentsetsize", re.I)
_SIZE_LIMIT: Final = re.compile(rf"({_SIZE.pattern})\w*\s*[<>]=?\s*[1-9]\d{{3,}}\b", re.I)
_SIZE_FACTOR: Final = re.compile(r"\s*[*/]\s*10(24|00)(\.0)?\b")
_TIME_FACTOR: Final = re.compile(r"\s*\*\s*(\$\((HOUR|MINUTE)\)|(60|3600)\b)", re.I)
_TIME_KNOB: Final = re.compile(r"(INTERVAL|TIME|TIMEOUT|LIFE|DELAY|DURATION)$", re.I)


class Row(NamedTuple):
    """A physical line of a config."""

    file: str
    number: int
    text: str
    statement: range
    """The numbers of the lines that it is continued from and on."""
    knob: str
    """The name that it assigns, if it starts an assignment."""
    code: str
    """The text with all but a ClassAd expression's own tokens blanked out."""


class Mistake(NamedTuple):
    row: Row
    start: int
    end: int
    replacement: str

    @property
    def line(self) -> str:
        return self.row.text[: self.start] + self.replacement + self.row.text[self.end :]


Outcome: TypeAlias = Literal["caught", "missed", "harmless"]
_Maker: TypeAlias = Callable[[Row, Random], Iterator[Mistake]]


def _is_read(name: str) -> bool:
    """Whether a daemon reads a knob. HTCondor has had defaults for some macros that only other values use."""
    return is_knob(name) and not name.upper().startswith(("UWCS_", "TESTINGMODE_"))


def _misspelt(row: Row, span: tuple[int, int], random: Random) -> Iterator[Mistake]:
    """Drop, double or change one letter of a name, or swap two."""
    name = row.text[span[0] : span[1]]
    if letters := [at for at in range(1, len(name) - 1) if name[at : at + 2].isalpha()]:
        at = random.choice(letters)
        other = random.choice(string.ascii_uppercase if name[at].isupper() else string.ascii_lowercase)
        first, second = name[at], name[at + 1]
        typed = random.choice([second, first + first + second, other + second, second + first])
        if typed.lower() != (first + second).lower():
            yield Mistake(row, span[0] + at, span[0] + at + 2, typed)


def misspelt_knob(row: Row, random: Random) -> Iterator[Mistake]:
    if _is_read(name := row.knob.rpartition(".")[2]):
        start = row.text.index(row.knob) + len(row.knob) - len(name)
        yield from _misspelt(row, (start, start + len(name)), random)


def _attributes(row: Row) -> Iterator[re.Match[str]]:
    return (found for found in _ATTRIBUTE.finditer(row.code) if found["name"].lower() not in _KEYWORDS)


def misspelt_attribute(row: Row, random: Random) -> Iterator[Mistake]:
    for found in _attributes(row):
        yield from _misspelt(row, found.span("name"), random)


def misspelt_macro(row: Row, random: Random) -> Iterator[Mistake]:
    for found in re.finditer(r"(?<!\$)\$\((\w+)[):]", row.text):
        yield from _misspelt(row, found.span(1), random)


def lost_parenthesis(row: Row, _: Random) -> Iterator[Mistake]:
    return (Mistake(row, *found.span(), "") for found in re.finditer(r"[()]", row.code))


def wrong_unit(row: Row, _: Random) -> Iterator[Mistake]:
    """A unit after a knob's number; a lost factor of a size or a time; a size 1000 times off; KiB read for MiB."""
    unit = "MB" if _SIZE.search(row.knob) else "s" if _TIME_KNOB.search(row.knob) else ""
    takes_units = row.knob.upper().startswith("JOB_DEFAULT_")
    number = re.search(r"=\s*([1-9]\d*)\s*$", row.text)
    if unit and number and _is_read(row.knob) and not takes_units:
        yield Mistake(row, number.end(1), number.end(1), unit)
    yield from (Mistake(row, *each.span(), "") for each in _TIME_FACTOR.finditer(row.text))
    if _SIZE.search(row.code):
        yield from (Mistake(row, *each.span(), "") for each in _SIZE_FACTOR.finditer(row.code))
        for limit in _SIZE_LIMIT.finditer(row.code):
            yield Mistake(row, limit.end(), limit.end(), "000")
            yield Mistake(row, limit.end() - 3, limit.end(), "")
        for usage in re.finditer(r"\bMemoryUsage(?=\s*[<>])", row.code):
            yield Mistake(row, *usage.span(), "ResidentSetSize")


def equality_for_identity(row: Row, _: Random) -> Iterator[Mistake]:
    for found in re.finditer(r"=[?!]=", row.code):
        yield Mistake(row, *found.span(), "==" if "?" in found[0] else "!=")


def _owner_of(name: str) -> str | None:
    owners = [ad for ad in ("slot", "job") if standard_attribute(f"{ad}.{name.lower()}")]
    return owners[0] if len(owners) == 1 else None


def wrong_scope(row: Row, _: Random) -> Iterator[Mistake]:
    """MY for TARGET or the reverse; or either before a bare attribute of HTCondor's."""
    for found in _attributes(row):
        if found["scope"]:
            yield Mistake(row, *found.span("scope"), "TARGET." if found["scope"].upper() == "MY." else "MY.")
        elif _owner_of(found["name"]):
            yield from (
                Mistake(row, *found.span("name"), f"{scope}.{found['name']}") for scope in ("MY", "TARGET")
            )


KINDS: Final[tuple[_Maker, ...]] = (
    misspelt_knob,
    misspelt_attribute,
    misspelt_macro,
    lost_parenthesis,
    wrong_unit,
    equality_for_identity,
    wrong_scope,
)


def _rows(file: str, text: str) -> Iterator[Row]:
    lines = text.split("\n")
    for statement in logical_lines(text, file):
        first = last = statement.origin.line
        while last < len(lines) and lines[last - 1].rstrip().endswith("\\"):
            last += 1
        is_expression = _OPERATOR.search(_NOT_CODE.sub(" ", statement.text.string))
        for number in range(first, last + 1):
            line = lines[number - 1]
            if line.lstrip().startswith("#") or _TAG.fullmatch(line.strip()):
                continue
            assigned = _ASSIGNED.match(line) if number == first else None
            head = assigned or _COMMAND.match(line)
            code = _NOT_CODE.sub(lambda found: " " * len(found[0]), line) if is_expression else ""
            code = code[head.end() :].rjust(len(code)) if head else code
            yield Row(file, number, line, range(first, last + 1), assigned[1] if assigned else "", code)


def _settings(paths: Sequence[str], options: Options) -> dict[str, str]:
    """Return the expanded value of each knob that a config sets, and of each macro that it publishes."""
    settings = {}
    for table in (machine.table for machine in read_machines(paths, options)):
        lists = (each for key, each in table.definitions.items() if key.endswith(("_attrs", "_exprs")))
        published = set(re.findall(r"\w+", " ".join(each.value.string for each in lists).lower()))
        for key, definition in table.definitions.items():
            if key in published or _is_read(key.rpartition(".")[2]):
                with suppress(InputError):
                    settings[key] = BranchExpander(table, 0).expand(definition.value).string
        settings["<errors>"] = str(len(table.errors))
    return settings


def _can_differ(before: str, after: str, random: Random) -> bool:
    """Return whether two expressions differ on some trial ads. HTCondor's attributes that every ad has are there."""
    before, after = (re.sub(f"[{HOLE}{DOLLAR}]+", "1", text) for text in (before, after))
    try:
        first, second = ExprTree(before), ExprTree(after)
    except InputError:
        return True
    names = {found["name"] for found in _ATTRIBUTE.finditer(_NOT_CODE.sub(" ", before))}
    strings, numbers = (
        re.findall(r'"([^"]*)"', before),
        [0, 1, 10**10, *map(int, re.findall(r"\b\d{1,9}\b", before))],
    )
    for _ in range(_TRIAL_ADS):
        values = {}
        for name in sorted(names):
            known = standard_attribute(f"job.{name.lower()}") or standard_attribute(f"slot.{name.lower()}")
            if (known and known.typical is not None) or name.lower() in _IN_EVERY_AD or random.random() < 0.5:
                values[name] = random.choice(_values_of(name, before, strings, numbers))
        ad = ClassAd(values)
        results = [each.eval(ad, ad) for each in (first, second)]
        if len({result if type(result) in (int, float, str) else result is True for result in results}) > 1:
            return True
    return False


def _values_of(name: str, expression: str, strings: list[str], numbers: list[int]) -> Sequence[object]:
    """Return values of the type that an expression compares an attribute with."""
    if re.search(rf'\b{name}\s*[=!?]+\s*"', expression):
        return [*strings, "other"]
    return numbers if re.search(rf"\b{name}\s*([-+*/<>]|[=!?]+\s*\d)", expression) else [True, False]


def _points_at(finding: Finding, row: Row) -> bool:
    places = (finding.place, *finding.place.via, *finding.related)
    return any(place.file == row.file and place.line in row.statement for place in places)


def _is_mistake(kind: _Maker, edit: Mistake, changes: dict[str, tuple[str, str]], random: Random) -> bool:
    """Return whether an edit changes what some knob does. `changes` has the knobs' texts before and after it."""
    if kind is equality_for_identity:
        return any(_can_differ(before, after, random) for before, after in changes.values())
    scope, _, name = edit.replacement.partition(".")
    if kind is wrong_scope and name:
        rows = (find_knob(key.rpartition(".")[2]) for key in changes)
        ads = (
            row.ads for row in rows if row and row.ads in (Ads("slot", "job"), Ads("job", "slot"), Ads("job"))
        )
        return any(each and (each.my if scope == "MY" else each.target) != _owner_of(name) for each in ads)
    return bool(changes)


def try_mistakes(paths: Sequence[str], seed: int, each: int) -> Iterator[tuple[str, Mistake, Outcome]]:
    """Try up to `each` mistakes of every kind, and yield each edit after its kind's name.

    A mistake is caught if it brings a new error or warning that points at its statement.
    """
    sound, settings = lint_paths(paths), _settings(paths, Options())
    known = {(finding.rule, finding.place[:2]) for finding in sound.findings if finding.severity != "note"}
    rows = [row for file, text in sound.sources.items() for row in _rows(file, text)]
    for finding in sound.findings:
        if broken := re.search(r"(\S+) does not parse", finding.message):  # that knob is not sound
            settings.pop(broken[1].lower(), None)
    for kind in KINDS:
        random = Random(f"{seed} {kind.__name__} {len(rows)}")
        edits = [edit for row in rows for edit in kind(row, random)]
        random.shuffle(edits)
        left = each
        for edit in edits[: 10 * each]:
            lines = sound.sources[edit.row.file].split("\n")
            lines[edit.row.number - 1] = edit.line
            options = Options(drafts={edit.row.file: "\n".join(lines)})
            now = _settings(paths, options)
            changes = {
                key: (text, now.get(key, "")) for key, text in settings.items() if now.get(key) != text
            }
            if not _is_mistake(kind, edit, changes, random):
                yield kind.__name__, edit, "harmless"
                continue
            faults = (
                finding for finding in lint_paths(paths, options).findings if finding.severity != "note"
            )
            new = (finding for finding in faults if (finding.rule, finding.place[:2]) not in known)
            yield (
                kind.__name__,
                edit,
                "caught" if any(_points_at(each, edit.row) for each in new) else "missed",
            )
            if not (left := left - 1):
                break


@click.command()
@click.argument("configs", nargs=-1, required=True)
@click.option("--seed", default=0)
@click.option("--each", default=5, help="The most mistakes of one kind in one config.")
@click.option("--show-missed", is_flag=True)
def main(configs: tuple[str, ...], seed: int, each: int, show_missed: bool) -> None:
    counts = {name: Counter[Outcome]() for name in (*(kind.__name__ for kind in KINDS), "all")}
    for config in configs:
        for kind, edit, outcome in try_mistakes(config.split(","), seed, each):
            counts[kind][outcome] += 1
            counts["all"][outcome] += 1
            if show_missed and outcome == "missed":
                excerpt = edit.line[max(0, edit.start - 50) : edit.start + 50].strip()
                click.echo(f"{kind} {edit.row.file}:{edit.row.number}:{edit.start + 1}: {excerpt!r}")
    for kind, count in counts.items():
        if tried := count["caught"] + count["missed"]:
            share = f"{count['caught']:>4} of {tried:<4} {count['caught'] / tried:>4.0%}"
            click.echo(f"{kind.replace('_', ' '):<22} {share}   {count['harmless']} harmless edits left out")


if __name__ == "__main__":
    main()

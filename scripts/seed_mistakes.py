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
from typing import Final, NamedTuple, TypeAlias

import click

from classad import ClassAd, ExprTree, InputError
from matchmaker.config import DOLLAR, HOLE, is_knob, logical_lines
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
        first, second = name[at : at + 2]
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
    """A unit after a knob's number; a lost factor of 1024; a size in the next smaller unit; KiB read for MiB."""
    unit = "MB" if _SIZE.search(row.knob) else "s" if _TIME_KNOB.search(row.knob) else ""
    takes_units = row.knob.upper().startswith("JOB_DEFAULT_")
    if (
        unit
        and _is_read(row.knob)
        and not takes_units
        and (number := re.search(r"=\s*([1-9]\d*)\s*$", row.text))
    ):
        yield Mistake(row, number.end(1), number.end(1), unit)
    if _SIZE.search(row.code):
        yield from (
            Mistake(row, *each.span(), "") for each in re.finditer(r"\s*[*/]\s*10(24|00)(\.0)?\b", row.code)
        )
        for limit in re.finditer(rf"({_SIZE.pattern})\w*\s*[<>]=?\s*[1-9]\d{{3,}}\b", row.code, re.I):
            yield Mistake(row, limit.end(), limit.end(), "000")
        for usage in re.finditer(r"\bMemoryUsage(?=\s*[<>])", row.code):
            yield Mistake(row, *usage.span(), "ResidentSetSize")


def equality_for_identity(row: Row, _: Random) -> Iterator[Mistake]:
    for found in re.finditer(r"=[?!]=", row.code):
        yield Mistake(row, *found.span(), "==" if "?" in found[0] else "!=")


def wrong_scope(row: Row, _: Random) -> Iterator[Mistake]:
    for found in _attributes(row):
        if found["scope"]:
            yield Mistake(row, *found.span("scope"), "TARGET." if found["scope"].upper() == "MY." else "MY.")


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


def try_mistakes(paths: Sequence[str], seed: int, each: int) -> Iterator[tuple[str, Mistake, bool]]:
    """Yield up to `each` mistakes of every kind, with the kind's name and whether the linter caught it.

    An edit is no mistake if it changes no knob that was sound, or if it is an `==` that acts just as the `=?=` did.
    One is caught if it brings a new error or warning that points at its statement.
    """
    sound, settings = lint_paths(paths), _settings(paths, Options())
    known = {(finding.rule, finding.place[:2]) for finding in sound.findings if finding.severity != "note"}
    rows = [row for file, text in sound.sources.items() for row in _rows(file, text)]
    for finding in sound.findings:
        if broken := re.search(r"(\S+) does not parse", finding.message):
            settings.pop(broken[1].lower(), None)
    for kind in KINDS:
        random = Random(f"{seed} {kind.__name__} {len(rows)}")
        mistakes = [mistake for row in rows for mistake in kind(row, random)]
        random.shuffle(mistakes)
        left = each
        for mistake in mistakes[: 10 * each]:
            row = mistake.row
            lines = sound.sources[row.file].split("\n")
            lines[row.number - 1] = mistake.line
            options = Options(drafts={row.file: "\n".join(lines)})
            now = _settings(paths, options)
            changed = [(text, now.get(key, "")) for key, text in settings.items() if now.get(key) != text]
            if kind is equality_for_identity:
                changed = [pair for pair in changed if _can_differ(*pair, random)]
            if not changed:
                continue
            new = (
                each
                for each in lint_paths(paths, options).findings
                if (each.rule, each.place[:2]) not in known
            )
            yield (
                kind.__name__,
                mistake,
                any(each.severity != "note" and _points_at(each, row) for each in new),
            )
            if not (left := left - 1):
                break


@click.command()
@click.argument("configs", nargs=-1, required=True)
@click.option("--seed", default=0)
@click.option("--each", default=5, help="The most mistakes of one kind in one config.")
@click.option("--show-missed", is_flag=True)
def main(configs: tuple[str, ...], seed: int, each: int, show_missed: bool) -> None:
    tried, caught = Counter[str](), Counter[str]()
    for config in configs:
        for kind, mistake, was_caught in try_mistakes(config.split(","), seed, each):
            tried.update([kind, "all"])
            if was_caught:
                caught.update([kind, "all"])
            elif show_missed:
                excerpt = mistake.line[max(0, mistake.start - 50) : mistake.start + 50].strip()
                click.echo(f"{kind} {mistake.row.file}:{mistake.row.number}:{mistake.start + 1}: {excerpt!r}")
    for kind in filter(tried.get, [*(kind.__name__ for kind in KINDS), "all"]):
        click.echo(
            f"{kind.replace('_', ' '):<22} {caught[kind]:>4} of {tried[kind]:<4} {caught[kind] / tried[kind]:.0%}"
        )


if __name__ == "__main__":
    main()

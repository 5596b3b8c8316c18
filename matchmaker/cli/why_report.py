"""Prints an explanation of `why` as text."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterable, Iterator

import click

from classad.cli import counted, print_table, printable
from matchmaker.explain import Explanation

_MAX_SLOT_CLAUSES = 12
_VALUE_WIDTH = 24
_COUNTS_WIDTH = 42  # of the four columns of numbers before a clause


def _terminal_width() -> int:
    return max(80, shutil.get_terminal_size((120, 0)).columns)


def _print_wrapped(text: str, prefix: str = "", *, bold: bool = False) -> None:
    lines = textwrap.wrap(
        printable(text),
        _terminal_width(),
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_on_hyphens=False,
    )
    click.secho("\n".join(lines), bold=bold)


def _print_section(title: str, items: Iterable[str]) -> None:
    if items := list(items):
        click.secho(f"\n{title}", bold=True)
        for item in items:
            _print_wrapped(item, "  - ")


def _truncate(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _describe_unknown_names(explanation: Explanation) -> Iterator[str]:
    for unknown in explanation.unknown_names:
        if unknown.missing_from == "slots":
            text = f"No slot defines {unknown.name}."
        else:
            text = f"Slots ask for {unknown.name}, which the job lacks."
        yield f"{text} Did you mean {unknown.likely}?" if unknown.likely else text


def print_explanation(explanation: Explanation) -> None:
    _print_wrapped(explanation.verdict, bold=True)
    for detail in explanation.details:
        _print_wrapped(detail)
    _print_section("Its earlier runs", explanation.past)
    if eviction := explanation.eviction:
        _print_section(
            f"Why {printable(eviction.victim)} loses {printable(eviction.slot)}", [eviction.because]
        )
        _print_section("What had no say", eviction.not_asked)
        _print_section(
            "What would protect the running job (each checked by running the cycle with it)",
            eviction.protections,
        )
    _print_section(
        "What would make it match",
        (f"{each.change} matches {counted(each.matches, 'slot')}" for each in explanation.suggestions),
    )
    _print_section("Attributes that are not there", _describe_unknown_names(explanation))
    _print_section(
        "Clauses that no slot meets together", ("   and   ".join(group) for group in explanation.conflicts)
    )
    if explanation.funnel:
        click.echo()
        print_table(
            ["Slots>", "", ""], ((stage.slots, stage.name, stage.note) for stage in explanation.funnel)
        )
    _print_clauses(explanation)
    text_width = _terminal_width() - _VALUE_WIDTH - 2
    for title, parts in explanation.annotated.items():
        click.echo()
        print_table(
            ["Value", title],
            (
                (_truncate(part.value, _VALUE_WIDTH), _truncate("  " * part.depth + part.text, text_width))
                for part in parts
            ),
        )


def _print_clauses(explanation: Explanation) -> None:
    """Print all the job's clauses, and those of the slots that exclude the most slots."""
    of_job = [clause for clause in explanation.clauses if clause.side == "job"]
    of_slots = [clause for clause in explanation.clauses if clause.side == "slot"]
    of_slots.sort(key=lambda clause: (-clause.only_obstacle, clause.passes - clause.applies_to))
    for title, clauses in (
        ("The job's clauses", of_job),
        ("The slots' clauses", of_slots[:_MAX_SLOT_CLAUSES]),
    ):
        if clauses:
            click.echo()
            print_table(
                ["Pass>", "Of>", "Only obstacle>", "Undefined>", title],
                (
                    (
                        c.passes,
                        c.applies_to,
                        c.only_obstacle,
                        c.undefined,
                        _truncate(c.text, _terminal_width() - _COUNTS_WIDTH),
                    )
                    for c in clauses
                ),
            )
    if len(of_slots) > _MAX_SLOT_CLAUSES:
        click.echo(
            f"and {len(of_slots) - _MAX_SLOT_CLAUSES:,} more that exclude fewer slots; --format json has them all"
        )

"""An explanation, for people."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterable

import click

from classad.cli import counted, print_table, printable
from matchmaker.explain import Explanation

_MOST_SLOT_CLAUSES = 12


def _width() -> int:
    return max(80, shutil.get_terminal_size((120, 0)).columns)


def _say(text: str, lead: str = "", bold: bool = False) -> None:
    lines = textwrap.wrap(
        printable(text),
        _width(),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
    )
    click.secho("\n".join(lines), bold=bold)


def _section(title: str, items: Iterable[str]) -> None:
    if items := list(items):
        click.secho(f"\n{title}", bold=True)
        for item in items:
            _say(item, "  - ")


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else text[: room - 3] + "..."


def print_explanation(explanation: Explanation) -> None:
    _say(explanation.verdict, bold=True)
    for detail in explanation.details:
        _say(detail)
    _section("Its earlier runs", explanation.past)
    if eviction := explanation.eviction:
        _section(f"Why {printable(eviction.victim)} loses {printable(eviction.slot)}", [eviction.because])
        _section("What had no say", eviction.not_asked)
        _section(
            "What would protect the running job (each checked by running the cycle with it)",
            eviction.protections,
        )
    _section(
        "What would make it match",
        (f"{each.change} matches {counted(each.matches, 'slot')}" for each in explanation.suggestions),
    )
    _section(
        "Attributes that are not there",
        (
            (
                f"No slot defines {each.name}."
                if each.missing_from == "slots"
                else f"Slots ask for {each.name}, which the job lacks."
            )
            + (f" Did you mean {each.likely}?" if each.likely else "")
            for each in explanation.unknown_names
        ),
    )
    _section(
        "Clauses that no slot meets together", ("   and   ".join(group) for group in explanation.conflicts)
    )
    if explanation.funnel:
        click.echo()
        print_table(
            ["Slots>", "", ""], ((stage.slots, stage.name, stage.note) for stage in explanation.funnel)
        )
    _print_clauses(explanation)
    for title, parts in explanation.annotated.items():
        click.echo()
        print_table(
            ["Value", title],
            ((_cut(p.value, 24), _cut("  " * p.depth + p.text, _width() - 26)) for p in parts),
        )


def _print_clauses(explanation: Explanation) -> None:
    of_job = [clause for clause in explanation.clauses if clause.side == "job"]
    of_slots = [clause for clause in explanation.clauses if clause.side == "slot"]
    of_slots.sort(key=lambda clause: (-clause.only_obstacle, clause.passes - clause.applies_to))
    for title, clauses in (
        ("The job's clauses", of_job),
        ("The slots' clauses", of_slots[:_MOST_SLOT_CLAUSES]),
    ):
        if clauses:
            click.echo()
            print_table(
                ["Pass>", "Of>", "Only obstacle>", "Undefined>", title],
                (
                    (c.passes, c.applies_to, c.only_obstacle, c.undefined, _cut(c.text, _width() - 42))
                    for c in clauses
                ),
            )
    if len(of_slots) > _MOST_SLOT_CLAUSES:
        click.echo(
            f"and {len(of_slots) - _MOST_SLOT_CLAUSES:,} more that exclude fewer slots; --format json has them all"
        )

"""Prints an explanation of `why` as text."""

from __future__ import annotations

from collections.abc import Iterator

import click

from classad.cli import counted, print_list, print_paragraph, print_table, printable, terminal_width
from matchmaker.explain import Explanation

_MAX_SLOT_CLAUSES = 12
_VALUE_WIDTH = 24
_COUNTS_WIDTH = 42  # of the four columns of numbers before a clause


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
    print_paragraph(explanation.verdict, bold=True)
    for detail in explanation.details:
        print_paragraph(detail)
    print_list("Its earlier runs", explanation.past)
    if eviction := explanation.eviction:
        print_list(f"Why {printable(eviction.victim)} loses {printable(eviction.slot)}", [eviction.because])
        print_list("What had no say", eviction.not_asked)
        print_list(
            "What would protect the running job (each checked by running the cycle with it)",
            eviction.protections,
        )
    print_list(
        "What would make it match",
        (f"{each.change} matches {counted(each.matches, 'slot')}" for each in explanation.suggestions),
    )
    print_list("Attributes that are not there", _describe_unknown_names(explanation))
    print_list(
        "Clauses that no slot meets together", ("   and   ".join(group) for group in explanation.conflicts)
    )
    if explanation.funnel:
        click.echo()
        print_table(
            ["Slots>", "", ""], ((stage.slots, stage.name, stage.note) for stage in explanation.funnel)
        )
    _print_clauses(explanation)
    text_width = terminal_width() - _VALUE_WIDTH - 2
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
                        _truncate(c.text, terminal_width() - _COUNTS_WIDTH),
                    )
                    for c in clauses
                ),
            )
    if len(of_slots) > _MAX_SLOT_CLAUSES:
        click.echo(
            f"and {len(of_slots) - _MAX_SLOT_CLAUSES:,} more that exclude fewer slots; --format json has them all"
        )

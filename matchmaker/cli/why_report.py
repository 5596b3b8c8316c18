"""Prints what `why` says of a job or a slot as text."""

from __future__ import annotations

from typing import Final

import click

from classad.cli import print_list, print_paragraph, print_table
from matchmaker.explain import Explanation, describe_absent, sentence

_MAX_SLOT_CLAUSES: Final = 8
_MAX_VALUE_LENGTH: Final = 20
_MAX_TEXT_LENGTH: Final = 200
_TITLES: Final = {
    "job": "The job's clauses",
    "schedd": "START_VANILLA_UNIVERSE",
    "slot": "The slots' clauses",
}


def print_explanation(explanation: Explanation) -> None:
    print_paragraph(explanation.verdict, bold=True)
    for detail in explanation.details:
        print_paragraph(detail)
    print_list("Its earlier runs", explanation.past)
    if eviction := explanation.eviction:
        print_list(f"The eviction of {eviction.victim} from {eviction.slot}", [eviction.because])
        print_list("What had no say", eviction.not_asked)
        print_list("What would protect the running job (each has been tried)", eviction.protections)
    print_list(
        "What would change that (each has been tried)",
        (f"{each.change}: {each.effect}." for each in explanation.suggestions),
    )
    print_list("Attributes that are not there", map(sentence, describe_absent(explanation.unknown_names)))
    print_list(
        "Clauses that no slot meets together",
        (" and ".join(f"`{clause}`" for clause in group) for group in explanation.conflicts),
    )
    if explanation.funnel and explanation.cause not in ("never", "broken"):
        click.echo()
        stages = (
            (each.slots, f"{each.name} ({each.note})" if each.note else each.name)
            for each in explanation.funnel
        )
        print_table(["Slots>", "As they are now"], stages, wrap=True)
    if explanation.cause != "starts":
        _print_clauses(explanation)
    for title, parts in explanation.annotated.items():
        click.echo()
        rows = (
            (
                _shortened(part.value, _MAX_VALUE_LENGTH),
                ". " * part.depth + _shortened(part.text, _MAX_TEXT_LENGTH),
            )
            for part in parts
        )
        print_table(["Value", title], rows, wrap=True)


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def _print_clauses(explanation: Explanation) -> None:
    """Print the clauses that some slot fails, and of the slots' own only those that exclude the most."""
    failing = [clause for clause in explanation.clauses if clause.passes < clause.applies_to]
    failing.sort(key=lambda clause: (-clause.only_obstacle, clause.passes - clause.applies_to))
    if failing:
        click.echo()
        print_paragraph(
            'These clauses fail on some slots even if they are empty. "Alone" counts the slots that fail no other.'
        )
    for side, title in _TITLES.items():
        clauses = [clause for clause in failing if clause.side == side]
        shown = clauses[:_MAX_SLOT_CLAUSES] if side == "slot" else clauses
        if shown:
            click.echo()
            rows = (
                (
                    each.passes,
                    each.applies_to,
                    each.only_obstacle,
                    each.undefined,
                    _shortened(each.text, _MAX_TEXT_LENGTH),
                )
                for each in shown
            )
            print_table(["Pass>", "Of>", "Alone>", "Undefined>", title], rows, wrap=True)
        if more := len(clauses) - len(shown):
            print_paragraph(f"{more:,} more exclude fewer slots; --format json has them all.")

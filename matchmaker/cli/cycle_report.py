"""Prints a cycle's result, and the difference between two cycles, as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, groupby
from typing import Final

import click

from classad.cli import counted, print_list, print_paragraph, print_titled_table
from matchmaker.machine import Refusal
from matchmaker.negotiator import Difference, Match, Result
from matchmaker.snapshot import Omissions, abridged

_MAX_LISTED: Final = 20


def print_omissions(omitted: Omissions) -> None:
    print_assumptions(omitted.notes)


def print_assumptions(notes: Iterable[str], *, err: bool = False) -> None:
    print_list("Assumptions and limits", notes, err=err)


def _format_seconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def _print_count(count: int, label: str, sign: str = "") -> None:
    print_paragraph(label, f"{count:>{sign}9,}  ")


def print_summary(result: Result) -> None:
    stats = result.stats
    causes = Counter[str | None](match.preemption for match in result.matches)
    click.echo(f"One cycle, negotiated as HTCondor {result.htcondor} would")
    click.echo(
        f"{counted(stats.slots, 'slot')} and {counted(stats.idle_jobs, 'idle job')} in "
        f"{counted(stats.autoclusters, 'autocluster')}"
    )
    click.echo(f"\n{counted(len(result.matches), 'match', 'matches')}")
    labels = {None: "to free slots", "rank": "by rank preemption", "priority": "by priority preemption"}
    for cause, label in labels.items():
        _print_count(causes[cause], label)
    _print_starts(result)
    if any(match.dslots for match in result.matches):
        click.echo(f"{counted(len(result.evictions), 'eviction')}, counting each dynamic slot")
    meaning = " (a request stands for one or more like jobs)" if result.rejections else ""
    click.echo(f"{counted(len(result.rejections), 'request')} rejected{meaning}")
    for reason, count in Counter(rejection.reason for rejection in result.rejections).most_common():
        _print_count(count, reason)
    click.echo(
        f"\nThe cycle tried {counted(stats.requests, 'request')} in "
        f"{counted(stats.spins, 'pass', 'passes')} over the submitters.\n"
        f"It took {_format_seconds(stats.cycle_seconds)}, after {_format_seconds(stats.load_seconds)} of loading."
    )


def _print_starts(result: Result) -> None:
    """Say how many jobs start and why, unless that is one for each match."""
    steps = Counter(
        {"matches that the schedd has no job for": -sum(not match.job for match in result.matches)}
    )
    steps.subtract(f"refused by the startd, because {reason.value}" for _, reason in result.refused_matches)
    steps["more jobs then fit into the rest of partitionable slots"] = len(result.leftover_matches)
    if any(steps.values()):
        click.echo(counted(len(result.starts), "job starts", "jobs start"))
    for label, count in steps.items():
        if count:
            _print_count(count, label, sign="+")


def print_submitters(result: Result) -> None:
    """Print how each submitter stood, and then what the cycle does to those that it concerns."""
    print_titled_table(
        "Submitters before the cycle, from the best priority to the worst",
        ["Submitter", "Priority>", "Usage>", "Idle jobs>"],
        [
            (name, f"{priority:,.0f}", f"{usage:,g}", idle)
            for name, priority, usage, idle in result.submitters
        ],
    )
    counts = {
        "Matched>": Counter(match.submitter for match in result.matches),
        "Starts>": Counter(match.submitter for match in result.starts),
        "Evicts>": Counter(match.submitter for match in result.evictions),
        "Evicted>": Counter(str(match.preempted) for match in result.evictions),
        "Rejected>": Counter(rejection.submitter for rejection in result.rejections),
    }
    if counts["Starts>"] == counts["Matched>"]:
        del counts["Starts>"]
    if not result.evictions:
        del counts["Evicts>"], counts["Evicted>"]
    # A victim is no submitter of the cycle if the negotiator sees none of its dynamic slots.
    names = dict.fromkeys(chain((submitter.name for submitter in result.submitters), *counts.values()))
    rows = {name: [count[name] for count in counts.values()] for name in names}
    print_titled_table(
        "What the cycle does for each submitter",
        ["Submitter", *counts],
        [(name, *row) for name, row in rows.items() if any(row)],
        "Evicts counts the running jobs that it displaces, and Evicted those it loses."
        if result.evictions
        else "",
    )


def _describe_match(match: Match, refusal: Refusal | None) -> str:
    text = f"on {match.slot}"
    if match.preemption:
        children = (f"{user} on {name}" for name, user in zip(match.dslots, match.dslot_users, strict=False))
        text += f" evicts {', '.join(children) or match.preempted} by {match.preemption}"
    return f"{text} is refused, because {refusal.value}" if refusal else text


def print_matches(title: str, matches: Sequence[Match], refusals: Mapping[Match, Refusal]) -> None:
    """Print the matches in order, under their submitters. A table of such long names would not fit a terminal."""
    click.echo()
    print_paragraph(title, bold=True)
    for submitter, run in groupby(matches, lambda match: match.submitter):
        print_paragraph(submitter, "  ")
        for match in run:
            print_paragraph(_describe_match(match, refusals.get(match)), f"    {match.job or 'no job'} ")


def print_difference(difference: Difference, unknown: Sequence[str], *, all_matches: bool) -> None:
    """Print who gains and who loses. `unknown` are the changed knobs that a cycle does not act on."""
    if not difference and unknown:
        print_paragraph(
            f"Not known. The two cycles agree, but they cannot show what {abridged(unknown)} would do."
        )
        return
    if not difference:
        print_paragraph("The change makes no difference to which jobs start or are evicted in this cycle.")
        return
    click.echo("The change alters which jobs start or are evicted in this cycle.")
    print_titled_table(
        "Submitters whose numbers change (before -> after)",
        ["Submitter", "Jobs started>", "Jobs evicted>"],
        [
            (name, f"{started:,} -> {now_started:,}", f"{evicted:,} -> {now_evicted:,}")
            for name, (started, now_started, evicted, now_evicted) in difference.submitters.items()
        ],
    )
    refusals = dict(difference.refused)
    refused_title = "Claims that the startds now refuse"
    for title, matches in (
        ("Jobs that start only after the change", difference.gained),
        ("Jobs that no longer start", difference.lost),
        (refused_title, list(refusals)),
        ("Evictions that are new", difference.evicted),
        ("Evictions that no longer happen", difference.spared),
    ):
        if matches:
            shown = matches if all_matches else matches[:_MAX_LISTED]
            hint = " (--matches lists them all)" if len(shown) < len(matches) else ""
            print_matches(
                f"{title}: {len(matches):,}{hint}", shown, refusals if title == refused_title else {}
            )

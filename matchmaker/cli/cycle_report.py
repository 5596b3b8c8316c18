"""A cycle's result, and the difference between two, for people."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import click

from classad.cli import counted, print_table, printable
from matchmaker.negotiator import Difference, Match, Result

_MOST_LISTED = 20


def print_warnings(result: Result) -> None:
    for warning in result.warnings[:_MOST_LISTED]:
        click.echo(f"warning: {printable(warning)}", err=True)
    if len(result.warnings) > _MOST_LISTED:
        click.echo(f"warning: and {len(result.warnings) - _MOST_LISTED:,} more like these", err=True)


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def print_summary(result: Result) -> None:
    stats, causes = result.stats, Counter[str | None](match.preemption for match in result.matches)
    click.echo(
        f"{counted(stats.slots, 'slot')} and {counted(stats.idle_jobs, 'idle job')} in "
        f"{counted(stats.autoclusters, 'autocluster')}, negotiated as HTCondor {result.htcondor} would"
    )
    click.echo(f"\n{counted(len(result.matches), 'match', 'matches')}")
    lines = {None: "to free slots", "rank": "by rank preemption", "priority": "by priority preemption"}
    for cause, words in lines.items():
        click.echo(f"{causes[cause]:>9,}  {words}")
    if result.leftover_matches:
        click.echo(
            f"{len(result.leftover_matches):>9,}  more jobs then fit into the rest of partitionable slots"
        )
    click.echo(counted(len(result.rejections), "rejection"))
    for reason, count in Counter(rejection.reason for rejection in result.rejections).most_common():
        click.echo(f"{count:>9,}  {printable(reason)}")
    click.echo(
        f"\nThe cycle took {_duration(stats.cycle_seconds)} for {counted(stats.requests, 'request')} in "
        f"{counted(stats.spins, 'spin')}, after {_duration(stats.load_seconds)} of loading.\n"
    )


def print_submitters(result: Result) -> None:
    won = Counter(match.submitter for match in result.matches)
    evicts = Counter(match.submitter for match in result.matches if match.preemption)
    evicted = Counter(match.preempted for match in result.matches)
    refused = Counter(rejection.submitter for rejection in result.rejections)
    print_table(
        ["Submitter", "Priority>", "Usage>", "Idle>", "Matched>", "Evicts>", "Evicted>", "Rejections>"],
        (
            (
                name,
                f"{priority:,.0f}",
                f"{usage:,g}",
                idle,
                won[name],
                evicts[name],
                evicted[name],
                refused[name],
            )
            for name, priority, usage, idle in result.submitters
        ),
    )


def print_matches(matches: Iterable[Match]) -> None:
    def evicts(match: Match) -> str:
        return (
            f"{', '.join(match.dslots) or match.preempted} (by {match.preemption})"
            if match.preemption
            else ""
        )

    print_table(
        ["Job", "Submitter", "Slot", "Evicts"],
        ((m.job or "none", m.submitter, m.slot, evicts(m)) for m in matches),
    )


def print_difference(difference: Difference, everything: bool) -> None:
    if not difference:
        click.echo("The change makes no difference to which jobs start or are evicted in this cycle.")
        return
    print_table(
        ["Submitter", "Jobs before>", "after>", "Evicted before>", "after>"],
        ((name, *counts) for name, counts in difference.submitters.items()),
    )
    for title, matches in (
        ("Jobs that gain a slot", difference.gained),
        ("Jobs that lose theirs", difference.lost),
        ("Evictions that are new", difference.evicted),
        ("Evictions that no longer happen", difference.spared),
    ):
        if matches:
            shown = matches if everything else matches[:_MOST_LISTED]
            click.echo(
                f"\n{title}: {len(matches):,}" + " (--matches lists them all)" * (len(shown) < len(matches))
            )
            print_matches(shown)
